//! Fairness as `JUSTICE`. Strong fairness adds a guessed promise, because `COMPASSION` over inputs gives wrong verdicts.

use itertools::Itertools;

use super::identifiers::SELECTOR;
use super::steps::Step;
use super::terms::{Printer, any_of};
use crate::checker::names::comment;
use crate::ir::{Expr, Move, Strength};
use crate::passes::obligations::obligations;

pub struct Justice {
    pub comment: String,
    pub enabled: String,
    pub taken: String,
    /// For strong fairness, the variable by which a run promises that the steps are never enabled again.
    pub promise: Option<String>,
}

pub fn justice(printer: &mut Printer, steps: &[Step]) -> Vec<Justice> {
    let (system, mut all) = (printer.system, Vec::new());
    for obligation in obligations(system) {
        let by_action = obligation.moves.chunk_by(|left, right| left.action == right.action).filter_map(|moves| {
            let step = steps.iter().find(|step| step.action == moves[0].action)?;
            Some((enabled(printer, step, moves), taken(printer, step, moves)))
        });
        let (enabled, taken): (Vec<String>, Vec<String>) = by_action.unzip();
        let is_strong = obligation.strength == Strength::Strong;
        let moves = obligation.moves.iter().map(|step| system.show_move(step)).take(3).collect_vec();
        let (kind, more) =
            (if is_strong { "Strong" } else { "Weak" }, if obligation.moves.len() > 3 { ", ..." } else { "" });
        all.push(Justice {
            comment: comment(&format!("{kind} fairness for {}{more}", moves.join(", "))),
            enabled: any_of(&enabled),
            taken: any_of(&taken),
            promise: is_strong.then(|| printer.identifiers.names.issue(&format!("never again {}", moves[0]))),
        });
    }
    all
}

fn enabled(printer: &mut Printer, step: &Step, moves: &[Move]) -> String {
    let (system, action) = (printer.system, &printer.system[step.action]);
    let (by_instance, first) = (&printer.enabled[&step.action], moves[0].args.first());
    let is_own = |args: &&Vec<i64>| args.first() == first;
    if moves.len() == action.instances.len() {
        return any_of(by_instance);
    } else if let Some((input, first)) = step.acting(&printer.modules).zip(first)
        && moves.len() == action.instances.iter().filter(is_own).count()
    {
        return by_instance[(first - system[system[input].ty].low) as usize].clone();
    }
    let types = system.param_types(&action.params);
    let guards = moves.iter().map(|it| step.given(&step.folded.enabled, &system.constants(&types, &it.args)));
    printer.condition(&printer.grounder.expr(&Expr::any(guards)))
}

/// The moves are all instances of the action that start with some arguments.
fn taken(printer: &mut Printer, step: &Step, moves: &[Move]) -> String {
    let (system, first) = (printer.system, &moves[0].args);
    let shared = (0..first.len()).take_while(|&at| moves.iter().all(|it| it.args[at] == first[at]));
    let tests = shared
        .filter_map(|at| step.inputs[at].map(|it| Expr::Local(it).equals(system.constant(system[it].ty, first[at]))));
    let selected = format!("{SELECTOR} = {}", printer.identifiers.actions[step.action.index()].0);
    [selected].into_iter().chain(tests.map(|test| printer.clause(&test))).join(" & ")
}
