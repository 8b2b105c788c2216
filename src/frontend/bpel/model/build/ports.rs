//! Each operation that a process offers, with who sends to it and the slots in which requests wait.

use itertools::Itertools;

use super::Builder;
use super::context::Context;
use crate::frontend::bpel::model::environment::{DEFAULT_MESSAGES, End, Site, Use, partner_links};
use crate::frontend::bpel::model::shape::Shape;
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::syntax::{MessageUse, VariableType};
use crate::frontend::bpel::wsdl::Side;

/// The quota of an open partner grows up to this, for a process that has more places that receive an operation.
const MOST_BY_DEFAULT: usize = 8;

/// What the status cell of a slot holds. Any other text is the name of the fault that answered the request.
pub mod status {
    pub const SENT: &str = "on its way";
    pub const OPEN: &str = "not answered";
    pub const ANSWERED: &str = "answered normally";
}

#[derive(Clone)]
pub struct Slot {
    pub provider: usize,
    pub partner_link: String,
    pub operation: String,
    /// The process that calls; none for a partner outside.
    pub caller: Option<usize>,
    /// Its line in the client's script.
    pub line: Option<usize>,
    pub status: Node,
    pub request: Node,
    pub answer: Node,
    /// The paths of the answer's fields that an outcome shows.
    pub shown: Vec<Vec<String>>,
}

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

impl<'a> Builder<'a, '_> {
    pub(super) fn open_ports(&mut self) {
        for (end, operation, sites) in self.environment.operations() {
            let receives = sites.iter().filter(|site| site.receives()).collect_vec();
            let callers = self.environment.callers(end, operation).collect_vec();
            if !receives.is_empty() || !callers.is_empty() {
                let port = self.open_port(end, operation, &receives, &callers);
                self.ports.insert((end, operation), port);
            }
        }
        for (caller, operation, sites) in self.environment.operations() {
            if let Some(&provider) = self.environment.wires.get(&caller)
                && sites.iter().any(|site| site.role == Use::Invoke)
                && !self.ports.contains_key(&(provider, operation))
            {
                let port = self.open_port(
                    provider,
                    operation,
                    &[],
                    &self.environment.callers(provider, operation).collect_vec(),
                );
                self.ports.insert((provider, operation), port);
            }
        }
        self.landmarks.slots = self.ports.values().flat_map(|port| port.slots.clone()).collect();
    }

    fn open_port(&mut self, end: End<'a>, name: &'a str, receives: &[&Site], callers: &[(usize, &Site)]) -> Port {
        let (environment, member) = (self.environment, &self.project.members[end.0]);
        let link = partner_links(member).find(|link| link.name.as_str() == end.1);
        let message = receives.iter().copied().chain(callers.iter().map(|it| it.1)).map(|site| site.message).next();
        let operation =
            link.zip(message).and_then(|(link, message)| member.definitions.operation_of(message, link, Side::Mine));
        let has_reply = environment.sites(end, name).iter().any(|site| matches!(site.role, Use::Reply { .. }));
        let is_two_way = operation.map_or(has_reply, |operation| operation.output.is_some());
        let origin = message.map_or(member.process.span, |message| message.span);
        let record = self.graph.store.add(self.outside, &format!("{} {name}", end.1), Kind::Record, origin);
        let (sender, owners): (_, Vec<(Option<usize>, Option<usize>)>) = if environment.is_wired(end) {
            let room = |&(caller, site): &(usize, &Site)| {
                vec![(Some(caller), None); if site.repeats { environment.settings.buffer } else { 1 }]
            };
            (Sender::Process, callers.iter().flat_map(room).collect())
        } else if environment.is_scripted(end) {
            (
                Sender::Script,
                environment.script.iter().positions(|line| line.operation == name).map(|at| (None, Some(at))).collect(),
            )
        } else {
            let quota =
                environment.settings.messages.unwrap_or(receives.len().clamp(DEFAULT_MESSAGES, MOST_BY_DEFAULT));
            let can_take = if receives.iter().any(|site| site.repeats) { usize::MAX } else { receives.len() };
            let is_counted = can_take > quota || (is_two_way && can_take > 1);
            let sent = is_counted.then(|| self.graph.store.counter(record, "sent", quota, origin));
            if can_take > quota {
                self.reader
                    .assumptions
                    .push(format!("{} sends `{name}` at most {quota} times (`--set MESSAGES=...`)", end.1));
            }
            (
                Sender::Open { quota: quota.min(can_take), sent },
                vec![(None, None); if is_two_way { quota.min(can_take) } else { 0 }],
            )
        };
        let message_type = |name: &crate::frontend::bpel::names::Reference| VariableType::Message(name.clone());
        let output = operation.and_then(|it| it.output.as_ref()).map(message_type);
        let shown = Shape::of(&member.definitions, output.as_ref()).leaves();
        let slot = |(at, (caller, line)): (usize, (Option<usize>, Option<usize>))| {
            let store = &mut self.graph.store;
            let status = store.add(record, &format!("request {}", at + 1), Kind::Control, origin);
            let [request, answer] =
                ["request", "answer"].map(|it| store.add(record, &format!("{it} {}", at + 1), Kind::Record, origin));
            let (partner_link, operation) = (end.1.to_owned(), name.to_owned());
            Slot {
                provider: end.0,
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

    pub(super) fn port(&self, context: &Context, message: &'a MessageUse) -> Option<Port> {
        self.ports.get(&((context.process, message.partner_link.as_str()), message.operation.as_str())).cloned()
    }

    /// How many runs of an event handler to write out, and whether there can never be more.
    pub(super) fn most_messages(&self, context: &Context, message: &'a MessageUse) -> (usize, bool) {
        let most = match self.port(context, message) {
            Some(Port { sender: Sender::Open { quota, .. }, .. }) => quota,
            Some(Port { sender: Sender::Script, slots, .. }) => slots.len(),
            _ => usize::MAX,
        };
        (most.min(self.environment.settings.branches), most <= self.environment.settings.branches)
    }

    /// The cell that names the slot of the open request on a message's exchange.
    pub(super) fn open_request(&mut self, context: &Context, message: &'a MessageUse) -> Node {
        let exchange = message.message_exchange.as_ref().map_or("", |name| name.as_str());
        let frame = context
            .find(|it| &it.exchanges, exchange)
            .or_else(|| context.find(|it| &it.exchanges, ""))
            .unwrap_or(context.frame.node);
        let open = self.requests.entry(frame).or_default().entry([exchange, &message.partner_link, &message.operation]);
        *open.or_insert_with(|| {
            self.graph.store.add(frame, &format!("open {}", message.operation), Kind::Control, message.span)
        })
    }
}
