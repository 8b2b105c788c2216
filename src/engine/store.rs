//! The set of packed states, numbered in the order in which they were found.

pub struct Store {
    words: usize,
    states: Vec<u64>,
    /// Open addressing: the high half of a hash, and a state's number plus one.
    table: Vec<u64>,
}

const TAG: u64 = 0xffff_ffff_0000_0000;

#[inline]
pub fn hash(state: &[u64]) -> u64 {
    state.iter().fold(0x243f_6a88_85a3_08d3, |hash, &word| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    })
}

impl Store {
    /// `states` are distinct, `words` words each.
    pub fn new(words: usize, states: Vec<u64>) -> Self {
        let mut store = Self { words, states, table: Vec::new() };
        store.rebuild();
        store
    }

    pub fn len(&self) -> usize {
        self.states.len() / self.words
    }

    #[inline]
    pub fn get(&self, number: usize) -> &[u64] {
        &self.states[number * self.words..][..self.words]
    }

    /// What it holds, and what it would hold once the table has grown if that is near.
    pub fn bytes(&self) -> usize {
        8 * (self.states.len() + if self.len() * 3 > self.table.len() * 2 { 2 } else { 1 } * self.table.len())
    }

    fn rebuild(&mut self) {
        self.table = Vec::new();
        self.table = vec![0; (self.len() * 3 / 2).next_power_of_two().max(1 << 8)];
        for number in 0..self.len() {
            let hash = hash(self.get(number));
            let mut slot = hash as usize & (self.table.len() - 1);
            while self.table[slot] != 0 {
                slot = (slot + 1) & (self.table.len() - 1);
            }
            self.table[slot] = hash & TAG | (number as u64 + 1);
        }
    }

    /// Loads what inserting these hashes will read, so that the cache misses overlap.
    pub fn warm(&self, hashes: &[u64]) {
        let entries = hashes.iter().map(|&hash| self.table[hash as usize & (self.table.len() - 1)]);
        std::hint::black_box(entries.clone().fold(0, u64::wrapping_add));
        let firsts = entries.map(|entry| self.states[(entry as u32).saturating_sub(1) as usize * self.words]);
        std::hint::black_box(firsts.fold(0, u64::wrapping_add));
    }

    /// The number of the state, and whether it is new.
    #[inline]
    pub fn insert(&mut self, state: &[u64], hash: u64) -> (u32, bool) {
        let mut slot = hash as usize & (self.table.len() - 1);
        while self.table[slot] != 0 {
            let entry = self.table[slot];
            if entry & TAG == hash & TAG && self.get(entry as u32 as usize - 1).iter().eq(state) {
                return (entry as u32 - 1, false);
            }
            slot = (slot + 1) & (self.table.len() - 1);
        }
        let number = self.len();
        self.states.extend_from_slice(state);
        self.table[slot] = hash & TAG | (number as u64 + 1);
        if number * 4 > self.table.len() * 3 {
            self.rebuild();
        }
        (number as u32, true)
    }
}
