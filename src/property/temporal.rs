//! From declarations to the IR's properties and fairness.

use std::sync::Arc;

use super::value::{condition_in_parts, instances, value};
use super::{Bindings, Declaration, Infix, Logic, Name, Prefix, Scope, Term, TermKind, condition, patterns};
use crate::ir::{Expr, Formula, Goal, Observation, Observed, Paths, Property, Quantifier};
use crate::source::text::with_values;
use crate::source::{Diagnostic, Fallible};

/// Adds a declaration to the scope's system. Standard properties come first, so that a clash is reported here.
pub fn declare(scope: &mut dyn Scope, declaration: &Declaration) -> Fallible<()> {
    match declaration {
        Declaration::Fair(strength, names) => names.iter().try_for_each(|name| {
            let fairness = scope.fairness(*strength, name)?;
            scope.system().fairness.extend(fairness);
            Ok(())
        }),
        Declaration::Show(term) => {
            let single = |scope: &mut dyn Scope| {
                value(scope, term, &Bindings::default()).map(|it| Observed::Single(it.expr, it.sort.ty()))
            };
            let value = scope.observed(term).unwrap_or_else(|| single(scope))?;
            scope.system().observations.push(Observation { text: term.text(), value, undefined: Expr::FALSE });
            Ok(())
        }
        Declaration::Property(logic, name, body) => {
            let property = property(scope, *logic, name, body)?;
            scope.system().properties.push(property);
            Ok(())
        }
    }
}

fn property(scope: &mut dyn Scope, logic: Logic, name: &Name, body: &Term) -> Fallible<Property> {
    if let Some(first) = scope.system().properties.iter().find(|property| property.name == name.text) {
        let problem = Diagnostic::error("duplicate", format!("there is already a property named `{}`", name.text));
        return Err(problem.at(name.span).related(first.origin, "the first one").help("give this one another name"));
    }
    let (bound, mut parts) = (Bindings::default(), None);
    let goal = match logic {
        Logic::Invariant => {
            let (whole, recorded) = condition_in_parts(scope, body)?;
            parts = recorded.map(Arc::new);
            Goal::Invariant(whole)
        }
        Logic::Reachable => Goal::Reachable(condition(scope, body, &bound)?),
        Logic::Ltl => Goal::Ltl(formula(scope, body, logic, &bound)?),
        Logic::Ctl => Goal::Ctl(formula(scope, body, logic, &bound)?),
    };
    let premise = premise(scope, body, logic, logic == Logic::Invariant, &Bindings::default())?;
    let vacuous_if =
        premise.filter(|_| logic != Logic::Reachable).map(|premise| match (premise.as_condition(), logic) {
            (Some(condition), _) => Goal::Invariant(!condition.clone()),
            (None, Logic::Ctl) => Goal::Ctl((!premise).always().on(Paths::All)),
            (None, _) => Goal::Ltl((!premise).always()),
        });
    Ok(Property { vacuous_if, parts, ..Property::new(&name.text, body.text(), name.span, goal) })
}

/// The `p` of `[] (p -> ...)` and its kin, for any value of the quantifiers around it.
fn premise(
    scope: &mut dyn Scope,
    term: &Term,
    logic: Logic,
    always: bool,
    bound: &Bindings,
) -> Fallible<Option<Formula>> {
    Ok(match &term.kind {
        TermKind::Prefix(Prefix::On(Paths::All), inner) if !always => premise(scope, inner, logic, false, bound)?,
        TermKind::Prefix(Prefix::Always | Prefix::Universality, inner) if !always => {
            premise(scope, inner, logic, true, bound)?
        }
        TermKind::Infix(Infix::Implies, parts) if always => Some(formula(scope, &parts[0], logic, bound)?),
        TermKind::Infix(Infix::LeadsTo, parts) => Some(formula(scope, &parts[0], logic, bound)?),
        TermKind::Infix(Infix::RespondsTo, parts) => Some(formula(scope, &parts[1], logic, bound)?),
        TermKind::Quantified(binder, body) if binder.quantifier == Quantifier::Forall => {
            let mut premises = Vec::new();
            for (inner, live) in instances(scope, binder, body, bound)? {
                let Some(premise) = premise(scope, body, logic, always, &inner)? else { return Ok(None) };
                premises.push(Formula::atom(live, "it exists").and(premise));
            }
            Some(Formula::any(premises))
        }
        _ => None,
    })
}

/// A term as a formula of `logic`.
pub fn formula(scope: &mut dyn Scope, term: &Term, logic: Logic, bound: &Bindings) -> Fallible<Formula> {
    if !term.is_temporal() {
        let text = atom_text(scope, term, bound);
        return Ok(Formula::atom(condition(scope, term, bound)?, text));
    }
    if patterns::is_pattern(term) {
        if logic != Logic::Ltl {
            return Err(Diagnostic::error("type", "a specification pattern is LTL")
                .at(term.span)
                .help("declare this property with `ltl`"));
        }
        return within_size_limit(patterns::expand(term, &mut |part| formula(scope, part, logic, bound))?, term, bound);
    }
    let mut part = |part: &Term| formula(scope, part, logic, bound);
    match &term.kind {
        TermKind::Prefix(Prefix::Not, inner) => Ok(!part(inner)?),
        TermKind::Junction(Infix::And, parts) => {
            Ok(Formula::all(parts.iter().map(part).collect::<Fallible<Vec<_>>>()?))
        }
        TermKind::Junction(_, parts) => Ok(Formula::any(parts.iter().map(part).collect::<Fallible<Vec<_>>>()?)),
        TermKind::Infix(Infix::Implies, parts) => Ok(part(&parts[0])?.implies(part(&parts[1])?)),
        TermKind::Infix(Infix::Iff, parts) => {
            let (left, right) = (part(&parts[0])?, part(&parts[1])?);
            within_size_limit(left.clone().implies(right.clone()).and(right.implies(left)), term, bound)
        }
        TermKind::Infix(Infix::LeadsTo, parts) => {
            let on_all = |path: Formula| if logic == Logic::Ctl { path.on(Paths::All) } else { path };
            Ok(on_all(part(&parts[0])?.implies(on_all(part(&parts[1])?.eventually())).always()))
        }
        TermKind::Prefix(Prefix::On(_), _) if logic != Logic::Ctl => {
            Err(Diagnostic::error("type", "`A` and `E` are CTL")
                .at(term.span)
                .help("declare this property with `ctl`, or drop the path quantifier"))
        }
        TermKind::Prefix(Prefix::On(paths), inner) => {
            let help = "write `AG p`, `EF p`, `AX p` or `A[p U q]`";
            let bare = || {
                Diagnostic::error("type", "a temporal operator must follow this path quantifier")
                    .at(term.span)
                    .help(help)
            };
            Ok(path(scope, inner, logic, bound)?.ok_or_else(bare)?.on(*paths))
        }
        TermKind::Quantified(binder, body) if matches!(binder.quantifier, Quantifier::Forall | Quantifier::Exists) => {
            let forall = binder.quantifier == Quantifier::Forall;
            let mut parts = Vec::new();
            for (inner, live) in instances(scope, binder, body, bound)? {
                let (live, body) = (Formula::atom(live, "it exists"), formula(scope, body, logic, &inner)?);
                parts.push(if forall { live.implies(body) } else { live.and(body) });
            }
            Ok(if forall { Formula::all(parts) } else { Formula::any(parts) })
        }
        TermKind::Within(body, how_many, context) => scope.within(body, *how_many, context, logic, bound),
        _ => match path(scope, term, logic, bound)? {
            Some(_) if logic == Logic::Ctl => {
                let help = "write `AG`, `EF`, `A[p U q]` and so on, or declare this property with `ltl`";
                Err(Diagnostic::error("type", "in CTL a temporal operator needs `A` or `E` before it")
                    .at(term.span)
                    .help(help))
            }
            Some(path) => Ok(path),
            None => Ok(Formula::atom(condition(scope, term, bound)?, term.text())),
        },
    }
}

/// `None` unless the outermost operator is temporal.
fn path(scope: &mut dyn Scope, term: &Term, logic: Logic, bound: &Bindings) -> Fallible<Option<Formula>> {
    let mut part = |part: &Term| formula(scope, part, logic, bound);
    Ok(Some(match &term.kind {
        TermKind::Prefix(Prefix::Always, inner) => part(inner)?.always(),
        TermKind::Prefix(Prefix::Eventually, inner) => part(inner)?.eventually(),
        TermKind::Prefix(Prefix::Next, inner) => part(inner)?.next(),
        TermKind::Infix(Infix::Until, parts) => part(&parts[0])?.until(part(&parts[1])?),
        TermKind::Infix(Infix::Release, parts) => part(&parts[0])?.release(part(&parts[1])?),
        TermKind::Infix(Infix::WeakUntil, parts) => {
            within_size_limit(part(&parts[0])?.weak_until(part(&parts[1])?), term, bound)?
        }
        _ => return Ok(None),
    }))
}

/// For operators that copy an operand, and so double the formula each time that they are nested.
fn within_size_limit(formula: Formula, term: &Term, bound: &Bindings) -> Fallible<Formula> {
    bound.count_size(formula.size(), term.span).map(|()| formula)
}

/// The words of an atom, with the values of its quantified variables in their place.
fn atom_text(scope: &mut dyn Scope, term: &Term, bound: &Bindings) -> String {
    with_values(&term.text(), |word| {
        let value = Some(&bound.get(word)?.expr).filter(|value| matches!(value, Expr::Int(_) | Expr::Symbol(..)))?;
        Some(scope.system().show(value))
    })
}
