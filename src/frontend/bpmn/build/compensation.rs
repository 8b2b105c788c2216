//! Compensation. Each completion of an activity is counted, and becomes a token in front of its handler.

use itertools::Itertools;

use super::builder::Builder;
use super::fragment::Fragment;
use super::notes::Assumption;
use super::tokens::Own;
use crate::frontend::bpmn::graph::downstream;
use crate::frontend::bpmn::model::{Definitions, EventType};
use crate::frontend::bpmn::platform::Order;
use crate::ir::{Expr, Op, Stmt};

/// An activity with the flow into its handler, and the sub-processes around it that must have completed.
struct Target {
    activity: usize,
    flow: usize,
    within: Vec<usize>,
}

fn flow_of(model: &Definitions, node: usize) -> Option<usize> {
    model.nodes[node].activity()?.compensation
}

/// Whether `later` follows `earlier`, and they are not in one loop.
fn follows(model: &Definitions, later: usize, earlier: usize) -> bool {
    let mut pairs = model.enclosing(later).cartesian_product(model.enclosing(earlier));
    let siblings = pairs.find(|&(a, b)| model.nodes[a].scope == model.nodes[b].scope);
    siblings.is_some_and(|(a, b)| downstream(model, [b]).contains(&a) && !downstream(model, [a]).contains(&b))
}

impl Builder<'_> {
    pub fn count_completion(&self, at: usize) -> Option<Stmt> {
        let (completed, origin) = (self.tokens.variable(at, Own::Completed)?, self.model.nodes[at].origin);
        let has_room = Expr::variable(completed).with(Op::Lt, self.system[self.system[completed].ty].high);
        Some(Stmt::branch(
            origin,
            has_room,
            vec![Stmt::add(origin, completed, [], 1)],
            vec![self.assumed(at, Assumption::Dropped)],
        ))
    }

    /// From an event sub-process, compensation reaches its own activities and those of the scope around it.
    fn targets(&self, event: usize) -> Vec<Target> {
        let (model, node) = (self.model, &self.model.nodes[event]);
        let subject = node.trigger(EventType::Compensate).map_or("", |it| &it.subject);
        let around = model
            .owner_of(event)
            .filter(|&owner| model.nodes[owner].is_event_handler())
            .map(|owner| model.nodes[owner].scope);
        let candidates = [node.scope].into_iter().chain(around).flat_map(|scope| &model.scopes[scope].nodes).copied();
        let named = candidates
            .filter(|&it| (subject.is_empty() || model.nodes[it].id == subject) && !model.nodes[it].is_event_handler());
        let (mut pending, mut found) = (named.map(|it| (it, Vec::new())).collect_vec(), Vec::new());
        while let Some((activity, mut within)) = pending.pop() {
            let own = &model.nodes[activity];
            match flow_of(model, activity) {
                Some(flow) => found.push(Target { activity, flow, within }),
                None if own.call().is_some() && !model.platform_of(activity).compensation.enters_calls => {}
                None => {
                    within.push(activity);
                    pending.extend(
                        own.bodies().iter().flat_map(|&body| &model.scopes[body].nodes).map(|&it| (it, within.clone())),
                    );
                }
            }
        }
        found
    }

    /// Calls the handlers, and gives when they are all done.
    pub fn compensate(&self, event: usize) -> (Fragment, Expr) {
        let (model, tokens, origin) = (self.model, self.tokens, self.model.nodes[event].origin);
        let (mut calls, mut is_done) = (Vec::new(), Vec::new());
        for Target { activity, flow, within } in self.targets(event) {
            let repeats = model.nodes[activity].repetition().map(|_| activity);
            let has_ended = Expr::all(within.into_iter().chain(repeats).map(|it| !tokens.is_active(it)));
            let due = Expr::binary(Op::Add, Expr::variable(tokens.flows[flow]), tokens.count(activity, Own::Completed));
            let call = Fragment::doing([Stmt::assign(origin, tokens.flows[flow], [], due)]).and(tokens.set(
                activity,
                Own::Completed,
                Expr::Int(0),
                origin,
            ));
            calls.extend(Stmt::if_any(origin, has_ended, call.effect));
            is_done.extend([!tokens.has_token(flow), !tokens.is_active(model.flows[flow].to)]);
        }
        (Fragment::doing(calls), Expr::all(is_done))
    }

    /// A token on a flow into a handler waits for the handlers of later activities. Any other need not wait.
    pub fn is_due(&self, flow: usize) -> Expr {
        let (model, tokens) = (self.model, self.tokens);
        if model.flows[flow].from.is_some() {
            return Expr::TRUE;
        }
        let undone = (0..model.nodes.len()).filter_map(|node| Some((node, flow_of(model, node)?))).collect_vec();
        let Some(&(own, _)) = undone.iter().find(|it| it.1 == flow) else { return Expr::TRUE };
        let order = model.platform_of(own).compensation.order;
        let later = undone.iter().filter(|it| order != Order::Any && follows(model, it.0, own));
        Expr::all(later.map(|&(_, flow)| {
            let handler = model.flows[flow].to;
            let is_awaited =
                order == Order::Reverse || model.nodes[handler].activity().is_some_and(|it| it.is_synchronous);
            !tokens.has_token(flow).or(Expr::Bool(is_awaited).and(tokens.is_active(handler)))
        }))
    }
}
