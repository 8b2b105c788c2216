//! All states that steps lead to, by saturation (Ciardo, Lüttgen and Siminiceanu), and all that lead to some.
//!
//! A node is saturated if it is closed under the steps whose top level is at most its own. Nodes are saturated from the
//! bottom up, and so is each node that a step makes. Backwards, the search stays within a given set (Zhao and Ciardo),
//! whose states are stepped forwards, so no inverse relation is needed.

use super::encoding::Step;
use super::forest::{Forest, Operation};
use super::relations::{IDENTITY, Relation, Relations, Successor};
use super::tables::{EMPTY, Edge, Node, UNIT, position};
use super::terms::FALSE;

pub const FORWARDS: bool = false;
pub const BACKWARDS: bool = true;

pub struct Diagrams {
    pub forest: Forest,
    pub relations: Relations,
    /// For each level, the steps whose top level it is, each with its index.
    pub steps: Vec<Vec<(Relation, u32)>>,
    spare: Vec<Draft>,
}

/// A node that is being built.
#[derive(Default)]
pub struct Draft {
    pub edges: Vec<Edge>,
    /// Whether steps are still to be taken from each edge.
    is_pending: Vec<bool>,
    links: Vec<(Link, u32)>,
}

/// A way from a value to a value at one level, in the direction of the search.
#[derive(Clone, Copy)]
pub struct Link {
    pub from: u32,
    pub to: u32,
    pub rest: Relation,
    /// Backwards, the states that are allowed below `to`.
    pub within: Node,
}

/// What a step added to a node while it was saturated.
pub struct Addition {
    pub step: u32,
    pub link: Link,
    pub source: Node,
    pub added: Node,
}

impl Draft {
    #[inline]
    pub fn child(&self, value: u32) -> Node {
        position(&self.edges, value).map_or(EMPTY, |at| self.edges[at].child)
    }

    /// Goes up and down the values in sweeps. Tokens mostly move one way, so a value is then seldom taken twice.
    #[inline]
    fn take_pending(&mut self, last: u32, is_rising: &mut bool) -> Option<u32> {
        let at = position(&self.edges, last).unwrap_or(0);
        let above = || self.is_pending[at..].iter().position(|&it| it).map(|offset| at + offset);
        let below = || self.is_pending[..=at].iter().rposition(|&it| it);
        let next = if *is_rising { above().or_else(below) } else { below().or_else(above) }?;
        *is_rising = if next == at { *is_rising } else { next > at };
        self.is_pending[next] = false;
        Some(self.edges[next].value)
    }

    /// Gives the place of the edge, if it has changed.
    #[inline]
    pub fn add(&mut self, forest: &mut Forest, value: u32, child: Node) -> Option<usize> {
        if child == EMPTY {
            return None;
        } else if self.edges.last().is_none_or(|last| last.value < value) {
            self.edges.push(Edge { value, child });
            return Some(self.edges.len() - 1);
        }
        match position(&self.edges, value) {
            Ok(at) => {
                let old = self.edges[at].child;
                self.edges[at].child = forest.union(old, child);
                (self.edges[at].child != old).then_some(at)
            }
            Err(at) => {
                self.edges.insert(at, Edge { value, child });
                Some(at)
            }
        }
    }
}

impl Diagrams {
    pub fn new(forest: Forest, mut relations: Relations, steps: &[Step]) -> Self {
        let mut by_level = vec![Vec::new(); relations.order.len() + 1];
        for (step, index) in steps.iter().zip(0..).filter(|it| it.0.completes != FALSE && !it.0.writes.is_empty()) {
            let relation = relations.of(step.completes, &step.writes);
            let own: &mut Vec<(Relation, u32)> = &mut by_level[relations.top(relation) as usize];
            own.extend(own.iter().all(|known| known.0 != relation).then_some((relation, index)));
        }
        Self { forest, relations, steps: by_level, spare: Vec::new() }
    }

    #[inline]
    pub fn draft(&mut self) -> Draft {
        self.spare.pop().unwrap_or_default()
    }

    /// Makes the node, and remembers it as a result unless a limit was met.
    #[inline]
    pub fn finish(&mut self, level: u32, mut draft: Draft, key: [u32; 3]) -> Node {
        let node = self.forest.nodes.make(level, &draft.edges);
        draft.edges.clear();
        self.spare.push(draft);
        if self.forest.halt.is_none() {
            self.forest.cache.put(key, node);
        }
        node
    }

    /// Forwards, `within` is `EMPTY`. Backwards it includes the set.
    pub fn saturate<const BACK: bool>(&mut self, set: Node, within: Node) -> Node {
        let key = [set.0, within.0, Operation::Saturate as u32];
        if set <= UNIT || set == within {
            return set;
        } else if let Some(known) = self.forest.cache.get(key) {
            return known;
        } else if !self.forest.spend(self.forest.nodes.edges(set).len()) {
            return set;
        }
        let (level, mut draft) = (self.forest.nodes.level(set), self.saturate_children::<BACK>(set, within));
        self.close::<BACK>(level, within, &mut draft, &mut |_| {});
        self.finish(level, draft, key)
    }

    #[inline(always)]
    pub fn saturate_children<const BACK: bool>(&mut self, set: Node, within: Node) -> Draft {
        let mut draft = self.draft();
        for place in self.forest.nodes.places(set) {
            let Edge { value, child } = self.forest.nodes.edge(place);
            let child = self.saturate::<BACK>(child, self.forest.nodes.child(within, value));
            draft.edges.push(Edge { value, child });
        }
        draft
    }

    /// Where one relation leads from a set. If `SATURATES`, the set is saturated and so is the result.
    #[inline]
    pub fn fire<const BACK: bool, const SATURATES: bool>(
        &mut self,
        set: Node,
        within: Node,
        relation: Relation,
    ) -> Node {
        if set == EMPTY || (!BACK && relation == IDENTITY) {
            return set;
        }
        let key = [set.0, within.0, if SATURATES { Operation::Fire } else { Operation::Apply }.with(relation.0)];
        self.forest.cache.get(key).unwrap_or_else(|| self.fire_anew::<BACK, SATURATES>(set, within, relation, key))
    }

    fn fire_anew<const BACK: bool, const SATURATES: bool>(
        &mut self,
        set: Node,
        within: Node,
        relation: Relation,
        key: [u32; 3],
    ) -> Node {
        if relation == IDENTITY {
            let common = self.forest.intersection(set, within);
            return if SATURATES { self.saturate::<BACK>(common, within) } else { common };
        } else if !self.forest.spend(self.forest.nodes.edges(set).len()) {
            return EMPTY;
        }
        let (level, mut draft) = (self.forest.nodes.level(set), self.draft());
        self.each_link::<BACK>(set, within, relation, |this, link, source| {
            let fired = this.fire::<BACK, SATURATES>(source, link.within, link.rest);
            draft.add(&mut this.forest, link.to, fired);
        });
        if SATURATES {
            self.close::<BACK>(level, within, &mut draft, &mut |_| {});
        }
        self.finish(level, draft, key)
    }

    /// Visits each link of a relation at the level of a set, with the set's child that it starts from.
    #[inline(always)]
    pub fn each_link<const BACK: bool>(
        &mut self,
        set: Node,
        within: Node,
        relation: Relation,
        mut visit: impl FnMut(&mut Self, Link, Node),
    ) {
        let is_touched = self.relations.top(relation) == self.forest.nodes.level(set);
        for place in self.forest.nodes.places(if BACK { within } else { set }) {
            let Edge { value, child } = self.forest.nodes.edge(place);
            for place in
                if is_touched { self.relations.successors(relation, value, child, &mut self.forest) } else { 0..1 }
            {
                let next =
                    if is_touched { self.relations.successor(place) } else { Successor { value, rest: relation } };
                let (link, source) = match BACK {
                    true => (
                        Link { from: next.value, to: value, rest: next.rest, within: child },
                        self.forest.nodes.child(set, next.value),
                    ),
                    false => (Link { from: value, to: next.value, rest: next.rest, within: EMPTY }, child),
                };
                visit(self, link, source);
            }
        }
    }

    /// Takes the steps of a level until they add nothing to a node whose children are saturated.
    #[inline(always)]
    pub fn close<const BACK: bool>(
        &mut self,
        level: u32,
        within: Node,
        draft: &mut Draft,
        log: &mut impl FnMut(Addition),
    ) {
        if draft.edges.is_empty() || self.steps[level as usize].is_empty() {
            return;
        }
        draft.links.clear();
        if BACK {
            for at in 0..self.steps[level as usize].len() {
                let (relation, step) = self.steps[level as usize][at];
                self.each_link::<BACK>(within, within, relation, |_, link, source| {
                    draft.links.extend((source != EMPTY).then_some((link, step)))
                });
            }
            draft.links.sort_by_key(|link| link.0.from);
        }
        draft.is_pending.clear();
        draft.is_pending.resize(draft.edges.len(), true);
        let (mut from, mut is_rising) = (0, true);
        while let Some(next) = draft.take_pending(from, &mut is_rising) {
            from = next;
            if !self.forest.spend(self.steps[level as usize].len()) {
                return;
            }
            if BACK {
                let mut at = draft.links.partition_point(|link| link.0.from < from);
                while let Some(&(link, step)) = draft.links.get(at).filter(|link| link.0.from == from) {
                    self.follow::<BACK>(step, link, draft.child(from), draft, log);
                    at += 1;
                }
                continue;
            }
            for at in 0..self.steps[level as usize].len() {
                let ((relation, step), source) = (self.steps[level as usize][at], draft.child(from));
                for place in self.relations.successors(relation, from, source, &mut self.forest) {
                    let Successor { value: to, rest } = self.relations.successor(place);
                    self.follow::<BACK>(step, Link { from, to, rest, within: EMPTY }, source, draft, log);
                }
            }
        }
    }

    #[inline(always)]
    fn follow<const BACK: bool>(
        &mut self,
        step: u32,
        link: Link,
        source: Node,
        draft: &mut Draft,
        log: &mut impl FnMut(Addition),
    ) {
        if BACK && draft.child(link.to) == link.within {
            return;
        }
        let added = self.fire::<BACK, true>(source, link.within, link.rest);
        let Some(at) = draft.add(&mut self.forest, link.to, added) else { return };
        log(Addition { step, link, source, added });
        if draft.is_pending.len() < draft.edges.len() {
            draft.is_pending.insert(at, false);
        }
        draft.is_pending[at] = true;
    }
}
