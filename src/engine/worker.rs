//! One thread's share of a wave of the search: it expands states, and stores what they lead to.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::code::Exit;
use super::expand::{Expander, Overflow, Steps};
use super::program::Program;
use super::recent::Recent;
use super::search::{Reductions, STOPPED, Sightings};
use super::shortcuts::Shortcuts;
use super::store::{Batch, Shared};
use super::stubborn::Scratch;

/// Steps whose targets a thread stores at a time.
const BATCH_STEPS: usize = 256;

/// Why a thread stopped before the wave was over.
pub enum Obstacle {
    Overflow(usize),
    /// The store has no room for so many more states.
    Full(usize),
}

/// The edges of some consecutive states.
pub struct Piece {
    pub first: usize,
    pub ends: Vec<usize>,
    pub edges: Vec<(u32, u32)>,
}

#[derive(Default)]
pub struct Harvest {
    pub transitions: u64,
    /// Those that partial-order reduction left out.
    pub skipped: u64,
    /// The states where a run ends, with whether it ends properly.
    pub ends: Vec<(usize, bool)>,
    /// The states that partial-order reduction expanded only in part.
    pub reduced: Vec<usize>,
    pub pieces: Vec<Piece>,
    pub is_broken: bool,
}

pub struct Wave<'a> {
    pub program: &'a Program,
    pub reductions: &'a Reductions,
    pub store: &'a Shared<'a>,
    pub next: &'a AtomicUsize,
    pub end: usize,
    pub block: usize,
    pub keeps_edges: bool,
    pub is_long: bool,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    pub shortcuts: Option<Shortcuts>,
    pub recent: Option<Recent>,
    pub sightings: Sightings,
    pub harvest: Harvest,
    /// What is left of its block.
    pub block: Range<usize>,
    batch: Batch,
    steps: Steps,
    step_ends: Vec<usize>,
    scratch: Scratch,
}

impl Worker {
    pub fn work(&mut self, wave: &Wave) -> Result<(), Obstacle> {
        let mut shortcuts = self.shortcuts.take().or_else(|| wave.is_long.then(|| wave.program.shortcuts()));
        let mut expander = Expander::new(wave.program, shortcuts.as_mut());
        let result = match wave.program.layout.words {
            1 => self.work_on::<1>(wave, &mut expander),
            2 => self.work_on::<2>(wave, &mut expander),
            3 => self.work_on::<3>(wave, &mut expander),
            _ => self.work_on::<0>(wave, &mut expander),
        };
        self.harvest.is_broken |= expander.machine.broken.get();
        self.shortcuts = shortcuts;
        result
    }

    fn work_on<const W: usize>(&mut self, wave: &Wave, expander: &mut Expander) -> Result<(), Obstacle> {
        let mut state = vec![0; wave.program.layout.words];
        // An edge needs the number of its target, which only the table has.
        if self.recent.is_none() && wave.is_long && !wave.keeps_edges {
            wave.store.read::<W>(0, &mut state);
            self.recent = Some(Recent::new(&state, wave.end));
        }
        loop {
            if self.block.is_empty() {
                let first = wave.next.fetch_add(wave.block, Relaxed);
                self.block = first..wave.end.min(first + wave.block);
                if self.block.is_empty() {
                    return Ok(());
                }
            }
            let undo = (self.harvest.ends.len(), self.harvest.reduced.len(), self.harvest.skipped);
            let stored = self.fill_batch::<W>(wave, expander, &mut state).and_then(|()| {
                if wave.store.insert::<W>(&mut self.batch) { Ok(()) } else { Err(Obstacle::Full(self.steps.len())) }
            });
            if stored.is_err() {
                self.harvest.ends.truncate(undo.0);
                self.harvest.reduced.truncate(undo.1);
                self.harvest.skipped = undo.2;
                self.recent = None;
                return stored;
            }
            if wave.keeps_edges {
                self.keep_edges();
            }
            self.harvest.transitions += self.steps.len() as u64;
            self.block.start += self.step_ends.len();
        }
    }

    fn fill_batch<const W: usize>(
        &mut self,
        wave: &Wave,
        expander: &mut Expander,
        state: &mut [u64],
    ) -> Result<(), Obstacle> {
        let (program, overflow) = (wave.program, |Overflow(cell)| Obstacle::Overflow(cell));
        self.steps.clear();
        self.step_ends.clear();
        self.batch.clear();
        for number in self.block.clone() {
            let (first_step, first_word) = (self.steps.len(), self.batch.words.len());
            wave.store.read::<W>(number, state);
            expander.expand::<W>(state, &mut self.steps, &mut self.batch.words).map_err(overflow)?;
            let stops = (self.steps.len() - first_step) * state.len() != self.batch.words.len() - first_word;
            if stops || expander.machine.ended || !expander.machine.raised.is_empty() {
                self.note_incidents(expander, number, state, first_step);
            }
            if !program.watched.is_empty() {
                self.watch(wave, expander, number, state, first_step).map_err(overflow)?;
            }
            if let Some(stubborn) = wave.reductions.stubborn.as_ref().filter(|_| !stops) {
                let skipped = stubborn.reduce(
                    expander,
                    state,
                    (&mut self.steps, first_step),
                    &mut self.batch.words,
                    &mut self.scratch,
                );
                self.harvest.skipped += skipped as u64;
                self.harvest.reduced.extend((skipped > 0).then_some(number));
            }
            if let Some(symmetry) = &wave.reductions.symmetry {
                let mut targets = self.batch.words[first_word..].chunks_exact_mut(state.len());
                targets.try_for_each(|target| symmetry.canonicalise(&program.layout, target)).map_err(overflow)?;
            }
            match &mut self.recent {
                Some(recent) => wave.store.announce_new::<W>(&mut self.batch, recent),
                None => wave.store.announce::<W>(&mut self.batch),
            }
            self.step_ends.push(self.steps.len());
            if self.steps.len() >= BATCH_STEPS {
                break;
            }
        }
        Ok(())
    }

    #[cold]
    fn note_incidents(&mut self, expander: &Expander, number: usize, state: &[u64], first_step: usize) {
        let (machine, sightings) = (&expander.machine, &mut self.sightings);
        self.harvest
            .ends
            .extend(machine.ended.then(|| (number, machine.holds(&expander.program.ends_properly, state))));
        machine.raised.iter().for_each(|flag| _ = sightings.flags[flag.index()].get_or_insert(number as u32));
        for &(instance, exit) in self.steps[first_step..].iter().filter(|step| step.1.is_some()) {
            sightings.stop.get_or_insert((number as u32, instance));
            if exit == Some(Exit::Stop { fault: true }) {
                sightings.fault.get_or_insert((number as u32, instance));
            }
        }
    }

    /// Under symmetry a state stands for all its images, and a property that names an object may hold in only one.
    fn watch(
        &mut self,
        wave: &Wave,
        expander: &mut Expander,
        number: usize,
        state: &[u64],
        first_step: usize,
    ) -> Result<(), Overflow> {
        let (seen, steps) = (&mut self.sightings.watched, &self.steps[first_step..]);
        let mut look = |state: &[u64]| {
            wave.program.watch_index.try_each(state, |watch| {
                if seen[watch as usize].is_none() && expander.sees(watch as usize, state, steps) {
                    seen[watch as usize] = Some(number as u32);
                }
                Ok(())
            })
        };
        match &wave.reductions.symmetry {
            None => look(state),
            Some(symmetry) => symmetry.images(&wave.program.layout, state).try_for_each(|image| look(&image?)),
        }
    }

    fn keep_edges(&mut self) {
        let (pieces, first) = (&mut self.harvest.pieces, self.block.start);
        if pieces.last().is_none_or(|piece| piece.first + piece.ends.len() != first) {
            pieces.push(Piece { first, ends: Vec::new(), edges: Vec::new() });
        }
        let (Some(piece), mut numbers) = (pieces.last_mut(), self.batch.numbers.iter().copied()) else { return };
        piece.ends.extend(self.step_ends.iter().map(|end| piece.edges.len() + end));
        let edge = |&(instance, exit): &(u32, Option<Exit>)| {
            (exit.map_or_else(|| numbers.next(), |_| None).unwrap_or(STOPPED), instance)
        };
        piece.edges.extend(self.steps.iter().map(edge));
    }
}
