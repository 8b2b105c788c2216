//! Passes from IR to IR, for work that more than one engine needs.

pub mod buchi;
mod checks;
pub mod ground;
pub mod obligations;
pub mod observe;
mod occurrence;
mod validate;

use crate::ir::System;
use crate::source::Fallible;

/// Makes a front end's system ready for every engine: explicit faults, allocated multisets, listed instances.
pub fn finish(system: &mut System) -> Fallible<()> {
    system.place_variables();
    validate::well_formed(system)?;
    checks::make_faults_explicit(system);
    occurrence::find_what_can_occur(system)?;
    validate::within_limits(system)
}
