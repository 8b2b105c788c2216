//! Runs and states in the labels that the author drew.

mod explain;
mod outcomes;
mod picture;
mod story;
mod view;

use std::sync::Arc;

pub use picture::Picture;

use super::analysis::Analysis;
use super::build::{Encoding, Own, Verb};
use super::model::{Gateway, Kind};
use crate::frontend::Notation;
use crate::ir::{Property, State, System};
use crate::lift::diagram::Diagram;
use crate::lift::view::View;
use crate::lift::{EarlierSteps, Story};
use crate::replay::Run;
use crate::source::Sources;

/// A group of processes with all that is needed to tell its runs.
pub struct Collaboration {
    pub analysis: Analysis,
    pub encoding: Encoding,
    /// One for each of its files.
    pub pictures: Vec<Arc<Picture>>,
}

impl Notation for Collaboration {
    fn lift(&self, system: &System, _: &Sources, run: &Run, property: &Property) -> Story {
        let (ending, cause) = explain::explain(&self.analysis, &self.encoding, system, run, property);
        Story { ending, cause, ..story::tell(&self.analysis, &self.encoding, &self.pictures, system, run) }
    }

    fn diagram(&self) -> Option<Diagram> {
        Some(picture::stack(&self.pictures, None))
    }

    fn diagram_of_run(&self, elements: &[&str]) -> Option<Diagram> {
        Some(picture::stack(&self.pictures, Some(elements)))
    }

    fn view(&self, system: &System, state: &State) -> View {
        view::view(&self.analysis.model, &self.encoding, &self.pictures, system, state)
    }

    fn has_outcomes(&self) -> bool {
        true
    }

    fn counting_outcomes(&self, system: &System) -> Option<System> {
        Some(outcomes::counting(&self.analysis.model, &self.encoding, system))
    }

    fn outcomes(&self, system: &System, ends: &[State]) -> Vec<(String, serde_json::Value)> {
        outcomes::list(&self.analysis.model, &self.encoding, system, ends)
    }

    /// Saved traces may come from a model without data, in which a task was one step and conditions were arguments.
    fn earlier_steps(&self, system: &System) -> EarlierSteps {
        let (model, tokens, mut earlier) = (&self.analysis.model, &self.encoding.tokens, EarlierSteps::default());
        for (action, step) in system.action_ids().zip(&self.encoding.steps) {
            let Some((at, node)) = step.node.map(|at| (at, &model.nodes[at])) else { continue };
            let was_one_step = node.bodies().is_empty() && node.boundaries.is_empty() && node.repetition().is_none();
            let is_new =
                matches!(step.verb, Verb::Chooses | Verb::GoesOn | Verb::EndsRun | Verb::IsPicked | Verb::IsTriggered);
            earlier.unsaved.extend((is_new || step.verb == Verb::Starts && was_one_step).then_some(action));
            let mut known_as = |verb: Verb| earlier.renamed.push((format!("{}{}", node.name(), verb.words()), action));
            match step.verb {
                Verb::Completes if was_one_step => [Verb::Whole, Verb::Completes].into_iter().for_each(known_as),
                Verb::EndsRun if tokens.variable(at, Own::Total).is_some() && node.has_parallel_instances() => {
                    known_as(Verb::Repeats)
                }
                Verb::Whole | Verb::Completes | Verb::IsSkipped
                    if node.activity().is_some() || node.kind == Kind::Gateway(Gateway::Inclusive) =>
                {
                    known_as(step.verb)
                }
                _ => {}
            }
        }
        earlier
    }
}
