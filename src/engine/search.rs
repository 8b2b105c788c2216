//! Breadth-first search, which can be resumed and may keep the graph.

use super::code::Exit;
use super::program::{Program, Successors};
use super::store::{Store, hash};
use crate::answer::{Budget, Trail, Undecided};
use crate::ir::{Defect, Expr, Move, State, System};

/// The target of a step that faults or reaches a bound.
pub const STOPPED: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub struct Keep {
    pub edges: bool,
    pub ends: bool,
}

/// The first state in which each thing was seen, which is one of the nearest.
#[derive(Default)]
pub struct Sightings {
    pub watched: Vec<Option<u32>>,
    pub flags: Vec<Option<u32>>,
    /// With the instance that faults there.
    pub fault: Option<(u32, u32)>,
    /// With the instance that faults or reaches a bound there.
    pub stop: Option<(u32, u32)>,
}

pub struct Search<'a> {
    pub system: &'a System,
    pub program: Program,
    pub store: Store,
    /// The states below this number have been expanded.
    pub expanded: usize,
    pub transitions: u64,
    pub deadlocks: u64,
    pub finals: u64,
    pub ends: Vec<State>,
    pub sightings: Sightings,
    /// Targets and instances; those of state `n` start at `edge_starts[n]`.
    pub edges: Vec<(u32, u32)>,
    pub edge_starts: Vec<usize>,
    /// For each depth, the first state that lies deeper.
    depth_ends: Vec<usize>,
    keep: Keep,
    late_widenings: usize,
}

/// The expansion of some consecutive states, before it is stored.
#[derive(Default)]
struct Batch {
    successors: Successors,
    step_ends: Vec<usize>,
    /// The states where a run ends, with whether it ends properly.
    ends: Vec<(usize, bool)>,
    hashes: Vec<u64>,
}

impl<'a> Search<'a> {
    const BATCH: usize = 32;

    pub fn new(system: &'a System, watched: &[Expr], keep: Keep, budget: &Budget) -> Result<Self, Undecided> {
        let program = Program::new(system, watched, budget)?;
        let mut initial = Vec::new();
        program.layout.pack(system.initial_state().0.into_iter(), &mut initial);
        Ok(Self {
            system,
            store: Store::new(program.layout.words, initial),
            program,
            expanded: 0,
            transitions: 0,
            deadlocks: 0,
            finals: 0,
            ends: Vec::new(),
            sightings: Sightings {
                watched: vec![None; watched.len()],
                flags: vec![None; system.flags.len()],
                ..Sightings::default()
            },
            edges: Vec::new(),
            edge_starts: vec![0],
            depth_ends: vec![1],
            keep,
            late_widenings: 0,
        })
    }

    pub fn is_complete(&self) -> bool {
        self.expanded == self.store.len()
    }

    /// Goes on until at least `states` are expanded, or all are.
    pub fn advance(&mut self, states: usize, budget: &Budget) -> Result<(), Undecided> {
        let (mut batch, mut batches) = (Batch::default(), 0usize);
        while self.expanded < states && !self.is_complete() {
            if batches.is_multiple_of(16) {
                self.stay_within(budget, batches % 1024 == 1008)?;
            }
            batches += 1;
            match self.expand(&mut batch)? {
                None => self.store_batch(&mut batch),
                Some(cell) => self.widen(cell, budget)?,
            }
        }
        Ok(())
    }

    fn stay_within(&self, budget: &Budget, report: bool) -> Result<(), Undecided> {
        budget.proceed()?;
        if report {
            (budget.progress)(&format!(
                "built-in engine: {} states, depth {}",
                self.store.len(),
                self.depth_ends.len()
            ));
        }
        if self.bytes() as u64 > budget.memory {
            return Err(budget.out_of_memory());
        }
        if self.store.len() > budget.states.min(STOPPED as usize / 2) {
            return Err(Undecided::Limit(
                "the built-in engine cannot number more states; make the model smaller with `--set`".into(),
            ));
        }
        Ok(())
    }

    /// A kept graph counts three times, to leave room for the temporal checks on it.
    pub fn bytes(&self) -> usize {
        self.store.bytes()
            + 3 * 8 * (self.edges.len() + self.edge_starts.len())
            + 8 * self.ends.len() * self.system.cell_count()
    }

    /// Gives a cell that needs more bits first, if there is one.
    fn expand(&mut self, batch: &mut Batch) -> Result<Option<usize>, Defect> {
        let (program, sightings) = (&self.program, &mut self.sightings);
        let (mut machine, mut candidates) = (program.machine(), Vec::new());
        batch.successors.steps.clear();
        batch.successors.words.clear();
        batch.step_ends.clear();
        batch.ends.clear();
        let depth_end = self.depth_ends.last().copied().unwrap_or(1);
        for number in self.expanded..depth_end.min(self.expanded + Self::BATCH) {
            let state = self.store.get(number);
            if let Err(cell) = program.expand(state, &mut machine, &mut batch.successors) {
                return Ok(Some(cell));
            }
            batch.step_ends.push(batch.successors.steps.len());
            if machine.ended {
                batch.ends.push((number, machine.holds(&program.ends_properly, state)));
            }
            for flag in &machine.raised {
                sightings.flags[flag.index()].get_or_insert(number as u32);
            }
            if !program.watched.is_empty() {
                program.watch_index.candidates(state, &mut candidates);
                for &watch in &candidates {
                    let seen = &mut sightings.watched[watch as usize];
                    if seen.is_none() && machine.holds(&program.watched[watch as usize], state) {
                        *seen = Some(number as u32);
                    }
                }
            }
        }
        if machine.broken.get() {
            return Err(Defect("a step divided by zero or missed an array without a check".into()));
        }
        Ok(None)
    }

    fn store_batch(&mut self, batch: &mut Batch) {
        let targets = batch.successors.words.chunks_exact(self.program.layout.words);
        batch.hashes.clear();
        batch.hashes.extend(targets.clone().map(hash));
        self.store.warm(&batch.hashes);
        let (mut targets, mut start) = (targets.zip(&batch.hashes), 0);
        for &end in &batch.step_ends {
            for &(instance, exit) in &batch.successors.steps[start..end] {
                if exit.is_some() {
                    self.sightings.stop.get_or_insert((self.expanded as u32, instance));
                }
                if exit == Some(Exit::Stop { fault: true }) {
                    self.sightings.fault.get_or_insert((self.expanded as u32, instance));
                }
                let target = exit.is_none().then(|| targets.next()).flatten();
                let target = target.map_or(STOPPED, |(state, &hash)| self.store.insert(state, hash).0);
                if self.keep.edges {
                    self.edges.push((target, instance));
                }
            }
            if self.keep.edges {
                self.edge_starts.push(self.edges.len());
            }
            self.expanded += 1;
            start = end;
        }
        self.transitions += start as u64;
        for &(number, properly) in &batch.ends {
            *(if properly { &mut self.finals } else { &mut self.deadlocks }) += 1;
            self.ends.extend(self.keep.ends.then(|| self.program.layout.unpack(self.store.get(number))));
        }
        if self.depth_ends.last() == Some(&self.expanded) {
            self.depth_ends.push(self.store.len());
        }
    }

    /// Packs every state again. Numbers stay as they are.
    fn widen(&mut self, cell: usize, budget: &Budget) -> Result<(), Undecided> {
        // Each widening rewrites the whole store, so a large one is not rewritten for every counter in turn.
        self.late_widenings += usize::from(self.store.len() * self.system.cell_count() > 5_000_000);
        let narrow = &self.program.layout;
        let too_wide = || Defect(format!("`{}` left its range without a check", self.system.show_cell(cell)));
        let wide = narrow.widened(cell, self.late_widenings > 12).ok_or_else(too_wide)?;
        if (self.bytes() + 8 * wide.words * self.store.len()) as u64 > budget.memory {
            return Err(budget.out_of_memory());
        }
        let mut states = Vec::with_capacity(self.store.len() * wide.words);
        (0..self.store.len()).for_each(|number| wide.pack(narrow.values(self.store.get(number)), &mut states));
        self.store = Store::new(wide.words, states);
        self.program.lay_out(wide);
        Ok(budget.proceed()?)
    }

    pub fn call(&self, instance: u32) -> Move {
        self.program.instances[instance as usize].call.clone()
    }

    /// A shortest trail to a state. No parents are stored: each is found again among the states one step less deep.
    pub fn trail_to(&self, state: u32) -> Trail {
        let (mut moves, mut state) = (Vec::new(), state as usize);
        let (mut machine, words) = (self.program.machine(), self.program.layout.words);
        for depth in (0..self.depth_ends.partition_point(|&end| end <= state)).rev() {
            let first = depth.checked_sub(1).map_or(0, |above| self.depth_ends[above]);
            let mut out = Successors::default();
            let step = (first..self.depth_ends[depth]).find_map(|parent| {
                out.steps.clear();
                out.words.clear();
                self.program.expand(self.store.get(parent), &mut machine, &mut out).ok()?;
                let at = out.words.chunks_exact(words).position(|target| target == self.store.get(state))?;
                Some((parent, out.steps.iter().filter(|step| step.1.is_none()).nth(at)?.0))
            });
            let Some((parent, instance)) = step else { break };
            moves.push(self.call(instance));
            state = parent;
        }
        moves.reverse();
        Trail { moves, loop_starts: Vec::new() }
    }

    pub fn trail_through(&self, (state, instance): (u32, u32)) -> Trail {
        let mut trail = self.trail_to(state);
        trail.moves.push(self.call(instance));
        trail
    }
}
