//! `AG EF q` under partial-order reduction, which keeps no other formula of CTL.
//!
//! With strong stubborn sets, every state of the full graph can reach an end if every state of the reduced one can,
//! and both have the same ends (Valmari, "Stop it, and be stubborn!", 2017). So `AG EF q` holds if `q` does at each.

use crate::answer::Budget;
use crate::engine::ctl;
use crate::engine::labels::{Graph, Labels};
use crate::engine::search::Search;
use crate::engine::state_graph::StateGraph;
use crate::ir::{Expr, Formula, Goal, Paths};

/// A conjunction of formulas `AG p` and `AG EF q`.
pub struct Termination {
    pub invariant: Expr,
    at_ends: Expr,
}

/// The second operand of `first U second` or `first R second`, if the first is this constant.
fn after(operands: &[Formula; 2], constant: bool) -> Option<&Formula> {
    operands[0].is(constant).then_some(&operands[1])
}

impl Termination {
    pub fn of(goal: &Goal) -> Option<Self> {
        let Goal::Ctl(formula) = goal else { return None };
        let parts = if let Formula::And(parts) = formula { parts } else { std::slice::from_ref(formula) };
        let (mut always, mut at_ends) = (Vec::new(), Vec::new());
        for part in parts {
            let Formula::On(Paths::All, inner) = part else { return None };
            let Formula::Release(operands) = &**inner else { return None };
            match after(operands, false)? {
                Formula::Atom(atom) => always.push(atom.condition.clone()),
                Formula::On(Paths::Some, inner) if let Formula::Until(operands) = &**inner => {
                    at_ends.push(after(operands, true)?.as_condition()?.clone());
                }
                _ => return None,
            }
        }
        (!at_ends.is_empty()).then(|| Self { invariant: Expr::all(always), at_ends: Expr::all(at_ends) })
    }

    /// Whether the search shows that each `AG EF q` holds. If not, only a full search can tell.
    pub fn is_shown_by(&self, search: &Search, budget: &Budget) -> bool {
        let graph = StateGraph::new(search);
        let end = Formula::atom(Expr::Ended.and(self.at_ends.clone()), "");
        let can_end = end.eventually().on(Paths::Some).always().on(Paths::All);
        graph.is_whole()
            && matches!(ctl::decide(&mut Labels::new(&graph, budget), &can_end), Ok(Some(it)) if it.verdict == Ok(true))
    }
}
