//! A `.polis` file as it was written.

use crate::property::{Declaration, Name, Term};
use crate::source::Span;

#[derive(Default)]
pub struct File {
    pub params: Vec<(Name, Term)>,
    pub ints: Vec<[Term; 2]>,
    pub spaces: Vec<SpaceDefinition>,
    pub rules: Vec<RuleDefinition>,
    pub final_when: Vec<Term>,
    pub properties: Vec<Declaration>,
}

pub struct SpaceDefinition {
    pub name: Name,
    pub limit: Option<Term>,
    pub summands: Vec<Summand>,
}

pub enum Summand {
    Space(Name),
    Items(Vec<Item>),
}

pub struct RuleDefinition {
    pub name: Name,
    pub pre: Vec<Item>,
    pub computation: Vec<(Name, Term)>,
    pub post: Vec<Item>,
    pub functions: Vec<Function>,
}

#[derive(Clone)]
pub struct Function {
    pub name: Name,
    pub params: Vec<Name>,
    pub body: Term,
}

pub struct Item {
    pub kind: ItemKind,
    pub span: Span,
}

pub enum ItemKind {
    Tuple { tuple: Tuple, read: bool, up: bool },
    Ask(Term),
    Create(Name, Vec<Tuple>),
}

pub struct Tuple {
    pub kind: TupleKind,
    pub span: Span,
}

pub enum TupleKind {
    Data(String, Vec<Term>),
    /// Without a label for `(_: RULE)`.
    Program(Option<Label>, Name),
}

/// What stands before the colon of a program tuple.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Id(String),
    Invariant,
}

pub fn is_wildcard(term: &Term) -> bool {
    term.as_name().is_some_and(|name| name.text == "_")
}

/// A text as the notation writes it.
pub fn quote(text: &str) -> String {
    format!("{text:?}")
}
