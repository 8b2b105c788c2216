//! Messages that arrive: at a `receive`, a `pick` or an event handler.

use itertools::Itertools;

use super::check::FaultCheck;
use super::context::Context;
use super::emitter::Emitter;
use super::faults::Faults;
use super::ports::{Port, Ports, Sender};
use super::routing::{Listener, Listeners, Offer};
use super::symbols::{Slot, status};
use super::{correlation, message, script};
use crate::frontend::bpel::model::environment::Environment;
use crate::frontend::bpel::model::graph::{EventKind, Logged, Op, Point, Route, Source, Transfer};
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::syntax::{MessageUse, OnEvent, VariableType};

const CONFLICT: &str = "another activity waits for the same message";

/// A message on its way into a process.
#[derive(Clone)]
pub struct Delivery {
    pub message: Source,
    /// The index of its slot.
    slot_index: Term,
    /// The deferred conditions under which two activities wait for it, with the same correlation sets or with others.
    conflicts: [usize; 2],
    /// The second of these, or a cell that keeps it.
    is_ambiguous: Term,
    /// Where it waits while the scope of an event handler is entered.
    staged: Option<Node>,
}

/// An activity that is about to wait for a message.
struct Waiting<'w, 'a> {
    title: &'w str,
    point: &'w Point,
    guard: Term,
    message: &'a MessageUse,
    /// The correlation sets that exist only once it has the message.
    local_sets: &'w [&'w str],
    creates: bool,
    conflicts: [usize; 2],
}

/// One way in which a message arrives.
struct Arrival {
    guard: Term,
    before: Vec<Op>,
    after: Vec<Op>,
    message: Source,
    slot_index: Term,
    route: Route,
}

pub struct Inbound<'p, 'a> {
    pub environment: &'a Environment<'a>,
    pub out: &'p mut Emitter,
    pub faults: &'p mut Faults,
    pub ports: &'p mut Ports<'a>,
    pub listeners: &'p mut Listeners,
}

impl<'a> Inbound<'_, 'a> {
    fn arrivals(
        &mut self,
        context: &Context,
        message: &MessageUse,
        port: &Port,
        ty: Option<&VariableType>,
    ) -> Vec<Arrival> {
        let outside = |payload| Source::Outside(context.shape(ty), payload);
        let from_partner = || Route::FromPartner(message.partner_link.to_string());
        let open = |slot: &Slot| {
            let mut ops =
                vec![Op::Set(slot.status, if port.is_two_way { Term::word(status::OPEN) } else { Term::UNSET })];
            ops.extend(slot.taker.map(|taker| Op::Set(taker, Term::count(context.process))));
            ops
        };
        let slots = port.slots.iter().enumerate();
        match port.sender {
            Sender::Open { quota, sent } => {
                let slot_index = sent.map_or(Term::count(0), Node::read);
                let before =
                    slots.flat_map(|(at, slot)| Op::when(slot_index.clone().is(Term::count(at)), open(slot))).collect();
                let guard = Term::all(sent.map(|sent| !sent.read().is(Term::count(quota))));
                let after = sent.map(|sent| Op::Set(sent, sent.read().plus(1))).into_iter().collect();
                vec![Arrival { guard, before, after, message: outside(None), slot_index, route: from_partner() }]
            }
            Sender::Script => {
                let is_free = script::is_free(&self.out.symbols);
                let arrival = |(at, line, slot): (usize, usize, &Slot)| Arrival {
                    guard: self.ports.script_position.read().is(Term::count(line)).and(is_free.clone()),
                    before: [open(slot), vec![Op::Set(self.ports.script_position, Term::count(line + 1))]].concat(),
                    after: Vec::new(),
                    message: outside(Some(self.environment.script[line].payload.clone())),
                    slot_index: Term::count(at),
                    route: from_partner(),
                };
                slots.filter_map(|(at, slot)| Some((at, slot.line?, slot))).map(arrival).collect()
            }
            Sender::Process => slots
                .map(|(at, slot)| Arrival {
                    guard: slot.status.holds(status::SENT),
                    before: open(slot),
                    after: vec![Op::clear(slot.request)],
                    message: Source::Node(slot.request),
                    slot_index: Term::count(at),
                    route: Route::Take { slot: slot.status },
                })
                .collect(),
        }
    }

    /// A step for each way in which the message can arrive. `take` gives what is done with it, and what after that.
    fn arrive(
        &mut self,
        context: &Context,
        Waiting { title, point, guard, message, local_sets, creates, conflicts }: Waiting<'_, 'a>,
        mut take: impl FnMut(&mut Self, Delivery, Vec<Op>) -> (Option<Node>, Vec<Op>),
    ) {
        let Some(port) = self.ports.port(context, message) else { return };
        let ty = message::content_type(context, port.input.as_ref(), message.variable.as_ref());
        let keys = correlation::routing_keys(self.out, context, message, local_sets, ty.as_ref());
        let (is_open, mut offers) = (matches!(port.sender, Sender::Open { .. }), Vec::new());
        for arrival in self.arrivals(context, message, &port, ty.as_ref()) {
            let matches = if is_open { Term::TRUE } else { correlation::correlates(self.out, &keys, &arrival.message) };
            let mut ops =
                vec![self.out.scene(context, title), self.out.event(context, EventKind::Received, &message.operation)];
            ops.extend(arrival.before);
            let transfer = self.out.log(
                context,
                Logged::Transfer(Transfer {
                    route: arrival.route,
                    label: message.operation.to_string(),
                    payload: None,
                }),
            );
            let (slot_index, is_ambiguous) = (arrival.slot_index, Term::Deferred(conflicts[1]));
            let delivery = Delivery { message: arrival.message, slot_index, conflicts, is_ambiguous, staged: None };
            let (payload, taken) = take(self, delivery, [vec![transfer.clone()], arrival.after].concat());
            if let Op::Log(logged) = transfer
                && let Logged::Transfer(transfer) = &mut self.out.graph.log[logged].what
            {
                transfer.payload = payload;
            }
            let can_take = Term::all([guard.clone(), arrival.guard.clone(), matches.clone().possibly()]);
            let step = self.out.graph.steps.len();
            self.out.step(context, point, title, can_take, [ops, taken].concat());
            let step = Some(step).filter(|&step| step < self.out.graph.steps.len());
            offers.push(Offer { step, is_there: arrival.guard, matches });
        }
        // The standard raises this as soon as both activities wait, whether or not a message comes.
        let mut conflict = vec![self.out.scene(context, format!("{title} waits"))];
        conflict.extend(self.faults.standard_fault(self.out, context, "conflictingReceive", CONFLICT));
        let is_conflict =
            Term::all([guard.clone(), self.out.instance(context).created.is_set(), Term::Deferred(conflicts[0])]);
        self.out.step(context, point, &format!("{title} conflicts"), is_conflict, conflict);
        let sets = message
            .correlations
            .iter()
            .filter_map(|it| Some(context.find(|frame| &frame.sets, &it.set)?.0))
            .sorted()
            .collect();
        self.listeners.add(Listener {
            process: context.process,
            port: (message.partner_link.to_string(), message.operation.to_string()),
            point: point.clone(),
            is_waiting: point.is_reached().and(guard),
            creates,
            sets,
            open_keys: is_open.then_some(keys),
            offers,
            conflict: conflicts[0],
            ambiguity: Some(conflicts[1]).filter(|_| !context.member.process.version.is_bpel4ws()),
            assumed: self
                .out
                .assumed(context, format!("the values that route `{}` are not tracked", message.operation)),
        });
    }

    pub fn receive(
        &mut self,
        context: &Context,
        title: &str,
        point: &Point,
        message: &'a MessageUse,
        creates: bool,
        next: Vec<Op>,
    ) {
        let port = self.ports.port(context, message);
        let next =
            if port.as_ref().is_some_and(|port| port.slots.len() > 1) { self.out.shared(context, next) } else { next };
        if let Some(Port { sender: Sender::Open { quota, sent: Some(sent) }, .. }) = port {
            self.out.symbols.client_exhausted.push(point.is_reached().and(sent.read().is(Term::count(quota))));
        }
        self.out.waits(
            context,
            point,
            format!("{} waits for `{}` from {}", context.title, message.operation, message.partner_link),
            Vec::new(),
        );
        let (created, conflicts) = (self.out.instance(context).created, [self.out.deferred(), self.out.deferred()]);
        let payload = message.variable.as_ref().and_then(|name| context.variable(name)).map(|variable| variable.node);
        self.out.graph.starts.extend(creates.then(|| (point.clone(), context.process)));
        let waiting = Waiting { title, point, guard: Term::TRUE, message, local_sets: &[], creates, conflicts };
        self.arrive(context, waiting, |this, delivery, after| {
            let after = after.into_iter().chain(creates.then_some(Op::Set(created, Term::TRUE))).collect();
            (payload, this.accept(context, message, &delivery, after, next.clone()))
        });
    }

    /// Where the messages of an event handler wait until its scope takes them.
    pub fn staging(&mut self, context: &Context, message: &MessageUse) -> Delivery {
        let record = self.out.cell(context, &format!("arriving {}", message.operation), Kind::Record);
        let [content, slot_index, ambiguous] =
            [("message", Kind::Record), ("slot", Kind::Control), ("fits another", Kind::Control)]
                .map(|(name, kind)| self.out.graph.store.child(record, name, kind));
        Delivery {
            message: Source::Node(content),
            slot_index: slot_index.read(),
            conflicts: [self.out.deferred(), self.out.deferred()],
            is_ambiguous: ambiguous.read().is(Term::TRUE),
            staged: Some(record),
        }
    }

    pub fn listen(&mut self, context: &Context, point: &Point, on: &'a OnEvent, staging: &Delivery, start: Vec<Op>) {
        let (Source::Node(content), Term::Cell(slot_index)) = (&staging.message, &staging.slot_index) else { return };
        let local_sets =
            on.body.scope().iter().flat_map(|scope| &scope.correlation_sets).map(|set| set.name.as_str()).collect_vec();
        let guard = self.out.instance(context).created.is_set().and(slot_index.is_unset());
        let (title, message, conflicts) = (&*context.title, &on.message, staging.conflicts);
        let waiting = Waiting { title, point, guard, message, local_sets: &local_sets, creates: false, conflicts };
        self.arrive(context, waiting, |_, delivery, after| {
            let stage = vec![Op::Copy(*content, delivery.message), Op::Set(*slot_index, delivery.slot_index)];
            let marks = staging.is_ambiguous.cells().into_iter().map(|cell| Op::Set(cell, Term::TRUE)).collect();
            (Some(*content), [stage, Op::when(delivery.is_ambiguous, marks), after, start.clone()].concat())
        });
    }

    pub fn accept_staged(
        &mut self,
        context: &Context,
        message: &'a MessageUse,
        delivery: &Delivery,
        next: Vec<Op>,
    ) -> Vec<Op> {
        self.accept(context, message, delivery, delivery.staged.map(Op::clear).into_iter().collect(), next)
    }

    /// `after` is done once the message has been read, also if it raises a fault.
    fn accept(
        &mut self,
        context: &Context,
        message: &'a MessageUse,
        delivery: &Delivery,
        after: Vec<Op>,
        next: Vec<Op>,
    ) -> Vec<Op> {
        let Some(port) = self.ports.port(context, message) else { return next };
        let mut checks = vec![
            FaultCheck::new(Term::Deferred(delivery.conflicts[0]), "conflictingReceive", CONFLICT),
            FaultCheck::new(delivery.is_ambiguous.clone(), "ambiguousReceive", "the message fits another activity too"),
        ];
        let request = port.is_two_way.then(|| self.ports.open_request(self.out, context, message));
        checks.extend(request.map(|it| {
            FaultCheck::new(it.is_set(), "conflictingRequest", "an earlier request on this exchange is still open")
        }));
        let ty = message::content_type(context, port.input.as_ref(), message.variable.as_ref());
        let is_open = matches!(port.sender, Sender::Open { .. });
        let (content, mut ops) = message::store_message(
            self.out,
            context,
            (message.variable.as_ref(), &message.parts),
            ty.as_ref(),
            delivery.message.clone(),
        );
        let (violations, initiate) = correlation::correlate(
            self.out,
            context,
            &message.correlations.iter().collect_vec(),
            ty.as_ref(),
            content.node,
            is_open,
        );
        checks.extend(violations.into_iter().filter(|check| !check.reads(content.node, &self.out.graph.store)));
        ops.extend(request.map(|request| Op::Set(request, delivery.slot_index.clone())));
        self.faults.checked_with_undo(
            self.out,
            context,
            checks,
            &after.clone(),
            [ops, initiate, after, content.finish, next].concat(),
        )
    }
}
