//! Our engines side by side. The explicit search starts alone, and the symbolic engine joins it if it takes long.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::explicit::Builtin;
use super::symbolic::Symbolic;
use crate::answer::{Answer, Budget, CountRequest, Counts, Engine, Listener, Resource, Undecided};
use crate::ir::{Goal, System};
use crate::kinds::EngineKind;
use crate::threads;

/// How long the explicit search has all cores.
const HEAD_START: Duration = Duration::from_millis(500);
/// How long it may go on once every goal is decided, since its runs are the shortest.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Combined(pub Builtin);

fn is_short_of_memory(why: Option<&Undecided>) -> bool {
    matches!(why, Some(Undecided::Limit(Resource::Memory, _)))
}

impl Combined {
    /// Runs both, each with its share of the memory. The symbolic engine is given the budget of the other too.
    /// `explicit` gives whether the symbolic engine is still of use.
    fn run(
        &self,
        budget: &Budget,
        explicit: &(dyn Fn(&Budget) -> bool + Sync),
        symbolic: &(dyn Fn(Symbolic, &Budget, &Budget) + Sync),
    ) {
        let share = |thirds: u64| Budget { memory: budget.memory / 3 * thirds, ..budget.part() };
        let (for_explicit, for_symbolic) = (share(2), share(1));
        let (start, (ended, has_ended)) = (Instant::now(), std::sync::mpsc::channel::<()>());
        let first: Box<dyn FnOnce() + Send> = Box::new(|| {
            if !explicit(&for_explicit) {
                for_symbolic.cancellation.cancel_after(Duration::ZERO);
            }
            drop(ended);
        });
        let second = Box::new(|| {
            let has_ended = has_ended;
            _ = has_ended.recv_timeout(HEAD_START.saturating_sub(start.elapsed()));
            if for_symbolic.proceed().is_ok() {
                let cores = (threads::count(self.0.tuning.threads) / 2).max(1);

                symbolic(Symbolic::new(cores), &for_symbolic, &for_explicit);
            }
        });
        threads::map_deep(2, vec![first, second], |work| work());
    }
}

/// A reached bound says more than a limit, because more time or memory would not get past it.
fn combine(explicit: Answer, symbolic: Option<Answer>) -> Answer {
    let Some(symbolic) = symbolic else { return explicit };
    match (&explicit.verdict, &symbolic.verdict) {
        (Ok(first), Ok(second)) if first != second => {
            let (yes, no) = if *first { ("builtin", "symbolic") } else { ("symbolic", "builtin") };
            Answer::undecided(Undecided::Failed(format!(
                "the engines disagree: it holds for {yes}, and is violated for {no}"
            )))
        }
        (Err(Undecided::Failed(_)), _) => explicit,
        (_, Err(Undecided::Failed(_))) | (Err(_), Ok(_)) => {
            let is_long = symbolic.trail.as_ref().is_some_and(|trail| trail.moves.len() > 1);
            Answer { notes: Vec::from_iter(is_long.then(|| "a shorter run may exist".into())), ..symbolic }
        }
        (Err(Undecided::Limit(..) | Undecided::Interrupted), Err(Undecided::Beyond(_))) => symbolic,
        _ => explicit,
    }
}

impl Engine for Combined {
    fn kind(&self) -> EngineKind {
        EngineKind::Builtin
    }

    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer> {
        self.decide_incrementally(system, goals, budget, &|_, _| {})
    }

    fn decide_incrementally(
        &self,
        system: &System,
        goals: &[Goal],
        budget: &Budget,
        listener: Listener,
    ) -> Vec<Answer> {
        let known = Mutex::new(vec![[None, None]; goals.len()]);
        let lock = || known.lock().unwrap_or_else(PoisonError::into_inner);
        let has_verdict = |answer: &Option<Answer>| answer.as_ref().is_some_and(|it| it.verdict.is_ok());
        let is_settled = |at: usize| lock()[at].iter().any(has_verdict);
        let for_explicit = std::sync::OnceLock::<Budget>::new();
        let record = |side: usize, at: usize, answer: &Answer| {
            if answer.verdict.is_ok() && !is_settled(at) {
                listener(at, answer);
            }
            let mut known = lock();
            // An engine that is stopped may return less than it has announced.
            if answer.verdict.is_ok() || !has_verdict(&known[at][side]) {
                known[at][side] = Some(answer.clone());
            }
            let mut left = known.iter().filter(|sides| !has_verdict(&sides[0])).peekable();
            if left.peek().is_some() && left.clone().all(|sides| has_verdict(&sides[1])) {
                let may_shorten = left.any(|sides| sides[1].as_ref().is_some_and(|it| it.trail.is_some()));
                let grace = if may_shorten { GRACE } else { Duration::ZERO };
                for_explicit.get().into_iter().for_each(|it| it.cancellation.cancel_after(grace));
            }
        };
        let explicit = |budget: &Budget| {
            for_explicit.get_or_init(|| budget.clone());
            let answers = self.0.decide_incrementally(system, goals, budget, &|at, answer| record(0, at, answer));
            answers.iter().enumerate().for_each(|(at, answer)| record(0, at, answer));
            answers.iter().any(|answer| matches!(answer.verdict, Err(Undecided::Limit(..))))
        };
        self.run(budget, &explicit, &|engine, budget, _| {
            let answers = engine.decide_open(system, goals, budget, &is_settled, &|at, answer| record(1, at, answer));
            answers.iter().enumerate().for_each(|(at, answer)| record(1, at, answer));
        });
        let unanswered = || Answer::undecided(Undecided::Failed("the search ended without a verdict".into()));
        let mut answers =
            lock().drain(..).map(|[own, other]| combine(own.unwrap_or_else(unanswered), other)).collect_vec();
        let again = answers.iter().positions(|answer| is_short_of_memory(answer.verdict.as_ref().err())).collect_vec();
        if !again.is_empty() {
            let retried = self.0.decide(system, &again.iter().map(|&at| goals[at].clone()).collect_vec(), budget);
            again.into_iter().zip(retried).for_each(|(at, answer)| answers[at] = answer);
        }
        answers
    }

    /// Only the explicit search reduces, and lists the ends of runs.
    fn count(&self, system: &System, request: &CountRequest, budget: &Budget) -> Counts {
        if request.ends || self.0.symmetry || self.0.partial_order {
            return self.0.count(system, request, budget);
        }
        let (own, other) = (std::sync::OnceLock::new(), std::sync::OnceLock::new());
        let explicit = |budget: &Budget| {
            matches!(own.get_or_init(|| self.0.count(system, request, budget)).incomplete, Some(Undecided::Limit(..)))
        };
        self.run(budget, &explicit, &|engine, budget, for_explicit| {
            if other.get_or_init(|| engine.count(system, request, budget)).incomplete.is_none() {
                for_explicit.cancellation.cancel_after(Duration::ZERO);
            }
        });
        match (own.into_inner(), other.into_inner()) {
            (Some(own), _) if own.incomplete.is_none() => own,
            (_, Some(other)) if matches!(other.incomplete, None | Some(Undecided::Failed(_))) => other,
            (Some(own), _) if !is_short_of_memory(own.incomplete.as_ref()) => own,
            _ => self.0.count(system, request, budget),
        }
    }
}
