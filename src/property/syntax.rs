//! Expressions and formulas as they were written.

use std::sync::Arc;

use itertools::Itertools;

use crate::ir::{Op, Paths, Quantifier, Strength};
use crate::limits;
use crate::source::text::too_deep;
use crate::source::{Diagnostic, Fallible, Span};

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
    /// Written in backticks or outside a formula, so never one of the language's own words.
    pub literal: bool,
}

impl Name {
    /// Whether this is the language's own word, such as `final`.
    pub fn is_word(&self, word: &str) -> bool {
        !self.literal && self.text == word
    }
}

#[derive(Clone, Debug)]
pub struct Term {
    pub kind: TermKind,
    pub span: Span,
    file_text: Arc<str>,
    depth: usize,
    temporal: bool,
}

#[derive(Clone, Debug)]
pub enum TermKind {
    Int(i64),
    Bool(bool),
    /// `"text"`, also alone in parentheses.
    Text(String),
    Name(Name),
    Field(Box<Term>, Name),
    Index(Box<[Term; 2]>),
    Call(Name, Vec<Term>),
    /// `new Entity(a: b)`.
    New(Name, Vec<Term>),
    /// `{a, b}`.
    Set(Vec<Term>),
    /// `[a, b]`.
    List(Vec<Term>),
    /// `condition ? a : b`.
    Conditional(Box<[Term; 3]>),
    /// `(a, b)`, or `(a: b)`.
    Tuple(Vec<Term>),
    /// `a: b`, in a tuple or among arguments.
    Labelled(Box<[Term; 2]>),
    Prefix(Prefix, Box<Term>),
    Infix(Infix, Box<[Term; 2]>),
    /// A chain of `&&` or of `||`.
    Junction(Infix, Vec<Term>),
    Quantified(Box<Binder>, Box<Term>),
    /// `f in all C`.
    Within(Box<Term>, HowMany, Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    Minus,
    Not,
    Always,
    Eventually,
    Next,
    On(Paths),
    Absence,
    Universality,
    Existence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infix {
    Value(Op),
    /// `member in set`.
    In,
    And,
    Or,
    Implies,
    Iff,
    LeadsTo,
    Until,
    WeakUntil,
    Release,
    RespondsTo,
    Precedes,
    Before,
    After,
    Between,
    /// The `and` of `between Q and R`.
    ScopeAnd,
    /// The `until` of `after Q until R`.
    ScopeUntil,
}

#[derive(Clone, Debug)]
pub struct Binder {
    pub quantifier: Quantifier,
    pub variables: Vec<Name>,
    pub domain: Domain,
}

#[derive(Clone, Debug)]
pub enum Domain {
    Range(Box<[Term; 2]>),
    Named(Name),
    /// The front end works out the values from how the variable is used.
    Implied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HowMany {
    Some,
    All,
    One,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    Invariant,
    Reachable,
    Ltl,
    Ctl,
}

impl Logic {
    /// Those that an option of the command line gives, with its name.
    pub const OPTIONS: [(Self, &str); 3] = [(Self::Invariant, "invariant"), (Self::Ltl, "ltl"), (Self::Ctl, "ctl")];
}

#[derive(Clone, Debug)]
pub enum Declaration {
    Property(Logic, Name, Term),
    Fair(Strength, Vec<Name>),
    /// An expression whose value every step shows.
    Show(Term),
}

impl Declaration {
    pub fn body(&self) -> Option<&Term> {
        match self {
            Self::Property(_, _, body) | Self::Show(body) => Some(body),
            Self::Fair(..) => None,
        }
    }
}

impl TermKind {
    pub fn children(&self) -> &[Term] {
        match self {
            Self::Int(_) | Self::Bool(_) | Self::Text(_) | Self::Name(_) => &[],
            Self::Field(inner, _) | Self::Prefix(_, inner) | Self::Quantified(_, inner) | Self::Within(inner, ..) => {
                std::slice::from_ref(inner)
            }
            Self::Index(parts) | Self::Labelled(parts) | Self::Infix(_, parts) => &parts[..],
            Self::Conditional(parts) => &parts[..],
            Self::Call(_, items) | Self::New(_, items) | Self::Junction(_, items) => items,
            Self::Set(items) | Self::List(items) | Self::Tuple(items) => items,
        }
    }
}

impl Term {
    /// `file_text` is the whole text of the file that `span` is in.
    pub fn new(kind: TermKind, span: Span, file_text: &Arc<str>) -> Fallible<Self> {
        let depth = 1 + kind.children().iter().map(|child| child.depth).max().unwrap_or(0);
        if depth > limits::NESTING {
            return Err(too_deep(span));
        }
        let temporal = kind.children().iter().any(|child| child.temporal)
            || match &kind {
                TermKind::Prefix(prefix, _) => !matches!(prefix, Prefix::Minus | Prefix::Not),
                TermKind::Infix(infix, _) => {
                    !matches!(infix, Infix::Value(_) | Infix::In | Infix::Implies | Infix::Iff)
                }
                _ => false,
            };
        Ok(Self { kind, span, file_text: Arc::clone(file_text), depth, temporal })
    }

    pub fn integer(span: Span, file_text: &Arc<str>) -> Fallible<Self> {
        let value: i32 = file_text[span.range()].parse().map_err(|_| {
            Diagnostic::error("too-large", "this number is too large")
                .at(span)
                .help(format!("the largest is {}", i32::MAX))
        })?;
        Self::new(TermKind::Int(value.into()), span, file_text)
    }

    /// Whether a temporal operator or a pattern occurs in it.
    pub fn is_temporal(&self) -> bool {
        self.temporal
    }

    /// As it was written, on one line and without line comments.
    pub fn text(&self) -> String {
        let written = &self.file_text[self.span.range()];
        let code = written.split_inclusive('\n').map(|line| match line.split_once("//") {
            Some((code, _)) if line.ends_with('\n') && !code.contains(['"', '`']) => code,
            _ => line,
        });
        code.flat_map(str::split_whitespace).join(" ")
    }

    /// A name of the same file, as a term.
    pub fn naming(&self, name: &Name) -> Self {
        let (kind, file_text) = (TermKind::Name(name.clone()), Arc::clone(&self.file_text));
        Self { kind, span: name.span, file_text, depth: 1, temporal: false }
    }

    pub fn as_name(&self) -> Option<&Name> {
        match &self.kind {
            TermKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Visits this term and all inside it, except the bounds of quantifiers.
    pub fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Self)) {
        visitor(self);
        self.kind.children().iter().for_each(|child| child.visit(visitor));
    }
}

/// The text that a `string` of `common.pest` stands for.
pub fn unquote(quoted: &str) -> String {
    quoted[1..quoted.len() - 1].split("\\\\").map(|part| part.replace("\\\"", "\"")).join("\\")
}
