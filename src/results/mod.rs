//! What the library hands back. These types are the JSON output too, so they only ever grow.

mod baseline;
mod crawl;
mod diagnostic;
mod identity;
mod trace;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

pub use baseline::Baseline;
pub use crawl::Crawl;
pub use diagnostic::{Diagnostic, Error, Quote, Related};
pub use identity::{Identity, path_in_repository};
pub use trace::{Change, Detail, Message, Step, Trace, TraceKind};

use crate::kinds::{EngineKind, Method, UnknownKind};
use crate::source::{Location, Severity};

/// The most items of a list that a message names.
const MOST_NAMED: usize = 10;

pub fn some_of(names: &[impl std::fmt::Display], separator: &str) -> String {
    let more = names.len().saturating_sub(MOST_NAMED);
    names.iter().take(MOST_NAMED).join(separator)
        + &if more > 0 { format!("{separator}and {more} more") } else { String::new() }
}

/// How a command went, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Status {
    /// Everything holds, or the command succeeded.
    Success,
    /// Nothing is violated, but something is unknown or a count is incomplete.
    Unknown,
    /// A property is violated.
    Violated,
    /// The usage or the input is wrong.
    BadInput,
    /// A checker failed, a trail did not replay, or engines disagree.
    Failed,
}

impl Status {
    /// What the command exits with.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Violated => 1,
            Self::BadInput => 2,
            Self::Unknown => 3,
            Self::Failed => 4,
        }
    }
}

/// What is known about a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It holds, by a complete search or a replayed witness.
    Holds,
    /// It does not hold.
    Violated,
    /// It was not decided.
    Unknown,
}

impl Verdict {
    /// As in the JSON output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Holds => "holds",
            Self::Violated => "violated",
            Self::Unknown => "unknown",
        }
    }
}

/// The verdict on one property.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PropertyResult {
    /// The property's name.
    pub name: String,
    /// Its formula, or what a standard property means.
    pub text: String,
    /// Where it is stated.
    pub source: Location,
    /// Whether it holds.
    pub verdict: Verdict,
    /// The engine that was asked. Under `auto` it is the checker if that decided the property, and else our own.
    pub engine: String,
    /// Under `all`, the engines that gave this verdict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub decided_by: Vec<EngineKind>,
    /// The technique that gave the verdict, if an engine gave one.
    #[schemars(with = "Option<String>")]
    pub method: Option<Method>,
    /// Why it is unknown, if it is.
    #[serde(skip)]
    pub unknown_kind: Option<UnknownKind>,
    /// Why it is unknown, with the remedy, or why it is violated where no run can show that.
    pub reason: Option<String>,
    /// Whether it is unknown because a checker failed, a trail did not replay, or engines disagree.
    pub failed: bool,
    /// How the verdict was reached, where that is worth knowing.
    pub notes: Vec<String>,
    /// The counter-example; on request also a witness, or the run to a bound.
    pub trace: Option<Trace>,
    /// In a folder of several models, the one that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The reason for which a [`Baseline`] accepts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
    #[serde(skip)]
    pub(crate) identity: Identity,
    /// Whether it asks that something can happen.
    #[serde(skip)]
    pub(crate) is_possibility: bool,
}

impl PropertyResult {
    /// With its model's, if there are several.
    pub(crate) fn full_name(&self) -> String {
        self.model.as_ref().map_or(self.name.clone(), |model| format!("{model}: {}", self.name))
    }

    /// The verdict as a reader would say it.
    pub(crate) fn verdict_words(&self) -> &'static str {
        match self.verdict {
            _ if self.accepted.is_some() => "accepted",
            Verdict::Holds if self.is_possibility => "can happen",
            verdict => verdict.as_str(),
        }
    }

    /// Lower is what a reader should see sooner.
    pub(crate) fn urgency(&self) -> u8 {
        match self.verdict {
            Verdict::Holds => 3,
            _ if self.accepted.is_some() => 2,
            Verdict::Unknown => 1,
            Verdict::Violated => 0,
        }
    }

    /// [`Self::engine`] as a value. None for a verdict that comes from a saved trace or a swarm.
    pub fn engine_kind(&self) -> Option<EngineKind> {
        self.engine.parse().ok()
    }

    /// What a report shows beside the verdict.
    pub(crate) fn engine_label(&self) -> String {
        if self.decided_by.is_empty() { self.engine.clone() } else { self.decided_by.iter().join("+") }
    }
}

/// Something in the input that the model does not follow exactly.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Abstraction {
    /// What is left out, and what stands in its place.
    pub text: String,
    /// Where it is.
    pub source: Location,
}

/// A part of the input that the model leaves out, though it may matter.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct NotChecked {
    /// What it is, such as an entry point.
    pub name: String,
    /// The place that is not understood.
    pub source: Location,
    /// What is not understood there.
    pub reason: String,
    /// How to get it checked.
    pub remedy: Option<String>,
    /// The parts of the state that it may change.
    pub may_write: Vec<String>,
}

impl NotChecked {
    /// All of it in one line.
    pub(crate) fn describe(&self) -> String {
        let writes = if self.may_write.is_empty() {
            String::new()
        } else {
            format!(" It may write {}.", self.may_write.join(", "))
        };
        let remedy = self.remedy.as_ref().map_or(String::new(), |remedy| format!(" Remedy: {remedy}."));
        format!("{}, at {}: {}.{writes}{remedy}", self.name, self.source.brief(), self.reason)
    }
}

/// One place where a property fails.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The property's name.
    pub property: String,
    /// What it has in common with others of its kind.
    pub cause: String,
    /// Whether it rests on a value that is not modelled.
    pub assumed: bool,
    /// The place.
    pub source: Location,
    /// How it happens.
    pub trace: Trace,
    /// In a folder of several models, the one that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The reason for which a [`Baseline`] accepts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
    #[serde(skip)]
    pub(crate) identity: Identity,
}

impl Finding {
    pub(crate) fn new(property: &str, cause: &str, assumed: bool, source: Location, trace: Trace) -> Self {
        let (property, cause, identity) = (property.to_owned(), cause.to_owned(), Identity::default());
        Self { property, cause, assumed, source, trace, model: None, accepted: None, identity }
    }
}

/// The verdicts on a part of a model that touches no other.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PartVerdicts {
    /// The name of its first file, or of its decision.
    pub name: String,
    /// The files that it comes from.
    pub files: Vec<String>,
    /// Whether it belongs to a call graph that was too large, so that its calls and inputs are open.
    pub has_open_calls: bool,
    /// By the name of the property.
    pub verdicts: IndexMap<String, Verdict>,
}

/// The verdicts of one check.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The model's name.
    pub model: String,
    /// The value of everything that can be set.
    pub parameters: IndexMap<String, i64>,
    /// Warnings from reading and from checking.
    pub diagnostics: Vec<Diagnostic>,
    /// One for each property, in the order of their declaration.
    pub results: Vec<PropertyResult>,
    /// What every verdict takes for granted.
    pub assumptions: Vec<String>,
    /// Sizes that the model has and the design does not. A verdict that depends on one is unknown.
    pub bounds: Vec<String>,
    /// What the model does not follow exactly.
    pub abstractions: Vec<Abstraction>,
    /// What the model leaves out, though it may matter.
    pub not_checked: Vec<NotChecked>,
    /// How much of the input was checked, if it was checked in parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<String>,
    /// For input that was checked in parts, each place where a property fails, the most certain first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// For processes that were checked apart, the verdicts on each group of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartVerdicts>,
    /// A run that is no evidence about a property: a simulation, or as much of a saved trace as is still possible.
    pub run: Option<Trace>,
    /// Whether that is less than the saved trace.
    pub is_cut_short: bool,
    /// The files that were read, as a baseline names them.
    #[serde(skip)]
    pub(crate) files: Vec<String>,
}

impl Report {
    /// The worst of its results that are not accepted, unless a model of a folder could not be read.
    pub fn status(&self) -> Status {
        let status = |result: &PropertyResult| match result.verdict {
            _ if result.failed => Status::Failed,
            _ if result.accepted.is_some() => Status::Success,
            Verdict::Holds => Status::Success,
            Verdict::Violated => Status::Violated,
            Verdict::Unknown => Status::Unknown,
        };
        self.results
            .iter()
            .map(status)
            .chain(self.is_cut_short.then_some(Status::Unknown))
            .chain(self.diagnostics.iter().any(|it| it.severity == Severity::Error).then_some(Status::BadInput))
            .max()
            .unwrap_or(Status::Success)
    }

    /// The places where a property fails.
    pub(crate) fn findings_of<'a>(&'a self, result: &'a PropertyResult) -> impl Iterator<Item = &'a Finding> {
        self.findings.iter().filter(|finding| finding.property == result.name && finding.model == result.model)
    }

    /// `2 violated, 1 unknown, 14 hold`.
    pub(crate) fn summary(&self) -> String {
        let counts = self.results.iter().map(PropertyResult::urgency).counts();
        let words = ["violated", "unknown", "accepted", if counts.get(&3) == Some(&1) { "holds" } else { "hold" }];
        let models = self.results.iter().filter_map(|result| result.model.as_ref()).unique().count();
        let parts =
            words.into_iter().zip(0..).filter_map(|(word, at)| Some(format!("{} {word}", counts.get(&at)?))).join(", ");
        if models > 0 { format!("{parts}, in {models} models") } else { parts }
    }
}

/// The size of a state space. A count that the engine cannot give exactly is `None`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Exploration {
    /// Warnings from reading.
    pub diagnostics: Vec<Diagnostic>,
    /// The engine that was asked, or under `auto` the one that counted.
    pub engine: String,
    /// Reachable states.
    pub states: Option<u64>,
    /// The same in decimal, also if 64 bits cannot hold it.
    pub states_exact: Option<String>,
    /// Enabled action instances, summed over the states.
    pub transitions: Option<u64>,
    /// States in which a run is stuck.
    pub deadlocks: Option<u64>,
    /// States in which a run has ended properly.
    pub finals: Option<u64>,
    /// If not, the counts are lower bounds.
    pub complete: bool,
    /// The kind of the reason.
    #[serde(skip)]
    pub unknown_kind: Option<UnknownKind>,
    /// Why the search is incomplete, with the remedy.
    pub reason: Option<String>,
    /// Whether that is because a checker failed or engines disagree.
    pub failed: bool,
    /// How the states were counted, where that is worth knowing.
    pub notes: Vec<String>,
    /// The distinct ways in which runs end, for a formalism that has them.
    pub outcomes: Vec<serde_json::Value>,
    #[serde(skip)]
    pub(crate) outcome_lines: Vec<String>,
}

impl Exploration {
    /// Whether the counts are complete.
    pub fn status(&self) -> Status {
        match (self.failed, self.complete) {
            (true, _) => Status::Failed,
            (_, true) => Status::Success,
            (_, false) => Status::Unknown,
        }
    }
}

/// A titled list that `inspect` prints.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Section {
    /// What the lines are about.
    pub title: String,
    /// One for each thing that was read.
    pub lines: Vec<String>,
}

/// What was read, also of input that makes no model.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Inspection {
    /// Every error and warning.
    pub diagnostics: Vec<Diagnostic>,
    /// The formalism's name, as in `--from`, if it was recognised.
    pub formalism: Option<String>,
    #[serde(skip)]
    pub(crate) formalism_title: &'static str,
    /// The files that were read.
    #[serde(skip)]
    pub files: Vec<std::path::PathBuf>,
    /// Figures, whose keys depend on the formalism.
    pub summary: serde_json::Map<String, serde_json::Value>,
    /// What was read, in words.
    pub sections: Vec<Section>,
    /// The value of everything that can be set.
    pub parameters: IndexMap<String, i64>,
    /// Each property's formula or meaning, by name.
    pub properties: IndexMap<String, String>,
    /// What every verdict takes for granted.
    pub assumptions: Vec<String>,
    /// Sizes that the model has and the design does not.
    pub bounds: Vec<String>,
    /// What the model does not follow exactly.
    pub abstractions: Vec<Abstraction>,
    /// What the model leaves out, though it may matter.
    pub not_checked: Vec<NotChecked>,
    #[serde(skip)]
    pub(crate) coverage: Option<String>,
    #[serde(skip)]
    pub(crate) has_unread_files: bool,
}

impl Inspection {
    /// Whether there were errors.
    pub fn status(&self) -> Status {
        let has_errors = self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
        if has_errors { Status::BadInput } else { Status::Success }
    }
}

/// Whether an external checker can be used.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckerStatus {
    /// As in `--engine`.
    pub name: String,
    /// Whether all its programs were found.
    pub installed: bool,
    /// Its place and version, or what is missing.
    pub detail: String,
    /// The command that installs it.
    pub install: String,
}
