//! Debian's MARIA crashes on a fairness set of several transitions, so such a set becomes a premise of each formula.

use itertools::Itertools;

use crate::ir::{BOOL, Expr, Formula, Move, Stmt, Strength, System, Variable};
use crate::passes::obligations::{Obligation, obligations};

/// Past this many premises, `lbt` does not finish.
const MOST_PREMISES: usize = 4;

pub struct Premise {
    strength: Strength,
    pub moves: Vec<Move>,
    taken: Expr,
}

/// The obligations of one action each, and the premises for the rest. The system records when those are taken.
pub fn split(system: &mut System, only_premises: bool) -> Result<(Vec<Obligation>, Vec<Premise>), String> {
    let (own, spread): (Vec<_>, Vec<_>) = obligations(system)
        .into_iter()
        .partition(|it| !only_premises && it.moves.iter().map(|step| step.action).all_equal());
    if spread.len() > MOST_PREMISES {
        return Err(format!(
            "MARIA cannot take more than {MOST_PREMISES} fairness conditions that span several rules; use another engine"
        ));
    }
    let premise = |Obligation { strength, moves }: Obligation| {
        let taken = system.add_variable(Variable::new("taken", Vec::new(), BOOL, system.origin));
        for id in system.action_ids() {
            let (params, origin) = (&system[id].params, system[id].origin);
            let has = |step: &Move| {
                Expr::all(
                    params
                        .iter()
                        .zip(&step.args)
                        .map(|(&it, &value)| Expr::Local(it).equals(system.constant(system[it].ty, value))),
                )
            };
            let is_taken = Expr::any(moves.iter().filter(|step| step.action == id).map(has));
            system[id].effect.push(Stmt::assign(origin, taken, [], is_taken));
        }
        Premise { strength, moves, taken: Expr::variable(taken) }
    };
    Ok((own, spread.into_iter().map(premise).collect()))
}

impl Premise {
    pub fn formula(&self, enabled: Expr) -> Formula {
        let enabled = Formula::atom(enabled.and(!Expr::Beyond), "enabled");
        let taken = Formula::atom(self.taken.clone(), "taken");
        match self.strength {
            Strength::Weak => enabled.implies(taken).eventually().always(),
            Strength::Strong => enabled.eventually().always().implies(taken.eventually().always()),
        }
    }
}
