//! Differently seeded, bounded searches for counter-examples.

use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::stepper::Problem;
use super::walker::Walker;
use crate::answer::{Answer, Budget, Trail, Undecided};
use crate::ir::{Goal, System};
use crate::kinds::Method;
use crate::passes::observe::observe;
use crate::threads;

/// A step of a walk that is offered for LTL takes about this much work to judge.
const LASSO_STEP: u64 = 20_000;
const LONGEST_LASSO: usize = 2_000;

pub struct Swarm {
    pub seeds: std::ops::Range<u64>,
    pub threads: usize,
    /// A search goes in rounds of this effort, so that it can leave out what another has found.
    pub rounds: usize,
    pub effort: u64,
}

impl Swarm {
    pub fn new(seeds: std::ops::Range<u64>, threads: usize) -> Self {
        Self { seeds, threads, rounds: 100, effort: 10_000_000 }
    }

    pub fn can_refute(goal: &Goal) -> bool {
        matches!(goal, Goal::Invariant(_) | Goal::NoFault | Goal::NeverFlagged(_) | Goal::Ltl(_))
    }

    /// A violation of each goal for which one is found. `violates` judges a run that may violate an LTL goal.
    pub fn search(
        &self,
        system: &System,
        goals: &[Goal],
        budget: &Budget,
        violates: &(dyn Fn(&Goal, &Trail) -> bool + Sync),
    ) -> Result<Vec<Option<Answer>>, Undecided> {
        let (observed, observed_goals) = observe(system, goals);
        let (problem, answers) =
            (Problem::new(&observed, &observed_goals, budget)?, Mutex::new(vec![None; goals.len()]));
        let lock = || answers.lock().unwrap_or_else(PoisonError::into_inner);
        let is_open = |at: usize| Self::can_refute(&goals[at]) && lock()[at].is_none();
        threads::map_deep(threads::count(self.threads), self.seeds.clone().collect(), |seed| {
            let record = |at: usize, trail: Trail, method: Method| {
                let notes = vec![format!("found by search {seed} of the swarm")];
                lock()[at].get_or_insert(Answer { notes, method: Some(method), ..Answer::decided(false, Some(trail)) });
            };
            let mut walker = Walker::new(&problem, seed);
            for _ in (0..self.rounds).take_while(|_| budget.proceed().is_ok() && (0..goals.len()).any(is_open)) {
                (budget.progress)(&format!("swarm: search {seed}"));
                let open = problem.targets.iter().positions(|target| is_open(target.0)).collect();
                walker.search(open, self.effort, budget, &mut |at, trail, method| {
                    record(problem.targets[at].0, trail, method)
                });
                let (mut steps, linear) =
                    (0, || (0..goals.len()).filter(|&at| matches!(goals[at], Goal::Ltl(_)) && is_open(at)));
                while steps as u64 * LASSO_STEP < self.effort && linear().next().is_some() {
                    let trail = lasso(&problem, &mut walker, steps % 4);
                    steps += trail.moves.len() + 1;
                    linear()
                        .filter(|&at| violates(&goals[at], &trail))
                        .for_each(|at| record(at, trail.clone(), Method::RandomWalk));
                }
            }
        });
        Ok(answers.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A walk up to where it closes a cycle, after it has closed `skipped` squared others. A longer cycle is more often fair.
fn lasso(problem: &Problem, walker: &mut Walker, skipped: usize) -> Trail {
    let (mut visits, mut run) = (FxHashMap::from_iter([(problem.initial.clone(), 0)]), Vec::new());
    let (mut closed, mut loop_start) = (0, None);
    walker.wander(&mut |instance, state| {
        run.push(instance);
        loop_start = Some(*visits.entry(state.to_vec()).or_insert(run.len())).filter(|&first| first < run.len());
        closed += usize::from(loop_start.is_some());
        closed <= skipped * skipped && run.len() < LONGEST_LASSO
    });
    problem.trail(&run, loop_start)
}
