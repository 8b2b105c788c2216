//! Sets of states as multi-valued decision diagrams that share their nodes, and the limits on the work with them.
//!
//! An operation that meets a limit gives too small a set, and is not remembered. Whoever starts one asks
//! [`Forest::halt`] afterwards. Starting it again goes on where it was, since the finished parts are in the cache.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::tables::{Cache, EMPTY, Edge, Node, Nodes, UNIT, position};
use crate::answer::{Budget, Undecided};

/// The work between two looks at the clock and the memory.
const LOOK_EVERY: u64 = 4_096;

#[derive(Clone, Debug)]
pub enum Halt {
    /// The effort that it was given is spent.
    Paused,
    /// Its memory is used up, perhaps by nodes that are no longer needed.
    Full,
    Stopped(Undecided),
}

/// The low bits of the last word of a key in the cache.
#[derive(Clone, Copy)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
    Saturate,
    Fire,
    Apply,
    Image,
}

impl Operation {
    /// With the number of a relation or of a group of them.
    #[inline]
    pub fn with(self, operand: u32) -> u32 {
        operand << 3 | self as u32
    }
}

pub struct Forest {
    pub nodes: Nodes,
    pub cache: Cache,
    pub halt: Option<Halt>,
    /// Roughly, the results that were not in the cache.
    pub work: u64,
    /// What terms and relations take.
    pub other_bytes: usize,
    next_look: u64,
    pause_at: u64,
    /// Unions go on for a while after a pause, so that what has been found can be put together.
    stop_at: u64,
    budget: Budget,
    stack: Vec<Edge>,
}

impl Forest {
    pub fn new(budget: &Budget) -> Self {
        let (nodes, cache, budget) = (Nodes::new(), Cache::new(), budget.clone());
        Self {
            nodes,
            cache,
            halt: None,
            work: 0,
            other_bytes: 0,
            next_look: 0,
            pause_at: 0,
            stop_at: 0,
            budget,
            stack: Vec::new(),
        }
    }

    pub fn allow(&mut self, effort: u64, budget: &Budget) {
        (self.pause_at, self.budget) = (self.work.saturating_add(effort), budget.clone());
        self.stop_at = self.pause_at.saturating_add(effort / 2 + LOOK_EVERY);
        (self.halt, self.next_look, self.cache.most_bytes) = (None, self.work, (budget.memory / 2) as usize);
    }

    pub fn bytes(&self) -> usize {
        self.nodes.bytes() + self.cache.bytes() + self.other_bytes
    }

    /// Counts work on so many edges, and gives whether it may be done.
    #[inline]
    pub fn spend(&mut self, edges: usize) -> bool {
        self.work += 1 + edges as u64 / 4;
        if self.work >= self.next_look {
            self.look();
        }
        self.halt.is_none()
    }

    #[cold]
    fn look(&mut self) {
        self.next_look = (self.work + LOOK_EVERY).min(if self.work < self.pause_at { self.pause_at } else { u64::MAX });
        if let Err(why) = self.budget.proceed() {
            (self.halt, self.stop_at) = (Some(Halt::Stopped(why)), 0);
        } else if self.bytes() as u64 > self.budget.memory / 10 * 9 || self.nodes.is_nearly_out_of_numbers() {
            (self.halt, self.stop_at) = (Some(Halt::Full), self.stop_at.min(self.work + self.budget.memory / 1_000));
        } else if self.work >= self.pause_at {
            self.halt.get_or_insert(Halt::Paused);
        }
    }

    #[inline]
    pub fn union(&mut self, first: Node, second: Node) -> Node {
        match (first, second) {
            (EMPTY, other) | (other, EMPTY) => other,
            _ if first == second => first,
            _ => self.merge::<{ Operation::Union as u32 }>(first.min(second), first.max(second)),
        }
    }

    #[inline]
    pub fn intersection(&mut self, first: Node, second: Node) -> Node {
        match (first, second) {
            (EMPTY, _) | (_, EMPTY) => EMPTY,
            _ if first == second => first,
            _ => self.merge::<{ Operation::Intersection as u32 }>(first.min(second), first.max(second)),
        }
    }

    #[inline]
    pub fn difference(&mut self, first: Node, second: Node) -> Node {
        match (first, second) {
            (_, EMPTY) | (EMPTY, _) => first,
            _ if first == second => EMPTY,
            _ => self.merge::<{ Operation::Difference as u32 }>(first, second),
        }
    }

    fn merge<const OPERATION: u32>(&mut self, first: Node, second: Node) -> Node {
        let (is_union, is_difference) =
            (OPERATION == Operation::Union as u32, OPERATION == Operation::Difference as u32);
        let key = [first.0, second.0, OPERATION];
        if let Some(known) = self.cache.get(key) {
            return known;
        }
        let (mut left, mut right, start) = (self.nodes.places(first), self.nodes.places(second), self.stack.len());
        if !self.spend(left.len() + right.len()) && self.work >= self.stop_at {
            return if is_union { second } else { EMPTY };
        }
        while left.start < left.end && right.start < right.end {
            let (ours, theirs) = (self.nodes.edge(left.start), self.nodes.edge(right.start));
            left.start += usize::from(ours.value <= theirs.value);
            right.start += usize::from(ours.value >= theirs.value);
            let child = match ours.value.cmp(&theirs.value) {
                std::cmp::Ordering::Less if is_union || is_difference => ours.child,
                std::cmp::Ordering::Greater if is_union => theirs.child,
                std::cmp::Ordering::Equal if is_union => self.union(ours.child, theirs.child),
                std::cmp::Ordering::Equal if is_difference => self.difference(ours.child, theirs.child),
                std::cmp::Ordering::Equal => self.intersection(ours.child, theirs.child),
                _ => EMPTY,
            };
            if child != EMPTY {
                self.stack.push(Edge { value: ours.value.min(theirs.value), child });
            }
        }
        for (rest, is_kept) in [(left, is_union || is_difference), (right, is_union)] {
            rest.filter(|_| is_kept).for_each(|place| self.stack.push(self.nodes.edge(place)));
        }
        let result = match &self.stack[start..] {
            edges if edges == self.nodes.edges(first) => first,
            edges if edges == self.nodes.edges(second) => second,
            edges => self.nodes.make(self.nodes.level(first), edges),
        };
        self.stack.truncate(start);
        if self.halt.is_none() || self.work < self.stop_at {
            self.cache.put(key, result);
        }
        result
    }

    /// The set with one more state, which has the value of level `n` at `n - 1`. No limit cuts this short.
    pub fn with_state(&mut self, set: Node, state: &[u32]) -> Node {
        let Some((&value, below)) = state.split_last() else { return UNIT };
        let child = self.with_state(self.nodes.child(set, value), below);
        let mut edges = self.nodes.edges(set).to_vec();
        match position(&edges, value) {
            Ok(at) => edges[at].child = child,
            Err(at) => edges.insert(at, Edge { value, child }),
        }
        self.nodes.make(state.len() as u32, &edges)
    }

    /// Only the levels of the set are looked at.
    pub fn contains(&self, mut set: Node, state: &[u32]) -> bool {
        while set > UNIT {
            set = self.nodes.child(set, state[self.nodes.level(set) as usize - 1]);
        }
        set == UNIT
    }

    /// A state of a set that is not empty, which agrees with `near` where it can.
    pub fn pick(&self, mut set: Node, near: &[u32]) -> Vec<u32> {
        let mut state = near.to_vec();
        while set > UNIT {
            let value = &mut state[self.nodes.level(set) as usize - 1];
            let edge = self.nodes.edges(set).iter().min_by_key(|edge| edge.value.abs_diff(*value));
            (*value, set) = edge.map_or((0, EMPTY), |edge| (edge.value, edge.child));
        }
        state
    }

    /// The states in a set, and the nodes of its diagram.
    pub fn count(&self, set: Node) -> (BigUint, usize) {
        let (mut paths, mut nodes) = (FxHashMap::from_iter([(set, BigUint::from(1u8))]), 0);
        for _ in 0..self.nodes.level(set) {
            let mut below: FxHashMap<Node, BigUint> = FxHashMap::default();
            nodes += paths.len();
            for (node, count) in paths {
                self.nodes.edges(node).iter().for_each(|edge| *below.entry(edge.child).or_default() += &count);
            }
            paths = below;
        }
        (paths.remove(&UNIT).unwrap_or_default(), nodes)
    }

    /// Drops the cache and every node that the roots do not lead to, and gives those their new numbers.
    pub fn collect(&mut self, roots: &mut [&mut Node]) {
        fn copy(node: Node, from: &Nodes, to: &mut Nodes, copies: &mut FxHashMap<Node, Node>) -> Node {
            if let Some(&known) = copies.get(&node) {
                return known;
            }
            let edges: Vec<Edge> =
                from.edges(node).iter().map(|it| Edge { child: copy(it.child, from, to, copies), ..*it }).collect();
            *copies.entry(node).or_insert(to.make(from.level(node), &edges))
        }
        self.cache = Cache::new();
        let (old, mut copies) =
            (std::mem::replace(&mut self.nodes, Nodes::new()), FxHashMap::from_iter([(EMPTY, EMPTY), (UNIT, UNIT)]));
        roots.iter_mut().for_each(|root| **root = copy(**root, &old, &mut self.nodes, &mut copies));
    }
}
