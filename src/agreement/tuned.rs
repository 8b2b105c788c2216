//! The built-in engine's decision trees, threads and reductions against the plain interpreter.

use std::sync::Mutex;

use indexmap::IndexMap;
use itertools::Itertools;

use super::compare::{Tally, check_counts, check_evidence, check_verdict, plain_counts};
use crate::answer::{Answer, Budget, CountRequest, Engine};
use crate::engine::{Builtin, Tuning};
use crate::ir::{Attempt, Expr, Goal, Interpreter, Outcome, State, Stop, System};
use crate::kinds::Method;

/// Now and then a random net has millions of states, on which the interpreter would take hours.
const MOST_STATES: usize = 50_000;

/// Every reachable state with its distance, and whether some step faults or reaches a bound.
fn plain_search(system: &System) -> Option<(IndexMap<State, usize>, bool)> {
    let (interpreter, mut states) = (Interpreter(system), IndexMap::from([(system.initial_state(), 0)]));
    let (mut next, mut stops) = (0, false);
    while let Some((state, &depth)) = states.get_index(next) {
        for attempt in interpreter.moves().map(|step| interpreter.attempt(state, &step).unwrap()).collect_vec() {
            stops |= matches!(attempt.outcome, Outcome::Stopped(..));
            if attempt.outcome == Outcome::Done {
                states.entry(attempt.state).or_insert(depth + 1);
            }
        }
        next += 1;
        if states.len() > MOST_STATES {
            return None;
        }
    }
    Some((states, stops))
}

/// For a goal about states alone: the distance to the nearest state that shows each thing that it looks for.
fn distances(system: &System, states: &IndexMap<State, usize>, goal: &Goal) -> Option<Vec<Option<usize>>> {
    let interpreter = Interpreter(system);
    let nearest = |test: &dyn Fn(&State) -> bool| states.iter().find(|state| test(state.0)).map(|state| *state.1);
    let by_step = |test: &dyn Fn(&Attempt) -> bool| {
        nearest(&|state| interpreter.moves().any(|step| test(&interpreter.attempt(state, &step).unwrap())))
    };
    Some(match goal {
        Goal::Ltl(_) | Goal::Ctl(_) => return None,
        _ if goal.conditions().iter().any(|it| it.contains(&|part| matches!(part, Expr::Event(_)))) => return None,
        Goal::NoFault => {
            vec![by_step(&|attempt| matches!(attempt.outcome, Outcome::Stopped(_, Stop::Fault(..)))).map(|it| it + 1)]
        }
        Goal::NeverFlagged(flag) => vec![by_step(&|attempt| attempt.raises(*flag))],
        _ => goal.sought().iter().map(|it| nearest(&|state| interpreter.holds(it, state, None).unwrap())).collect(),
    })
}

fn variants() -> Vec<Builtin> {
    let eager = |threads| Builtin {
        tuning: Tuning { threads, block: 2, parallel_from: 4, trees_from: 0 },
        forces_reductions: true,
        ..Builtin::new(1)
    };
    let reducing = |threads, symmetry, partial_order| Builtin { symmetry, partial_order, ..eager(threads) };
    let by_default = Builtin { symmetry: true, partial_order: true, ..Builtin::new(2) };
    vec![
        eager(1),
        eager(2),
        eager(5),
        reducing(1, true, false),
        reducing(1, false, true),
        reducing(3, true, true),
        by_default,
    ]
}

pub fn differences(system: &System, tally: &mut Tally) -> Vec<String> {
    let (budget, goals) = (Budget::for_seconds(600), system.properties.iter().map(|it| it.goal.clone()).collect_vec());
    let Some((states, stops)) = plain_search(system) else {
        *tally.entry("too large to compare".into()).or_default() += 1;
        return Vec::new();
    };
    let expected = plain_counts(system);
    let distances = goals.iter().map(|goal| distances(system, &states, goal)).collect_vec();
    let untuned = Builtin { tuning: Tuning { trees_from: usize::MAX, ..Builtin::new(1).tuning }, ..Builtin::new(1) };
    let (reference, mut found) = (untuned.decide(system, &goals, &budget), Vec::new());
    for engine in variants() {
        let mut counts = engine.count(system, &CountRequest::default(), &budget);
        if engine.symmetry || engine.partial_order {
            let is_smaller = counts.states < Some(states.len() as u64);
            *tally
                .entry(format!(
                    "fewer states with symmetry {}, partial order {}",
                    engine.symmetry, engine.partial_order
                ))
                .or_default() += usize::from(is_smaller);
            (counts.states, counts.transitions) = (counts.states.max(Some(states.len() as u64)), None);
            (counts.deadlocks, counts.finals) =
                if engine.symmetry { (None, None) } else { (counts.deadlocks, counts.finals) };
        }
        found.extend(check_counts(system, &counts, expected).err().map(|why| format!("{engine:?}, counts: {why}")));
        // A reduced search announces its answers before a full one looks for shorter runs.
        let announced = Mutex::new(vec![None; goals.len()]);
        let listener =
            |at: usize, answer: &Answer| _ = announced.lock().unwrap()[at].get_or_insert_with(|| answer.clone());
        let answers = engine.decide_incrementally(system, &goals, &budget, &listener);
        for (goal, first, reference) in itertools::izip!(&goals, announced.into_inner().unwrap(), &reference) {
            let Some(first) = first.filter(|it| it.method == Some(Method::ReducedSearch) && it.verdict.is_ok()) else {
                continue;
            };
            if matches!(goal, Goal::Ltl(_)) && engine.symmetry != engine.partial_order {
                *tally.entry(format!("LTL {:?} with symmetry {}", first.verdict, engine.symmetry)).or_default() += 1;
            }
            let checked = check_evidence(system, goal, &first, !stops).and(check_verdict(goal, &first, reference));
            found.extend(checked.err().map(|why| format!("{engine:?}, reduced, {goal:?}: {why}")));
        }
        for (goal, answer, reference, distances) in itertools::izip!(&goals, answers, &reference, &distances) {
            let (verdict, length) =
                (answer.verdict.as_ref().ok().copied(), answer.trail.as_ref().map(|trail| trail.moves.len()));
            let is_right = distances.as_ref().map_or(verdict == reference.verdict.clone().ok(), |distances| {
                let all_found = distances.iter().all(Option::is_some);
                let holds = all_found == matches!(goal, Goal::Reachable(_) | Goal::Cover(_));
                let is_shortest = matches!(goal, Goal::Cover(_)) || length == distances[0];
                (verdict == Some(holds)
                    && is_shortest
                    && (all_found || !stops || verdict == reference.verdict.clone().ok()))
                    || (verdict.is_none() && stops && !all_found)
            });
            found.extend(
                (!is_right)
                    .then(|| format!("{engine:?}, {goal:?}: {verdict:?} in {length:?} steps, not {distances:?}")),
            );
            found.extend(
                check_evidence(system, goal, &answer, !stops).err().map(|why| format!("{engine:?}, {goal:?}: {why}")),
            );
        }
    }
    found
}
