//! The built-in engine: an explicit search over bit-packed states, which needs no checker.
//!
//! The search goes in growing stages and stops once every goal is decided. A part of the graph decides a goal
//! only if the verdict is the same whatever lies beyond it.

mod code;
mod ctl;
mod index;
mod layout;
mod ltl;
mod program;
mod search;
mod state_graph;
mod store;

use crate::answer::{Answer, Budget, CountRequest, Counts, Engine, Trail, Undecided};
use crate::ir::{Expr, Formula, Goal, System};
use crate::passes::buchi::Automaton;
use crate::passes::observe::observe;
use ctl::Labeller;
use search::{Keep, Search};
use state_graph::StateGraph;

pub struct Builtin;

impl Engine for Builtin {
    fn name(&self) -> &'static str {
        "builtin"
    }

    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer> {
        let (observed, goals) = observe(system, goals);
        let mut answers = vec![None; goals.len()];
        let why = decide_in_stages(&observed, &goals, budget, &mut answers).err();
        let why = why.unwrap_or_else(|| Undecided::Failed("the search ended without a verdict".into()));
        answers.into_iter().map(|answer| answer.unwrap_or_else(|| Answer::undecided(why.clone()))).collect()
    }

    fn count(&self, system: &System, request: &CountRequest, budget: &Budget) -> Counts {
        let mut search = match Search::new(system, &[], Keep { ends: request.ends, ..Keep::default() }, budget) {
            Ok(search) => search,
            Err(why) => return Counts::none(why),
        };
        let limit = search.advance(usize::MAX, budget).err();
        Counts {
            incomplete: why_incomplete(&search, limit),
            states: Some(search.store.len() as u64),
            transitions: Some(search.transitions),
            deadlocks: Some(search.deadlocks),
            finals: Some(search.finals),
            ends: search.ends,
        }
    }
}

/// A reached bound comes before a limit, because more time or memory would not get past it.
fn why_incomplete(search: &Search, limit: Option<Undecided>) -> Option<Undecided> {
    match (search.sightings.stop, limit) {
        (Some(stop), None | Some(Undecided::Limit(_))) => Some(Undecided::Beyond(search.trail_through(stop))),
        (_, Some(Undecided::Limit(cause))) => Some(Undecided::Limit(format!(
            "{cause} ({} states were checked, of {} found)",
            search.expanded,
            search.store.len()
        ))),
        (_, other) => other,
    }
}

/// Fails with the reason why the goals that are left without an answer have none.
fn decide_in_stages(
    system: &System,
    goals: &[Goal],
    budget: &Budget,
    answers: &mut [Option<Answer>],
) -> Result<(), Undecided> {
    let watched: Vec<Vec<Expr>> = goals.iter().map(Goal::sought).collect();
    let is_temporal = |goal: &Goal| matches!(goal, Goal::Ltl(_) | Goal::Ctl(_));
    let keep = Keep { edges: goals.iter().any(is_temporal), ..Keep::default() };
    let mut search = Search::new(system, &watched.concat(), keep, budget)?;
    let mut stage = 2_000;
    loop {
        let limit = search.advance(stage, budget).err();
        if let Some(why @ (Undecided::Failed(_) | Undecided::Interrupted)) = limit {
            return Err(why);
        }
        let graph = StateGraph::new(&search);
        let (labeller, mut first_watch) = (Labeller::new(&graph), 0);
        for ((goal, watched), answer) in goals.iter().zip(&watched).zip(answers.iter_mut()) {
            if answer.is_none() {
                let decided = match goal {
                    Goal::Ltl(_) | Goal::Ctl(_) if search.expanded == 0 || budget.proceed().is_err() => Ok(None),
                    Goal::Ltl(formula) => decide_ltl(&graph, formula, budget),
                    Goal::Ctl(formula) => labeller.decide(formula, budget),
                    _ => Ok(decide_reachability(&graph, goal, watched, &search.sightings.watched[first_watch..])),
                };
                *answer = decided.unwrap_or_else(|why| Some(Answer::undecided(why)));
            }
            first_watch += watched.len();
        }
        if answers.iter().all(Option::is_some) {
            return Ok(());
        }
        if limit.is_some() || search.is_complete() {
            return why_incomplete(&search, limit.or(budget.proceed().err())).map_or(Ok(()), Err);
        }
        let waiting_for_temporal =
            goals.iter().zip(answers.iter()).any(|(goal, answer)| is_temporal(goal) && answer.is_none());
        stage = if waiting_for_temporal { stage * 8 } else { stage + stage / 4 };
    }
}

fn decide_reachability(graph: &StateGraph, goal: &Goal, watched: &[Expr], seen: &[Option<u32>]) -> Option<Answer> {
    let search = graph.search;
    let found = |trail: Option<Trail>, impossible: bool| {
        (trail.is_some() || impossible || graph.is_whole()).then_some(Ok(trail))
    };
    let searches = match goal {
        Goal::NoFault => vec![found(search.sightings.fault.map(|fault| search.trail_through(fault)), false)?],
        Goal::NeverFlagged(flag) => {
            vec![found(search.sightings.flags[flag.index()].map(|state| search.trail_to(state)), false)?]
        }
        _ => {
            // A cover shows no trail, so none is worked out.
            let trail_to =
                |state| if matches!(goal, Goal::Cover(_)) { Trail::default() } else { search.trail_to(state) };
            let searches =
                watched.iter().zip(seen).map(|(condition, seen)| found(seen.map(trail_to), *condition == Expr::FALSE));
            searches.collect::<Option<_>>()?
        }
    };
    Some(Answer::from_searches(goal, searches))
}

fn decide_ltl(graph: &StateGraph, formula: &Formula, budget: &Budget) -> Result<Option<Answer>, Undecided> {
    let accepted = |violation: Formula| {
        let automaton = Automaton::of(&violation).map_err(|large| Undecided::Unsupported(large.to_string()))?;
        ltl::accepted_run(graph, &automaton, budget)
    };
    let violation = !formula.clone();
    if graph.is_whole() {
        let trail = accepted(violation)?;
        return Ok(Some(Answer::decided(trail.is_none(), trail)));
    }
    if let Some(trail) = accepted(violation.beyond(false))? {
        return Ok(Some(Answer::decided(false, Some(trail))));
    }
    Ok(accepted(violation.beyond(true))?.is_none().then(|| Answer::decided(true, None)))
}
