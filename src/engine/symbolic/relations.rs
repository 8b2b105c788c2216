//! Transition relations that are learned as the diagrams meet values.
//!
//! A relation is what is left of a step below some level: a condition, and the new values of cells. Given the value at
//! its top level, it yields that cell's next value and the relation for the levels below. A next value that depends
//! on lower cells is guessed, and the guess joins the condition.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::forest::Forest;
use super::tables::Node;
use super::terms::{FALSE, Shape, TRUE, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Relation(pub u32);

/// It holds everywhere and changes nothing.
pub const IDENTITY: Relation = Relation(0);

/// With more guesses than this, only the values that occur in the diagram are tried.
const MOST_GUESSES: usize = 4;
/// Higher values are looked up by hashing.
const DENSE_VALUES: u32 = 1 << 12;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Rest {
    condition: Term,
    writes: Box<[(usize, Term)]>,
}

#[derive(Clone, Copy)]
pub struct Successor {
    pub value: u32,
    pub rest: Relation,
}

#[derive(Clone, Copy, Default)]
enum Learned {
    #[default]
    Nothing,
    /// Places among the successors.
    These(u32, u32),
    /// The next value is that of the term, in the states below.
    ValueOf(Term, Relation),
}

pub struct Relations {
    pub terms: Terms,
    /// The cell of each level, from level 1 on.
    pub order: Vec<usize>,
    rests: IndexSet<Rest, FxBuildHasher>,
    /// For each relation, its top level and what each value there leads to.
    learned: Vec<(u32, Vec<Learned>)>,
    sparse: FxHashMap<(Relation, u32), Learned>,
    successors: Vec<Successor>,
    guessed: FxHashMap<(Relation, u32, Node), (u32, u32)>,
    values_below: FxHashMap<(Term, Node), Arc<[i64]>>,
    bytes: usize,
}

impl Relations {
    pub fn new(mut terms: Terms, order: Vec<usize>, initial: &[i64]) -> Self {
        terms.place(&order, initial);
        let (rests, learned, sparse, successors, guessed, values_below) = Default::default();
        let mut relations = Self { terms, order, rests, learned, sparse, successors, guessed, values_below, bytes: 0 };
        relations.of(TRUE, &[]);
        relations
    }

    /// The condition is not `FALSE`.
    pub fn of(&mut self, condition: Term, writes: &[(usize, Term)]) -> Relation {
        let terms = &self.terms;
        let writes = writes.iter().copied().filter(|&(cell, value)| *terms.shape(value) != Shape::Cell(cell)).collect();
        let (at, is_new) = self.rests.insert_full(Rest { condition, writes });
        if is_new {
            let writes = self.rests[at].writes.iter().map(|&(cell, value)| terms.level(cell).max(terms.top(value)));
            self.bytes += 120 + 16 * writes.len();
            self.learned.push((writes.fold(terms.top(condition), u32::max), Vec::new()));
        }
        Relation(at as u32)
    }

    /// Call it when nodes get new numbers.
    pub fn forget_nodes(&mut self) {
        (self.guessed, self.values_below) = Default::default();
    }

    #[inline]
    pub fn top(&self, relation: Relation) -> u32 {
        self.learned[relation.0 as usize].0
    }

    #[inline]
    pub fn successor(&self, place: usize) -> Successor {
        self.successors[place]
    }

    /// The places of the successors of a value at the relation's top level, for the states `below`.
    #[inline]
    pub fn successors(&mut self, relation: Relation, value: u32, below: Node, forest: &mut Forest) -> Range<usize> {
        let (start, end) = match self.learned[relation.0 as usize].1.get(value as usize) {
            Some(&Learned::These(start, end)) => (start, end),
            _ => self.learn(relation, value, below, forest),
        };
        start as usize..end as usize
    }

    #[inline(never)]
    fn learn(&mut self, relation: Relation, value: u32, below: Node, forest: &mut Forest) -> (u32, u32) {
        let (level, dense) = &self.learned[relation.0 as usize];
        let (level, known) = (*level, dense.get(value as usize).or_else(|| self.sparse.get(&(relation, value))));
        let learned = match known.copied().unwrap_or_default() {
            Learned::Nothing => {
                let learned = self.cofactor(relation, level, value);
                self.remember(relation, value, learned);
                forest.spend(40 + 4 * self.rests[relation.0 as usize].writes.len());
                learned
            }
            known => known,
        };
        let places = match learned {
            Learned::These(start, end) => (start, end),
            Learned::ValueOf(term, rest) if !self.guessed.contains_key(&(relation, value, below)) => {
                let values = self.values_in(term, below, forest);
                let places = self.guess(level, term, &values, rest);
                *self.guessed.entry((relation, value, below)).or_insert(places)
            }
            _ => self.guessed[&(relation, value, below)],
        };
        let entries = self.sparse.len() + self.guessed.len() + 2 * self.values_below.len();
        forest.other_bytes = self.bytes + self.terms.bytes() + 8 * self.successors.len() + 48 * entries;
        places
    }

    fn remember(&mut self, relation: Relation, value: u32, learned: Learned) {
        let dense = &mut self.learned[relation.0 as usize].1;
        if value >= DENSE_VALUES {
            self.sparse.insert((relation, value), learned);
            return;
        } else if dense.len() <= value as usize {
            self.bytes += size_of::<Learned>() * (value as usize + 1 - dense.len());
            dense.resize(value as usize + 1, Learned::Nothing);
        }
        dense[value as usize] = learned;
    }

    fn cofactor(&mut self, relation: Relation, level: u32, value: u32) -> Learned {
        let (cell, terms) = (self.order[level as usize - 1], &mut self.terms);
        let (value, rest) = (terms.range_of_cell(cell).low + i64::from(value), &self.rests[relation.0 as usize]);
        let condition = terms.cofactor(rest.condition, level, value);
        if condition == FALSE {
            return Learned::These(0, 0);
        }
        let mut writes =
            rest.writes.iter().map(|&(cell, term)| (cell, terms.cofactor(term, level, value))).collect_vec();
        let own = writes.iter().position(|write| write.0 == cell).map(|at| writes.remove(at).1);
        let next = own.unwrap_or_else(|| terms.constant(value));
        let (guesses, rest) =
            (terms.values(next).filter(|values| values.len() <= MOST_GUESSES), self.of(condition, &writes));
        guesses.map_or(Learned::ValueOf(next, rest), |values| {
            let (start, end) = self.guess(level, next, &values, rest);
            Learned::These(start, end)
        })
    }

    /// A value outside the cell's range belongs to a state in which the condition fails further down.
    fn guess(&mut self, level: u32, next: Term, values: &[i64], rest: Relation) -> (u32, u32) {
        let (start, range) = (self.successors.len() as u32, self.terms.range_of_cell(self.order[level as usize - 1]));
        let Rest { condition, writes } = self.rests[rest.0 as usize].clone();
        for &value in values.iter().filter(|&&value| range.contains(value)) {
            let is_right = self.terms.within(next, value, value);
            let condition = if is_right == TRUE { condition } else { self.terms.all(&[condition, is_right]) };
            if condition != FALSE {
                let rest = self.of(condition, &writes);
                self.successors.push(Successor { value: (value - range.low) as u32, rest });
            }
        }
        (start, self.successors.len() as u32)
    }

    fn values_in(&mut self, term: Term, set: Node, forest: &mut Forest) -> Arc<[i64]> {
        if let Some(value) = self.terms.as_constant(term) {
            return [value].into();
        } else if let Some(known) = self.values_below.get(&(term, set)) {
            return Arc::clone(known);
        }
        let (level, mut values) = (forest.nodes.level(set), Vec::new());
        let low = self.terms.range_of_cell(self.order[level as usize - 1]).low;
        for place in forest.nodes.places(set) {
            let edge = forest.nodes.edge(place);
            let rest = self.terms.cofactor(term, level, low + i64::from(edge.value));
            values.extend_from_slice(&self.values_in(rest, edge.child, forest));
        }
        forest.spend(8 + values.len());
        let values: Arc<[i64]> = values.into_iter().sorted_unstable().dedup().collect();
        self.values_below.insert((term, set), Arc::clone(&values));
        values
    }
}
