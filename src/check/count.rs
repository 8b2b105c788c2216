//! `explore`: the size of the state space, from one engine or from all of them.

use std::sync::Arc;

use super::portfolio::{Choice, Portfolio};
use super::{Options, wording};
use crate::answer::{Budget, CountRequest, Counts, Engine, Undecided};
use crate::kinds::EngineKind;
use crate::loaded::LoadedModel;
use crate::replay::confirm_stop;
use crate::results::Exploration;
use crate::source::{Diagnostic, Fallible};

/// The most states of a second search, which only finds the outcomes.
const OUTCOME_STATES: usize = 50_000;

/// `auto` means our own engines here, because no checker gives all the counts.
pub fn explore(model: &Arc<LoadedModel>, options: &Options) -> Fallible<Exploration> {
    let reductions = options.reductions.clone().unwrap_or_default();
    let (portfolio, system) = (
        Portfolio::new(model, &Options { reductions: Some(reductions.clone()), swarm: None, ..options.clone() })?,
        &model.system,
    );
    if !reductions.is_empty() && !matches!(portfolio.choice, Choice::Auto | Choice::Builtin) {
        return Err(Diagnostic::error("usage", "only the built-in engine counts with reductions")
            .help("use `--engine builtin`"));
    }
    let counting = model.notation.counting_outcomes(system);
    let request = CountRequest { ends: model.notation.has_outcomes() && counting.is_none() };
    let mut notes = Vec::new();
    let (engine, mut counts) = match portfolio.choice {
        Choice::Named(checker) => {
            (checker.kind(), portfolio.engine(checker).count(system, &request, &portfolio.budget))
        }
        Choice::All => (EngineKind::All, count_on_all(&portfolio, &request, &mut notes)),
        _ => {
            let counts = portfolio.own().count(system, &request, &portfolio.budget);
            (if counts.method.is_some() { EngineKind::Symbolic } else { EngineKind::Builtin }, counts)
        }
    };
    notes.append(&mut counts.notes);
    let mut run = None;
    if let Some(Undecided::Beyond(trail)) = &counts.incomplete {
        match confirm_stop(system, trail) {
            Ok(confirmed) => run = Some(confirmed),
            Err(rejection) => {
                let message = format!("the trail from {engine} does not replay: {rejection}");
                counts.incomplete = Some(Undecided::Failed(message));
            }
        }
    }
    let outcomes =
        match &counting {
            Some(counting) => {
                let is_small =
                    counts.incomplete.is_none() && counts.states.is_some_and(|states| states < OUTCOME_STATES as u64);
                let budget = Budget { states: OUTCOME_STATES, ..portfolio.budget.clone() };
                let ends = is_small.then(|| portfolio.builtin.count(counting, &CountRequest { ends: true }, &budget));
                let ends = ends.filter(|it| it.incomplete.is_none()).map(|it| it.ends);
                notes.extend(ends.is_none().then(|| {
                    "the outcomes are not listed: a loop makes them endless, or the model is large".to_owned()
                }));
                model.notation.outcomes(counting, &ends.unwrap_or_default())
            }
            None => model.notation.outcomes(system, &counts.ends),
        };
    let (outcome_lines, outcomes) = outcomes.into_iter().unzip();
    Ok(Exploration {
        diagnostics: model.inspection.diagnostics.clone(),
        engine: engine.to_string(),
        states: counts.states,
        states_exact: counts.states.map(|states| states.to_string()).or(counts.many_states),
        transitions: counts.transitions,
        deadlocks: counts.deadlocks,
        finals: counts.finals,
        complete: counts.incomplete.is_none(),
        unknown_kind: counts.incomplete.as_ref().map(|why| wording::unknown_kind(why, run.as_ref())),
        reason: counts.incomplete.as_ref().map(|why| wording::why_undecided(model, why, run.as_ref())),
        failed: matches!(counts.incomplete, Some(Undecided::Failed(_))),
        notes,
        outcomes,
        outcome_lines,
    })
}

fn count_on_all(portfolio: &Portfolio, request: &CountRequest, notes: &mut Vec<String>) -> Counts {
    let (system, others) = (&portfolio.model.system, portfolio.others());
    let own = portfolio.builtin.count(system, request, &portfolio.share(others.len() as u32 + 1));
    if own.incomplete.is_some() {
        return own;
    }
    let figures = |counts: &Counts| [counts.states, counts.transitions, counts.deadlocks, counts.finals];
    for (at, engine) in others.iter().enumerate() {
        let (name, theirs) =
            (engine.kind(), engine.count(system, request, &portfolio.share((others.len() - at) as u32)));
        let rows = itertools::izip!(figures(&own), figures(&theirs), ["states", "transitions", "deadlocks", "finals"]);
        let mut differences =
            rows.filter_map(|(ours, theirs, what)| Some((ours.zip(theirs).filter(|pair| pair.0 != pair.1)?, what)));
        let failure = match (theirs.incomplete, differences.next()) {
            (Some(Undecided::Failed(why)), _) => why,
            (Some(Undecided::Beyond(_)), _) => format!("the engines disagree: only {name} meets a fault or a bound"),
            (None, Some(((ours, theirs), what))) => {
                format!("the engines disagree: {ours} {what} for builtin, {theirs} for {name}")
            }
            (incomplete, _) => {
                notes.push(format!(
                    "{name} {}",
                    if incomplete.is_some() { "did not finish" } else { "counts the same" }
                ));
                continue;
            }
        };
        return Counts { incomplete: Some(Undecided::Failed(failure)), ..own };
    }
    own
}
