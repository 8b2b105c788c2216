//! A whole search under partial-order reduction, repeated until no step is put off for ever.

use rustc_hash::FxHashSet;

use super::Builtin;
use super::search::{Keep, Search};
use super::stubborn::Stubborn;
use super::symmetry::Symmetry;
use crate::answer::{Budget, Undecided};
use crate::ir::{Expr, System};

const MOST_ROUNDS: usize = 12;
/// After this many states, a reduction that leaves out few steps only slows the search down.
const TRIAL: usize = 5_000;

pub enum Reduced<'a> {
    /// With the limit that ended it, if it is not complete.
    Searched(Box<Search<'a>>, Option<Undecided>),
    /// Why the reduction does not apply.
    Unfit(&'static str),
}

impl Builtin {
    /// It may end early when `has_enough`, or, unless it was asked for by name, when it does not pay.
    pub(super) fn search_reduced<'a>(
        &self,
        system: &'a System,
        watched: &[Expr],
        keep: Keep,
        budget: &Budget,
        has_enough: impl Fn(&Search) -> bool,
    ) -> Result<Reduced<'a>, Undecided> {
        let mut forced = FxHashSet::default();
        for _ in 0..MOST_ROUNDS {
            let mut search = Search::new(system, watched, Keep { edges: true, ..keep }, self.tuning, budget)?;
            match Stubborn::new(&search.program, &system.initial_state(), forced.clone()) {
                Ok(stubborn) => search.reductions.stubborn = Some(stubborn),
                Err(why) => return Ok(Reduced::Unfit(why)),
            }
            // The sets protect a watched condition, but not its images under a permutation.
            let is_symmetric = search.reductions.stubborn.as_ref().is_some_and(|it| !it.protects_conditions());
            search.reductions.symmetry = (self.symmetry && is_symmetric).then(|| Symmetry::of(system)).flatten();
            while !search.is_complete() {
                let limit = search.advance(search.expanded + (search.expanded / 2).max(TRIAL), budget).err();
                if limit.is_some() || (!search.is_complete() && has_enough(&search)) {
                    return Ok(Reduced::Searched(Box::new(search), limit));
                } else if !self.insists && !search.is_complete() && search.skipped < search.transitions / 2 {
                    return Ok(Reduced::Unfit("it leaves out too few steps"));
                }
            }
            let neglected = search.neglected();
            if neglected.is_empty() {
                return Ok(Reduced::Searched(Box::new(search), None));
            }
            forced.extend(neglected.into_iter().map(|state| search.program.layout.unpack(search.store.get(state))));
        }
        Ok(Reduced::Unfit("parts of the model loop for ever without each other"))
    }
}
