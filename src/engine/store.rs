//! The set of packed states, numbered as they are found. Threads insert into it together, a batch at a time.
//!
//! The inner loops use indices. `zip` and `copy_within` would be calls, since we build without link-time optimisation.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::cache::StateCache;
use super::layout::width;
use super::memory::{atomic_u32, atomic_u64, extend_with_zeros, prefer_huge_pages, prefetch};
use crate::threads;

/// In place of a state's number: the target of a step that faults or reaches a bound.
pub const STOPPED: u32 = u32::MAX;

pub struct Store {
    words: usize,
    len: usize,
    /// With room for more than `len`, but for fewer than the table has slots.
    states: Vec<u64>,
    /// Open addressing. An entry has a state's number plus one in the bits that number a slot, and a tag from its
    /// hash in the others. 0 is an empty slot.
    table: Vec<u32>,
    /// The slots, which start at a cache line.
    slots: std::ops::Range<usize>,
}

/// A search starts at the first of so many slots, which lie in one cache line, and mostly ends among them.
const BUCKET: usize = 8;
/// Up to so many slots, memory matters less than the time to build a table, so it grows fourfold.
const SMALL_TABLE: usize = 1 << 22;
const LINE_BYTES: usize = 64;
/// States that a thread enters into a new table at a time.
const REHASH_BLOCK: usize = 1 << 16;

#[inline]
fn hash(state: &[u64]) -> u64 {
    let folded = state.iter().fold(0x243f_6a88_85a3_08d3, |hash, &word| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    });
    folded.wrapping_mul(0xd6e8_feb8_6659_fd93)
}

#[inline]
fn home(hash: u64, slots: usize) -> usize {
    (hash >> 32) as usize & (slots - BUCKET)
}

/// The bits of an entry that hold the number. If all are set, a thread has claimed the slot and is writing the state.
#[inline]
fn number_bits(slots: usize) -> u32 {
    (slots - 1) as u32
}

#[inline]
fn tag(hash: u64, slots: usize) -> u32 {
    (hash >> 32) as u32 & !number_bits(slots)
}

impl Store {
    /// `states` are distinct, `words` words each.
    pub fn new(words: usize, states: Vec<u64>) -> Self {
        let mut store = Self { words, len: states.len() / words, states, table: Vec::new(), slots: 0..0 };
        store.rehash(Self::slots_for(store.len), 1);
        store
    }

    fn slots_for(states: usize) -> usize {
        (states * 3).div_ceil(2).next_power_of_two().clamp(1 << 9, 1 << 32)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, number: usize) -> &[u64] {
        &self.states[number * self.words..][..self.words]
    }

    pub fn bytes(&self) -> usize {
        8 * self.states.len() + 4 * self.slots.len()
    }

    /// Makes room for more states, unless that takes more than `allowed` bytes.
    #[must_use]
    pub fn grow(&mut self, more: usize, allowed: usize, threads: usize) -> bool {
        let wanted = self.len + more;
        let words = self.states.len().max((wanted + wanted / 8).max(256) * self.words);
        let mut slots = Self::slots_for(wanted).max(self.slots.len());
        if slots > self.slots.len() && slots <= SMALL_TABLE && 8 * words + 32 * slots <= allowed {
            slots = slots.max(4 * self.slots.len());
        }
        if 8 * words + 4 * slots > allowed {
            return false;
        }
        if slots > self.slots.len() {
            self.rehash(slots, threads);
        }
        extend_with_zeros(&mut self.states, words, threads);
        true
    }

    /// Builds the table from the states, so the old one can go first.
    fn rehash(&mut self, slots: usize, threads: usize) {
        const AHEAD: usize = 32;
        self.table = Vec::new();
        self.table = vec![0; slots + LINE_BYTES];
        prefer_huge_pages(&self.table);
        let start = self.table.as_ptr().align_offset(LINE_BYTES).min(LINE_BYTES);
        self.slots = start..start + slots;
        let (table, states, words) = (atomic_u32(&mut self.table[self.slots.clone()]), &self.states, self.words);
        let enter = |hash: u64, number: usize| {
            let (mut slot, entry) = (home(hash, slots), tag(hash, slots) | (number as u32 + 1));
            while table[slot].load(Relaxed) != 0 || table[slot].compare_exchange(0, entry, Relaxed, Relaxed).is_err() {
                slot = (slot + 1) & (slots - 1);
            }
        };
        let len = self.len;
        threads::map(threads, (0..len).step_by(REHASH_BLOCK).collect(), |first| {
            let (end, mut hashes) = (len.min(first + REHASH_BLOCK), [0; AHEAD]);
            for number in first..end + AHEAD {
                if number >= first + AHEAD {
                    enter(hashes[number % AHEAD], number - AHEAD);
                }
                if number < end {
                    hashes[number % AHEAD] = hash(&states[number * words..][..words]);
                    prefetch(table.as_ptr().wrapping_add(home(hashes[number % AHEAD], slots)));
                }
            }
        });
    }

    pub fn share<T>(&mut self, work: impl FnOnce(&Shared) -> T) -> T {
        let (room, words) = ((self.states.len() / self.words).min(self.slots.len() * 2 / 3), self.words);
        let (len, reserved) = (AtomicUsize::new(self.len), AtomicUsize::new(self.len));
        let shared = Shared {
            words,
            room,
            states: atomic_u64(&mut self.states),
            table: atomic_u32(&mut self.table[self.slots.clone()]),
            counts: Counts { len, reserved },
        };
        let result = work(&shared);
        self.len = shared.counts.len.into_inner();
        result
    }
}

pub struct Shared<'a> {
    words: usize,
    room: usize,
    states: &'a [AtomicU64],
    table: &'a [AtomicU32],
    counts: Counts,
}

/// On a cache line of their own, since every thread writes them.
#[repr(align(128))]
struct Counts {
    len: AtomicUsize,
    /// The states that there would be if every batch under way were all new.
    reserved: AtomicUsize,
}

/// The states that one thread is about to insert.
#[derive(Default)]
pub struct Batch {
    pub words: Vec<u64>,
    /// The number of each, once they are inserted.
    pub numbers: Vec<u32>,
    hashes: Vec<u64>,
    /// Positions in the batch, and their slots.
    claimed: Vec<(usize, usize)>,
    open: Vec<usize>,
}

impl Batch {
    pub fn clear(&mut self) {
        self.words.clear();
        self.hashes.clear();
    }
}

impl Shared<'_> {
    #[inline]
    pub fn read<const W: usize>(&self, number: usize, state: &mut [u64]) {
        let words = width::<W>(self.words);
        let (to, from) = (&mut state[..words], &self.states[number * words..][..words]);
        for word in 0..words {
            to[word] = from[word].load(Relaxed);
        }
    }

    /// Hashes what was added to the batch. Its slots are fetched while the next states are expanded.
    #[inline(always)]
    pub fn hash_batch<const W: usize>(&self, batch: &mut Batch) {
        let words = width::<W>(self.words);
        for state in batch.words[batch.hashes.len() * words..].chunks_exact(words) {
            let hash = hash(state);
            prefetch(self.table.as_ptr().wrapping_add(home(hash, self.table.len())));
            batch.hashes.push(hash);
        }
    }

    /// The same, but it drops the states that are in the cache from the batch.
    #[inline(always)]
    pub fn hash_uncached<const W: usize>(&self, batch: &mut Batch, cache: &mut StateCache) {
        let (words, first) = (width::<W>(self.words), batch.hashes.len());
        let (mut kept, count) = (first, batch.words.len() / words);
        batch.hashes.resize(count, 0);
        let (states, hashes) = (&mut batch.words[..], &mut batch.hashes[..]);
        for at in first..count {
            hashes[at] = hash(&states[at * words..][..words]);
            cache.prefetch(hashes[at], words);
        }
        for at in first..count {
            let hash = hashes[at];
            let is_new = !cache.repeats::<W>(hash, &states[at * words..][..words]);
            hashes[kept] = hash;
            if W == 0 {
                states.copy_within(at * words..(at + 1) * words, kept * words);
            }
            for word in 0..W {
                states[kept * W + word] = states[at * W + word];
            }
            kept += usize::from(is_new);
        }
        for &hash in &hashes[first..kept] {
            prefetch(self.table.as_ptr().wrapping_add(home(hash, self.table.len())));
        }
        batch.hashes.truncate(kept);
        batch.words.truncate(kept * words);
    }

    /// The whole batch must be hashed. Gives whether there was room. If not, nothing has changed.
    #[must_use]
    #[inline]
    pub fn insert<const W: usize>(&self, batch: &mut Batch) -> bool {
        let (words, count) = (width::<W>(self.words), batch.hashes.len());
        if self.counts.reserved.fetch_add(count, Relaxed) + count > self.room {
            self.counts.reserved.fetch_sub(count, Relaxed);
            return false;
        }
        // The stored states are prefetched too, so that their cache misses overlap.
        batch.numbers.clear();
        for &hash in &batch.hashes {
            let number = self.likely_number(hash);
            prefetch(self.states.as_ptr().wrapping_add(number as usize * words));
            batch.numbers.push(number);
        }
        for at in 0..count {
            if !self.is_at(batch.numbers[at], &batch.words[at * words..][..words]) {
                self.find_or_claim::<W>(batch, at);
            }
        }
        let mut added = self.publish::<W>(batch);
        // A thread waits for another only while it holds no claim itself.
        while !batch.open.is_empty() {
            let waiting = batch.open.len();
            (0..waiting).for_each(|at| self.find_or_claim::<W>(batch, batch.open[at]));
            batch.open.drain(..waiting);
            added += self.publish::<W>(batch);
            if batch.open.len() == waiting {
                std::thread::yield_now();
            }
        }
        self.counts.reserved.fetch_sub(count - added, Relaxed);
        true
    }

    /// Whether a state is stored with a number below `end`, all of which are published.
    pub fn is_before(&self, end: usize, state: &[u64]) -> bool {
        let slots = self.table.len();
        let entries = (home(hash(state), slots)..).map(|slot| self.table[slot & (slots - 1)].load(Acquire));
        let mut numbers = entries.take_while(|&entry| entry != 0).map(|entry| (entry & number_bits(slots)) - 1);
        numbers.any(|number| (number as usize) < end && self.is_at(number, state))
    }

    /// Guesses a state's number from one bucket, without a branch. If no tag there fits, it is past all states.
    #[inline(always)]
    fn likely_number(&self, hash: u64) -> u32 {
        let (slots, tag) = (self.table.len(), tag(hash, self.table.len()));
        let bucket = self.table[home(hash, slots)..][..BUCKET].iter();
        bucket.fold(number_bits(slots), |nearest, entry| (entry.load(Acquire) ^ tag).min(nearest)).wrapping_sub(1)
    }

    #[inline(always)]
    fn is_at(&self, number: u32, state: &[u64]) -> bool {
        let known = self.states.get(number as usize * state.len()..(number as usize + 1) * state.len());
        known.is_some_and(|known| (0..state.len()).all(|word| known[word].load(Relaxed) == state[word]))
    }

    #[inline(always)]
    fn find_or_claim<const W: usize>(&self, batch: &mut Batch, at: usize) {
        let (words, slots, hash) = (width::<W>(self.words), self.table.len(), batch.hashes[at]);
        let (state, mut slot) = (&batch.words[at * words..][..words], home(hash, slots));
        let (tag, claimed) = (tag(hash, slots), number_bits(slots));
        loop {
            let entry = self.table[slot].load(Acquire);
            if entry == 0 {
                if self.table[slot].compare_exchange(0, tag | claimed, Relaxed, Relaxed).is_ok() {
                    return batch.claimed.push((at, slot));
                }
                continue;
            } else if entry ^ tag == claimed {
                return batch.open.push(at);
            } else if entry ^ tag < claimed && self.is_at((entry ^ tag) - 1, state) {
                return batch.numbers[at] = (entry ^ tag) - 1;
            }
            slot = (slot + 1) & (slots - 1);
        }
    }

    fn publish<const W: usize>(&self, batch: &mut Batch) -> usize {
        let (words, count) = (width::<W>(self.words), batch.claimed.len());
        let first = if count == 0 { 0 } else { self.counts.len.fetch_add(count, Relaxed) };
        for (offset, &(at, slot)) in batch.claimed.iter().enumerate() {
            let number = first + offset;
            let (to, from) = (&self.states[number * words..][..words], &batch.words[at * words..][..words]);
            for word in 0..words {
                to[word].store(from[word], Relaxed);
            }
            self.table[slot].store(tag(batch.hashes[at], self.table.len()) | (number as u32 + 1), Release);
            batch.numbers[at] = number as u32;
        }
        batch.claimed.clear();
        count
    }
}
