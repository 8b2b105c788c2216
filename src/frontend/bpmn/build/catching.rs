//! Events that wait: start events, boundary events and intermediate catch events.

use itertools::Itertools;

use super::builder::{Builder, Verb};
use super::fragment::{Fragment, chain};
use super::notes::Lifecycle;
use super::tokens::{Own, firings};
use crate::frontend::bpmn::data::Truth;
use crate::frontend::bpmn::events::copies;
use crate::frontend::bpmn::model::{EventType, Kind};
use crate::ir::{Expr, Op, Stmt};

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// It is counted, since how often it comes is an assumption.
    Environment,
    /// One of the model's own messages, which can wait.
    Message,
    /// A signal or an escalation, which cannot.
    Throw,
    /// An error or an escalation from within the catcher's scope, which may hold no other token.
    Inside,
}

impl Builder<'_> {
    /// An event fires by itself unless something in the model throws what it waits for.
    pub fn catch(&mut self, at: usize) {
        let (model, tokens, node) = (self.model, self.tokens, &self.model.nodes[at]);
        let is_root = matches!(node.kind, Kind::Start { .. }) && model.owner_of(at).is_none();
        if is_root && node.triggers.is_empty() && model.pools[model.pool_of(at)].starts_by_trigger {
            return;
        }
        let causes = self.causes(at);
        if node.needs_all_triggers {
            let is_waiting = self.is_waiting(at);
            for (trigger, _, cause) in causes {
                let comes = Fragment::given(is_waiting.clone().and(!tokens.is(at, Own::Seen(trigger)))).then(cause);
                self.add(
                    at,
                    Verb::IsTriggered,
                    vec![comes.and(tokens.set(at, Own::Seen(trigger), Expr::TRUE, node.origin))],
                );
            }
            let all = Expr::all((0..node.triggers.len()).map(|trigger| tokens.is(at, Own::Seen(trigger))));
            let all = Fragment::new(all, tokens.zero(at, &|own| matches!(own, Own::Seen(_)), node.origin));
            let firings = self.firings(at, Cause::Environment, all);
            self.add(at, Verb::Whole, firings);
            return;
        }
        let firings = causes.into_iter().flat_map(|(_, cause, fragment)| self.firings(at, cause, fragment)).collect();
        self.add(at, Verb::Whole, firings);
        self.refuse_further_instance(at);
    }

    /// The triggers that are not thrown to it, each with its position.
    fn causes(&self, at: usize) -> Vec<(usize, Cause, Fragment)> {
        let (node, mut causes) = (&self.model.nodes[at], Vec::new());
        let position = node.triggers.iter().position(|it| it.event_type == EventType::Message).unwrap_or(0);
        for (flow, message) in node.receives.iter().zip(self.receive(at)) {
            causes.push((
                position,
                if self.tokens.messages.contains_key(flow) { Cause::Message } else { Cause::Environment },
                message,
            ));
        }
        let open = node.triggers.iter().enumerate().filter_map(|(position, trigger)| {
            let is_thrown = self.analysis.throwers[at].iter().any(|it| it.1 == position);
            let fragment = match (trigger.event_type, &self.analysis.variables.uses[at].condition) {
                (EventType::Message, _) if !node.receives.is_empty() => return None,
                (EventType::Compensate, _) => return None,
                (EventType::Timer, _) => Fragment::given(!self.is_overtaken(at)),
                (EventType::Conditional, Some(tree)) => self.condition(at, tree, &Truth::may_hold),
                _ => Fragment::given(Expr::Bool(!is_thrown)),
            };
            (fragment.guard != Expr::FALSE).then_some((position, Cause::Environment, fragment))
        });
        causes.extend(
            open.unique_by(|it| (node.needs_all_triggers.then_some(it.0), it.2.guard.clone(), it.2.test.clone())),
        );
        if node.triggers.is_empty() && node.receives.is_empty() {
            causes.push((0, Cause::Environment, Fragment::doing([])));
        }
        causes
    }

    pub fn is_waiting(&self, at: usize) -> Expr {
        Expr::any(self.arrivals(at, Cause::Throw).into_iter().map(|it| it.guard))
    }

    /// A message waits for a free instance. Where that makes a difference, the bound on instances is reached.
    fn refuse_further_instance(&mut self, at: usize) {
        let (model, tokens, all) = (self.model, self.tokens, copies(self.model, at));
        let restarts =
            model.owner_of(at).is_none() || model.handler_of(at).is_some() && model.nodes[at].is_non_interrupting();
        if all[0] != at || !restarts || !matches!(model.nodes[at].kind, Kind::Start { .. }) {
            return;
        }
        let is_observed = |&start: &usize| {
            Expr::any(self.observed_places(model.nodes[start].scope).into_iter().map(|it| tokens.is_held(it)))
        };
        let guard = self.has_message(at).and(Expr::all(all.iter().map(is_observed)));
        // How often the environment has it asked for is an assumption, and the message then waits.
        let mut senders = model.nodes[at].receives.iter().flat_map(|&flow| &model.messages[flow].senders);
        if guard != Expr::FALSE && !senders.any(|sender| self.analysis.endless.nodes.contains(sender)) {
            let overflow = Fragment::new(guard, vec![self.overflow(at)]);
            self.add(at, Verb::Overflows, vec![overflow]);
        }
    }

    /// The ways in which an event fires once its trigger is there.
    pub fn firings(&mut self, at: usize, cause: Cause, trigger: Fragment) -> Vec<Fragment> {
        let arrivals = chain(self.arrivals(at, cause), &[trigger]);
        if let Some(handler) = self.model.handler_of(at) {
            self.log.starts[handler] = vec![self.tokens.is_active(handler)];
        }
        let inputs = self.model.handler_of(at).map_or(Fragment::doing([]), |handler| self.write_inputs(handler, 0));
        chain(arrivals, &[inputs.then(self.write_results(at, 0)).then(self.send(at)).then(self.leave(at))])
    }

    /// What happens up to the moment at which the event holds the token.
    pub fn arrivals(&self, at: usize, cause: Cause) -> Vec<Fragment> {
        let (model, tokens, node) = (self.model, self.tokens, &self.model.nodes[at]);
        let counted = match tokens.variable(at, Own::Times).filter(|_| cause == Cause::Environment) {
            Some(times) => Fragment::new(
                Expr::variable(times).with(Op::Lt, firings(node, self.settings)),
                vec![Stmt::add(node.origin, times, [], 1)],
            ),
            None => Fragment::doing([]),
        };
        match (&node.kind, model.owner_of(at)) {
            (&Kind::Boundary { host: Some(host), interrupts }, _) => {
                let mut is_waiting = tokens.is_active(host);
                if matches!(cause, Cause::Environment | Cause::Message) {
                    let has_ended = tokens
                        .variable(host, Own::Total)
                        .map(|it| Expr::variable(it).equals(tokens.count(host, Own::Runs)));
                    is_waiting = Expr::all([is_waiting, !tokens.is(host, Own::Testing), !Expr::any(has_ended)]);
                    is_waiting = is_waiting.and(if interrupts { Expr::TRUE } else { self.has_room(&node.outgoing) });
                }
                vec![
                    Fragment::new(is_waiting, if interrupts { self.interrupt(host, node.origin) } else { Vec::new() })
                        .then(counted),
                ]
            }
            (Kind::Start { .. }, None) => vec![self.instantiate(model.pool_of(at), cause != Cause::Environment)],
            (&Kind::Start { interrupts }, Some(handler)) if model.nodes[handler].is_event_handler() => {
                let scope = model.nodes[handler].scope;
                let earlier =
                    copies(model, at).into_iter().take_while(|&it| it != at).filter_map(|it| model.owner_of(it));
                let is_waiting =
                    [tokens.busy[scope].clone().or(Expr::Bool(cause == Cause::Inside)), !self.is_interrupted(scope)];
                let is_next = Expr::all(is_waiting.into_iter().chain(earlier.map(|it| tokens.is_active(it))));
                let start =
                    Fragment::new(is_next, if interrupts { self.clear(scope, node.origin) } else { Vec::new() });
                vec![start.then(counted).then(self.set_active(handler)).then(self.note(handler, Lifecycle::Starts))]
            }
            (Kind::Catch, _) => self.entries(at),
            _ => Vec::new(),
        }
    }

    /// An interrupting event sub-process has taken the scope over.
    pub fn is_interrupted(&self, scope: usize) -> Expr {
        let model = self.model;
        let interrupts =
            |&handler: &usize| model.handler_starts(handler).any(|start| !model.nodes[start].is_non_interrupting());
        Expr::any(model.event_handlers(scope).filter(interrupts).map(|handler| self.tokens.is_active(handler)))
    }
}
