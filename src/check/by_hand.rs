//! `lift`: the runs in a trail or an output that a user got from a checker by hand.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::decision::Decision;
use super::portfolio::Portfolio;
use super::{Options, selected, wording};
use crate::answer::{Answer, Trail, Undecided};
use crate::checker::{CHECKERS, ClaimedTrail, Provenance, WITHIN_BOUNDS};
use crate::ir::{Formula, Goal, Property, System};
use crate::kinds::{EngineKind, UnknownKind};
use crate::loaded::LoadedModel;
use crate::replay::{Rejection, confirm, confirm_stop, follow, shorten};
use crate::results::{self, Error, PropertyResult, Report};
use crate::source::{Diagnostic, Fallible, Sources, Span};

pub fn lift(model: &Arc<LoadedModel>, trail: &Path, options: &Options) -> Result<Report, Error> {
    let mut sources = Sources::clone(&model.sources);
    match results(model, trail, options, &mut sources) {
        Ok(results) => Ok(wording::report(model, results, &[])),
        Err(problem) => Err(results::Diagnostic::located(&problem, &sources).into()),
    }
}

fn results(
    model: &Arc<LoadedModel>,
    path: &Path,
    options: &Options,
    sources: &mut Sources,
) -> Fallible<Vec<PropertyResult>> {
    let candidates = selected(&model.system.properties, &options.only)?;
    let portfolio = Portfolio::new(model, &options.clone().with_engine(EngineKind::Builtin))?;
    let file = sources.read(path)?;
    let problem = |message: String, help: &str| Diagnostic::error("trail", message).at(Span::start_of(file)).help(help);
    let checker = CHECKERS.iter().find(|checker| checker.recognises(&sources.text(file))).ok_or_else(|| {
        let help = "give the trail file, or all that the checker printed, from the commands in the translated file";
        problem("this is no trail or output of a checker that we know".into(), help)
    })?;
    let provenance = Provenance { sources, ..model.provenance() };
    let (mut results, engine) = (Vec::new(), checker.kind().name());
    for ClaimedTrail { property, trail } in checker.read_trails(&model.system, provenance, file)? {
        let named = property.as_ref().and_then(|name| model.system.properties.iter().find(|it| it.name == *name));
        let meant = candidates.iter().copied().filter(|property| match named {
            Some(named) => property.name == named.name,
            // Any path passes for the start of a CTL counter-example, and no path for anything, so those are not guessed.
            None => options.only.len() == 1 || (trail.is_some() && !matches!(property.goal, Goal::Ctl(_))),
        });
        let (meant, added) = (meant.collect_vec(), property.filter(|_| named.is_none() && options.only.is_empty()));
        let decisions = match (&trail, added) {
            (None, Some(name)) if name == WITHIN_BOUNDS => {
                let general =
                    Property::new(name, "no step faults or reaches a bound", model.system.origin, Goal::NoFault);
                Ok(vec![without_run(&portfolio, engine, &general)])
            }
            (None, _) => Ok(meant.into_iter().map(|property| without_run(&portfolio, engine, property)).collect()),
            (Some(trail), Some(name)) => of_added_claim(&model.system, engine, name, trail).map(|it| vec![it]),
            (Some(trail), None) => decisions_from(&portfolio, engine, &meant, trail),
        };
        let decisions = decisions.map_err(|rejection| {
            let help =
                "if the translated file was edited, make that change in the model; then translate and check it again";
            problem(format!("the trail does not fit this model: {rejection}"), help)
        })?;
        results.extend(
            decisions.into_iter().map(|(property, decision)| wording::result(model, &property, decision, true)),
        );
    }
    if results.is_empty() {
        let help = "name the property with `--only`; `tracelift check` gives every verdict";
        return Err(problem("this holds no run for the chosen properties".into(), help));
    }
    let by_name = results.into_iter().sorted_by_key(|result| result.verdict == results::Verdict::Unknown);
    let order = |result: &PropertyResult| candidates.iter().position(|property| property.name == result.name);
    Ok(by_name.unique_by(|result| result.name.clone()).sorted_by_key(order).collect())
}

/// A search that found nothing leaves nothing to replay, and may be of another model. So our engine must agree.
fn without_run(portfolio: &Portfolio, engine: &'static str, property: &Property) -> (Property, Decision) {
    let is_refuted = matches!(property.goal, Goal::Reachable(_) | Goal::Cover(_));
    let own = portfolio.quick_search(std::slice::from_ref(&property.goal)).remove(0);
    let why = match own.verdict {
        Ok(holds) if holds != is_refuted => return (property.clone(), Decision { engine, ..own }),
        Ok(_) => "but `tracelift check` decides otherwise; was the file edited, or translated from another model?",
        Err(_) => "which a short search here could not confirm",
    };
    let why = Undecided::Inconclusive(UnknownKind::NotChecked, format!("{engine} found no run, {why}"));
    (property.clone(), Decision::undecided(engine, why))
}

/// The run against a claim that the user wrote into the translated file.
fn of_added_claim(
    system: &System,
    engine: &'static str,
    name: String,
    trail: &Trail,
) -> Result<(Property, Decision), Rejection> {
    // For CTL, only the path is confirmed.
    let goal = Goal::Ctl(Formula::constant(false));
    let run = confirm(system, &goal, trail).or_else(|_| follow(system, trail))?;
    let notes = vec![format!("the steps were replayed; that they violate the claim is {engine}'s word")];
    let decision =
        Decision { run: Some(run), notes, ..Decision::of(system, &goal, engine, Answer::decided(false, None)) };
    Ok((Property::new(name, "a claim that was added to the translated file", system.origin, goal), decision))
}

/// What one run shows about the properties that it may be for.
fn decisions_from(
    portfolio: &Portfolio,
    engine: &'static str,
    meant: &[&Property],
    trail: &Trail,
) -> Result<Vec<(Property, Decision)>, Rejection> {
    let system = &portfolio.model.system;
    let whole = follow(system, trail)?;
    let mut decisions = Vec::new();
    for &property in meant.iter().filter(|property| !matches!(property.goal, Goal::Cover(_))) {
        let goal = &property.goal;
        if confirm(system, goal, trail).is_ok() {
            let answer = Answer::decided(matches!(goal, Goal::Reachable(_)), Some(trail.clone()));
            decisions.push((property.clone(), shortened(portfolio, goal, Decision::of(system, goal, engine, answer))));
        }
    }
    if !decisions.is_empty() || meant.iter().all(|property| matches!(property.goal, Goal::Cover(_))) {
        return Ok(decisions);
    }
    confirm_stop(system, trail).map_err(|_| Rejection::Inconclusive(Box::new(whole)))?;
    let stopped = || Answer::undecided(Undecided::Beyond(trail.clone()));
    Ok(meant.iter().take(1).map(|&it| (it.clone(), Decision::of(system, &it.goal, engine, stopped()))).collect())
}

/// The run stays the user's own, without its detours. A CTL claim gets the built-in engine's reasons.
fn shortened(portfolio: &Portfolio, goal: &Goal, mut decision: Decision) -> Decision {
    let system = &portfolio.model.system;
    if matches!(goal, Goal::Ctl(_)) {
        portfolio
            .quick_search(std::slice::from_ref(goal))
            .into_iter()
            .for_each(|own| decision.improve_with(own, system, goal));
    } else if let Some(run) = decision.run.take() {
        let (length, short) = (run.steps.len(), shorten(system, goal, run));
        decision.notes.extend((short.steps.len() < length).then(|| format!("shortened from {length} steps")));
        decision.run = Some(short);
    }
    decision
}
