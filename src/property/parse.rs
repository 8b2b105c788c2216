//! From the text of a property to its [`Term`].

use std::sync::Arc;

use pest::iterators::Pair;

use super::precedence::{Piece, group};
use super::{Binder, Declaration, Domain, HowMany, Infix, Logic, Name, Prefix, Term, TermKind, unquote};
use crate::ir::{Paths, Quantifier, Strength};
use crate::source::recovery::Language;
use crate::source::text::Excerpt;
use crate::source::{Diagnostic, Fallible, FileId, Span};

#[derive(pest_derive::Parser)]
#[grammar = "grammars/common.pest"]
#[grammar = "grammars/property.pest"]
struct Grammar;

const LANGUAGE: Language = Language {
    has_blocks: false,
    constructs: &[
        ("invariant", "invariant", "invariant name: CONDITION;"),
        ("reachable", "property", "reachable name: CONDITION;"),
        ("ltl", "property", "ltl name: [] (p -> <> q);"),
        ("ctl", "property", "ctl name: AG EF p;"),
        ("fair", "fairness declaration", "fair weak Rule, Other;"),
    ],
    slips: &[("/\\", "write `&&`"), ("\\/", "write `||`"), ("implies", "write `->`")],
    call: None,
    reserved: &[],
};

/// The declarations of a `.props` file. One that is malformed does not hide the others.
pub fn parse_file(file: FileId, text: &Arc<str>, problems: &mut Vec<Diagnostic>) -> Vec<Declaration> {
    let declarations = LANGUAGE.read::<Grammar, _, _>(
        (file, text),
        Rule::property_file,
        expected,
        problems,
        |whole, pair, problems| {
            parts(pair)
                .filter_map(|pair| parse_declaration(whole.part(&pair), text).map_err(|it| problems.push(it)).ok())
                .collect()
        },
    );
    declarations.unwrap_or_default()
}

/// What a grammar matched as an `embedded_property`.
pub fn parse_declaration(excerpt: Excerpt, file_text: &Arc<str>) -> Fallible<Declaration> {
    let builder = Builder { excerpt, file_text };
    let declaration = builder.only(builder.parse(Rule::declaration)?)?;
    let (rule, span) = (declaration.as_rule(), excerpt.span(&declaration));
    let mut parts = parts(declaration);
    let word = parts.next().map_or("", |word| word.as_str());
    if rule == Rule::fairness {
        let strength = if word == "weak" { Strength::Weak } else { Strength::Strong };
        return Ok(Declaration::Fair(strength, parts.map(|name| builder.name(&name)).collect()));
    }
    let logic = match word {
        "invariant" => Logic::Invariant,
        "reachable" => Logic::Reachable,
        "ltl" => Logic::Ltl,
        _ => Logic::Ctl,
    };
    let (name, body) = parts.next().zip(parts.next()).ok_or_else(|| malformed(span))?;
    Ok(Declaration::Property(logic, builder.name(&name), builder.chain(body)?))
}

/// A formula that is the whole text of its file.
pub fn parse_formula(file: FileId, text: &Arc<str>) -> Fallible<Term> {
    parse_formula_in(Excerpt::whole(file, text), text)
}

/// A formula that is a stretch of a model's file.
pub fn parse_formula_in(excerpt: Excerpt, file_text: &Arc<str>) -> Fallible<Term> {
    let builder = Builder { excerpt, file_text };
    builder.chain(builder.only(builder.parse(Rule::lone_formula)?)?)
}

fn expected(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::semicolon => "`;`",
        Rule::colon => "`:`",
        Rule::dots => "`..`",
        Rule::close_paren => "`)`",
        Rule::close_bracket => "`]`",
        Rule::infix => "an operator",
        Rule::strength => "`weak` or `strong`",
        Rule::name | Rule::any_name => "a name",
        Rule::formula | Rule::middle | Rule::integer | Rule::item | Rule::bound => "a value or a formula",
        Rule::embedded_property | Rule::property_file => "`invariant`, `reachable`, `ltl`, `ctl` or `fair`",
        _ => return None,
    })
}

/// The parts of a pair that carry meaning.
fn parts(pair: Pair<Rule>) -> impl Iterator<Item = Pair<Rule>> {
    use Rule::{
        EOI, close_bracket, close_paren, colon, comma, dots, fair, globally, open_bracket, open_paren, semicolon,
        within,
    };
    let silent = [
        EOI,
        close_bracket,
        close_paren,
        colon,
        comma,
        dots,
        fair,
        globally,
        open_bracket,
        open_paren,
        semicolon,
        within,
    ];
    pair.into_inner().filter(move |part| !silent.contains(&part.as_rule()))
}

fn malformed(span: Span) -> Diagnostic {
    Diagnostic::error("syntax", "this is incomplete").at(span)
}

struct Builder<'a> {
    excerpt: Excerpt<'a>,
    file_text: &'a Arc<str>,
}

impl<'a> Builder<'a> {
    fn parse(&self, rule: Rule) -> Fallible<Pair<'a, Rule>> {
        self.excerpt.parse::<Grammar, _>(rule, expected).map_err(|problem| {
            let Some(span) = problem.span.filter(|_| problem.help.is_none()) else { return problem };
            let words = self.file_text[..span.range().end]
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty());
            match words.rev().take(2).find(|word| word.len() == 1 && "FGXUWRV".contains(word)) {
                Some(word) => problem.help(format!("`{word}` is an operator here; for a name, write it in backticks")),
                None => LANGUAGE.explain(problem, self.excerpt),
            }
        })
    }

    fn only(&self, pair: Pair<'a, Rule>) -> Fallible<Pair<'a, Rule>> {
        let span = self.excerpt.span(&pair);
        parts(pair).next().ok_or_else(|| malformed(span))
    }

    fn term(&self, kind: TermKind, span: Span) -> Fallible<Term> {
        Term::new(kind, span, self.file_text)
    }

    fn name(&self, pair: &Pair<Rule>) -> Name {
        let text = pair.as_str();
        Name { text: text.trim_matches('`').to_owned(), span: self.excerpt.span(pair), literal: text.starts_with('`') }
    }

    fn chain(&self, pair: Pair<'a, Rule>) -> Fallible<Term> {
        let span = self.excerpt.span(&pair);
        group(self.pieces(pair)?, span, self.file_text)
    }

    fn pieces(&self, chain: Pair<'a, Rule>) -> Fallible<Vec<Piece>> {
        let mut pieces = Vec::new();
        for pair in parts(chain) {
            let span = self.excerpt.span(&pair);
            match pair.as_rule() {
                Rule::prefix | Rule::sign => {
                    pieces.extend(prefixes(pair.as_str()).into_iter().map(|prefix| Piece::Prefix(prefix, span)))
                }
                Rule::infix | Rule::arithmetic => {
                    pieces.push(Piece::Infix(Infix::spelled(pair.as_str()).ok_or_else(|| malformed(span))?, span));
                }
                Rule::then => pieces.push(Piece::Then(self.chain(self.only(pair)?)?)),
                Rule::quantifier => pieces.push(Piece::Quantifier(self.binder(pair)?, span)),
                Rule::field | Rule::index | Rule::member | Rule::context => {
                    let Some(Piece::Operand(base)) = pieces.pop() else { return Err(malformed(span)) };
                    pieces.push(Piece::Operand(self.suffixed(base, pair)?));
                }
                _ => pieces.push(Piece::Operand(self.primary(pair)?)),
            }
        }
        Ok(pieces)
    }

    fn suffixed(&self, base: Term, suffix: Pair<'a, Rule>) -> Fallible<Term> {
        let (rule, span) = (suffix.as_rule(), base.span.to(self.excerpt.span(&suffix)));
        // In `a in b.c`, the field belongs to `b`, which is then a set and no context.
        let membership = match &base.kind {
            TermKind::Within(member, HowMany::Some, name) => {
                Some([(**member).clone(), self.term(TermKind::Name(name.clone()), name.span)?])
            }
            TermKind::Infix(Infix::In, operands) => Some((**operands).clone()),
            _ => None,
        };
        if let Some([member, set]) = membership.filter(|_| matches!(rule, Rule::field | Rule::index)) {
            return self.term(TermKind::Infix(Infix::In, Box::new([member, self.suffixed(set, suffix)?])), span);
        }
        let mut parts: Vec<_> = parts(suffix).collect();
        let last = parts.pop().ok_or_else(|| malformed(span))?;
        let kind = match rule {
            Rule::field => TermKind::Field(Box::new(base), self.name(&last)),
            Rule::member => TermKind::Infix(Infix::In, Box::new([base, self.primary(last)?])),
            Rule::index => TermKind::Index(Box::new([base, self.chain(last)?])),
            _ => {
                let how_many = match parts.first().map(Pair::as_str) {
                    Some("all" | "*" | "⋆") => HowMany::All,
                    Some("one" | "%") => HowMany::One,
                    _ => HowMany::Some,
                };
                TermKind::Within(Box::new(base), how_many, self.name(&last))
            }
        };
        self.term(kind, span)
    }

    fn primary(&self, pair: Pair<'a, Rule>) -> Fallible<Term> {
        let span = self.excerpt.span(&pair);
        let kind = match pair.as_rule() {
            Rule::integer => return Term::integer(span, self.file_text),
            Rule::string => TermKind::Text(unquote(pair.as_str())),
            Rule::set => TermKind::Set(self.items(pair)?),
            Rule::path => return self.path(pair),
            Rule::group => {
                let mut items = self.items(pair)?;
                if items.len() == 1 && !matches!(items[0].kind, TermKind::Labelled(_)) {
                    items.remove(0).kind
                } else {
                    TermKind::Tuple(items)
                }
            }
            _ => {
                let mut parts = parts(pair);
                let name = self.name(&parts.next().ok_or_else(|| malformed(span))?);
                match parts.next() {
                    Some(arguments) => TermKind::Call(name, self.items(arguments)?),
                    None if name.is_word("true") || name.is_word("TRUE") => TermKind::Bool(true),
                    None if name.is_word("false") || name.is_word("FALSE") => TermKind::Bool(false),
                    None => TermKind::Name(name),
                }
            }
        };
        self.term(kind, span)
    }

    fn items(&self, list: Pair<'a, Rule>) -> Fallible<Vec<Term>> {
        let item = |pair: Pair<'a, Rule>| {
            let span = self.excerpt.span(&pair);
            let terms = parts(pair).map(|part| self.chain(part)).collect::<Fallible<Vec<Term>>>()?;
            match Box::<[Term; 2]>::try_from(terms) {
                Ok(pair) => self.term(TermKind::Labelled(pair), span),
                Err(mut terms) => terms.pop().ok_or_else(|| malformed(span)),
            }
        };
        parts(list).map(item).collect()
    }

    /// In `A[p U q]` the `U` is the loosest operator, as in NuSMV.
    fn path(&self, pair: Pair<'a, Rule>) -> Fallible<Term> {
        let span = self.excerpt.span(&pair);
        let paths = if pair.as_str().starts_with('A') { Paths::All } else { Paths::Some };
        let mut left = self.pieces(parts(pair).last().ok_or_else(|| malformed(span))?)?;
        let operator = left.iter().enumerate().find_map(|(at, piece)| match piece {
            Piece::Infix(infix, _) if infix.is_temporal_binary() => Some((at, *infix)),
            _ => None,
        });
        let Some((at, infix)) = operator else {
            let help = "write `A[p U q]`; an array named `A` or `E` needs backticks";
            return Err(Diagnostic::error("syntax", "expected `U` or `W` inside these brackets").at(span).help(help));
        };
        let right = left.drain(at..).skip(1).collect();
        let operands = [group(left, span, self.file_text)?, group(right, span, self.file_text)?];
        let inner = self.term(TermKind::Infix(infix, Box::new(operands)), span)?;
        self.term(TermKind::Prefix(Prefix::On(paths), Box::new(inner)), span)
    }

    fn binder(&self, pair: Pair<'a, Rule>) -> Fallible<Binder> {
        let mut binder = Binder { quantifier: Quantifier::Forall, variables: Vec::new(), domain: Domain::Implied };
        let mut low = None;
        for part in parts(pair) {
            match (part.as_rule(), part.as_str()) {
                (Rule::quantifier_word, "exists" | "∃") => binder.quantifier = Quantifier::Exists,
                (Rule::quantifier_word, "count") => binder.quantifier = Quantifier::Count,
                (Rule::quantifier_word, "sum") => binder.quantifier = Quantifier::Sum,
                (Rule::name, _) => binder.variables.push(self.name(&part)),
                (Rule::domain, _) => binder.domain = Domain::Named(self.name(&self.only(part)?)),
                (Rule::bound, _) => match low.take() {
                    None => low = Some(self.chain(part)?),
                    Some(low) => binder.domain = Domain::Range(Box::new([low, self.chain(part)?])),
                },
                _ => {}
            }
        }
        Ok(binder)
    }
}

/// `AG` is two operators: `A`, then `G`.
fn prefixes(text: &str) -> Vec<Prefix> {
    match text {
        "never" => vec![Prefix::Absence],
        "always" => vec![Prefix::Universality],
        "eventually" => vec![Prefix::Existence],
        "[]" => vec![Prefix::Always],
        "<>" => vec![Prefix::Eventually],
        _ => text.chars().map(prefix_letter).collect(),
    }
}

fn prefix_letter(letter: char) -> Prefix {
    match letter {
        'A' | '*' | '⋆' => Prefix::On(Paths::All),
        'E' | '&' => Prefix::On(Paths::Some),
        'G' | '□' => Prefix::Always,
        'F' | '◇' => Prefix::Eventually,
        'X' => Prefix::Next,
        '-' => Prefix::Minus,
        _ => Prefix::Not,
    }
}
