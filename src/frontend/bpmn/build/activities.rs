//! Tasks and sub-processes: how a run of one begins and ends.

use itertools::Itertools;

use super::builder::{Builder, Verb};
use super::fragment::{Fragment, chain};
use super::notes::{Assumption, Incident, Lifecycle, Status};
use super::tokens::Own;
use crate::frontend::bpmn::data::{Tree, Truth};
use crate::frontend::bpmn::events::catcher;
use crate::frontend::bpmn::graph::{Place, downstream};
use crate::frontend::bpmn::model::{Activity, AdHoc, Trigger};
use crate::frontend::bpmn::variables::Occasion;
use crate::ir::{Expr, Stmt};

/// In which of its two steps an activity takes and sends its messages.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub receives_at_start: bool,
    sends_at_start: bool,
}

impl Builder<'_> {
    pub fn activity(&mut self, at: usize, activity: &Activity) {
        let (node, tokens) = (&self.model.nodes[at], self.tokens);
        let entries = match activity.quantities.0 {
            2.. if !node.incoming.is_empty() => vec![self.take_any(&node.incoming, activity.quantities.0)],
            _ => self.entries(at),
        };
        self.raise_errors(at, &entries);
        if !tokens.takes_time(at) {
            let run = chain(chain(entries, &[self.note(at, Lifecycle::Starts)]), &self.receive(at));
            let whole = self
                .complete(at, 0, run, true)
                .into_iter()
                .map(|it| it.and(self.count_completion(at)).then(self.pass_on(at)));
            return self.add_starts(at, Verb::Whole, whole.collect());
        }
        // After an event-based gateway the message is received at the start, as it decides the gateway. Otherwise it is
        // received at the end, so that it can be the answer to what the activity sends.
        let follows_event_gateway =
            node.instantiates || node.incoming.iter().any(|&flow| self.event_gateway_before(flow).is_some());
        let receives_at_start = follows_event_gateway && activity.repetition.is_none();
        let is_answered = !node.sends.is_empty() && !node.receives.is_empty() && !activity.receives_first;
        let can_be_cut_off =
            !activity.bodies.is_empty() || !node.boundaries.is_empty() || activity.repetition.is_some();
        let sends_at_start = (is_answered || can_be_cut_off) && (receives_at_start || !activity.receives_first);
        let exchange = Exchange { receives_at_start, sends_at_start };
        if is_answered && !follows_event_gateway {
            self.reader.abstracted(
                node.origin,
                format!("{} sends when it starts, and receives before it completes", node.title()),
            );
        }
        self.refuse_second_token(at);
        activity.ad_hoc.iter().for_each(|ad_hoc| self.ad_hoc(at, ad_hoc));
        if let Some(repetition) = &activity.repetition {
            return self.repeated(at, repetition, entries, exchange);
        }
        let entries = if receives_at_start { chain(entries, &self.receive(at)) } else { entries };
        let starts = chain(chain(entries, &[self.set_active(at)]), &self.begin_run(at, 0, exchange));
        self.add_starts(at, Verb::Starts, starts);
        let stop = match tokens.variable(at, Own::Executions) {
            Some(running) => vec![Stmt::add(node.origin, running, [], -1)],
            None => tokens.reset(self.model, at, node.origin),
        };
        let ends = self.end_run(at, 0, tokens.is_active(at), exchange);
        self.add(
            at,
            Verb::Completes,
            chain(ends, &[Fragment::doing(stop).and(self.count_completion(at)).then(self.pass_on(at))]),
        );
    }

    pub fn add_starts(&mut self, node: usize, verb: Verb, parts: Vec<Fragment>) {
        let actions = self.add(node, verb, parts);
        self.log.starts[node].extend(actions.into_iter().map(Expr::Enabled));
    }

    /// A second token would start a second instance. It may as well wait, unless that can be told.
    fn refuse_second_token(&mut self, at: usize) {
        let (model, tokens) = (self.model, self.tokens);
        if model.with_contents([at]).into_iter().any(|node| self.is_observed(node)) {
            let drawn = model.nodes[at].incoming.iter().filter(|&&flow| model.flows[flow].from.is_some());
            let guard = tokens.is(at, Own::Active).and(Expr::any(drawn.map(|&flow| tokens.has_token(flow))));
            if guard != Expr::FALSE && self.may_get_two_tokens(at) {
                let overflow = Fragment::new(guard, vec![self.overflow(at)]);
                self.add(at, Verb::Overflows, vec![overflow]);
            }
        }
    }

    fn may_get_two_tokens(&self, at: usize) -> bool {
        let scope = &self.model.scopes[self.model.nodes[at].scope];
        scope.initial_flows.len() > 1
            || scope.nodes.iter().any(|&it| self.model.nodes[it].forks() || self.model.nodes[it].is_non_interrupting())
    }

    /// A call that is not followed may end in any error that its process throws.
    fn raise_errors(&mut self, at: usize, entries: &[Fragment]) {
        let node = &self.model.nodes[at];
        for error in node.call().iter().flat_map(|call| &call.raises).map(|code| Trigger::error(code)) {
            if catcher(self.model, at, &error).is_none_or(|it| !node.boundaries.contains(&it)) {
                let raised = self
                    .note(at, Lifecycle::Starts)
                    .and([self.assumed(at, Assumption::Raised)])
                    .and(self.propagate(at, &error));
                self.add(at, Verb::Fails, chain(entries.to_vec(), &[raised]));
            }
        }
    }

    /// The body, if there is one, starts at one of its start events once any message for it is there, or wherever no
    /// flow leads.
    pub fn begin_run(&mut self, at: usize, body: usize, exchange: Exchange) -> Vec<Fragment> {
        let (model, node) = (self.model, &self.model.nodes[at]);
        let begun = self.note(at, Lifecycle::Starts).then(self.write_inputs(at, body));
        let sent = if exchange.sends_at_start { self.send(at) } else { Fragment::doing([]) };
        let Some(&scope) = node.bodies().get(body) else { return vec![begun.then(sent)] };
        let begun = begun.and(self.tokens.set(at, Own::Instance(scope), Expr::TRUE, node.origin));
        let enter = |start: usize| {
            let message = if body == 0 { self.receive(start) } else { vec![Fragment::doing([])] };
            chain(message, &[self.write_results(start, 0).at_once().then(self.send(start)).then(self.leave(start))])
        };
        let mut ways = model.entrances(scope).into_iter().flat_map(enter).collect_vec();
        if ways.is_empty() {
            ways.push(Fragment::doing(self.put(if node.ad_hoc().is_some() {
                &[]
            } else {
                &model.scopes[scope].initial_flows
            })));
        }
        chain(chain(vec![begun], &ways), &[sent])
    }

    pub fn end_run(&mut self, at: usize, body: usize, is_running: Expr, exchange: Exchange) -> Vec<Fragment> {
        let (model, tokens, node) = (self.model, self.tokens, &self.model.nodes[at]);
        let (scope, mut ready) = (node.bodies().get(body).copied(), Fragment::given(is_running));
        if let Some(scope) = scope {
            let is_done = match node.ad_hoc() {
                Some(ad_hoc) => self.ad_hoc_end(at, scope, ad_hoc),
                None => Fragment::given(!tokens.busy[scope].clone()),
            };
            ready = ready.then(is_done).and(tokens.forget(model, scope, node.origin));
        }
        let ready = if exchange.receives_at_start { vec![ready] } else { chain(vec![ready], &self.receive(at)) };
        let ended = self.complete(at, body, ready, !exchange.sends_at_start);
        chain(ended, &[Fragment::doing(self.reset_variables(Some(at), scope, node.origin))])
    }

    /// What every completion does, unless the activity's decision fails.
    fn complete(&mut self, at: usize, body: usize, mut ready: Vec<Fragment>, sends: bool) -> Vec<Fragment> {
        if let Some(failure) = &self.analysis.variables.uses[at].failure {
            let guard = Expr::any(ready.iter().map(|it| it.guard.clone()));
            let stop = Fragment::given(guard).then(self.test(failure, &|fails| *fails)).and(self.incident(
                at,
                Incident::HitPolicy,
                Status::Halted,
            ));
            self.add_starts(at, Verb::Fails, vec![stop]);
            ready = chain(ready, &[self.test(failure, &|fails| !fails)]);
        }
        let (written, sent) = (self.write_results(at, body), if sends { self.send(at) } else { Fragment::doing([]) });
        chain(ready, &[written.then(sent).then(self.note(at, Lifecycle::Completes))])
    }

    /// Each of its activities that no flow leads to may be picked, as often as it has ended.
    fn ad_hoc(&mut self, at: usize, ad_hoc: &AdHoc) {
        let (model, tokens, node) = (self.model, self.tokens, &self.model.nodes[at]);
        for &scope in node.bodies() {
            let is_open = tokens.is_active(at).and(!tokens.is(at, Own::Settling)).and(!tokens.is(at, Own::Testing));
            for &flow in &model.scopes[scope].initial_flows {
                let after = downstream(model, [model.flows[flow].to]).into_iter();
                let places = after.flat_map(|it| {
                    model.nodes[it].incoming.iter().map(|&flow| Place::Flow(flow)).chain([Place::Node(it)])
                });
                let is_busy = if ad_hoc.is_sequential {
                    tokens.busy[scope].clone()
                } else {
                    Expr::any(places.map(|it| tokens.is_held(it)))
                };
                let picked = Fragment::new(is_open.clone().and(!is_busy), self.put(&[flow]));
                self.add(model.flows[flow].to, Verb::IsPicked, vec![picked]);
            }
        }
        let goes_on = Fragment::given(tokens.is(at, Own::Settling)).then(self.completion(at, &|it| *it != Truth::True));
        let reopened =
            [Occasion::Run(at), Occasion::Repeat(at)].into_iter().flat_map(|it| self.reopen(it, node.origin));
        let goes_on = goes_on.and(tokens.set(at, Own::Settling, Expr::FALSE, node.origin)).and(reopened);
        self.add(at, Verb::GoesOn, vec![goes_on]);
    }

    fn completion(&self, at: usize, test: &dyn Fn(&Truth) -> bool) -> Fragment {
        let own =
            self.analysis.variables.uses[at].condition.as_ref().filter(|_| self.model.nodes[at].repetition().is_none());
        self.condition(at, own.unwrap_or(&Tree::Leaf(Truth::Unknown)), test).and(self.assume_unknown(at, own))
    }

    fn ad_hoc_end(&self, at: usize, scope: usize, ad_hoc: &AdHoc) -> Fragment {
        let (tokens, origin) = (self.tokens, self.model.nodes[at].origin);
        let holds = Fragment::given(tokens.is(at, Own::Settling)).then(self.completion(at, &Truth::may_hold));
        let rest = match ad_hoc.cancels_remaining && ad_hoc.completion.is_some() {
            true => Fragment::doing(self.clear(scope, origin)),
            false => Fragment::given(!tokens.busy[scope].clone()),
        };
        holds.then(rest).and(tokens.set(at, Own::Settling, Expr::FALSE, origin))
    }
}
