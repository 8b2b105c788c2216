//! `--swarm`: bounded searches that can refute a property, and never confirm one.

use std::ops::Range;

use super::decision::Decision;
use crate::answer::{Answer, Budget, Undecided};
use crate::engine::Swarm;
use crate::ir::{Goal, System};
use crate::kinds::UnknownKind;
use crate::replay::confirm;

const NAME: &str = "swarm";

pub fn decide(system: &System, goals: &[Goal], seeds: Range<u64>, threads: usize, budget: &Budget) -> Vec<Decision> {
    let found =
        Swarm::new(seeds, threads).search(system, goals, budget, &|goal, trail| confirm(system, goal, trail).is_ok());
    let answer = |at: usize, goal: &Goal| match &found {
        Err(why) => Answer::undecided(why.clone()),
        Ok(found) => found[at].clone().unwrap_or_else(|| {
            Answer::undecided(match Swarm::can_refute(goal) {
                true => Undecided::Inconclusive(
                    UnknownKind::NotFound,
                    "the swarm has found no counter-example, which proves nothing".into(),
                ),
                false => Undecided::Inconclusive(
                    UnknownKind::Unsupported,
                    "a swarm looks only for faults, and for runs that break an invariant or LTL".into(),
                ),
            })
        }),
    };
    goals.iter().enumerate().map(|(at, goal)| Decision::of(system, goal, NAME, answer(at, goal))).collect()
}
