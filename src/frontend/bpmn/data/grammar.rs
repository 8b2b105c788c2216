//! What the two parsers share.

use std::sync::Arc;

use pest::Parser;
use pest::iterators::Pair;

use super::term::Term;
use super::value::Value;
use crate::limits;

#[derive(pest_derive::Parser)]
#[grammar = "../grammars/expression.pest"]
struct Grammar;

/// An operand that a construct repeats, as `in` does, has at most so many nodes. That keeps nested ones small.
const MOST_REPEATED: usize = 200;

pub fn parse(rule: Rule, text: &str) -> Option<Pair<'_, Rule>> {
    Grammar::parse(rule, Some(text).filter(|text| text.len() <= limits::EXPRESSION_BYTES)?).ok()?.next()
}

pub fn literal(pair: &Pair<Rule>) -> Term {
    match pair.as_rule() {
        Rule::number => pair.as_str().trim_end_matches('L').parse().map_or(Term::UNKNOWN, Term::number),
        _ => Term::Constant(Value::Text(unquote(pair.as_str()))),
    }
}

pub fn unquote(quoted: &str) -> Arc<str> {
    let (mut letters, mut text) = (quoted[1..quoted.len() - 1].chars(), String::new());
    while let Some(letter) = letters.next() {
        text.push(match (letter == '\\').then(|| letters.next()).flatten() {
            Some('n') => '\n',
            Some('t') => '\t',
            escaped => escaped.unwrap_or(letter),
        });
    }
    text.into()
}

pub fn keyword(name: &str) -> Option<Term> {
    match name {
        "true" | "false" => Some(Term::Constant(Value::Bool(name == "true"))),
        "null" | "undefined" => Some(Term::NULL),
        _ => None,
    }
}

pub fn repeatable(term: Term) -> Term {
    if term.size(MOST_REPEATED) > MOST_REPEATED { Term::UNKNOWN } else { term }
}

/// Joins operands from the left, those of a higher level first.
pub fn by_precedence(
    first: Term,
    rest: Vec<(&str, Term)>,
    level: fn(&str) -> usize,
    join: &dyn Fn(&str, Term, Term) -> Term,
) -> Term {
    let (mut waiting, mut last) = (Vec::<(Term, &str)>::new(), first);
    for (operator, operand) in rest {
        while let Some((left, earlier)) = waiting.pop_if(|it| level(it.1) >= level(operator)) {
            last = join(earlier, left, last);
        }
        waiting.push((std::mem::replace(&mut last, operand), operator));
    }
    waiting.into_iter().rfold(last, |right, (left, operator)| join(operator, left, right))
}
