//! A small cache of the states that one thread has produced last. Neighbours in a search share most of their
//! successors, so it spares most visits to the large table.

use super::layout::width;
use super::memory::prefetch;

/// It has to stay in a core's own cache.
const MOST_WORDS: usize = 1 << 15;

/// Every state in it is stored, or is in the batch under way. If a batch is not stored, the cache must be dropped.
pub struct StateCache {
    slots: usize,
    states: Vec<u64>,
}

impl StateCache {
    /// For a search of about so many states. Every slot starts with `stored`, a state that is in the store.
    pub fn new(stored: &[u64], states: usize) -> Self {
        let slots = states.min(MOST_WORDS / stored.len()).next_power_of_two();
        Self { slots, states: stored.repeat(slots) }
    }

    #[inline(always)]
    fn start(&self, hash: u64, words: usize) -> usize {
        ((hash >> 48) as usize & (self.slots - 1)) * words
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64, words: usize) {
        prefetch(self.states.as_ptr().wrapping_add(self.start(hash, words)));
    }

    /// Puts a state in, and gives whether it was there. It does not branch, since the answer cannot be predicted.
    #[inline(always)]
    pub fn repeats<const W: usize>(&mut self, hash: u64, state: &[u64]) -> bool {
        let words = width::<W>(state.len());
        let start = self.start(hash, words);
        let slot = &mut self.states[start..][..words];
        let mut difference = 0;
        for word in 0..words {
            difference |= std::mem::replace(&mut slot[word], state[word]) ^ state[word];
        }
        difference == 0
    }
}
