//! What can be wrong with a verdict that an engine reached correctly: it is vacuous, or rests on an abstraction.

use itertools::Itertools;

use super::panel::Panel;
use super::ruling::Ruling;
use crate::answer::{Engine, Undecided};
use crate::ir::{Bound, Expr, Failure, Formula, Goal, Paths, Property, Stmt, StmtKind, System};
use crate::source::Diagnostic;

pub fn warn_of_vacuity(panel: &mut Panel, properties: &[&Property], rulings: &[Ruling]) {
    let holding = properties.iter().zip(rulings).filter(|(_, ruling)| ruling.verdict == Ok(true));
    let (suspects, goals): (Vec<&Property>, Vec<Goal>) =
        holding.filter_map(|(property, _)| Some((*property, property.vacuous_if.clone()?))).unzip();
    for (property, ruling) in suspects.into_iter().zip(panel.decide_cheaply(&goals)) {
        if ruling.verdict == Ok(true) {
            let message = format!("`{}` holds vacuously: its premise is never true", property.name);
            let help = "check the premise, and whether the model can do what it describes";
            panel.warnings.push(Diagnostic::warning("vacuous", message).at(property.origin).help(help));
        }
    }
}

/// That something can happen is known only if it can without a step that rests on an abstraction.
pub fn doubt_assumed_witnesses(panel: &mut Panel, properties: &[&Property], rulings: &mut [Ruling]) {
    let system = &panel.model.system;
    let is_suspect = |at: &usize| rulings[*at].verdict == Ok(true) && is_existential(&properties[*at].goal);
    let suspects = (0..properties.len()).filter(is_suspect).collect_vec();
    if system.assumed_notes.is_empty() || suspects.is_empty() {
        return;
    }
    let goals = suspects.iter().map(|&at| properties[at].goal.clone()).collect_vec();
    let answers = panel.builtin.decide(&stopping_at_assumptions(system), &goals, &panel.budget);
    for (at, answer) in suspects.into_iter().zip(answers) {
        let (property, ruling) = (properties[at], &mut rulings[at]);
        let doubt = "every run that shows it rests on an abstraction; `tracelift inspect` lists them";
        match answer.verdict {
            Ok(true) => {
                let certain = Ruling::of(system, &property.goal, ruling.engine, answer);
                *ruling = Ruling { notes: std::mem::take(&mut ruling.notes), ..certain };
            }
            Ok(false) | Err(Undecided::Beyond(_)) if property.tolerates_assumptions => {
                let message = format!("`{}` holds, but {doubt}", property.name);
                panel.warnings.push(Diagnostic::warning("assumed", message).at(property.origin));
            }
            _ if property.tolerates_assumptions => {}
            Ok(false) | Err(Undecided::Beyond(_)) => ruling.verdict = Err(Undecided::Unsupported(doubt.into())),
            Err(why) => ruling.verdict = Err(why),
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

/// Nothing is known beyond a bound, which is just what holds of an assumed step.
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
