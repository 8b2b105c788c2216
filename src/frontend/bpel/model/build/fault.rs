//! Raising a fault, stopping what runs beside it, and choosing the handler.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Builder;
use super::context::Context;
use crate::frontend::bpel::model::graph::{Happening, Op, Point, Source, Step, Telling};
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::model::value::Value;
use crate::frontend::bpel::names::{BPEL, Name, QName};
use crate::frontend::bpel::syntax::{Catch, VariableType};

#[derive(Clone, PartialEq)]
pub struct Fault {
    pub name: QName,
    /// Whether it carries data, and of what type if that is known.
    pub data: Option<Option<VariableType>>,
}

/// A scope's own work, or one of its handlers: what a fault ends as a whole.
pub struct Region {
    /// The value of the process's `raised` cell that calls on it.
    pub point: Point,
    pub fault: Node,
    pub data: Node,
    /// Indices of the faults that can be raised in it.
    pub faults: BTreeSet<usize>,
}

/// Threads that are stopped together.
#[derive(Clone, Default)]
pub struct Group {
    pub stop: Vec<Op>,
    /// Once they are stopped, the handlers of the scopes among them still have to end.
    pub settled: Vec<Term>,
}

/// A standard fault, and when it is raised.
#[derive(Clone, PartialEq)]
pub struct Check {
    pub when: Term,
    pub fault: &'static str,
    pub why: String,
}

impl Check {
    pub fn new(when: Term, fault: &'static str, why: impl Into<String>) -> Self {
        Self { when, fault, why: why.into() }
    }
}

/// How a handler's variable gets the data of a fault.
pub enum Binding {
    Nothing,
    Whole,
    Part(String),
}

fn is_same_name(left: &QName, right: &QName) -> bool {
    let is_unresolved = left.namespace.is_empty() || right.namespace.is_empty();
    left.local == right.local
        && (left.namespace == right.namespace || is_unresolved || left.is_bpel() && right.is_bpel())
}

impl<'a> Builder<'a, '_> {
    /// A context in which faults go to a new region, and new threads to a new group.
    pub(super) fn open_region(&mut self, context: &Context<'a>) -> Context<'a> {
        let point = self.label(self.instance(context).raised, &context.title);
        let fault = self.cell(context, &format!("fault in {}", context.title), Kind::Control);
        let data = self.cell(context, "fault data", Kind::Record);
        self.regions.push(Region { point, fault, data, faults: BTreeSet::new() });
        Context { region: self.regions.len() - 1, ..self.open_group(context) }
    }

    pub(super) fn open_group(&mut self, context: &Context<'a>) -> Context<'a> {
        self.groups.push(Group::default());
        Context { group: self.groups.len() - 1, ..context.clone() }
    }

    /// Stops the group's threads, waits for the handlers that this sets off, and goes on.
    pub(super) fn stop_then(&mut self, context: &Context, next: Vec<Op>) -> Vec<Op> {
        let Group { stop, settled } = self.groups[context.group].clone();
        [stop, self.await_then(context, &format!("{} is stopping", context.title), Term::all(settled), next)].concat()
    }

    /// The step that takes a fault of the region, once all inside it is built.
    pub(super) fn close_region(&mut self, context: &Context, on_fault: impl FnOnce(&mut Self) -> Vec<Op>) {
        if !self.regions[context.region].faults.is_empty() {
            let (from, next) = (self.regions[context.region].point.clone(), on_fault(self));
            let ops = [vec![Op::Set(from.cell, Term::UNSET)], self.stop_then(context, next)].concat();
            self.graph.steps.push(Step {
                name: format!("fault in {}", context.title),
                origin: context.origin,
                from,
                guard: Term::TRUE,
                ops,
            });
        }
    }

    pub(super) fn exit_point(&self, context: &Context) -> Point {
        Point { cell: self.instance(context).raised, label: Value::Text("exit".into()) }
    }

    /// The name, with a number if another fault has it too.
    pub(super) fn fault_label(&self, index: usize) -> Term {
        let name = &self.faults[index].name.local;
        Term::word(&match self.faults[..index].iter().filter(|other| other.name.local == *name).count() {
            0 => name.clone(),
            earlier => format!("{name} #{}", earlier + 1),
        })
    }

    pub(super) fn raise(&mut self, context: &Context, fault: Fault, data: Source) -> Vec<Op> {
        let mut ops = vec![self.event(context, Happening::Fault, &fault.name.local)];
        if context.exits_on_standard_fault && fault.name.is_bpel() && fault.name.local != "joinFailure" {
            ops.extend([
                self.tell(context, Telling::Detail("so the process exits: `exitOnStandardFault` is set".into())),
                self.exit_point(context).go(),
            ]);
            return ops;
        }
        let index = self.faults.iter().position(|known| *known == fault).unwrap_or(self.faults.len());
        self.faults.extend((index == self.faults.len()).then_some(fault));
        self.regions[context.region].faults.insert(index);
        let region = &self.regions[context.region];
        ops.extend([Op::Copy(region.data, data), Op::Set(region.fault, self.fault_label(index)), region.point.go()]);
        ops
    }

    pub(super) fn standard_fault(&mut self, context: &Context, name: &str, why: &str) -> Vec<Op> {
        let told = self.tell(context, Telling::Detail(format!("raises {name}: {why}")));
        [
            vec![told, Op::StandardFault],
            self.raise(context, Fault { name: QName::new(BPEL, name), data: None }, Source::Nothing),
        ]
        .concat()
    }

    /// `rest`, unless one of the checks raises its fault.
    pub(super) fn unless(&mut self, context: &Context, checks: Vec<Check>, rest: Vec<Op>) -> Vec<Op> {
        self.unless_undoing(context, checks, &[], rest)
    }

    pub(super) fn unless_undoing(
        &mut self,
        context: &Context,
        checks: Vec<Check>,
        undo: &[Op],
        rest: Vec<Op>,
    ) -> Vec<Op> {
        let possible = checks.into_iter().filter(|check| check.when != Term::FALSE).dedup();
        let cases =
            possible.map(|it| (it.when, [undo.to_vec(), self.standard_fault(context, it.fault, &it.why)].concat()));
        Op::first_of(cases.collect(), rest)
    }

    pub(super) fn throw(&mut self, context: &Context, name: &QName, variable: Option<&Name>) -> Vec<Op> {
        let data = variable.and_then(|name| self.variable(context, name));
        let fault = Fault { name: name.clone(), data: variable.map(|_| data.as_ref().and_then(|it| it.ty.clone())) };
        let told = self.tell(context, Telling::Detail(format!("raises {name}")));
        let ops =
            [vec![told], self.raise(context, fault, data.as_ref().map_or(Source::Unknown, |it| Source::Node(it.node)))]
                .concat();
        let checks = data.iter().zip(variable).map(|(data, name)| Check::uninitialised(data.lacks_a_part(), name));
        self.unless(context, checks.collect(), ops)
    }

    /// Raises again the fault that another region has taken.
    pub(super) fn pass_on(&mut self, context: &Context, from: usize) -> Vec<Op> {
        let (faults, fault, data) =
            (self.regions[from].faults.clone(), self.regions[from].fault, self.regions[from].data);
        let region = &mut self.regions[context.region];
        region.faults.extend(faults);
        vec![Op::Copy(region.data, Source::Node(data)), Op::Set(region.fault, fault.read()), region.point.go()]
    }

    /// The handler for a fault, by the order of preference in section 12.5 of the standard.
    pub(super) fn select(&mut self, context: &Context, catches: &[Catch], fault: usize) -> Option<(usize, Binding)> {
        let Fault { name, data } = self.faults[fault].clone();
        let shape = context.shape(data.as_ref().and_then(Option::as_ref));
        let only_part = shape.message().and_then(|message| message.parts.iter().exactly_one().ok());
        let rank = |(at, catch): (usize, &Catch)| {
            let unnamed = match &catch.fault {
                Some(wanted) => is_same_name(wanted, &name).then_some(false)?,
                None => true,
            };
            let Some(variable) = &catch.variable else { return Some(((unnamed, usize::MAX), at, Binding::Nothing)) };
            let wanted = catch.variable_type.clone().or_else(|| context.find(|it| &it.variables, variable)?.ty);
            let (fit, binding) = match (wanted, data.as_ref()?) {
                (Some(VariableType::Element(wanted)), Some(given)) => {
                    let (element, part) = match (given, only_part) {
                        (VariableType::Element(element), _) => (element, None),
                        (_, part) => (part?.part_type.as_ref()?.name(), part),
                    };
                    let distance =
                        context.member.definitions.substitutes_for(element).position(|it| *it == wanted.value)?;
                    (1 + distance, part.map_or(Binding::Whole, |part| Binding::Part(part.name.to_string())))
                }
                (Some(wanted), Some(given)) => (wanted == *given).then_some((0, Binding::Whole))?,
                _ => (0, Binding::Whole),
            };
            Some(((unnamed, fit), at, binding))
        };
        catches.iter().enumerate().filter_map(rank).min_by_key(|it| (it.0, it.1)).map(|it| (it.1, it.2))
    }
}

impl Check {
    pub fn uninitialised(when: Term, name: &str) -> Self {
        Self::new(when, "uninitializedVariable", format!("`{name}` has no value yet"))
    }
}
