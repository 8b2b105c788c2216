//! CTL formulas that say the same as an invariant, a `reachable` or an LTL formula.
//!
//! `A` moves out over `&&`, `X`, `G` and a choice that the present state makes, and `A` around an operator on two
//! conditions is LTL's own meaning. Maidl, "The common fragment of CTL and LTL", 2000, has the general case.

use crate::ir::{Formula, Goal, Paths, System};

/// The goal itself, unless it is CTL and has an equivalent.
pub fn without_branching(system: &System, goal: &Goal) -> Goal {
    let Goal::Ctl(formula) = goal else { return goal.clone() };
    if let Formula::On(Paths::Some, path) = formula
        && let Formula::Until(parts) = &**path
        && let Some(target) = parts[1].as_condition().filter(|_| parts[0].is(true))
    {
        return Goal::Reachable(target.clone());
    }
    match linear(formula, system.fairness.is_empty()) {
        Some(Formula::Release(ref parts))
            if let Some(kept) = parts[1].as_condition().filter(|_| parts[0].is(false)) =>
        {
            Goal::Invariant(kept.clone())
        }
        Some(formula) => Goal::Ltl(formula),
        None => goal.clone(),
    }
}

/// CTL is about all runs and LTL about the fair ones, which is the same only for what a finite run can refute.
fn linear(formula: &Formula, all_runs_are_fair: bool) -> Option<Formula> {
    let inner = |part| linear(part, all_runs_are_fair);
    let all = |parts: &[Formula]| parts.iter().map(|it| linear(it, all_runs_are_fair)).collect::<Option<Vec<_>>>();
    let temporal_parts = |parts: &[Formula]| parts.iter().filter(|part| part.as_condition().is_none()).count();
    match formula {
        Formula::Atom(_) => Some(formula.clone()),
        Formula::And(parts) => all(parts).map(Formula::all),
        Formula::Or(parts) if temporal_parts(parts) == 1 => all(parts).map(Formula::any),
        Formula::On(Paths::All, path) => match &**path {
            Formula::Next(next) => inner(next).map(Formula::next),
            Formula::Release(parts) if parts[0].as_condition().is_some() => {
                inner(&parts[1]).map(|kept| parts[0].clone().release(kept))
            }
            Formula::Until(parts) if all_runs_are_fair && temporal_parts(&parts[..]) == 0 => Some((**path).clone()),
            _ => None,
        },
        _ => None,
    }
}
