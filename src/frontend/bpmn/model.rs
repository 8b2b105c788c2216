//! Processes as lists of scopes, nodes and flows, whose indices refer to these lists.
//!
//! Each file is read into one [`Definitions`]. What is checked is another, with its calls and instances written out.

use std::sync::Arc;

use super::data::{Assignment, Term};
use super::platform::Platform;
use crate::source::Span;

#[derive(Default)]
pub struct Definitions {
    pub pools: Vec<Pool>,
    pub scopes: Vec<Scope>,
    pub nodes: Vec<Node>,
    pub flows: Vec<Flow>,
    pub messages: Vec<MessageFlow>,
}

/// A file and one of its pools.
pub type ProcessId = (usize, usize);

/// The instances of one process that may run at once are pools with one origin.
#[derive(Clone)]
pub struct Pool {
    pub name: String,
    pub origin: Span,
    /// Nothing for a black box.
    pub scope: Option<usize>,
    /// Another process calls it, and may catch its errors.
    pub is_called: bool,
    /// The model holds it within its callers as well, so here only its triggers start it.
    pub starts_by_trigger: bool,
}

pub struct Process {
    pub id: String,
    pub origin: Span,
    pub platform: &'static Platform,
    pub is_executable: bool,
    /// What is assigned before it starts.
    pub initial: Vec<Assignment>,
}

/// The inside of a process or a sub-process.
#[derive(Clone)]
pub struct Scope {
    pub pool: usize,
    pub process: Arc<Process>,
    pub owner: Option<usize>,
    pub nodes: Vec<usize>,
    pub flows: Vec<usize>,
    /// The flows that get a token when it starts, if it has no start event.
    pub initial_flows: Vec<usize>,
}

#[derive(Clone)]
pub struct Node {
    pub id: String,
    pub label: String,
    /// What it is, in words: `user task`.
    pub type_name: String,
    pub origin: Span,
    pub kind: Kind,
    pub scope: usize,
    pub triggers: Vec<Trigger>,
    /// It waits for all its triggers, and not for one.
    pub needs_all_triggers: bool,
    pub incoming: Vec<usize>,
    pub outgoing: Vec<usize>,
    pub receives: Vec<usize>,
    pub sends: Vec<usize>,
    pub boundaries: Vec<usize>,
    /// It starts its process, though it is no start event.
    pub instantiates: bool,
    /// A gateway that is not drawn, which evaluates the conditions after the node that it is named for.
    pub is_implicit: bool,
    pub message: Option<Message>,
    pub mappings: Arc<Mappings>,
}

/// What a message event, a send task or a receive task is about.
#[derive(Clone)]
pub struct Message {
    pub name: String,
    pub is_sent: bool,
    /// It is published with no time to live.
    pub expires_at_once: bool,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Activity(Box<Activity>),
    Gateway(Gateway),
    Start { interrupts: bool },
    Boundary { host: Option<usize>, interrupts: bool },
    Catch,
    Throw,
    End,
}

#[derive(Clone, Default, PartialEq)]
pub struct Activity {
    /// None for a task; one for each parallel instance of a sub-process.
    pub bodies: Vec<usize>,
    pub repetition: Option<Repetition>,
    pub call: Option<Call>,
    pub ad_hoc: Option<AdHoc>,
    pub is_event_handler: bool,
    pub is_for_compensation: bool,
    pub receives_first: bool,
    /// An engine runs it to its end in the transaction that starts it.
    pub is_synchronous: bool,
    /// The tokens that it takes, and those that it puts on each flow.
    pub quantities: (i64, i64),
    /// The flow into the activity that undoes it.
    pub compensation: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub enum Repetition {
    Loop {
        tests_before: bool,
        condition: Term,
        most: Option<usize>,
    },
    /// `capacity` is the most instances that the model has room for.
    Instances {
        count: Term,
        capacity: usize,
        is_parallel: bool,
        completion: Option<Term>,
    },
}

#[derive(Clone, Default, PartialEq)]
pub struct Call {
    pub name: String,
    pub target: Option<ProcessId>,
    /// If the call is open, the errors that the called process does not catch itself.
    pub raises: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct AdHoc {
    pub completion: Option<Term>,
    pub is_sequential: bool,
    pub cancels_remaining: bool,
}

/// How a node reads and writes variables. The lists run in the order in which they stand here.
#[derive(Default)]
pub struct Mappings {
    /// The names that exist only within the node. The targets of `inputs` come last.
    pub locals: Vec<String>,
    pub before: Vec<Assignment>,
    pub inputs: Vec<Assignment>,
    /// To a called process, or with a signal.
    pub passed_in: Vec<Assignment>,
    pub passed_out: Vec<Assignment>,
    pub results: Vec<Assignment>,
    pub outputs: Vec<Assignment>,
    /// The called process gets all variables and gives all back, so it works on its caller's.
    pub shares_variables: bool,
    pub decision: Option<Term>,
    /// A person, a service or a message supplies values that its output mappings may name.
    pub has_worker: bool,
    pub code: Code,
}

/// What a node runs that we cannot see.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    #[default]
    None,
    /// A class, a job worker or a form that is kept elsewhere.
    External,
    /// A script that hands the execution to other code.
    Script,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gateway {
    Exclusive,
    Parallel,
    Inclusive,
    EventBased,
    /// The flows out of an activity: one without a condition is always taken.
    Conditional,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventType {
    Message,
    Timer,
    Conditional,
    Signal,
    Error,
    Escalation,
    Link,
    Terminate,
    Cancel,
    Compensate,
}

#[derive(Clone)]
pub struct Trigger {
    pub event_type: EventType,
    /// Which signal, error, link or activity it is about; empty for any.
    pub subject: String,
    pub detail: Detail,
}

#[derive(Clone, PartialEq)]
pub enum Detail {
    None,
    /// An error or an escalation has no code, so its catch event takes any.
    CatchesAll,
    /// The least and the most seconds between two firings.
    Timer(Option<(f64, f64)>, Firings),
    Condition(Term),
    DoesNotWait,
    /// It ends the outermost process instance.
    TerminatesAll,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Firings {
    Unstated,
    Exactly(i64),
    Endless,
}

#[derive(Clone, PartialEq)]
pub enum Guard {
    Always,
    Condition(Term),
    Default,
}

/// One that the diagram does not draw starts a scope, calls a compensation handler, or joins two link events or a node
/// and its implicit gateway.
#[derive(Clone)]
pub struct Flow {
    pub id: String,
    pub label: String,
    pub origin: Span,
    pub from: Option<usize>,
    pub to: usize,
    pub guard: Guard,
}

/// An end that is no node is a pool as a whole, or nothing that the diagram shows. One that is not drawn joins the
/// nodes that name one message.
#[derive(Clone)]
pub struct MessageFlow {
    pub id: String,
    pub label: String,
    pub origin: Span,
    pub pools: [Option<usize>; 2],
    pub senders: Vec<usize>,
    pub receivers: Vec<usize>,
}

impl Node {
    /// `user task "Approve"`, or with the identifier if it has no label.
    pub fn title(&self) -> String {
        if self.label.is_empty() {
            format!("{} {}", self.type_name, self.id)
        } else {
            format!("{} \"{}\"", self.type_name, self.label)
        }
    }

    pub fn name(&self) -> &str {
        if self.label.is_empty() { &self.id } else { &self.label }
    }

    pub fn activity(&self) -> Option<&Activity> {
        if let Kind::Activity(activity) = &self.kind { Some(activity) } else { None }
    }

    pub fn activity_mut(&mut self) -> Option<&mut Activity> {
        if let Kind::Activity(activity) = &mut self.kind { Some(activity) } else { None }
    }

    pub fn bodies(&self) -> &[usize] {
        self.activity().map_or(&[], |activity| &activity.bodies)
    }

    pub fn repetition(&self) -> Option<&Repetition> {
        self.activity()?.repetition.as_ref()
    }

    pub fn call(&self) -> Option<&Call> {
        self.activity()?.call.as_ref()
    }

    pub fn ad_hoc(&self) -> Option<&AdHoc> {
        self.activity()?.ad_hoc.as_ref()
    }

    pub fn has_parallel_instances(&self) -> bool {
        matches!(self.repetition(), Some(Repetition::Instances { is_parallel: true, .. }))
    }

    pub fn is_event_handler(&self) -> bool {
        self.activity().is_some_and(|activity| activity.is_event_handler)
    }

    pub fn is_non_interrupting(&self) -> bool {
        matches!(self.kind, Kind::Boundary { interrupts: false, .. } | Kind::Start { interrupts: false })
    }

    pub fn host(&self) -> Option<usize> {
        if let Kind::Boundary { host, .. } = self.kind { host } else { None }
    }

    pub fn trigger(&self, event_type: EventType) -> Option<&Trigger> {
        self.triggers.iter().find(|trigger| trigger.event_type == event_type)
    }

    pub fn throws(&self) -> bool {
        matches!(self.kind, Kind::Throw | Kind::End)
    }

    /// It may put several tokens out for one.
    pub fn forks(&self) -> bool {
        let chooses = matches!(self.kind, Kind::Gateway(Gateway::Exclusive | Gateway::EventBased));
        self.outgoing.len() > 1 && !chooses || self.activity().is_some_and(|it| it.quantities.1 > 1)
    }
}

impl Trigger {
    pub fn error(code: &str) -> Self {
        Self { event_type: EventType::Error, subject: code.to_owned(), detail: Detail::None }
    }
}

impl Flow {
    pub fn is_drawn(&self) -> bool {
        !self.id.is_empty()
    }
}

impl MessageFlow {
    /// Both ends are modelled, so a message waits on it.
    pub fn is_internal(&self) -> bool {
        !self.senders.is_empty() && !self.receivers.is_empty()
    }
}

impl Definitions {
    pub fn add_flow(&mut self, flow: Flow) -> usize {
        let at = self.flows.len();
        flow.from.into_iter().for_each(|from| self.nodes[from].outgoing.push(at));
        self.nodes[flow.to].incoming.push(at);
        self.scopes[self.nodes[flow.to].scope].flows.push(at);
        self.flows.push(flow);
        at
    }

    pub fn add_hidden_flow(&mut self, from: Option<usize>, to: usize) -> usize {
        let origin = self.nodes[to].origin;
        self.add_flow(Flow { id: String::new(), label: String::new(), origin, from, to, guard: Guard::Always })
    }

    pub fn add_node(&mut self, node: Node) -> usize {
        self.scopes[node.scope].nodes.push(self.nodes.len());
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn add_message(&mut self, flow: MessageFlow) {
        flow.senders.iter().for_each(|&node| self.nodes[node].sends.push(self.messages.len()));
        flow.receivers.iter().for_each(|&node| self.nodes[node].receives.push(self.messages.len()));
        self.messages.push(flow);
    }

    pub fn start_events(&self, scope: usize) -> impl Iterator<Item = usize> + Clone {
        self.scopes[scope].nodes.iter().copied().filter(|&node| matches!(self.nodes[node].kind, Kind::Start { .. }))
    }

    /// The start events through which an activity enters its body. A call takes a plain one if there is one.
    pub fn entrances(&self, body: usize) -> Vec<usize> {
        let is_called = self.scopes[body].owner.is_some_and(|owner| self.nodes[owner].call().is_some());
        let is_plain = |start: &usize| self.nodes[*start].triggers.is_empty();
        let needs_plain = is_called && self.start_events(body).any(|start| is_plain(&start));
        self.start_events(body).filter(|start| !needs_plain || is_plain(start)).collect()
    }

    pub fn event_handlers(&self, scope: usize) -> impl Iterator<Item = usize> + Clone {
        self.scopes[scope].nodes.iter().copied().filter(|&node| self.nodes[node].is_event_handler())
    }

    pub fn handler_starts(&self, handler: usize) -> impl Iterator<Item = usize> + Clone {
        self.nodes[handler].bodies().iter().flat_map(|&body| self.start_events(body))
    }

    /// The event sub-process that a start event belongs to.
    pub fn handler_of(&self, start: usize) -> Option<usize> {
        let is_start = matches!(self.nodes[start].kind, Kind::Start { .. });
        self.owner_of(start).filter(|&owner| is_start && self.nodes[owner].is_event_handler())
    }

    pub fn owner_of(&self, node: usize) -> Option<usize> {
        self.scopes[self.nodes[node].scope].owner
    }

    /// A node and the activities around it, from the inside out.
    pub fn enclosing(&self, node: usize) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(node), |&inner| self.owner_of(inner))
    }

    /// These nodes and all within them.
    pub fn with_contents(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let inside =
            |node: usize| self.nodes[node].bodies().iter().flat_map(|&body| self.scopes[body].nodes.iter().copied());
        crate::graph::reachable(nodes, inside).into_iter().collect()
    }

    pub fn pool_of(&self, node: usize) -> usize {
        self.scopes[self.nodes[node].scope].pool
    }

    /// The pools that are instances of the same process as this one.
    pub fn instances(&self, pool: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.pools.len()).filter(move |&other| self.pools[other].origin == self.pools[pool].origin)
    }

    pub fn process_of(&self, node: usize) -> &Process {
        &self.scopes[self.nodes[node].scope].process
    }

    pub fn platform_of(&self, node: usize) -> &'static Platform {
        self.process_of(node).platform
    }

    /// Whether it waits for a message that the model itself sends.
    pub fn awaits_own_message(&self, node: usize) -> bool {
        self.nodes[node].receives.iter().any(|&flow| self.messages[flow].is_internal())
    }

    /// `the flow from task "A" to task "B"`.
    pub fn flow_title(&self, flow: usize) -> String {
        let Flow { from, to, label, .. } = &self.flows[flow];
        let label = if label.is_empty() { String::new() } else { format!(" \"{label}\"") };
        let from = from.map(|from| format!(" from {}", self.nodes[from].title())).unwrap_or_default();
        format!("the flow{label}{from} to {}", self.nodes[*to].title())
    }
}
