//! From text to the syntax tree.

use std::sync::Arc;

use pest::iterators::Pair;

use super::syntax::{self, Entity, Field, Grammar, Message, Statement, StatementKind, Type};
use crate::ir::Quantifier;
use crate::limits;
use crate::property::precedence::{Piece, group};
use crate::property::{Binder, Domain, Infix, Name, Prefix, Term, TermKind, parse_declaration};
use crate::source::text::{Excerpt, too_deep};
use crate::source::{Diagnostic, Fallible, FileId, Span};

#[derive(pest_derive::Parser)]
#[grammar = "grammars/common.pest"]
#[grammar = "grammars/obgg.pest"]
struct Parser;

/// A malformed property goes to `problems`, and does not hide the rest.
pub fn parse(file: FileId, text: &Arc<str>, problems: &mut Vec<Diagnostic>) -> Fallible<Grammar> {
    let builder = Builder { excerpt: Excerpt::whole(file, text), text };
    let mut grammar = Grammar::default();
    for pair in builder.excerpt.parse::<Parser, _>(Rule::file, expected)?.into_inner() {
        let node = builder.node(pair);
        match node.pair.as_rule() {
            Rule::parameter => grammar.parameters.push((node.name()?, node.expression()?)),
            Rule::enumeration => grammar.enumerations.push((node.name()?, node.names().skip(1).collect())),
            Rule::entity => grammar.entities.push(node.entity()?),
            Rule::init => grammar.inits.push((node.one(Rule::init_word)?.span(), node.block()?)),
            Rule::embedded_property => match parse_declaration(builder.excerpt.part(&node.pair), text) {
                Ok(declaration) => grammar.properties.push(declaration),
                Err(problem) => problems.push(problem),
            },
            _ => {}
        }
    }
    Ok(grammar)
}

fn expected(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::semicolon => "`;`",
        Rule::colon => "`:`",
        Rule::comma => "`,`",
        Rule::dots => "`..`",
        Rule::equals => "`=`",
        Rule::open_brace | Rule::block => "`{`",
        Rule::close_brace => "`}`",
        Rule::close_paren => "`)`",
        Rule::close_bracket => "`]`",
        Rule::on_word => "`on`",
        Rule::in_word => "`in`",
        Rule::to_word => "`to`",
        Rule::when_word => "`when`",
        Rule::crash_word => "`crash`",
        Rule::message_word => "`message`",
        Rule::attr_word => "`attr`",
        Rule::rule_word => "`rule`",
        Rule::send_word => "a statement",
        Rule::bool_word => "a type",
        Rule::infix => "an operator",
        Rule::name => "a name",
        Rule::expression | Rule::integer | Rule::range => "a value",
        Rule::file | Rule::param_word => "`param`, `enum`, `entity`, `init`, a property",
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    excerpt: Excerpt<'a>,
    text: &'a Arc<str>,
}

impl<'a> Builder<'a> {
    fn node(self, pair: Pair<'a, Rule>) -> Node<'a> {
        Node { builder: self, pair }
    }
}

struct Node<'a> {
    builder: Builder<'a>,
    pair: Pair<'a, Rule>,
}

impl<'a> Node<'a> {
    fn span(&self) -> Span {
        self.builder.excerpt.span(&self.pair)
    }

    fn children(&self) -> impl Iterator<Item = Self> + use<'a> {
        let builder = self.builder;
        self.pair.clone().into_inner().map(move |pair| builder.node(pair))
    }

    fn all(&self, rule: Rule) -> impl Iterator<Item = Self> + use<'a> {
        self.children().filter(move |child| child.pair.as_rule() == rule)
    }

    fn optional(&self, rule: Rule) -> Option<Self> {
        self.all(rule).next()
    }

    fn one(&self, rule: Rule) -> Fallible<Self> {
        self.optional(rule).ok_or_else(|| self.incomplete())
    }

    fn each<T>(&self, rule: Rule, build: impl Fn(&Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        self.all(rule).map(|child| build(&child)).collect()
    }

    fn incomplete(&self) -> Diagnostic {
        Diagnostic::error("syntax", "this is incomplete").at(self.span())
    }

    fn as_name(&self) -> Name {
        Name { text: self.pair.as_str().to_owned(), span: self.span(), literal: true }
    }

    fn names(&self) -> impl Iterator<Item = Name> + use<'a> {
        self.all(Rule::name).map(|name| name.as_name())
    }

    fn name(&self) -> Fallible<Name> {
        Ok(self.one(Rule::name)?.as_name())
    }

    fn expression(&self) -> Fallible<Term> {
        self.one(Rule::expression)?.as_term()
    }

    fn optional_expression(&self, wrapper: Rule) -> Fallible<Option<Term>> {
        self.optional(wrapper).map(|wrapper| wrapper.expression()).transpose()
    }

    fn range(&self) -> Fallible<[Term; 2]> {
        self.one(Rule::range)?.each(Rule::expression, Self::as_term)?.try_into().map_err(|_| self.incomplete())
    }

    fn entity(&self) -> Fallible<Entity> {
        let attribute = |node: &Self| {
            let initial = node.optional(Rule::expression).map(|initial| initial.as_term()).transpose()?;
            Ok((node.one(Rule::field_type)?.field()?, initial))
        };
        Ok(Entity {
            name: self.name()?,
            limit: self.optional_expression(Rule::limit)?,
            may_crash: self.optional(Rule::may_crash).map(|words| words.span()),
            attributes: self.each(Rule::attribute, attribute)?,
            messages: self.each(Rule::message, Self::message)?,
            rules: self.each(Rule::rule_declaration, Self::rule)?,
        })
    }

    fn field(&self) -> Fallible<Field> {
        let ty = match (self.names().nth(1), self.optional(Rule::bool_word)) {
            (Some(name), _) => Type::Named(name),
            (None, Some(_)) => Type::Bool,
            (None, None) => Type::Range(Box::new(self.range()?)),
        };
        Ok(Field { name: self.name()?, ty, dimensions: self.each(Rule::dimension, Self::range)? })
    }

    fn message(&self) -> Fallible<Message> {
        let is = |word: &str| self.all(Rule::failure).any(|failure| failure.pair.as_str() == word);
        let arguments = self.each(Rule::field_type, Self::field)?;
        Ok(Message { name: self.name()?, arguments, lossy: is("lossy"), duplicating: is("duplicating") })
    }

    fn rule(&self) -> Fallible<syntax::Rule> {
        Ok(syntax::Rule {
            name: self.name()?,
            message: self.names().nth(1).ok_or_else(|| self.incomplete())?,
            arguments: self.names().skip(2).collect(),
            guard: self.optional_expression(Rule::guard)?,
            body: self.block()?,
        })
    }

    /// The statements of the block inside this node; none if it has no block.
    fn block(&self) -> Fallible<Vec<Statement>> {
        let statements = self.all(Rule::block).flat_map(|block| block.children());
        statements.filter_map(|statement| statement.statement().transpose()).collect()
    }

    fn statement(&self) -> Fallible<Option<Statement>> {
        let kind = match self.pair.as_rule() {
            Rule::assignment => {
                StatementKind::Assign { target: self.one(Rule::target)?.as_term()?, value: self.expression()? }
            }
            Rule::send => StatementKind::Send {
                message: self.name()?,
                arguments: self.one(Rule::arguments)?.each(Rule::expression, Self::as_term)?,
                to: self.expression()?,
            },
            Rule::binding => StatementKind::Let {
                name: self.name()?,
                indices: self.each(Rule::index, Self::expression)?,
                value: self.expression()?,
            },
            // Each `else if` nests one level deeper in the IR.
            Rule::conditional if self.all(Rule::branch).count() > limits::NESTING => return Err(too_deep(self.span())),
            Rule::conditional => StatementKind::If {
                branches: self.each(Rule::branch, |branch| Ok((branch.expression()?, branch.block()?)))?,
                otherwise: self.block()?,
            },
            Rule::repetition => {
                StatementKind::For { variable: self.name()?, range: Box::new(self.range()?), body: self.block()? }
            }
            Rule::assertion => StatementKind::Assert(self.expression()?),
            _ => return Ok(None),
        };
        Ok(Some(Statement { span: self.span(), kind }))
    }

    fn term(&self, kind: TermKind) -> Fallible<Term> {
        Term::new(kind, self.span(), self.builder.text)
    }

    fn as_term(&self) -> Fallible<Term> {
        let mut pieces = Vec::new();
        for part in self.children() {
            let (span, text) = (part.span(), part.pair.as_str());
            let piece = match part.pair.as_rule() {
                Rule::prefix => Piece::Prefix(if text == "-" { Prefix::Minus } else { Prefix::Not }, span),
                Rule::infix => Piece::Infix(Infix::spelled(text).ok_or_else(|| part.incomplete())?, span),
                Rule::quantifier => Piece::Quantifier(part.binder()?, span),
                Rule::field | Rule::index => match pieces.pop() {
                    Some(Piece::Operand(base)) => Piece::Operand(part.suffix_of(base)?),
                    _ => return Err(part.incomplete()),
                },
                _ => Piece::Operand(part.primary()?),
            };
            pieces.push(piece);
        }
        group(pieces, self.span(), self.builder.text)
    }

    fn suffix_of(&self, base: Term) -> Fallible<Term> {
        let span = base.span.to(self.span());
        let kind = match self.pair.as_rule() {
            Rule::field => TermKind::Field(Box::new(base), self.name()?),
            _ => TermKind::Index(Box::new([base, self.expression()?])),
        };
        Term::new(kind, span, self.builder.text)
    }

    fn primary(&self) -> Fallible<Term> {
        let setting = |setting: &Self| {
            let attribute = setting.one(Rule::name)?.primary()?;
            setting.term(TermKind::Labelled(Box::new([attribute, setting.expression()?])))
        };
        match self.pair.as_rule() {
            Rule::integer => Term::integer(self.span(), self.builder.text),
            Rule::truth => self.term(TermKind::Bool(self.pair.as_str() == "true")),
            Rule::group => self.term(self.expression()?.kind),
            Rule::creation => self.term(TermKind::Call(self.name()?, self.each(Rule::setting, setting)?)),
            _ => self.term(TermKind::Name(self.as_name())),
        }
    }

    fn binder(&self) -> Fallible<Binder> {
        let quantifier = match self.one(Rule::quantifier_word)?.pair.as_str() {
            "forall" => Quantifier::Forall,
            "exists" => Quantifier::Exists,
            "count" => Quantifier::Count,
            _ => Quantifier::Sum,
        };
        Ok(Binder { quantifier, variables: vec![self.name()?], domain: Domain::Range(Box::new(self.range()?)) })
    }
}
