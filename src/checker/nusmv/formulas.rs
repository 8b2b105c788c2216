//! LTL and CTL as SMV text.

use super::terms::{Printer, wrapped};
use crate::ir::{Expr, Formula, Op, Paths};

impl Printer<'_> {
    pub fn formula(&mut self, formula: &Formula) -> String {
        match formula {
            Formula::Atom(atom) => opaque(match &atom.condition {
                Expr::Or(parts) if is_negative(&parts[0]) => {
                    let conclusion = Expr::any(parts[1..].iter().cloned());
                    format!("{} -> {}", self.clause(&!parts[0].clone()), self.clause(&conclusion))
                }
                condition => self.condition(condition),
            }),
            Formula::Or(parts) if let Some(premise) = parts[0].as_condition().filter(|it| is_negative(it)) => {
                format!("{} -> {}", opaque(self.clause(&positive(premise))), self.subformulas(&parts[1..], " | "))
            }
            Formula::Or(parts) => self.subformulas(parts, " | "),
            Formula::And(parts) => self.subformulas(parts, " & "),
            Formula::Next(inner) => format!("X {}", self.subformula(inner)),
            Formula::Until(parts) if parts[0].is(true) => format!("F {}", self.subformula(&parts[1])),
            Formula::Release(parts) if parts[0].is(false) => format!("G {}", self.subformula(&parts[1])),
            Formula::Until(parts) => self.subformulas(&parts[..], " U "),
            Formula::Release(parts) => self.subformulas(&parts[..], " V "),
            Formula::On(paths, path) => {
                let letter = if *paths == Paths::All { 'A' } else { 'E' };
                match &**path {
                    Formula::Until(parts) if !parts[0].is(true) => format!("{letter} [ {} ]", self.formula(path)),
                    // NuSMV's CTL has no release.
                    Formula::Release(parts) if !parts[0].is(false) => format!("!{}", self.formula(&!formula.clone())),
                    _ => format!("{letter}{}", self.formula(path)),
                }
            }
        }
    }

    pub fn subformula(&mut self, formula: &Formula) -> String {
        let text = self.formula(formula);
        if text.contains(' ') { format!("({text})") } else { text }
    }

    fn subformulas(&mut self, parts: &[Formula], separator: &str) -> String {
        wrapped(parts.iter().map(|part| self.subformula(part)), separator)
    }
}

/// NuSMV cannot build a tableau through nested `case`s, but takes a membership test as one proposition.
fn opaque(condition: String) -> String {
    if condition.contains("case ") || condition.contains("toint(") {
        format!("(({condition}) in {{TRUE}})")
    } else {
        condition
    }
}

/// Whether a disjunct reads better as the premise of an implication.
fn is_negative(condition: &Expr) -> bool {
    match condition {
        Expr::Or(parts) => is_negative(&parts[0]),
        _ => matches!(condition, Expr::Not(_) | Expr::Binary(Op::Ne, _)),
    }
}

fn positive(condition: &Expr) -> Expr {
    match condition {
        Expr::Or(parts) => Expr::all(parts.iter().map(|part| !part.clone())),
        _ => !condition.clone(),
    }
}
