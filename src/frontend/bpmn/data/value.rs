//! What an expression can give, and the ways to get at a part of that.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use crate::frontend::representatives::Interval;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Bool(bool),
    /// One number, or any of an interval.
    Number(Interval),
    Text(Arc<str>),
    /// A string or an object that is none of those which its variable is compared with.
    Other,
    Null,
    /// The null that a decision gives for [`Self::Other`]. Only a variable holds it.
    Unmatched,
    List(Arc<[Value]>),
    Context(Arc<[(Arc<str>, Value)]>),
    Unknown,
    /// A decision breaks its hit policy.
    Fails,
}

/// A variable is a path of these. So `order.items.size()` is a variable of its own, as is `roles.contains("admin")`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Also an index, from 0.
    Field(Arc<str>),
    Size,
    Test(Method, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Contains,
    StartsWith,
    EndsWith,
    EqualsIgnoreCase,
}

/// `order.amount` as two steps.
pub fn path_of(name: &str) -> Vec<Step> {
    name.trim().split('.').map(|field| Step::Field(field.into())).collect()
}

pub fn show_path(steps: &[Step]) -> String {
    let show = |step: &Step| match step {
        Step::Field(name) => name.to_string(),
        Step::Size => "size()".to_owned(),
        Step::Test(method, value) => {
            format!("{}({value})", ["contains", "startsWith", "endsWith", "equalsIgnoreCase"][*method as usize])
        }
    };
    steps.iter().map(show).join(".")
}

impl Value {
    pub fn number(number: f64) -> Self {
        if number.is_finite() { Self::Number(Interval::only(number)) } else { Self::Unknown }
    }

    pub fn as_exact(&self) -> Option<f64> {
        if let Self::Number(interval) = self { interval.as_exact() } else { None }
    }

    pub fn from_json(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => number.as_f64().map_or(Self::Unknown, Self::number),
            Json::String(text) => Self::Text(text.as_str().into()),
            Json::Array(items) => Self::List(items.iter().map(Self::from_json).collect()),
            Json::Object(fields) => {
                Self::Context(fields.iter().map(|(key, value)| (key.as_str().into(), Self::from_json(value))).collect())
            }
        }
    }

    pub fn select(&self, step: &Step) -> Self {
        let is_only = |name: &str, what: &str| [format!("single{what}"), format!("first{what}")].contains(&name.into());
        let or_null = |value: Option<&Self>| value.cloned().unwrap_or(Self::Null);
        match (self, step) {
            (Self::Fails, _) | (Self::Null, Step::Field(_)) => self.clone(),
            // Camunda 7's decision results have getters for their first row and entry.
            (Self::Context(fields), Step::Field(name)) => {
                or_null(fields.iter().find(|field| field.0 == *name || is_only(name, "Entry")).map(|field| &field.1))
            }
            (Self::List(items), Step::Field(name)) => match name.parse::<usize>() {
                Ok(index) => or_null(items.get(index)),
                _ if is_only(name, "Result") => or_null(items.first()),
                _ if is_only(name, "Entry") => or_null(items.first()).select(step),
                _ => Self::List(items.iter().map(|item| item.select(step)).collect()),
            },
            (Self::List(items), Step::Size) => Self::number(items.len() as f64),
            (Self::Context(fields), Step::Size) => Self::number(fields.len() as f64),
            (Self::Text(text), Step::Size) => Self::number(text.chars().count() as f64),
            (Self::List(items), Step::Test(Method::Contains, wanted)) => {
                let is_vague = |item: &Self| matches!(item, Self::Unknown | Self::Other) || item.is_interval();
                match items.contains(wanted) {
                    false if items.iter().any(is_vague) => Self::Unknown,
                    found => Self::Bool(found),
                }
            }
            (Self::Text(text), Step::Test(method, Self::Text(part))) => Self::Bool(match method {
                Method::Contains => text.contains(&**part),
                Method::StartsWith => text.starts_with(&**part),
                Method::EndsWith => text.ends_with(&**part),
                Method::EqualsIgnoreCase => text.to_lowercase() == part.to_lowercase(),
            }),
            _ => Self::Unknown,
        }
    }

    pub fn is_interval(&self) -> bool {
        matches!(self, Self::Number(interval) if interval.as_exact().is_none())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(truth) => truth.fmt(out),
            Self::Number(interval) => interval.shown.fmt(out),
            Self::Text(text) => write!(out, "{text:?}"),
            Self::Other => out.write_str("some other value"),
            Self::Null | Self::Unmatched => out.write_str("null"),
            Self::List(items) => write!(out, "[{}]", items.iter().format(", ")),
            Self::Context(fields) => {
                write!(out, "{{{}}}", fields.iter().map(|it| format!("{}: {}", it.0, it.1)).join(", "))
            }
            Self::Unknown | Self::Fails => out.write_str("unknown"),
        }
    }
}
