//! A whole search under partial-order reduction, repeated until no step is put off for ever.

use rustc_hash::FxHashSet;

use super::Builtin;
use crate::answer::{Budget, Undecided};
use crate::engine::search::{Keep, Search};
use crate::engine::store::STOPPED;
use crate::engine::stubborn::Stubborn;
use crate::engine::symmetry::Symmetry;
use crate::graph::reachable;
use crate::ir::{Expr, System};

const MOST_ROUNDS: usize = 12;
/// After this many states, a reduction that leaves out few steps only slows the search down.
const PROBE_STATES: usize = 5_000;

pub enum Reduced<'a> {
    /// With the limit that ended it, if it is not complete.
    Searched(Box<Search<'a>>, Option<Undecided>),
    /// Why the reduction does not apply.
    Unfit(&'static str),
}

impl Builtin {
    /// It ends early when `has_enough`. Unless the reduction is forced, it also gives up if few steps are left out.
    pub(super) fn search_reduced<'a>(
        &self,
        system: &'a System,
        watched: &[Expr],
        keep: Keep,
        budget: &Budget,
        mut has_enough: impl FnMut(&Search) -> bool,
    ) -> Result<Reduced<'a>, Undecided> {
        let mut forced = FxHashSet::default();
        for _ in 0..MOST_ROUNDS {
            let mut search = Search::new(system, watched, Keep { edges: true, ..keep }, self.tuning, budget)?;
            match Stubborn::new(&search.program, &system.initial_values(), forced.clone()) {
                Ok(stubborn) => search.reductions.stubborn = Some(stubborn),
                Err(why) => return Ok(Reduced::Unfit(why)),
            }
            // The sets protect a watched condition, but not its images under a permutation.
            let protects = search.reductions.stubborn.as_ref().is_some_and(Stubborn::protects_conditions);
            let symmetry = self.symmetry.then(|| Symmetry::of(system, watched)).flatten();
            search.reductions.symmetry = symmetry.filter(|it| !protects || !it.needs_images);
            while !search.is_complete() {
                let limit = search.advance(search.expanded + (search.expanded / 2).max(PROBE_STATES), budget).err();
                if limit.is_some() || (!search.is_complete() && has_enough(&search)) {
                    return Ok(Reduced::Searched(Box::new(search), limit));
                } else if !self.forces_reductions && !search.is_complete() && search.leaves_out_little() {
                    return Ok(Reduced::Unfit("it leaves out too few steps"));
                }
            }
            let ignoring = ignoring_states(&search);
            if ignoring.is_empty() {
                return Ok(Reduced::Searched(Box::new(search), None));
            }
            forced.extend(ignoring.into_iter().map(|state| search.program.layout.unpack(search.store.get(state))));
        }
        Ok(Reduced::Unfit("parts of the model loop for ever without each other"))
    }
}

/// The ignoring problem: the states of a complete, reduced search that lead to no state that was expanded in full.
fn ignoring_states(search: &Search) -> Vec<usize> {
    let (mut is_reduced, mut sources) = (vec![false; search.expanded], vec![Vec::new(); search.expanded]);
    for &state in &search.reduced {
        is_reduced[state] = true;
        let edges = search.edges[search.edge_starts[state]..search.edge_starts[state + 1]].iter();
        edges.filter(|edge| edge.0 != STOPPED).for_each(|edge| sources[edge.0 as usize].push(state as u32));
    }
    let before_full = sources.iter().zip(&is_reduced).filter(|(_, is_reduced)| !**is_reduced).flat_map(|it| it.0);
    let lead_to_full = reachable(before_full.copied(), |state| sources[state as usize].iter().copied());
    search.reduced.iter().copied().filter(|&state| !lead_to_full.contains(&(state as u32))).collect()
}
