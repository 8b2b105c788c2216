//! What matters: everything on which a rollback, a flag or a property depends. The rest is dropped.

use rustc_hash::FxHashSet;

use crate::frontend::enterprise::draft::{Act, Draft, Slot, Source, Step};
use crate::ir::{Expr, LocalId};
use crate::source::Diagnostic;

#[derive(Clone, Default)]
pub struct Live {
    pub temps: FxHashSet<LocalId>,
    slots: FxHashSet<Slot>,
}

impl Live {
    pub fn has(&self, slot: Slot) -> bool {
        self.slots.contains(&slot)
    }

    pub fn keep(&mut self, slot: Slot) {
        self.slots.extend([slot, Slot::Present(slot.table())]);
        if let Slot::Value(column) = slot {
            self.slots.insert(Slot::Null(column));
        }
    }

    pub fn needs(&self, draft: &Draft, step: &Step) -> bool {
        match &step.act {
            Act::Let(local, _) => self.temps.contains(local),
            Act::Write { slot, .. } => self.has(draft.slots[slot.index()]),
            Act::Exhausted(table) => self.has(Slot::Present(*table)),
            Act::Abort | Act::Flag(_) | Act::Bound(_) => true,
            Act::Note(_) => false,
        }
    }

    /// Adds all that the draft's decisions, and what is kept already, depend on.
    pub fn close(&mut self, draft: &Draft) {
        let mut known = None;
        while known.replace(self.slots.len()) != Some(self.slots.len()) {
            for step in draft.transactions.iter().flat_map(|transaction| transaction.steps.iter().rev()) {
                if self.needs(draft, step) {
                    step.expressions().into_iter().for_each(|expr| self.keep_parts(draft, expr));
                }
            }
        }
    }

    fn keep_parts(&mut self, draft: &Draft, expr: &Expr) {
        expr.visit(&mut |part| match part {
            Expr::Local(local) => drop(self.temps.insert(*local)),
            Expr::Read(slot, _) => self.keep(draft.slots[slot.index()]),
            _ => {}
        });
    }

    /// An error for each value that matters and is not modelled.
    pub fn unknowns(&self, draft: &Draft) -> Vec<Diagnostic> {
        let mut reported = FxHashSet::default();
        let users = draft.steps().filter(|step| !matches!(step.act, Act::Let(..)) && self.needs(draft, step));
        let problems = users.filter_map(|step| {
            let unknown = draft.temp(step.expressions().into_iter().find_map(|expr| draft.taint(expr))?);
            let Source::Unknown(span) = unknown.source else { return None };
            let message = format!("the value of `{}` is not modelled, but it matters", unknown.name);
            let reason = match step.act {
                Act::Write { .. } => "this write depends on it, and something depends on what is written",
                _ => "whether this happens depends on it",
            };
            let help = "pass it in as an argument, or compute it in a component with a hand-written model (`models`)";
            let problem = Diagnostic::error("unsupported", message).at(span).related(step.span, reason).help(help);
            reported.insert(span).then_some(problem)
        });
        problems.collect()
    }
}
