//! Breadth-first search, which can be resumed and may keep the graph.
//!
//! It expands the frontier in chunks. A chunk lies within one depth, so threads never change how deep a state is found.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::hits::FirstHits;
use super::program::Program;
use super::store::{STOPPED, Store};
use super::worker::{Chunk, ChunkResult, Overrun, Reductions, Worker};
use crate::answer::{Budget, Resource, Undecided};
use crate::ir::{Defect, Expr, State, System};
use crate::threads;

/// Limits are looked at between chunks, which grow or shrink towards this length.
const CHUNK_TIME: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Default)]
pub struct Keep {
    pub edges: bool,
    pub ends: bool,
}

/// The sizes from which threads and decision trees are used, since both cost something to set up.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub threads: usize,
    /// States that a thread takes at a time.
    pub block: usize,
    /// The fewest states in a chunk that is shared among threads.
    pub parallel_from: usize,
    /// The states that are expanded before decision trees are built.
    pub trees_from: usize,
}

pub struct Search<'a> {
    pub system: &'a System,
    pub program: Program,
    pub reductions: Reductions,
    pub store: Store,
    /// The states below this number have been expanded.
    pub expanded: usize,
    pub transitions: u64,
    pub skipped: u64,
    pub deadlocks: u64,
    pub finals: u64,
    pub ends: Vec<State>,
    pub reduced: Vec<usize>,
    pub hits: FirstHits,
    /// Targets and instances; those of state `n` start at `edge_starts[n]`.
    pub edges: Vec<(u32, u32)>,
    pub edge_starts: Vec<usize>,
    /// For each depth, the first state that lies deeper.
    pub depth_ends: Vec<usize>,
    keep: Keep,
    pub tuning: Tuning,
    cores: OnceLock<usize>,
    workers: Vec<Worker>,
    chunk_size: usize,
    late_widenings: usize,
}

impl<'a> Search<'a> {
    pub fn new(
        system: &'a System,
        watched: &[Expr],
        keep: Keep,
        tuning: Tuning,
        budget: &Budget,
    ) -> Result<Self, Undecided> {
        let program = Program::new(system, watched, budget)?;
        let initial = program.layout.pack(&system.initial_state());
        let hits = FirstHits {
            watched: vec![None; watched.len()],
            flags: vec![None; system.flags.len()],
            ..FirstHits::default()
        };
        Ok(Self {
            system,
            store: Store::new(program.layout.words, initial),
            program,
            reductions: Reductions::default(),
            expanded: 0,
            transitions: 0,
            skipped: 0,
            deadlocks: 0,
            finals: 0,
            ends: Vec::new(),
            reduced: Vec::new(),
            hits,
            edges: Vec::new(),
            edge_starts: vec![0],
            depth_ends: vec![1],
            keep,
            tuning,
            cores: OnceLock::new(),
            workers: Vec::new(),
            chunk_size: 256,
            late_widenings: 0,
        })
    }

    pub fn is_complete(&self) -> bool {
        self.expanded == self.store.len()
    }

    /// If so, partial-order reduction only slows the search down.
    pub fn leaves_out_little(&self) -> bool {
        self.skipped < self.transitions / 2
    }

    /// Goes on until at least `states` are expanded, or all are.
    pub fn advance(&mut self, states: usize, budget: &Budget) -> Result<(), Undecided> {
        let (mut reported, mut result) = (Instant::now(), Ok(()));
        while self.expanded < states && !self.is_complete() && result.is_ok() {
            let (start, depth_end) = (Instant::now(), self.depth_ends.last().copied().unwrap_or(1));
            if start - reported > 5 * CHUNK_TIME {
                (budget.progress)(&format!(
                    "built-in engine: {} states, depth {}",
                    self.store.len(),
                    self.depth_ends.len()
                ));
                reported = start;
            }
            let size = self.chunk_size.min(depth_end - self.expanded).min(states - self.expanded);
            result = self.stay_within(budget).and_then(|()| self.expand_chunk(self.expanded + size, budget));
            match start.elapsed() {
                time if time < CHUNK_TIME / 2 && size == self.chunk_size => self.chunk_size *= 2,
                time if time > CHUNK_TIME * 4 => self.chunk_size = (size / 2).max(1),
                _ => {}
            }
            if self.expanded == depth_end {
                self.depth_ends.push(self.store.len());
            }
        }
        self.workers.iter().for_each(|worker| self.hits.merge(&worker.hits));
        result
    }

    fn stay_within(&self, budget: &Budget) -> Result<(), Undecided> {
        budget.proceed()?;
        if (self.store.bytes() + self.other_bytes()) as u64 > budget.memory {
            return Err(budget.out_of_memory());
        }
        if self.store.len() > budget.states.min(STOPPED as usize / 2) {
            return Err(Undecided::Limit(
                Resource::Digits,
                "the built-in engine cannot number more states; make the model smaller with `--set`".into(),
            ));
        }
        Ok(())
    }

    /// A kept graph counts three times, to leave room for the temporal checks on it.
    fn other_bytes(&self) -> usize {
        3 * 8 * (self.edges.len() + self.edge_starts.len())
            + 8 * (self.ends.len() * self.system.cell_count() + self.reduced.len())
    }

    pub fn threads(&self, budget: &Budget) -> usize {
        self.cores
            .get_or_init(|| threads::count(self.tuning.threads))
            .saturating_sub(budget.busy_cores.load(Relaxed))
            .max(1)
    }

    fn expand_chunk(&mut self, end: usize, budget: &Budget) -> Result<(), Undecided> {
        let is_large = end - self.expanded >= self.tuning.parallel_from;
        let threads = if is_large { self.threads(budget) } else { 1 };
        for at in 0..threads {
            if at == self.workers.len() {
                self.workers.push(Worker::default());
                self.workers[at].hits = self.hits.clone();
            }
        }
        let next = AtomicUsize::new(self.expanded);
        loop {
            let overruns = self.run_workers(threads, &next, end);
            let needed: usize =
                overruns.iter().map(|it| if let Overrun::Full(states) = it { *states } else { 0 }).sum();
            if let Some(&Overrun::Overflow(cell)) = overruns.iter().find(|it| matches!(it, Overrun::Overflow(_))) {
                self.widen(cell, budget)?;
            } else if overruns.is_empty() {
                break;
            } else if !self.store.grow(
                needed + self.store.len() / 64,
                (budget.memory as usize).saturating_sub(self.other_bytes()),
                threads,
            ) {
                return Err(budget.out_of_memory());
            }
        }
        self.merge_results(threads)?;
        self.expanded = end;
        Ok(())
    }

    fn run_workers(&mut self, threads: usize, next: &AtomicUsize, end: usize) -> Vec<Overrun> {
        let (program, reductions, workers) = (&self.program, &self.reductions, &mut self.workers[..threads]);
        let (block, keeps_edges, is_long) =
            (self.tuning.block, self.keep.edges, self.expanded >= self.tuning.trees_from);
        let depth_end = self.depth_ends.last().copied().unwrap_or(1);
        self.store.share(|store| {
            let chunk = &Chunk { program, reductions, store, next, end, depth_end, block, keeps_edges, is_long };
            let results = threads::map(threads, workers.iter_mut().collect(), |worker| worker.work(chunk));
            results.into_iter().filter_map(Result::err).collect()
        })
    }

    fn merge_results(&mut self, threads: usize) -> Result<(), Defect> {
        let mut all_lists = Vec::new();
        for worker in &mut self.workers[..threads] {
            let ChunkResult { transitions, skipped, ends, reduced, edge_lists, is_broken } =
                std::mem::take(&mut worker.result);
            if is_broken {
                return Err(Defect("a step divided by zero or missed an array without a check".into()));
            }
            (self.transitions, self.skipped) = (self.transitions + transitions, self.skipped + skipped);
            for (number, properly) in ends {
                *(if properly { &mut self.finals } else { &mut self.deadlocks }) += 1;
                self.ends.extend(self.keep.ends.then(|| self.program.layout.unpack(self.store.get(number))));
            }
            self.reduced.extend(reduced);
            all_lists.extend(edge_lists);
        }
        for list in all_lists.into_iter().sorted_by_key(|list| list.first) {
            self.edge_starts.extend(list.ends.iter().map(|end| self.edges.len() + end));
            self.edges.extend(list.edges);
        }
        Ok(())
    }

    /// Packs every state again. Numbers stay as they are.
    fn widen(&mut self, cell: usize, budget: &Budget) -> Result<(), Undecided> {
        // Each widening rewrites the whole store, so a large one is not rewritten for every counter in turn.
        self.late_widenings += usize::from(self.store.len() * self.system.cell_count() > 5_000_000);
        let narrow = &self.program.layout;
        let too_wide = || Defect(format!("`{}` left its range without a check", self.system.show_cell(cell)));
        // The other elements of an array tend to follow, and under symmetry a step must fit in every image of a state.
        let group = if self.late_widenings > 12 {
            0..self.system.cell_count()
        } else {
            self.system.cells(self.system.cell_owner(cell).0)
        };
        let wide = narrow.widened(cell, group).ok_or_else(too_wide)?;
        if (2 * self.store.bytes()
            + self.other_bytes()
            + 8 * (wide.words - narrow.words.min(wide.words)) * self.store.len()) as u64
            > budget.memory
        {
            return Err(budget.out_of_memory());
        }
        let states = wide.repack(narrow, (0..self.store.len()).map(|number| self.store.get(number)));
        self.store = Store::new(wide.words, states);
        self.program.lay_out(wide);
        self.workers.iter_mut().for_each(|worker| (worker.trees, worker.cache) = (None, None));
        budget.proceed()
    }
}
