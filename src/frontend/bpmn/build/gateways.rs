//! Gateways. The inclusive join follows section 13.4.3 of the standard.

use itertools::Itertools;

use super::builder::{Builder, Verb};
use super::fragment::{Fragment, chain};
use super::notes::{Incident, Lifecycle, Status};
use crate::frontend::bpmn::data::{Tree, Truth};
use crate::frontend::bpmn::graph::before_some_flows;
use crate::frontend::bpmn::model::{Gateway, Guard};
use crate::ir::{BOOL, Expr, Stmt};

const ALWAYS: &Tree<Truth> = &Tree::Leaf(Truth::True);
const EITHER: &Tree<Truth> = &Tree::Leaf(Truth::Unknown);

/// The flows of a split but its default flow, each with its condition.
type Branches<'a> = Vec<(usize, &'a Tree<Truth>)>;

impl<'a> Builder<'a> {
    pub fn gateway(&mut self, at: usize, gateway: Gateway) {
        let (model, node) = (self.model, &self.model.nodes[at]);
        let joins = match gateway {
            Gateway::Parallel => self.parallel_join(at),
            Gateway::Inclusive if node.incoming.len() > 1 => vec![self.inclusive_join(at)],
            _ => self.entries(at),
        };
        let guards = &self.analysis.variables.guards;
        let is_free = gateway != Gateway::Conditional && node.outgoing.iter().all(|flow| !guards.contains_key(flow));
        let default = node.outgoing.iter().copied().find(|&flow| model.flows[flow].guard == Guard::Default);
        let others = node.outgoing.iter().copied().filter(|&flow| Some(flow) != default);
        let branches: Branches<'a> =
            others.map(|flow| (flow, guards.get(&flow).unwrap_or(if is_free { EITHER } else { ALWAYS }))).collect();
        if is_free && node.outgoing.len() > 1 && matches!(gateway, Gateway::Exclusive | Gateway::Inclusive) {
            self.reader.abstracted(
                node.origin,
                format!("no flow after {} has a condition, so it is a free choice", node.title()),
            );
        }
        let splits = match gateway {
            Gateway::Exclusive | Gateway::EventBased if is_free && !node.outgoing.is_empty() => {
                let flows = node.outgoing.iter().filter(|&&flow| self.event_gateway_before(flow).is_none());
                flows.map(|&flow| self.along(at, flow)).collect()
            }
            Gateway::Parallel => vec![self.leave(at)],
            _ if is_free && node.outgoing.len() < 2 => vec![self.leave(at)],
            Gateway::Exclusive => self.first_that_holds(at, &branches, default),
            _ => vec![self.all_that_hold(at, &branches, default, is_free)],
        };
        let (written, sent) = (self.write_results(at, 0), self.send(at));
        self.add(at, Verb::Whole, chain(chain(chain(joins.clone(), &[written]), &splits), &[sent]));
        if !is_free {
            self.incidents(at, &joins, &branches, default.is_some(), gateway == Gateway::Exclusive);
        }
    }

    fn along(&self, at: usize, flow: usize) -> Fragment {
        self.note(at, Lifecycle::Completes).and(self.put(&[flow])).and(self.tidy(at, &[flow]))
    }

    /// One way for each flow, in the order of the document.
    fn first_that_holds(&self, at: usize, branches: &Branches, default: Option<usize>) -> Vec<Fragment> {
        let (mut none_yet, mut ways) = (Fragment::doing([]), Vec::new());
        let assumed = |count: usize| self.assume_unknown(at, branches[..count].iter().map(|it| it.1));
        for (position, &(flow, tree)) in branches.iter().enumerate() {
            let taken = none_yet.clone().then(self.condition(at, tree, &Truth::may_hold));
            ways.push((flow, taken.and(assumed(position + 1)).then(self.along(at, flow))));
            none_yet = none_yet.then(Fragment { needs: Vec::new(), ..self.condition(at, tree, &Truth::may_be_false) });
        }
        ways.extend(default.map(|flow| (flow, none_yet.and(assumed(branches.len())).then(self.along(at, flow)))));
        let order = |flow: usize| self.model.nodes[at].outgoing.iter().position(|&it| it == flow);
        ways.into_iter().sorted_by_key(|way| order(way.0)).map(|way| way.1).collect()
    }

    /// A condition that is not understood gets a parameter.
    fn all_that_hold(&mut self, at: usize, branches: &Branches, default: Option<usize>, is_free: bool) -> Fragment {
        let (model, store, origin) = (self.model, &self.slots.store, self.model.nodes[at].origin);
        let (mut part, mut puts, mut taken) = (self.note(at, Lifecycle::Completes), Vec::new(), Vec::new());
        let yields_to_plain = model.platform_of(at).skips_default_beside_plain || !model.nodes[at].is_implicit;
        for &(_, tree) in branches {
            part = part.then(self.condition(at, tree, &|it| !matches!(it, Truth::Fails(_))));
        }
        let mut holding = Vec::new();
        for &(flow, tree) in branches {
            let name = format!("to {}", model.nodes[model.flows[flow].to].label);
            let mut holds = store.holds(tree, &|it| *it == Truth::True);
            if tree.has(|it| *it == Truth::Unknown) {
                let (param, is_unknown) =
                    (self.system.add_local(&name, BOOL), store.holds(tree, &|it| *it == Truth::Unknown));
                part.params.push(param);
                part.test = part.test.and(Expr::Local(param).implies(is_unknown));
                holds = holds.or(Expr::Local(param));
            }
            holding.push(holds.clone());
            // Putting a token may open a variable again, so all conditions are read first.
            if !tree.slots().is_empty() {
                let local = self.system.add_local(name, BOOL);
                part.effect.push(Stmt::set(origin, local, std::mem::replace(&mut holds, Expr::Local(local))));
            }
            puts.extend(Stmt::if_any(origin, holds.clone(), self.put(&[flow])));
            taken.extend((yields_to_plain || model.flows[flow].guard != Guard::Always).then_some(holds));
        }
        match default {
            Some(flow) => puts.extend(Stmt::if_any(origin, !Expr::any(taken), self.put(&[flow]))),
            None => part.test = part.test.and(Expr::any(holding)),
        }
        let assumed = self.assume_unknown(at, branches.iter().filter(|_| !is_free).map(|it| it.1));
        part.and(assumed).and(puts).and(self.tidy(at, &model.nodes[at].outgoing))
    }

    /// No flow can be taken, or a condition that is reached gives no Boolean.
    fn incidents(
        &mut self,
        at: usize,
        joins: &[Fragment],
        branches: &Branches,
        has_default: bool,
        stops_at_first: bool,
    ) {
        let store = &self.slots.store;
        let all = |test: &dyn Fn(&Truth) -> bool| Expr::all(branches.iter().map(|it| store.holds(it.1, test)));
        let fails = |is_unnamed: bool| {
            let passed = |it: &Truth| matches!(it, Truth::False(_)) || !stops_at_first && it.may_hold();
            branches.iter().rfold(Expr::FALSE, |later, &(_, tree)| {
                store.holds(tree, &|it| *it == Truth::Fails(is_unnamed)).or(store.holds(tree, &passed).and(later))
            })
        };
        let [named, any] = [false, true].map(|is_unnamed| {
            Expr::Bool(!has_default).and(all(&|it| *it == Truth::False(false) || *it == Truth::False(is_unnamed)))
        });
        let unnamed = any
            .and(Expr::any(branches.iter().map(|it| store.holds(it.1, &|it| *it == Truth::False(true)))))
            .or(fails(true));
        let is_reached = Expr::any(joins.iter().map(|join| join.guard.clone()));
        self.log.unnamed_gaps.extend((unnamed != Expr::FALSE).then(|| (at, is_reached.clone().and(unnamed.clone()))));
        let stops = [
            (named, Incident::NoFlow, Status::Halted),
            (fails(false), Incident::NoBoolean, Status::Halted),
            (unnamed, Incident::NoFlow, Status::Excused),
        ];
        for (when, incident, status) in stops.into_iter().filter(|it| it.0 != Expr::FALSE) {
            let stop = Fragment::new(is_reached.clone().and(when), self.incident(at, incident, status));
            self.add(at, Verb::Fails, vec![stop]);
        }
    }

    fn parallel_join(&mut self, at: usize) -> Vec<Fragment> {
        let (model, incoming) = (self.model, &self.model.nodes[at].incoming);
        let mut joins = Vec::from_iter(incoming.iter().map(|&flow| self.take(flow)).reduce(Fragment::then));
        if incoming.len() > 1 && model.platform_of(at).counts_tokens && self.analysis.after_multiplying.contains(&at) {
            let lacks_one = Fragment::given(!joins[0].guard.clone());
            joins.push(lacks_one.then(self.take_any(incoming, incoming.len() as i64)));
        }
        joins
    }

    /// It waits for every token that can reach an empty incoming flow and no full one.
    fn inclusive_join(&self, at: usize) -> Fragment {
        let (node, tokens) = (&self.model.nodes[at], self.tokens);
        let reaches = before_some_flows(self.model, &self.analysis.heights, at).into_iter();
        let any_full = |flows: &[usize]| Expr::any(flows.iter().map(|&flow| tokens.has_token(flow)));
        let groups = reaches.map(|(place, flows)| (Vec::from_iter(flows), place)).into_group_map().into_iter().sorted();
        let none_due = groups
            .map(|(flows, places)| any_full(&flows).or(!Expr::any(places.into_iter().map(|it| tokens.is_held(it)))));
        let takes =
            node.incoming.iter().map(|&flow| Stmt::when(node.origin, tokens.has_token(flow), self.take(flow).effect));
        Fragment::new(any_full(&node.incoming).and(Expr::all(none_due)), takes.collect())
    }
}
