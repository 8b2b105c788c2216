//! The value of a term. It reads no more variables than it must, so that no more have to be chosen.

use itertools::Itertools;

use super::term::{Aggregator, Dialect, Function, HitPolicy, Term};
use super::value::Value;
use crate::frontend::representatives::Interval;
use crate::ir::Op;

/// The longest string that is computed and still tracked.
const TEXT_BYTES: usize = 200;

/// The slot whose value is needed next.
pub struct Need(pub usize);

pub type Read<'a> = &'a mut dyn FnMut(usize) -> Result<Value, Need>;

pub fn evaluate(term: &Term, read: Read) -> Result<Value, Need> {
    let (function, arguments) = match term {
        Term::Constant(value) => return Ok(value.clone()),
        Term::Slot(slot) => return read(*slot),
        Term::Apply(function, arguments) => (function, arguments),
        Term::Variable(_) | Term::Input | Term::Fresh(_) => return Ok(Value::Unknown),
    };
    Ok(match function {
        Function::Not(dialect) => match truth(evaluate(&arguments[0], read)?, *dialect) {
            Value::Bool(holds) => Value::Bool(!holds),
            other => other,
        },
        Function::And(dialect) | Function::Or(dialect) => {
            let decisive = matches!(function, Function::Or(_));
            let mut result = Value::Bool(!decisive);
            for argument in arguments.iter() {
                match truth(evaluate(argument, read)?, *dialect) {
                    Value::Bool(holds) if holds == decisive => return Ok(Value::Bool(holds)),
                    // Null, unknown and a failure come in this order.
                    other => result = result.max(other),
                }
            }
            result
        }
        Function::If(dialect) => match truth(evaluate(&arguments[0], read)?, *dialect) {
            Value::Bool(true) => evaluate(&arguments[1], read)?,
            Value::Bool(false) | Value::Null => evaluate(&arguments[2], read)?,
            other => other,
        },
        Function::Binary(op, dialect) => {
            if arguments.contains(&Term::UNKNOWN) {
                return Ok(Value::Unknown);
            }
            match (evaluate(&arguments[0], read)?, evaluate(&arguments[1], read)?) {
                (Value::Fails, _) | (_, Value::Fails) => Some(Value::Fails),
                (Value::Unknown, _) | (_, Value::Unknown) => None,
                (left, right) if op.is_comparison() => compare(*op, *dialect, left, right),
                (left, right) => compute(*op, *dialect, left, right),
            }
            .unwrap_or(Value::Unknown)
        }
        Function::Select(step) => evaluate(&arguments[0], read)?.select(step),
        Function::Derived(step) => match evaluate(&arguments[0], read)? {
            text @ Value::Text(_) => text.select(step),
            _ => evaluate(&arguments[1], read)?,
        },
        Function::Typed(_) => evaluate(&arguments[0], read)?,
        Function::List => Value::List(arguments.iter().map(|item| evaluate(item, read)).try_collect()?),
        Function::Context(keys) => {
            let fields = keys.iter().zip(arguments.iter()).map(|(key, it)| Ok((key.clone(), evaluate(it, read)?)));
            Value::Context(fields.try_collect()?)
        }
        Function::Table(policy, is_single) => decide(*policy, *is_single, arguments, read)?,
    })
}

/// A Boolean, FEEL's null, or what is unknown or fails.
fn truth(value: Value, dialect: Dialect) -> Value {
    match (value, dialect) {
        (same @ (Value::Bool(_) | Value::Unknown | Value::Fails), _) => same,
        (_, Dialect::Feel) => Value::Null,
        (Value::Null, _) | (Value::Other, Dialect::Juel) => Value::Bool(false),
        (Value::Text(text), Dialect::Juel) => Value::Bool(text.eq_ignore_ascii_case("true")),
        (Value::Text(text), Dialect::Script) => Value::Bool(!text.is_empty()),
        (Value::Number(number), Dialect::Script) => {
            number.compare(Op::Ne, Interval::only(0.0)).map_or(Value::Unknown, Value::Bool)
        }
        _ => Value::Unknown,
    }
}

/// JUEL's conversion to a number, which throws for any other string.
fn as_number(value: &Value) -> Option<Interval> {
    match value {
        Value::Number(number) => Some(*number),
        Value::Null => Some(Interval::only(0.0)),
        Value::Text(text) if text.is_empty() => Some(Interval::only(0.0)),
        Value::Text(text) => text.parse().ok().filter(|it: &f64| it.is_finite()).map(Interval::only),
        _ => None,
    }
}

fn compare(op: Op, dialect: Dialect, left: Value, right: Value) -> Option<Value> {
    let (is_equality, converts) = (matches!(op, Op::Eq | Op::Ne), dialect == Dialect::Juel);
    let equal = |same: bool| is_equality.then_some(same == (op == Op::Eq));
    let holds = match (&left, &right) {
        (Value::Null, _) | (_, Value::Null) => match dialect {
            _ if is_equality => equal(left == right),
            Dialect::Feel => return Some(Value::Null),
            Dialect::Juel => Some(left == right && matches!(op, Op::Le | Op::Ge)),
            Dialect::Script => None,
        },
        (Value::Number(left), Value::Number(right)) => left.compare(op, *right),
        (Value::Text(left), Value::Text(right)) => op.apply(left.cmp(right) as i64, 0).map(|it| it == 1),
        (Value::List(_) | Value::Context(_), _) | (_, Value::List(_) | Value::Context(_)) => None,
        (Value::Other, Value::Other) => None,
        (Value::Number(_), Value::Text(_)) | (Value::Text(_), Value::Number(_)) if converts => {
            as_number(&left)?.compare(op, as_number(&right)?)
        }
        (Value::Bool(_), Value::Text(_) | Value::Other) | (Value::Text(_) | Value::Other, Value::Bool(_))
            if converts =>
        {
            equal(truth(left.clone(), dialect) == truth(right.clone(), dialect))
        }
        _ => equal(left == right),
    };
    holds.map(Value::Bool)
}

fn compute(op: Op, dialect: Dialect, left: Value, right: Value) -> Option<Value> {
    let (left, right) = match (&left, &right) {
        _ if dialect == Dialect::Juel => (as_number(&left)?, as_number(&right)?),
        (Value::Number(left), Value::Number(right)) => (*left, *right),
        (Value::Null, _) | (_, Value::Null) if dialect == Dialect::Feel => return Some(Value::Null),
        (Value::Text(left), Value::Text(right)) if op == Op::Add && left.len() + right.len() <= TEXT_BYTES => {
            return Some(Value::Text(format!("{left}{right}").into()));
        }
        _ => return None,
    };
    Some(match (op, left.as_exact(), right.as_exact()) {
        (Op::Div, Some(left), Some(right)) => Value::number(left / right),
        (Op::Rem, Some(left), Some(right)) => Value::number(left % right),
        (Op::Add, ..) => Value::Number(left.plus(right)),
        (Op::Sub, ..) => Value::Number(left.plus(right.times(-1.0))),
        (Op::Mul, _, Some(factor)) => Value::Number(left.times(factor)),
        (Op::Mul, Some(factor), _) => Value::Number(right.times(factor)),
        (Op::Div, _, Some(divisor)) if divisor != 0.0 => Value::Number(left.times(divisor.recip())),
        _ => return None,
    })
}

fn decide(policy: HitPolicy, is_single: bool, parts: &[Term], read: Read) -> Result<Value, Need> {
    let mut hits = Vec::new();
    for (condition, result) in parts.iter().tuples() {
        match evaluate(condition, read)? {
            Value::Bool(true) => hits.push(evaluate(result, read)?),
            undecided @ (Value::Unknown | Value::Fails) => return Ok(undecided),
            _ => {}
        }
        match (policy, &hits[..]) {
            (HitPolicy::First, [_]) => break,
            (HitPolicy::Unique, [_, _]) => return Ok(Value::Fails),
            (HitPolicy::Any, [first, second]) if first != second => {
                let is_known = hits.iter().all(|hit| !matches!(hit, Value::Unknown) && !hit.is_interval());
                return Ok(if is_known { Value::Fails } else { Value::Unknown });
            }
            (HitPolicy::Any, _) => hits.truncate(1),
            _ => {}
        }
    }
    if let HitPolicy::Collect(Some(aggregator)) = policy {
        return Ok(aggregate(aggregator, &hits).unwrap_or(Value::Unknown));
    }
    if let Some(default) = parts.last().filter(|default| hits.is_empty() && **default != Term::NULL) {
        hits.push(evaluate(default, read)?);
    }
    Ok(match &hits[..] {
        _ if !is_single => Value::List(hits.into()),
        [] => Value::Null,
        [only] => only.clone(),
        _ => Value::Fails,
    })
}

fn aggregate(aggregator: Aggregator, hits: &[Value]) -> Option<Value> {
    let join = match aggregator {
        Aggregator::Count => return Some(Value::number(hits.len() as f64)),
        Aggregator::Sum => |a: f64, b: f64| a + b,
        Aggregator::Min => f64::min,
        Aggregator::Max => f64::max,
    };
    let numbers: Vec<f64> = hits.iter().map(Value::as_exact).collect::<Option<_>>()?;
    Some(numbers.into_iter().reduce(join).map_or(Value::Null, Value::number))
}

#[cfg(test)]
mod tests {
    use super::super::feel::{parse_feel, parse_unary_tests};
    use super::super::script::{Language, parse_script, parse_template};
    use super::super::value::Step;
    use super::*;

    fn value(term: &Term) -> String {
        let data =
            serde_json::json!({ "n": 5, "s": "abc", "t": "true", "no": null, "list": [1, 2], "order": { "total": 7 } });
        let data = Term::Constant(Value::from_json(&data));
        let bound = term.replace(&mut |leaf| match leaf {
            Term::Variable(steps) => Some(data.clone().select_all(steps)),
            Term::Input => Some(data.clone().select(&Step::Field("n".into()))),
            _ => None,
        });
        evaluate(&bound, &mut |slot| Err(Need(slot))).ok().unwrap().to_string()
    }

    fn assert_values(parse: impl Fn(&str) -> Option<Term>, rows: &[(&str, &[&str])]) {
        for (expected, texts) in rows {
            for text in *texts {
                assert_eq!(parse(text).as_ref().map_or("no parse".into(), value), *expected, "{text}");
            }
        }
    }

    #[test]
    fn feel_has_three_truth_values() {
        assert_values(
            parse_feel,
            &[
                (
                    "true",
                    &[
                        "n = 5 and s != \"x\"",
                        "no = null",
                        "true or no",
                        "n in (1, 5)",
                        "n in [1..5]",
                        "n between 1 and 9",
                    ],
                ),
                (
                    "true",
                    &[
                        "list contains(list, 2)",
                        "starts with(s, \"ab\")",
                        "order.total > n",
                        "list[1] = 1",
                        "2 in list",
                    ],
                ),
                (
                    "true",
                    &["bpmn:getDataObject('s') = 'abc'", "not(is defined(no))", "{a: 1, b: a + 1}.b = 2", "list != []"],
                ),
                ("false", &["false and no", "n in [1..5)", "n in [1, 2]", "t = true", "n in (< 3, > 7) and true"]),
                ("null", &["true and no", "no > 1", "not(no)", "no + 1", "no.field"]),
                (
                    "11",
                    &["1 + n * 2", "if n > 1 then 11 else 0", "count(list) + 9", "12 - 2 + 1", "get or else(no, 11)"],
                ),
                (
                    "unknown",
                    &["some x in list satisfies x > 1", "date(s) > today()", "list[item > 1]", "n instance of number"],
                ),
                ("no parse", &["n ==", "n == 5", "(n"]),
            ],
        );
    }

    #[test]
    fn unary_tests_are_about_their_input() {
        assert_values(
            parse_unary_tests,
            &[
                (
                    "true",
                    &["-", "", "5", "< 6", "1, 5", "]4..6[", "not(1, 2)", "? > 4 and ? < 6", "[4, 5]", "> -1", "n"],
                ),
                ("false", &["-5", "(5..6]", "not(5)", "\"5\"", "null", "> order.total"]),
            ],
        );
    }

    #[test]
    fn juel_converts_strings_and_null() {
        assert_values(
            |text| Some(parse_template(text)?.value),
            &[
                (
                    "true",
                    &["${n == '5'}", "#{t == true}", "${!no}", "${empty no and not empty list}", "${n ge 5 || no.x}"],
                ),
                (
                    "true",
                    &[
                        "${execution.getVariable('s').equals(\"abc\")}",
                        "${order.getTotal() - 1 - 1 eq n}",
                        "${order['total'] == 7}",
                    ],
                ),
                (
                    "false",
                    &["${no > 1}", "${no < 1}", "${s.isEmpty()}", "${no == false}", "${execution.hasVariable('no')}"],
                ),
                ("1", &["${no + 1}", "${n > 9 ? 0 : 1}", "${n mod 2}"]),
                ("unknown", &["${bean.check(n)}", "${s > 1}", "${n} and ${s}"]),
                ("\"yes\"", &[" yes "]),
                ("no parse", &["${n = 5}", "${n ==}", "${n > 1"]),
            ],
        );
    }

    #[test]
    fn a_script_gives_its_last_value() {
        assert_values(
            |text| Some(parse_script(text, Language::Groovy, false)?.into_value()),
            &[
                (
                    "true",
                    &["s.contains(\"b\")", "n in [4, 5]", "def x = n\nx += 2\nreturn x == 7;", "println 'x'\n!!s"],
                ),
                ("false", &["t == true", "n == '5'"]),
                ("2", &["def x = 0; if (n > 1) { x = 2 } else x = 3; x", "no ?: 2"]),
                ("no parse", &["while (true) { n++ }", "throw new Error()"]),
            ],
        );
    }
}
