//! What NuSMV is asked about a model.

use crate::ir::{Expr, FlagId, Formula, Goal};

pub struct Spec {
    pub name: String,
    pub comment: String,
    pub check: Check,
}

pub enum Check {
    /// No reachable state is one of these.
    Never(Vec<Sought>),
    Ltl(Formula),
    Ctl(Formula),
    /// A definition of this name is true, which makes NuSMV print the name.
    Mentions(String),
}

#[derive(Clone)]
pub enum Sought {
    State(Expr),
    /// A state in which a step faults.
    Fault,
    Bound,
    /// A state in which a step writes a value for which a narrow variable has no room.
    Outgrown,
    Flag(FlagId),
}

impl Spec {
    /// The command of NuSMV's shell that checks it, or with a `depth` looks for a counter-example of that length.
    pub fn command(&self, depth: Option<u32>) -> String {
        let command = match (&self.check, depth) {
            (Check::Never(_) | Check::Mentions(_), None) => "check_invar".into(),
            (Check::Never(_) | Check::Mentions(_), Some(depth)) => {
                format!("check_invar_bmc_inc -a falsification -k {depth}")
            }
            (Check::Ltl(_), None) => "check_ltlspec".into(),
            (Check::Ltl(_), Some(depth)) => format!("check_ltlspec_bmc_inc -k {depth}"),
            (Check::Ctl(_), _) => "check_ctlspec".into(),
        };
        format!("{command} -P {}", self.name)
    }
}

impl Check {
    pub fn map_conditions(&self, change: &mut impl FnMut(&Expr) -> Expr) -> Self {
        match self {
            Self::Never(sought) => Self::Never(
                sought
                    .iter()
                    .map(|it| if let Sought::State(state) = it { Sought::State(change(state)) } else { it.clone() })
                    .collect(),
            ),
            Self::Ltl(formula) => Self::Ltl(formula.map_atoms(change)),
            Self::Ctl(formula) => Self::Ctl(formula.map_atoms(change)),
            Self::Mentions(name) => Self::Mentions(name.clone()),
        }
    }
}

/// The checks for a goal. After a step that faults or reaches a bound, every atom has the value `assumed`.
pub fn checks(goal: &Goal, assumed: bool) -> Vec<Check> {
    match goal {
        Goal::Ltl(formula) => vec![Check::Ltl(formula.beyond(assumed))],
        Goal::Ctl(formula) => vec![Check::Ctl(formula.beyond(assumed))],
        Goal::NoFault => vec![Check::Never(vec![Sought::Fault])],
        Goal::NeverFlagged(flag) => vec![Check::Never(vec![Sought::Flag(*flag)])],
        _ => goal.sought().into_iter().map(|state| Check::Never(vec![Sought::State(state)])).collect(),
    }
}
