//! The two hash tables of decision diagrams: the one that keeps each node once, and the cache of operations.

use crate::engine::memory::prefer_huge_pages;

/// A set of the values of the lowest levels: the place of its header in [`Nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub u32);

/// At any level.
pub const EMPTY: Node = Node(0);
/// The one node at level 0 that is not empty.
pub const UNIT: Node = Node(1);

/// `value` counts from the lowest of its cell. The child is one level down, and not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub value: u32,
    pub child: Node,
}

pub struct Nodes {
    /// Each node is a header, with its number of edges and its level, and then its edges by value.
    arena: Vec<Edge>,
    /// Open addressing, with the high half of a hash and a node in each entry.
    table: Vec<u64>,
    count: usize,
}

#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

fn zeroed<T: Clone + Default>(slots: usize) -> Vec<T> {
    let table = vec![T::default(); slots];
    prefer_huge_pages(&table);
    table
}

impl Nodes {
    pub fn new() -> Self {
        Self { arena: vec![Edge { value: 0, child: EMPTY }; 2], table: vec![0; 256], count: 0 }
    }

    /// With room for the table to double.
    pub fn bytes(&self) -> usize {
        8 * (self.arena.len() + 3 * self.table.len())
    }

    pub fn is_nearly_out_of_numbers(&self) -> bool {
        self.arena.len() > u32::MAX as usize / 8 * 7
    }

    #[inline]
    pub fn level(&self, node: Node) -> u32 {
        self.arena[node.0 as usize].child.0
    }

    /// The places of its edges, which stay valid while more nodes are made.
    #[inline]
    pub fn places(&self, node: Node) -> std::ops::Range<usize> {
        node.0 as usize + 1..node.0 as usize + 1 + self.arena[node.0 as usize].value as usize
    }

    #[inline]
    pub fn edge(&self, place: usize) -> Edge {
        self.arena[place]
    }

    #[inline]
    pub fn edges(&self, node: Node) -> &[Edge] {
        &self.arena[self.places(node)]
    }

    #[inline]
    pub fn child(&self, node: Node, value: u32) -> Node {
        let edges = self.edges(node);
        position(edges, value).map_or(EMPTY, |at| edges[at].child)
    }

    pub fn make(&mut self, level: u32, edges: &[Edge]) -> Node {
        if edges.is_empty() {
            return EMPTY;
        }
        // A child belongs to one level, so the edges tell the node.
        let hash = edges
            .iter()
            .fold(0x243f_6a88_85a3_08d3, |hash, it| mix(hash, u64::from(it.value) << 32 | u64::from(it.child.0)));
        let (tag, mask) = (mix(hash, 0) >> 32, self.table.len() - 1);
        let mut slot = tag as usize & mask;
        while self.table[slot] != 0 {
            let known = Node(self.table[slot] as u32);
            if self.table[slot] >> 32 == tag && self.edges(known) == edges {
                return known;
            }
            slot = (slot + 1) & mask;
        }
        let node = Node(self.arena.len() as u32);
        if self.arena.capacity() < self.arena.len() + edges.len() + 1 {
            self.arena.reserve(edges.len() + 1);
            prefer_huge_pages(&self.arena);
        }
        self.arena.push(Edge { value: edges.len() as u32, child: Node(level) });
        self.arena.extend_from_slice(edges);
        (self.table[slot], self.count) = (tag << 32 | u64::from(node.0), self.count + 1);
        if 3 * self.count > 2 * self.table.len() {
            self.grow();
        }
        node
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::take(&mut self.table);
        self.table = zeroed(2 * old.len());
        let mask = self.table.len() - 1;
        for entry in old.into_iter().filter(|&entry| entry != 0) {
            let mut slot = (entry >> 32) as usize & mask;
            while self.table[slot] != 0 {
                slot = (slot + 1) & mask;
            }
            self.table[slot] = entry;
        }
    }
}

/// Where a value is among sorted edges, or where it belongs. Most nodes have all values from their first to their last.
#[inline]
pub fn position(edges: &[Edge], value: u32) -> Result<usize, usize> {
    let guess = edges.first().map_or(0, |first| value.wrapping_sub(first.value) as usize);
    match edges.get(guess) {
        Some(edge) if edge.value == value => Ok(guess),
        _ => edges.binary_search_by_key(&value, |edge| edge.value),
    }
}

/// Two nodes and an operation. The first node is not empty.
pub type Key = [u32; 3];

/// Forgets a result when another takes its slot. It grows with use, up to its share of the memory.
pub struct Cache {
    entries: Vec<[u32; 4]>,
    stores: usize,
    pub most_bytes: usize,
}

impl Cache {
    pub fn new() -> Self {
        Self { entries: vec![[0; 4]; 256], stores: 0, most_bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        16 * self.entries.len()
    }

    #[inline]
    fn slot(&self, [first, second, operation]: Key) -> usize {
        let hash = mix(mix(0x243f_6a88_85a3_08d3, u64::from(first) << 32 | u64::from(second)), operation.into());
        hash as usize & (self.entries.len() - 1)
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<Node> {
        let [first, second, operation, result] = self.entries[self.slot(key)];
        (first == key[0] && second == key[1] && operation == key[2]).then_some(Node(result))
    }

    #[inline]
    pub fn put(&mut self, key: Key, result: Node) {
        let slot = self.slot(key);
        (self.entries[slot], self.stores) = ([key[0], key[1], key[2], result.0], self.stores + 1);
        if self.stores > self.entries.len() && 3 * self.bytes() <= self.most_bytes {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let slots = 2 * self.entries.len();
        for entry in std::mem::replace(&mut self.entries, zeroed(slots)).into_iter().filter(|entry| entry[0] != 0) {
            let slot = self.slot([entry[0], entry[1], entry[2]]);
            self.entries[slot] = entry;
        }
    }
}
