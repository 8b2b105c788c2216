//! Conditions and values over the cells of the store and the positions of threads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::function::Function;
use super::graph::{Point, Thread};
use super::store::Node;
use super::value::Value;
use crate::ir::Op;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Const(Value),
    Cell(Node),
    Apply(Function, Arc<[Term]>),
    At(Point),
    Idle(Thread),
    /// The thread of a scope is in its normal work, and not in a handler.
    Interruptible(Thread),
    /// Depends on parts of the process that are not built yet: an index into `Graph::late`.
    Late(usize),
    /// What the analysis leaves of a cell or a function.
    Table(Arc<Table>),
}

/// A result for each combination of values that some cells may have where the term stands.
#[derive(Debug, PartialEq)]
pub struct Table {
    pub cells: Vec<Node>,
    pub rows: BTreeMap<Vec<Value>, Value>,
}

impl Term {
    pub const TRUE: Self = Self::Const(Value::TRUE);
    pub const FALSE: Self = Self::Const(Value::FALSE);
    pub const UNSET: Self = Self::Const(Value::Unset);
    pub const UNKNOWN: Self = Self::Const(Value::Unknown);

    pub fn count(value: usize) -> Self {
        Self::Const(Value::count(value))
    }

    pub fn word(word: &str) -> Self {
        Self::Const(Value::Text(word.into()))
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let Self::Const(value) = self { Some(value) } else { None }
    }

    /// Folds constants.
    pub fn apply(function: Function, arguments: impl IntoIterator<Item = Self>) -> Self {
        let mut arguments: Vec<Self> = arguments.into_iter().collect();
        if matches!(function, Function::And | Function::Or) {
            let decisive = Self::Const(Value::Bool(function == Function::Or));
            let neutral = Self::Const(Value::Bool(function == Function::And));
            arguments.retain(|argument| *argument != neutral);
            if arguments.contains(&decisive) {
                return decisive;
            } else if arguments.len() <= 1 {
                return arguments.pop().unwrap_or(neutral);
            }
        }
        match (function, &arguments[..]) {
            (Function::IfElse, [Self::Const(condition), ..]) => {
                arguments.swap_remove(if *condition == Value::TRUE { 1 } else { 2 })
            }
            (Function::IfElse, [_, then, otherwise]) if then == otherwise => then.clone(),
            (Function::Not, [Self::Apply(Function::Not, inner)]) => inner[0].clone(),
            _ => match arguments.iter().map(|argument| argument.as_constant().cloned()).collect::<Option<Vec<_>>>() {
                Some(values) => Self::Const(function.apply(&values)),
                None => Self::Apply(function, arguments.into()),
            },
        }
    }

    pub fn through(self, function: Function) -> Self {
        Self::apply(function, [self])
    }

    pub fn numeric(self, op: Op, other: Self) -> Self {
        Self::apply(Function::Numeric(op), [self, other])
    }

    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::apply(Function::And, terms)
    }

    pub fn any(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::apply(Function::Or, terms)
    }

    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    pub fn if_else(self, then: Self, otherwise: Self) -> Self {
        Self::apply(Function::IfElse, [self, then, otherwise])
    }

    pub fn surely(self) -> Self {
        self.through(Function::Surely)
    }

    pub fn surely_not(self) -> Self {
        (!self).surely()
    }

    pub fn is(self, other: Self) -> Self {
        Self::apply(Function::Same, [self, other])
    }

    pub fn is_absent(&self) -> Self {
        self.clone().is(Self::Const(Value::Absent))
    }

    pub fn operands(&self) -> &[Self] {
        if let Self::Apply(_, arguments) = self { arguments } else { &[] }
    }

    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        self.operands().iter().for_each(|operand| operand.visit(visitor));
    }

    pub fn cells(&self) -> BTreeSet<Node> {
        let mut cells = BTreeSet::new();
        self.visit(&mut |term| match term {
            Self::Cell(cell) => cells.extend([cell]),
            Self::Table(table) => cells.extend(&table.cells),
            _ => {}
        });
        cells
    }

    /// Replaces the outermost terms for which `replacement` has an answer.
    pub fn replace(&self, replacement: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        replacement(self).unwrap_or_else(|| match self {
            Self::Apply(function, arguments) => {
                Self::apply(*function, arguments.iter().map(|argument| argument.replace(replacement)))
            }
            _ => self.clone(),
        })
    }

    /// The value of a term over cells alone.
    pub fn evaluate(&self, read: &impl Fn(Node) -> Value) -> Value {
        match self {
            Self::Const(value) => value.clone(),
            Self::Cell(cell) => read(*cell),
            Self::Apply(function, arguments) => {
                function.apply(&arguments.iter().map(|argument| argument.evaluate(read)).collect::<Vec<_>>())
            }
            _ => Value::Unknown,
        }
    }
}

impl std::ops::Not for Term {
    type Output = Self;

    fn not(self) -> Self {
        self.through(Function::Not)
    }
}

impl Node {
    pub fn read(self) -> Term {
        Term::Cell(self)
    }

    pub fn is_set(self) -> Term {
        !self.read().is(Term::UNSET)
    }

    pub fn holds(self, word: &str) -> Term {
        self.read().is(Term::word(word))
    }
}
