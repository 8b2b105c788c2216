//! From the text of a `.polis` file to its syntax.

use std::sync::Arc;

use itertools::Itertools;

use super::syntax::{
    File, Function, Item, ItemKind, Label, RuleDefinition, SpaceDefinition, Summand, Tuple, TupleKind,
};
use crate::property::precedence::{Piece, group};
use crate::property::{Infix, Name, Prefix, Term, TermKind, parse_declaration, parse_formula_in, unquote};
use crate::source::recovery::Language;
use crate::source::text::Excerpt;
use crate::source::{Diagnostic, Fallible, FileId};

#[derive(pest_derive::Parser)]
#[grammar = "grammars/common.pest"]
#[grammar = "grammars/polis.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

const LANGUAGE: Language = Language {
    has_blocks: false,
    constructs: &[
        ("param", "parameter", "param NAME = VALUE;"),
        ("ints", "range of integers", "ints LOW..HIGH;"),
        ("space", "space", "space Name = { (\"tag\", VALUE), (\"name\": RULE) } + Inner;"),
        ("rule", "rule", "rule NAME = { (\"tag\", x) } -[ y = x + 1 ]-> { (\"tag\", y) };"),
        ("final", "`final when`", "final when CONDITION;"),
        ("invariant", "property", "invariant name: CONDITION;"),
    ],
    slips: &[(":=", "to compute a value, write `=` or `<-`"), ("'", "a tag stands in double quotes")],
    call: None,
    reserved: &[],
};

/// A declaration that is wrong does not hide the errors of the others.
pub fn parse(file: FileId, text: &Arc<str>) -> Result<File, Vec<Diagnostic>> {
    let mut problems = Vec::new();
    let parsed =
        LANGUAGE.read::<Grammar, _, _>((file, text), Rule::model, expected, &mut problems, |whole, model, problems| {
            let (builder, mut parsed) = (Builder { whole, text }, File::default());
            let declarations = all(&model, Rule::declaration).flat_map(Pair::into_inner);
            problems.extend(declarations.filter_map(|declaration| builder.declare(&declaration, &mut parsed).err()));
            parsed
        });
    parsed.filter(|_| problems.is_empty()).ok_or(problems)
}

fn expected(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::model | Rule::declaration => "`param`, `ints`, `space`, `rule`, `final when` or a property",
        Rule::semicolon => "`;`",
        Rule::comma => "`,`",
        Rule::colon => "`:`",
        Rule::dots => "`..`",
        Rule::equals => "`=`",
        Rule::open_paren => "`(`",
        Rule::close_paren => "`)`",
        Rule::open_brace => "`{`",
        Rule::close_brace => "`}`",
        Rule::arrow => "`->`",
        Rule::arrow_head => "`]->`",
        Rule::when_word => "`when`",
        Rule::item | Rule::tuple => "a tuple",
        Rule::string => "a tag in quotes",
        Rule::name | Rule::assignment => "a name",
        Rule::expression | Rule::arithmetic | Rule::integer => "a value",
        Rule::formula => "a formula",
        _ => return None,
    })
}

/// The parts of a pair that are of one rule.
fn all<'a>(pair: &Pair<'a>, rule: Rule) -> impl Iterator<Item = Pair<'a>> + use<'a> {
    pair.clone().into_inner().filter(move |part| part.as_rule() == rule)
}

fn has(pair: &Pair, rule: Rule) -> bool {
    all(pair, rule).next().is_some()
}

struct Builder<'a> {
    whole: Excerpt<'a>,
    text: &'a Arc<str>,
}

impl<'a> Builder<'a> {
    fn declare(&self, pair: &Pair<'a>, file: &mut File) -> Fallible<()> {
        match pair.as_rule() {
            Rule::param => file.params.push(self.assignment(pair)?),
            Rule::ints => {
                let end = |index| self.term(&self.nth(pair, Rule::arithmetic, index)?);
                file.ints.push([end(0)?, end(1)?]);
            }
            Rule::space => file.spaces.push(self.space(pair)?),
            Rule::rewriting => file.rules.push(self.rule(pair)?),
            Rule::final_when => {
                let formula = self.whole.part(&self.nth(pair, Rule::formula, 0)?);
                file.final_when.push(parse_formula_in(formula, self.text)?);
            }
            Rule::embedded_property => file.properties.push(parse_declaration(self.whole.part(pair), self.text)?),
            _ => {}
        }
        Ok(())
    }

    fn incomplete(&self, pair: &Pair) -> Diagnostic {
        Diagnostic::error("syntax", "this is incomplete").at(self.whole.span(pair))
    }

    fn nth(&self, pair: &Pair<'a>, rule: Rule, index: usize) -> Fallible<Pair<'a>> {
        all(pair, rule).nth(index).ok_or_else(|| self.incomplete(pair))
    }

    fn name(&self, pair: &Pair) -> Name {
        Name { text: pair.as_str().to_owned(), span: self.whole.span(pair), literal: true }
    }

    fn name_in(&self, pair: &Pair<'a>) -> Fallible<Name> {
        Ok(self.name(&self.nth(pair, Rule::name, 0)?))
    }

    fn expression_in(&self, pair: &Pair<'a>) -> Fallible<Term> {
        self.term(&self.nth(pair, Rule::expression, 0)?)
    }

    fn expressions_in(&self, pair: &Pair<'a>) -> Fallible<Vec<Term>> {
        all(pair, Rule::expression).map(|expression| self.term(&expression)).collect()
    }

    fn assignment(&self, pair: &Pair<'a>) -> Fallible<(Name, Term)> {
        Ok((self.name_in(pair)?, self.expression_in(pair)?))
    }

    fn space(&self, pair: &Pair<'a>) -> Fallible<SpaceDefinition> {
        let mut summands = Vec::new();
        for part in pair.clone().into_inner().skip_while(|part| part.as_rule() != Rule::equals) {
            match part.as_rule() {
                Rule::name => summands.push(Summand::Space(self.name(&part))),
                Rule::multiset => summands.push(Summand::Items(self.items(&part)?)),
                _ => {}
            }
        }
        let limit = all(pair, Rule::arithmetic).next().map(|limit| self.term(&limit)).transpose()?;
        Ok(SpaceDefinition { name: self.name_in(pair)?, limit, summands })
    }

    fn rule(&self, pair: &Pair<'a>) -> Fallible<RuleDefinition> {
        let assignments = all(pair, Rule::computation).flat_map(|computation| all(&computation, Rule::assignment));
        Ok(RuleDefinition {
            name: self.name_in(pair)?,
            pre: self.items(&self.nth(pair, Rule::multiset, 0)?)?,
            computation: assignments.map(|assignment| self.assignment(&assignment)).try_collect()?,
            post: self.items(&self.nth(pair, Rule::multiset, 1)?)?,
            functions: all(pair, Rule::function).map(|function| self.function(&function)).try_collect()?,
        })
    }

    fn function(&self, pair: &Pair<'a>) -> Fallible<Function> {
        let params = all(pair, Rule::name).skip(1).map(|param| self.name(&param)).collect();
        Ok(Function { name: self.name_in(pair)?, params, body: self.expression_in(pair)? })
    }

    fn items(&self, multiset: &Pair<'a>) -> Fallible<Vec<Item>> {
        all(multiset, Rule::item).map(|item| self.item(&item)).collect()
    }

    fn item(&self, pair: &Pair<'a>) -> Fallible<Item> {
        let last = pair.clone().into_inner().next_back().ok_or_else(|| self.incomplete(pair))?;
        let kind = match last.as_rule() {
            Rule::ask => ItemKind::Ask(self.expression_in(&last)?),
            Rule::tsc => {
                let tuples = all(&last, Rule::tuple).map(|tuple| self.tuple(&tuple)).try_collect()?;
                ItemKind::Create(self.name_in(&last)?, tuples)
            }
            _ => ItemKind::Tuple { tuple: self.tuple(&last)?, read: has(pair, Rule::read), up: has(pair, Rule::up) },
        };
        Ok(Item { kind, span: self.whole.span(pair) })
    }

    fn tuple(&self, pair: &Pair<'a>) -> Fallible<Tuple> {
        let head = pair.clone().into_inner().nth(1).ok_or_else(|| self.incomplete(pair))?;
        let tag = (head.as_rule() == Rule::string).then(|| unquote(head.as_str()));
        let kind = match (tag, head.as_str(), all(pair, Rule::program).next()) {
            (Some(tag), _, None) => TupleKind::Data(tag, self.expressions_in(pair)?),
            (Some(id), _, Some(program)) => TupleKind::Program(Some(Label::Id(id)), self.name_in(&program)?),
            (None, "invariant", Some(program)) => TupleKind::Program(Some(Label::Invariant), self.name_in(&program)?),
            (None, "_", Some(program)) => TupleKind::Program(None, self.name_in(&program)?),
            (None, word, _) => {
                let problem = Diagnostic::error("syntax", "a tuple starts with a tag in quotes");
                return Err(problem.at(self.whole.span(&head)).help(format!("write `\"{word}\"`")));
            }
        };
        Ok(Tuple { kind, span: self.whole.span(pair) })
    }

    fn term(&self, chain: &Pair<'a>) -> Fallible<Term> {
        let pieces = chain.clone().into_inner().map(|part| self.piece(&part)).try_collect()?;
        group(pieces, self.whole.span(chain), self.text)
    }

    fn piece(&self, pair: &Pair<'a>) -> Fallible<Piece> {
        let span = self.whole.span(pair);
        let kind = match (pair.as_rule(), pair.as_str()) {
            (Rule::prefix, "-") => return Ok(Piece::Prefix(Prefix::Minus, span)),
            (Rule::prefix, _) => return Ok(Piece::Prefix(Prefix::Not, span)),
            (Rule::operator | Rule::arithmetic_operator, spelling) => {
                return Ok(Piece::Infix(Infix::spelled(spelling).ok_or_else(|| self.incomplete(pair))?, span));
            }
            (Rule::integer, _) => return Term::integer(span, self.text).map(Piece::Operand),
            (Rule::string, quoted) => TermKind::Text(unquote(quoted)),
            (Rule::group, _) => self.expression_in(pair)?.kind,
            (Rule::call, _) => TermKind::Call(self.name_in(pair)?, self.expressions_in(pair)?),
            (_, "true") => TermKind::Bool(true),
            (_, "false") => TermKind::Bool(false),
            _ => TermKind::Name(self.name(pair)),
        };
        Term::new(kind, span, self.text).map(Piece::Operand)
    }
}
