//! A net with its pages flattened. Place `n` is variable `n` of the system, and transition `n` is action `n`.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::ir::{Expr, Op, VarId};
use crate::source::Span;

pub struct Net {
    pub name: String,
    pub origin: Span,
    pub places: Vec<Place>,
    pub transitions: Vec<Transition>,
    /// The tokens in each place.
    pub final_markings: Vec<Vec<i64>>,
}

/// What places and transitions have in common.
pub struct Node {
    pub id: String,
    /// The id, if the file gives no name.
    pub name: String,
    /// The name, followed by the id if the name alone could mean another node.
    pub label: String,
    pub origin: Span,
}

pub struct Place {
    pub node: Node,
    pub initial: i64,
    /// A transition that would exceed it is not enabled.
    pub capacity: Option<i64>,
}

pub struct Transition {
    pub node: Node,
    /// The weight for each place and kind.
    pub arcs: BTreeMap<(usize, ArcKind), i64>,
}

/// In the order in which they act on a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArcKind {
    /// Needs its weight in tokens, and leaves them there.
    Read,
    /// Needs fewer tokens than its weight.
    Inhibitor,
    Input,
    /// Empties the place.
    Reset,
    Output,
}

/// All that a transition asks of one place and does to it.
pub struct PlaceEffect {
    pub place: usize,
    pub least: i64,
    pub most: Option<i64>,
    pub resets: bool,
    /// Added to the tokens that were there or, after a reset, to none.
    pub change: i64,
}

impl PlaceEffect {
    pub fn allows(&self, tokens: i64) -> bool {
        self.least <= tokens && self.most.is_none_or(|most| tokens <= most)
    }

    pub fn after(&self, tokens: i64) -> i64 {
        if self.resets { self.change } else { tokens + self.change }
    }
}

pub fn tokens(place: usize) -> Expr {
    Expr::variable(VarId(place as u32))
}

impl Net {
    pub fn initial_marking(&self) -> Vec<i64> {
        self.places.iter().map(|place| place.initial).collect()
    }

    pub fn links(&self, transition: &Transition) -> Vec<PlaceEffect> {
        let places = transition.arcs.keys().map(|&(place, _)| place).dedup();
        places.map(|place| self.link(transition, place)).collect()
    }

    fn link(&self, transition: &Transition, place: usize) -> PlaceEffect {
        let weight = |kind| transition.arcs.get(&(place, kind)).copied();
        let (taken, given) = (weight(ArcKind::Input).unwrap_or(0), weight(ArcKind::Output).unwrap_or(0));
        let resets = weight(ArcKind::Reset).is_some();
        let change = if resets { given } else { given - taken };
        let room = match self.places[place].capacity {
            Some(capacity) if change > capacity => Some(-1),
            Some(capacity) if change > 0 && !resets => Some(capacity - change),
            _ => None,
        };
        let uninhibited = weight(ArcKind::Inhibitor).map(|weight| weight - 1);
        let least = taken.max(weight(ArcKind::Read).unwrap_or(0));
        PlaceEffect { place, least, most: room.into_iter().chain(uninhibited).min(), resets, change }
    }

    pub fn fireable(&self, transition: usize) -> Expr {
        Expr::all(self.links(&self.transitions[transition]).iter().flat_map(|link| {
            let enough = (link.least > 0).then(|| tokens(link.place).with(Op::Ge, link.least));
            enough.into_iter().chain(link.most.map(|most| tokens(link.place).with(Op::Le, most)))
        }))
    }

    /// `{ready, buffer: 3}`.
    pub fn show_marking(&self, marking: &[i64]) -> String {
        self.show_marked(&marking.iter().copied().enumerate().filter(|it| it.1 > 0).collect())
    }

    pub fn show_marked(&self, marked: &BTreeMap<usize, i64>) -> String {
        format!("{{{}}}", marked.iter().map(|(&place, &tokens)| self.show_tokens(place, tokens)).join(", "))
    }

    /// `put: {ready, free} -> {buffer: 2}`.
    pub fn show_transition(&self, transition: &Transition) -> String {
        let side = |wanted: ArcKind| {
            let arcs = transition.arcs.iter().filter(|((_, kind), _)| *kind == wanted);
            arcs.map(|(&(place, _), &weight)| self.show_tokens(place, weight)).join(", ")
        };
        let mut text =
            format!("{}: {{{}}} -> {{{}}}", transition.node.label, side(ArcKind::Input), side(ArcKind::Output));
        for (kind, words) in
            [(ArcKind::Read, "reads"), (ArcKind::Inhibitor, "inhibited by"), (ArcKind::Reset, "resets")]
        {
            let places = side(kind);
            if !places.is_empty() {
                text += &format!(", {words} {{{places}}}");
            }
        }
        text
    }

    fn show_tokens(&self, place: usize, tokens: i64) -> String {
        let label = &self.places[place].node.label;
        if tokens == 1 { label.clone() } else { format!("{label}: {tokens}") }
    }
}

impl Node {
    /// For generated models: the name where that is unambiguous, and otherwise the id.
    pub fn identifier(&self) -> &str {
        if self.label == self.name { &self.name } else { &self.id }
    }

    /// Gives nodes of one kind their labels.
    pub fn label_all(nodes: Vec<&mut Self>) {
        let mut uses: FxHashMap<String, usize> = FxHashMap::default();
        for word in nodes.iter().flat_map(|node| [&node.id, &node.name].into_iter().dedup()) {
            *uses.entry(word.clone()).or_default() += 1;
        }
        for node in nodes {
            let plain = node.name == node.id || uses[&node.name] == 1;
            node.label = if plain { node.name.clone() } else { format!("{} [{}]", node.name, node.id) };
        }
    }
}
