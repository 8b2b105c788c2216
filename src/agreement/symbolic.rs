//! The symbolic engine, each of its techniques, and the swarm against the built-in engine.

use itertools::Itertools;

use super::compare::{self, Tally, check_evidence};
use crate::answer::{Budget, Engine};
use crate::engine::{Builtin, Swarm, Symbolic};
use crate::ir::System;
use crate::replay::confirm;

fn variants() -> Vec<Box<dyn Engine>> {
    let [usual, mut reducing, mut pausing] = [Symbolic::new(1), Symbolic::new(1), Symbolic::new(2)];
    (reducing.0.walks, reducing.0.reduces_from) = (false, 0);
    // It stops and goes on many times, and tries every order.
    (pausing.0.walks, pausing.0.first_effort, pausing.0.race_from) = (false, 8, 0);
    vec![Box::new(usual), Box::new(reducing), Box::new(pausing)]
}

pub fn differences(system: &System, tally: &mut Tally) -> Vec<String> {
    let (budget, goals) = (Budget::for_seconds(600), system.properties.iter().map(|it| it.goal.clone()).collect_vec());
    let mut found = compare::differences(system, &variants(), &budget, tally);
    let swarm = Swarm { rounds: 1, effort: 20_000, ..Swarm::new(0..2, 1) };
    let answers = swarm.search(system, &goals, &budget, &|goal, trail| confirm(system, goal, trail).is_ok()).unwrap();
    for (goal, answer, reference) in itertools::izip!(&goals, answers, Builtin::new(1).decide(system, &goals, &budget))
    {
        let Some(answer) = answer else { continue };
        *tally.entry("violated for the swarm".into()).or_default() += 1;
        let is_right = answer.verdict == Ok(false) && reference.verdict != Ok(true);
        found.extend((!is_right).then(|| format!("swarm, {goal:?}: {answer:?}")));
        found.extend(check_evidence(system, goal, &answer, false).err().map(|why| format!("swarm, {goal:?}: {why}")));
    }
    found
}
