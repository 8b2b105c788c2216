//! A graph grammar as it was written.

use crate::property::{Declaration, Name, Term, TermKind};
use crate::source::Span;

#[derive(Default)]
pub struct Grammar {
    pub parameters: Vec<(Name, Term)>,
    pub enumerations: Vec<(Name, Vec<Name>)>,
    pub entities: Vec<Entity>,
    pub inits: Vec<(Span, Vec<Statement>)>,
    pub properties: Vec<Declaration>,
}

pub struct Entity {
    pub name: Name,
    pub limit: Option<Term>,
    pub may_crash: Option<Span>,
    pub attributes: Vec<(Field, Option<Term>)>,
    pub messages: Vec<Message>,
    pub rules: Vec<Rule>,
}

/// An attribute, or an argument of a message.
pub struct Field {
    pub name: Name,
    pub ty: Type,
    pub dimensions: Vec<[Term; 2]>,
}

pub enum Type {
    Bool,
    Range(Box<[Term; 2]>),
    Named(Name),
}

pub struct Message {
    pub name: Name,
    pub arguments: Vec<Field>,
    pub lossy: bool,
    pub duplicating: bool,
}

pub struct Rule {
    pub name: Name,
    pub message: Name,
    pub arguments: Vec<Name>,
    pub guard: Option<Term>,
    pub body: Vec<Statement>,
}

pub struct Statement {
    pub span: Span,
    pub kind: StatementKind,
}

pub enum StatementKind {
    Assign { target: Term, value: Term },
    Send { message: Name, arguments: Vec<Term>, to: Term },
    Let { name: Name, indices: Vec<Term>, value: Term },
    If { branches: Vec<(Term, Vec<Statement>)>, otherwise: Vec<Statement> },
    For { variable: Name, range: Box<[Term; 2]>, body: Vec<Statement> },
    Assert(Term),
}

/// `new Entity(attribute: value, ...)`, which is the only call that the notation has.
pub struct Creation<'a> {
    pub entity: &'a Name,
    pub settings: Vec<(&'a Name, &'a Term)>,
}

impl<'a> Creation<'a> {
    pub fn of(term: &'a Term) -> Option<Self> {
        let TermKind::Call(entity, settings) = &term.kind else { return None };
        let settings = settings.iter().filter_map(|setting| match setting.kind.children() {
            [attribute, value] => Some((attribute.as_name()?, value)),
            _ => None,
        });
        Some(Self { entity, settings: settings.collect() })
    }
}

impl Grammar {
    /// Whether some step might leave more messages than it takes.
    pub fn multiplies_messages(&self) -> bool {
        self.entities.iter().any(|entity| {
            entity.messages.iter().any(|message| message.duplicating)
                || entity.rules.iter().any(|rule| Statement::sends(&rule.body) > 1)
        })
    }
}

impl Statement {
    /// The most sends in one run of a block. A loop counts as two rounds.
    fn sends(block: &[Self]) -> u8 {
        let sends = |statement: &Self| match &statement.kind {
            StatementKind::Send { .. } => 1,
            StatementKind::If { branches, otherwise } => {
                branches.iter().map(|(_, body)| Self::sends(body)).fold(Self::sends(otherwise), u8::max)
            }
            StatementKind::For { body, .. } => Self::sends(body).saturating_mul(2),
            StatementKind::Assign { .. } | StatementKind::Let { .. } | StatementKind::Assert(_) => 0,
        };
        block.iter().map(sends).fold(0, u8::saturating_add)
    }

    /// Visits every value that a block computes, with all the terms inside it.
    pub fn visit_values<'a>(block: &'a [Self], visitor: &mut impl FnMut(&'a Term)) {
        for statement in block {
            match &statement.kind {
                StatementKind::Assign { value, .. } | StatementKind::Let { value, .. } => value.visit(visitor),
                StatementKind::Send { arguments, to, .. } => {
                    arguments.iter().chain([to]).for_each(|value| value.visit(visitor));
                }
                StatementKind::If { branches, otherwise } => {
                    branches.iter().for_each(|(_, body)| Self::visit_values(body, visitor));
                    Self::visit_values(otherwise, visitor);
                }
                StatementKind::For { body, .. } => Self::visit_values(body, visitor),
                StatementKind::Assert(_) => {}
            }
        }
    }
}

/// `base[i][j]` as its base and its indices.
pub fn split_indices(mut term: &Term) -> (&Term, Vec<&Term>) {
    let mut indices = Vec::new();
    while let TermKind::Index(parts) = &term.kind {
        indices.insert(0, &parts[1]);
        term = &parts[0];
    }
    (term, indices)
}
