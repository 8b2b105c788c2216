//! One temporal goal under the reductions that keep it.
//!
//! Symmetry keeps LTL and CTL if it leaves every atom as it is. Partial order keeps LTL without `X`. Where fairness is
//! lost on the way, "holds" still stands, since it then holds on more runs, but a cycle does not.

use itertools::Itertools;

use super::{Builtin, SMALL};
use crate::answer::{Answer, Budget, Undecided};
use crate::engine::code::Compiler;
use crate::engine::fairness::Obligations;
use crate::engine::footprint::of_condition;
use crate::engine::labels::Graph;
use crate::engine::search::Search;
use crate::engine::state_graph::StateGraph;
use crate::engine::stubborn::Stubborn;
use crate::engine::symmetry::Symmetry;
use crate::engine::verdicts::GoalSet;
use crate::ir::{Expr, Formula, Goal, System};
use crate::passes::ground::Grounder;
use crate::passes::observe::observe;

/// What a reduced search comes to.
pub enum Outcome {
    Decided(Answer),
    /// Only a search with fewer reductions can tell.
    Open,
    /// No larger search would end either.
    TooLarge,
}

fn has_next(formula: &Formula) -> bool {
    matches!(formula, Formula::Next(_)) || formula.children().iter().any(has_next)
}

/// The atoms that a step may change on the way, if the order of other steps makes no difference to the formula.
fn visible_atoms(goal: &Goal) -> Option<Vec<&Expr>> {
    let Goal::Ltl(formula) = goal else { return None };
    let is_about_the_end = |atom: &&Expr| {
        let positive = if let Expr::Not(inner) = atom { inner } else { *atom };
        matches!(atom, Expr::Bool(_))
            || (positive.conjuncts().contains(&Expr::Ended) && !atom.contains(&|it| matches!(it, Expr::Event(_))))
    };
    match formula.atoms() {
        _ if has_next(formula) => None,
        atoms if atoms.iter().all(is_about_the_end) => Some(Vec::new()),
        atoms => Some(atoms).filter(|atoms| !atoms.iter().any(|atom| atom.is_about_steps())),
    }
}

impl Builtin {
    pub(super) fn may_reduce(&self, system: &System, goal: &Goal) -> bool {
        (self.partial_order && visible_atoms(goal).is_some())
            || (self.symmetry && Symmetry::keeping(system, &goal.conditions()).is_some())
    }

    /// The trail need not be the shortest.
    pub(super) fn decide_temporal(
        &self,
        original: &System,
        goal: &Goal,
        budget: &Budget,
    ) -> Result<Outcome, Undecided> {
        let (system, goals) = observe(original, std::slice::from_ref(goal));
        let goal_set = GoalSet::new(&goals);
        for visible in [visible_atoms(goal).filter(|_| self.partial_order), None].into_iter().dedup() {
            let symmetry = self.symmetry.then(|| Symmetry::keeping(&system, &goal.conditions())).flatten();
            if symmetry.is_none() && visible.is_none() {
                break;
            }
            let mut search = Search::new(&system, &[], goal_set.needs(), self.tuning, budget)?;
            search.reductions.symmetry = symmetry;
            if let Some(atoms) = visible {
                let Ok(stubborn) = Stubborn::new(&search.program, &system.initial_values(), Default::default()) else {
                    continue;
                };
                let (grounder, mut compiler) = (Grounder::new(&system), Compiler::new(&system));
                let reads = atoms.into_iter().flat_map(|atom| of_condition(&compiler.value(&grounder.expr(atom))));
                search.reductions.stubborn = Some(stubborn.observing(reads.map(|read| read.0)));
            }
            match self.search_in_stages(&mut search, &goal_set, budget)? {
                Outcome::Open => {}
                outcome => return Ok(outcome),
            }
        }
        Ok(Outcome::Open)
    }

    fn search_in_stages(&self, search: &mut Search, goal: &GoalSet, budget: &Budget) -> Result<Outcome, Undecided> {
        let (has_all_steps, mut stage) = (search.reductions.stubborn.is_none(), SMALL);
        loop {
            let (limit, mut answers) = (search.advance(stage, budget).err(), [None]);
            if let Some(why @ (Undecided::Failed(_) | Undecided::Interrupted)) = limit {
                return Err(why);
            }
            goal.answer(search, budget, &mut answers);
            let is_sure = |answer: &Answer| match (&answer.verdict, &answer.trail) {
                (Ok(true), _) => has_all_steps || StateGraph::new(search).is_whole(),
                (Ok(false), Some(trail)) if goal.is_linear() && !trail.loop_starts.is_empty() => {
                    let idle = search.program.idle.map(|idle| search.call(idle));
                    trail.moves.last() == idle.as_ref() || Obligations::of(search).is_complete
                }
                (verdict, _) => verdict.is_ok(),
            };
            let is_weak = !has_all_steps && !self.forces_reductions && search.leaves_out_little();
            match answers {
                [Some(answer)] if is_sure(&answer) => return Ok(Outcome::Decided(answer)),
                [None] if limit.is_some() => return Ok(Outcome::TooLarge),
                [None] if !search.is_complete() && !is_weak => stage *= 8,
                _ => return Ok(Outcome::Open),
            }
        }
    }
}
