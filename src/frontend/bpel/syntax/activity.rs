//! Activities and the links between them.

use super::{AssignStep, Expression, Extension, Handlers, OnAlarm, Scope, Timer};
use crate::frontend::bpel::names::{Name, Reference};
use crate::source::Span;

/// Unique in a project. Displayed, it identifies the activity in a drawing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActivityId(pub u32);

impl std::fmt::Display for ActivityId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "a{}", self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Activity {
    pub id: ActivityId,
    /// The element's name as written: `switch`, `terminate`.
    pub tag: String,
    /// Names need not be unique.
    pub name: Option<Name>,
    pub span: Span,
    /// Its own value, or else that of the activities and the process around it.
    pub suppress_join_failure: bool,
    pub targets: Vec<Name>,
    /// Links appear in it as `$link`, or as `getLinkStatus('link')` in BPEL4WS.
    pub join_condition: Option<Expression>,
    pub sources: Vec<Source>,
    pub kind: ActivityKind,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub link: Name,
    pub condition: Option<Expression>,
}

#[derive(Clone, Debug)]
pub enum ActivityKind {
    Receive {
        message: MessageUse,
        create_instance: bool,
    },
    Reply {
        message: MessageUse,
        fault: Option<Reference>,
    },
    Invoke(Box<Invoke>),
    Assign {
        validate: bool,
        steps: Vec<AssignStep>,
    },
    Validate {
        variables: Vec<Name>,
    },
    Throw {
        fault: Reference,
        variable: Option<Name>,
    },
    Rethrow,
    Wait(Timer),
    Empty,
    Exit,
    /// `target` names a scope or an `invoke`: `compensateScope`, or `compensate` with `scope`.
    Compensate {
        target: Option<Name>,
    },
    Sequence(Vec<Activity>),
    Flow {
        links: Vec<Name>,
        activities: Vec<Activity>,
    },
    If {
        branches: Vec<Branch>,
        otherwise: Option<Box<Activity>>,
    },
    While {
        condition: Expression,
        body: Box<Activity>,
    },
    RepeatUntil {
        body: Box<Activity>,
        condition: Expression,
    },
    Pick {
        create_instance: bool,
        on_messages: Vec<OnMessage>,
        on_alarms: Vec<OnAlarm>,
    },
    ForEach(Box<ForEach>),
    Scope(Box<Scope>),
    /// `opaqueActivity`, or an activity that an abstract process leaves out. The model lists the abstraction.
    Opaque,
    /// The content of an `extensionActivity`, or a foreign element where an activity stands. The model lists the
    /// abstraction.
    Extension(Extension),
}

/// What `receive`, `reply`, `invoke`, `onMessage` and `onEvent` have in common.
#[derive(Clone, Debug)]
pub struct MessageUse {
    pub span: Span,
    /// In an abstract process this and `operation` may be opaque, and then name nothing.
    pub partner_link: Name,
    pub port_type: Option<Reference>,
    pub operation: Name,
    /// For an `invoke`, the input variable. Nothing if it is opaque.
    pub variable: Option<Name>,
    /// `fromParts` of what is received, `toParts` of what is sent.
    pub parts: Vec<PartCopy>,
    pub message_exchange: Option<Name>,
    pub correlations: Vec<Correlation>,
}

/// A `fromPart` or `toPart`.
#[derive(Clone, Debug)]
pub struct PartCopy {
    pub part: Name,
    pub variable: Name,
}

#[derive(Clone, Debug)]
pub struct Correlation {
    pub set: Name,
    pub initiate: Initiate,
    pub pattern: Option<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Initiate {
    Yes,
    /// Also `rendezvous` in the draft.
    Join,
    No,
}

/// `out`, `in` and `out-in` in BPEL4WS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Request,
    Response,
    RequestResponse,
}

#[derive(Clone, Debug)]
pub struct Invoke {
    pub message: MessageUse,
    pub output_variable: Option<Name>,
    pub from_parts: Vec<PartCopy>,
    /// Those written inside the `invoke`, which stand for a scope around it with its name and links.
    pub handlers: Handlers,
}

/// `if`, `elseif` or `case`.
#[derive(Clone, Debug)]
pub struct Branch {
    pub span: Span,
    pub condition: Expression,
    pub body: Activity,
}

#[derive(Clone, Debug)]
pub struct OnMessage {
    pub message: MessageUse,
    pub body: Activity,
}

#[derive(Clone, Debug)]
pub struct ForEach {
    /// A variable of type `xsd:unsignedInt` in `body`.
    pub counter: Name,
    pub parallel: bool,
    pub first: Expression,
    pub last: Expression,
    /// The `branches` of the completion condition.
    pub branches: Option<Expression>,
    pub successful_branches_only: bool,
    /// A scope.
    pub body: Activity,
}
