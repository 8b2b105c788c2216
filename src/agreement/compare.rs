//! What it means for engines to agree on one system.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::answer::{Answer, Budget, CountRequest, Counts, Engine, Trail, Undecided};
use crate::engine::Builtin;
use crate::graph::Worklist;
use crate::ir::{Expr, Goal, Interpreter, Outcome, System};
use crate::kinds::EngineKind;
use crate::replay::{confirm, confirm_stop};

/// How often each engine gave each kind of answer.
pub type Tally = BTreeMap<String, usize>;

/// States, transitions, deadlocks and finals by the plain interpreter. Nothing if a step faults or reaches a bound.
pub fn plain_counts(system: &System) -> Option<[u64; 4]> {
    let (interpreter, mut states) = (Interpreter(system), Worklist::new([system.initial_state()]));
    let [mut expanded, mut transitions, mut deadlocks, mut finals] = [0; 4];
    while let Some(state) = states.pop() {
        for step in interpreter.moves() {
            let attempt = interpreter.attempt(&state, &step).unwrap();
            match attempt.outcome {
                Outcome::Stopped(..) => return None,
                Outcome::Done => _ = states.push(attempt.state),
                Outcome::Refused | Outcome::Aborted => continue,
            }
            transitions += 1;
        }
        deadlocks += u64::from(interpreter.holds(&system.is_deadlock(), &state, None).unwrap());
        finals += u64::from(interpreter.holds(&system.is_final(), &state, None).unwrap());
        expanded += 1;
    }
    Some([expanded, transitions, deadlocks, finals])
}

/// Everything that is wrong with the answers of the built-in engine and these others.
pub fn differences(
    system: &System,
    others: &[Box<dyn Engine + '_>],
    budget: &Budget,
    tally: &mut Tally,
) -> Vec<String> {
    let goals = system.properties.iter().map(|property| property.goal.clone()).collect_vec();
    let (expected, mut reference, mut found) = (plain_counts(system), None, Vec::new());
    *tally.entry("states in whole systems".into()).or_default() += expected.map_or(0, |counts| counts[0] as usize);
    for engine in [&Builtin::new(1) as &dyn Engine].into_iter().chain(others.iter().map(AsRef::as_ref)) {
        let (name, counts) = (engine.kind(), engine.count(system, &CountRequest::default(), budget));
        found.extend(check_counts(system, &counts, expected).err().map(|why| format!("{name}, counts: {why}")));
        let answers = engine.decide(system, &goals, budget);
        assert_eq!(answers.len(), goals.len());
        let reference = reference.get_or_insert_with(|| answers.clone());
        for (property, answer, reference) in itertools::izip!(&system.properties, &answers, &*reference) {
            let may_refuse = match property.goal {
                Goal::Ctl(_) => matches!(name, EngineKind::Spin | EngineKind::Maria),
                Goal::Ltl(_) => name == EngineKind::Symbolic,
                _ => false,
            };
            if may_refuse && matches!(answer.verdict, Err(Undecided::Unsupported(_))) {
                continue;
            }
            if name == EngineKind::Symbolic && answer.trail.is_some() != reference.trail.is_some() {
                found.push(format!(
                    "{name}, {:?}: {:?}, but the built-in engine has {:?}",
                    property.goal, answer.trail, reference.trail
                ));
            }
            answer.method.iter().for_each(|method| *tally.entry(format!("{name} by {method}")).or_default() += 1);
            let kind = format!("{:?}", property.goal).split('(').next().unwrap().to_owned();
            let verdict = answer.verdict.as_ref().map_or("unknown", |&holds| if holds { "holds" } else { "violated" });
            *tally.entry(format!("{name} {kind} {verdict}")).or_default() += 1;
            let checked = check_evidence(system, &property.goal, answer, expected.is_some())
                .and_then(|()| check_verdict(&property.goal, answer, reference));
            found.extend(checked.err().map(|why| format!("{name}, {} `{}`: {why}", property.name, property.text)));
        }
    }
    found
}

pub fn check_counts(system: &System, counts: &Counts, expected: Option<[u64; 4]>) -> Result<(), String> {
    let given = [counts.states, counts.transitions, counts.deadlocks, counts.finals];
    let fits = |expected: [u64; 4]| given.iter().zip(expected).all(|(given, it)| given.is_none_or(|given| given == it));
    match (&counts.incomplete, expected) {
        (None, Some(expected)) if counts.states.is_some() && fits(expected) => Ok(()),
        (Some(Undecided::Beyond(trail)), None) => check_stop(system, trail),
        (incomplete, _) => Err(format!("{given:?} and {incomplete:?}, but the interpreter has {expected:?}")),
    }
}

fn check_stop(system: &System, trail: &Trail) -> Result<(), String> {
    confirm_stop(system, trail).map(drop).map_err(|why| format!("{trail:?} does not end at a fault or a bound: {why}"))
}

pub fn check_evidence(system: &System, goal: &Goal, answer: &Answer, is_whole: bool) -> Result<(), String> {
    let holds = match &answer.verdict {
        Ok(holds) => *holds,
        Err(Undecided::Beyond(trail)) if !is_whole => return check_stop(system, trail),
        Err(why) => return Err(format!("{why:?}")),
    };
    let needs_trail = match goal {
        Goal::Cover(_) | Goal::Ctl(_) => false,
        Goal::Reachable(_) => holds,
        _ => !holds,
    };
    match &answer.trail {
        Some(trail) => confirm(system, goal, trail).map(drop).map_err(|why| format!("{why}: {trail:?}")),
        None if needs_trail => Err("there is no trail".into()),
        None => Ok(()),
    }
}

pub fn check_verdict(goal: &Goal, answer: &Answer, reference: &Answer) -> Result<(), String> {
    let (given, expected) = (answer.verdict.as_ref().ok(), reference.verdict.as_ref().ok());
    // Past a fault, the built-in engine judges each atom alone, and so misses that `p` and `!p` exclude each other.
    let has_opposites = || {
        let atoms = goal.conditions();
        atoms.iter().any(|&atom| !matches!(atom, Expr::Bool(_)) && atoms.contains(&&!atom.clone()))
    };
    let is_more_precise =
        expected.is_none() && given == Some(&true) && matches!(goal, Goal::Ltl(_) | Goal::Ctl(_)) && has_opposites();
    if is_more_precise || (given == expected && answer.missed == reference.missed) {
        return Ok(());
    }
    Err(format!("{given:?} {:?}, but the built-in engine has {expected:?} {:?}", answer.missed, reference.missed))
}
