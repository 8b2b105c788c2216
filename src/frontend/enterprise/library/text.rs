//! Strings. Literals are computed with exactly. Of any other string it is known only which strings it equals.

use itertools::Itertools;

use super::Modelled;
use crate::frontend::enterprise::draft::Unknown;
use crate::frontend::enterprise::flow::Constant::{self, Bool, Int, Text};
use crate::frontend::enterprise::interpreter::{Call, Java, Kind, Target, Value};
use crate::ir::{Expr, Op};
use crate::limits;

fn result_of(method: &str) -> Kind {
    match method {
        "contains" | "startsWith" | "endsWith" => Kind::Bool,
        "compareTo" | "indexOf" | "lastIndexOf" | "hashCode" => Kind::INT,
        "charAt" => Kind::Char,
        _ => Kind::Text,
    }
}

/// Nothing if it is not modelled, and an error if it throws.
fn exactly(method: &str, operands: &[Constant]) -> Option<Result<Constant, &'static str>> {
    let [Text(own), arguments @ ..] = operands else { return None };
    let units = own.encode_utf16().collect_vec();
    let position = |byte: Option<usize>| Int(byte.map_or(-1, |byte| own[..byte].encode_utf16().count() as i64));
    let slice = |from: i64, to: i64| {
        let part = usize::try_from(from).ok().zip(usize::try_from(to).ok()).and_then(|(from, to)| units.get(from..to));
        Some(part.map(|part| Text(String::from_utf16_lossy(part))).ok_or("StringIndexOutOfBoundsException"))
    };
    Some(Ok(match (method, arguments) {
        ("trim", []) => Text(own.trim_matches(|letter| letter <= ' ').into()),
        ("strip", []) => Text(own.trim().into()),

        ("hashCode", []) => {
            Int(units.iter().fold(0i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into())).into())
        }

        ("contains", [Text(other)]) => Bool(own.contains(other)),
        ("startsWith", [Text(other)]) => Bool(own.starts_with(other)),
        ("endsWith", [Text(other)]) => Bool(own.ends_with(other)),
        ("indexOf", [Text(other)]) => position(own.find(other)),
        ("lastIndexOf", [Text(other)]) => position(own.rfind(other)),
        ("compareTo", [Text(other)]) => {
            let mut differences = units.iter().zip(other.encode_utf16()).map(|(a, b)| i64::from(*a) - i64::from(b));
            Int(differences.find(|it| *it != 0).unwrap_or(units.len() as i64 - other.encode_utf16().count() as i64))
        }
        ("replace", [Text(old), Text(new)]) if own.len() * new.len() <= limits::JAVA_TEXT => {
            Text(own.replace(old, new))
        }
        ("repeat", [Int(..0)]) => return Some(Err("IllegalArgumentException")),
        ("repeat", [Int(times)]) if (own.len() as i64).saturating_mul(*times) <= limits::JAVA_TEXT as i64 => {
            Text(own.repeat(*times as usize))
        }
        ("charAt", [Int(at)]) => return slice(*at, at + 1),
        ("substring", [Int(from)]) => return slice(*from, units.len() as i64),
        ("substring", [Int(from), Int(to)]) => return slice(*from, *to),
        _ => return None,
    }))
}

/// A string that the code does not name is not blank.
pub fn is_blank(java: &Java, text: &Expr) -> Expr {
    let blanks =
        java.flow.draft().texts.iter().filter(|text| !text.is_empty() && text.trim().is_empty()).cloned().collect_vec();
    let exact = |text: &[Constant]| Some(Bool(matches!(&text[0], Text(text) if text.trim().is_empty())));
    let named = || {
        java.flow.any(
            blanks.iter().map(String::as_str).chain([""]).map(|blank| java.flow.equal(text, &java.flow.text(blank))),
        )
    };
    java.flow.compute(&[text], &exact).unwrap_or_else(named)
}

/// Nothing unless the string is one of some literals.
pub fn length(java: &Java, text: &Expr) -> Option<Expr> {
    java.flow.compute(&[text], &|text| {
        if let Text(text) = &text[0] { Some(Int(text.encode_utf16().count() as i64)) } else { None }
    })
}

pub fn method<'a>(java: &Java<'a>, this: &Value<'a>, call: Call<'a, '_>) -> Modelled<'a> {
    // A random identifier stays one, and is never blank.
    match call.name {
        _ if !java.flow.is_unknown(&this.expr(), Unknown::Random) => {}
        "trim" | "strip" | "toLowerCase" | "toUpperCase" | "replace" => return Ok(Some(this.clone())),
        "isEmpty" | "isBlank" => return Ok(Some(Value::boolean(Expr::FALSE))),
        _ => {}
    }
    let (flow, own, what) = (&java.flow, this.expr(), call.node.headline());
    let is_empty = || flow.equal(&own, &flow.text(""));
    Ok(Some(match (call.name, call.arguments) {
        ("equals", [other]) => Value::boolean(java.equal(this, other, call.node)?),
        ("toString" | "intern", []) => this.clone(),
        ("isEmpty", []) => Value::boolean(is_empty()),
        ("isBlank", []) => Value::boolean(is_blank(java, &own)),
        ("length", []) => Value::int(length(java, &own).unwrap_or_else(|| {
            let unknown = flow.pure("length", vec![own.clone()], what, Unknown::Value);
            flow.choose(&is_empty(), Expr::Int(0), flow.choose(&unknown.clone().with(Op::Lt, 1), Expr::Int(1), unknown))
        })),
        ("toLowerCase", [] | [_]) => Value::new(Kind::Text, flow.lower_case(&own, what)),
        ("toUpperCase", [] | [_]) => Value::new(Kind::Text, flow.upper_case(&own)),
        ("concat", [other]) => {
            Value::new(Kind::Text, java.concat(&own, &java.unbox(other, "the argument")?.expr(), call.node))
        }
        ("equalsIgnoreCase", [other]) => java.either(&other.null, &|is_null| match is_null {
            true => Ok(Value::boolean(Expr::FALSE)),
            false => Ok(Value::boolean(flow.equal_ignoring_case(&own, &other.expr()))),
        })?,
        (_, arguments) if arguments.iter().all(|it| it.targets().is_empty()) => {
            let arguments = arguments.iter().map(|it| java.unbox(it, "the argument").map(|it| it.expr()));
            return compute(java, &[Ok(own)].into_iter().chain(arguments).collect::<Result<Vec<_>, _>>()?, call);
        }
        _ => return Ok(None),
    }))
}

fn compute<'a>(java: &Java<'a>, operands: &[Expr], call: Call<'a, '_>) -> Modelled<'a> {
    let (flow, kind) = (&java.flow, result_of(call.name));
    let cases = flow.constants(&operands.iter().collect_vec());
    let results = cases.and_then(|cases| {
        cases.into_iter().map(|(when, it)| Some((when, exactly(call.name, &it)?))).collect::<Option<Vec<_>>>()
    });
    let Some(results) = results else {
        java.may_throw(&Vec::from_iter(crate::frontend::enterprise::support::throws(call.name)), call.node)?;
        let unknown = if kind == Kind::Bool { Unknown::Condition } else { Unknown::Value };
        return Ok(Some(Value::new(kind, flow.pure(call.name, operands.to_vec(), call.node.headline(), unknown))));
    };
    for (when, exception) in results.iter().filter_map(|(when, result)| Some((when, result.clone().err()?))) {
        java.raise_if(when, exception)?;
    }
    Ok(Some(Value::new(kind, flow.select(results.into_iter().filter_map(|(when, result)| Some((when, result.ok()?)))))))
}

pub fn function<'a>(java: &Java<'a>, class: &str, call: Call<'a, '_>) -> Modelled<'a> {
    let text = |expr| Ok(Some(Value::new(Kind::Text, expr)));
    match (class, call.name, call.arguments) {
        ("UUID", "randomUUID", []) => text(java.flow.unknown(call.node.headline(), Unknown::Random)),
        ("String", "valueOf", [value]) => text(java.string_of(value, call.node)?),
        ("String", "new", [value]) if value.kind() == Some(Kind::Text) => {
            text(java.unbox(value, "the argument")?.expr())
        }
        ("String", "join", [separator, parts @ ..]) => {
            let items = match parts {
                [only] if only.is_collection() => java.in_order(only, "the parts")?,
                _ => parts.iter().map(|part| (Expr::TRUE, part.clone())).collect(),
            };
            text(java.join(&items, &separator.expr(), call.node)?)
        }
        ("StringBuilder" | "StringBuffer", "new", start) => {
            let start = match start.first().map(|it| java.unbox(it, "the argument")).transpose()? {
                Some(start) if !start.is_primitive() => Value::new(Kind::Text, java.string_of(&start, call.node)?),
                _ => java.text(""),
            };
            Ok(Some(Value::library("StringBuilder", [Value::of(Target::Variable(java.heap.variable(start)))])))
        }
        _ => Ok(None),
    }
}

pub fn builder_method<'a>(java: &Java<'a>, this: &Value<'a>, content: &Value<'a>, call: Call<'a, '_>) -> Modelled<'a> {
    let Some(&Target::Variable(variable)) = content.target() else { return Ok(None) };
    let ("append", [more]) = (call.name, call.arguments) else { return method(java, &java.heap.load(variable), call) };
    let more = java.string_of(more, call.node)?;
    java.heap.store(variable, Value::new(Kind::Text, java.concat(&java.heap.load(variable).expr(), &more, call.node)));
    Ok(Some(this.clone()))
}
