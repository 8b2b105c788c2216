//! Finds, by a fixed point, which shapes of tuple each space may hold and which rules may run there.
//!
//! A rule has one reading for each space that it runs in and each choice of shapes that it matches there. The values
//! in those tuples are left to the IR's own fixed point.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluate::{Evaluator, Test, equal};
use super::model::{Condition, Destination, Field, Form, Formal, Kind, Model, Rule, RuleId, Shape, SpaceId};
use super::syntax::Label;
use crate::ir::{Expr, LocalId, System, TypeId};
use crate::limits;
use crate::property::Value;
use crate::source::{Diagnostic, Fallible, Span};

/// A rule in a space that may hold a program tuple which names it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Host {
    pub rule: RuleId,
    pub space: SpaceId,
    /// Only for a rule with `^`.
    pub parent: Option<SpaceId>,
    pub is_invariant: bool,
}

pub struct Reading {
    pub host: Host,
    /// One for each of the rule's variables.
    pub variables: Vec<(LocalId, Kind)>,
    /// One for each of the rule's patterns.
    pub matched: Vec<Formal>,
    pub test: Test,
    /// The steps of the local computation that are worked out when the rule fires.
    pub steps: Vec<(LocalId, Expr)>,
    /// The value of each name on the arrow.
    pub computed: Vec<Value>,
    /// The tuples of each product; nothing if the rule would compute with a text.
    pub made: Option<Vec<Vec<Formal>>>,
}

/// What may happen in the instances of one space.
#[derive(Clone, Default)]
pub struct Prospect {
    pub exists: bool,
    /// Each with whether an instance may have other copies than its definition gives it.
    pub shapes: IndexMap<Shape, bool>,
    pub parents: IndexSet<SpaceId>,
}

pub struct Readings {
    pub prospects: Vec<Prospect>,
    pub hosts: IndexSet<Host>,
    pub all: Vec<Reading>,
}

impl Host {
    /// The space of an item with or without `^`.
    pub fn side(self, up: bool) -> SpaceId {
        self.parent.filter(|_| up).unwrap_or(self.space)
    }
}

/// A space and a tag; no tag stands for the program tuples.
type Shelf = (SpaceId, Option<String>);

struct Search<'a> {
    model: &'a Model,
    system: &'a mut System,
    integers: TypeId,
    found: Readings,
    shelves: FxHashMap<Shelf, Vec<Shape>>,
    /// Who has to look again when a shelf gets another shape.
    watchers: FxHashMap<Shelf, Vec<Host>>,
    pending: IndexSet<Host>,
    tried: FxHashSet<(Host, Vec<Shape>)>,
    /// The size of all the spaces that the readings create.
    created: usize,
}

pub fn find(model: &Model, integers: TypeId, system: &mut System) -> Fallible<Readings> {
    let prospects = vec![Prospect::default(); model.spaces.len()];
    let found = Readings { prospects, hosts: IndexSet::new(), all: Vec::new() };
    let (shelves, watchers, pending, tried) = Default::default();
    let mut search = Search { model, system, integers, found, shelves, watchers, pending, tried, created: 0 };
    search.add_space(model.root);
    while let Some(host) = search.pending.pop() {
        for (shapes, kinds) in search.matches(host)? {
            if search.tried.insert((host, shapes.clone())) {
                search.add_reading(host, shapes, &kinds)?;
            }
        }
    }
    search.found.all.sort_by_key(|reading| (reading.host.rule, reading.host.space, reading.host.parent));
    Ok(search.found)
}

fn shelf_of(space: SpaceId, form: &Form) -> Shelf {
    (space, if let Form::Data(tag, _) = form { Some(tag.clone()) } else { None })
}

fn too_many(origin: Span) -> Diagnostic {
    let message =
        format!("the rules match more than {} combinations of spaces and kinds of tuple", limits::RULE_READINGS);
    Diagnostic::error("too-large", message).at(origin).help("use fewer patterns, or one kind of value in each field")
}

impl Search<'_> {
    fn add_space(&mut self, space: SpaceId) {
        if std::mem::replace(&mut self.found.prospects[space].exists, true) {
            return;
        }
        let definition = &self.model.spaces[space];
        definition.tuples.iter().for_each(|fact| self.add_shape(space, &fact.shape, false));
        for child in &definition.children {
            self.add_child(child.space, space);
            child.tuples.iter().for_each(|fact| self.add_shape(child.space, &fact.shape, true));
        }
    }

    fn add_child(&mut self, space: SpaceId, parent: SpaceId) {
        self.add_space(space);
        if self.found.prospects[space].parents.insert(parent) {
            let shapes = self.shelves.get(&(space, None)).cloned().unwrap_or_default();
            shapes.iter().for_each(|shape| self.add_hosts(space, shape));
        }
    }

    fn add_shape(&mut self, space: SpaceId, shape: &Shape, varies: bool) {
        if let Some(known) = self.found.prospects[space].shapes.get_mut(shape) {
            *known |= varies;
            return;
        }
        self.found.prospects[space].shapes.insert(shape.clone(), varies);
        let shelf = (space, if let Shape::Data(tag, _) = shape { Some(tag.clone()) } else { None });
        self.pending.extend(self.watchers.get(&shelf).into_iter().flatten());
        self.shelves.entry(shelf).or_default().push(shape.clone());
        self.add_hosts(space, shape);
    }

    /// A rule with `^` has no host in the root: there it only waits to be moved on.
    fn add_hosts(&mut self, space: SpaceId, shape: &Shape) {
        let Shape::Program(label, id) = shape else { return };
        let rule = &self.model.rules[*id];
        let parents = match rule.reach_up() {
            Some(_) => self.found.prospects[space].parents.iter().copied().map(Some).collect(),
            None => vec![None],
        };
        for parent in parents {
            let host = Host { rule: *id, space, parent, is_invariant: *label == Label::Invariant };
            if self.found.hosts.insert(host) {
                self.pending.insert(host);
                for pattern in &rule.patterns {
                    self.watchers.entry(shelf_of(host.side(pattern.up), &pattern.form)).or_default().push(host);
                }
            }
        }
    }

    /// Each choice of a shape for every pattern in which each variable is of one kind, with those kinds.
    fn matches(&self, host: Host) -> Fallible<Vec<(Vec<Shape>, Vec<Kind>)>> {
        let rule = &self.model.rules[host.rule];
        let mut partial = vec![(Vec::new(), Vec::new())];
        for pattern in &rule.patterns {
            let shelf = self.shelves.get(&shelf_of(host.side(pattern.up), &pattern.form));
            let fitting = shelf.into_iter().flatten().filter(|shape| pattern.form.fits(shape)).collect_vec();
            let longer = partial.iter().cartesian_product(fitting).filter_map(|((shapes, kinds), shape)| {
                let kinds = bind(pattern.form.fields(), shape, Vec::clone(kinds))?;
                Some(([&shapes[..], std::slice::from_ref(shape)].concat(), kinds))
            });
            partial = longer.take(limits::RULE_READINGS + 1).collect_vec();
            if partial.len() > limits::RULE_READINGS {
                return Err(too_many(rule.name.span));
            }
        }
        Ok(partial)
    }

    fn add_reading(&mut self, host: Host, shapes: Vec<Shape>, kinds: &[Kind]) -> Fallible<()> {
        let rule = &self.model.rules[host.rule];
        let reading = self.read(host, rule, shapes, kinds);
        for (pattern, formal) in rule.patterns.iter().zip(&reading.matched) {
            self.add_shape(host.side(pattern.up), &formal.shape, !pattern.read);
        }
        for (product, formals) in rule.products.iter().zip(reading.made.iter().flatten()) {
            let space = match product.destination {
                Destination::New(child) => {
                    self.created += self.model.spaces[child].size;
                    self.add_child(child, host.space);
                    child
                }
                destination => host.side(destination == Destination::Parent),
            };
            formals.iter().for_each(|formal| self.add_shape(space, &formal.shape, true));
        }
        self.found.all.push(reading);
        if self.created > limits::CELLS {
            let message = format!("the rules create more than {} spaces and tuples", limits::CELLS);
            return Err(Diagnostic::error("too-large", message).at(rule.name.span).help("use smaller spaces"));
        }
        if self.found.all.len() > limits::RULE_READINGS { Err(too_many(rule.name.span)) } else { Ok(()) }
    }

    fn read(&mut self, host: Host, rule: &Rule, shapes: Vec<Shape>, kinds: &[Kind]) -> Reading {
        let constants = &self.model.constants;
        let variables = rule.variables.iter().zip(kinds).map(|(name, &kind)| {
            let ty = if kind == Kind::Int { self.integers } else { constants.text_type };
            (self.system.add_local(name.as_deref().unwrap_or("any"), ty), kind)
        });
        let variables = variables.collect_vec();
        let value = |at: usize| constants.value(variables[at].1, Expr::Local(variables[at].0));
        let matched = rule.patterns.iter().zip(shapes).map(|(pattern, shape)| {
            let values = pattern.form.fields().iter().map(|field| match *field {
                Field::Constant(kind, constant) => constants.constant(kind, constant),
                Field::Variable(at) => value(at).expr,
            });
            Formal { shape, values: values.collect() }
        });
        let matched = matched.collect();
        let mut evaluator = Evaluator::new(self.system, constants).with_functions(&rule.functions);
        let named = rule.variables.iter().enumerate().filter_map(|(at, name)| Some((name.clone()?, value(at))));
        evaluator.variables = named.collect();
        let test = rule.conditions.iter().fold(Test::TRUE, |all, condition| {
            all.and(match condition {
                Condition::Ask(term) => evaluator.test(term),
                Condition::Equals(at, term) => {
                    let field = |wanted| Test { holds: equal(value(*at), wanted), faults: Expr::FALSE };
                    evaluator.value(term).map_or(Test::FAULT, field)
                }
            })
        });
        let (mut steps, mut computed) = (Vec::new(), Vec::new());
        let mut compute = || {
            for (name, term) in &rule.computation {
                steps.extend(evaluator.assign(name, term)?);
                computed.push(evaluator.variables[&name.text].clone());
            }
            let formals = rule.products.iter().map(|it| it.tuples.iter().map(|it| evaluator.formal(it)).collect());
            formals.collect::<Fallible<_>>()
        };
        let made = compute().ok();
        Reading { host, variables, matched, test, steps, computed, made }
    }
}

/// Variables are numbered in the order of their first use, so a new one is the next.
fn bind(fields: &[Field], shape: &Shape, mut kinds: Vec<Kind>) -> Option<Vec<Kind>> {
    for (field, kind) in fields.iter().zip(shape.kinds()) {
        match *field {
            Field::Variable(at) if at == kinds.len() => kinds.push(*kind),
            Field::Variable(at) if kinds[at] != *kind => return None,
            _ => {}
        }
    }
    Some(kinds)
}
