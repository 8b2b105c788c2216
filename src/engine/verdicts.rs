//! What a search, as far as it has got, says about each goal.

use super::labels::{Graph, Labels};
use super::search::{Keep, Search};
use super::state_graph::StateGraph;
use super::{ctl, ltl};
use crate::answer::{Answer, Budget, Trail, Undecided};
use crate::ir::{Expr, Formula, Goal};
use crate::kinds::Method;
use crate::passes::buchi::Automaton;

/// The goals of one search.
pub struct GoalSet<'a> {
    goals: &'a [Goal],
    /// For each goal, the conditions that the search looks out for, and the number of the first.
    sought: Vec<(usize, Vec<Expr>)>,
}

pub fn is_temporal(goal: &Goal) -> bool {
    matches!(goal, Goal::Ltl(_) | Goal::Ctl(_))
}

/// A reached bound comes before a limit, because more time or memory would not get past it.
pub fn why_incomplete(search: &Search, limit: Option<Undecided>) -> Option<Undecided> {
    match (search.hits.stop, limit) {
        (Some(stop), None | Some(Undecided::Limit(..))) => Some(Undecided::Beyond(search.trail_through(stop))),
        (_, Some(Undecided::Limit(resource, cause))) => Some(Undecided::Limit(
            resource,
            format!("{cause} ({} states were checked, of {} found)", search.expanded, search.store.len()),
        )),
        (_, other) => other,
    }
}

pub fn reductions_used(search: &Search) -> Option<String> {
    let symmetry =
        search.reductions.symmetry.as_ref().map(|it| format!("symmetry reduction over {}", it.names.join(", ")));
    let used: Vec<String> =
        symmetry.into_iter().chain((search.skipped > 0).then(|| "partial-order reduction".into())).collect();
    (!used.is_empty()).then(|| format!("{} states were stored, with {}", search.store.len(), used.join(" and ")))
}

impl<'a> GoalSet<'a> {
    pub fn new(goals: &'a [Goal]) -> Self {
        let mut count = 0;
        let numbered = goals.iter().map(Goal::sought).map(|sought| {
            count += sought.len();
            (count - sought.len(), sought)
        });
        Self { goals, sought: numbered.collect() }
    }

    pub fn watched(&self) -> Vec<Expr> {
        self.sought.iter().flat_map(|sought| sought.1.clone()).collect()
    }

    pub fn needs(&self) -> Keep {
        Keep { edges: self.goals.iter().any(is_temporal), ends: false }
    }

    pub fn is_linear(&self) -> bool {
        !self.goals.iter().any(|goal| matches!(goal, Goal::Ctl(_)))
    }

    pub fn all_seen(&self, search: &Search) -> bool {
        let is_seen = |goal: &Goal| match goal {
            Goal::NoFault => search.hits.fault.is_some(),
            Goal::NeverFlagged(flag) => search.hits.flags[flag.index()].is_some(),
            _ => true,
        };
        search.hits.watched.iter().all(Option::is_some) && self.goals.iter().all(is_seen)
    }

    /// Fills in the answers that are certain by now.
    pub fn answer(&self, search: &Search, budget: &Budget, answers: &mut [Option<Answer>]) {
        let graph = StateGraph::new(search);
        let mut labels = Labels::new(&graph, budget);
        for ((goal, (first, sought)), answer) in
            self.goals.iter().zip(&self.sought).zip(answers).filter(|it| it.1.is_none())
        {
            let decided = match goal {
                Goal::Ltl(_) | Goal::Ctl(_) if search.expanded == 0 || budget.proceed().is_err() => Ok(None),
                Goal::Ltl(formula) => decide_ltl(&graph, formula, budget),
                Goal::Ctl(formula) => ctl::decide(&mut labels, formula),
                _ => Ok(decide_reachability(&graph, goal, sought, *first)),
            };
            *answer = decided.unwrap_or_else(|why| Some(Answer::undecided(why)));
            if let Some((answer, note)) = answer.as_mut().zip(reductions_used(search)) {
                answer.notes.push(note);
                answer.method = Some(Method::ReducedSearch);
            }
        }
    }
}

fn decide_reachability(graph: &StateGraph, goal: &Goal, sought: &[Expr], first: usize) -> Option<Answer> {
    let search = graph.search;
    let found = |trail: Option<Trail>, impossible: bool| {
        (trail.is_some() || impossible || graph.is_whole()).then_some(Ok(trail))
    };
    let searches = match goal {
        Goal::NoFault => vec![found(search.hits.fault.map(|fault| search.trail_through(fault)), false)?],
        Goal::NeverFlagged(flag) => {
            vec![found(search.hits.flags[flag.index()].map(|state| search.trail_to(state)), false)?]
        }
        _ => {
            // A cover shows no trail, so none is worked out.
            let trail_to = |state, watch| {
                if matches!(goal, Goal::Cover(_)) { Trail::default() } else { search.trail_to_hit(state, watch) }
            };
            let seen = |watch: usize| search.hits.watched[watch].map(|state| trail_to(state, watch));
            sought
                .iter()
                .zip(first..)
                .map(|(condition, watch)| found(seen(watch), *condition == Expr::FALSE))
                .collect::<Option<_>>()?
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
