//! What all nodes share: making actions, taking a token, passing one on, and removing all from a scope.

use indexmap::IndexMap;
use itertools::Itertools;

use super::fragment::{Fragment, chain};
use super::notes::{Assumption, Incident, Lifecycle, Noted, Notes, Status};
use super::slots::Slots;
use super::tokens::{Own, Tokens};
use crate::frontend::Reader;
use crate::frontend::bpmn::analysis::{Analysis, Settings};
use crate::frontend::bpmn::data::Choice;
use crate::frontend::bpmn::graph::{Place, downstream, predecessors};
use crate::frontend::bpmn::model::{Definitions, EventType, Gateway, Kind};
use crate::frontend::bpmn::variables::Occasion;
use crate::graph::reachable;
use crate::ir::{Action, ActionId, Bound, BoundId, Expr, Failure, Op, Stmt, StmtKind, System, VarId, Variable};
use crate::source::Span;

/// What an action does to its node.
#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Whole,
    Starts,
    Completes,
    EndsRun,
    Repeats,
    IsSkipped,
    IsPicked,
    GoesOn,
    IsTriggered,
    Chooses,
    Fails,
    Overflows,
}

/// Without a node, an action starts a pool that has no start event.
#[derive(Clone, Copy)]
pub struct Step {
    pub node: Option<usize>,
    pub verb: Verb,
}

/// What building leaves for the properties and the stories.
#[derive(Default)]
pub struct Log {
    pub steps: Vec<Step>,
    /// For each node, when it can start.
    pub starts: Vec<Vec<Expr>>,
    /// The splits that have no flow for some string that the model never names, each with when that is so.
    pub unnamed_gaps: Vec<(usize, Expr)>,
    pub status: Option<VarId>,
    too_many_instances: Option<BoundId>,
    /// By node and slot, when a value has to be chosen.
    needs: IndexMap<(usize, usize), Vec<Expr>>,
}

pub struct Builder<'a> {
    pub reader: &'a mut Reader,
    pub analysis: &'a Analysis,
    pub model: &'a Definitions,
    pub tokens: &'a Tokens,
    pub slots: &'a Slots,
    pub notes: &'a Notes,
    pub settings: &'a Settings,
    pub system: &'a mut System,
    pub log: Log,
}

impl Verb {
    /// As it follows the name of the node. Saved traces hold these words.
    pub fn words(self) -> &'static str {
        match self {
            Self::Whole => "",
            Self::Starts => " starts",
            Self::Completes => " completes",
            Self::EndsRun => " completes a run",
            Self::Repeats => " repeats",
            Self::IsSkipped => " is skipped",
            Self::IsPicked => " is picked",
            Self::GoesOn => " goes on",
            Self::IsTriggered => " gets one of its triggers",
            Self::Chooses => " reads",
            Self::Fails => " fails",
            Self::Overflows => " would start once more",
        }
    }
}

impl<'a> Builder<'a> {
    pub fn build(
        reader: &'a mut Reader,
        analysis: &'a Analysis,
        tokens: &'a Tokens,
        slots: &'a Slots,
        notes: &'a Notes,
        settings: &'a Settings,
        system: &'a mut System,
    ) -> Log {
        let (model, log) =
            (&analysis.model, Log { starts: vec![Vec::new(); analysis.model.nodes.len()], ..Log::default() });
        let mut own = Self { reader, analysis, model, tokens, slots, notes, settings, system, log };
        for (at, pool) in model.pools.iter().enumerate() {
            if let Some(flows) =
                pool.scope.map(|scope| &model.scopes[scope].initial_flows).filter(|flows| !flows.is_empty())
            {
                let start = own.instantiate(at, false).and(own.put(flows));
                let action =
                    Action::new(format!("{} starts", pool.name), pool.origin, Vec::new(), start.guard, start.effect);
                own.system.add_action(action.owned_by(tokens.pools[at]));
                own.log.steps.push(Step { node: None, verb: Verb::Starts });
            }
        }
        for (at, node) in model.nodes.iter().enumerate() {
            match &node.kind {
                Kind::Activity(activity) => own.activity(at, activity),
                Kind::Gateway(gateway) => own.gateway(at, *gateway),
                Kind::Throw | Kind::End => own.throw(at),
                Kind::Start { .. } | Kind::Boundary { .. } | Kind::Catch => own.catch(at),
            }
        }
        own.finish()
    }

    fn finish(mut self) -> Log {
        for ((node, slot), needs) in std::mem::take(&mut self.log.needs) {
            let Choice(param, guard, effect) =
                self.slots.store.choose(self.system, slot, self.model.nodes[node].origin);
            let choice = Fragment {
                params: vec![param],
                ..Fragment::new(Expr::any(needs.into_iter().unique()).and(guard), effect)
            };
            self.add(node, Verb::Chooses, vec![choice]);
        }
        let assumes = |action: &Action| {
            Stmt::any_in(&action.effect, |it| matches!(it, StmtKind::Note(note, _) if *note == self.notes.assumption))
        };
        if self.system.actions.iter().any(assumes) {
            self.system.assumed_notes.push(self.notes.assumption);
        }
        if let Some(status) = self.log.status {
            let moves = Expr::variable(status).with(Op::Lt, Status::Halted as i64);
            self.system.actions.iter_mut().for_each(|action| action.guard = action.guard.clone().and(moves.clone()));
        }
        self.log
    }

    pub fn add(&mut self, at: usize, verb: Verb, parts: Vec<Fragment>) -> Vec<ActionId> {
        let (node, mut actions) = (&self.model.nodes[at], Vec::new());
        let verb = if node.is_implicit && verb == Verb::Whole { Verb::GoesOn } else { verb };
        for Fragment { params, guard, test, needs, effect } in parts {
            for (slot, need) in
                needs.into_iter().map(|it| (it.0, guard.clone().and(it.1))).filter(|it| it.1 != Expr::FALSE)
            {
                self.log.needs.entry((at, slot)).or_default().push(need);
            }
            let guard = guard.and(test);
            if guard != Expr::FALSE {
                let name = format!("{}{}", node.name(), verb.words());
                let action = Action::new(name.trim(), node.origin, params, guard, effect);
                actions.push(self.system.add_action(action.owned_by(self.tokens.pools[self.model.pool_of(at)])));
                self.log.steps.push(Step { node: Some(at), verb });
            }
        }
        actions
    }

    pub fn note(&self, node: usize, lifecycle: Lifecycle) -> Fragment {
        let own = &self.model.nodes[node];
        Fragment::doing((!own.is_implicit).then(|| self.notes.write(own.origin, Noted::Lifecycle(lifecycle, node))))
    }

    pub fn assumed(&self, node: usize, assumption: Assumption) -> Stmt {
        self.notes.write(self.model.nodes[node].origin, Noted::Assumption(assumption, node))
    }

    pub fn incident(&mut self, node: usize, incident: Incident, status: Status) -> Vec<Stmt> {
        let (origin, system) = (self.model.nodes[node].origin, &mut *self.system);
        let variable = *self.log.status.get_or_insert_with(|| {
            let ty = system.add_enum(
                "Status",
                0,
                ["running", "after an error", "halted", "excused"].map(String::from).into(),
            );
            system.add_variable(Variable::new("status", Vec::new(), ty, system.origin))
        });
        let set = Stmt::assign(origin, variable, [], Expr::Symbol(system[variable].ty, status as i64));
        vec![self.notes.write(origin, Noted::Incident(incident, node)), set]
    }

    /// Reaches the bound on instances.
    pub fn overflow(&mut self, node: usize) -> Stmt {
        let most = self.settings.instances;
        let bound = *self.log.too_many_instances.get_or_insert_with(|| {
            self.system.add_bound(Bound {
                assumption: format!("at most {most} instances of a process or an event sub-process run at once, and one of any other activity"),
                reached: "one more instance would start than the model has room for".into(),
                remedy: format!("mend what starts it again, or make room for processes with `--set INSTANCES={}`", most + 1),
            })
        });
        Stmt::check(self.model.nodes[node].origin, Expr::FALSE, Failure::Bound(bound))
    }

    /// Whether the rest of the model or a property can tell when a node runs.
    pub fn is_observed(&self, node: usize) -> bool {
        let own = &self.model.nodes[node];
        let communicates = own.sends.iter().chain(&own.receives).any(|flow| self.tokens.messages.contains_key(flow));
        communicates || self.analysis.named.contains(&node) || own.trigger(EventType::Signal).is_some()
    }

    pub fn set_active(&self, node: usize) -> Fragment {
        let origin = self.model.nodes[node].origin;
        let one_more = self.tokens.variable(node, Own::Executions).map(|it| Stmt::add(origin, it, [], 1));
        Fragment::given(!self.tokens.is(node, Own::Active))
            .and(self.tokens.set(node, Own::Active, Expr::TRUE, origin))
            .and(one_more)
    }

    /// The environment starts only the first instance of a pool, once. Anything else starts the first that is free.
    pub fn instantiate(&self, pool: usize, is_asked: bool) -> Fragment {
        let (model, tokens, origin) = (self.model, self.tokens, self.model.pools[pool].origin);
        let (started, earlier) =
            (tokens.started[&pool], model.instances(pool).take_while(|&it| it != pool).collect_vec());
        let is_busy = |pool: usize| Expr::any(model.pools[pool].scope.map(|scope| tokens.busy[scope].clone()));
        let start = Stmt::assign(origin, started, [], Expr::TRUE);
        let Some(scope) = model.pools[pool].scope.filter(|_| is_asked) else {
            return Fragment::new(Expr::Bool(earlier.is_empty()).and(!Expr::variable(started)), vec![start]);
        };
        let nodes = model.with_contents(model.scopes[scope].nodes.iter().copied());
        let undone = nodes.into_iter().flat_map(|node| tokens.zero(node, &|own| own == Own::Completed, origin));
        let fresh =
            [tokens.forget(model, scope, origin), self.reset_variables(None, Some(scope), origin), undone.collect()]
                .concat();
        Fragment::given(Expr::all(earlier.into_iter().map(is_busy)).and(!is_busy(pool)))
            .and(Stmt::if_any(origin, Expr::variable(started), fresh))
            .and([start])
    }

    pub fn take(&self, flow: usize) -> Fragment {
        Fragment::new(
            self.tokens.has_token(flow),
            vec![Stmt::add(self.model.flows[flow].origin, self.tokens.flows[flow], [], -1)],
        )
    }

    /// So many tokens from these flows, wherever they are.
    pub fn take_any(&mut self, flows: &[usize], count: i64) -> Fragment {
        let ty = self.system.integers(0, count);
        let (left, origin) = (self.system.add_local("tokens to take", ty), self.model.flows[flows[0]].origin);
        let one = |flow: usize| {
            let taken = self.take(flow).and([Stmt::set(origin, left, Expr::Local(left).with(Op::Sub, 1))]);
            Stmt::when(origin, taken.guard.and(Expr::Local(left).with(Op::Gt, 0)), taken.effect)
        };
        let takes = flows.iter().flat_map(|&flow| vec![one(flow); count.min(self.settings.tokens) as usize]);
        let there = Expr::sum(flows.iter().map(|&flow| Expr::variable(self.tokens.flows[flow])));
        Fragment::new(there.with(Op::Ge, count), vec![Stmt::set(origin, left, Expr::Int(count))]).and(takes)
    }

    /// Whether fewer than `TOKENS` tokens wait on these flows and after them.
    pub fn has_room(&self, flows: &[usize]) -> Expr {
        let after = downstream(self.model, flows.iter().map(|&flow| self.model.flows[flow].to));
        let all = flows.iter().chain(after.iter().flat_map(|&node| &self.model.nodes[node].outgoing)).unique();
        let running = after.iter().map(|&node| self.tokens.count(node, Own::Executions));
        Expr::sum(all.map(|&flow| Expr::variable(self.tokens.flows[flow])).chain(running))
            .with(Op::Lt, self.settings.tokens)
    }

    pub fn put(&self, flows: &[usize]) -> Vec<Stmt> {
        let put = |&at: &usize| {
            let flow = &self.model.flows[at];
            let one_more = vec![Stmt::add(flow.origin, self.tokens.flows[at], [], 1)];
            match flow.from.filter(|_| self.analysis.endless.flows.contains(&at)) {
                Some(from) => vec![Stmt::branch(
                    flow.origin,
                    self.has_room(&[at]),
                    one_more,
                    vec![self.assumed(from, Assumption::Dropped)],
                )],
                None => [one_more, self.reopen(Occasion::Flow(at), flow.origin)].concat(),
            }
        };
        flows.iter().flat_map(put).collect()
    }

    /// The ways in which a token gets to a node. One in front of an event-based gateway goes to whichever comes first.
    pub fn entries(&self, node: usize) -> Vec<Fragment> {
        let is_asked = self.model.awaits_own_message(node) || !self.analysis.throwers[node].is_empty();
        let direct = |node: usize| {
            let flows =
                self.model.nodes[node].incoming.iter().filter(|&&flow| self.event_gateway_before(flow).is_none());
            let start =
                self.model.nodes[node].instantiates.then(|| self.instantiate(self.model.pool_of(node), is_asked));
            flows.map(|&flow| self.take(flow).then(Fragment::given(self.is_due(flow)))).chain(start).collect_vec()
        };
        let gateways = self.model.nodes[node].incoming.iter().filter_map(|&flow| self.event_gateway_before(flow));
        direct(node)
            .into_iter()
            .chain(gateways.flat_map(|it| chain(direct(it), &[self.note(it, Lifecycle::Completes)])))
            .collect()
    }

    /// The event-based gateway that a flow leaves for an event or an activity.
    pub fn event_gateway_before(&self, flow: usize) -> Option<usize> {
        let flow = &self.model.flows[flow];
        let waits = matches!(self.model.nodes[flow.to].kind, Kind::Catch | Kind::Activity(_));
        flow.from.filter(|&from| waits && self.model.nodes[from].kind == Kind::Gateway(Gateway::EventBased))
    }

    /// Passes tokens to all the flows of a node.
    pub fn pass_on(&self, at: usize) -> Fragment {
        let (node, owner) = (&self.model.nodes[at], self.model.owner_of(at));
        let tokens = (0..node.activity().map_or(1, |it| it.quantities.1)).flat_map(|_| self.put(&node.outgoing));
        let settling = owner
            .filter(|_| node.activity().is_some())
            .and_then(|it| self.tokens.set(it, Own::Settling, Expr::TRUE, node.origin));
        Fragment::doing(tokens).and(settling).and(self.tidy(at, &node.outgoing))
    }

    pub fn leave(&self, node: usize) -> Fragment {
        self.note(node, Lifecycle::Completes).then(self.pass_on(node))
    }

    /// Stops a node and all within it. What an interrupted activity has completed is not compensated.
    pub fn interrupt(&self, at: usize, origin: Span) -> Vec<Stmt> {
        let (model, node) = (self.model, &self.model.nodes[at]);
        let undone = model.with_contents([at]).into_iter().skip(usize::from(node.repetition().is_none()));
        let undone = undone.flat_map(|it| self.tokens.zero(it, &|own| own == Own::Completed, origin));
        let bodies = node.bodies().iter().copied().map(Some).pad_using(1, |_| None);
        let stop = self.note(at, Lifecycle::IsInterrupted).and(undone).and(self.tokens.reset(model, at, origin));
        let stop = stop.and(bodies.flat_map(|body| self.reset_variables(Some(at), body, origin)));
        let inside = node
            .bodies()
            .iter()
            .flat_map(|&body| [self.clear(body, origin), self.tokens.forget(model, body, origin)].concat());
        Stmt::if_any(origin, self.tokens.is_active(at), stop.effect).into_iter().chain(inside).collect()
    }

    /// Removes every token from a scope.
    pub fn clear(&self, scope: usize, origin: Span) -> Vec<Stmt> {
        let scope = &self.model.scopes[scope];
        let flows = scope.flows.iter().map(|&flow| Stmt::assign(origin, self.tokens.flows[flow], [], Expr::Int(0)));
        flows
            .chain(
                scope
                    .nodes
                    .iter()
                    .filter(|&&node| self.tokens.takes_time(node))
                    .flat_map(|&node| self.interrupt(node, origin)),
            )
            .collect()
    }

    /// The places of a scope from which a token can get to an observed node.
    pub fn observed_places(&self, scope: usize) -> Vec<Place> {
        let model = self.model;
        let observed = model.scopes[scope]
            .nodes
            .iter()
            .copied()
            .filter(|&node| model.with_contents([node]).into_iter().any(|it| self.is_observed(it)));
        let before = reachable(observed, |node| predecessors(model, node));
        before
            .into_iter()
            .flat_map(|node| {
                model.nodes[node].incoming.iter().map(|&flow| Place::Flow(flow)).chain([Place::Node(node)])
            })
            .collect()
    }
}
