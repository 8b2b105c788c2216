//! Symbolic values: scalars, and references that may each have several targets.

use std::rc::Rc;

use super::Frame;
use crate::frontend::enterprise::draft::{BLANK, negate};
use crate::frontend::enterprise::java::{ClassId, Node};
use crate::ir::{Expr, Op};

#[derive(Clone)]
pub struct Value<'a> {
    pub null: Expr,
    pub data: Data<'a>,
}

#[derive(Clone)]
pub enum Data<'a> {
    Scalar(Kind, Expr),
    /// Unless the value is null, exactly one of the conditions holds.
    Targets(Vec<(Expr, Target<'a>)>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    /// Modelled as a whole number.
    Decimal,
    Text,
    Enum(ClassId),
    /// The result of something that is not modelled.
    Opaque,
}

#[derive(Clone)]
pub enum Target<'a> {
    Object(usize),
    /// A managed entity: the row with this key.
    Row(ClassId, Vec<Expr>),
    Component(ClassId),
    /// A component whose type is not in the sources.
    External(&'a str),
    Class(&'a str, Option<ClassId>),
    /// A lambda or a method reference.
    Function(Node<'a>, Rc<Frame<'a>>),
    List(usize),
    Optional(Rc<Value<'a>>),
    /// Lombok's builder for an object.
    Builder(usize),
    /// An exception of a class that is not in the sources.
    Exception(&'a str),
    /// Using it is an error with this subject.
    Unmodelled(Rc<str>),
}

pub type CellId = usize;
/// Values, each with the condition under which it counts.
pub type Items<'a> = Vec<(Expr, Value<'a>)>;

pub struct Object<'a> {
    pub class: ClassId,
    pub fields: Vec<(&'a str, CellId)>,
    /// The row that it stands for, once it is persisted.
    pub row: CellId,
    pub lasting: bool,
}

#[derive(Clone)]
pub struct List<'a> {
    pub items: Items<'a>,
    pub born: Expr,
    pub is_set: bool,
    pub lasting: bool,
    /// The tables in the order of whose keys the items stand.
    pub tables: Vec<usize>,
    /// The managed entity and its field, if the list is an association.
    pub owner: Option<(ClassId, Vec<Expr>, &'a str)>,
}

impl<'a> Value<'a> {
    pub const NULL: Self = Self { null: Expr::TRUE, data: Data::Targets(Vec::new()) };

    pub fn scalar(kind: Kind, expr: Expr) -> Self {
        Self { null: Expr::FALSE, data: Data::Scalar(kind, expr) }
    }

    pub fn boolean(expr: Expr) -> Self {
        Self::scalar(Kind::Bool, expr)
    }

    pub fn int(expr: Expr) -> Self {
        Self::scalar(Kind::Int, expr)
    }

    pub fn of(target: Target<'a>) -> Self {
        Self { null: Expr::FALSE, data: Data::Targets(vec![(Expr::TRUE, target)]) }
    }

    pub fn optional(inner: Self) -> Self {
        Self::of(Target::Optional(Rc::new(inner)))
    }

    pub fn or_null(self, condition: Expr) -> Self {
        Self { null: condition.or(self.null), ..self }
    }

    pub fn kind(&self) -> Option<Kind> {
        match self.data {
            Data::Scalar(kind, _) => Some(kind),
            Data::Targets(_) => None,
        }
    }

    pub fn targets(&self) -> &[(Expr, Target<'a>)] {
        match &self.data {
            Data::Targets(targets) => targets,
            Data::Scalar(..) => &[],
        }
    }

    /// The scalar, whatever its kind.
    pub fn expr(&self) -> Expr {
        match &self.data {
            Data::Scalar(_, expr) => expr.clone(),
            Data::Targets(_) => BLANK,
        }
    }

    /// The scalar as a condition. Many databases keep truth values as numbers.
    pub fn truth(&self) -> Expr {
        match &self.data {
            Data::Scalar(Kind::Bool, expr) => expr.clone(),
            _ => self.expr().with(Op::Ne, 0),
        }
    }

    /// Not null, and true.
    pub fn is_true(&self) -> Expr {
        negate(&self.null).and(self.truth())
    }
}

pub fn same_key(first: &[Expr], second: &[Expr]) -> Expr {
    Expr::all(first.iter().zip(second).map(|(a, b)| equal(a.clone(), b.clone())))
}

pub fn equal(first: Expr, second: Expr) -> Expr {
    if first == second { Expr::TRUE } else { first.equals(second) }
}
