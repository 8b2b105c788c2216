//! Messages that arrive: at a `receive`, a `pick` or an event handler.

use itertools::Itertools;

use super::Builder;
use super::context::Context;
use super::fault::Check;
use super::ports::{Port, Sender, status};
use crate::frontend::bpel::model::graph::{Happening, Op, Point, Route, Source, Telling, Transfer};
use crate::frontend::bpel::model::shape::Shape;
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::Name;
use crate::frontend::bpel::syntax::{MessageUse, OnEvent, PartCopy, VariableType};

/// A message on its way into a process.
#[derive(Clone)]
pub struct Delivery {
    pub message: Source,
    /// The index of its slot.
    ticket: Term,
    /// The late conditions under which two activities wait for it, with the same correlation sets or with others.
    rivals: [usize; 2],
    /// Where it waits while the scope of an event handler is entered.
    staged: Option<Node>,
}

/// An activity that waits for an operation.
pub struct Listener {
    port: (usize, String, String),
    point: Point,
    is_waiting: Term,
    sets: Vec<Node>,
    /// For each message that may arrive, when it is there and surely fits.
    fits: Vec<Term>,
    rivals: [usize; 2],
}

/// One way in which a message arrives.
struct Arrival {
    guard: Term,
    before: Vec<Op>,
    after: Vec<Op>,
    message: Source,
    ticket: Term,
    route: Route,
}

impl<'a> Builder<'a, '_> {
    fn arrivals(
        &mut self,
        context: &Context,
        message: &MessageUse,
        port: &Port,
        ty: Option<&VariableType>,
    ) -> Vec<Arrival> {
        let outside = |payload| Source::Outside(context.shape(ty), payload);
        let from_partner = || Route::FromPartner(message.partner_link.to_string());
        let open = |slot: Node| Op::Set(slot, if port.is_two_way { Term::word(status::OPEN) } else { Term::UNSET });
        let slots = port.slots.iter().enumerate();
        match port.sender {
            Sender::Open { quota, sent } => {
                let ticket = sent.map_or(Term::count(0), Node::read);
                let before = slots
                    .flat_map(|(at, slot)| Op::when(ticket.clone().is(Term::count(at)), vec![open(slot.status)]))
                    .collect();
                let guard = Term::all(sent.map(|sent| !sent.read().is(Term::count(quota))));
                let after = sent.map(|sent| Op::Set(sent, sent.read().plus(1))).into_iter().collect();
                vec![Arrival { guard, before, after, message: outside(None), ticket, route: from_partner() }]
            }
            Sender::Script => {
                let scripted = self.landmarks.slots.iter().filter(|slot| slot.line.is_some());
                let is_answered = Term::all(scripted.map(|slot| !slot.status.holds(status::OPEN)));
                let arrival = |(at, line, slot): (usize, usize, Node)| Arrival {
                    guard: self.turn.read().is(Term::count(line)).and(is_answered.clone()),
                    before: vec![open(slot), Op::Set(self.turn, Term::count(line + 1))],
                    after: Vec::new(),
                    message: outside(Some(self.environment.script[line].payload.clone())),
                    ticket: Term::count(at),
                    route: from_partner(),
                };
                slots.filter_map(|(at, slot)| Some((at, slot.line?, slot.status))).map(arrival).collect()
            }
            Sender::Process => slots
                .map(|(at, slot)| Arrival {
                    guard: slot.status.holds(status::SENT),
                    before: vec![open(slot.status)],
                    after: vec![Op::clear(slot.request)],
                    message: Source::Node(slot.request),
                    ticket: Term::count(at),
                    route: Route::Take { slot: slot.status },
                })
                .collect(),
        }
    }

    pub(super) fn message_type(
        &mut self,
        context: &Context,
        known: Option<&VariableType>,
        variable: Option<&Name>,
    ) -> Option<VariableType> {
        known.cloned().or_else(|| self.variable(context, variable?)?.ty)
    }

    /// A step for each way in which the message can arrive. `take` gives what is done with it, and what after that.
    fn arrive(
        &mut self,
        context: &Context,
        (point, guard): (&Point, Term),
        (message, local_sets): (&'a MessageUse, &[&str]),
        rivals: [usize; 2],
        mut take: impl FnMut(&mut Self, Delivery, Vec<Op>) -> (Option<Node>, Vec<Op>),
    ) {
        let Some(port) = self.port(context, message) else { return };
        let ty = self.message_type(context, port.input.as_ref(), message.variable.as_ref());
        let mut fits = Vec::new();
        for arrival in self.arrivals(context, message, &port, ty.as_ref()) {
            let matches = self.correlates(context, message, local_sets, ty.as_ref(), &arrival.message);
            let is_open = matches!(port.sender, Sender::Open { .. });
            fits.push(if is_open { Term::FALSE } else { arrival.guard.clone().and(matches.clone().surely()) });
            let title = if context.title.starts_with("pick") {
                format!("{}: {}", context.title, message.operation)
            } else {
                context.title.to_string()
            };
            let mut ops =
                vec![self.scene(context, &title), self.event(context, Happening::Received, &message.operation)];
            ops.extend(arrival.before);
            let transfer = self.tell(
                context,
                Telling::Transfer(Transfer {
                    route: arrival.route,
                    label: message.operation.to_string(),
                    payload: None,
                }),
            );
            let delivery = Delivery { message: arrival.message, ticket: arrival.ticket, rivals, staged: None };
            let (payload, taken) = take(self, delivery, [vec![transfer.clone()], arrival.after].concat());
            if let Op::Tell(told) = transfer
                && let Telling::Transfer(transfer) = &mut self.graph.told[told].what
            {
                transfer.payload = payload;
            }
            let fitting = if is_open { Term::TRUE } else { matches.possibly() };
            self.step(
                context,
                point,
                &title,
                Term::all([guard.clone(), arrival.guard, fitting]),
                [ops, taken].concat(),
            );
        }
        let sets = message
            .correlations
            .iter()
            .filter_map(|it| Some(context.find(|frame| &frame.sets, &it.set)?.0))
            .sorted()
            .collect();
        let port = (context.process, message.partner_link.to_string(), message.operation.to_string());
        self.listeners.push(Listener {
            port,
            point: point.clone(),
            is_waiting: point.is_reached().and(guard),
            sets,
            fits,
            rivals,
        });
    }

    pub(super) fn receive(
        &mut self,
        context: &Context,
        point: &Point,
        message: &'a MessageUse,
        creates: bool,
        next: Vec<Op>,
    ) {
        let port = self.port(context, message);
        let next =
            if port.as_ref().is_some_and(|port| port.slots.len() > 1) { self.shared(context, next) } else { next };
        if let Some(Port { sender: Sender::Open { quota, sent: Some(sent) }, .. }) = port {
            self.landmarks.starved.push(point.is_reached().and(sent.read().is(Term::count(quota))));
        }
        self.waits(
            context,
            point,
            format!("{} waits for `{}` from {}", context.title, message.operation, message.partner_link),
            Vec::new(),
        );
        let (created, rivals) = (self.instance(context).created, [self.late(), self.late()]);
        let payload =
            message.variable.as_ref().and_then(|name| self.variable(context, name)).map(|variable| variable.node);
        self.arrive(context, (point, Term::TRUE), (message, &[]), rivals, |builder, delivery, after| {
            let after = after.into_iter().chain(creates.then_some(Op::Set(created, Term::TRUE))).collect();
            (payload, builder.accept(context, message, &delivery, after, next.clone()))
        });
    }

    /// Where the messages of an event handler wait until its scope takes them.
    pub(super) fn staging(&mut self, context: &Context, message: &MessageUse) -> Delivery {
        let record = self.cell(context, &format!("arriving {}", message.operation), Kind::Record);
        let [content, ticket] = [("message", Kind::Record), ("slot", Kind::Control)]
            .map(|(name, kind)| self.graph.store.child(record, name, kind));
        Delivery {
            message: Source::Node(content),
            ticket: ticket.read(),
            rivals: [self.late(), self.late()],
            staged: Some(record),
        }
    }

    pub(super) fn listen(
        &mut self,
        context: &Context,
        point: &Point,
        on: &'a OnEvent,
        staging: &Delivery,
        start: Vec<Op>,
    ) {
        let (Source::Node(content), Term::Cell(ticket)) = (&staging.message, &staging.ticket) else { return };
        let local_sets =
            on.body.scope().iter().flat_map(|scope| &scope.correlation_sets).map(|set| set.name.as_str()).collect_vec();
        let guard = self.instance(context).created.is_set().and(ticket.is_unset());
        self.arrive(context, (point, guard), (&on.message, &local_sets), staging.rivals, |_, delivery, after| {
            (
                Some(*content),
                [vec![Op::Copy(*content, delivery.message), Op::Set(*ticket, delivery.ticket)], after, start.clone()]
                    .concat(),
            )
        });
    }

    pub(super) fn accept_staged(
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
        let Some(port) = self.port(context, message) else { return next };
        let rivalry = [
            ("conflictingReceive", "another activity waits for the same message"),
            ("ambiguousReceive", "the message fits another activity too"),
        ];
        let mut checks = delivery
            .rivals
            .iter()
            .zip(rivalry)
            .map(|(&late, (fault, why))| Check::new(Term::Late(late), fault, why))
            .collect_vec();
        let request = port.is_two_way.then(|| self.open_request(context, message));
        checks.extend(request.map(|it| {
            Check::new(it.is_set(), "conflictingRequest", "an earlier request on this exchange is still open")
        }));
        let ty = self.message_type(context, port.input.as_ref(), message.variable.as_ref());
        let is_open = matches!(port.sender, Sender::Open { .. });
        let (content, mut ops) = self.store_message(
            context,
            (message.variable.as_ref(), &message.parts),
            ty.as_ref(),
            delivery.message.clone(),
        );
        let (violations, initiate) =
            self.correlate(context, &message.correlations.iter().collect_vec(), ty.as_ref(), content.node, is_open);
        checks.extend(violations.into_iter().filter(|check| !check.reads(content.node, &self.graph.store)));
        ops.extend(request.map(|request| Op::Set(request, delivery.ticket.clone())));
        self.unless_undoing(context, checks, &after.clone(), [ops, initiate, after, content.finish, next].concat())
    }

    /// Puts a message into a variable, or its parts into several.
    pub(super) fn store_message(
        &mut self,
        context: &Context,
        (name, parts): (Option<&Name>, &[PartCopy]),
        ty: Option<&VariableType>,
        from: Source,
    ) -> (Content, Vec<Op>) {
        let variable = name.and_then(|name| self.variable(context, name));
        if let Some(variable) = variable.filter(|variable| variable.is_message() || variable.ty.is_none()) {
            return (
                Content { node: variable.node, finish: Vec::new() },
                [vec![Op::Copy(variable.node, from)], variable.mark_initialised()].concat(),
            );
        }
        let node = self.cell(context, "message", Kind::Record);
        let mut ops = vec![Op::Copy(node, from)];
        for (part, variable) in part_variables(&context.shape(ty), name, parts) {
            let part = self.graph.store.descend(node, &[part]);
            ops.extend(self.set_variable(context, variable, Source::Node(part)));
        }
        (Content { node, finish: vec![Op::clear(node)] }, ops)
    }

    pub(super) fn find_conflicting_receives(&mut self) {
        for listeners in self.listeners.iter().into_group_map_by(|listener| &listener.port).into_values() {
            let threads = listeners.iter().into_group_map_by(|listener| listener.point.cell);
            for own in &listeners {
                let others = threads
                    .iter()
                    .filter(|it| *it.0 != own.point.cell)
                    .flat_map(|it| it.1)
                    .sorted_by_key(|it| &it.point);
                let (same, other): (Vec<&&Listener>, Vec<_>) = others.copied().partition(|it| it.sets == own.sets);
                let ambiguous = other.iter().map(|it| it.is_waiting.clone().and(Term::any(it.fits.clone())));
                self.graph.late[own.rivals[0]] = Term::any(same.iter().map(|it| it.is_waiting.clone()));
                self.graph.late[own.rivals[1]] = Term::any(ambiguous);
            }
        }
    }
}

/// The variable for each part of a message. One variable of an element may stand for a message with one part.
pub fn part_variables<'n>(message: &Shape, whole: Option<&'n Name>, parts: &'n [PartCopy]) -> Vec<(String, &'n Name)> {
    let only = message.message().and_then(|it| it.parts.first()).map(|part| part.name.to_string()).unwrap_or_default();
    parts.iter().map(|copy| (copy.part.to_string(), &copy.variable)).chain(whole.map(|name| (only, name))).collect()
}

/// Where a message is while it is read or written, and what to do when it is no longer needed.
pub struct Content {
    pub node: Node,
    pub finish: Vec<Op>,
}
