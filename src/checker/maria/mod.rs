//! MARIA, through a high-level Petri net.

mod arcs;
mod by_hand;
mod fairness;
mod formulas;
mod identifiers;
mod markings;
mod net;
mod output;
mod places;
mod printer;
mod runner;
mod status;
mod term;

use super::process::describe_program;
use super::{Checker, ClaimedTrail, Form, Provenance};
use crate::answer::Engine;
use crate::ir::{Goal, System};
use crate::kinds::{EngineKind, Target};
use crate::source::{Fallible, FileId};

pub struct Maria;

impl Checker for Maria {
    fn kind(&self) -> EngineKind {
        EngineKind::Maria
    }

    fn target(&self) -> Target {
        Target::Maria
    }

    fn locate(&self) -> Result<String, String> {
        let maria = describe_program("maria", &["-V", "-e", "exit"], "aria")?;
        let translator = which::which("lbt").map_err(|_| "`maria` is there, but `lbt` is not on PATH")?;
        Ok(format!("{maria}, with {}", translator.display()))
    }

    fn install_command(&self) -> &'static str {
        "apt-get install maria lbt"
    }

    fn suits(&self, goal: &Goal) -> bool {
        !matches!(goal, Goal::Ctl(_))
    }

    fn is_installed(&self) -> bool {
        ["maria", "lbt"].iter().all(|program| which::which(program).is_ok())
    }

    fn engine<'a>(&self, provenance: Provenance<'a>, form: Form) -> Box<dyn Engine + 'a> {
        Box::new(runner::MariaEngine(provenance, form))
    }

    fn translate(&self, system: &System, provenance: Provenance, file_name: &str) -> Result<String, String> {
        by_hand::translate(system, provenance, file_name)
    }

    fn recognises(&self, text: &str) -> bool {
        output::is_output(text)
    }

    fn read_trails(&self, system: &System, provenance: Provenance, file: FileId) -> Fallible<Vec<ClaimedTrail>> {
        by_hand::read_trails(system, provenance, file)
    }
}
