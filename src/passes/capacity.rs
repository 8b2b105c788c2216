//! How many messages can wait at one instance of a component, from what each step takes and sends.
//!
//! The weight of a message is the most that it and all that follows from it can put into one mailbox at a time. No
//! step raises the sum of the weights of the waiting messages, so the sum at the start is a bound.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fold::elements;
use super::ground::Grounder;
use crate::ir::{ComponentId, Expr, Interpreter, Multiset, Stmt, StmtKind, System, VarId};

/// What a block sends.
enum Sent {
    /// Copies of a message that is in one of these cells.
    Message(Vec<usize>, i64),
    All(Vec<Sent>),
    Either(Box<[Sent; 2]>),
}

impl Sent {
    fn of(system: &System, messages: &FxHashSet<VarId>, block: &[Stmt]) -> Self {
        let sent = block.iter().filter_map(|statement| match (&statement.kind, statement.as_addition()) {
            (StmtKind::If(_, then, otherwise), _) => {
                Some(Self::Either(Box::new([then, otherwise].map(|it| Self::of(system, messages, it)))))
            }
            (_, Some((variable, indices, copies @ 1..))) if messages.contains(&variable) => {
                Some(Self::Message(elements(system, variable, indices).iter().map(|it| it.1).collect(), copies))
            }
            _ => None,
        });
        Self::All(sent.collect())
    }

    fn weight(&self, weights: &FxHashMap<usize, i64>) -> i64 {
        match self {
            Self::Message(cells, copies) => copies * cells.iter().filter_map(|it| weights.get(it)).max().unwrap_or(&0),
            Self::All(parts) => parts.iter().map(|part| part.weight(weights)).sum(),
            Self::Either(parts) => parts[0].weight(weights).max(parts[1].weight(weights)),
        }
    }
}

pub struct MessageFlow<'a> {
    system: &'a System,
    /// For each step, the message that it takes before it sends any, and what it sends.
    steps: Vec<(Option<usize>, Sent)>,
}

impl<'a> MessageFlow<'a> {
    pub fn new(system: &'a System) -> Self {
        let messages: FxHashSet<VarId> = system.components.iter().flat_map(|it| it.messages.clone()).collect();
        let (grounder, interpreter) = (Grounder::new(system), Interpreter(system));
        let steps = interpreter.moves().take_while(|_| !messages.is_empty()).map(|step| {
            let effect = grounder.effect(&step);
            let is_about_messages = |kind: &StmtKind| matches!(kind, StmtKind::Assign(it, ..) if messages.contains(it));
            let first = effect.iter().find(|it| Stmt::any_in(std::slice::from_ref(it), is_about_messages));
            let taken = first
                .and_then(Stmt::as_addition)
                .filter(|it| it.2 < 0)
                .and_then(|(variable, indices, _)| system.cell(variable, &Expr::constants(indices)?));
            (taken, Sent::of(system, &messages, &effect))
        });
        Self { system, steps: steps.collect() }
    }

    /// The most messages at any instance, also within a step. Nothing if that may be more than `limit`.
    pub fn most_waiting(&self, component: ComponentId, limit: i64) -> Option<i64> {
        let (system, initial) = (self.system, self.system.initial_values());
        let sets = system[component].messages.iter().filter_map(|&it| Multiset::counted_by(system, it));
        let cells = sets.flat_map(|set| {
            let first = system[set.counts].offset;
            system[set.slot_of].entries.iter().map(move |(key, &slot)| (key[0], first + slot as usize))
        });
        let mut most = 0;
        for own in cells.into_group_map().into_values() {
            let weights = self.weights(&own, limit)?;
            most = most.max(weights.iter().map(|(&cell, weight)| initial[cell] * weight).sum());
        }
        (most <= limit).then_some(most)
    }

    fn weights(&self, mailbox: &[usize], limit: i64) -> Option<FxHashMap<usize, i64>> {
        let (mut weights, mut has_grown) = (mailbox.iter().map(|&cell| (cell, 1)).collect::<FxHashMap<_, _>>(), true);
        while std::mem::take(&mut has_grown) {
            for (taken, sent) in &self.steps {
                let weight = sent.weight(&weights);
                if weight > taken.and_then(|it| weights.get(&it).copied()).unwrap_or(0) {
                    weights.insert(taken.filter(|_| weight <= limit)?, weight);
                    has_grown = true;
                }
            }
        }
        Some(weights)
    }
}
