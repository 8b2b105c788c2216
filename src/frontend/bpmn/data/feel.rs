//! FEEL expressions and unary tests. What is well-formed but not evaluated becomes an unknown value.

use itertools::Itertools;
use pest::iterators::Pair;

use super::grammar::{Rule, by_precedence, keyword, literal, parse, repeatable, unquote};
use super::term::Dialect::Feel;
use super::term::{Function, Term};
use super::value::{Method, Step, Value};
use crate::ir::Op;

pub fn parse_feel(text: &str) -> Option<Term> {
    Some(term(parse(Rule::whole_feel, text)?.into_inner().next()?))
}

/// A condition on [`Term::Input`].
pub fn parse_unary_tests(text: &str) -> Option<Term> {
    Some(test(parse(Rule::whole_tests, text)?.into_inner().next()?))
}

fn parts(pair: Pair<Rule>) -> Vec<Pair<Rule>> {
    use Rule::{and_word, between_word, else_word, if_word, in_word, or_word, parameter_name, then_word};
    let words = [and_word, between_word, else_word, if_word, in_word, or_word, parameter_name, then_word];
    pair.into_inner().filter(|part| !words.contains(&part.as_rule())).collect()
}

fn name(pair: &Pair<Rule>) -> String {
    pair.as_str().trim_matches('`').trim_start_matches('$').to_owned()
}

fn junction(function: Function, terms: impl Iterator<Item = Term>) -> Term {
    terms.exactly_one().unwrap_or_else(|terms| Term::apply(function, terms))
}

fn term(pair: Pair<Rule>) -> Term {
    let (rule, parts) = (pair.as_rule(), parts(pair.clone()));
    let terms = || parts.iter().cloned().map(term);
    match (rule, &parts[..]) {
        (Rule::number | Rule::text, _) => literal(&pair),
        (Rule::feel, _) => junction(Function::Or(Feel), terms()),
        (Rule::conjunction, _) => junction(Function::And(Feel), terms()),
        (Rule::comparison, [only]) => term(only.clone()),
        (Rule::comparison, [left, rest]) => compared(term(left.clone()), rest.clone()),
        (Rule::sum, [first, rest @ ..]) => {
            let rest = rest.iter().tuples().map(|(operator, operand)| (operator.as_str(), term(operand.clone())));
            let level =
                |operator: &str| ["+", "-", "*", "/", "**"].iter().position(|it| *it == operator).unwrap_or(0) / 2;
            by_precedence(term(first.clone()), rest.collect(), level, &|operator, left, right| {
                operation(operator).map_or(Term::UNKNOWN, |op| Term::binary(op, Feel, left, right))
            })
        }
        (Rule::feel_operand | Rule::endpoint, [sign, rest @ ..]) if sign.as_rule() == Rule::minus => {
            operand(rest).negative(Feel)
        }
        (Rule::feel_operand | Rule::endpoint, _) => operand(&parts),
        (Rule::conditional, _) => Term::apply(Function::If(Feel), terms()),
        (Rule::feel_list, _) => Term::apply(Function::List, terms()),
        (Rule::context, _) => context(&parts),
        (Rule::data_object, [.., quoted]) => Term::variable(&unquote(quoted.as_str())),
        (Rule::feel_name, _) => keyword(pair.as_str()).unwrap_or_else(|| Term::variable(&name(&pair))),
        (Rule::application, [only]) => term(only.clone()),
        (Rule::application, [function, arguments]) => {
            call(function.as_str(), &self::parts(arguments.clone()).into_iter().map(term).collect_vec())
        }
        (Rule::input, _) => Term::Input,
        _ => Term::UNKNOWN,
    }
}

fn operation(operator: &str) -> Option<Op> {
    let ops = [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge];
    if operator == "=" { Some(Op::Eq) } else { ops.into_iter().find(|op| op.symbol() == operator) }
}

fn operand(parts: &[Pair<Rule>]) -> Term {
    parts[1..].iter().fold(term(parts[0].clone()), |base, suffix| {
        let inner = suffix.clone().into_inner().next();
        let field = match suffix.as_rule() {
            Rule::path => inner.as_ref().map(name),
            _ => inner.and_then(|it| term(it).as_exact()).filter(|&at| at >= 1.0).map(|at| (at - 1.0).to_string()),
        };
        field.map_or(Term::UNKNOWN, |field| base.select(&Step::Field(field.into())))
    })
}

/// An entry may name those before it.
fn context(parts: &[Pair<Rule>]) -> Term {
    let (mut keys, mut values) = (Vec::<std::sync::Arc<str>>::new(), Vec::<Term>::new());
    for (key, value) in parts.iter().tuples() {
        values.push(term(value.clone()).replace(&mut |leaf| {
            let Term::Variable(steps) = leaf else { return None };
            let at = keys.iter().position(|key| steps[0] == Step::Field(key.clone()))?;
            Some(repeatable(values[at].clone()).select_all(&steps[1..]))
        }));
        keys.push(if key.as_rule() == Rule::text { unquote(key.as_str()) } else { name(key).into() });
    }
    Term::apply(Function::Context(keys.into()), values)
}

fn call(function: &str, arguments: &[Term]) -> Term {
    let tested = |subject: &Term, method, part: &Value| subject.clone().select(&Step::Test(method, part.clone()));
    match (function, arguments) {
        ("true" | "false", []) => Term::Constant(Value::Bool(function == "true")),
        ("not", [inner]) => Term::apply(Function::Not(Feel), [inner.clone()]),
        ("is defined", [inner]) => inner.clone().with(Op::Ne, Feel, Value::Null),
        ("get or else", [inner, fallback]) => {
            let inner = repeatable(inner.clone());
            Term::apply(Function::If(Feel), [inner.clone().with(Op::Eq, Feel, Value::Null), fallback.clone(), inner])
        }
        ("count" | "string length", [inner]) => inner.clone().select(&Step::Size),
        ("is empty", [inner]) => inner.clone().select(&Step::Size).with(Op::Eq, Feel, Value::number(0.0)),
        ("list contains", [list @ Term::Apply(Function::List, _), item]) => {
            equal_to(list.clone()).about(&repeatable(item.clone()))
        }
        ("contains" | "list contains", [subject, Term::Constant(part)]) => tested(subject, Method::Contains, part),
        ("starts with", [subject, Term::Constant(part)]) => tested(subject, Method::StartsWith, part),
        ("ends with", [subject, Term::Constant(part)]) => tested(subject, Method::EndsWith, part),
        ("all" | "and", [Term::Apply(Function::List, items)]) => Term::Apply(Function::And(Feel), items.clone()),
        ("any" | "or", [Term::Apply(Function::List, items)]) => Term::Apply(Function::Or(Feel), items.clone()),
        _ => Term::UNKNOWN,
    }
}

fn compared(left: Term, rest: Pair<Rule>) -> Term {
    let parts = parts(rest.clone());
    match (rest.as_rule(), &parts[..]) {
        (Rule::limit, [relation, right]) => match (operation(relation.as_str()), term(right.clone())) {
            (Some(op @ (Op::Eq | Op::Ne)), Term::Apply(Function::List, items)) if items.is_empty() => {
                left.select(&Step::Size).with(op, Feel, Value::number(0.0))
            }
            (op, right) => op.map_or(Term::UNKNOWN, |op| Term::binary(op, Feel, left, right)),
        },
        (Rule::between, [low, high]) => within([(Op::Ge, low), (Op::Le, high)]).about(&repeatable(left)),
        (Rule::membership, [list]) if list.as_rule() == Rule::sum => match (term(list.clone()), left) {
            (list @ Term::Variable(_), Term::Constant(item)) => list.select(&Step::Test(Method::Contains, item)),
            (Term::Variable(_), _) => Term::UNKNOWN,
            (list, left) => equal_to(list).about(&repeatable(left)),
        },
        (Rule::membership, [tests]) => test(tests.clone()).about(&repeatable(left)),
        _ => Term::UNKNOWN,
    }
}

fn within(ends: [(Op, &Pair<Rule>); 2]) -> Term {
    Term::apply(Function::And(Feel), ends.map(|(op, end)| Term::binary(op, Feel, Term::Input, term(end.clone()))))
}

fn equal_to(term: Term) -> Term {
    match term {
        Term::Apply(Function::List, items) => Term::apply(Function::Or(Feel), items.iter().cloned().map(equal_to)),
        _ => Term::binary(Op::Eq, Feel, Term::Input, term),
    }
}

fn test(pair: Pair<Rule>) -> Term {
    let parts = parts(pair.clone());
    match (pair.as_rule(), &parts[..]) {
        (Rule::any_input, _) => Term::TRUE,
        (Rule::exclusion, [tests]) => Term::apply(Function::Not(Feel), [test(tests.clone())]),
        (Rule::tests, _) => junction(Function::Or(Feel), parts.iter().cloned().map(test)),
        (Rule::limit, _) => compared(Term::Input, pair),
        (Rule::range, [open, low, high, close]) => within([
            (if open.as_str() == "[" { Op::Ge } else { Op::Gt }, low),
            (if close.as_str() == "]" { Op::Le } else { Op::Lt }, high),
        ]),
        _ => match term(pair) {
            own if own.contains(&|part| *part == Term::Input) => own,
            // An entry that is a condition of its own, such as `amount > limit`, matches when it is true.
            Term::Apply(Function::Binary(op, dialect), parts) if op.is_comparison() => {
                Term::Apply(Function::Binary(op, dialect), parts)
            }
            own @ Term::Apply(Function::And(_) | Function::Or(_), _) => own,
            value => equal_to(value),
        },
    }
}
