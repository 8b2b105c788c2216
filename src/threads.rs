//! Work that is spread over threads.

use std::sync::{Mutex, PoisonError};

use itertools::Itertools;

use crate::limits::STACK_BYTES;

/// As a number of threads. The cores are counted only once a job is large enough to use them.
pub const ALL_CORES: usize = 0;

pub fn count(threads: usize) -> usize {
    if threads == ALL_CORES { std::thread::available_parallelism().map_or(1, usize::from) } else { threads }
}

/// Does the jobs on this thread and up to `threads - 1` others, and gives the results in the jobs' order.
/// A thread that cannot be started leaves its share to the others.
pub fn map<J: Send, R: Send>(threads: usize, jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    map_on(STACK_BYTES / 8, threads, jobs, &work)
}

/// The same for work that recurses over a whole model. Its threads take longer to start.
pub fn map_deep<J: Send, R: Send>(threads: usize, jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    map_on(STACK_BYTES, threads, jobs, &work)
}

fn map_on<J: Send, R: Send>(stack: usize, threads: usize, jobs: Vec<J>, work: &(dyn Fn(J) -> R + Sync)) -> Vec<R> {
    let (helpers, jobs) = (threads.min(jobs.len()).saturating_sub(1), Mutex::new(jobs.into_iter().enumerate()));
    let results = Mutex::new(Vec::new());
    run(stack, helpers, &|| {
        while let Some((at, job)) = { jobs.lock().unwrap_or_else(PoisonError::into_inner).next() } {
            let result = work(job);
            results.lock().unwrap_or_else(PoisonError::into_inner).push((at, result));
        }
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

fn run(stack: usize, helpers: usize, work: &(dyn Fn() + Sync)) {
    std::thread::scope(|scope| {
        let start = |_| std::thread::Builder::new().stack_size(stack).spawn_scoped(scope, work).ok();
        let helpers = (0..helpers).filter_map(start).collect_vec();
        work();
        helpers.into_iter().for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    });
}
