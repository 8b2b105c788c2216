//! One thread's share of a chunk of the frontier: it expands states, and stores what they lead to.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::cache::StateCache;
use super::code::Exit;
use super::decision_trees::DecisionTrees;
use super::expand::{Expander, Overflow, Steps};
use super::hits::FirstHits;
use super::program::Program;
use super::store::{Batch, STOPPED, Shared};
use super::stubborn::{Scratch, Stubborn};
use super::symmetry::Symmetry;

/// Steps whose targets a thread stores at a time.
const BATCH_STEPS: usize = 512;
/// Steps whose targets it hashes at a time. Longer loops end less often, and each end is a mispredicted branch.
const HASH_STEPS: usize = 64;

#[derive(Default)]
pub struct Reductions {
    pub symmetry: Option<Symmetry>,
    pub stubborn: Option<Stubborn>,
}

/// Why a thread stopped before the chunk was over.
pub enum Overrun {
    Overflow(usize),
    /// The store has no room for so many more states.
    Full(usize),
}

/// The edges of some consecutive states.
pub struct EdgeList {
    pub first: usize,
    pub ends: Vec<usize>,
    pub edges: Vec<(u32, u32)>,
}

/// What one thread found in a chunk, beside the states that it stored.
#[derive(Default)]
pub struct ChunkResult {
    pub transitions: u64,
    /// Those that partial-order reduction left out.
    pub skipped: u64,
    /// The states where a run ends, with whether it ends properly.
    pub ends: Vec<(usize, bool)>,
    /// The states that partial-order reduction expanded only in part.
    pub reduced: Vec<usize>,
    pub edge_lists: Vec<EdgeList>,
    pub is_broken: bool,
}

/// Consecutive states of one depth, which the threads expand together, a block at a time.
pub struct Chunk<'a> {
    pub program: &'a Program,
    pub reductions: &'a Reductions,
    pub store: &'a Shared<'a>,
    pub next: &'a AtomicUsize,
    pub end: usize,
    /// The first state that lies deeper.
    pub depth_end: usize,
    pub block: usize,
    pub keeps_edges: bool,
    /// Whether the search is long enough to repay decision trees and a cache.
    pub is_long: bool,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    pub trees: Option<DecisionTrees>,
    pub cache: Option<StateCache>,
    pub hits: FirstHits,
    pub result: ChunkResult,
    /// What is left of its block.
    block: Range<usize>,
    batch: Batch,
    steps: Steps,
    step_ends: Vec<usize>,
    changed_cells: Vec<(usize, i64)>,
    scratch: Scratch,
}

impl Worker {
    pub fn work(&mut self, chunk: &Chunk) -> Result<(), Overrun> {
        let mut trees = self.trees.take().or_else(|| chunk.is_long.then(|| chunk.program.decision_trees()));
        let mut expander = Expander::new(chunk.program, trees.as_mut());
        let result = match chunk.program.layout.words {
            1 => self.work_on::<1>(chunk, &mut expander),
            2 => self.work_on::<2>(chunk, &mut expander),
            3 => self.work_on::<3>(chunk, &mut expander),
            _ => self.work_on::<0>(chunk, &mut expander),
        };
        self.result.is_broken |= expander.evaluator.broken.get();
        self.trees = trees;
        result
    }

    fn work_on<const W: usize>(&mut self, chunk: &Chunk, expander: &mut Expander) -> Result<(), Overrun> {
        let mut state = vec![0; chunk.program.layout.words];
        // An edge needs the number of its target, which only the table has.
        if self.cache.is_none() && chunk.is_long && !chunk.keeps_edges {
            chunk.store.read::<W>(0, &mut state);
            self.cache = Some(StateCache::new(&state, chunk.end));
        }
        loop {
            if self.block.is_empty() {
                let first = chunk.next.fetch_add(chunk.block, Relaxed);
                self.block = first..chunk.end.min(first + chunk.block);
                if self.block.is_empty() {
                    return Ok(());
                }
            }
            let undo = (self.result.ends.len(), self.result.reduced.len(), self.result.skipped);
            let stored = self.fill_batch::<W>(chunk, expander, &mut state).and_then(|()| {
                if chunk.store.insert::<W>(&mut self.batch) { Ok(()) } else { Err(Overrun::Full(self.steps.len())) }
            });
            if stored.is_err() {
                self.result.ends.truncate(undo.0);
                self.result.reduced.truncate(undo.1);
                self.result.skipped = undo.2;
                self.cache = None;
                return stored;
            }
            if chunk.keeps_edges {
                self.keep_edges();
            }
            self.result.transitions += self.steps.len() as u64;
            self.block.start += self.step_ends.len();
        }
    }

    fn fill_batch<const W: usize>(
        &mut self,
        chunk: &Chunk,
        expander: &mut Expander,
        state: &mut [u64],
    ) -> Result<(), Overrun> {
        let (program, overflow) = (chunk.program, |Overflow(cell)| Overrun::Overflow(cell));
        self.steps.clear();
        self.step_ends.clear();
        self.batch.clear();
        let mut hashed = 0;
        for number in self.block.clone() {
            let (first_step, first_word) = (self.steps.len(), self.batch.words.len());
            chunk.store.read::<W>(number, state);
            expander.expand::<W>(state, &mut self.steps, &mut self.batch.words).map_err(overflow)?;
            let stops = (self.steps.len() - first_step) * state.len() != self.batch.words.len() - first_word;
            if stops || expander.evaluator.ended || !expander.evaluator.raised.is_empty() {
                self.record_ends_flags_and_stops(expander, number, state, first_step);
            }
            if !program.watched.is_empty() {
                self.watch(chunk, expander, number, state, first_step).map_err(overflow)?;
            }
            if chunk.reductions.stubborn.is_some() || chunk.reductions.symmetry.is_some() {
                self.reduce(chunk, expander, (number, state), (first_step, first_word), stops).map_err(overflow)?;
            }
            self.step_ends.push(self.steps.len());
            let is_last = self.steps.len() >= BATCH_STEPS || number + 1 == self.block.end;
            if is_last || self.steps.len() >= hashed + HASH_STEPS {
                match &mut self.cache {
                    Some(cache) => chunk.store.hash_uncached::<W>(&mut self.batch, cache),
                    None => chunk.store.hash_batch::<W>(&mut self.batch),
                }
                hashed = self.steps.len();
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// Drops and replaces the targets of a state, whose steps and words start at `first`.
    fn reduce(
        &mut self,
        chunk: &Chunk,
        expander: &mut Expander,
        (number, state): (usize, &[u64]),
        first: (usize, usize),
        stops: bool,
    ) -> Result<(), Overflow> {
        let Some(stubborn) = chunk.reductions.stubborn.as_ref().filter(|_| !stops) else {
            return self.canonicalise(chunk, first.1);
        };
        let skipped =
            stubborn.reduce(expander, state, (&mut self.steps, first.0), &mut self.batch.words, &mut self.scratch);
        self.canonicalise(chunk, first.1)?;
        // Every cycle has a step to a state that is no deeper, so this leaves none without a full state.
        let mut targets = self.batch.words[first.1..].chunks_exact(state.len());
        if skipped > 0 && stubborn.keeps_runs() && targets.any(|it| chunk.store.is_before(chunk.depth_end, it)) {
            self.steps.truncate(first.0);
            self.batch.words.truncate(first.1);
            expander.expand::<0>(state, &mut self.steps, &mut self.batch.words)?;
            return self.canonicalise(chunk, first.1);
        }
        self.result.skipped += skipped as u64;
        self.result.reduced.extend((skipped > 0).then_some(number));
        Ok(())
    }

    fn canonicalise(&mut self, chunk: &Chunk, first_word: usize) -> Result<(), Overflow> {
        let (Some(symmetry), layout) = (&chunk.reductions.symmetry, &chunk.program.layout) else { return Ok(()) };
        let mut targets = self.batch.words[first_word..].chunks_exact_mut(layout.words);
        targets.try_for_each(|target| symmetry.canonicalise(layout, target, &mut self.changed_cells))
    }

    #[cold]
    fn record_ends_flags_and_stops(&mut self, expander: &Expander, number: usize, state: &[u64], first_step: usize) {
        let (evaluator, hits) = (&expander.evaluator, &mut self.hits);
        self.result
            .ends
            .extend(evaluator.ended.then(|| (number, evaluator.holds(&expander.program.ends_properly, state))));
        evaluator.raised.iter().for_each(|flag| _ = hits.flags[flag.index()].get_or_insert(number as u32));
        for &(instance, exit) in self.steps[first_step..].iter().filter(|step| step.1.is_some()) {
            hits.stop.get_or_insert((number as u32, instance));
            if exit == Some(Exit::Stop { fault: true }) {
                hits.fault.get_or_insert((number as u32, instance));
            }
        }
    }

    /// Under symmetry a state stands for all its images, and a property that names an object may hold in only one.
    fn watch(
        &mut self,
        chunk: &Chunk,
        expander: &mut Expander,
        number: usize,
        state: &[u64],
        first_step: usize,
    ) -> Result<(), Overflow> {
        let (seen, steps) = (&mut self.hits.watched, &self.steps[first_step..]);
        let (program, index) = (chunk.program, &chunk.program.watch_index);
        let mut look = |state: &[u64]| {
            let mut test = |watch: u32| {
                if seen[watch as usize].is_none() && expander.watch_holds(watch as usize, state, steps) {
                    seen[watch as usize] = Some(number as u32);
                }
                Ok(())
            };
            let actions = steps.iter().map(|step| program.instances[step.0 as usize].call.action);
            index.needing(actions).try_for_each(&mut test)?;
            index.try_each(state, test)
        };
        match chunk.reductions.symmetry.as_ref().filter(|it| it.needs_images) {
            None => look(state),
            Some(symmetry) => {
                symmetry.images(&chunk.program.layout, state).into_iter().try_for_each(|image| look(&image?))
            }
        }
    }

    fn keep_edges(&mut self) {
        let (edge_lists, first) = (&mut self.result.edge_lists, self.block.start);
        if edge_lists.last().is_none_or(|list| list.first + list.ends.len() != first) {
            edge_lists.push(EdgeList { first, ends: Vec::new(), edges: Vec::new() });
        }
        let (Some(list), mut numbers) = (edge_lists.last_mut(), self.batch.numbers.iter().copied()) else { return };
        list.ends.extend(self.step_ends.iter().map(|end| list.edges.len() + end));
        let edge = |&(instance, exit): &(u32, Option<Exit>)| {
            (exit.map_or_else(|| numbers.next(), |_| None).unwrap_or(STOPPED), instance)
        };
        list.edges.extend(self.steps.iter().map(edge));
    }
}
