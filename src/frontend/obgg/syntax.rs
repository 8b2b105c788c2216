//! A graph grammar as it was written.

use crate::property::{Declaration, Name, Term, TermKind};
use crate::source::Span;

#[derive(Default)]
pub struct Grammar {
    pub parameters: Vec<(Name, Term)>,
    pub enumerations: Vec<(Name, Vec<Name>)>,
    pub aliases: Vec<(Name, Type)>,
    pub definitions: Vec<Definition>,
    pub entities: Vec<Entity>,
    pub inits: Vec<(Span, Vec<Statement>)>,
    pub properties: Vec<Declaration>,
}

/// A function, or a named condition.
#[derive(Clone)]
pub struct Definition {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: Term,
}

pub struct Entity {
    pub name: Name,
    pub limit: Option<Term>,
    pub may_crash: Option<Span>,
    pub may_restart: bool,
    pub attributes: Vec<Attribute>,
    pub messages: Vec<Message>,
    pub definitions: Vec<Definition>,
    pub rules: Vec<Rule>,
}

pub struct Attribute {
    pub name: Name,
    pub ty: Type,
    pub initial: Option<Term>,
    pub durable: Option<Span>,
}

pub struct Type {
    pub span: Span,
    pub is_set: bool,
    pub element: Scalar,
    pub dimensions: Vec<Scalar>,
}

pub enum Scalar {
    Bool,
    Range(Box<[Term; 2]>),
    Named(Name),
}

pub struct Message {
    pub name: Name,
    pub arguments: Vec<(Name, Type)>,
    pub lossy: bool,
    pub duplicating: bool,
    pub ordered: bool,
}

pub struct Rule {
    pub name: Name,
    pub message: Option<Name>,
    /// Without a list, the message's own names hold.
    pub arguments: Option<Vec<Name>>,
    pub guard: Option<Term>,
    pub body: Vec<Statement>,
}

pub struct Statement {
    pub span: Span,
    pub kind: StatementKind,
}

pub enum StatementKind {
    Assign { target: Term, value: Term },
    Send(Send),
    Let { name: Name, indices: Vec<Term>, value: Term },
    Var { name: Name, ty: Option<Type>, value: Option<Term> },
    Choose { name: Name, domain: Domain, condition: Option<Term> },
    Either(Vec<Vec<Statement>>),
    If { branches: Vec<(Term, Vec<Statement>)>, otherwise: Vec<Statement> },
    For { variable: Name, domain: Domain, body: Vec<Statement> },
    Assert(Term),
}

pub struct Send {
    pub message: Name,
    pub arguments: Vec<(Option<Name>, Term)>,
    pub to: Term,
    /// `to` is a set.
    pub is_broadcast: bool,
}

/// What a loop or a choice runs over.
pub enum Domain {
    Bool,
    Range(Box<[Term; 2]>),
    Set(Term),
}

/// `new Entity(attribute: value, ...)`.
pub struct Creation<'a> {
    pub entity: &'a Name,
    pub settings: Vec<(&'a Name, &'a Term)>,
}

impl<'a> Creation<'a> {
    pub fn of(term: &'a Term) -> Option<Self> {
        let TermKind::New(entity, settings) = &term.kind else { return None };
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
                || entity.rules.iter().any(|rule| Statement::sends(&rule.body) > rule.message.is_some().into())
        })
    }

    /// Whether the size of an attribute or of a message may depend on a number of objects.
    pub fn may_index_by_objects(&self) -> bool {
        let attributes = self.entities.iter().flat_map(|entity| &entity.attributes).map(|attribute| &attribute.ty);
        let messages = self.entities.iter().flat_map(|entity| &entity.messages);
        let named = messages.flat_map(|message| &message.arguments).chain(&self.aliases).map(|named| &named.1);
        let mut indices =
            attributes.chain(named).flat_map(|ty| ty.dimensions.iter().chain(ty.is_set.then_some(&ty.element)));
        indices.any(|index| matches!(index, Scalar::Named(_)))
    }
}

impl Statement {
    /// The most sends in one run of a block. A loop counts as two rounds.
    fn sends(block: &[Self]) -> u8 {
        let sends = |statement: &Self| match &statement.kind {
            StatementKind::Send(send) => 1 + u8::from(send.is_broadcast),
            StatementKind::For { body, .. } => Self::sends(body).saturating_mul(2),
            _ => statement.blocks().into_iter().map(Self::sends).max().unwrap_or(0),
        };
        block.iter().map(sends).fold(0, u8::saturating_add)
    }

    fn blocks(&self) -> Vec<&[Self]> {
        match &self.kind {
            StatementKind::If { branches, otherwise } => {
                branches.iter().map(|branch| &branch.1).chain([otherwise]).map(Vec::as_slice).collect()
            }
            StatementKind::Either(blocks) => blocks.iter().map(Vec::as_slice).collect(),
            StatementKind::For { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    /// Visits every statement of a block, at any depth.
    pub fn visit_all<'a>(block: &'a [Self], visitor: &mut dyn FnMut(&'a Self)) {
        for statement in block {
            visitor(statement);
            statement.blocks().into_iter().for_each(|inner| Self::visit_all(inner, visitor));
        }
    }

    /// The terms in whose place a `new` may stand.
    pub fn values(&self) -> Vec<&Term> {
        match &self.kind {
            StatementKind::Assign { value, .. }
            | StatementKind::Let { value, .. }
            | StatementKind::Var { value: Some(value), .. } => vec![value],
            StatementKind::Send(send) => send.arguments.iter().map(|argument| &argument.1).chain([&send.to]).collect(),
            _ => Vec::new(),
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
