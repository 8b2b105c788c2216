//! A witness is spurious if it needs a step that only an abstraction allows: the real design may have no such run.

use std::mem::take;

use itertools::Itertools;

use super::decision::Decision;
use super::portfolio::Portfolio;
use crate::answer::Undecided;
use crate::ir::{Bound, Expr, Failure, Formula, Goal, Paths, Property, Stmt, StmtKind, System};
use crate::kinds::UnknownKind;
use crate::source::Diagnostic;

/// Checks each existential property that holds again, without the assumed steps.
pub fn reject_spurious_witnesses(portfolio: &mut Portfolio, properties: &[&Property], decisions: &mut [Decision]) {
    let system = &portfolio.model.system;
    let is_suspect = |at: &usize| decisions[*at].verdict == Ok(true) && is_existential(&properties[*at].goal);
    let suspects = (0..properties.len()).filter(is_suspect).collect_vec();
    if system.assumed_notes.is_empty() || suspects.is_empty() {
        return;
    }
    let goals = suspects.iter().map(|&at| properties[at].goal.clone()).collect_vec();
    let answers = portfolio.own().decide(&stopping_at_assumptions(system), &goals, &portfolio.budget);
    for (at, answer) in suspects.into_iter().zip(answers) {
        let (property, decision) = (properties[at], &mut decisions[at]);
        let caveat = "every run that shows it rests on an abstraction; `tracelift inspect` lists them";
        match answer.verdict {
            Ok(true) => {
                let certain = Decision::of(system, &property.goal, decision.engine, answer);
                *decision = Decision {
                    notes: take(&mut decision.notes),
                    decided_by: take(&mut decision.decided_by),
                    ..certain
                };
            }
            Ok(false) | Err(Undecided::Beyond(_)) if property.tolerates_assumptions => {
                let message = format!("`{}` holds, but {caveat}", property.name);
                portfolio.warnings.push(Diagnostic::warning("assumed", message).at(property.origin));
            }
            _ if property.tolerates_assumptions => {}
            Ok(false) | Err(Undecided::Beyond(_)) => {
                decision.verdict = Err(Undecided::Inconclusive(UnknownKind::Abstraction, caveat.into()))
            }
            Err(why) => decision.verdict = Err(why),
        }
    }
}

fn is_existential(goal: &Goal) -> bool {
    fn asks(formula: &Formula, wanted: Paths) -> bool {
        matches!(formula, Formula::On(paths, _) if *paths == wanted)
            || formula.children().iter().any(|part| asks(part, wanted))
    }
    match goal {
        Goal::Reachable(_) => true,
        Goal::Ctl(formula) => asks(formula, Paths::Some) && !asks(formula, Paths::All),
        _ => false,
    }
}

/// Turns each assumed step into one that reaches a bound, since engines draw no verdict from what follows such a step.
fn stopping_at_assumptions(original: &System) -> System {
    let mut system = original.clone();
    let bound = system.add_bound(Bound { assumption: String::new(), reached: String::new(), remedy: String::new() });
    for action in &mut system.actions {
        action.effect = Stmt::rewrite_all(&action.effect, &mut |statement| match &statement.kind {
            StmtKind::Note(note, _) if original.assumed_notes.contains(note) => {
                vec![Stmt::check(statement.origin, Expr::FALSE, Failure::Bound(bound))]
            }
            _ => vec![statement.clone()],
        });
    }
    system
}
