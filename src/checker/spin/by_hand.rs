//! The file that a user runs SPIN on, and the trails that come back from it.

use std::path::Path;

use itertools::Itertools;

use super::claim::ClaimAutomaton;
use super::layout::MOST;
use super::pan::{self, Ending, Report};
use super::promela::{Claim, Job, PromelaFile, Watched};
use super::reserved::is_reserved;
use super::runner::MODEL;
use super::trail;
use crate::answer::{Budget, Undecided};
use crate::checker::fingerprint::{fingerprint, verify};
use crate::checker::header::name_list;
use crate::checker::names::{Names, comment, identifier, step_names};
use crate::checker::process::{Workspace, file_argument};
use crate::checker::search::{AtStop, Sought, sought_by};
use crate::checker::{ClaimedTrail, Form, Provenance, WITHIN_BOUNDS};
use crate::ir::{Goal, Property, System};
use crate::passes::linear::without_branching;
use crate::passes::obligations::obligations;
use crate::passes::observe::observe;
use crate::source::{Diagnostic, Fallible, FileId, Span, file_name, read_bytes};

const FIRST_CLAIM: &str = "no_deadlock_or_halt";

fn claim_names(system: &System) -> Vec<String> {
    let mut names = Names::avoiding(|word| is_reserved(word) || [FIRST_CLAIM, "self"].contains(&word));
    system.properties.iter().map(|property| names.issue(&property.name)).collect()
}

pub fn translate(original: &System, provenance: Provenance, file_name: &str) -> Result<String, String> {
    let goals = original.properties.iter().map(|it| without_branching(original, &it.goal));
    let properties = itertools::izip!(&original.properties, goals, claim_names(original));
    let (branching, linear): (Vec<_>, Vec<_>) = properties.partition(|it| matches!(it.1, Goal::Ctl(_)));
    let (system, goals) = observe(original, &linear.iter().map(|it| it.1.clone()).collect_vec());
    let explanation = "Any claim turns SPIN's own check for deadlock off. A step that halts fails its own assertion.";
    // Where the end of a run is no defect, as at a web page without links, it is not reported.
    let is_deadlock = |goal: &Goal| goal.sought() == [system.is_deadlock()];
    let sought = if goals.iter().any(is_deadlock) { Sought::State(system.is_deadlock()) } else { Sought::Fault };
    let watches = Watched::Reached(sought);
    let mut claims = vec![Claim { name: FIRST_CLAIM.into(), comment: vec![explanation.into()], watches }];
    let (mut to_hold, mut to_fail, mut too_large) = (Vec::new(), Vec::new(), Vec::new());
    let has_fairness = !obligations(&system).is_empty();
    // A cover has a claim for each target, so it gets the room that the others leave.
    for ((property, _, name), goal) in linear.iter().zip(&goals).sorted_by_key(|it| matches!(it.1, Goal::Cover(_))) {
        let own = claims_for(property, goal, name, has_fairness, provenance);
        let Some(own) = own.filter(|own| claims.len() + own.len() <= MOST) else {
            too_large.push(&property.name);
            continue;
        };
        match goal {
            Goal::Cover(targets) if targets.is_empty() => {}
            Goal::Cover(targets) => to_fail.push(format!("{name}__1 to {name}__{}", targets.len())),
            Goal::Reachable(_) => to_fail.push(name.clone()),
            _ => to_hold.push(name),
        }
        claims.extend(own);
    }
    let mut model = PromelaFile::new(&system, provenance, &Job::Claims(&claims, AtStop::Report), Form::Structured)?;
    let file = file_argument(file_name, MODEL);
    let vector = if model.vector > 1024 { format!(" -DVECTORSZ={}", model.vector) } else { String::new() };
    let commands = vec![
        String::new(),
        format!(
            "`spin -run{vector} {file}` looks for a deadlock, a fault or a reached bound. To check the claim NAME:"
        ),
        format!("  $ spin -o2 -a {file} && gcc -w -O1 -DNOREDUCE{vector} -o pan pan.c"),
        "  $ ./pan -n -a -b -m1000000 -N NAME".into(),
        "A search is complete if it does not say \"Search not completed\". After \"depth limit reached\", raise -m."
            .into(),
        format!("`tracelift lift MODEL --trail {file}.trail` tells the last error in the model's own terms."),
        String::new(),
    ];
    model.fingerprint = fingerprint(original);
    model.header = [
        provenance.header(original),
        commands,
        name_list("An error is a violation", to_hold),
        name_list("An error is a witness", to_fail),
        name_list("Left out, since LTL cannot say it", branching.iter().map(|it| &it.0.name)),
        name_list("Left out, since it is too large for SPIN", too_large),
    ]
    .concat();
    Ok(model.to_string() + "\n")
}

fn claims_for(
    property: &Property,
    goal: &Goal,
    name: &str,
    has_fairness: bool,
    provenance: Provenance,
) -> Option<Vec<Claim>> {
    let claim = |name, meaning: &str, watches| Claim { name, comment: vec![comment(meaning)], watches };
    let is_own = property.origin != Span::start_of(property.origin.file);
    let place = if is_own { provenance.place(property.origin) + ": " } else { String::new() };
    let (title, reached) = (place + &property.text, sought_by(goal).into_iter().map(Watched::Reached));
    Some(match goal {
        Goal::Ltl(formula) => {
            let automaton = ClaimAutomaton::new(&!formula.clone(), has_fairness).ok()?;
            vec![claim(name.into(), &title, Watched::Run(formula.clone(), automaton))]
        }
        Goal::Cover(targets) => (targets.iter().zip(reached).zip(1..))
            .map(|((target, it), number)| {
                claim(format!("{name}__{number}"), &format!("With no error, {}.", target.missed), it)
            })
            .collect(),
        Goal::Reachable(_) => {
            reached.map(|it| claim(name.into(), &format!("{title}. The claim denies it."), it)).collect()
        }
        _ => reached.map(|it| claim(name.into(), &title, it)).collect(),
    })
}

/// A `.trail` file is lines of three numbers.
fn is_raw_trail(text: &str) -> bool {
    let is_step = |line: &str| {
        line.split(':')
            .map(|field| field.trim().parse::<i64>().ok())
            .collect::<Option<Vec<_>>>()
            .is_some_and(|fields| fields.len() == 3)
    };
    !text.trim().is_empty() && text.trim().lines().all(is_step)
}

pub fn recognises(text: &str) -> bool {
    is_raw_trail(text) || text.contains("spin: trail ends after") || text.contains("(Spin Version")
}

/// The property that a claim stands for, or else the claim's own name. Release 0.1 put `p_` before each.
fn property_of(system: &System, claim: &str) -> Option<String> {
    let (names, stem) = (claim_names(system), claim.split("__").next().unwrap_or(claim));
    let has_prefix = |property: &Property| stem.strip_prefix("p_") == Some(&identifier(&property.name));
    let at = names.iter().position(|name| name == stem).or_else(|| system.properties.iter().position(has_prefix));
    let is_general = [FIRST_CLAIM, WITHIN_BOUNDS].contains(&claim);
    at.map(|at| system.properties[at].name.clone()).or((!is_general).then(|| claim.to_owned()))
}

pub fn read_trails(system: &System, provenance: Provenance, file: FileId) -> Fallible<Vec<ClaimedTrail>> {
    let (saved, start) = (provenance.sources.text(file), Span::start_of(file));
    let is_raw = is_raw_trail(&saved);
    let text = if is_raw { decode(system, provenance.sources.name(file), &saved, file)? } else { saved.to_string() };
    let replays = trail::read(&text, &step_names(system)).map_err(|offset| {
        let (at, line) = (if is_raw { start } else { Span::new(file, offset..offset) }, text[offset..].lines().next());
        let step = line.unwrap_or_default().trim().trim_start_matches("@@ ");
        Diagnostic::error("trail", format!("the model has no step `{step}`")).at(at)
    })?;
    if replays.is_empty() {
        if let Some(Report { ending: Ending::Complete, errors: 0, .. }) = pan::read(&text) {
            let claim = text.lines().find_map(|line| line.trim().strip_prefix("never claim")?.split(['(', ')']).nth(1));
            let property = claim.map(|it| property_of(system, it).unwrap_or(WITHIN_BOUNDS.into()));
            return Ok(vec![ClaimedTrail { property, trail: None }]);
        }
        return Err(Diagnostic::error("trail", "this output of SPIN has no complete run in it")
            .at(start)
            .help("give the `.trail` file that pan wrote, or what `spin -t` or `./pan -S` prints for it"));
    }
    verify(system, &text, file)?;
    let claimed = |it: trail::Replay| ClaimedTrail {
        property: it.claim.and_then(|claim| property_of(system, &claim)),
        trail: Some(it.trail),
    };
    Ok(replays.into_iter().map(claimed).collect())
}

/// Only SPIN knows what the numbers of a trail mean, and only with the model that it was made from.
fn decode(system: &System, path: &str, trail: &str, file: FileId) -> Fallible<String> {
    let problem = |message: String| Diagnostic::error("trail", message).at(Span::start_of(file));
    // With `-e`, pan numbers its trails: `model.pml2.trail`.
    let stem = path.strip_suffix(".trail").unwrap_or(path);
    let candidates = [stem, stem.trim_end_matches(|c: char| c.is_ascii_digit())];
    let Some(model) = candidates.into_iter().find(|name| *name != path && Path::new(name).is_file()) else {
        return Err(problem(format!("the translated model `{}` is not beside this trail", file_name(stem)))
            .help("keep the two together under their names, or give what `spin -t` prints for the trail"));
    };
    let model = String::from_utf8_lossy(&read_bytes(Path::new(model))?).into_owned();
    verify(system, &model, file)?;
    let budget = Budget::for_seconds(120);
    let replayed = Workspace::new("spin", &budget).and_then(|workspace| {
        workspace.write(MODEL, model.trim_start_matches('\u{feff}'))?;
        workspace.write(&format!("{MODEL}.trail"), trail)?;
        workspace.run("spin", &["-o2", "-t", "-T", MODEL])
    });
    match replayed {
        Ok(finished) if finished.text.contains("transition failed") || !finished.text.contains("spin: trail ends") => {
            Err(problem("SPIN cannot follow this trail in the translated model beside it".into())
                .help("it may come from an earlier translation; run the commands in the model's header again"))
        }
        Ok(finished) => Ok(finished.text),
        Err(Undecided::Failed(why) | Undecided::Limit(_, why)) => {
            Err(problem(why).help("a `.trail` file needs SPIN and gcc; what `spin -t` prints for it does not"))
        }
        Err(_) => Err(problem("SPIN was interrupted".into())),
    }
}
