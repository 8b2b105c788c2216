//! Sending and receiving. A message waits on its flow, unless the platform loses it.

use itertools::Itertools;

use super::builder::Builder;
use super::fragment::Fragment;
use super::notes::{Assumption, Incident, Lifecycle, Noted, Status};
use crate::frontend::bpmn::model::{EventType, Gateway, Kind, Node};
use crate::graph::reachable;
use crate::ir::{Expr, Op, Stmt};

impl Builder<'_> {
    pub fn send(&mut self, node: usize) -> Fragment {
        let (origin, mut effect) = (self.model.nodes[node].origin, Vec::new());
        for &flow in &self.model.nodes[node].sends {
            let sent = self.notes.write(origin, Noted::Lifecycle(Lifecycle::Sends, flow));
            let Some(&waiting) = self.tokens.messages.get(&flow) else {
                effect.push(sent);
                continue;
            };
            let mut delivery = vec![Stmt::add(origin, waiting, [], 1)];
            if self.analysis.endless.nodes.contains(&node) {
                let has_room = Expr::variable(waiting).with(Op::Lt, self.settings.tokens);
                delivery =
                    vec![Stmt::branch(origin, has_room, delivery, vec![self.assumed(node, Assumption::Dropped)])];
            }
            let is_kept =
                Expr::any(self.model.messages[flow].receivers.iter().map(|&receiver| self.keeps(receiver, node)));
            if is_kept != Expr::TRUE {
                delivery = vec![Stmt::branch(
                    origin,
                    is_kept,
                    delivery,
                    self.incident(node, Incident::LostMessage, Status::Halted),
                )];
            }
            effect.extend([sent].into_iter().chain(delivery));
        }
        Fragment::doing(effect)
    }

    /// Whether a message for `receiver` is kept. An engine runs on to its next wait state before it takes one, so a
    /// token that has only events and gateways before it is waiting already.
    fn keeps(&self, receiver: usize, sender: usize) -> Expr {
        let (model, tokens, node) = (self.model, self.tokens, &self.model.nodes[receiver]);
        let expires = model.nodes[sender].message.as_ref().is_some_and(|it| it.expires_at_once);
        let is_subscription = node.message.is_some() && model.process_of(receiver).is_executable;
        let starts_process =
            node.instantiates || matches!(node.kind, Kind::Start { .. }) && model.owner_of(receiver).is_none();
        if !is_subscription || starts_process || !expires && !model.platform_of(receiver).loses_early_messages {
            return Expr::TRUE;
        }
        let scope = model.handler_of(receiver).map(|handler| model.nodes[handler].scope);
        let target = node.host().or(scope.and_then(|scope| model.start_events(scope).next())).unwrap_or(receiver);
        let is_instant = |node: &Node| match node.kind {
            Kind::Gateway(gateway) => {
                gateway == Gateway::Exclusive || gateway == Gateway::EventBased || node.incoming.len() < 2
            }
            Kind::Catch => node.trigger(EventType::Link).is_some(),
            Kind::Throw | Kind::Start { .. } => true,
            _ => false,
        };
        let before = |at: usize| model.nodes[at].incoming.iter().filter_map(|&flow| model.flows[flow].from);
        let enters = |at: usize| {
            model.owner_of(at).filter(|_| model.nodes[at].incoming.is_empty() && model.handler_of(at).is_none())
        };
        let path = reachable([target], |at| before(at).filter(|&it| is_instant(&model.nodes[it])).chain(enters(at)));
        let flows = path.iter().flat_map(|&at| &model.nodes[at].incoming).map(|&flow| tokens.has_token(flow));
        // So is one behind a node whose message has come, or which has just sent the question.
        let neighbours =
            path.iter().flat_map(|&at| before(at).chain([at])).filter(|&at| at != receiver).unique().collect_vec();
        let pending =
            neighbours.iter().flat_map(|&at| &model.nodes[at].receives).filter_map(|flow| tokens.messages.get(flow));
        let asking =
            neighbours.iter().filter(|&&at| !model.nodes[at].sends.is_empty() && model.nodes[at].bodies().is_empty());
        let running = asking
            .chain([&target])
            .map(|&at| tokens.is_active(at))
            .chain(scope.map(|scope| tokens.busy[scope].clone()));
        Expr::any(running.chain(flows).chain(pending.map(|&it| Expr::variable(it).with(Op::Gt, 0))))
    }

    /// A message on any of the node's flows. With no such flow it waits for nothing.
    pub fn receive(&self, node: usize) -> Vec<Fragment> {
        let (origin, flows) = (self.model.nodes[node].origin, &self.model.nodes[node].receives);
        // A sender in another file is the one that a black box stands for.
        let has_sender_by_name = flows.iter().any(|&flow| self.model.messages[flow].id.is_empty());
        let receive = |flow: &usize| {
            let take = |&waiting| {
                Fragment::new(Expr::variable(waiting).with(Op::Gt, 0), vec![Stmt::add(origin, waiting, [], -1)])
            };
            let taken = self.tokens.messages.get(flow).map_or(Fragment::given(Expr::Bool(!has_sender_by_name)), take);
            Fragment::doing([self.notes.write(origin, Noted::Lifecycle(Lifecycle::Receives, *flow))]).then(taken)
        };
        if flows.is_empty() { vec![Fragment::doing([])] } else { flows.iter().map(receive).collect() }
    }

    /// Whether one of the model's own messages waits for a node.
    pub fn has_message(&self, node: usize) -> Expr {
        let waiting = self.model.nodes[node].receives.iter().filter_map(|flow| self.tokens.messages.get(flow));
        Expr::any(waiting.map(|&it| Expr::variable(it).with(Op::Gt, 0)))
    }
}
