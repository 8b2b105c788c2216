//! Messages that a process sends: `reply`, and `invoke` with what comes back.

use itertools::Itertools;

use super::check::FaultCheck;
use super::context::Context;
use super::emitter::Emitter;
use super::faults::{Fault, Faults};
use super::message::{Content, part_variables};
use super::ports::Ports;
use super::symbols::{Slot, status};
use super::{correlation, message};
use crate::frontend::bpel::model::environment::{Behaviour, End, Environment, PartnerFaults, Use};
use crate::frontend::bpel::model::graph::{EventKind, Logged, Op, Point, Route, Source, Transfer};
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::{QName, Reference};
use crate::frontend::bpel::syntax::{
    Activity, ActivityKind, Correlation, Initiate, Invoke, MessageUse, Pattern, VariableType,
};
use crate::frontend::bpel::wsdl::{Operation, Side};

fn message_type(name: Option<&Reference>) -> Option<VariableType> {
    name.cloned().map(VariableType::Message)
}

/// An `invoke` that waits for its answer.
struct Call<'a, 'c> {
    context: &'c Context<'a>,
    invoke: &'a Invoke,
    operation: Option<&'a Operation>,
    point: Point,
    next: Vec<Op>,
}

pub struct Outbound<'p, 'a> {
    pub environment: &'a Environment<'a>,
    pub out: &'p mut Emitter,
    pub faults: &'p mut Faults,
    pub ports: &'p mut Ports<'a>,
}

impl<'a> Outbound<'_, 'a> {
    fn transfer(&mut self, context: &Context, route: Route, label: String, payload: Option<Node>) -> Op {
        self.out.log(context, Logged::Transfer(Transfer { route, label, payload }))
    }

    /// Makes the message, and sends it as `send` says unless that raises a fault.
    fn compose(
        &mut self,
        context: &Context,
        (message, correlations): (&MessageUse, &[&Correlation]),
        ty: Option<&VariableType>,
        mut checks: Vec<FaultCheck>,
        send: impl FnOnce(&mut Self, Node) -> (Vec<Op>, Vec<Op>),
    ) -> Vec<Op> {
        let ty = message::content_type(context, ty, message.variable.as_ref());
        let variable = message.variable.as_ref().and_then(|name| Some((name, context.variable(name)?)));
        checks.extend(variable.iter().map(|(name, variable)| FaultCheck::uninitialised(variable.lacks_a_part(), name)));
        let (content, make) = match variable {
            Some((_, variable)) if variable.is_message() || variable.ty.is_none() => {
                (Content { node: variable.node, finish: Vec::new() }, Vec::new())
            }
            _ => {
                let (node, shape) = (self.out.cell(context, "message", Kind::Record), context.shape(ty.as_ref()));
                let mut make = vec![Op::Copy(node, Source::Unknown)];
                for (part, name) in part_variables(&shape, message.variable.as_ref(), &message.parts) {
                    let Some(variable) = context.variable(name) else { continue };
                    checks.push(FaultCheck::uninitialised(variable.lacks_a_part(), name));
                    let store = &mut self.out.graph.store;
                    make.push(Op::Copy(
                        store.descend(node, &[part]),
                        Source::Node(store.descend(variable.node, &[String::new()])),
                    ));
                }
                (Content { node, finish: vec![Op::clear(node)] }, make)
            }
        };
        let (violations, initiate) =
            correlation::correlate(self.out, context, correlations, ty.as_ref(), content.node, false);
        checks.extend(violations);
        let (sent, next) = send(self, content.node);
        [
            make,
            self.faults.checked_with_undo(
                self.out,
                context,
                checks,
                &content.finish.clone(),
                [initiate, sent, content.finish, next].concat(),
            ),
        ]
        .concat()
    }

    pub fn reply(
        &mut self,
        context: &Context<'a>,
        message: &'a MessageUse,
        fault: Option<&QName>,
        next: Vec<Op>,
    ) -> Vec<Op> {
        let (request, operation) =
            (self.ports.open_request(self.out, context, message), context.operation(message, Side::Mine));
        let ty = message_type(operation.and_then(|operation| match fault {
            Some(fault) => operation.faults.iter().find(|it| it.name.local == fault.local)?.message.as_ref(),
            None => operation.output.as_ref(),
        }));
        let is_opaque = message.partner_link.is_opaque() || message.operation.is_opaque();
        let missing = FaultCheck::new(
            if is_opaque { Term::FALSE } else { request.is_unset() },
            "missingRequest",
            "no such request is open",
        );
        let label = fault.map_or_else(|| format!("answer to {}", message.operation), |fault| format!("fault {fault}"));
        let slots = self.ports.port(context, message).map(|port| port.slots).unwrap_or_default();
        self.compose(
            context,
            (message, &message.correlations.iter().collect_vec()),
            ty.as_ref(),
            vec![missing],
            |this, content| {
                let mut ops = vec![this.out.event(context, EventKind::Replied, &message.operation)];
                for (at, slot) in slots.iter().enumerate() {
                    let route = slot.caller.map_or_else(
                        || Route::ToPartner(slot.partner_link.clone()),
                        |to| Route::Put { slot: slot.status, to },
                    );
                    let how = Term::word(fault.map_or(status::ANSWERED, |fault| &fault.local));
                    let mut answer =
                        vec![this.transfer(context, route, label.clone(), Some(content)), Op::Set(slot.status, how)];
                    answer.extend(slot.taker.map(Op::clear));
                    answer.extend(
                        (fault.is_none() || slot.caller.is_some())
                            .then_some(Op::Copy(slot.answer, Source::Node(content))),
                    );
                    ops.extend(Op::when(request.read().is(Term::count(at)), answer));
                }
                ops.push(Op::clear(request));
                (ops, next)
            },
        )
    }

    pub fn invoke(&mut self, context: &Context<'a>, invoke: &'a Invoke, next: Vec<Op>) -> Vec<Op> {
        let (message, start) = (&invoke.message, self.out.start_point(context));
        let operation = context.operation(message, Side::Partner);
        let wants_answer = invoke.output_variable.is_some() || !invoke.from_parts.is_empty();
        let is_two_way = operation.map_or(wants_answer, |operation| operation.output.is_some());
        let (ty, point) = (
            message_type(operation.and_then(|it| it.input.as_ref())),
            self.out.point(context, &format!("answer to {}", context.title)),
        );
        self.out.waits(
            context,
            &point,
            format!("{} waits for the answer to `{}` from {}", context.title, message.operation, message.partner_link),
            Vec::new(),
        );
        let call = is_two_way.then(|| Call { context, invoke, operation, point: point.clone(), next: next.clone() });
        let provider =
            self.environment.wires.get(&(self.out.instance(context).member, message.partner_link.as_str())).copied();
        let correlations = message.correlations.iter().filter(|it| it.pattern != Some(Pattern::Response)).collect_vec();
        let ops = self.compose(context, (message, &correlations), ty.as_ref(), Vec::new(), |this, content| {
            let mut ops = vec![this.out.event(context, EventKind::Sent, &message.operation)];
            ops.extend(match provider {
                Some(provider) => this.call_process(context, message, provider, content, call),
                None => this.call_partner(context, message, content, call),
            });
            (ops, if is_two_way { vec![point.go()] } else { next })
        });
        let logged = self.out.scene(context, &*context.title);
        self.out.step(context, &start, &context.title, Term::TRUE, [vec![logged], ops].concat());
        vec![start.go()]
    }

    fn call_partner(
        &mut self,
        context: &Context<'a>,
        message: &MessageUse,
        content: Node,
        call: Option<Call<'a, '_>>,
    ) -> Vec<Op> {
        let partner = message.partner_link.to_string();
        let mut ops = vec![self.transfer(
            context,
            Route::ToPartner(partner.clone()),
            message.operation.to_string(),
            Some(content),
        )];
        let Some(call) = call else { return ops };
        let ty = self.answer_type(&call);
        let outside = |ty: Option<&VariableType>, payload| Source::Outside(context.shape(ty), payload);
        let declared = call.operation.iter().flat_map(|operation| &operation.faults);
        let declared = declared
            .map(|it| Fault { name: it.name.value.clone(), data: Some(message_type(it.message.as_ref())) })
            .collect_vec();
        let allowed = self.environment.settings.partner_faults;
        let default = if allowed == PartnerFaults::None { &Behaviour::Reply } else { &Behaviour::Any };
        let (answer, faults, done) = match self.environment.partners.get(message.operation.as_str()).unwrap_or(default)
        {
            Behaviour::Any if allowed == PartnerFaults::Undeclared => {
                (Some(outside(ty.as_ref(), None)), [declared, self.undeclared_faults(&call)].concat(), Vec::new())
            }
            Behaviour::Any => {
                if call.operation.is_none() {
                    self.out.abstracted(
                        message.span,
                        format!("no WSDL defines `{}`, so it is taken never to answer with a fault", message.operation),
                    );
                }
                (Some(outside(ty.as_ref(), None)), declared, Vec::new())
            }
            Behaviour::Reply => (Some(outside(ty.as_ref(), None)), Vec::new(), Vec::new()),
            Behaviour::Value(payload) => (Some(outside(ty.as_ref(), Some(payload.clone()))), Vec::new(), Vec::new()),
            Behaviour::Echo => {
                let input = message_type(call.operation.and_then(|it| it.input.as_ref()));
                let (echo, first) = (
                    self.out.cell(context, "echo", Kind::Data),
                    context.shape(input.as_ref()).leaves().into_iter().next(),
                );
                ops.push(Op::Set(
                    echo,
                    first.map_or(Term::UNKNOWN, |path| self.out.graph.store.descend(content, &path).read()),
                ));
                (Some(Source::Everywhere(echo.read())), Vec::new(), vec![Op::clear(echo)])
            }
            Behaviour::Fault(name) => (None, vec![self.named_fault(&call, name, declared)], Vec::new()),
        };
        if let Some(answer) = answer {
            self.take_answer(&call, Term::TRUE, Route::FromPartner(partner.clone()), answer, done);
        }
        for fault in faults {
            let data = outside(fault.data.as_ref().and_then(Option::as_ref), None);
            self.take_fault(&call, Term::TRUE, Route::FromPartner(partner.clone()), fault, data, Vec::new());
        }
        ops
    }

    /// `remoteFault` stands for all faults that no `catch` names. A `catch` of a fault that neither a WSDL, the
    /// standard nor the process itself knows is meant for an undeclared one.
    fn undeclared_faults(&self, call: &Call) -> Vec<Fault> {
        let (scope, definitions) = (&call.context.member.process.scope, &call.context.member.definitions);
        let operations = definitions.port_types.values().flat_map(|port| &port.operations);
        let thrown = scope.activities().filter_map(|activity| match &activity.kind {
            ActivityKind::Throw { fault, .. } => Some(fault),
            _ => None,
        });
        let known = operations.flat_map(|it| &it.faults).map(|fault| &fault.name).chain(thrown).collect_vec();
        let catches =
            scope.activities().filter_map(Activity::handlers).chain([&scope.handlers]).flat_map(|it| &it.catches);
        let caught = catches.filter_map(|catch| {
            let name = catch.fault.as_ref().filter(|name| !name.is_bpel() && !known.contains(name))?;
            Some(Fault { name: name.value.clone(), data: catch.variable.as_ref().map(|_| catch.variable_type.clone()) })
        });
        [self.named_fault(call, "remoteFault", Vec::new())]
            .into_iter()
            .chain(caught)
            .unique_by(|it| it.name.clone())
            .collect()
    }

    /// A fault that the WSDL does not declare takes the partner's namespace.
    fn named_fault(&self, call: &Call, name: &str, declared: Vec<Fault>) -> Fault {
        let (context, message) = (call.context, &call.invoke.message);
        let link = context.find(|frame| &frame.partner_links, &message.partner_link);
        let namespace = link
            .and_then(|link| context.member.definitions.port_type_of(message, link, Side::Partner))
            .map_or("", |it| &it.namespace);
        declared
            .into_iter()
            .find(|fault| fault.name.local == name)
            .unwrap_or(Fault { name: QName::new(namespace, name), data: None })
    }

    fn call_process(
        &mut self,
        context: &Context<'a>,
        message: &'a MessageUse,
        provider: End<'a>,
        content: Node,
        call: Option<Call<'a, '_>>,
    ) -> Vec<Op> {
        let all = self.ports.slots(provider, &message.operation);
        let slots = all.into_iter().filter(|slot| slot.caller == Some(context.process)).collect_vec();
        let (used, mut cases) =
            (self.out.cell(context, &format!("slot of {}", context.title), Kind::Control), Vec::new());
        let call = call.map(|call| Call { next: self.out.shared(context, call.next), ..call });
        for (at, slot) in slots.iter().enumerate() {
            let logged = self.transfer(
                context,
                Route::Put { slot: slot.status, to: provider.0 },
                message.operation.to_string(),
                Some(content),
            );
            let mut ops = vec![
                logged,
                Op::Copy(slot.request, Source::Node(content)),
                Op::Set(slot.status, Term::word(status::SENT)),
            ];
            if let Some(call) = &call {
                ops.push(Op::Set(used, Term::count(at)));
                self.await_process(call, provider, slot, used.read().is(Term::count(at)), Op::clear(used));
            }
            cases.push((slot.status.is_unset(), ops));
        }
        let repeats = self.environment.callers(provider, &message.operation).any(|caller| caller.1.repeats);
        let things = format!("`{}` messages of one `invoke` on their way", message.operation);
        Op::first_of(
            cases,
            if repeats { self.out.exceed("BUFFER", self.environment.settings.buffer, &things) } else { Vec::new() },
        )
    }

    fn await_process(&mut self, call: &Call<'a, '_>, provider: End<'a>, slot: &Slot, is_own: Term, release: Op) {
        let (route, done) =
            (|| Route::Take { slot: slot.status }, vec![release, Op::clear(slot.status), Op::clear(slot.answer)]);
        self.take_answer(
            call,
            is_own.clone().and(slot.status.holds(status::ANSWERED)),
            route(),
            Source::Node(slot.answer),
            done.clone(),
        );
        let sites = self.environment.sites(provider, &call.invoke.message.operation).iter();
        for name in sites.filter_map(|site| if let Use::Reply { fault } = site.role { fault } else { None }).unique() {
            let declared =
                call.operation.and_then(|operation| operation.faults.iter().find(|it| it.name.local == name.local));
            let fault =
                Fault { name: name.clone(), data: Some(message_type(declared.and_then(|it| it.message.as_ref()))) };
            self.take_fault(
                call,
                is_own.clone().and(slot.status.holds(&name.local)),
                route(),
                fault,
                Source::Node(slot.answer),
                done.clone(),
            );
        }
        // The status stays, since no `reply` has answered the request.
        let has_failed =
            slot.status.holds(status::OPEN).and(self.out.symbols.taker_is(slot, |it| it.end.holds("faulted")));
        let (fault, name) =
            (self.named_fault(call, "remoteFault", Vec::new()), self.out.symbols.instances[provider.0].name.clone());
        self.take_fault(
            call,
            is_own.and(has_failed),
            Route::FromPartner(name),
            fault,
            Source::Nothing,
            done[..1].to_vec(),
        );
    }

    fn answer_type(&mut self, call: &Call) -> Option<VariableType> {
        let declared = message_type(call.operation.and_then(|operation| operation.output.as_ref()));
        message::content_type(call.context, declared.as_ref(), call.invoke.output_variable.as_ref())
    }

    fn take_answer(&mut self, call: &Call, guard: Term, route: Route, answer: Source, done: Vec<Op>) {
        let Call { context, invoke, point, .. } = call;
        let (ty, is_open) = (self.answer_type(call), matches!(answer, Source::Outside(_, None)));
        // What the request has initiated, the answer must agree with.
        let for_answer = |it: &Correlation| match it.pattern {
            Some(Pattern::Response) => Some(it.clone()),
            Some(Pattern::RequestResponse) => Some(Correlation { initiate: Initiate::No, ..it.clone() }),
            _ => None,
        };
        let correlations = invoke.message.correlations.iter().filter_map(for_answer).collect_vec();
        let (content, store) = message::store_message(
            self.out,
            context,
            (invoke.output_variable.as_ref(), &invoke.from_parts),
            ty.as_ref(),
            answer,
        );
        let (checks, initiate) = correlation::correlate(
            self.out,
            context,
            &correlations.iter().collect_vec(),
            ty.as_ref(),
            content.node,
            is_open,
        );
        let name = format!("{} gets its answer", context.title);
        let mut ops = vec![
            self.out.scene(context, &name),
            self.out.event(context, EventKind::Received, &invoke.message.operation),
        ];
        ops.extend(store);
        ops.push(self.transfer(context, route, format!("answer to {}", invoke.message.operation), Some(content.node)));
        ops.extend(done);
        ops.extend(self.faults.checked_with_undo(
            self.out,
            context,
            checks,
            &content.finish.clone(),
            [initiate, content.finish, call.next.clone()].concat(),
        ));
        self.out.step(context, point, &name, guard, ops);
    }

    fn take_fault(&mut self, call: &Call, guard: Term, route: Route, fault: Fault, data: Source, done: Vec<Op>) {
        let (context, name) = (call.context, format!("{} gets the fault {}", call.context.title, fault.name));
        let logged =
            vec![self.out.scene(context, &name), self.transfer(context, route, format!("fault {}", fault.name), None)];
        let ops = [logged, self.faults.raise(self.out, context, fault, data), done].concat();
        self.out.step(context, &call.point, &name, guard, ops);
    }
}
