//! Takes the detours out of a run to a target.

use rustc_hash::FxHashMap;

use super::stepper::{Problem, Stepper, Target};
use crate::answer::{Budget, Trail};

/// Steps to replay before a run is left as it is.
const EFFORT: usize = 1_500_000;

/// `run` leads to a state that shows the target. The trail ends with the step that stops, if that is the target.
pub fn shortened(problem: &Problem, target: Target, run: &[u32], budget: &Budget) -> Trail {
    let mut stepper = Stepper::new(&problem.program);
    let (mut run, mut effort) = (without_cycles(problem, &mut stepper, run), 0);
    let mut length = run.len().div_ceil(2);
    // Leaving some steps out makes others impossible, and those go too. Short stretches are tried until none can go.
    while length > 0 {
        let (mut at, mut state, before) = (0, problem.initial.clone(), run.len());
        while at < run.len() && effort < EFFORT && budget.proceed().is_ok() {
            let (end, mut last) = (run.len().min(at + length), state.clone());
            let rest: Vec<u32> = run[end..].iter().copied().filter(|&it| stepper.take(it, &mut last)).collect();
            effort += run.len() - at + problem.program.instances.len() / 8;
            if stepper.shows(target, &last) {
                run.splice(at.., rest);
            } else {
                run[at..end].iter().for_each(|&instance| _ = stepper.take(instance, &mut state));
                at = end;
            }
        }
        length = if length == 1 && run.len() < before { 1 } else { length / 2 };
    }
    let (mut run, mut state) = (without_cycles(problem, &mut stepper, &run), problem.initial.clone());
    run.iter().for_each(|&instance| _ = stepper.take(instance, &mut state));
    stepper.expand(&state);
    run.extend(stepper.stop(target));
    problem.trail(&run, None)
}

fn without_cycles(problem: &Problem, stepper: &mut Stepper, run: &[u32]) -> Vec<u32> {
    let (mut state, mut kept) = (problem.initial.clone(), Vec::new());
    let mut visits = FxHashMap::from_iter([(state.clone(), 0)]);
    let mut states = vec![state.clone()];
    for &instance in run {
        stepper.take(instance, &mut state);
        if let Some(&steps) = visits.get(&state) {
            kept.truncate(steps);
            states.drain(steps + 1..).for_each(|dropped| _ = visits.remove(&dropped));
        } else {
            kept.push(instance);
            visits.insert(state.clone(), kept.len());
            states.push(state.clone());
        }
    }
    kept
}
