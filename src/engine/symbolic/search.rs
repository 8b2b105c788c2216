//! The search for the reachable states of a system, as far as it has got.

use std::sync::atomic::Ordering::Relaxed;

use super::reachability::Reachability;
use super::settings::Settings;
use super::space::Space;
use crate::answer::{Budget, Undecided};
use crate::threads;

/// No explicit search stores more.
pub const MANY_STATES: u64 = 1 << 31;

pub enum Search {
    Running(Box<Reachability>),
    Done(Box<Space>),
    Failed(Undecided),
}

impl Search {
    pub fn advance(&mut self, effort: u64, settings: &Settings, budget: &Budget) {
        let Self::Running(reachability) = self else { return };
        match reachability.advance(effort, settings, budget) {
            Ok(None) => {}
            Ok(Some(space)) => *self = Self::Done(Box::new(space)),
            Err(why) => *self = Self::Failed(why),
        }
    }

    /// Shows the progress. Once there are too many states for an explicit search, that is left fewer cores.
    pub fn report(&self, settings: &Settings, budget: &Budget) {
        let (states, nodes) = match self {
            Self::Running(reachability) => reachability.found(),
            Self::Done(space) => space.size.clone(),
            Self::Failed(_) => return,
        };
        if states > MANY_STATES.into() {
            budget.busy_cores.store(threads::count(settings.threads), Relaxed);
        }
        let (power, extent) =
            (states.to_string().len() - 1, if matches!(self, Self::Done(_)) { "all" } else { "so far" });
        (budget.progress)(&format!("symbolic engine: 10^{power} states ({extent}), in a diagram of {nodes} nodes"));
    }
}
