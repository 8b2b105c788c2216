//! The state of the control flow: tokens on flows, messages on their way, and what is running.

use rustc_hash::FxHashMap;

use crate::frontend::bpmn::analysis::{Analysis, Settings};
use crate::frontend::bpmn::data::Domains;
use crate::frontend::bpmn::events::copies;
use crate::frontend::bpmn::graph::Place;
use crate::frontend::bpmn::model::{Definitions, Detail, EventType, Firings, Kind, Node, Repetition, Trigger};
use crate::frontend::bpmn::variables::Holder;
use crate::ir::{BOOL, Bound, Component, ComponentId, Expr, Op, Stmt, System, TypeId, VarId, Variable};
use crate::limits;
use crate::source::Span;

/// The variables that a node may have.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Own {
    /// It has started and not completed.
    Active,
    /// The same for a plain task, of which any number may run.
    Executions,
    /// How often an end event was reached, or the environment has fired a non-interrupting event.
    Times,
    /// How often an activity with a compensation handler has completed.
    Completed,
    /// The completed runs and the instances of an activity that repeats.
    Runs,
    Total,
    /// A run has ended, and whether another follows is not yet decided.
    Testing,
    /// An activity in an ad-hoc sub-process has completed, and the completion condition is not yet tested.
    Settling,
    /// The instance with this body is running.
    Instance(usize),
    /// This one of its triggers has come.
    Seen(usize),
}

pub struct Tokens {
    pub pools: Vec<ComponentId>,
    pub flows: Vec<VarId>,
    pub messages: FxHashMap<usize, VarId>,
    pub started: FxHashMap<usize, VarId>,
    /// For each node, its variables, each with whether it is a Boolean.
    own: Vec<Vec<(Own, VarId, bool)>>,
    /// For each scope, whether anything in it has a token or is running.
    pub busy: Vec<Expr>,
}

/// How often the environment fires a non-interrupting event.
pub fn firings(node: &Node, settings: &Settings) -> i64 {
    match node.trigger(EventType::Timer).map(|trigger| &trigger.detail) {
        Some(Detail::Timer(_, Firings::Exactly(times))) => (*times).min(limits::BPMN_REPETITIONS as i64),
        Some(Detail::Timer(_, Firings::Endless)) => settings.repeats.max(2),
        _ => settings.repeats,
    }
}

/// Whether something happens between the start and the end of a node that only one token at a time can go through.
fn has_phases(analysis: &Analysis, at: usize) -> bool {
    let node = &analysis.model.nodes[at];
    let Some(activity) = node.activity() else {
        let undoes = |it: &Trigger| {
            matches!(it.event_type, EventType::Compensate | EventType::Cancel) && it.detail != Detail::DoesNotWait
        };
        return node.throws() && node.triggers.iter().any(undoes);
    };
    let has_inputs = analysis.variables.uses[at].on_start.iter().any(|writes| !writes.is_empty());
    !activity.bodies.is_empty() || !node.boundaries.is_empty() || activity.repetition.is_some() || has_inputs
}

/// Each with its highest value, or nothing for a Boolean.
fn variables_of(
    analysis: &Analysis,
    at: usize,
    settings: &Settings,
    counters: &FxHashMap<Holder, usize>,
) -> Vec<(Own, Option<i64>)> {
    let (node, mut own) = (&analysis.model.nodes[at], Vec::new());
    let is_exchange =
        !node.sends.is_empty() && !node.receives.is_empty() && node.activity().is_some_and(|it| !it.receives_first);
    match node.activity() {
        _ if has_phases(analysis, at) => own.push((Own::Active, None)),
        Some(_) if is_exchange || analysis.named.contains(&at) => own.push((Own::Executions, Some(settings.tokens))),
        _ => {}
    }
    own.extend((node.kind == Kind::End).then_some((Own::Times, Some(2))));
    own.extend(node.is_non_interrupting().then(|| (Own::Times, Some(firings(node, settings)))));
    own.extend((0..node.triggers.len()).filter(|_| node.needs_all_triggers).map(|trigger| (Own::Seen(trigger), None)));
    own.extend(node.ad_hoc().map(|_| (Own::Settling, None)));
    let mut most_completed = settings.tokens;
    match node.repetition() {
        Some(Repetition::Loop { most, .. }) => {
            let most = most.or(counters.get(&Holder::Runs(at)).copied());
            own.extend([(Own::Testing, None)].into_iter().chain(most.map(|most| (Own::Runs, Some(most as i64)))));
        }
        Some(Repetition::Instances { capacity, is_parallel, completion, .. }) => {
            most_completed = most_completed.max(*capacity as i64);
            own.extend([Own::Runs, Own::Total].map(|it| (it, Some((*capacity).max(1) as i64))));
            own.extend((!is_parallel || completion.is_some()).then_some((Own::Testing, None)));
            own.extend(node.bodies().iter().filter(|_| *is_parallel).map(|&body| (Own::Instance(body), None)));
        }
        None => {}
    }
    own.extend(node.activity().and_then(|it| it.compensation).map(|_| (Own::Completed, Some(most_completed))));
    own
}

impl Tokens {
    pub fn new(analysis: &Analysis, domains: &Domains, settings: &Settings, system: &mut System) -> Self {
        let (model, most) = (&analysis.model, settings.tokens);
        let bound = system.add_bound(Bound {
            assumption: format!("at most {most} tokens or messages are on one flow"),
            reached: format!("more than {most} tokens or messages pile up on one flow"),
            remedy: format!("mend what makes them pile up, or raise the bound with `--set TOKENS={}`", 2 * most),
        });
        let counts = system.integers(0, most);
        let components = model.pools.iter().map(|pool| Component::new(&pool.name, pool.origin, Vec::new()));
        let components: Vec<ComponentId> = components.map(|it| system.add_component(it)).collect();
        let add = |system: &mut System, name: String, ty: TypeId, origin: Span, pool: Option<usize>| {
            let owner = pool.map(|pool| components[pool]);
            let variable = Variable { owner, ..Variable::new(name, Vec::new(), ty, origin) };
            system.add_variable(if ty == counts { variable.counting(Some(bound)) } else { variable })
        };
        let flows = model.flows.iter().map(|flow| {
            let name = format!(
                "{} to {}",
                flow.from.map_or("start", |from| model.nodes[from].name()),
                model.nodes[flow.to].name()
            );
            add(system, name, counts, flow.origin, Some(model.pool_of(flow.to)))
        });
        let flows = flows.collect();
        let messages = model.messages.iter().enumerate().filter(|flow| flow.1.is_internal()).map(|(at, flow)| {
            (
                at,
                add(
                    system,
                    format!("message {}", if flow.label.is_empty() { &flow.id } else { &flow.label }),
                    counts,
                    flow.origin,
                    None,
                ),
            )
        });
        let messages = messages.collect();
        let pools = model.pools.iter().enumerate().filter(|pool| pool.1.scope.is_some());
        let started = pools
            .map(|(at, pool)| (at, add(system, format!("{} started", pool.name), BOOL, pool.origin, Some(at))))
            .collect();
        let mut tokens =
            Self { pools: components.clone(), flows, messages, started, own: Vec::new(), busy: Vec::new() };
        let counters = analysis
            .variables
            .used
            .iter()
            .filter_map(|&slot| Some((analysis.variables.holders[slot], domains.slots[slot].counts_to?)));
        let counters = counters.collect();
        for (at, node) in model.nodes.iter().enumerate() {
            let variable = |(own, highest): (Own, Option<i64>)| {
                // The instances of an event sub-process count their starts together.
                let first =
                    Some(at).filter(|_| own == Own::Times && node.is_non_interrupting()).map(|it| copies(model, it)[0]);
                if let Some(shared) = first.filter(|&first| first < at).and_then(|first| tokens.variable(first, own)) {
                    return (own, shared, false);
                }
                let (what, ty) = match (own, highest) {
                    (Own::Executions, _) => ("running", counts),
                    (Own::Times, Some(most)) => ("times", system.add_type("times", 0, most)),
                    (Own::Completed, Some(most)) => ("completed", system.add_type("times", 0, most)),
                    (Own::Runs, Some(most)) => ("runs", system.add_type("times", 0, most)),
                    (_, Some(most)) => ("instances", system.add_type("times", 0, most)),
                    (Own::Testing | Own::Settling, _) => ("testing", BOOL),
                    (Own::Seen(_), _) => ("triggered", BOOL),
                    _ => ("running", BOOL),
                };
                (
                    own,
                    add(system, format!("{} {what}", node.name()), ty, node.origin, Some(model.pool_of(at))),
                    ty == BOOL,
                )
            };
            let own = variables_of(analysis, at, settings, &counters).into_iter().map(variable).collect();
            tokens.own.push(own);
        }
        tokens.define_busy(model, system);
        tokens
    }

    /// A scope comes after the one around it, so the inner ones are defined first.
    fn define_busy(&mut self, model: &Definitions, system: &mut System) {
        self.busy = vec![Expr::FALSE; model.scopes.len()];
        for (at, scope) in model.scopes.iter().enumerate().rev() {
            // Only a compensation handler runs inside an activity that is not running itself.
            let undoes = |node: &&usize| {
                model.with_contents([**node]).iter().any(|&it| self.variable(it, Own::Completed).is_some())
            };
            let inner = scope
                .nodes
                .iter()
                .filter(undoes)
                .flat_map(|&node| model.nodes[node].bodies())
                .map(|&body| self.busy[body].clone());
            let own = scope
                .flows
                .iter()
                .map(|&flow| self.has_token(flow))
                .chain(scope.nodes.iter().map(|&node| self.is_active(node)));
            let name = scope.owner.map_or(&model.pools[scope.pool].name, |owner| &model.nodes[owner].label);
            self.busy[at] =
                Expr::call(system.define(format!("{name} is busy"), Vec::new(), Expr::any(own.chain(inner))), []);
        }
    }

    pub fn variable(&self, node: usize, own: Own) -> Option<VarId> {
        self.own[node].iter().find(|it| it.0 == own).map(|it| it.1)
    }

    /// Zero if the node has no such variable.
    pub fn count(&self, node: usize, own: Own) -> Expr {
        self.variable(node, own).map_or(Expr::Int(0), Expr::variable)
    }

    /// False if the node has no such variable.
    pub fn is(&self, node: usize, own: Own) -> Expr {
        self.variable(node, own).map_or(Expr::FALSE, Expr::variable)
    }

    /// Nothing if the node has no such variable.
    pub fn set(&self, node: usize, own: Own, value: Expr, origin: Span) -> Option<Stmt> {
        Some(Stmt::assign(origin, self.variable(node, own)?, [], value))
    }

    pub fn has_token(&self, flow: usize) -> Expr {
        Expr::variable(self.flows[flow]).with(Op::Gt, 0)
    }

    pub fn takes_time(&self, node: usize) -> bool {
        self.own[node].iter().any(|it| matches!(it.0, Own::Active | Own::Executions))
    }

    pub fn is_active(&self, node: usize) -> Expr {
        self.is(node, Own::Active).or(self.count(node, Own::Executions).with(Op::Gt, 0))
    }

    pub fn is_held(&self, place: Place) -> Expr {
        match place {
            Place::Flow(flow) => self.has_token(flow),
            Place::Node(node) => self.is_active(node),
        }
    }

    /// Sets those of a node's variables to zero that pass the test.
    pub fn zero(&self, node: usize, test: &dyn Fn(Own) -> bool, origin: Span) -> Vec<Stmt> {
        let chosen = self.own[node].iter().filter(|it| test(it.0));
        chosen
            .map(|&(_, variable, is_flag)| {
                Stmt::assign(origin, variable, [], if is_flag { Expr::FALSE } else { Expr::Int(0) })
            })
            .collect()
    }

    /// Marks a node as not running, and resets its counters and those of its boundary events.
    pub fn reset(&self, model: &Definitions, node: usize, origin: Span) -> Vec<Stmt> {
        let nodes = [&node].into_iter().chain(&model.nodes[node].boundaries);
        nodes
            .flat_map(|&it| self.zero(it, &|own| !matches!(own, Own::Completed | Own::Times) || it != node, origin))
            .collect()
    }

    /// Resets what the events of a scope have counted in one run of it.
    pub fn forget(&self, model: &Definitions, scope: usize, origin: Span) -> Vec<Stmt> {
        let own = model.scopes[scope].nodes.iter().copied().filter(|&node| model.handler_of(node).is_none());
        let events = own.chain(model.event_handlers(scope).flat_map(|handler| model.handler_starts(handler)));
        events.flat_map(|node| self.zero(node, &|own| matches!(own, Own::Times | Own::Seen(_)), origin)).collect()
    }
}
