//! The statements of an action's effect, which runs atomically and deterministically.

use std::sync::Arc;

use super::{BoundId, Expr, FlagId, LocalId, NoteId, Op, VarId};
use crate::source::Span;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stmt {
    pub origin: Span,
    pub kind: StmtKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StmtKind {
    Assign(VarId, Vec<Expr>, Expr),
    /// Sets a local, for the first time or again. Parameters and loop variables are never set.
    Let(LocalId, Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// Once for each value of the local's type, from the lowest.
    For(LocalId, Vec<Stmt>),
    /// Unless the condition holds, the step fails here. It counts as enabled, but has no successor state.
    Check(Expr, Failure),
    /// Discards the effect: the instance is not enabled.
    Abort,
    /// Violates the property that watches this flag, even if the step then aborts.
    Flag(FlagId),
    /// Changes nothing. Replay records the values, for the front end to read when it lifts a run.
    Note(NoteId, Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A defect of the design. The value, if any, is shown after the message.
    Fault(FaultKind, Arc<str>, Option<Expr>),
    Bound(BoundId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Assertion,
    Range,
    Index,
    Division,
}

impl Failure {
    pub fn fault(kind: FaultKind, message: impl Into<Arc<str>>) -> Self {
        Self::Fault(kind, message.into(), None)
    }
}

impl Stmt {
    pub fn assign(origin: Span, variable: VarId, indices: impl IntoIterator<Item = Expr>, value: Expr) -> Self {
        Self { origin, kind: StmtKind::Assign(variable, indices.into_iter().collect(), value) }
    }

    /// Adds a constant, which may be negative.
    pub fn add(origin: Span, variable: VarId, indices: impl IntoIterator<Item = Expr>, amount: i64) -> Self {
        let indices: Vec<Expr> = indices.into_iter().collect();
        let value =
            Expr::read(variable, indices.clone()).with(if amount < 0 { Op::Sub } else { Op::Add }, amount.abs());
        Self::assign(origin, variable, indices, value)
    }

    /// The variable, the indices and the amount, if the statement only adds a constant.
    pub fn as_addition(&self) -> Option<(VarId, &[Expr], i64)> {
        let StmtKind::Assign(variable, indices, Expr::Binary(op @ (Op::Add | Op::Sub), operands)) = &self.kind else {
            return None;
        };
        let amount = operands[1].as_constant().filter(|_| operands[0] == Expr::read(*variable, indices.clone()))?;
        Some((*variable, indices, if *op == Op::Add { amount } else { -amount }))
    }

    pub fn set(origin: Span, local: LocalId, value: Expr) -> Self {
        Self { origin, kind: StmtKind::Let(local, value) }
    }

    pub fn branch(origin: Span, condition: Expr, then: Vec<Self>, otherwise: Vec<Self>) -> Self {
        Self { origin, kind: StmtKind::If(condition, then, otherwise) }
    }

    pub fn when(origin: Span, condition: Expr, then: Vec<Self>) -> Self {
        Self::branch(origin, condition, then, Vec::new())
    }

    /// [`Self::when`], without a test of a constant and without an empty branch.
    pub fn if_any(origin: Span, condition: Expr, then: Vec<Self>) -> Vec<Self> {
        match condition {
            Expr::Bool(true) => then,
            _ if condition == Expr::FALSE || then.is_empty() => Vec::new(),
            _ => vec![Self::when(origin, condition, then)],
        }
    }

    pub fn each(origin: Span, local: LocalId, body: Vec<Self>) -> Self {
        Self { origin, kind: StmtKind::For(local, body) }
    }

    pub fn check(origin: Span, condition: Expr, failure: Failure) -> Self {
        Self { origin, kind: StmtKind::Check(condition, failure) }
    }

    pub fn abort(origin: Span) -> Self {
        Self { origin, kind: StmtKind::Abort }
    }

    pub fn flag(origin: Span, flag: FlagId) -> Self {
        Self { origin, kind: StmtKind::Flag(flag) }
    }

    pub fn note(origin: Span, note: NoteId, values: impl IntoIterator<Item = Expr>) -> Self {
        Self { origin, kind: StmtKind::Note(note, values.into_iter().collect()) }
    }

    /// The expressions that this statement itself evaluates, in order.
    pub fn expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            StmtKind::Assign(_, indices, value) => indices.iter().chain([value]).collect(),
            StmtKind::Let(_, value) | StmtKind::If(value, ..) | StmtKind::Check(value, _) => vec![value],
            StmtKind::Note(_, values) => values.iter().collect(),
            StmtKind::For(..) | StmtKind::Abort | StmtKind::Flag(_) => Vec::new(),
        }
    }

    /// Visits every statement of a block, at any depth.
    pub fn visit_all<'a>(block: &'a [Self], visitor: &mut dyn FnMut(&'a Self)) {
        for statement in block {
            visitor(statement);
            match &statement.kind {
                StmtKind::If(_, then, otherwise) => {
                    Self::visit_all(then, visitor);
                    Self::visit_all(otherwise, visitor);
                }
                StmtKind::For(_, body) => Self::visit_all(body, visitor),
                _ => {}
            }
        }
    }

    pub fn any_in(block: &[Self], test: impl Fn(&StmtKind) -> bool) -> bool {
        let mut found = false;
        Self::visit_all(block, &mut |statement| found |= test(&statement.kind));
        found
    }

    /// A block with each simple statement replaced by those that `rewrite` gives for it.
    pub fn rewrite_all(block: &[Self], rewrite: &mut dyn FnMut(&Self) -> Vec<Self>) -> Vec<Self> {
        let rewritten = block.iter().flat_map(|statement| match &statement.kind {
            StmtKind::If(condition, then, otherwise) => {
                let (then, otherwise) = (Self::rewrite_all(then, rewrite), Self::rewrite_all(otherwise, rewrite));
                let needed = !(then.is_empty() && otherwise.is_empty());
                Vec::from_iter(needed.then(|| Self::branch(statement.origin, condition.clone(), then, otherwise)))
            }
            StmtKind::For(local, body) => {
                let body = Self::rewrite_all(body, rewrite);
                Vec::from_iter((!body.is_empty()).then(|| Self::each(statement.origin, *local, body)))
            }
            _ => rewrite(statement),
        });
        rewritten.collect()
    }
}
