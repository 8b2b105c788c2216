//! Resolves names to slots. Only what a condition depends on gets one.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::frontend::bpmn::data::{Assignment, Dialect, Function, Shape, Step, Term};
use crate::frontend::bpmn::events::throwers;
use crate::frontend::bpmn::model::{Definitions, Detail, Guard, Repetition};
use crate::ir::Op;
use crate::limits;

/// The longest path that is tracked, so that `node = node.next` comes to an end.
const LONGEST_PATH: usize = 6;

/// What a variable belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    /// The scope of a process instance.
    Process(usize),
    /// A node, and the body that it runs, if any.
    Local(usize, Option<usize>),
    /// The engine's counts of an activity's completed runs and of all its instances.
    Runs(usize),
    Total(usize),
}

/// Where a name is looked up.
#[derive(Clone, Copy)]
enum Position {
    Scope(usize),
    /// With how many of its local variables exist yet.
    Node(usize, Option<usize>, usize),
}

#[derive(Clone)]
struct Line {
    assignment: Assignment,
    from: Position,
    to: Position,
    /// It is an output mapping that may name what a worker has returned.
    maps_result: bool,
}

/// The start or the end of a node, or of one of its bodies.
#[derive(Clone, Copy)]
pub struct Site {
    pub node: usize,
    pub body: usize,
    pub is_start: bool,
}

#[derive(Default)]
pub struct Terms {
    pub slots: IndexSet<(Holder, Vec<Step>)>,
    /// By flow.
    pub guards: Vec<(usize, Term)>,
    /// These three by node.
    pub conditions: Vec<(usize, Term)>,
    pub counts: Vec<(usize, Term)>,
    pub decisions: Vec<(usize, Term)>,
    pub writes: Vec<(Site, usize, Term)>,
    /// By slot, with whether the user has given it.
    pub initial: Vec<(usize, Term, bool)>,
}

struct Resolver<'a> {
    model: &'a Definitions,
    /// The variables that the model assigns to.
    declared: FxHashSet<(Holder, Step)>,
    terms: Terms,
    lookups_left: usize,
}

fn own_position(model: &Definitions, node: usize, body: Option<usize>) -> Position {
    Position::Node(node, body, model.nodes[node].mappings.locals.len())
}

fn lines(assignments: &[Assignment], from: Position, to: Position) -> impl Iterator<Item = Line> {
    assignments.iter().map(move |it| Line { assignment: it.clone(), from, to, maps_result: false })
}

/// What the signals that reach an event carry. Only a constant from a single thrower is followed.
fn payload(model: &Definitions, throwers: &[(usize, usize)]) -> Vec<Assignment> {
    let carried =
        throwers.iter().flat_map(|it| &model.nodes[it.0].mappings.passed_in).filter(|it| !it.target.is_empty());
    let value = |it: &Assignment| match it.term {
        Term::Constant(_) if throwers.len() == 1 => it.clone(),
        _ => Assignment { target: it.target.clone(), term: Term::fresh() },
    };
    carried.map(value).collect()
}

/// An event or a gateway does everything at once, at its end.
fn sites(model: &Definitions, at: usize, payload: &[Assignment]) -> Vec<(Site, Vec<Line>)> {
    let (node, mut sites) = (&model.nodes[at], Vec::new());
    let bodies = node.bodies().iter().copied().map(Some).pad_using(1, |_| None);
    for (position, body) in bodies.enumerate() {
        let (own, inside, outside) = (&*node.mappings, own_position(model, at, body), Position::Scope(node.scope));
        let inputs = own.inputs.iter().zip(own.locals.len().saturating_sub(own.inputs.len())..);
        let inputs = inputs
            .flat_map(|(input, visible)| lines(std::slice::from_ref(input), Position::Node(at, body, visible), inside));
        let mut start = lines(&own.before, outside, outside).chain(inputs).collect_vec();
        let mut end = match body {
            Some(body) => {
                start.extend(lines(&own.passed_in, inside, Position::Scope(body)));
                lines(&own.passed_out, Position::Scope(body), inside).collect_vec()
            }
            // What an open call gives back is open.
            None => {
                let open = own.passed_out.iter().filter(|it| !it.target.is_empty()).map(|it| match it.term {
                    Term::Constant(_) => it.clone(),
                    _ => Assignment { target: it.target.clone(), term: Term::fresh() },
                });
                lines(&open.collect_vec(), inside, inside).collect()
            }
        };
        end.extend(lines(payload, inside, inside).chain(lines(&own.results, inside, inside)));
        end.extend(lines(&own.outputs, inside, outside).map(|line| Line { maps_result: own.has_worker, ..line }));
        if node.activity().is_none() {
            end.splice(..0, start.drain(..));
        }
        sites.extend(
            [(true, start), (false, end)].map(|(is_start, lines)| (Site { node: at, body: position, is_start }, lines)),
        );
    }
    sites
}

impl Line {
    fn is_plain_copy(&self) -> bool {
        matches!(&self.assignment.term, Term::Variable(steps) if *steps == self.assignment.target)
    }
}

/// `fixed` is what the user has given for the start of each process that is not called.
pub fn resolve(model: &Definitions, fixed: &[Assignment]) -> Terms {
    let mut own = Resolver { model, declared: FxHashSet::default(), terms: Terms::default(), lookups_left: 0 };
    let mut sites =
        throwers(model).iter().enumerate().flat_map(|(node, it)| sites(model, node, &payload(model, it))).collect_vec();
    let is_process = |scope: &usize| model.scopes[*scope].owner.is_none_or(|owner| model.nodes[owner].call().is_some());
    let initial = |scope: usize| {
        let (at, given) = (Position::Scope(scope), if model.scopes[scope].owner.is_none() { fixed } else { &[] });
        (scope, [lines(given, at, at).collect_vec(), lines(&model.scopes[scope].process.initial, at, at).collect()])
    };
    let initial: FxHashMap<_, _> = (0..model.scopes.len()).filter(is_process).map(initial).collect();
    for line in sites.iter().flat_map(|site| &site.1).chain(initial.values().flatten().flatten()) {
        let name = line.assignment.target.first().filter(|_| !line.maps_result || !line.is_plain_copy());
        own.declared.extend(name.map(|name| (own.holder(line.to, name), name.clone())));
    }
    for (at, flow) in model.flows.iter().enumerate() {
        if let Guard::Condition(term) = &flow.guard {
            let term = own.whole(term, Position::Scope(model.nodes[flow.from.unwrap_or(flow.to)].scope));
            own.terms.guards.push((at, term));
        }
    }
    (0..model.nodes.len()).for_each(|node| own.node(node));
    for (site, lines) in sites.iter_mut().filter(|site| !site.0.is_start) {
        lines.splice(..0, own.condition_of_event(site.node));
    }
    let targets = sites
        .iter()
        .enumerate()
        .flat_map(|(at, site)| site.1.iter().map(move |line| (line.assignment.target.first(), at)));
    let by_name = targets.unique().into_group_map();
    // Each slot's assignments may read further slots, which are then met in turn.
    let mut slot = 0;
    while let Some((holder, steps)) = own.terms.slots.get_index(slot).cloned() {
        for &at in [steps.first(), None].iter().filter_map(|name| by_name.get(name)).flatten().unique() {
            own.lookups_left = limits::EXPRESSION_NODES;
            let term = own.assigned(holder, &steps, &sites[at].1).filter(|term| *term != Term::Slot(slot));
            own.terms.writes.extend(term.map(|term| (sites[at].0, slot, term)));
        }
        if let Holder::Process(scope) = holder {
            let given = initial[&scope]
                .iter()
                .enumerate()
                .find_map(|(at, lines)| Some((slot, own.assigned(holder, &steps, lines)?, at == 0)));
            own.terms.initial.extend(given);
        }
        slot += 1;
    }
    own.derive();
    own.terms
}

impl Resolver<'_> {
    fn node(&mut self, at: usize) {
        let (node, outside) = (&self.model.nodes[at], Position::Scope(self.model.nodes[at].scope));
        let inside = own_position(self.model, at, node.bodies().first().copied());
        let condition = match node.repetition() {
            Some(Repetition::Loop { condition, .. }) => Some(condition),
            Some(Repetition::Instances { count, completion, .. }) => {
                let count = self.whole(count, outside);
                self.terms.counts.push((at, count));
                completion.as_ref()
            }
            None => node.ad_hoc().and_then(|it| it.completion.as_ref()),
        };
        let [condition, decision] =
            [condition, node.mappings.decision.as_ref()].map(|term| Some((at, self.whole(term?, inside))));
        self.terms.conditions.extend(condition);
        self.terms.decisions.extend(decision);
    }

    /// The environment may set a variable that has no writer at any time, so as to make a condition true. Gives the
    /// assignments that say so.
    fn condition_of_event(&mut self, at: usize) -> Vec<Line> {
        let (node, position, mut open) =
            (&self.model.nodes[at], Position::Scope(self.model.nodes[at].scope), IndexSet::new());
        let conditions = node
            .triggers
            .iter()
            .filter_map(|it| if let Detail::Condition(term) = &it.detail { Some(term.clone()) } else { None });
        let Some(written) = conditions.reduce(|a, b| Term::apply(Function::Or(Dialect::Juel), [a, b])) else {
            return Vec::new();
        };
        let known = written.replace(&mut |leaf| {
            let Term::Variable(steps) = leaf else { return None };
            let is_open = !self.declared.contains(&(self.holder(position, &steps[0]), steps[0].clone()));
            open.extend(is_open.then(|| steps.clone()));
            is_open.then_some(Term::UNKNOWN)
        });
        let known = self.whole(&known, position);
        self.terms.conditions.push((at, known));
        let set = |target: Vec<Step>| {
            let allowed = written.replace(&mut |leaf| (*leaf == Term::Variable(target.clone())).then_some(Term::Input));
            Assignment { target, term: Term::Fresh(Shape { is_integer: false, allowed: Some(allowed) }.into()) }
        };
        lines(&open.into_iter().map(set).collect_vec(), position, position).collect()
    }

    fn holder(&self, mut position: Position, name: &Step) -> Holder {
        loop {
            position = match position {
                Position::Scope(scope) => {
                    match self.model.scopes[scope].owner.map(|owner| (owner, &self.model.nodes[owner])) {
                        Some((owner, node)) if node.call().is_none() || node.mappings.shares_variables => {
                            own_position(self.model, owner, Some(scope))
                        }
                        _ => return Holder::Process(scope),
                    }
                }
                Position::Node(node, body, visible) => {
                    let mut locals = self.model.nodes[node].mappings.locals[..visible].iter();
                    if locals.any(|local| matches!(name, Step::Field(name) if **name == **local)) {
                        return Holder::Local(node, body);
                    }
                    Position::Scope(self.model.nodes[node].scope)
                }
            }
        }
    }

    fn slot(&mut self, holder: Holder, steps: &[Step]) -> Term {
        Term::Slot(self.terms.slots.insert_full((holder, steps.to_vec())).0)
    }

    /// The variables that engines keep for the nearest activity that repeats.
    fn counter(&mut self, name: &str, position: Position) -> Option<Term> {
        let model = self.model;
        let quantity =
            name.strip_prefix("nrOf").or(name.strip_prefix("numberOf")).or((name == "loopCounter").then_some(name))?;
        let around = |scope: usize| Some((model.scopes[scope].owner?, Some(scope)));
        let first = match position {
            Position::Scope(scope) => around(scope),
            Position::Node(node, body, _) => Some((node, body)),
        };
        let mut enclosing = std::iter::successors(first, |&(node, _)| around(model.nodes[node].scope));
        let (node, body, repetition) =
            enclosing.find_map(|(node, body)| Some((node, body, model.nodes[node].repetition()?)))?;
        let mut counter = |holder, name: &str| self.slot(holder, &[Step::Field(name.into())]);
        let (runs, first) =
            (counter(Holder::Runs(node), "completed runs"), model.platform_of(node).first_loop_counter as f64);
        let Repetition::Instances { is_parallel, .. } = *repetition else {
            return (quantity == "loopCounter").then_some(runs);
        };
        let total = counter(Holder::Total(node), "instances");
        Some(match quantity {
            "Instances" => total,
            "CompletedInstances" => runs,
            "TerminatedInstances" => Term::number(0.0),
            "ActiveInstances" if is_parallel => Term::binary(Op::Sub, Dialect::Feel, total, runs),
            "loopCounter" if is_parallel => {
                let copy = model.nodes[node].bodies().iter().position(|&it| Some(it) == body);
                copy.map_or(Term::UNKNOWN, |copy| Term::number(copy as f64 + first))
            }
            "loopCounter" => Term::binary(Op::Add, Dialect::Feel, runs, Term::number(first)),
            "ActiveInstances" => Term::UNKNOWN,
            _ => return None,
        })
    }

    fn whole(&mut self, term: &Term, position: Position) -> Term {
        self.lookups_left = limits::EXPRESSION_NODES;
        self.term(term, position, &[], None)
    }

    /// `earlier` are the assignments of the same step before it, and `line` is its own.
    fn term(&mut self, term: &Term, position: Position, earlier: &[Line], line: Option<&Line>) -> Term {
        term.replace(&mut |leaf| {
            let Term::Variable(steps) = leaf else { return None };
            let (Some(first @ Step::Field(name)), 1..) = (steps.first(), self.lookups_left) else {
                return Some(Term::UNKNOWN);
            };
            self.lookups_left -= 1;
            let holder = self.holder(position, first);
            let is_returned = |line: &Line| {
                let is_local =
                    matches!((holder, position), (Holder::Local(node, _), Position::Node(own, ..)) if node == own);
                line.maps_result
                    && !is_local
                    && (line.is_plain_copy() || !self.declared.contains(&(holder, first.clone())))
            };
            let is_returned = line.is_some_and(is_returned);
            let known = self.counter(name, position).or_else(|| self.assigned(holder, steps, earlier));
            Some(known.unwrap_or_else(|| match () {
                () if name.ends_with('\'') || steps.len() > LONGEST_PATH => Term::UNKNOWN,
                () if is_returned => Term::Fresh(Shape::of_step(steps.last()).into()),
                () => self.slot(holder, steps),
            }))
        })
    }

    /// The value that a variable has after these assignments, if they set it.
    fn assigned(&mut self, holder: Holder, steps: &[Step], lines: &[Line]) -> Option<Term> {
        let sets = |line: &Line| {
            // A called process gives back only what it has written.
            let has_value = match line.from {
                Position::Scope(_) if line.assignment.target.is_empty() => {
                    self.declared.contains(&(self.holder(line.from, &steps[0]), steps[0].clone()))
                }
                _ => true,
            };
            steps.starts_with(&line.assignment.target) && has_value && self.holder(line.to, &steps[0]) == holder
        };
        let at = lines.iter().rposition(sets)?;
        let Assignment { target, term } = &lines[at].assignment;
        Some(self.term(
            &term.clone().select_all(&steps[target.len()..]),
            lines[at].from,
            &lines[..at],
            Some(&lines[at]),
        ))
    }

    /// The length of a string, or a test of it, follows from the string if that has a slot too.
    fn derive(&mut self) {
        let Terms { slots, guards, conditions, decisions, .. } = &mut self.terms;
        for (_, term) in guards.iter_mut().chain(conditions).chain(decisions) {
            *term = term.replace(&mut |leaf| {
                let Term::Slot(slot) = leaf else { return None };
                let (holder, steps) = &slots[*slot];
                let (last, path) = steps.split_last().filter(|it| !matches!(it.0, Step::Field(_)))?;
                let whole = slots.get_index_of(&(*holder, path.to_vec()))?;
                Some(Term::apply(Function::Derived(last.clone()), [Term::Slot(whole), leaf.clone()]))
            });
        }
    }
}
