//! The fairness obligations that can be judged on a search's graph.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::search::Search;
use crate::ir::{Move, Strength};
use crate::passes::obligations::{Obligation, obligations};

pub struct Obligations {
    pub strengths: Vec<Strength>,
    /// Whether none is left out. If some are, a cycle that seems fair may not be.
    pub is_complete: bool,
    of_instance: Vec<Vec<usize>>,
}

impl Obligations {
    /// Partial-order reduction hides what is enabled, and symmetry hides which object takes a step.
    pub fn of(search: &Search) -> Self {
        let (system, instances, mut all) = (search.system, &search.program.instances, obligations(search.system));
        let declared = all.len();
        if search.reductions.stubborn.is_some() {
            all.clear();
        } else if let Some(symmetry) = &search.reductions.symmetry {
            let fixed_part = |call: &Move| symmetry.fixed_part(system, call);
            let alike = instances.iter().map(|instance| fixed_part(&instance.call)).counts();
            all.retain(|it: &Obligation| {
                it.moves.iter().map(fixed_part).counts().iter().all(|it| alike[it.0] == *it.1)
            });
        }
        let mut of_move: FxHashMap<&Move, Vec<usize>> = FxHashMap::default();
        for (index, obligation) in all.iter().enumerate() {
            obligation.moves.iter().for_each(|step| of_move.entry(step).or_default().push(index));
        }
        Self {
            strengths: all.iter().map(|obligation| obligation.strength).collect(),
            is_complete: all.len() == declared,
            of_instance: instances.iter().map(|it| of_move.remove(&it.call).unwrap_or_default()).collect(),
        }
    }

    #[inline]
    pub fn served_by(&self, instance: u32) -> &[usize] {
        self.of_instance.get(instance as usize).map_or(&[], Vec::as_slice)
    }
}
