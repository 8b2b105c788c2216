//! What the passes for the checkers claim of random systems, against a plain search.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::random;
use crate::graph::{NodeSet, reachable};
use crate::ir::{Expr, Interpreter, Move, Multiset, Outcome, State, System};
use crate::passes::capacity::MessageFlow;
use crate::passes::independent::independent_steps;

/// Where one of the `alone` steps is enabled, no other is taken.
fn states(system: &System, alone: &[Move]) -> NodeSet<State> {
    let (interpreter, all) = (Interpreter(system), Interpreter(system).moves().collect_vec());
    reachable([system.initial_state()], |state| {
        let first = alone.iter().find(|step| interpreter.is_enabled(&state, step).unwrap());
        let attempts =
            first.map_or(&all[..], std::slice::from_ref).iter().map(|it| interpreter.attempt(&state, it).unwrap());
        attempts.filter(|attempt| attempt.outcome == Outcome::Done).map(|attempt| attempt.state).collect_vec()
    })
}

#[test]
fn independent_steps_keep_every_end_every_stop_and_what_is_sought() {
    let mut reduced = 0;
    for seed in 0..400 {
        let system = random::structured(seed).1;
        let sought =
            system.properties.iter().flat_map(|it| it.goal.sought()).filter(|it| !it.is_about_steps()).collect_vec();
        let (interpreter, alone) = (Interpreter(&system), independent_steps(&system, &sought.iter().collect_vec(), 9));
        if alone.is_empty() {
            continue;
        }
        let seen = |states: &NodeSet<State>| {
            let holds = |condition: &Expr, state: &State| interpreter.holds(condition, state, None).unwrap();
            let stops = |state: &State| {
                interpreter
                    .moves()
                    .any(|it| matches!(interpreter.attempt(state, &it).unwrap().outcome, Outcome::Stopped(..)))
            };
            let found = sought.iter().map(|condition| states.iter().any(|state| holds(condition, state))).collect_vec();
            (
                found,
                states.iter().any(stops),
                states.iter().filter(|it| holds(&Expr::Ended, it)).cloned().collect::<BTreeSet<_>>(),
            )
        };
        let (whole, part) = (states(&system, &[]), states(&system, &alone));
        assert_eq!(seen(&whole), seen(&part), "seed {seed}");
        reduced += usize::from(part.len() < whole.len());
    }
    assert!(reduced > 10, "only {reduced} systems were reduced");
}

#[test]
fn no_mailbox_holds_more_than_its_capacity() {
    let mut reached = 0;
    for seed in 0..200 {
        let system = random::structured(seed).1;
        let (flow, states) = (MessageFlow::new(&system), states(&system, &[]));
        for (id, capacity) in system.component_ids().filter_map(|id| Some((id, flow.most_waiting(id, 9)?))) {
            let waiting = |state: &State| {
                let sets = system[id].messages.iter().filter_map(|&it| Multiset::counted_by(&system, it));
                let messages = sets.flat_map(|set| set.contents(&system, state)).map(|(key, copies)| (key[0], copies));
                messages.into_grouping_map().sum().into_values().max().unwrap_or(0)
            };
            let most = states.iter().map(waiting).max().unwrap();
            assert!(most <= capacity, "seed {seed}: {most} messages wait at {}", system[id].name);
            reached += usize::from(most == capacity && most > 0);
        }
    }
    assert!(reached > 50, "only {reached} capacities were reached");
}
