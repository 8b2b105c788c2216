//! `auto`: our own engines, here called the built-in one, and the checkers that suit the goals, side by side.
//!
//! Once every goal has a verdict from either side, the built-in engine is stopped, and the checkers get [`GRACE`] to
//! confirm its verdicts. Each checker has a thread. Generating its model cannot be interrupted, so a thread that is
//! still doing that is left to end by itself. Its processes and files are always gone when the race is over.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use itertools::Itertools;

use super::decision::Decision;
use crate::answer::{Answer, Budget, Cancellation, Engine, Resource, Undecided};
use crate::checker::{Checker, Form};
use crate::ir::Goal;
use crate::kinds::EngineKind;
use crate::limits;
use crate::loaded::LoadedModel;
use crate::source::Diagnostic;

const GRACE: Duration = Duration::from_secs(2);
/// How often the clock and Ctrl-C are looked at while only checkers run.
const POLL: Duration = Duration::from_millis(10);
/// A checker gets at least this much of the memory limit, so that it can start.
const LEAST_MEMORY: u64 = 256 << 20;

pub struct Outcome {
    pub decisions: Vec<Decision>,
    pub warnings: Vec<Diagnostic>,
    /// Whether the built-in engine decided every goal, and at least one by a complete search.
    pub builtin_can_finish: bool,
}

#[derive(Clone, Copy)]
enum Side {
    Builtin,
    Checkers,
}

/// A checker with the indices of its goals.
type Assignment = (&'static dyn Checker, Vec<usize>);

struct Race {
    model: Arc<LoadedModel>,
    goals: Vec<Goal>,
    builtin_budget: Budget,
    checker_budget: Budget,
    results: Mutex<Results>,
    checker_ended: Condvar,
}

struct Results {
    /// For each goal, what each [`Side`] has said so far.
    by_goal: Vec<[Option<Decision>; 2]>,
    running_checkers: usize,
}

/// Each goal goes to the first of the `checkers` that suits it.
pub fn run(
    model: &Arc<LoadedModel>,
    builtin: &dyn Engine,
    checkers: &[&'static dyn Checker],
    goals: &[Goal],
    budget: &Budget,
) -> Outcome {
    let first_suited = |goal: &Goal| checkers.iter().position(|checker| checker.suits(goal));
    let goals_of = |number| goals.iter().positions(|goal| first_suited(goal) == Some(number)).collect_vec();
    let assignments = checkers.iter().enumerate().map(|(number, &checker)| (checker, goals_of(number)));
    let assignments: Vec<Assignment> = assignments.filter(|it| !it.1.is_empty()).collect();
    let race = Arc::new(Race::new(model, goals, budget, assignments.len()));

    assignments.iter().for_each(|assignment| race.start(assignment.clone()));
    let all = (0..goals.len()).collect_vec();
    let finished = catch_unwind(AssertUnwindSafe(|| race.ask(Side::Builtin, builtin, &all, &race.builtin_budget)));
    if finished.is_err() {
        race.checker_budget.cancellation.cancel_after(Duration::ZERO);
    }
    race.wait_for_checkers();
    finished.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    if race.checker_budget.memory < budget.memory {
        assignments.iter().for_each(|assignment| race.retry_with_all_memory(assignment, budget));
    }
    race.outcome()
}

fn has_verdict(decision: &Option<Decision>) -> bool {
    decision.as_ref().is_some_and(|decision| decision.verdict.is_ok())
}

fn ran_out_of_memory(decision: &Decision) -> bool {
    matches!(decision.verdict, Err(Undecided::Limit(Resource::Memory, _)))
}

impl Race {
    fn new(model: &Arc<LoadedModel>, goals: &[Goal], budget: &Budget, checkers: usize) -> Self {
        let cancellation = Arc::new(Cancellation::default());
        let (progress, stopped) = (Arc::clone(&budget.progress), Arc::clone(&cancellation));
        let checker_budget = Budget {
            // The built-in engine may use the whole limit, which by default leaves a quarter as much free.
            memory: (budget.memory / 5 / checkers.max(1) as u64).max(LEAST_MEMORY).min(budget.memory),
            cancellation,
            progress: Arc::new(move |message| {
                if !stopped.is_cancelled() {
                    progress(message);
                }
            }),
            ..budget.clone()
        };
        Self {
            model: Arc::clone(model),
            goals: goals.to_vec(),
            builtin_budget: Budget { cancellation: Arc::default(), ..budget.clone() },
            checker_budget,
            results: Mutex::new(Results { by_goal: vec![[None, None]; goals.len()], running_checkers: checkers }),
            checker_ended: Condvar::new(),
        }
    }

    fn results(&self) -> MutexGuard<'_, Results> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(self: &Arc<Self>, assignment: Assignment) {
        let (race, (checker, chosen)) = (Arc::clone(self), assignment.clone());
        let work = move || {
            let engine = checker.engine(race.model.provenance(), Form::Lowered);
            let asked =
                catch_unwind(AssertUnwindSafe(|| race.ask(Side::Checkers, &*engine, &chosen, &race.checker_budget)));
            race.end(&(checker, chosen), asked.err().map(|_| "tracelift met a bug of its own".into()));
        };
        if let Err(error) = std::thread::Builder::new().stack_size(limits::STACK_BYTES).spawn(work) {
            self.end(&assignment, Some(format!("cannot start a thread: {error}")));
        }
    }

    fn end(&self, (checker, chosen): &Assignment, failure: Option<String>) {
        if let Some(failure) = failure.map(|why| Decision::failed(checker.kind().name(), why)) {
            chosen.iter().for_each(|&at| self.record(Side::Checkers, at, failure.clone()));
        }
        self.results().running_checkers -= 1;
        self.checker_ended.notify_all();
    }

    /// Records each verdict as it comes, and in the end every answer.
    fn ask(&self, side: Side, engine: &dyn Engine, chosen: &[usize], budget: &Budget) {
        let (system, goals) = (&self.model.system, chosen.iter().map(|&at| self.goals[at].clone()).collect_vec());
        let record = |at: usize, answer: Answer| {
            self.record(
                side,
                chosen[at],
                Decision::of(system, &goals[at], engine.kind().name(), answer.within(system, budget)),
            );
        };
        let listener = |at: usize, answer: &Answer| {
            if answer.verdict.is_ok() && self.results().by_goal[chosen[at]][side as usize].is_none() {
                record(at, answer.clone());
            }
        };
        let answers = if goals.is_empty() {
            Vec::new()
        } else if self.results().running_checkers == 0 {
            engine.decide(system, &goals, budget)
        } else {
            engine.decide_incrementally(system, &goals, budget, &listener)
        };
        answers.into_iter().enumerate().for_each(|(at, answer)| record(at, answer));
    }

    fn record(&self, side: Side, at: usize, decision: Decision) {
        let by_goal = &mut self.results().by_goal;
        // An engine that is stopped may return less than it has announced.
        if decision.verdict.is_ok() || !has_verdict(&by_goal[at][side as usize]) {
            by_goal[at][side as usize] = Some(decision);
        }
        if by_goal.iter().all(|sides| sides.iter().any(has_verdict)) {
            self.checker_budget.cancellation.cancel_after(GRACE);
            // If it has every verdict itself, all that it still does is a bounded search for shorter runs.
            if !by_goal.iter().all(|[builtin, _]| has_verdict(builtin)) {
                self.builtin_budget.cancellation.cancel_after(Duration::ZERO);
            }
        }
    }

    fn wait_for_checkers(&self) {
        let (budget, mut results) = (self.checker_budget.with_overtime(), self.results());
        while results.running_checkers > 0 && budget.proceed().is_ok() {
            results = self.checker_ended.wait_timeout(results, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        drop(results);
        budget.cancellation.cancel_after(Duration::ZERO);
        budget.cancellation.wait_for_cleanups();
    }

    /// For the goals that are still open, and that the checker gave up because it had to share the memory.
    fn retry_with_all_memory(&self, (checker, chosen): &Assignment, budget: &Budget) {
        let is_open = |at: &usize| {
            let [builtin, checker] = &self.results().by_goal[*at];
            !has_verdict(builtin) && checker.as_ref().is_some_and(ran_out_of_memory)
        };
        let open = chosen.iter().copied().filter(is_open).collect_vec();
        self.ask(Side::Checkers, &*checker.engine(self.model.provenance(), Form::Lowered), &open, budget);
    }

    fn outcome(&self) -> Outcome {
        let (by_goal, mut warnings) = (self.results().by_goal.clone(), Vec::new());
        let builtin = by_goal.iter().flat_map(|[builtin, _]| builtin);
        let builtin_can_finish =
            builtin.clone().all(|it| it.verdict.is_ok() && it.engine == EngineKind::Builtin.name())
                && builtin.clone().any(|it| it.run.is_none());
        let was_stopped = self.builtin_budget.cancellation.is_cancelled();
        let decide = |(goal, [builtin, checker]): (&Goal, [Option<Decision>; 2])| {
            let missing = || Decision::failed(EngineKind::Builtin.name(), "the search ended without a verdict".into());
            let builtin = Decision { is_shortened: !was_stopped, ..builtin.unwrap_or_else(missing) };
            let Some(checker) = checker else { return builtin };
            warnings.extend(fallback_warning(&builtin, &checker));
            self.combine(goal, builtin, checker)
        };
        let decisions = self.goals.iter().zip(by_goal).map(decide).collect();
        Outcome { decisions, warnings, builtin_can_finish }
    }

    fn combine(&self, goal: &Goal, builtin: Decision, mut checker: Decision) -> Decision {
        match (&builtin.verdict, &checker.verdict) {
            (Err(Undecided::Failed(_)), _) => builtin,
            (Ok(_), Ok(_)) => {
                checker.is_shortened = builtin.is_shortened;
                checker.improve_with(builtin, &self.model.system, goal);
                checker
            }
            (Err(_), Ok(_)) => checker,
            // A reached bound says more than a limit, because more time or memory would not get past it.
            (Err(Undecided::Limit(..)), Err(Undecided::Beyond(_))) => Decision { engine: builtin.engine, ..checker },
            (_, Err(_)) => builtin,
        }
    }
}

/// A checker that was merely too slow, or short of its share of the memory, is worth no warning.
fn fallback_warning(builtin: &Decision, checker: &Decision) -> Option<Diagnostic> {
    let why = checker.gave_up().filter(|_| !matches!(checker.verdict, Err(Undecided::Limit(..))))?;
    let message = format!("the built-in engine took over from {}: {why}", checker.engine);
    (builtin.verdict.is_ok() || checker.has_failed()).then(|| Diagnostic::warning("fallback", message))
}
