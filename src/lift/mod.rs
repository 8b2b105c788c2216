//! A run in the source's own terms. Front ends write stories; reports draw them and know no formalism.

pub mod diagram;
pub mod dot;
mod notation;
mod trace;
mod values;
pub mod view;

pub use notation::{EarlierSteps, Notation, Repair, Role};
pub use trace::Lifter;

use crate::source::Span;

#[derive(Clone, Debug, Default)]
pub struct Story {
    /// Who has a lifeline. With none, the steps are shown as a numbered list and not as a sequence chart.
    pub participants: Vec<String>,
    /// They send no messages, and each has a column for its steps.
    pub has_columns: bool,
    /// The participants that are no part of the model. What is sent to them arrives at once.
    pub outsiders: Vec<usize>,
    /// Every message that is sent or received in the story. Its index is its identity.
    pub messages: Vec<Message>,
    /// Lines about the start.
    pub opening: Vec<String>,
    pub scenes: Vec<Scene>,
    /// Lines about the last state: what waits for what, a marking, a drawing. Their indentation is kept,
    /// and one that starts with `$ ` is a command.
    /// Why the run counts (the fault, the loop, the formula) is added for every formalism alike.
    pub ending: Vec<String>,
    /// Changes to the design after which it cannot happen.
    pub repairs: Vec<String>,
    /// The element that is to blame. Counter-examples with one cause are shown once.
    pub cause: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub label: String,
    /// Participants, by index. A message that is there from the start has no sender.
    pub from: Option<usize>,
    pub to: usize,
}

/// One step as the user sees it. Bookkeeping steps of the run have no scene, and a step may have several.
#[derive(Clone, Debug)]
pub struct Scene {
    /// The index of the run's step. Scenes are in order.
    pub step: usize,
    pub event: String,
    pub origin: Span,
    /// The participant that acts.
    pub actor: Option<usize>,
    /// The message that it takes, or that is lost.
    pub receives: Option<usize>,
    pub sends: Vec<usize>,
    pub changes: Vec<Change>,
    /// Further lines. Those with a place of their own are statements, and are shown only on request.
    pub details: Vec<(String, Option<Span>)>,
    /// The abstraction that the step rests on, if any.
    pub assumed: Option<String>,
    /// Identifiers of the source elements involved, for a drawing to mark.
    pub elements: Vec<String>,
    /// Where it happens, if a drawing has none of those: the elements around it, innermost first.
    pub near: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub name: String,
    /// Nothing for what is new, such as an inserted row.
    pub before: Option<String>,
    /// Nothing for what is gone.
    pub after: Option<String>,
    /// The statement that wrote it, where that is not the scene's own place.
    pub origin: Option<Span>,
}

impl Scene {
    pub fn new(step: usize, event: impl Into<String>, origin: Span) -> Self {
        Self {
            step,
            event: event.into(),
            origin,
            actor: None,
            receives: None,
            sends: Vec::new(),
            changes: Vec::new(),
            details: Vec::new(),
            assumed: None,
            elements: Vec::new(),
            near: Vec::new(),
        }
    }
}

impl Change {
    pub fn new(name: impl Into<String>, before: impl Into<String>, after: impl Into<String>) -> Self {
        Self::between(name, Some(before.into()), Some(after.into()))
    }

    pub fn between(name: impl Into<String>, before: Option<String>, after: Option<String>) -> Self {
        Self { name: name.into(), before, after, origin: None }
    }
}
