//! The specification patterns of Dwyer, Avrunin and Corbett, as LTL.
//!
//! A scope includes the state that opens it and not the one that closes it.

use super::{Infix, Prefix, Term, TermKind};
use crate::ir::Formula;
use crate::source::{Diagnostic, Fallible};

enum Pattern {
    Universality(Formula),
    Existence(Formula),
    Response { effect: Formula, cause: Formula },
    Precedence { cause: Formula, effect: Formula },
}

pub(super) fn is_pattern(term: &Term) -> bool {
    use Infix::{After, Before, Between, Precedes, RespondsTo, ScopeAnd, ScopeUntil};
    matches!(
        term.kind,
        TermKind::Prefix(Prefix::Absence | Prefix::Universality | Prefix::Existence, _)
            | TermKind::Infix(RespondsTo | Precedes | Before | After | Between | ScopeAnd | ScopeUntil, _)
    )
}

pub(super) fn expand(term: &Term, part: &mut dyn FnMut(&Term) -> Fallible<Formula>) -> Fallible<Formula> {
    let TermKind::Infix(scope @ (Infix::Before | Infix::After | Infix::Between), parts) = &term.kind else {
        return Ok(pattern(term, part)?.until_closed(&Formula::constant(false)));
    };
    let pattern = pattern(&parts[0], part)?;
    Ok(match (scope, &parts[1].kind) {
        (Infix::Between, TermKind::Infix(Infix::ScopeAnd, ends)) => {
            let (opens, closes) = (part(&ends[0])?, part(&ends[1])?);
            Formula::all([opens, !closes.clone(), closes.clone().eventually()])
                .implies(pattern.until_closed(&closes))
                .always()
        }
        (Infix::Between, _) => {
            return Err(Diagnostic::error("syntax", "`between` needs two ends")
                .at(parts[1].span)
                .help("write `between Q and R`"));
        }
        (Infix::After, TermKind::Infix(Infix::ScopeUntil, ends)) => {
            let (opens, closes) = (part(&ends[0])?, part(&ends[1])?);
            opens.and(!closes.clone()).implies(pattern.until_closed(&closes)).always()
        }
        (Infix::After, _) => {
            let opens = part(&parts[1])?;
            (!opens.clone()).weak_until(opens.and(pattern.until_closed(&Formula::constant(false))))
        }
        _ => {
            let closes = part(&parts[1])?;
            closes.clone().eventually().implies(pattern.until_closed(&closes))
        }
    })
}

fn pattern(term: &Term, part: &mut dyn FnMut(&Term) -> Fallible<Formula>) -> Fallible<Pattern> {
    let problem = match &term.kind {
        TermKind::Prefix(Prefix::Absence, inner) => return Ok(Pattern::Universality(!part(inner)?)),
        TermKind::Prefix(Prefix::Universality, inner) => return Ok(Pattern::Universality(part(inner)?)),
        TermKind::Prefix(Prefix::Existence, inner) => return Ok(Pattern::Existence(part(inner)?)),
        TermKind::Infix(Infix::RespondsTo, parts) => {
            return Ok(Pattern::Response { effect: part(&parts[0])?, cause: part(&parts[1])? });
        }
        TermKind::Infix(Infix::Precedes, parts) => {
            return Ok(Pattern::Precedence { cause: part(&parts[0])?, effect: part(&parts[1])? });
        }
        TermKind::Infix(Infix::ScopeAnd, _) => {
            Diagnostic::error("syntax", "`and` belongs to `between Q and R`").help("for both, write `&&`")
        }
        TermKind::Infix(Infix::ScopeUntil, _) => {
            Diagnostic::error("syntax", "`until` belongs to `after Q until R`").help("the operator is `U`")
        }
        _ => Diagnostic::error("syntax", "a scope must follow a pattern")
            .help("write `never P`, `always P`, `eventually P`, `S responds to P` or `S precedes P`"),
    };
    Err(problem.at(term.span))
}

impl Pattern {
    /// The pattern from now until `closes` first holds, or for ever.
    fn until_closed(self, closes: &Formula) -> Formula {
        let while_open =
            |wanted: Formula| if closes.is(false) { wanted.always() } else { wanted.weak_until(closes.clone()) };
        let before_closing = |wanted: Formula| (!closes.clone()).until(wanted.and(!closes.clone()));
        match self {
            Self::Universality(wanted) => while_open(wanted),
            Self::Existence(wanted) => before_closing(wanted),
            Self::Response { effect, cause } => while_open(cause.implies(before_closing(effect))),
            Self::Precedence { cause, effect } => (!effect).weak_until(cause.or(closes.clone())),
        }
    }
}
