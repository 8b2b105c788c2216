//! XPath's operators and functions over values that may be known only in part, and the model's own tests.

use itertools::Itertools;

use super::value::{Key, Value};
use crate::frontend::duration::seconds;
use crate::ir::Op;

/// The longest text that is computed and still tracked.
const TEXT_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Not,
    And,
    Or,
    /// Unknown counts as false.
    Surely,
    /// Its condition is never unknown.
    IfElse,
    /// Like `IfElse`, but unknown if its condition is.
    Either,
    /// Identity of abstract values, so it is never unknown.
    Same,
    /// Numbers are compared, added and so on.
    Numeric(Op),
    TextEqual,
    TextDiffers,
    /// Whether two texts are equal, or come from outside and can be chosen to be.
    MayEqual,
    /// The text node of an element, which an empty one lacks.
    TextNode,
    Number,
    String,
    /// A Boolean as 0 or 1.
    Bit,
    /// The text of an `xsd:boolean`.
    Flag,
    NonZero,
    NonEmpty,
    Exists,
    /// Zero if the first argument is absent, and otherwise the second.
    Count,
    Floor,
    Ceiling,
    Round,
    Concat,
    StartsWith,
    Contains,
    Length,
    Substring,
    Before,
    After,
    Normalize,
    Translate,
    IsDuration,
    IsDeadline,
    IsUnsigned,
}

impl Function {
    pub fn apply(self, arguments: &[Value]) -> Value {
        self.known(arguments).unwrap_or(Value::Unknown)
    }

    fn known(self, arguments: &[Value]) -> Option<Value> {
        let first = arguments.first()?;
        let truth = |value: &Value| if let Value::Bool(truth) = value { Some(*truth) } else { None };
        Some(match (self, first) {
            (Self::Not, _) => Value::Bool(!truth(first)?),
            (Self::And | Self::Or, _) => {
                let decisive = self == Self::Or;
                let decided = arguments.contains(&Value::Bool(decisive));
                (decided || arguments.iter().all(|value| truth(value).is_some()))
                    .then_some(Value::Bool(decided == decisive))?
            }
            (Self::Surely, _) => Value::Bool(*first == Value::TRUE),
            (Self::IfElse | Self::Either, _) => arguments.get(if truth(first)? { 1 } else { 2 })?.clone(),
            (Self::Same, _) => Value::Bool(first == arguments.get(1)?),
            (Self::Numeric(op), _) if op.is_comparison() => Value::Bool(compare(op, first, arguments.get(1)?)?),
            (Self::Numeric(op), _) => Value::computed(compute(op, first.as_number()?, arguments.get(1)?.as_number()?)),
            (Self::TextEqual | Self::TextDiffers, _) if arguments.contains(&Value::Absent) => Value::FALSE,
            (Self::TextEqual, _) => Value::Bool(same_text(first, arguments.get(1)?)?),
            (Self::TextDiffers, _) => Value::Bool(!same_text(first, arguments.get(1)?)?),
            (Self::MayEqual, _) if arguments.iter().any(|it| matches!(it, Value::Unknown | Value::Unset)) => {
                return None;
            }
            (Self::MayEqual, _) => Value::Bool(same_text(first, arguments.get(1)?).unwrap_or(true)),
            (Self::TextNode, Value::Text(text)) if text.is_empty() => Value::Absent,
            (Self::TextNode, _) => first.clone(),
            (Self::Number | Self::String, Value::Among(_))
            | (Self::String, Value::Other(_) | Value::Key(_))
            | (Self::Number, Value::Key(Key { is_number: true, .. })) => first.clone(),
            (Self::Number, _) => Value::computed(first.as_number()?),
            (Self::String, _) => Value::text(&first.as_text()?),
            (Self::Bit, _) => Value::count(truth(first)?.into()),
            (Self::Flag, _) => Value::Bool(matches!(first.as_text()?.trim(), "true" | "1")),
            (Self::NonZero, _) => {
                Value::Bool(compare(Op::Lt, first, &Value::count(0))? || compare(Op::Gt, first, &Value::count(0))?)
            }
            (Self::NonEmpty, _) => Value::Bool(*first != Value::Absent && !same_text(first, &Value::text(""))?),
            (Self::Exists | Self::Count, Value::Unknown | Value::Unset) => return None,
            (Self::Exists, _) => Value::Bool(*first != Value::Absent),
            (Self::Count, Value::Absent) => Value::count(0),
            (Self::Count, _) => arguments.get(1)?.clone(),
            (Self::Floor, _) => Value::computed(first.as_number()?.floor()),
            (Self::Ceiling, _) => Value::computed(first.as_number()?.ceil()),
            (Self::Round, _) => Value::computed(round(first.as_number()?)),
            (Self::IsDuration, _) => Value::Bool(seconds(&first.as_text()?).is_some()),
            (Self::IsDeadline, _) => Value::Bool(is_deadline(&first.as_text()?)),
            (Self::IsUnsigned, _) => {
                let number = first.as_number()?;
                Value::Bool(number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(&number))
            }
            _ => self.on_texts(arguments)?,
        })
    }

    fn on_texts(self, arguments: &[Value]) -> Option<Value> {
        let texts: Vec<String> = arguments.iter().map(Value::as_text).collect::<Option<_>>()?;
        let text = match (self, &texts[..]) {
            (Self::StartsWith, [text, start]) => return Some(Value::Bool(text.starts_with(start))),
            (Self::Contains, [text, part]) => return Some(Value::Bool(text.contains(part))),
            (Self::Length, [text]) => return Some(Value::count(text.chars().count())),
            (Self::Concat, _) => texts.concat(),
            (Self::Before, [text, mark]) => text.split_once(mark).unwrap_or_default().0.to_owned(),
            (Self::After, [text, mark]) => text.split_once(mark).unwrap_or_default().1.to_owned(),
            (Self::Normalize, [text]) => text.split_ascii_whitespace().join(" "),
            (Self::Translate, [text, from, to]) => {
                let replace = |c| from.chars().position(|known| known == c).map_or(Some(c), |at| to.chars().nth(at));
                text.chars().filter_map(replace).collect()
            }
            (Self::Substring, [text, _] | [text, _, _]) => {
                let start = round(arguments[1].as_number()?);
                let end = arguments.get(2).map_or(Some(f64::INFINITY), |n| Some(start + round(n.as_number()?)))?;
                text.chars().zip(1u32..).filter(|&(_, at)| (start..end).contains(&at.into())).map(|(c, _)| c).collect()
            }
            _ => return None,
        };
        (text.len() <= TEXT_BYTES).then(|| Value::text(&text))
    }
}

/// Halves go up, and a negative number that rounds to zero gives -0.
fn round(number: f64) -> f64 {
    let below = number.floor();
    (if number - below >= 0.5 { below + 1.0 } else { below }).copysign(number)
}

fn compute(op: Op, left: f64, right: f64) -> f64 {
    match op {
        Op::Add => left + right,
        Op::Sub => left - right,
        Op::Mul => left * right,
        Op::Div => left / right,
        _ => left % right,
    }
}

/// Nothing if the answer differs between the numbers that the values stand for.
fn compare(op: Op, left: &Value, right: &Value) -> Option<bool> {
    if *left == Value::Absent || *right == Value::Absent {
        return Some(false);
    }
    if let (Op::Eq | Op::Ne, Value::Key(Key { is_number: true, .. }), Value::Key(_)) = (op, left, right) {
        return Some(same_text(left, right)? == (op == Op::Eq));
    }
    left.interval()?.compare(op, right.interval()?)
}

fn same_text(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Key(left), Value::Key(right)) => (left.field == right.field).then_some(left == right),
        (Value::Other(excluded), known) | (known, Value::Other(excluded)) => excluded.contains(known).then_some(false),
        (Value::Among(_), _) | (_, Value::Among(_)) => compare(Op::Eq, left, right),
        _ => Some(left.as_text()? == right.as_text()?),
    }
}

/// Whether a text begins as an `xsd:date` or `xsd:dateTime` does.
fn is_deadline(text: &str) -> bool {
    let fields = text.trim().splitn(3, '-').collect_vec();
    fields.len() == 3 && fields.iter().all(|field| field.starts_with(|c: char| c.is_ascii_digit()))
}
