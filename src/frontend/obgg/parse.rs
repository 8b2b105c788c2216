//! From text to the syntax tree.

use std::sync::Arc;

use pest::iterators::Pair;

use super::syntax::{
    self, Attribute, Definition, Entity, Grammar, Message, Scalar, Send, Statement, StatementKind, Type,
};
use crate::ir::{Op, Quantifier};
use crate::limits;
use crate::property::precedence::{Piece, group};
use crate::property::{Binder, Domain, Infix, Name, Prefix, Term, TermKind, parse_declaration};
use crate::source::recovery::Language;
use crate::source::text::{Excerpt, too_deep};
use crate::source::{Diagnostic, Fallible, FileId, Span};

#[derive(pest_derive::Parser)]
#[grammar = "grammars/common.pest"]
#[grammar = "grammars/obgg.pest"]
struct Parser;

const LANGUAGE: Language = Language {
    has_blocks: true,
    constructs: &[
        ("param", "parameter", "param NAME = VALUE;"),
        ("enum", "enumeration", "enum Name { A, B }"),
        ("type", "type", "type Name = LOW..HIGH;"),
        ("def", "function", "def name(a, b) = VALUE;"),
        ("entity", "entity", "entity Name { attr ...; message ...; rule ... }"),
        ("init", "`init`", "init { STATEMENTS }"),
        ("attr", "attribute", "attr name: TYPE = VALUE;"),
        ("message", "message", "message Name(argument: TYPE, ...);"),
        ("rule", "rule", "rule Name on Message(argument, ...) when CONDITION { STATEMENTS }"),
        ("send", "`send`", "send Message(VALUE, ...) to OBJECT;"),
        ("let", "`let`", "let name = VALUE;"),
        ("var", "`var`", "var name: TYPE = VALUE;"),
        ("choose", "`choose`", "choose name in LOW..HIGH when CONDITION;"),
        ("either", "`either`", "either { STATEMENTS } or { STATEMENTS }"),
        ("if", "`if`", "if CONDITION { STATEMENTS } else { STATEMENTS }"),
        ("for", "loop", "for name in LOW..HIGH { STATEMENTS }"),
        ("assert", "assertion", "assert CONDITION;"),
        ("invariant", "property", "invariant name: CONDITION;"),
    ],
    slips: &[
        (":=", "to assign, write `=`"),
        ("++", "write `+= 1`"),
        ("elif", "write `else if`"),
        ("while", "there is no `while`; use `for`, or a rule that applies again"),
        ("return", "there is no `return`; put the rest under an `if`"),
        ("const", "write `param`"),
        ("...", "a range has two dots"),
    ],
    call: Some("a call is no statement; assign its value, or write `send Message(VALUE, ...) to OBJECT;`"),
    reserved: &[
        "param", "enum", "entity", "limit", "attr", "message", "rule", "on", "when", "init", "in", "send", "to", "let",
        "if", "else", "for", "self", "null", "new", "bool", "true", "false",
    ],
};

/// A malformed property does not keep the rest from being read.
pub fn parse(file: FileId, text: &Arc<str>, problems: &mut Vec<Diagnostic>) -> Option<Grammar> {
    LANGUAGE.read::<Parser, _, _>((file, text), Rule::file, expected, problems, |excerpt, file, problems| {
        let (builder, mut grammar, mut is_whole) = (Builder { excerpt, text }, Grammar::default(), true);
        for node in builder.node(file).children() {
            let declared = node.declare(&mut grammar);
            is_whole &= declared.is_ok() || node.pair.as_rule() == Rule::embedded_property;
            problems.extend(declared.err());
        }
        is_whole.then_some(grammar)
    })?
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
        Rule::restart_word => "`restart`",
        Rule::or_word => "`or`",
        Rule::def_word => "`def`",
        Rule::message_word | Rule::message => "`message`",
        Rule::attr_word | Rule::attribute => "`attr`",
        Rule::rule_word => "`rule`",
        Rule::send_word => "a statement",
        Rule::bool_word | Rule::value_type | Rule::scalar => "a type",
        Rule::infix => "an operator",
        Rule::name => "a name",
        Rule::expression | Rule::integer | Rule::argument | Rule::middle | Rule::bound | Rule::domain => "a value",
        Rule::file | Rule::param_word => "`param`, `enum`, `type`, `def`, `entity`, `init`, a property",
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

    fn optional_value(&self) -> Fallible<Option<Term>> {
        self.optional(Rule::expression).map(|value| value.as_term()).transpose()
    }

    fn ends(&self, rule: Rule) -> Fallible<Box<[Term; 2]>> {
        self.each(rule, Self::as_term)?.try_into().map_err(|_| self.incomplete())
    }

    fn listed_names(&self) -> Option<Vec<Name>> {
        self.optional(Rule::name_list).map(|list| list.names().collect())
    }

    fn declare(&self, grammar: &mut Grammar) -> Fallible<()> {
        let Builder { excerpt, text } = self.builder;
        match self.pair.as_rule() {
            Rule::parameter => grammar.parameters.push((self.name()?, self.expression()?)),
            Rule::enumeration => grammar.enumerations.push((self.name()?, self.names().skip(1).collect())),
            Rule::alias => grammar.aliases.push(self.typed_name()?),
            Rule::definition => grammar.definitions.push(self.definition()?),
            Rule::entity => grammar.entities.push(self.entity()?),
            Rule::init => grammar.inits.push((self.one(Rule::init_word)?.span(), self.block()?)),
            Rule::embedded_property => grammar.properties.push(parse_declaration(excerpt.part(&self.pair), text)?),
            _ => {}
        }
        Ok(())
    }

    fn definition(&self) -> Fallible<Definition> {
        Ok(Definition {
            name: self.name()?,
            parameters: self.listed_names().unwrap_or_default(),
            body: self.expression()?,
        })
    }

    fn entity(&self) -> Fallible<Entity> {
        let attribute = |node: &Self| {
            let (name, ty) = node.one(Rule::typed_name)?.typed_name()?;
            let durable = node.optional(Rule::durable_word).map(|word| word.span());
            Ok(Attribute { name, ty, initial: node.optional_value()?, durable })
        };
        let failure = self.optional(Rule::may_crash);
        Ok(Entity {
            name: self.name()?,
            limit: self.optional_expression(Rule::limit)?,
            may_crash: failure.as_ref().map(Self::span),
            may_restart: failure.is_some_and(|words| words.optional(Rule::restart_word).is_some()),
            attributes: self.each(Rule::attribute, attribute)?,
            messages: self.each(Rule::message, Self::message)?,
            definitions: self.each(Rule::definition, Self::definition)?,
            rules: self.each(Rule::rule_declaration, Self::rule)?,
        })
    }

    fn typed_name(&self) -> Fallible<(Name, Type)> {
        Ok((self.name()?, self.one(Rule::value_type)?.as_type()?))
    }

    fn as_type(&self) -> Fallible<Type> {
        Ok(Type {
            span: self.span(),
            is_set: self.optional(Rule::set_of).is_some(),
            element: self.scalar()?,
            dimensions: self.each(Rule::dimension, Self::scalar)?,
        })
    }

    fn scalar(&self) -> Fallible<Scalar> {
        let scalar = self.one(Rule::scalar)?;
        Ok(match (scalar.names().next(), scalar.optional(Rule::range)) {
            (Some(name), _) => Scalar::Named(name),
            (None, Some(range)) => Scalar::Range(range.ends(Rule::bound)?),
            (None, None) => Scalar::Bool,
        })
    }

    fn message(&self) -> Fallible<Message> {
        let is = |word: &str| self.all(Rule::delivery).any(|delivery| delivery.pair.as_str() == word);
        let (name, arguments) = (self.name()?, self.each(Rule::typed_name, Self::typed_name)?);
        Ok(Message { name, arguments, lossy: is("lossy"), duplicating: is("duplicating"), ordered: is("ordered") })
    }

    fn rule(&self) -> Fallible<syntax::Rule> {
        let trigger = self.optional(Rule::trigger);
        Ok(syntax::Rule {
            name: self.name()?,
            message: trigger.as_ref().map(Self::name).transpose()?,
            arguments: trigger.and_then(|trigger| trigger.listed_names()),
            guard: self.optional_expression(Rule::guard)?,
            body: self.block()?,
        })
    }

    /// The statements of the block inside this node; none if it has no block.
    fn block(&self) -> Fallible<Vec<Statement>> {
        self.optional(Rule::block).map_or(Ok(Vec::new()), |block| block.as_block())
    }

    fn as_block(&self) -> Fallible<Vec<Statement>> {
        self.children().filter_map(|statement| statement.statement().transpose()).collect()
    }

    fn domain(&self) -> Fallible<syntax::Domain> {
        let domain = self.one(Rule::domain)?;
        Ok(match domain.all(Rule::expression).count() {
            0 => syntax::Domain::Bool,
            1 => syntax::Domain::Set(domain.expression()?),
            _ => syntax::Domain::Range(domain.ends(Rule::expression)?),
        })
    }

    fn statement(&self) -> Fallible<Option<Statement>> {
        let kind = match self.pair.as_rule() {
            Rule::assignment => {
                let (target, mut value) = (self.one(Rule::target)?.as_term()?, self.expression()?);
                if let Some(update) = self.optional(Rule::update) {
                    let op = if update.pair.as_str() == "+=" { Op::Add } else { Op::Sub };
                    let (span, operands) = (target.span.to(value.span), Box::new([target.clone(), value]));
                    value = Term::new(TermKind::Infix(Infix::Value(op), operands), span, self.builder.text)?;
                }
                StatementKind::Assign { target, value }
            }
            Rule::send => StatementKind::Send(Send {
                message: self.name()?,
                arguments: self
                    .one(Rule::arguments)?
                    .each(Rule::argument, |it| Ok((it.names().next(), it.expression()?)))?,
                to: self.expression()?,
                is_broadcast: self.optional(Rule::all_word).is_some(),
            }),
            Rule::binding => StatementKind::Let {
                name: self.name()?,
                indices: self.each(Rule::index, Self::expression)?,
                value: self.expression()?,
            },
            Rule::variable => StatementKind::Var {
                name: self.name()?,
                ty: self.optional(Rule::value_type).map(|ty| ty.as_type()).transpose()?,
                value: self.optional_value()?,
            },
            Rule::choice => StatementKind::Choose {
                name: self.name()?,
                domain: self.domain()?,
                condition: self.optional_expression(Rule::guard)?,
            },
            Rule::alternatives => StatementKind::Either(self.each(Rule::block, Self::as_block)?),
            // Each `else if` nests one level deeper in the IR.
            Rule::conditional if self.all(Rule::branch).count() > limits::NESTING => return Err(too_deep(self.span())),
            Rule::conditional => StatementKind::If {
                branches: self.each(Rule::branch, |branch| Ok((branch.expression()?, branch.block()?)))?,
                otherwise: self.block()?,
            },
            Rule::repetition => {
                StatementKind::For { variable: self.name()?, domain: self.domain()?, body: self.block()? }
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
                Rule::then => Piece::Then(part.one(Rule::middle)?.as_term()?),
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
        let values = || self.each(Rule::expression, Self::as_term);
        match self.pair.as_rule() {
            Rule::integer => Term::integer(self.span(), self.builder.text),
            Rule::truth => self.term(TermKind::Bool(self.pair.as_str() == "true")),
            Rule::group => self.term(self.expression()?.kind),
            Rule::creation => self.term(TermKind::New(self.name()?, self.each(Rule::setting, setting)?)),
            Rule::set => self.term(TermKind::Set(values()?)),
            Rule::list => self.term(TermKind::List(values()?)),
            Rule::call => self.term(TermKind::Call(Name { literal: false, ..self.name()? }, values()?)),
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
        let domain = match self.names().nth(1) {
            Some(name) => Domain::Named(name),
            None => Domain::Range(self.one(Rule::ends)?.ends(Rule::expression)?),
        };
        Ok(Binder { quantifier, variables: vec![self.name()?], domain })
    }
}
