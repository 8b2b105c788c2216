//! What every engine is asked, what it may spend, and what it answers.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use crate::ir::{Defect, Goal, Move, State, Stop, System};

pub trait Engine: Sync {
    /// As in `--engine`.
    fn name(&self) -> &'static str;

    /// One answer for each goal, in order.
    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer>;

    fn count(&self, system: &System, request: &CountRequest, budget: &Budget) -> Counts;
}

/// A run as an engine claims it. Passes may have added arguments after a move's own, and actions after the
/// system's own: those are idle steps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trail {
    pub moves: Vec<Move>,
    /// Indices of the moves at which the cycle may start.
    pub loop_starts: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// Whether the goal holds.
    pub verdict: Result<bool, Undecided>,
    /// The counter-example, or the witness of what is reachable.
    pub trail: Option<Trail>,
    /// For CTL, what is true where the trail ends, which no path can show.
    pub explanation: Vec<String>,
    /// For a cover, the targets that cannot be reached.
    pub missed: Vec<usize>,
    /// How the verdict was reached, where a user should know.
    pub notes: Vec<String>,
}

impl Answer {
    pub fn decided(holds: bool, trail: Option<Trail>) -> Self {
        Self { verdict: Ok(holds), trail, explanation: Vec::new(), missed: Vec::new(), notes: Vec::new() }
    }

    pub fn undecided(why: Undecided) -> Self {
        Self { verdict: Err(why), ..Self::decided(false, None) }
    }

    /// The answer to a goal that asks whether something can be reached, from a search for each of its targets:
    /// the trail to it, or nothing if it is certain that there is none.
    pub fn from_searches(goal: &Goal, searches: Vec<Result<Option<Trail>, Undecided>>) -> Self {
        let missed: Vec<usize> =
            itertools::Itertools::positions(searches.iter(), |search| matches!(search, Ok(None))).collect();
        match (goal, searches.into_iter().collect::<Result<Vec<_>, _>>()) {
            (Goal::Cover(_), _) if !missed.is_empty() => Self { missed, ..Self::decided(false, None) },
            (_, Err(why)) => Self::undecided(why),
            (Goal::Cover(_), Ok(_)) => Self::decided(true, None),
            (_, Ok(mut trails)) => {
                Self::decided(missed.is_empty() == matches!(goal, Goal::Reachable(_)), trails.pop().flatten())
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Undecided {
    /// This trail ends in a step that faults or reaches a bound, and the verdict depends on what lies beyond.
    Beyond(Trail),
    /// Time, memory or a size of the checker's own ran out: the cause and the remedy.
    Limit(String),
    /// The engine cannot express the goal or the model.
    Unsupported(String),
    /// The checker crashed or said something that we do not understand, or we have a bug.
    Failed(String),
    Interrupted,
}

impl From<Defect> for Undecided {
    fn from(defect: Defect) -> Self {
        Self::Failed(defect.to_string())
    }
}

#[derive(Clone, Debug, Default)]
pub struct CountRequest {
    /// Whether to collect the states in which runs end.
    pub ends: bool,
}

/// A count that an engine cannot give exactly is `None`.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub states: Option<u64>,
    pub transitions: Option<u64>,
    pub deadlocks: Option<u64>,
    pub finals: Option<u64>,
    pub ends: Vec<State>,
    /// Why the counts are only lower bounds, if they are.
    pub incomplete: Option<Undecided>,
    /// How they were reached, where a user should know.
    pub notes: Vec<String>,
}

impl Counts {
    pub fn none(why: Undecided) -> Self {
        Self { incomplete: Some(why), ..Self::default() }
    }
}

pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct Budget {
    /// When time is up, and the time-out that the user gave.
    pub deadline: Option<(Instant, Duration)>,
    pub memory: u64,
    /// The built-in engine stops once it has stored this many states.
    pub states: usize,
    /// A folder for generated files and raw output.
    pub keep: Option<PathBuf>,
    pub interrupted: Arc<AtomicBool>,
    pub progress: Progress,
}

impl Budget {
    /// For a small job that no user's limits apply to.
    pub fn for_seconds(seconds: u64) -> Self {
        let timeout = Duration::from_secs(seconds);
        Self {
            deadline: Some((Instant::now() + timeout, timeout)),
            memory: 2 << 30,
            states: usize::MAX,
            keep: None,
            interrupted: Arc::default(),
            progress: Arc::new(|_| {}),
        }
    }

    /// Fails once time is up or the user has interrupted us.
    pub fn proceed(&self) -> Result<(), Undecided> {
        match self.deadline {
            _ if self.interrupted.load(Ordering::Relaxed) => Err(Undecided::Interrupted),
            Some((deadline, timeout)) if Instant::now() >= deadline => Err(Undecided::Limit(format!(
                "the time-out of {} s was reached; raise `--timeout`, or make the model smaller with `--set`",
                timeout.as_secs_f64()
            ))),
            _ => Ok(()),
        }
    }

    pub fn out_of_memory(&self) -> Undecided {
        Undecided::Limit(format!(
            "the memory limit of {} was reached; raise `--memory`, or make the model smaller with `--set`",
            ByteSize(self.memory)
        ))
    }
}

/// What stopped a step, in the user's words, with the remedy.
pub fn describe_stop(system: &System, stop: &Stop) -> String {
    match stop {
        Stop::Fault(_, message) => message.clone(),
        Stop::Bound(bound) => format!("{}; {}", system[*bound].reached, system[*bound].remedy),
    }
}
