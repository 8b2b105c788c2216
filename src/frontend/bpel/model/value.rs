//! What a cell can hold. XML is text, so each text has one form here: `5` is a number and `true` a Boolean.

use std::fmt;
use std::sync::Arc;

use crate::frontend::representatives::{Interval, Number};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// Nothing was written. To XPath it is unknown.
    Unset,
    Bool(bool),
    Number(Number),
    /// Any number of an interval.
    Among(Arc<Interval>),
    Text(Arc<str>),
    /// Any text but these.
    Other(Arc<[Value]>),
    Key(Key),
    /// The element or attribute is not there.
    Absent,
    Unknown,
}

/// Any text that an open client starts an instance with, and that goes into a correlation set. It equals itself,
/// and differs from that of the same field in another instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub field: usize,
    pub instance: usize,
    pub is_number: bool,
}

/// XPath's `number()` of a text: no exponent, no plus sign.
pub fn parse_number(text: &str) -> f64 {
    let text = text.trim_ascii();
    let plain = text.strip_prefix('-').unwrap_or(text).chars().all(|c| c.is_ascii_digit() || c == '.');
    text.parse().ok().filter(|_| plain).unwrap_or(f64::NAN)
}

impl Value {
    pub const TRUE: Self = Self::Bool(true);
    pub const FALSE: Self = Self::Bool(false);

    pub fn number(value: f64) -> Self {
        Self::Number(Number::new(value))
    }

    /// The result of arithmetic, which tells -0 from 0 until it becomes a text.
    pub fn computed(value: f64) -> Self {
        if value == 0.0 { Self::Number(Number(value)) } else { Self::number(value) }
    }

    /// Any whole number from `least` on.
    pub fn at_least(least: usize) -> Self {
        let least = Number::new(least as f64);
        Self::Among(Arc::new(Interval { low: (least, 0), high: (Number::new(f64::MAX), 0), shown: least }))
    }

    pub fn count(value: usize) -> Self {
        Self::number(value as f64)
    }

    pub fn text(text: &str) -> Self {
        match text {
            "true" => Self::TRUE,
            "false" => Self::FALSE,
            _ if Number::new(parse_number(text)).to_string() == text => Self::number(parse_number(text)),
            _ => Self::Text(text.into()),
        }
    }

    /// XPath's `string()`, if the value is known exactly.
    pub fn as_text(&self) -> Option<String> {
        match self {
            Self::Bool(value) => Some(value.to_string()),
            Self::Number(number) => Some(number.to_string()),
            Self::Text(text) => Some(text.to_string()),
            Self::Absent => Some(String::new()),
            Self::Unset | Self::Among(_) | Self::Other(_) | Self::Key(_) | Self::Unknown => None,
        }
    }

    /// XPath's `number()`, if the value is known exactly.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number.0),
            _ => self.as_text().map(|text| parse_number(&text)),
        }
    }

    /// A whole number that every checker can hold.
    pub fn as_integer(&self) -> Option<i64> {
        match *self {
            Self::Number(Number(value)) if value.fract() == 0.0 && value.abs() < f64::from(i32::MAX) => {
                Some(value as i64)
            }
            _ => None,
        }
    }

    /// The numbers that it may be.
    pub fn interval(&self) -> Option<Interval> {
        match self {
            Self::Among(interval) => Some(**interval),
            _ => self.as_number().map(Interval::only),
        }
    }

    /// An interval as the number that stands for it.
    pub fn representative(&self) -> Self {
        match self {
            Self::Among(interval) => Self::Number(interval.shown),
            _ => self.clone(),
        }
    }

    /// Whether there is something to show to a user.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Unset | Self::Key(_) | Self::Unknown => false,
            Self::Other(excluded) => !excluded.is_empty(),
            _ => true,
        }
    }

    /// A name for it in a generated model.
    pub fn symbol(&self) -> String {
        match self.representative() {
            Self::Unset => "unset".into(),
            Self::Other(_) => "other".into(),
            Self::Key(key) => format!("key {} of instance {}", key.field + 1, key.instance + 1),
            Self::Absent => "absent".into(),
            Self::Unknown => "unknown".into(),
            known => known.as_text().unwrap_or_default().chars().take(60).collect(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => write!(out, "{text:?}"),
            Self::Other(excluded) if excluded.is_empty() => out.write_str("anything"),
            Self::Other(excluded) => {
                write!(out, "anything but {}", itertools::Itertools::join(&mut excluded.iter(), " or "))
            }
            _ => out.write_str(&self.symbol()),
        }
    }
}
