//! End events and intermediate throw events, with what they set off.

use itertools::Itertools;

use super::builder::{Builder, Verb};
use super::catching::Cause;
use super::fragment::{Fragment, chain};
use super::notes::{Incident, Lifecycle, Status};
use super::tokens::Own;
use crate::frontend::bpmn::events::{catcher, copies};
use crate::frontend::bpmn::model::{Detail, EventType, Kind, Trigger};
use crate::frontend::bpmn::platform::Uncaught;
use crate::ir::{Expr, Op, Stmt};

impl Builder<'_> {
    pub fn throw(&mut self, at: usize) {
        let (tokens, node) = (self.tokens, &self.model.nodes[at]);
        let count = tokens.variable(at, Own::Times).map(|it| {
            Stmt::when(node.origin, Expr::variable(it).with(Op::Lt, 2), vec![Stmt::add(node.origin, it, [], 1)])
        });
        let (listening, mut late) = self.broadcast(at);
        for trigger in &node.triggers {
            match trigger.event_type {
                EventType::Terminate => late.extend(self.terminate(at, trigger)),
                EventType::Error | EventType::Escalation | EventType::Cancel => {
                    late.extend(self.propagate(at, trigger))
                }
                _ => {}
            }
        }
        let firing = self.write_results(at, 0).then(self.send(at)).and(count);
        let (calls, is_done) =
            match node.triggers.iter().any(|it| matches!(it.event_type, EventType::Compensate | EventType::Cancel)) {
                true => self.compensate(at),
                false => (Fragment::doing([]), Expr::TRUE),
            };
        if !tokens.takes_time(at) {
            let whole =
                chain(chain(vec![listening], &self.entries(at)), &[firing.then(calls).then(self.leave(at)).and(late)]);
            self.add(at, Verb::Whole, whole);
            return;
        }
        let stop = node.trigger(EventType::Cancel).map(|_| self.clear(node.scope, node.origin)).unwrap_or_default();
        let start = Fragment::doing(stop).then(self.set_active(at)).then(self.note(at, Lifecycle::Starts)).then(calls);
        self.add(at, Verb::Starts, chain(self.entries(at), &[start]));
        let end = Fragment::given(tokens.is_active(at).and(is_done)).and(tokens.set(
            at,
            Own::Active,
            Expr::FALSE,
            node.origin,
        ));
        self.add(at, Verb::Completes, vec![listening.then(end).then(firing).then(self.leave(at)).and(late)]);
    }

    fn terminate(&self, at: usize, trigger: &Trigger) -> Vec<Stmt> {
        let (model, node) = (self.model, &self.model.nodes[at]);
        let handler = model
            .owner_of(at)
            .filter(|&it| model.nodes[it].is_event_handler() && model.platform_of(at).terminates_parent);
        let outermost = model.enclosing(at).last().filter(|_| trigger.detail == Detail::TerminatesAll);
        let scope = model.nodes[outermost.or(handler).unwrap_or(at)].scope;
        let is_whole = model.scopes[scope].owner.is_none();
        [
            self.clear(scope, node.origin),
            if is_whole { self.note(at, Lifecycle::Terminates).effect } else { Vec::new() },
        ]
        .concat()
    }

    /// Notes how many tokens wait for a node's signals before its step, and gives what delivers one to each.
    fn broadcast(&mut self, at: usize) -> (Fragment, Vec<Stmt>) {
        let (model, tokens, origin) = (self.model, self.tokens, self.model.nodes[at].origin);
        let (mut before, mut deliveries) = (Vec::new(), Vec::new());
        let is_signal =
            |listener: usize, position: usize| model.nodes[listener].triggers[position].event_type == EventType::Signal;
        let all =
            self.analysis.throwers.iter().enumerate().filter(|_| model.nodes[at].trigger(EventType::Signal).is_some());
        let heard = all.flat_map(|(listener, throwers)| {
            throwers.iter().filter(move |it| it.0 == at && is_signal(listener, it.1)).map(move |it| (listener, it.1))
        });
        let heard = heard
            .filter(|it| copies(model, it.0)[0] == it.0)
            .unique_by(|it| (it.0, model.nodes[it.0].needs_all_triggers.then_some(it.1)));
        for (listener, position) in heard {
            let node = &model.nodes[listener];
            let waiting = match (&node.kind, model.handler_of(listener)) {
                (Kind::Catch, _) if !node.needs_all_triggers && !node.instantiates => {
                    let gateways =
                        node.incoming.iter().filter_map(|&flow| self.event_gateway_before(flow)).collect_vec();
                    let flows = node.incoming.iter().chain(gateways.iter().flat_map(|&it| &model.nodes[it].incoming));
                    let starts = gateways.iter().filter(|&&it| model.nodes[it].instantiates).map(|_| Expr::Int(1));
                    Expr::sum(flows.map(|&flow| Expr::variable(tokens.flows[flow])).chain(starts))
                }
                (_, Some(handler)) => {
                    let scope = model.nodes[handler].scope;
                    Expr::ite(tokens.busy[scope].clone().and(!self.is_interrupted(scope)), Expr::Int(1), Expr::Int(0))
                }
                (Kind::Start { .. }, _) if model.owner_of(listener).is_none() => Expr::Int(1),
                _ => Expr::ite(self.is_waiting(listener), Expr::Int(1), Expr::Int(0)),
            };
            let (most, local) = (
                self.system.range(&waiting).high.min(self.settings.tokens),
                self.system.local_for("waiting", &waiting),
            );
            before.push(Stmt::set(origin, local, waiting));
            let delivery = match tokens.set(listener, Own::Seen(position), Expr::TRUE, origin) {
                Some(seen) => vec![seen],
                None => self
                    .deliver(listener, if model.handler_of(listener).is_some() { Cause::Inside } else { Cause::Throw }),
            };
            deliveries.extend(
                (0..most)
                    .flat_map(|done| Stmt::if_any(origin, Expr::Local(local).with(Op::Gt, done), delivery.clone())),
            );
        }
        (Fragment::doing(before), deliveries)
    }

    /// The catcher fires if it is waiting now. If it starts an instance and none is free, the bound is reached.
    fn deliver(&mut self, catcher: usize, cause: Cause) -> Vec<Stmt> {
        let (model, node) = (self.model, &self.model.nodes[catcher]);
        let none_free = match (&node.kind, model.owner_of(catcher)) {
            (Kind::Start { .. }, None) => vec![self.overflow(catcher)],
            (Kind::Start { interrupts: false }, Some(handler)) => Stmt::if_any(
                node.origin,
                !self.is_interrupted(model.nodes[handler].scope),
                vec![self.overflow(catcher)],
            ),
            _ => Vec::new(),
        };
        let ways = copies(model, catcher)
            .into_iter()
            .flat_map(|copy| self.firings(copy, cause, Fragment::doing([])))
            .collect_vec();
        ways.into_iter().rfold(none_free, |rest, way| vec![Stmt::branch(node.origin, way.guard, way.effect, rest)])
    }

    /// An uncaught escalation has no effect.
    pub fn propagate(&mut self, at: usize, thrown: &Trigger) -> Vec<Stmt> {
        let (model, node) = (self.model, &self.model.nodes[at]);
        if let Some(catcher) = catcher(model, at, thrown) {
            // A call gives its variables back also when it ends in an error.
            let level = model.nodes[catcher].host().or(model.handler_of(catcher)).map(|it| model.nodes[it].scope);
            let left =
                model.enclosing(at).tuple_windows().take_while(|&(inner, _)| Some(model.nodes[inner].scope) != level);
            let calls = left
                .filter(|it| thrown.event_type == EventType::Error && model.nodes[it.1].call().is_some())
                .collect_vec();
            let body = |(inner, call): (usize, usize)| {
                model.nodes[call].bodies().iter().position(|&it| it == model.nodes[inner].scope).unwrap_or(0)
            };
            let returned = calls.into_iter().flat_map(|it| self.write_results(it.1, body(it)).effect).collect_vec();
            return [returned, self.deliver(catcher, Cause::Inside)].concat();
        }
        let (pool, outermost) = (&model.pools[model.pool_of(at)], model.enclosing(at).last().unwrap_or(at));
        let end_process = self.clear(model.nodes[outermost].scope, node.origin);
        match (thrown.event_type, model.platform_of(at).uncaught_error) {
            (EventType::Cancel, _) => self.clear(node.scope, node.origin),
            (EventType::Escalation, _) => Vec::new(),
            _ if pool.is_called || pool.caught_outside.contains(&thrown.subject) => end_process,
            (_, Uncaught::EndsProcess) => {
                [self.incident(at, Incident::Uncaught, Status::AfterError), end_process].concat()
            }
            (_, Uncaught::EndsToken) => self.incident(at, Incident::Uncaught, Status::AfterError),
            (_, Uncaught::Halts) => self.incident(at, Incident::Uncaught, Status::Halted),
        }
    }
}
