//! Each operation that a process offers, with who sends to it and the slots in which requests wait.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::context::Context;
use super::emitter::Emitter;
use super::symbols::Slot;
use crate::frontend::bpel::model::environment::{DEFAULT_MESSAGES, End, Environment, Site, Use, partner_links};
use crate::frontend::bpel::model::shape::Shape;
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::Reference;
use crate::frontend::bpel::project::Project;
use crate::frontend::bpel::syntax::{MessageUse, VariableType};
use crate::frontend::bpel::wsdl::Side;

/// The quota of an open partner grows up to this, for a process that has more places that receive an operation.
const MOST_BY_DEFAULT: usize = 8;

#[derive(Clone)]
pub enum Sender {
    /// With a counter, unless the process cannot take more than the quota.
    Open {
        quota: usize,
        sent: Option<Node>,
    },
    Script,
    Process,
}

#[derive(Clone)]
pub struct Port {
    pub sender: Sender,
    pub slots: Vec<Slot>,
    pub is_two_way: bool,
    pub input: Option<VariableType>,
}

pub struct Ports<'a> {
    environment: &'a Environment<'a>,
    /// The counter of the lines that the scripted client has sent.
    pub script_position: Node,
    /// By instance. Those of one process share a port, unless its sender is open.
    ports: IndexMap<(End<'a>, &'a str), Port>,
    /// For each record that holds message exchanges, its open requests by exchange, partner link and operation.
    requests: FxHashMap<Node, IndexMap<[&'a str; 3], Node>>,
}

impl<'a> Ports<'a> {
    pub fn new(out: &mut Emitter, environment: &'a Environment<'a>) -> Self {
        let (lines, origin) = (environment.script.len(), out.graph.store[out.outside].origin);
        let script_position = out.graph.store.counter(out.outside, "messages sent by the client", lines, origin);
        Self { environment, script_position, ports: IndexMap::new(), requests: FxHashMap::default() }
    }

    pub fn open_ports(&mut self, out: &mut Emitter, project: &'a Project) {
        for (end, operation, sites) in self.environment.operations() {
            let receives = sites.iter().filter(|site| site.receives()).collect_vec();
            let callers = self.environment.callers(end, operation).collect_vec();
            if !receives.is_empty() || !callers.is_empty() {
                self.open_for_instances(out, project, end, operation, &receives, &callers);
            }
        }
        for (caller, operation, sites) in self.environment.operations() {
            if let Some(&provider) = self.environment.wires.get(&caller)
                && sites.iter().any(|site| site.role == Use::Invoke)
                && !self.ports.contains_key(&(provider, operation))
            {
                let callers = self.environment.callers(provider, operation).collect_vec();
                self.open_for_instances(out, project, provider, operation, &[], &callers);
            }
        }
        out.symbols.slots = self.ports.values().flat_map(|port| port.slots.clone()).unique_by(|it| it.status).collect();
    }

    fn open_for_instances(
        &mut self,
        out: &mut Emitter,
        project: &'a Project,
        end: End<'a>,
        name: &'a str,
        receives: &[&Site],
        callers: &[(usize, &Site)],
    ) {
        let instances = self.environment.instances_of(end.0).collect_vec();
        let is_shared = self.environment.is_wired(end) || self.environment.is_scripted(end);
        for providers in instances.chunks(if is_shared { instances.len() } else { 1 }) {
            let port = self.open_port(out, project, (end, providers), name, receives, callers);
            self.ports.extend(providers.iter().map(|&instance| (((instance, end.1), name), port.clone())));
        }
    }

    fn open_port(
        &mut self,
        out: &mut Emitter,
        project: &'a Project,
        (end, providers): (End<'a>, &[usize]),
        name: &'a str,
        receives: &[&Site],
        callers: &[(usize, &Site)],
    ) -> Port {
        let (environment, member) = (self.environment, &project.members[end.0]);
        let link = partner_links(member).find(|link| link.name.as_str() == end.1);
        let message = receives.iter().copied().chain(callers.iter().map(|it| it.1)).map(|site| site.message).next();
        let operation =
            link.zip(message).and_then(|(link, message)| member.definitions.operation_of(message, link, Side::Mine));
        let has_reply = environment.sites(end, name).iter().any(|site| matches!(site.role, Use::Reply { .. }));
        let is_two_way = operation.map_or(has_reply, |operation| operation.output.is_some());
        let origin = message.map_or(member.process.span, |message| message.span);
        let record = out.graph.store.add(out.outside, &format!("{} {name}", end.1), Kind::Record, origin);
        let (sender, owners): (_, Vec<(Option<usize>, Option<usize>)>) = if environment.is_wired(end) {
            let room = |&(caller, site): &(usize, &Site)| {
                let count = if site.repeats { environment.settings.buffer } else { 1 };
                environment.instances_of(caller).flat_map(move |instance| vec![(Some(instance), None); count])
            };
            (Sender::Process, callers.iter().flat_map(room).collect())
        } else if environment.is_scripted(end) {
            (
                Sender::Script,
                environment.script.iter().positions(|line| line.operation == name).map(|at| (None, Some(at))).collect(),
            )
        } else {
            // An event handler needs two messages to meet itself.
            let wanted = receives.len() + usize::from(receives.iter().any(|site| site.role == Use::Event));
            let quota = environment.settings.messages.unwrap_or(wanted.clamp(DEFAULT_MESSAGES, MOST_BY_DEFAULT));
            let can_take = if receives.iter().any(|site| site.repeats) { usize::MAX } else { receives.len() };
            let is_counted = can_take > quota || (is_two_way && can_take > 1);
            let sent = is_counted.then(|| out.graph.store.counter(record, "sent", quota, origin));
            if can_take > quota {
                out.assumptions.push(format!("{} sends `{name}` at most {quota} times (`--set MESSAGES=...`)", end.1));
            }
            (
                Sender::Open { quota: quota.min(can_take), sent },
                vec![(None, None); if is_two_way { quota.min(can_take) } else { 0 }],
            )
        };
        let message_type = |name: &Reference| VariableType::Message(name.clone());
        let output = operation.and_then(|it| it.output.as_ref()).map(message_type);
        let shown = Shape::of(&member.definitions, output.as_ref()).leaves();
        let slot = |(at, (caller, line)): (usize, (Option<usize>, Option<usize>))| {
            let store = &mut out.graph.store;
            let status = store.add(record, &format!("request {}", at + 1), Kind::Control, origin);
            let [request, answer] =
                ["request", "answer"].map(|it| store.add(record, &format!("{it} {}", at + 1), Kind::Record, origin));
            let (partner_link, operation) = (end.1.to_owned(), name.to_owned());
            Slot {
                providers: providers.to_vec(),
                taker: (providers.len() > 1 && is_two_way)
                    .then(|| store.add(record, &format!("taker {}", at + 1), Kind::Control, origin)),
                partner_link,
                operation,
                caller,
                line,
                status,
                request,
                answer,
                shown: shown.clone(),
            }
        };
        let slots = owners.into_iter().enumerate().map(slot).collect();
        Port { sender, slots, is_two_way, input: operation.and_then(|it| it.input.as_ref()).map(message_type) }
    }

    pub fn port(&self, context: &Context, message: &'a MessageUse) -> Option<Port> {
        self.ports.get(&((context.process, message.partner_link.as_str()), message.operation.as_str())).cloned()
    }

    pub fn slots(&self, provider: End<'a>, operation: &'a str) -> Vec<Slot> {
        self.ports.get(&(provider, operation)).map(|port| port.slots.clone()).unwrap_or_default()
    }

    /// How many runs of an event handler to write out, and whether there can never be more.
    pub fn most_messages(&self, context: &Context, message: &'a MessageUse) -> (usize, bool) {
        let most = match self.port(context, message) {
            Some(Port { sender: Sender::Open { quota, .. }, .. }) => quota,
            Some(Port { sender: Sender::Script, slots, .. }) => slots.len(),
            _ => usize::MAX,
        };
        (most.min(self.environment.settings.branches), most <= self.environment.settings.branches)
    }

    /// The cell that names the slot of the open request on a message's exchange.
    pub fn open_request(&mut self, out: &mut Emitter, context: &Context, message: &'a MessageUse) -> Node {
        let exchange = message.message_exchange.as_ref().map_or("", |name| name.as_str());
        let frame = context
            .find(|it| &it.exchanges, exchange)
            .or_else(|| context.find(|it| &it.exchanges, ""))
            .unwrap_or(context.frame.node);
        let open = self.requests.entry(frame).or_default().entry([exchange, &message.partner_link, &message.operation]);
        *open.or_insert_with(|| {
            out.graph.store.add(frame, &format!("open {}", message.operation), Kind::Control, message.span)
        })
    }

    pub fn has_open_request(&self, context: &Context) -> Term {
        Term::any(
            self.requests.get(&context.frame.node).into_iter().flat_map(|open| open.values().map(|it| it.is_set())),
        )
    }
}
