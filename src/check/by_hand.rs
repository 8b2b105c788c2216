//! `lift`: the runs in a trail or an output that a user got from a checker by hand.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::decision::Decision;
use super::portfolio::Portfolio;
use super::{Options, selected, wording};
use crate::answer::{Answer, Undecided};
use crate::checker::{CHECKERS, ClaimedTrail, Provenance};
use crate::ir::{Goal, Property};
use crate::kinds::EngineKind;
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
    let mut results = Vec::new();
    for claim in checker.read_trails(&model.system, provenance, file)? {
        let decisions = decisions_from(&portfolio, checker.kind().name(), &candidates, &claim, options.only.len() == 1)
            .map_err(|rejection| {
                let help =
                    "translate the model again with the same properties and settings, and run the checker on that";
                problem(format!("the trail does not replay on this model: {rejection}"), help)
            })?;
        results
            .extend(decisions.into_iter().map(|(property, decision)| wording::result(model, property, decision, true)));
    }
    if results.is_empty() {
        let help = "there is nothing to lift when the checker found no error; `tracelift check` gives every verdict";
        return Err(problem("this holds no run for the chosen properties".into(), help));
    }
    let by_name = results.into_iter().sorted_by_key(|result| result.verdict == results::Verdict::Unknown);
    let order = |result: &PropertyResult| candidates.iter().position(|property| property.name == result.name);
    Ok(by_name.unique_by(|result| result.name.clone()).sorted_by_key(order).collect())
}

/// What one run shows about the property that it is for. If the run names none, about every property that it can.
fn decisions_from<'p>(
    portfolio: &Portfolio,
    engine: &'static str,
    candidates: &[&'p Property],
    claim: &ClaimedTrail,
    user_named_one: bool,
) -> Result<Vec<(&'p Property, Decision)>, Rejection> {
    let system = &portfolio.model.system;
    let named = claim.property.as_ref().filter(|&name| system.properties.iter().any(|property| property.name == *name));
    let is_meant = |property: &&Property| match named {
        Some(name) => property.name == *name,
        // Any path passes for the start of a CTL counter-example, so that is never guessed.
        None => user_named_one || !matches!(property.goal, Goal::Ctl(_)),
    };
    let meant = candidates.iter().copied().filter(is_meant).collect_vec();
    let whole = follow(system, &claim.trail)?;
    let mut decisions = Vec::new();
    for &property in meant.iter().filter(|property| !matches!(property.goal, Goal::Cover(_))) {
        let goal = &property.goal;
        if confirm(system, goal, &claim.trail).is_ok() {
            let answer = Answer::decided(matches!(goal, Goal::Reachable(_)), Some(claim.trail.clone()));
            decisions.push((property, shortened(portfolio, goal, Decision::of(system, goal, engine, answer))));
        }
    }
    if !decisions.is_empty() || meant.iter().all(|property| matches!(property.goal, Goal::Cover(_))) {
        return Ok(decisions);
    }
    confirm_stop(system, &claim.trail).map_err(|_| Rejection::Inconclusive(Box::new(whole)))?;
    let stopped = || Answer::undecided(Undecided::Beyond(claim.trail.clone()));
    Ok(meant.into_iter().take(1).map(|it| (it, Decision::of(system, &it.goal, engine, stopped()))).collect())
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
