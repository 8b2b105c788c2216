//! Reading and writing variables within a step.

use itertools::Itertools;

use super::builder::Builder;
use super::fragment::Fragment;
use super::notes::{Assumption, Noted};
use super::tokens::Own;
use crate::frontend::bpmn::data::{Content, Source, Tree, Truth, Write};
use crate::frontend::bpmn::graph::Place;
use crate::frontend::bpmn::model::Kind;
use crate::frontend::bpmn::variables::{Holder, Occasion};
use crate::ir::{Expr, Op, Stmt};
use crate::source::Span;

impl Builder<'_> {
    /// Waits until the tree's slots have values, and goes on if the test passes.
    pub fn test<T: PartialEq>(&self, tree: &Tree<T>, test: &dyn Fn(&T) -> bool) -> Fragment {
        Fragment::testing(self.slots.store.holds(tree, test), self.slots.store.needs(tree))
    }

    /// The same for a condition, which is watched for a race.
    pub fn condition(&self, node: usize, tree: &Tree<Truth>, test: &dyn Fn(&Truth) -> bool) -> Fragment {
        let (store, origin) = (&self.slots.store, self.model.nodes[node].origin);
        let flag = self.slots.race.map(|flag| self.notes.write(origin, Noted::Flag(flag)));
        self.test(tree, test).and(Stmt::if_any(origin, store.depends_on_order(tree), Vec::from_iter(flag)))
    }

    /// Marks the step as assumed where one of the conditions is not understood.
    pub fn assume_unknown<'t>(&self, node: usize, trees: impl IntoIterator<Item = &'t Tree<Truth>>) -> Vec<Stmt> {
        let is_unknown =
            Expr::any(trees.into_iter().map(|tree| self.slots.store.holds(tree, &|it| *it == Truth::Unknown)));
        Stmt::if_any(self.model.nodes[node].origin, is_unknown, vec![self.assumed(node, Assumption::Condition)])
    }

    fn set(&self, slot: usize, content: Content, origin: Span) -> Vec<Stmt> {
        let overtaken = self.slots.overtaken.get(&slot).map(|&it| Stmt::assign(origin, it, [], Expr::Int(0)));
        self.slots.store.set(slot, content, origin).into_iter().chain(overtaken).collect()
    }

    pub fn reopen(&self, occasion: Occasion, origin: Span) -> Vec<Stmt> {
        self.analysis.reopening.at(occasion).iter().flat_map(|&(slot, open)| self.set(slot, open, origin)).collect()
    }

    /// Ends the variables of a node, and of the process instance whose scope is `body`.
    pub fn reset_variables(&self, node: Option<usize>, body: Option<usize>, origin: Span) -> Vec<Stmt> {
        let holders = node.map(|node| Holder::Local(node, body)).into_iter().chain(body.map(Holder::Process));
        let slots = holders.filter_map(|holder| self.slots.held.get(&holder)).flatten();
        slots.flat_map(|&slot| self.set(slot, self.analysis.variables.initial[slot], origin)).collect()
    }

    /// Resets the variables that nothing can read once a node has put tokens on these flows.
    pub fn tidy(&self, node: usize, flows: &[usize]) -> Vec<Stmt> {
        let (origin, places) =
            (self.model.nodes[node].origin, flows.iter().map(|&flow| Place::Flow(flow)).chain([Place::Node(node)]));
        let dying = places.filter_map(|place| self.analysis.liveness.dying.get(&place)).flatten().unique();
        let reset = |&slot: &usize| {
            Stmt::when(
                origin,
                !self.slots.is_needed[&slot].clone(),
                self.set(slot, self.analysis.variables.initial[slot], origin),
            )
        };
        dying.map(reset).collect()
    }

    /// Whether `rival` could write in the next step. It is asked once `node` has taken its token.
    fn could_write(&self, rival: usize, node: usize) -> Expr {
        let (own, tokens) = (&self.model.nodes[rival], self.tokens);
        let has_message = Expr::any(self.receive(rival).into_iter().map(|it| it.guard));
        let is_ready = match own.kind {
            _ if rival == node => {
                Expr::binary(Op::Lt, tokens.count(node, Own::Runs).with(Op::Add, 1), tokens.count(node, Own::Total))
                    .and(Expr::Bool(own.has_parallel_instances()))
            }
            Kind::Start { .. } | Kind::Boundary { .. } => Expr::FALSE,
            Kind::Catch if !self.analysis.throwers[rival].is_empty() => Expr::FALSE,
            _ if tokens.takes_time(rival) => {
                let is_quiet = own.bodies().iter().map(|&body| !tokens.busy[body].clone()).pad_using(1, |_| Expr::TRUE);
                tokens.is_active(rival).and(Expr::any(is_quiet))
            }
            _ => Expr::any(self.entries(rival).into_iter().map(|it| it.guard)),
        };
        is_ready.and(has_message)
    }

    /// The assignments at the start of a node or of one of its bodies.
    pub fn write_inputs(&mut self, node: usize, body: usize) -> Fragment {
        self.write(node, &self.analysis.variables.uses[node].on_start[body], false)
    }

    pub fn write_results(&mut self, node: usize, body: usize) -> Fragment {
        let forgotten = self.reopen(Occasion::Script(node), self.model.nodes[node].origin);
        self.write(node, &self.analysis.variables.uses[node].on_end[body], true).and(forgotten)
    }

    fn write(&mut self, node: usize, writes: &[Write], may_race: bool) -> Fragment {
        let (store, overtaken, origin) = (&self.slots.store, &self.slots.overtaken, self.model.nodes[node].origin);
        let decided = writes.iter().map(|write| match &write.source {
            Source::Copy { is_lazy: true, .. } => Fragment::doing([]),
            Source::Copy { from, .. } => Fragment::testing(!store.is_open(*from), vec![(*from, store.is_open(*from))]),
            Source::Computed(tree, _) => self.test(tree, &|_| true),
        });
        let decided = decided.fold(Fragment::doing([]), Fragment::then);
        let rivals =
            |slot: usize| self.analysis.rivals.get(&slot).filter(|writers| may_race && writers.contains(&node));
        let follows_rival =
            |slot: usize| match rivals(slot).and_then(|writers| writers.iter().position(|&it| it == node)) {
                Some(own) => Expr::variable(overtaken[&slot]).with(Op::Eq, own as i64 + 1),
                None => Expr::FALSE,
            };
        let mut effect = store.assign(self.system, writes, &follows_rival, origin);
        for write in writes.iter().filter(|write| overtaken.contains_key(&write.slot)) {
            let writers = rivals(write.slot).map_or(&[][..], Vec::as_slice).iter().enumerate();
            let first = writers.rfold(Expr::Int(0), |rest, (at, &rival)| {
                Expr::ite(self.could_write(rival, node), Expr::Int(at as i64 + 1), rest)
            });
            effect.push(Stmt::assign(origin, overtaken[&write.slot], [], first));
        }
        decided.and(effect)
    }
}
