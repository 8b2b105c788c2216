//! A monitor that reduces any number of fairness conditions to one bit, which a fair run sets again and again.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::expression::Macro;
use super::layout::storage;
use super::proctype::{Instance, any_of};
use crate::checker::text::wrap;
use crate::ir::{Move, Range, Strength, System};
use crate::passes::obligations::obligations;

/// Strong obligations have the lowest numbers.
pub struct Monitor {
    /// When each strong obligation is enabled.
    pub strong: Vec<String>,
    pub count: usize,
    pub turn_type: &'static str,
    pub excused: Macro,
}

impl Monitor {
    /// Also makes each step tell the monitor which obligations it meets.
    pub fn new(system: &System, instances: &mut [Instance]) -> Self {
        let positions: FxHashMap<Move, usize> = instances.iter().map(|it| it.call.clone()).zip(0..).collect();
        let (mut strong, mut excuses, obligations) = (Vec::new(), Vec::new(), obligations(system));
        for (number, obligation) in obligations.iter().sorted_by_key(|it| it.strength == Strength::Weak).enumerate() {
            let members = obligation.moves.iter().filter_map(|step| positions.get(step).copied()).collect_vec();
            let (enabled, mut meets) = (any_of(members.iter().map(|&at| &instances[at].enabled)), Vec::new());
            if obligation.strength == Strength::Strong {
                strong.push(wrap(&enabled, 48, " \\\n         "));
                excuses.push(format!("fairness_turn == {number} && !fairness_owed[{number}]"));
                meets.push(format!("fairness_owed[{number}] = false"));
            } else {
                excuses.push(format!("fairness_turn == {number} && !{enabled}"));
            }
            meets.push(format!("obligation_met({number})"));
            members.iter().for_each(|&at| instances[at].meets.extend(meets.clone()));
        }
        let (count, body) = (excuses.len(), format!("({})", excuses.join(" || \\\n    ")));
        let turn_type = storage(Range { low: 0, high: count as i64 + 1 }).0;
        Self { strong, count, turn_type, excused: Macro { head: "is_excused".into(), body } }
    }
}
