//! Upper and lower case of strings that are not known.
//!
//! Strings that differ only in case have the same upper case, which is an unknown function. Lower case is a function of
//! that, so it changes nothing the second time, and `lower(x)` equals `x` if case is ignored.

use itertools::Itertools;

use std::cell::RefCell;

use super::{Constant, Flow};
use crate::frontend::enterprise::draft::Unknown;
use crate::ir::Expr;

/// The lower case that each upper case has been given.
pub type LowerCases = RefCell<Vec<(Expr, Expr)>>;

impl Flow {
    fn with_case(&self, text: &Expr, change: fn(&str) -> String) -> Option<Expr> {
        self.compute(&[text], &|values| match values {
            [Constant::Text(text)] => Some(Constant::Text(change(text))),
            _ => None,
        })
    }

    pub fn upper_case(&self, text: &Expr) -> Expr {
        let unknown = || self.pure("upper", vec![text.clone()], "an upper case", Unknown::Value);
        self.with_case(text, str::to_uppercase).unwrap_or_else(unknown)
    }

    /// Java compares letter by letter, so "ß" differs from "SS", which is its upper case.
    pub fn equal_ignoring_case(&self, first: &Expr, second: &Expr) -> Expr {
        let fold = |letter: char| letter.to_uppercase().exactly_one().unwrap_or(letter).to_lowercase().next();
        let exact = self.compute(&[first, second], &|values| match values {
            [Constant::Text(a), Constant::Text(b)] => Some(Constant::Bool(a.chars().map(fold).eq(b.chars().map(fold)))),
            _ => None,
        });
        exact.unwrap_or_else(|| {
            self.equal(first, second).or(self.equal(&self.upper_case(first), &self.upper_case(second)))
        })
    }

    pub fn lower_case(&self, text: &Expr, what: &str) -> Expr {
        if let Some(exact) = self.with_case(text, str::to_lowercase) {
            return exact;
        }
        let upper = self.upper_case(text);
        let earlier = self.lower_cases.borrow().clone();
        if let Some((_, known)) = earlier.iter().find(|it| it.0 == upper || it.1 == *text) {
            return known.clone();
        }
        let other = self.unknown_from(std::slice::from_ref(text), what);
        let own = self.choose(&self.equal(&self.upper_case(&other), &upper), other, text.clone());
        let lower = earlier.into_iter().rfold(own, |rest, it| self.choose(&self.equal(&it.0, &upper), it.1, rest));
        self.lower_cases.borrow_mut().push((upper, lower.clone()));
        lower
    }
}
