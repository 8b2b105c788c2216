//! Passes from IR to IR, for work that more than one engine needs.

pub mod access;
pub mod buchi;
pub mod capacity;
mod checks;
pub mod cone;
pub mod fold;
pub mod ground;
pub mod independent;
pub mod invariance;
pub mod linear;
pub mod narrow;
pub mod obligations;
pub mod observe;
mod occurrence;
pub mod order;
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
