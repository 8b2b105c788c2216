//! One tree for the expressions of every language.

use std::sync::Arc;

use super::value::{Step, Value};
use crate::ir::Op;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Constant(Value),
    /// As it is written, before its scope is known.
    Variable(Vec<Step>),
    Slot(usize),
    /// FEEL's `?`: the value that a unary test is about.
    Input,
    /// What a person or a service supplies.
    Fresh(Arc<Shape>),
    Apply(Function, Arc<[Term]>),
}

/// The languages differ in how they convert values, and in what null does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Feel,
    Juel,
    Script,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    Not(Dialect),
    And(Dialect),
    Or(Dialect),
    If(Dialect),
    Binary(Op, Dialect),
    Select(Step),
    /// The step of the first argument if that is a known string, and otherwise the second argument.
    Derived(Step),
    List,
    Context(Arc<[Arc<str>]>),
    /// The condition and the result of each rule, and then the result if none matches. With `true` it gives one result,
    /// and with `false` a list.
    Table(HitPolicy, bool),
    /// Its argument, which is declared to have this shape.
    Typed(Arc<Shape>),
}

/// The rules of the policies that order by output are sorted when they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HitPolicy {
    Unique,
    Any,
    First,
    Collect(Option<Aggregator>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregator {
    Sum,
    Min,
    Max,
    Count,
}

/// What is declared about an open value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    pub is_integer: bool,
    /// A condition on [`Term::Input`].
    pub allowed: Option<Term>,
}

/// An empty target with an empty variable passes on all variables.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub target: Vec<Step>,
    pub term: Term,
}

impl Shape {
    pub fn one_of(values: impl IntoIterator<Item = Value>) -> Self {
        let tests = values.into_iter().map(|value| Term::Input.with(Op::Eq, Dialect::Feel, value));
        Self { is_integer: false, allowed: Some(Term::apply(Function::Or(Dialect::Feel), tests)) }
    }

    pub fn natural() -> Self {
        Self { is_integer: true, allowed: Some(Term::Input.with(Op::Ge, Dialect::Feel, Value::number(0.0))) }
    }

    /// By the name of a type in DMN, XML Schema, Java or a form.
    pub fn of_type(name: &str) -> Self {
        match name.rsplit([':', '.']).next().unwrap_or(name).to_lowercase().as_str() {
            "boolean" | "checkbox" => Self::one_of([true, false].map(Value::Bool)),
            "int" | "integer" | "long" | "short" => Self { is_integer: true, allowed: None },
            _ => Self::default(),
        }
    }

    pub fn of_step(step: Option<&Step>) -> Self {
        match step {
            Some(Step::Size) => Self::natural(),
            Some(Step::Test(..)) => Self::of_type("boolean"),
            _ => Self::default(),
        }
    }
}

impl Term {
    pub const UNKNOWN: Self = Self::Constant(Value::Unknown);
    pub const TRUE: Self = Self::Constant(Value::Bool(true));
    pub const NULL: Self = Self::Constant(Value::Null);

    pub fn variable(name: &str) -> Self {
        Self::Variable(vec![Step::Field(name.into())])
    }

    pub fn number(number: f64) -> Self {
        Self::Constant(Value::number(number))
    }

    pub fn fresh() -> Self {
        Self::Fresh(Arc::default())
    }

    pub fn apply(function: Function, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::Apply(function, arguments.into_iter().collect())
    }

    pub fn binary(op: Op, dialect: Dialect, left: Self, right: Self) -> Self {
        Self::apply(Function::Binary(op, dialect), [left, right])
    }

    pub fn with(self, op: Op, dialect: Dialect, constant: Value) -> Self {
        Self::binary(op, dialect, self, Self::Constant(constant))
    }

    pub fn negative(self, dialect: Dialect) -> Self {
        match self.as_exact() {
            Some(number) => Self::number(-number),
            None => Self::binary(Op::Sub, dialect, Self::number(0.0), self),
        }
    }

    pub fn as_exact(&self) -> Option<f64> {
        if let Self::Constant(value) = self { value.as_exact() } else { None }
    }

    pub fn as_text(&self) -> Option<&Arc<str>> {
        if let Self::Constant(Value::Text(text)) = self { Some(text) } else { None }
    }

    pub fn arguments(&self) -> &[Self] {
        if let Self::Apply(_, arguments) = self { arguments } else { &[] }
    }

    pub fn visit(&self, visitor: &mut dyn FnMut(&Self)) {
        visitor(self);
        self.arguments().iter().for_each(|argument| argument.visit(visitor));
    }

    pub fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.arguments().iter().any(|argument| argument.contains(test))
    }

    /// The number of its nodes, counted no further than one past `most`, since parts may be shared.
    pub fn size(&self, most: usize) -> usize {
        let mut size = 1;
        for argument in self.arguments() {
            if size > most {
                break;
            }
            size += argument.size(most - size);
        }
        size
    }

    /// Replaces the leaves for which `replacement` has an answer.
    pub fn replace(&self, replacement: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        match self {
            Self::Apply(Function::Select(step), inner) => inner[0].replace(replacement).select(step),
            Self::Apply(function, arguments) => {
                Self::apply(function.clone(), arguments.iter().map(|argument| argument.replace(replacement)))
            }
            _ => replacement(self).unwrap_or_else(|| self.clone()),
        }
    }

    /// A condition on [`Self::Input`] as one on `input`.
    pub fn about(&self, input: &Self) -> Self {
        self.replace(&mut |leaf| (*leaf == Self::Input).then(|| input.clone()))
    }

    pub fn select(self, step: &Step) -> Self {
        match (self, step) {
            (Self::Variable(mut steps), _) => {
                steps.push(step.clone());
                Self::Variable(steps)
            }
            (Self::Constant(value), _) => Self::Constant(value.select(step)),
            (Self::Fresh(_), _) => Self::Fresh(Arc::new(Shape::of_step(Some(step)))),
            (Self::Apply(Function::Typed(_), inner), _) => inner[0].clone().select(step),
            (Self::Apply(Function::List, items), Step::Size) => Self::number(items.len() as f64),
            (Self::Apply(Function::Context(keys), values), Step::Field(name))
                if let Some(at) = keys.iter().position(|key| key == name) =>
            {
                values[at].clone()
            }
            (Self::Apply(function @ Function::If(_), parts), _) => {
                Self::apply(function, [parts[0].clone(), parts[1].clone().select(step), parts[2].clone().select(step)])
            }
            (other, _) => Self::apply(Function::Select(step.clone()), [other]),
        }
    }

    pub fn select_all(self, steps: &[Step]) -> Self {
        steps.iter().fold(self, Self::select)
    }

    /// The terms of which it gives one unchanged.
    pub fn alternatives(&self) -> Vec<Self> {
        let of = |terms: &mut dyn Iterator<Item = &Self>| terms.flat_map(Self::alternatives).collect();
        match self {
            Self::Apply(Function::If(_) | Function::Derived(_), parts) => of(&mut parts[1..].iter()),
            Self::Apply(Function::Typed(_), inner) => inner[0].alternatives(),
            Self::Apply(Function::Table(_, true), parts) => {
                of(&mut parts.iter().skip(1).step_by(2).chain(parts.last()))
            }
            Self::Apply(Function::Select(step), inner) => {
                let parts = inner[0].alternatives().into_iter().map(|it| it.select(step));
                parts
                    .flat_map(|it| {
                        if matches!(it, Self::Apply(Function::Select(_), _)) { vec![it] } else { it.alternatives() }
                    })
                    .collect()
            }
            _ => vec![self.clone()],
        }
    }
}
