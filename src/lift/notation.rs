//! What the rest of the program asks of a front end once its model is read.

use super::Story;
use super::diagram::Diagram;
use super::view::View;
use crate::ir::{ActionId, Property, State, System};
use crate::kinds::{Target, TraceFormat};
use crate::replay::Run;
use crate::source::{Diagnostic, Sources};

/// The design after a change that may remove a counter-example with columns.
pub struct Repair {
    pub text: String,
    /// `finish` has yet to see it.
    pub system: System,
    /// The property that the change must not break.
    pub also_holds: &'static str,
}

/// How the steps of today's model stand in traces that earlier releases saved.
#[derive(Default)]
pub struct EarlierSteps {
    /// The actions that such a trace may lack.
    pub unsaved: Vec<ActionId>,
    /// The names that actions had, then perhaps with other arguments.
    pub renamed: Vec<(String, ActionId)>,
}

/// The place of a part among those of its model.
#[derive(Clone)]
pub struct Role {
    /// The parts that are checked in its place if it is too large to search.
    pub pieces: Vec<usize>,
    /// It is such a part, in which what the others do is open.
    pub is_piece: bool,
    /// It is checked in any case.
    pub is_needed: bool,
}

impl Default for Role {
    fn default() -> Self {
        Self { pieces: Vec::new(), is_piece: false, is_needed: true }
    }
}

/// What a front end keeps in order to speak its notation. Each method gets the finished system.
pub trait Notation: Send + Sync {
    /// Tells a run that was replayed as evidence about `property`.
    fn lift(&self, system: &System, sources: &Sources, run: &Run, property: &Property) -> Story;

    /// Warnings that need the finished system, such as a rule that has no instance.
    fn review(&self, _system: &System) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// The model as `dot` or in a text notation, if it has that form, with the elements of a story marked.
    fn export(&self, _target: Target, _system: &System, _marked: &[String]) -> Option<String> {
        None
    }

    /// The model as a picture, whose elements are those that scenes name. Without an `export`, it gives the `dot` too.
    fn diagram(&self) -> Option<Diagram> {
        None
    }

    /// The picture for a run that touches these elements, in this order.
    fn diagram_of_run(&self, _elements: &[&str]) -> Option<Diagram> {
        self.diagram()
    }

    fn view(&self, system: &System, state: &State) -> View;

    /// A run in a format of this formalism's own, such as a Java test.
    fn export_run(&self, _format: TraceFormat, _system: &System, _run: &Run, _property: &Property) -> Option<String> {
        None
    }

    fn repairs(&self) -> &[Repair] {
        &[]
    }

    /// Whether `explore` should collect the states in which runs end, for [`Self::outcomes`].
    fn has_outcomes(&self) -> bool {
        false
    }

    /// The system with more variables, if outcomes depend on more than the last state. [`Self::outcomes`] then gets it.
    fn counting_outcomes(&self, _system: &System) -> Option<System> {
        None
    }

    fn earlier_steps(&self, _system: &System) -> EarlierSteps {
        EarlierSteps::default()
    }

    /// The distinct ways in which runs end: each as a line of text and as JSON.
    fn outcomes(&self, _system: &System, _ends: &[State]) -> Vec<(String, serde_json::Value)> {
        Vec::new()
    }
}
