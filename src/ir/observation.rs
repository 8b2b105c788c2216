//! Values that only explain a run: the parts of an invariant, and what the user asks to see. No engine reads them.

use super::{Expr, Quantifier, TypeId};
use crate::source::Span;

/// A part of a condition as its author wrote it.
#[derive(Clone, Debug)]
pub struct Part {
    pub span: Span,
    pub kind: PartKind,
    pub value: Expr,
    /// The type of a value that has a name.
    pub ty: Option<TypeId>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PartKind {
    /// It has no parts.
    Atom,
    /// Its parts are its operands.
    Operation,
    Not,
    /// With the value of an operand that decides it: `true` for `||`.
    Junction(bool),
    Implication,
    /// Its parts are instances.
    Quantified(Quantifier),
    /// A quantifier's body for these values, which is its one part. Its own value is what it adds to the whole.
    Instance(Vec<(String, Expr)>),
}

/// An expression whose value is shown at each step.
#[derive(Clone, Debug)]
pub struct Observation {
    pub text: String,
    pub value: Observed,
    /// True where the model does not track it.
    pub undefined: Expr,
}

#[derive(Clone, Debug)]
pub enum Observed {
    /// With the type of a value that has a name.
    Single(Expr, Option<TypeId>),
    /// Each possible member, and whether it is one.
    Set(Vec<(Expr, Expr)>),
    List(Vec<Observed>),
}
