//! SPIN, through PROMELA.

mod by_hand;
mod channel;
mod claim;
mod declarations;
mod effect;
mod expression;
mod layout;
mod monitor;
mod pan;
mod plan;
mod proctype;
mod promela;
mod reserved;
mod runner;
mod trail;

use super::process::describe_program;
use super::{Checker, ClaimedTrail, Form, Provenance, search};
use crate::answer::{Answer, Budget, CountRequest, Counts, Engine, Listener};
use crate::ir::{Goal, System};
use crate::kinds::{EngineKind, Target};
use crate::source::{Fallible, FileId};
use runner::Runner;

pub struct Spin;

impl Checker for Spin {
    fn kind(&self) -> EngineKind {
        EngineKind::Spin
    }

    fn target(&self) -> Target {
        Target::Promela
    }

    fn locate(&self) -> Result<String, String> {
        let spin = describe_program("spin", &["-V"], "Spin Version")?;
        let compiler = which::which("gcc").map_err(|_| "`spin` is there, but `gcc` is not on PATH")?;
        Ok(format!("{spin}, with {}", compiler.display()))
    }

    fn install_command(&self) -> &'static str {
        "apt-get install spin gcc"
    }

    fn suits(&self, goal: &Goal) -> bool {
        !matches!(goal, Goal::Ctl(_))
    }

    fn is_installed(&self) -> bool {
        ["spin", "gcc"].iter().all(|program| which::which(program).is_ok())
    }

    fn engine<'a>(&self, provenance: Provenance<'a>, form: Form) -> Box<dyn Engine + 'a> {
        Box::new(SpinEngine(provenance, form))
    }

    fn translate(&self, system: &System, provenance: Provenance, file_name: &str) -> Result<String, String> {
        by_hand::translate(system, provenance, file_name)
    }

    fn recognises(&self, text: &str) -> bool {
        by_hand::recognises(text)
    }

    fn read_trails(&self, system: &System, provenance: Provenance, file: FileId) -> Fallible<Vec<ClaimedTrail>> {
        by_hand::read_trails(system, provenance, file)
    }
}

struct SpinEngine<'a>(Provenance<'a>, Form);

impl Engine for SpinEngine<'_> {
    fn kind(&self) -> EngineKind {
        EngineKind::Spin
    }

    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer> {
        self.decide_incrementally(system, goals, budget, &|_, _| {})
    }

    fn decide_incrementally(
        &self,
        system: &System,
        goals: &[Goal],
        budget: &Budget,
        listener: Listener,
    ) -> Vec<Answer> {
        search::decide(
            &Runner { provenance: self.0, form: self.1, original: system, budget },
            "SPIN",
            system,
            goals,
            listener,
        )
    }

    fn count(&self, system: &System, _: &CountRequest, budget: &Budget) -> Counts {
        Runner { provenance: self.0, form: self.1, original: system, budget }.count().unwrap_or_else(Counts::none)
    }
}
