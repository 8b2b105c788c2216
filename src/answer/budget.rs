//! The time and memory that an engine may spend, and the ways to stop it sooner.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use super::{Resource, Undecided};

/// How long after the time-out a checker may take to read out what it has found by then.
const OVERTIME: Duration = Duration::from_secs(2);

pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct Budget {
    /// When time is up, and the time-out that the user gave.
    pub deadline: Option<(Instant, Duration)>,
    pub memory: u64,
    /// The built-in engine stops once it has stored this many states.
    pub states: usize,
    /// The cores that the built-in engine is to leave to the symbolic one for now.
    pub busy_cores: Arc<AtomicUsize>,
    /// A folder for generated files and raw output.
    pub keep: Option<PathBuf>,
    pub interrupted: Arc<AtomicBool>,
    pub cancellation: Arc<Cancellation>,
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
            busy_cores: Arc::default(),
            keep: None,
            interrupted: Arc::default(),
            cancellation: Arc::default(),
            progress: Arc::new(|_| {}),
        }
    }

    /// The same, but ending after this time if it would last longer.
    pub fn at_most(&self, time: Duration) -> Self {
        Self { deadline: self.deadline.into_iter().chain([(Instant::now() + time, time)]).min(), ..self.clone() }
    }

    /// The same, for work that can also be cancelled by itself.
    pub fn part(&self) -> Self {
        let cancellation = Cancellation { outer: Some(Arc::clone(&self.cancellation)), ..Cancellation::default() };
        Self { cancellation: Arc::new(cancellation), ..self.clone() }
    }

    pub fn with_overtime(&self) -> Self {
        let extended = |(end, timeout): (Instant, Duration)| Some((end.checked_add(OVERTIME)?, timeout));
        Self { deadline: self.deadline.and_then(extended), ..self.clone() }
    }

    /// Fails once time is up, the user has interrupted us, or the engine is cancelled.
    pub fn proceed(&self) -> Result<(), Undecided> {
        match self.deadline {
            _ if self.interrupted.load(Ordering::Relaxed) || self.cancellation.is_cancelled() => {
                Err(Undecided::Interrupted)
            }
            Some((deadline, timeout)) if Instant::now() >= deadline => Err(Undecided::Limit(
                Resource::Time,
                format!(
                    "the time-out of {} s was reached; raise `--timeout`, or make the model smaller with `--set`",
                    timeout.as_secs_f64()
                ),
            )),
            _ => Ok(()),
        }
    }

    pub fn out_of_memory(&self) -> Undecided {
        Undecided::Limit(
            Resource::Memory,
            format!(
                "the memory limit of {} was reached; raise `--memory`, or make the model smaller with `--set`",
                ByteSize(self.memory)
            ),
        )
    }
}

/// Stops the engines that share it, without stopping the whole check.
#[derive(Default)]
pub struct Cancellation {
    from: OnceLock<Instant>,
    outer: Option<Arc<Cancellation>>,
    cleanups: Mutex<usize>,
    cleaned_up: Condvar,
}

/// Held for as long as there are processes or temporary files to remove.
pub struct PendingCleanup<'a>(&'a Cancellation);

impl Cancellation {
    /// Only the first call counts.
    pub fn cancel_after(&self, delay: Duration) {
        self.from.get_or_init(|| Instant::now() + delay);
    }

    pub fn is_cancelled(&self) -> bool {
        self.from.get().is_some_and(|&from| Instant::now() >= from)
            || self.outer.as_ref().is_some_and(|outer| outer.is_cancelled())
    }

    pub fn pending_cleanup(&self) -> PendingCleanup<'_> {
        *self.cleanups.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        PendingCleanup(self)
    }

    pub fn wait_for_cleanups(&self) {
        let cleanups = self.cleanups.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.cleaned_up.wait_while(cleanups, |pending| *pending > 0));
    }
}

impl Drop for PendingCleanup<'_> {
    fn drop(&mut self) {
        *self.0.cleanups.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        self.0.cleaned_up.notify_all();
    }
}
