//! One syntax tree for every version of BPEL, in the words of WS-BPEL 2.0.
//!
//! Older forms are read as their successors: a container is a variable, a 1.0 partner a partner link, `switch` is
//! `if` and `terminate` is `exit`. Inherited attributes are already handed down.
//!
//! If no error was reported, every name of a variable, partner link, correlation set, message exchange, link and
//! compensated scope is declared around its use, each link has one source and one target, and links form no cycle.
//! What WSDL and schemas define may always be missing.

mod activity;
mod data;
mod walk;

pub use activity::*;
pub use data::*;

use super::names::{Name, Reference, Version};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Process {
    pub name: Name,
    /// The target namespace.
    pub namespace: String,
    pub version: Version,
    pub is_abstract: bool,
    pub span: Span,
    pub imports: Vec<Import>,
    /// The process's own declarations, handlers and activity.
    pub scope: Scope,
    /// Foreign elements and attributes that are neither activities nor steps of an `assign`. They have no effect in
    /// the tree, and the reader lists them as abstractions.
    pub extensions: Vec<Extension>,
}

#[derive(Clone, Debug)]
pub struct Import {
    pub span: Span,
    pub namespace: Option<String>,
    pub location: Option<Name>,
    pub import_type: Option<Name>,
}

/// A foreign element or attribute.
#[derive(Clone, Debug)]
pub struct Extension {
    /// As written, with its prefix; `@` comes before an attribute.
    pub written: String,
    pub name: Reference,
    /// For an activity or a step of an `assign`, the words in it that may name variables which it writes. Most of
    /// them need not be declared.
    pub variables: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Scope {
    /// `isolated`, `variableAccessSerializable` or `containerAccessSerializable`.
    pub isolated: bool,
    /// Its own value, or else that of the scopes around it.
    pub exit_on_standard_fault: bool,
    pub partner_links: Vec<PartnerLink>,
    pub message_exchanges: Vec<Name>,
    pub variables: Vec<Variable>,
    pub correlation_sets: Vec<CorrelationSet>,
    pub handlers: Handlers,
    pub on_events: Vec<OnEvent>,
    pub on_alarms: Vec<OnAlarm>,
    pub body: Box<Activity>,
}

/// The handlers that are written out. An `invoke` has no termination handler.
#[derive(Clone, Debug, Default)]
pub struct Handlers {
    pub catches: Vec<Catch>,
    pub catch_all: Option<Handler>,
    pub compensation: Option<Handler>,
    pub termination: Option<Handler>,
}

#[derive(Clone, Debug)]
pub struct Handler {
    pub span: Span,
    pub body: Box<Activity>,
}

#[derive(Clone, Debug)]
pub struct Catch {
    pub span: Span,
    pub fault: Option<Reference>,
    pub variable: Option<Name>,
    /// With a type, the handler declares `variable`. Without, as in BPEL4WS, it names one that is declared around
    /// the handler, in the handler's own scope or further out.
    pub variable_type: Option<VariableType>,
    pub body: Activity,
}

#[derive(Clone, Debug)]
pub struct PartnerLink {
    pub name: Name,
    /// `partnerLinkType` or `serviceLinkType`.
    pub link_type: Option<Reference>,
    pub my_role: Option<Name>,
    pub partner_role: Option<Name>,
    pub initialize_partner_role: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct CorrelationSet {
    pub name: Name,
    pub properties: Vec<Reference>,
}

/// `onEvent`, or `onMessage` among the event handlers of BPEL4WS.
#[derive(Clone, Debug)]
pub struct OnEvent {
    /// In 2.0 its partner link, message exchange and correlation sets are looked for first in `body`, a scope.
    pub message: MessageUse,
    /// The type of `message.variable`.
    pub variable_type: Option<VariableType>,
    /// Whether each run of the handler has `message.variable` or the variables of `message.parts` to itself. If not,
    /// they are declared around the handler.
    pub declares_variables: bool,
    pub body: Activity,
}

/// In event handlers it may repeat, and then need not have a `timer`. In a `pick` it has a `timer` only.
#[derive(Clone, Debug)]
pub struct OnAlarm {
    pub span: Span,
    pub timer: Option<Timer>,
    pub repeat_every: Option<Expression>,
    pub body: Activity,
}

#[derive(Clone, Debug)]
pub enum Timer {
    For(Expression),
    Until(Expression),
}
