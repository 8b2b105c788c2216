//! NuSMV: invariants, LTL and CTL over BDDs.

mod by_hand;
mod engine;
mod fairness;
mod formulas;
mod identifiers;
mod modules;
mod output;
mod reads;
mod session;
mod smv;
mod spec;
mod steps;
mod terms;
#[cfg(test)]
mod tests;
mod transitions;

use super::process::describe_program;
use super::{Checker, ClaimedTrail, Form, Provenance};
use crate::answer::Engine;
use crate::ir::{Defect, Goal, System};
use crate::kinds::{EngineKind, Target};
use crate::passes::narrow::Narrowing;
use crate::source::{Fallible, FileId};
use session::PROGRAM;

/// The parameter that says up to which value narrow variables must have room.
pub const COUNTERS: &str = "COUNTERS";

pub struct NuSmv;

impl Checker for NuSmv {
    fn kind(&self) -> EngineKind {
        EngineKind::NuSmv
    }

    fn target(&self) -> Target {
        Target::Smv
    }

    fn locate(&self) -> Result<String, String> {
        describe_program(PROGRAM, &["-s", "-int"], "This is NuSMV")
    }

    fn install_command(&self) -> &'static str {
        "sh .ci/install-nusmv.sh ~/.local  # in tracelift's sources; or get it from https://nusmv.fbk.eu"
    }

    fn suits(&self, goal: &Goal) -> bool {
        matches!(goal, Goal::Ctl(_))
    }

    fn is_installed(&self) -> bool {
        which::which(PROGRAM).is_ok()
    }

    fn engine<'a>(&self, provenance: Provenance<'a>, form: Form) -> Box<dyn Engine + 'a> {
        Box::new(engine::Runner(provenance, form))
    }

    fn translate(&self, system: &System, provenance: Provenance, file_name: &str) -> Result<String, String> {
        by_hand::translate(system, provenance, file_name)
    }

    fn recognises(&self, text: &str) -> bool {
        output::has_verdict(text)
    }

    fn read_trails(&self, system: &System, provenance: Provenance, file: FileId) -> Fallible<Vec<ClaimedTrail>> {
        by_hand::read_trails(system, provenance, file)
    }
}

fn narrowing<'a>(system: &'a System, provenance: Provenance) -> Result<Narrowing<'a>, Defect> {
    let mut narrowing = Narrowing::new(system)?;
    provenance.parameters.get(COUNTERS).into_iter().for_each(|&most| narrowing.allow(most));
    Ok(narrowing)
}
