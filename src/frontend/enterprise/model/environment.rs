//! Who may call what, and when: phases and fairness.

use itertools::Itertools;

use crate::frontend::enterprise::config::{Fair, Phase, Settings, Text, lists};
use crate::frontend::enterprise::draft::Transaction;
use crate::ir::{Expr, Fairness, Stmt, Strength, System, TypeId, VarId, Variable};
use crate::source::{Diagnostic, Fallible};

pub struct Phases<'a> {
    phases: &'a [Phase],
    pub variable: Option<(VarId, TypeId)>,
}

impl<'a> Phases<'a> {
    pub fn new(system: &mut System, settings: &'a Settings) -> Fallible<Self> {
        let names = settings.phases.iter().map(|phase| phase.name.get_ref().clone()).collect_vec();
        if let Some(second) = settings.phases.iter().map(|phase| &phase.name).duplicates().next() {
            let message = format!("there is already a phase named `{second}`");
            return Err(Diagnostic::error("duplicate", message)
                .at(settings.span(second))
                .help("give this one another name"));
        }
        let mut targets = settings.phases.iter().flat_map(|phase| phase.next.values());
        if let Some(target) = targets.find(|target| !names.contains(target.get_ref())) {
            return Err(Diagnostic::unknown("phase", target.get_ref(), &names).at(settings.span(target)));
        }
        let variable = settings.phases.first().map(|first| {
            let ty = system.add_enum("phases", 0, names);
            (system.add_variable(Variable::new("phase", Vec::new(), ty, settings.span(&first.name))), ty)
        });
        Ok(Self { phases: &settings.phases, variable })
    }

    /// When a transaction may be called.
    pub fn allow(&self, name: &str) -> Expr {
        let Some((variable, ty)) = self.variable else { return Expr::TRUE };
        let open = self.phases.iter().positions(|phase| lists(&phase.calls, name) || phase.next.contains_key(name));
        Expr::any(open.map(|at| Expr::variable(variable).equals(Expr::Symbol(ty, at as i64))))
    }

    /// The change of phase when it commits.
    pub fn advance(&self, transaction: &Transaction) -> Option<Stmt> {
        let (variable, ty) = self.variable?;
        let symbol =
            |name: &Text| Some(Expr::Symbol(ty, self.phases.iter().position(|phase| phase.name == *name)? as i64));
        let moves =
            self.phases.iter().filter_map(|phase| symbol(&phase.name).zip(symbol(phase.next.get(&*transaction.name)?)));
        let current = Expr::variable(variable);
        let next = moves.fold(current.clone(), |rest, (from, to)| Expr::ite(current.clone().equals(from), to, rest));
        (next != current).then(|| Stmt::assign(transaction.span, variable, [], next))
    }
}

/// Each obligation is on a transaction as a whole, whatever its arguments.
pub fn add_fairness(system: &mut System, settings: &Settings) {
    for action in system.action_ids() {
        let strength = match settings.fair.get(&*system[action].name) {
            Some(Fair::Weak) => Strength::Weak,
            Some(Fair::Strong) => Strength::Strong,
            None => continue,
        };
        system.fairness.push(Fairness { strength, actions: vec![action], by_params: 0 });
    }
}
