//! How a model is to be searched.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crate::answer::{Budget, Progress};
use crate::engine::Builtin;
use crate::kinds::EngineKind;
use crate::threads::ALL_CORES;

/// Start from [`Options::default`] and change fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// One of [`engines`](crate::engines); `auto` by default. [`Self::with_engine`] sets it from a value.
    pub engine: String,
    /// The names of the properties to check; all of them if it is empty.
    pub only: Vec<String>,
    /// For the whole check. What is not decided by then is unknown.
    pub timeout: Option<Duration>,
    /// From when the time-out counts, if not from the call.
    pub started: Option<Instant>,
    /// In bytes, for one engine; by default most of what is free.
    pub memory: Option<u64>,
    /// For our own engines; all cores by default.
    pub threads: Option<usize>,
    /// For the built-in engine. By default a check uses each one where it is sound, and a count uses none.
    pub reductions: Option<Vec<Reduction>>,
    /// In place of the engines, one bounded search for counter-examples with each of these seeds. No property then holds.
    pub swarm: Option<std::ops::Range<u64>>,
    /// A folder for the generated files and the checkers' raw output.
    pub keep: Option<PathBuf>,
    /// Whether to give a trace for what is reachable, and for what is unknown because of a fault or a bound.
    pub witness: bool,
    /// Set it from another thread to stop the search and every checker.
    pub interrupted: Arc<AtomicBool>,
    /// Is told now and then how a long search is going.
    pub progress: Progress,
}

/// A way to store fewer states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// One state stands for all that differ only in interchangeable identifiers.
    Symmetry,
    /// Steps that do not affect each other are taken in one order only.
    PartialOrder,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            engine: EngineKind::Auto.name().into(),
            only: Vec::new(),
            timeout: None,
            started: None,
            memory: None,
            threads: None,
            reductions: None,
            swarm: None,
            keep: None,
            witness: false,
            interrupted: Arc::default(),
            progress: Arc::new(|_| {}),
        }
    }
}

impl Options {
    /// The same options with another engine.
    #[must_use]
    pub fn with_engine(self, engine: EngineKind) -> Self {
        Self { engine: engine.name().into(), ..self }
    }

    /// The bytes that one engine may use if it starts now.
    pub fn memory_limit(&self) -> u64 {
        self.memory.unwrap_or_else(|| free_memory() / 5 * 4)
    }

    pub(crate) fn builtin(&self) -> Builtin {
        let uses = |reduction| self.reductions.as_ref().is_none_or(|chosen| chosen.contains(&reduction));
        Builtin {
            symmetry: uses(Reduction::Symmetry),
            partial_order: uses(Reduction::PartialOrder),
            forces_reductions: self.reductions.is_some(),
            ..Builtin::new(self.threads.map_or(ALL_CORES, |threads| threads.max(1)))
        }
    }

    pub(crate) fn budget(&self) -> Budget {
        Budget {
            deadline: self
                .timeout
                .and_then(|timeout| Some((self.started.unwrap_or_else(Instant::now).checked_add(timeout)?, timeout))),
            memory: self.memory_limit(),
            states: usize::MAX,
            busy_cores: Arc::default(),
            keep: self.keep.clone(),
            interrupted: Arc::clone(&self.interrupted),
            cancellation: Arc::default(),
            progress: Arc::clone(&self.progress),
        }
    }
}

/// What can be used before the machine swaps or the container is killed.
fn free_memory() -> u64 {
    let Ok(mut machine) = sysinfo::System::new() else { return 4 << 30 };
    machine.refresh_memory();
    let in_container = machine.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    machine.available_memory().min(in_container.unwrap_or(u64::MAX))
}
