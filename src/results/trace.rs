//! A replayed run in the terms of its source.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::replay::Run;
use crate::source::Location;

/// What a [`Trace`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TraceKind {
    /// A run that violates the property.
    CounterExample,
    /// A run that shows that something can happen.
    Witness,
    /// A run to the fault or bound that keeps the property from being decided.
    Obstacle,
    /// A run that is no evidence about a property.
    Simulation,
}

/// A run that the reference interpreter has replayed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Trace {
    /// What it shows.
    pub kind: TraceKind,
    /// The lifelines of its sequence chart; none if the formalism has no messages.
    pub participants: Vec<String>,
    /// Whether they are clients that run at once, each of which is shown in a column.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_columns: bool,
    /// Every message that is sent or taken. Its index is its identity.
    pub messages: Vec<Message>,
    /// Lines about the first state.
    pub opening: Vec<String>,
    /// What happens.
    pub steps: Vec<Step>,
    /// The index of the first step of the cycle; the number of steps if the run ends and idles.
    pub loop_start: Option<usize>,
    /// Lines about the last state.
    pub ending: Vec<String>,
    /// Why the run counts.
    pub conclusion: Vec<String>,
    /// Changes that were tried on the model, and after which the property holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<String>,
    /// The element that is to blame, if the formalism can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Location>,
    #[serde(skip)]
    pub(crate) run: Arc<Run>,
    #[serde(skip)]
    pub(crate) property: Option<String>,
    /// The identity of the model whose run it is.
    #[serde(skip)]
    pub(crate) model: u64,
}

/// One message of a [`Trace`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Message {
    /// Its name and values.
    pub label: String,
    /// The index of its sender among the participants; none if it is there from the start.
    pub from: Option<usize>,
    /// The index of its receiver.
    pub to: usize,
    /// The index of the step that sends it.
    pub sent: Option<usize>,
    /// The index of the step that takes it.
    pub taken: Option<usize>,
}

/// One step of a [`Trace`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// The rule, activity, call or transition.
    pub event: String,
    /// Where that is written.
    pub source: Location,
    /// What has changed, by name.
    pub changes: IndexMap<String, Change>,
    /// The value after the step of each expression that was given to `--show`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub values: IndexMap<String, String>,
    /// The index of the participant that acts.
    pub actor: Option<usize>,
    /// The index of the message that it takes.
    pub receives: Option<usize>,
    /// The indices of the messages that it sends.
    pub sends: Vec<usize>,
    /// Further lines.
    pub details: Vec<Detail>,
    /// The abstraction that the step rests on, if any.
    pub assumed: Option<String>,
    /// Identifiers of the source elements involved.
    pub elements: Vec<String>,
    /// The elements around it, innermost first, for a drawing that has none of its own.
    #[serde(skip)]
    pub(crate) near: Vec<String>,
    /// The index of the run's step that it tells of.
    #[serde(skip)]
    pub(crate) run_step: usize,
}

/// A value before and after a step.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// None for what is new, such as an inserted row.
    pub before: Option<String>,
    /// None for what is gone.
    pub after: Option<String>,
    /// The statement that wrote it, in an application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
}

/// A further line about a step.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Detail {
    /// What happened.
    pub text: String,
    /// The place of the statement, if the line is about one.
    pub source: Option<Location>,
}
