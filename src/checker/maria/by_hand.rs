//! A net for users to check in MARIA themselves, and the way back from what it prints.

use std::path::Path;

use itertools::Itertools;

use super::identifiers::FINDS;
use super::net::{Job, Net, Watch};
use super::output::{self, Report};
use super::runner::{formula_arguments, search_arguments};
use crate::checker::fingerprint::verify;
use crate::checker::header::name_list;
use crate::checker::names::{Names, identifier};
use crate::checker::process::file_argument;
use crate::checker::search::{Sought, sought_by};
use crate::checker::{ClaimedTrail, Form, Provenance, WITHIN_BOUNDS};
use crate::ir::{Goal, System};
use crate::passes::linear::without_branching;
use crate::passes::observe::observe;
use crate::source::{Diagnostic, Fallible, FileId, Span};

/// MARIA reads lbt's output only once that has ended, so a large automaton would block in the pipe.
const TRANSLATOR: &str =
    r"printf '#!/bin/sh\ntimeout 60 lbt > automaton || exit\ncat automaton &\n' > lbt.sh; chmod +x lbt.sh";

fn names(system: &System) -> Vec<String> {
    let mut names = Names::avoiding(|word| word == WITHIN_BOUNDS);
    system.properties.iter().map(|property| names.numbered(identifier(&property.name))).collect()
}

pub fn translate(system: &System, provenance: Provenance, file_name: &str) -> Result<String, String> {
    let goals = system.properties.iter().map(|it| without_branching(system, &it.goal));
    let properties = itertools::izip!(&system.properties, goals, names(system));
    let (branching, linear): (Vec<_>, Vec<_>) = properties.partition(|it| matches!(it.1, Goal::Ctl(_)));
    let (observed, goals) = observe(system, &linear.iter().map(|it| it.1.clone()).collect_vec());
    let (mut watches, mut formulas, mut temporal) = (Vec::new(), Vec::new(), Vec::new());
    let (mut to_hold, mut to_fail) = (vec![WITHIN_BOUNDS.to_owned()], Vec::new());
    for ((property, _, name), goal) in linear.iter().zip(&goals) {
        match goal {
            Goal::Ltl(formula) => {
                formulas.push(formula.beyond(false));
                temporal.push(name);
            }
            Goal::Cover(targets) => {
                to_fail.extend((!targets.is_empty()).then(|| format!("{name}__1 to {name}__{}", targets.len())))
            }
            Goal::Reachable(_) => to_fail.push(name.clone()),
            _ => to_hold.push(name.clone()),
        }
        for (at, sought) in sought_by(goal).into_iter().filter(|sought| *sought != Sought::Fault).enumerate() {
            watches.push(match goal {
                Goal::Cover(targets) => Watch {
                    name: format!("{name}__{}", at + 1),
                    comment: format!("With no path, {}.", targets[at].missed),
                    sought,
                },
                _ => Watch { name: name.clone(), comment: property.text.clone(), sought },
            });
        }
    }
    let job = Job::new(&observed, &watches, &formulas);
    let (mut net, file) = (Net::new(system, provenance, job, Form::Structured)?, file_argument(file_name, "net.pn"));
    let command = |arguments: Vec<String>| format!("  $ maria {} 2> NAME.out", arguments.join(" "));
    let mut lines = vec![
        String::new(),
        format!("To search for NAME, first for `{WITHIN_BOUNDS}`, which the other verdicts rely on:"),
        command(search_arguments(&["FIND_NAME".into()], &file)),
    ];
    lines.extend(
        [name_list("A rejected state is a violation", to_hold), name_list("It is a witness", to_fail)].concat(),
    );
    if !temporal.is_empty() {
        let formula = format!("\"$(sed -n 's|^// ltl NAME: ||p' {file})\"");
        lines.push("To check the formula NAME, which holds if that prints `property holds`:".into());
        lines.extend([format!("  $ {TRANSLATOR}"), command(formula_arguments(&formula, &file, "./lbt.sh"))]);
        lines.extend(name_list("Formulas", &temporal));
    }
    lines.extend(name_list("Left out, since LTL cannot say it", branching.iter().map(|it| &it.0.name)));
    lines.push("Debian's MARIA crashes after it has printed its results; they stand.".into());
    lines.push("`tracelift lift MODEL --trail NAME.out` tells them in the model's own terms.".into());
    net.header.extend(lines);
    net.footer = temporal.iter().zip(&net.formulas).map(|(name, formula)| format!("ltl {name}: {formula}")).collect();
    Ok(net.to_string() + "\n")
}

pub fn read_trails(system: &System, provenance: Provenance, file: FileId) -> Fallible<Vec<ClaimedTrail>> {
    let (text, names) = (provenance.sources.text(file), names(system));
    let (report, saved_as) = (output::read(&text), Path::new(provenance.sources.name(file)).file_stem());
    let property = |name: Option<&str>| {
        let name = name.or(saved_as?.to_str())?.split("__").next()?;
        names.iter().position(|known| known == name).map(|at| system.properties[at].name.clone())
    };
    if let Report { states_and_arcs: Some(_), reached_sentinel: true, complaint: None, paths, .. } = &report
        && paths.is_empty()
    {
        let is_general = saved_as.is_some_and(|name| name == WITHIN_BOUNDS);
        return Ok(vec![ClaimedTrail {
            property: property(None).or(is_general.then(|| WITHIN_BOUNDS.into())),
            trail: None,
        }]);
    } else if !report.paths.is_empty() {
        verify(system, &text, file)?;
    }
    let unknown =
        |name| Diagnostic::error("foreign-trail", format!("the model has no step `{name}`")).at(Span::start_of(file));
    let claimed = |path: &output::Path| {
        let (found, trail) = (path.last_transition().strip_prefix(FINDS), path.trail(system).map_err(unknown)?);
        let is_added = |name: &&str| property(Some(name)).is_none();
        Ok(ClaimedTrail {
            property: found.filter(is_added).map(String::from).or_else(|| property(found)),
            trail: Some(trail),
        })
    };
    report.paths.iter().map(claimed).collect()
}
