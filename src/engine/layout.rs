//! How the cells of a state are packed into words.

use crate::ir::{Range, State, System};

/// Where one cell is. A cell that never changes has no bits, and `low` is its value.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub word: u32,
    pub shift: u32,
    /// Not shifted.
    pub mask: u64,
    pub low: i64,
}

impl Field {
    #[inline]
    pub fn get(self, words: &[u64]) -> i64 {
        (words[self.word as usize] >> self.shift & self.mask) as i64 + self.low
    }

    /// The values that fit.
    pub fn range(self) -> Range {
        Range { low: self.low, high: self.low + self.mask as i64 }
    }

    /// Gives whether the value fits.
    #[inline]
    #[must_use]
    pub fn set(self, words: &mut [u64], value: i64) -> bool {
        let (raw, word) = (value.wrapping_sub(self.low) as u64, &mut words[self.word as usize]);
        *word = *word & !(self.mask << self.shift) | (raw & self.mask) << self.shift;
        raw <= self.mask
    }
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub fields: Vec<Field>,
    /// Words in one state; at least one.
    pub words: usize,
    /// For each cell, the bits that its whole type needs.
    full_bits: Vec<u32>,
}

/// The words in a state. Hot loops take it as a constant `W`, so that they unroll; 0 stands for any number.
#[inline]
pub fn width<const W: usize>(words: usize) -> usize {
    if W == 0 { words } else { W }
}

fn bits_for(span: i64) -> u32 {
    u64::BITS - (span as u64).leading_zeros()
}

impl Layout {
    /// Counters start as narrow as their initial values allow.
    pub fn new(system: &System, is_written: &[bool]) -> Self {
        let initial = system.initial_values();
        let (mut cells, mut full_bits) = (Vec::new(), Vec::new());
        for id in system.variable_ids() {
            let ty = &system[system[id].ty];
            for cell in system.cells(id) {
                let full = if is_written[cell] { bits_for(ty.high - ty.low) } else { 0 };
                let bits =
                    if system[id].is_counter() { bits_for(initial[cell] - ty.low).max(1).min(full) } else { full };
                cells.push((bits, if is_written[cell] { ty.low } else { initial[cell] }));
                full_bits.push(full);
            }
        }
        Self::packing(cells, full_bits)
    }

    fn packing(cells: impl IntoIterator<Item = (u32, i64)>, full_bits: Vec<u32>) -> Self {
        let (mut word, mut used) = (0, 0);
        let place = |(bits, low): (u32, i64)| {
            if used + bits > u64::BITS {
                (word, used) = (word + 1, 0);
            }
            used += bits;
            Field { word, shift: if bits == 0 { 0 } else { used - bits }, mask: (1 << bits) - 1, low }
        };
        let fields = cells.into_iter().map(place).collect();
        Self { fields, words: word as usize + 1, full_bits }
    }

    /// The layout with twice the bits for `cell`, and at least as many for every counter of its `group`.
    /// Nothing if the cell has all the bits of its type already.
    pub fn widened(&self, cell: usize, group: std::ops::Range<usize>) -> Option<Self> {
        let bits = |cell: usize| self.fields[cell].mask.count_ones();
        let wanted = bits(cell) * 2;
        let cells = (0..self.fields.len()).map(|other| {
            let wanted = if group.contains(&other) { wanted } else { 0 };
            (bits(other).max(wanted).min(self.full_bits[other]), self.fields[other].low)
        });
        (bits(cell) < self.full_bits[cell]).then(|| Self::packing(cells, self.full_bits.clone()))
    }

    /// The layout in which every state fits.
    pub fn widest(&self) -> Self {
        Self::packing(
            self.full_bits.iter().zip(&self.fields).map(|(&bits, field)| (bits, field.low)),
            self.full_bits.clone(),
        )
    }

    /// The state's values must fit.
    pub fn pack(&self, state: &State) -> Vec<u64> {
        let mut words = vec![0; self.words];
        self.fields.iter().zip(state.values()).for_each(|(field, value)| _ = field.set(&mut words, value));
        words
    }

    /// States of a narrower layout in this one. Neighbouring cells that move alike move together.
    pub fn repack<'a>(&self, narrow: &Self, states: impl ExactSizeIterator<Item = &'a [u64]>) -> Vec<u64> {
        let mut moves = std::collections::BTreeMap::<_, u64>::new();
        for (from, to) in narrow.fields.iter().zip(&self.fields) {
            *moves
                .entry((from.word as usize, to.word as usize, to.shift.wrapping_sub(from.shift) % 64))
                .or_default() |= from.mask << from.shift;
        }
        let (moves, mut packed) = (Vec::from_iter(moves), vec![0; states.len() * self.words]);
        for (old, new) in states.zip(packed.chunks_exact_mut(self.words)) {
            moves.iter().for_each(|&((from, to, turn), mask)| new[to] |= (old[from] & mask).rotate_left(turn));
        }
        packed
    }

    pub fn values(&self, words: &[u64]) -> impl Iterator<Item = i64> {
        self.fields.iter().map(|field| field.get(words))
    }

    pub fn unpack(&self, words: &[u64]) -> State {
        self.values(words).collect()
    }
}
