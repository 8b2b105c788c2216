//! One step of any of many relations, and the states of a set in which a condition holds.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::forest::Operation;
use super::relations::Relation;
use super::saturation::{Diagrams, FORWARDS};
use super::tables::{EMPTY, Edge, Node, UNIT};
use super::terms::{FALSE, Shape, TRUE, Term};

/// A conjunction of at most this size is tested in one pass, whatever its parts are.
const SMALL_TERM: u32 = 32;

/// Relations that are applied together, each from its own top level on, so that the levels above are passed once.
#[derive(Clone, Copy)]
pub struct Group(u32);

pub struct Images {
    pub diagrams: Diagrams,
    /// Sorted by top level.
    groups: IndexSet<Vec<(u32, Relation)>, FxBuildHasher>,
    selections: FxHashMap<(Node, Term), Node>,
}

impl Images {
    pub fn new(diagrams: Diagrams) -> Self {
        Self { diagrams, groups: IndexSet::default(), selections: FxHashMap::default() }
    }

    pub fn collect(&mut self, roots: &mut [&mut Node]) {
        self.selections.clear();
        self.diagrams.relations.forget_nodes();
        self.diagrams.forest.collect(roots);
    }

    /// Each has a condition and its writes.
    pub fn group<'a>(&mut self, steps: impl IntoIterator<Item = (Term, &'a [(usize, Term)])>) -> Group {
        let relations = &mut self.diagrams.relations;
        let members = steps.into_iter().filter(|step| step.0 != FALSE).map(|(condition, writes)| {
            let relation = relations.of(condition, writes);
            (relations.top(relation), relation)
        });
        Group(self.groups.insert_full(members.sorted_unstable().dedup().collect()).0 as u32)
    }

    /// Forwards, the successors of a set. Backwards, its predecessors among the states `within`.
    pub fn image<const BACK: bool>(&mut self, set: Node, within: Node, group: Group) -> Node {
        let (level, members) = (self.diagrams.forest.nodes.level(set), &self.groups[group.0 as usize]);
        let key = [set.0, within.0, Operation::Image.with(group.0)];
        if set == EMPTY || (BACK && within == EMPTY) || members.first().is_none_or(|lowest| lowest.0 > level) {
            return EMPTY;
        } else if set == UNIT {
            return UNIT;
        } else if let Some(known) = self.diagrams.forest.cache.get(key) {
            return known;
        }
        let own = members.partition_point(|it| it.0 < level)..members.partition_point(|it| it.0 <= level);
        if !self.diagrams.forest.spend(self.diagrams.forest.nodes.edges(set).len() * (1 + own.len())) {
            return EMPTY;
        }
        let mut draft = self.diagrams.draft();
        for place in self.diagrams.forest.nodes.places(set) {
            let Edge { value, child } = self.diagrams.forest.nodes.edge(place);
            let child = self.image::<BACK>(child, self.diagrams.forest.nodes.child(within, value), group);
            draft.add(&mut self.diagrams.forest, value, child);
        }
        for at in own {
            self.diagrams.each_link::<BACK>(
                set,
                within,
                self.groups[group.0 as usize][at].1,
                |diagrams, link, source| {
                    if !BACK || draft.child(link.to) != link.within {
                        let fired = diagrams.fire::<BACK, false>(source, link.within, link.rest);
                        draft.add(&mut diagrams.forest, link.to, fired);
                    }
                },
            );
        }
        self.diagrams.finish(level, draft, key)
    }

    /// The states in which any of the conditions holds. Each is tested in one pass.
    pub fn select_any(&mut self, set: Node, conditions: &[Term]) -> Node {
        let group = self.group(conditions.iter().map(|&condition| (condition, &[][..])));
        self.image::<FORWARDS>(set, EMPTY, group)
    }

    /// A condition with many alternatives leaves too many different rests, so it is taken apart.
    pub fn select(&mut self, set: Node, condition: Term) -> Node {
        if set == EMPTY || condition == TRUE {
            return set;
        } else if let Some(&known) = self.selections.get(&(set, condition)) {
            return known;
        }
        let terms = &mut self.diagrams.relations.terms;
        let negation = terms.not(condition);
        let selected = if let Shape::All(parts) = terms.shape(negation).clone() {
            let alternatives = parts.iter().map(|&part| terms.not(part)).collect_vec();
            let (plain, nested): (Vec<Term>, Vec<Term>) = alternatives.into_iter().partition(|&it| self.is_plain(it));
            nested.into_iter().fold(self.select_any(set, &plain), |found, alternative| {
                let more = self.select(set, alternative);
                self.diagrams.forest.union(found, more)
            })
        } else if self.is_plain(condition) {
            self.select_any(set, &[condition])
        } else {
            self.select_all(set, condition)
        };
        if self.diagrams.forest.halt.is_none() {
            self.selections.insert((set, condition), selected);
        }
        selected
    }

    fn select_all(&mut self, set: Node, conjunction: Term) -> Node {
        let (mut tests, mut refutations, mut nested) = (Vec::new(), Vec::new(), Vec::new());
        for part in self.diagrams.relations.terms.conjuncts(conjunction) {
            let negation = self.diagrams.relations.terms.not(part);
            match part {
                _ if self.tests_one_cell(part) => tests.push(part),
                _ if self.is_plain(negation) => refutations.push(negation),
                _ => nested.push(part),
            }
        }
        let tests = self.diagrams.relations.terms.all(&tests);
        let left = self.select(set, tests);
        let refuted = self.select_any(left, &refutations);
        let left = self.diagrams.forest.difference(left, refuted);
        nested.into_iter().fold(left, |left, part| self.select(left, part))
    }

    fn tests_one_cell(&self, condition: Term) -> bool {
        let terms = &self.diagrams.relations.terms;
        match *terms.shape(condition) {
            Shape::Not(inner) => self.tests_one_cell(inner),
            Shape::Within(inner, ..) => matches!(terms.shape(inner), Shape::Cell(_)),
            _ => false,
        }
    }

    fn is_plain(&self, condition: Term) -> bool {
        let terms = &self.diagrams.relations.terms;
        match terms.shape(condition) {
            Shape::All(parts) => terms.size(condition) <= SMALL_TERM || parts.iter().all(|&it| self.tests_one_cell(it)),
            Shape::Not(inner) => !matches!(terms.shape(*inner), Shape::All(_)),
            _ => true,
        }
    }
}
