//! Expressions. The constructors fold constants, so build with them and not with the variants.

use std::sync::Arc;

use super::{ActionId, DefinitionId, EventId, LocalId, Op, Range, TableId, TypeId, VarId};

/// `And`, `Or` and `Ite` evaluate from the left and no further than needed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Bool(bool),
    Int(i64),
    /// An integer that is shown by its name in an enumeration.
    Symbol(TypeId, i64),
    Read(VarId, Arc<[Expr]>),
    Lookup(TableId, Arc<[Expr]>),
    Local(LocalId),
    Call(DefinitionId, Arc<[Expr]>),
    Not(Arc<Expr>),
    And(Arc<[Expr]>),
    Or(Arc<[Expr]>),
    Binary(Op, Arc<[Expr; 2]>),
    Ite(Arc<[Expr; 3]>),
    /// Over the type of the local.
    Quantified(Quantifier, LocalId, Arc<Expr>),
    /// In properties only: the last step was this event.
    Event(EventId),
    /// In properties only: some instance of the action, which is an ordinary one, is enabled.
    Enabled(ActionId),
    /// In properties only: no ordinary action is enabled.
    Ended,
    /// In properties only, and put there by a pass: the run has gone past a fault or a bound.
    Beyond,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantifier {
    Forall,
    Exists,
    Count,
    Sum,
}

impl Quantifier {
    /// The quantifier written out, given its body for each value.
    pub fn combine(self, bodies: impl IntoIterator<Item = Expr>) -> Expr {
        match self {
            Self::Forall => Expr::all(bodies),
            Self::Exists => Expr::any(bodies),
            Self::Count => Expr::sum(bodies.into_iter().map(|body| Expr::ite(body, Expr::Int(1), Expr::Int(0)))),
            Self::Sum => Expr::sum(bodies),
        }
    }
}

impl Expr {
    pub const TRUE: Self = Self::Bool(true);
    pub const FALSE: Self = Self::Bool(false);

    pub fn as_constant(&self) -> Option<i64> {
        match *self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) | Self::Symbol(_, value) => Some(value),
            _ => None,
        }
    }

    /// The values of a list of indices or arguments, if all are constant.
    pub fn constants(items: &[Self]) -> Option<Vec<i64>> {
        items.iter().map(Self::as_constant).collect()
    }

    pub fn variable(variable: VarId) -> Self {
        Self::read(variable, [])
    }

    pub fn read(variable: VarId, indices: impl IntoIterator<Item = Self>) -> Self {
        Self::Read(variable, indices.into_iter().collect())
    }

    pub fn lookup(table: TableId, key: impl IntoIterator<Item = Self>) -> Self {
        Self::Lookup(table, key.into_iter().collect())
    }

    pub fn call(definition: DefinitionId, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::Call(definition, arguments.into_iter().collect())
    }

    pub fn all(items: impl IntoIterator<Item = Self>) -> Self {
        Self::junction(true, &mut items.into_iter())
    }

    pub fn any(items: impl IntoIterator<Item = Self>) -> Self {
        Self::junction(false, &mut items.into_iter())
    }

    /// Not generic, like the visitors below, because a copy for each caller slows the build down.
    fn junction(neutral: bool, items: &mut dyn Iterator<Item = Self>) -> Self {
        let mut kept: Vec<Self> = Vec::new();
        for item in items {
            match item {
                Self::Bool(value) if value == neutral => {}
                Self::Bool(_) => return item,
                Self::And(inner) if neutral => kept.extend(inner.iter().cloned()),
                Self::Or(inner) if !neutral => kept.extend(inner.iter().cloned()),
                _ => kept.push(item),
            }
        }
        match kept.len() {
            0 => Self::Bool(neutral),
            1 => kept.remove(0),
            _ if neutral => Self::And(kept.into()),
            _ => Self::Or(kept.into()),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    pub fn implies(self, other: Self) -> Self {
        (!self).or(other)
    }

    pub fn equals(self, other: Self) -> Self {
        Self::binary(Op::Eq, self, other)
    }

    pub fn differs(self, other: Self) -> Self {
        Self::binary(Op::Ne, self, other)
    }

    /// That it is in `allowed`, given that it is in `known`.
    pub fn is_within(&self, known: Range, allowed: Range) -> Self {
        let low = (known.low < allowed.low).then(|| self.clone().with(Op::Ge, allowed.low));
        let high = (known.high > allowed.high).then(|| self.clone().with(Op::Le, allowed.high));
        Self::all(low.into_iter().chain(high))
    }

    /// `self op constant`.
    pub fn with(self, op: Op, constant: i64) -> Self {
        Self::binary(op, self, Self::Int(constant))
    }

    pub fn binary(op: Op, left: Self, right: Self) -> Self {
        match (op, left.as_constant(), right.as_constant()) {
            (_, Some(a), Some(b)) if let Some(value) = op.apply(a, b) => {
                if op.is_comparison() {
                    Self::Bool(value != 0)
                } else {
                    Self::Int(value)
                }
            }
            (Op::Add | Op::Sub, _, Some(0)) | (Op::Mul | Op::Div, _, Some(1)) => left,
            (Op::Add, Some(0), _) | (Op::Mul, Some(1), _) => right,
            (_, Some(_), None) if op.is_comparison() => Self::binary(op.mirrored(), right, left),
            (Op::Eq | Op::Ne, ..) if let Self::Bool(value) = right => {
                if value == (op == Op::Eq) {
                    left
                } else {
                    !left
                }
            }
            _ => Self::Binary(op, Arc::new([left, right])),
        }
    }

    /// Balanced, so that a long sum is not a deep one.
    pub fn sum(items: impl IntoIterator<Item = Self>) -> Self {
        let items = items.into_iter().filter(|item| *item != Self::Int(0));
        itertools::Itertools::tree_reduce(items, |left, right| Self::binary(Op::Add, left, right))
            .unwrap_or(Self::Int(0))
    }

    pub fn ite(condition: Self, then: Self, otherwise: Self) -> Self {
        match (condition, then, otherwise) {
            (Self::Bool(true), then, _) => then,
            (Self::Bool(false), _, otherwise) => otherwise,
            (condition, Self::Bool(true), otherwise) => condition.or(otherwise),
            (condition, Self::Bool(false), otherwise) => (!condition).and(otherwise),
            (condition, then, Self::Bool(true)) => condition.implies(then),
            (condition, then, Self::Bool(false)) => condition.and(then),
            (condition, then, otherwise) => Self::Ite(Arc::new([condition, then, otherwise])),
        }
    }

    pub fn quantified(quantifier: Quantifier, local: LocalId, body: Self) -> Self {
        match (quantifier, &body) {
            (Quantifier::Forall, Self::Bool(true)) | (Quantifier::Exists, Self::Bool(false)) => body,
            _ => Self::Quantified(quantifier, local, Arc::new(body)),
        }
    }

    /// The parts of a conjunction; any other expression is its only part.
    pub fn conjuncts(&self) -> &[Self] {
        match self {
            Self::And(items) => items,
            Self::Bool(true) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Read(_, items)
            | Self::Lookup(_, items)
            | Self::Call(_, items)
            | Self::And(items)
            | Self::Or(items) => items,
            Self::Not(inner) | Self::Quantified(_, _, inner) => std::slice::from_ref(inner),
            Self::Binary(_, operands) => &operands[..],
            Self::Ite(parts) => &parts[..],
            _ => &[],
        }
    }

    /// The same operation on changed children, folded again.
    pub fn map_children(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        self.map_children_with(&mut change)
    }

    fn map_children_with(&self, change: &mut dyn FnMut(&Self) -> Self) -> Self {
        match self {
            Self::Read(variable, indices) => Self::read(*variable, indices.iter().map(change)),
            Self::Lookup(table, key) => Self::lookup(*table, key.iter().map(change)),
            Self::Call(definition, arguments) => Self::call(*definition, arguments.iter().map(change)),
            Self::Not(inner) => !change(inner),
            Self::And(items) => Self::all(items.iter().map(change)),
            Self::Or(items) => Self::any(items.iter().map(change)),
            Self::Binary(op, operands) => Self::binary(*op, change(&operands[0]), change(&operands[1])),
            Self::Ite(parts) => match change(&parts[0]) {
                Self::Bool(holds) => change(&parts[if holds { 1 } else { 2 }]),
                condition => Self::ite(condition, change(&parts[1]), change(&parts[2])),
            },
            Self::Quantified(quantifier, local, body) => Self::quantified(*quantifier, *local, change(body)),
            _ => self.clone(),
        }
    }

    /// Replaces the outermost subexpressions for which `replacement` has an answer.
    pub fn replace(&self, replacement: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        replacement(self).unwrap_or_else(|| self.map_children(|child| child.replace(replacement)))
    }

    /// Puts `values` in the place of `locals`.
    pub fn substitute(&self, locals: &[LocalId], values: &[Self]) -> Self {
        self.replace(&mut |expr| match expr {
            Self::Local(local) => locals.iter().position(|known| known == local).map(|at| values[at].clone()),
            _ => None,
        })
    }

    /// Visits this expression and all inside it, but not the bodies of definitions.
    pub fn visit(&self, visitor: &mut dyn FnMut(&Self)) {
        visitor(self);
        self.children().iter().for_each(|child| child.visit(visitor));
    }

    /// Whether it asks for more than the values of a state.
    pub fn is_about_steps(&self) -> bool {
        self.contains(&|part| matches!(part, Self::Event(_) | Self::Enabled(_) | Self::Ended | Self::Beyond))
    }

    pub fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.contains(test))
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Bool(value) => Self::Bool(!value),
            Self::Not(inner) => Arc::unwrap_or_clone(inner),
            Self::Binary(op, operands) if let Some(negated) = op.negated() => Self::Binary(negated, operands),
            other => Self::Not(Arc::new(other)),
        }
    }
}
