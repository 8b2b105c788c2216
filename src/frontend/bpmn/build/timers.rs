//! The order of timers. One does not fire while another is due that was set no later and runs out sooner.

use super::builder::Builder;
use super::catching::Cause;
use super::tokens::{Own, firings};
use crate::frontend::bpmn::model::{Detail, EventType, Kind};
use crate::ir::{Expr, Op};

impl Builder<'_> {
    fn period(&self, node: usize) -> Option<(f64, f64)> {
        let node = Some(&self.model.nodes[node]).filter(|node| !node.needs_all_triggers)?;
        if let Detail::Timer(period, _) = node.trigger(EventType::Timer)?.detail { period } else { None }
    }

    /// The events that began to wait when this one did, or before.
    fn waiting_as_long(&self, at: usize) -> Vec<usize> {
        let (model, node) = (self.model, &self.model.nodes[at]);
        let gateways = node.incoming.iter().map(|&flow| self.event_gateway_before(flow));
        let gateway = itertools::Itertools::exactly_one(gateways).ok().flatten();
        let beside = gateway.into_iter().flat_map(|it| &model.nodes[it].outgoing).map(|&flow| model.flows[flow].to);
        let around = model.enclosing(node.host().or(model.handler_of(at)).unwrap_or(at)).flat_map(|activity| {
            let handlers = model.event_handlers(model.nodes[activity].scope).flat_map(|it| model.handler_starts(it));
            model.nodes[activity].boundaries.iter().copied().chain(handlers)
        });
        beside
            .filter(|&it| model.nodes[it].kind == Kind::Catch)
            .chain(around)
            .filter(|&it| model.nodes[it].origin != node.origin)
            .collect()
    }

    /// Whether another timer has to fire first.
    pub fn is_overtaken(&self, at: usize) -> Expr {
        let Some((shortest, _)) = self.period(at) else { return Expr::FALSE };
        let times = |node: usize| self.tokens.count(node, Own::Times);
        let most =
            if self.model.nodes[at].is_non_interrupting() { firings(&self.model.nodes[at], self.settings) } else { 1 };
        let overtakes = |other: usize| {
            let (_, longest) = self.period(other)?;
            // How often the other one is due before this one fires for the next time.
            let due = |fired: i64| (((fired + 1) as f64 * shortest / longest).ceil() - 1.0).clamp(0.0, 1e6) as i64;
            let is_due = (0..most)
                .filter(|&fired| due(fired) > 0)
                .map(|fired| times(at).with(Op::Eq, fired).and(times(other).with(Op::Lt, due(fired))));
            let is_due = Some(Expr::any(is_due)).filter(|it| *it != Expr::FALSE)?;
            Some(is_due.and(Expr::any(self.arrivals(other, Cause::Environment).into_iter().map(|it| it.guard))))
        };
        Expr::any(self.waiting_as_long(at).into_iter().filter_map(overtakes))
    }
}
