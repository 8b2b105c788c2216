//! Gives counters and very wide integers the few values that they seem to need, for a symbolic checker.
//!
//! A short search makes the guess and decides nothing: the checker is asked whether any step outgrows it. The
//! narrowed system is only for folding, since a value may leave its narrow type in the middle of an effect.

use crate::graph::Worklist;
use crate::ir::{Defect, Interpreter, Move, Outcome, Range, State, System, VarId};

/// An integer with more values than this is narrowed even if it is no counter.
const WIDE: usize = 256;
/// Roughly, how many guards one search may try.
const WORK: usize = 150_000;

pub struct Narrowing<'a> {
    system: &'a System,
    /// The values of each variable that may be narrowed.
    ranges: Vec<Option<Range>>,
}

impl<'a> Narrowing<'a> {
    pub fn new(system: &'a System) -> Result<Self, Defect> {
        let initial = system.initial_state();
        let start = |id: VarId| {
            let (variable, ty) = (&system[id], &system[system[id].ty]);
            let first = *initial.elements(system, id).first().filter(|_| !system.is_inbox(id))?;
            match variable.is_counter() {
                true => Some(Range { low: ty.low, high: ty.high.min(ty.low + 1) }),
                false => (ty.symbols.is_empty() && ty.size() > WIDE).then(|| Range::only(first)),
            }
        };
        let mut narrowing = Self { system, ranges: system.variable_ids().map(start).collect() };
        narrowing.search_from(initial)?;
        Ok(narrowing)
    }

    /// The variables that have fewer values than their type, with those values.
    pub fn narrowed(&self) -> impl Iterator<Item = (VarId, Range)> + use<'_> {
        self.system.variable_ids().filter_map(|id| Some((id, self.range_of(id)?)))
    }

    /// Makes room for every value of this magnitude.
    pub fn allow(&mut self, magnitude: i64) {
        for (id, range) in self.narrowed().collect::<Vec<_>>() {
            let wanted = range.union(Range { low: -magnitude, high: magnitude });
            self.ranges[id.index()] = Some(wanted.intersection(self.declared(id)));
        }
    }

    /// Makes room for the steps from a state in which one outgrows a variable, and for some that follow.
    pub fn widen(&mut self, from: State) -> Result<(), Defect> {
        let before = self.ranges.clone();
        self.search_from(from)?;
        // The value may have been overwritten within its step, where the search does not see it.
        if self.ranges == before {
            for (id, range) in self.narrowed().collect::<Vec<_>>() {
                self.include(id, Range { low: range.low - 1, high: range.high + 1 }.intersection(self.declared(id)));
            }
        }
        Ok(())
    }

    /// Gives the narrow types to the system, or to one that a pass has extended.
    pub fn apply(&self, system: &mut System) {
        let initial = system.initial_state();
        for (id, range) in self.narrowed() {
            system[id].initial = initial.elements(system, id);
            system[id].ty = system.integers(range.low, range.high);
        }
    }

    pub fn declared(&self, id: VarId) -> Range {
        self.system[self.system[id].ty].range()
    }

    /// The values of a variable, if they are fewer than its type has.
    pub fn range_of(&self, id: VarId) -> Option<Range> {
        self.ranges.get(id.index()).copied().flatten().filter(|&range| range != self.declared(id))
    }

    /// A range that grows at least doubles, so few rounds reach any value.
    fn include(&mut self, id: VarId, values: Range) {
        let Some(range) = self.range_of(id).filter(|&range| !values.within(range)) else { return };
        let Range { low, high } = range.union(values);
        let span = (high.abs_diff(low) + 1).next_power_of_two() as i64 - 1;
        let padded = if low < range.low { Range { low: high - span, high } } else { Range { low, high: low + span } };
        self.ranges[id.index()] = Some(padded.intersection(self.declared(id)));
    }

    fn search_from(&mut self, start: State) -> Result<(), Defect> {
        let (system, interpreter) = (self.system, Interpreter(self.system));
        let watched: Vec<VarId> = self.narrowed().map(|(id, _)| id).collect();
        if watched.is_empty() {
            return Ok(());
        }
        let moves: Vec<Move> = interpreter.moves().collect();
        let (mut states, mut work) = (Worklist::new([start]), 0);
        while let Some(state) = states.pop().filter(|_| work < WORK) {
            self.make_room_for(&watched, &state);
            for step in &moves {
                if interpreter.guard_holds(&state, step)? {
                    let attempt = interpreter.attempt(&state, step)?;
                    work += 4 + system.cell_count() / 8;
                    if attempt.outcome == Outcome::Done {
                        self.make_room_for(&watched, &attempt.state);
                        states.extend((work < WORK).then_some(attempt.state));
                    }
                }
            }
            work += moves.len();
        }
        Ok(())
    }

    fn make_room_for(&mut self, variables: &[VarId], state: &State) {
        for &id in variables {
            for value in state.elements(self.system, id) {
                self.include(id, Range::only(value));
            }
        }
    }
}
