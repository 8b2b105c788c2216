//! What every engine is asked, what it may spend, and what it answers.

mod budget;
mod explanation;

pub use budget::{Budget, Cancellation, PendingCleanup, Progress};
pub use explanation::{Explanation, When};

use crate::ir::{Defect, Goal, Move, State, Stop, System};
use crate::kinds::{EngineKind, Method, UnknownKind};

/// Is given the index of a goal and its answer.
pub type Listener<'a> = &'a (dyn Fn(usize, &Answer) + Sync);

pub trait Engine: Sync {
    fn kind(&self) -> EngineKind;

    /// One answer for each goal, in order.
    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer>;

    /// The same, for a caller that may cancel it. An engine that decides some goals before others tells the listener
    /// of them at once, perhaps more than once. What it returns in the end may have shorter trails.
    fn decide_incrementally(&self, system: &System, goals: &[Goal], budget: &Budget, _: Listener) -> Vec<Answer> {
        self.decide(system, goals, budget)
    }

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
    pub explanation: Vec<Explanation>,
    /// For a cover, the targets that cannot be reached.
    pub missed: Vec<usize>,
    /// How the verdict was reached, where a user should know.
    pub notes: Vec<String>,
    /// From an engine that has several.
    pub method: Option<Method>,
}

impl Answer {
    pub fn decided(holds: bool, trail: Option<Trail>) -> Self {
        Self { verdict: Ok(holds), trail, explanation: Vec::new(), missed: Vec::new(), notes: Vec::new(), method: None }
    }

    pub fn undecided(why: Undecided) -> Self {
        Self { verdict: Err(why), ..Self::decided(false, None) }
    }

    /// Gives up a verdict whose run would take more memory to replay and to show than there is.
    pub fn within(self, system: &System, budget: &Budget) -> Self {
        /// Roughly what a step takes beside its state.
        const STEP_BYTES: usize = 2_000;
        let trail = if let Err(Undecided::Beyond(trail)) = &self.verdict { Some(trail) } else { self.trail.as_ref() };
        let steps = trail.map_or(0, |trail| trail.moves.len());
        if steps < 1_000 || (steps * (STEP_BYTES + 8 * system.cell_count())) as u64 <= budget.memory {
            return self;
        }
        let why = format!(
            "a run of {steps} steps was found, but it cannot be replayed within the memory limit; raise `--memory`"
        );
        Self::undecided(Undecided::Limit(Resource::Memory, why))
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
    /// Something ran out: the cause and the remedy.
    Limit(Resource, String),
    /// The engine did its work, but that does not settle the property.
    Inconclusive(UnknownKind, String),
    /// The engine cannot express the goal or the model.
    Unsupported(String),
    /// The checker crashed or said something that we do not understand, or we have a bug.
    Failed(String),
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Time,
    Memory,
    /// The numbers that an engine can store or print.
    Digits,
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
    /// In decimal, if `states` cannot hold their number.
    pub many_states: Option<String>,
    pub transitions: Option<u64>,
    pub deadlocks: Option<u64>,
    pub finals: Option<u64>,
    pub ends: Vec<State>,
    /// Why the counts are only lower bounds, if they are.
    pub incomplete: Option<Undecided>,
    /// How they were reached, where a user should know.
    pub notes: Vec<String>,
    pub method: Option<Method>,
}

impl Counts {
    pub fn none(why: Undecided) -> Self {
        Self { incomplete: Some(why), ..Self::default() }
    }
}

/// What stopped a step, in the user's words, with the remedy.
pub fn describe_stop(system: &System, stop: &Stop) -> String {
    match stop {
        Stop::Fault(_, message) => message.clone(),
        Stop::Bound(bound) => format!("{}; {}", system[*bound].reached, system[*bound].remedy),
    }
}
