//! The names in a net that a path is read by: those of the transitions, and of the variables for their arguments.
//!
//! They are issued before all others, so they do not depend on the properties. No name of a user's has `__` in it.

use crate::checker::names::{Names, is_among, step_names};
use crate::ir::{ActionId, Move, System};

/// What a transition's name ends with for a step that faults, that reaches a bound, or that may do either or neither.
pub const FAULTS: &str = "__faults";
pub const EXCEEDS: &str = "__exceeds";
pub const TRIES: &str = "__tries";
/// What it starts with if it fires when something sought is found.
pub const FINDS: &str = "found__";
pub const STAYS: &str = "stay__halted";

/// From MARIA's manual, with its built-in types and the commands of its query language.
const RESERVED: &str = "atom cardinality const deadlock empty enabled enum equals false fatal gate hide id in infinite \
    intersect is map max min minus out place prop queue reject release stack strongly_fair struct subnet subset trans \
    true typedef undefined union until weakly_fair bool char int unsigned";
/// The names that the template uses.
const OWN: &str = "halted tick alive it other";

pub fn is_reserved(word: &str) -> bool {
    is_among(RESERVED, word) || is_among(OWN, word)
}

pub struct Identifiers {
    /// For variables, constants, functions and types.
    pub names: Names,
    /// For each action, and last for the idle step that a pass may add.
    pub transitions: Vec<String>,
    pub parameters: Vec<Vec<String>>,
}

impl Identifiers {
    pub fn new(system: &System) -> Self {
        let (mut names, mut own) = (Names::avoiding(is_reserved), Names::avoiding(is_reserved));
        let transitions = step_names(system).iter().map(|name| own.issue(name)).collect();
        let parameters =
            system.actions.iter().map(|it| names.in_scope("parameter", it.params.iter().map(|&it| &system[it].name)));
        Self { parameters: parameters.collect(), names, transitions }
    }

    pub fn decode(&self, transition: &str, binding: &[(String, i64)]) -> Option<Move> {
        let stem = [FAULTS, EXCEEDS, TRIES].iter().find_map(|kind| transition.strip_suffix(kind)).unwrap_or(transition);
        let action = self.transitions.iter().position(|known| known == stem)?;
        let value = |name: &String| binding.iter().find(|bound| bound.0 == *name).map(|bound| bound.1);
        let args = self.parameters.get(action).into_iter().flatten().map(value).collect::<Option<_>>()?;
        Some(Move { action: ActionId(action as u32), args })
    }
}

/// In a net of release 0.1, a prefix tells the kind of a transition, and the variables are `p1_name`, `p2_name`, ...
pub fn decode_old(steps: &[String], transition: &str, binding: &[(String, i64)]) -> Option<Move> {
    let stem = ["a_", "fault_", "bound_", "try_"].iter().find_map(|kind| transition.strip_prefix(kind))?;
    let value = |at: usize| binding.iter().find(|bound| bound.0.starts_with(&format!("p{at}_"))).map(|bound| bound.1);
    let action = ActionId(steps.iter().position(|known| known == stem)? as u32);
    Some(Move { action, args: (1..).map_while(value).collect() })
}
