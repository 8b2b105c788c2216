//! A state of a system.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::{System, VarId};

const CHUNK: usize = 128;

/// The value of every cell. Copies share the chunks that neither has written, so a long run of a large system is small.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct State(Vec<Arc<[i64]>>);

impl State {
    pub fn new(values: &[i64]) -> Self {
        Self(values.chunks(CHUNK).map(Arc::from).collect())
    }

    pub fn values(&self) -> impl Iterator<Item = i64> {
        self.0.iter().flat_map(|chunk| chunk.iter().copied())
    }

    /// Every element of a variable.
    pub fn elements(&self, system: &System, variable: VarId) -> Vec<i64> {
        system.cells(variable).map(|cell| self[cell]).collect()
    }

    /// An element of a variable; the lowest value of its type for indices out of range.
    pub fn get(&self, system: &System, variable: VarId, indices: &[i64]) -> i64 {
        system.cell(variable, indices).map_or(system[system[variable].ty].low, |cell| self[cell])
    }
}

impl FromIterator<i64> for State {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        Self::new(&Vec::from_iter(values))
    }
}

impl Index<usize> for State {
    type Output = i64;

    #[inline]
    fn index(&self, cell: usize) -> &i64 {
        &self.0[cell / CHUNK][cell % CHUNK]
    }
}

impl IndexMut<usize> for State {
    fn index_mut(&mut self, cell: usize) -> &mut i64 {
        &mut Arc::make_mut(&mut self.0[cell / CHUNK])[cell % CHUNK]
    }
}

impl System {
    pub fn initial_values(&self) -> Vec<i64> {
        let cells = self.variables.iter().flat_map(|variable| {
            let defaults = std::iter::repeat(self[variable.ty].low);
            variable.initial.iter().copied().chain(defaults).take(self.product_size(&variable.dims))
        });
        cells.collect()
    }

    pub fn initial_state(&self) -> State {
        State::new(&self.initial_values())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_shares_all_but_the_chunk_that_it_writes() {
        let first: State = (0..300).collect();
        let mut second = first.clone();
        second[130] = -1;
        assert_eq!((first[130], second[130], second[299]), (130, -1, 299));
        let shared: Vec<bool> = first.0.iter().zip(&second.0).map(|(one, other)| Arc::ptr_eq(one, other)).collect();
        assert_eq!(shared, [true, false, true]);
    }
}
