//! Steps as terms over the state before them, by running their code on symbolic values.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::terms::{FALSE, TRUE, Term, Terms};
use crate::answer::{Budget, Undecided};
use crate::engine::code::{self, Element, Position, Value};
use crate::engine::footprint::{Bounds, visit};
use crate::engine::walk::{Problem, Target, mentions};
use crate::ir::{ActionId, FlagId, Op, Range, Role};

/// One instance, or several that are taken in a row.
#[derive(Clone)]
pub struct Step {
    pub instances: Vec<u32>,
    pub action: ActionId,
    pub role: Role,
    /// Where it has a successor, and where it has one or stops.
    pub completes: Term,
    pub enabled: Term,
    pub stops: Term,
    pub faults: Term,
    pub raises: Vec<(FlagId, Term)>,
    pub writes: Vec<(usize, Term)>,
}

#[derive(Clone)]
pub struct Encoding {
    pub terms: Terms,
    pub steps: Vec<Step>,
    /// Its conditions leave out that the run has ended.
    pub idle: Option<Step>,
    pub initial: Vec<i64>,
}

impl Encoding {
    pub fn of(problem: &Problem, budget: &Budget) -> Result<Self, Undecided> {
        let (system, program, initial) = (problem.system, &problem.program, problem.system.initial_values());
        let (mut bounds, mut ranges) = (Bounds::new(program, &initial), Vec::new());
        for (variable, cell) in system.variable_ids().flat_map(|id| system.cells(id).map(move |cell| (id, cell))) {
            budget.proceed()?;
            let Range { low, high } = system[system[variable].ty].range();
            ranges.push(match program.layout.fields[cell].mask {
                0 => Range::only(initial[cell]),
                _ => Range { low, high: bounds.most(cell).map_or(high, |most| most.min(high)) },
            });
        }
        let mut encoding = Self { terms: Terms::new(&ranges), steps: Vec::new(), idle: None, initial };
        for instance in 0..program.instances.len() as u32 {
            budget.proceed()?;
            if encoding.terms.bytes() as u64 > budget.memory / 4 {
                return Err(budget.out_of_memory());
            }
            match step(&mut encoding.terms, problem, instance) {
                idle if idle.role == Role::Idle => encoding.idle = Some(idle),
                step => encoding.steps.extend((step.enabled != FALSE || !step.raises.is_empty()).then_some(step)),
            }
        }
        Ok(encoding)
    }

    /// The cells that each step reads or writes.
    pub fn supports(&self) -> Vec<Vec<usize>> {
        let support = |step: &Step| {
            let conditions = [step.completes, step.enabled, step.stops, step.faults].into_iter();
            let terms = conditions.chain(step.raises.iter().map(|it| it.1)).chain(step.writes.iter().map(|it| it.1));
            let cells = self.terms.support(terms).into_iter().chain(step.writes.iter().map(|write| write.0));
            cells.sorted_unstable().dedup().collect()
        };
        self.steps.iter().chain(&self.idle).map(support).collect()
    }
}

fn step(terms: &mut Terms, problem: &Problem, number: u32) -> Step {
    let (mut run, instance) = (Execution::new(terms, &[]), &problem.program.instances[number as usize]);
    let guard = if instance.role == Role::Idle { TRUE } else { run.condition(&instance.guard) };
    run.passed.push(guard);
    run.block(&instance.effect);
    let Execution { terms, written, passed, aborts, faults, raises, may_stop, .. } = run;
    let (passes, aborts) = (terms.all(&passed[1..]), terms.any(&aborts));
    let (completes, fails, goes_on) = (terms.all(&[guard, passes]), terms.not(passes), terms.not(aborts));
    let (enabled, stops) = match may_stop {
        true => (terms.all(&[guard, goes_on]), terms.all(&[guard, goes_on, fails])),
        false => (completes, FALSE),
    };
    Step {
        instances: vec![number],
        action: instance.call.action,
        role: instance.role,
        completes,
        enabled,
        stops,
        faults: terms.any(&faults),
        raises: raises.into_iter().filter(|it| it.1 != FALSE).collect(),
        writes: written.into_iter().filter(|&(cell, value)| value != terms.cell(cell)).collect(),
    }
}

/// A condition of a property.
pub fn condition(terms: &mut Terms, steps: &[Step], value: &Value) -> Term {
    Execution::new(terms, steps).condition(value)
}

/// Conditions of which one holds wherever a state shows the target.
pub fn alternatives(terms: &mut Terms, steps: &[Step], problem: &Problem, target: Target) -> Vec<Term> {
    let mut all = match target {
        Target::Condition(watch) => vec![condition(terms, steps, &problem.program.watched[watch])],
        Target::Flag(flag) => steps.iter().flat_map(|it| &it.raises).filter(|it| it.0 == flag).map(|it| it.1).collect(),
        Target::Fault => steps.iter().map(|step| step.faults).collect(),
        Target::Stop => steps.iter().map(|step| step.stops).collect(),
    };
    all.retain(|&term| term != FALSE);
    all
}

struct Execution<'a> {
    terms: &'a mut Terms,
    /// For a property that asks what is enabled.
    steps: &'a [Step],
    written: BTreeMap<usize, Term>,
    locals: BTreeMap<usize, Term>,
    /// All hold if the code gets this far.
    passed: Vec<Term>,
    aborts: Vec<Term>,
    faults: Vec<Term>,
    raises: Vec<(FlagId, Term)>,
    may_stop: bool,
    /// Positions in arrays whose cases are being gone through.
    assumed: FxHashMap<Term, i64>,
}

impl<'a> Execution<'a> {
    fn new(terms: &'a mut Terms, steps: &'a [Step]) -> Self {
        let (written, locals, passed, aborts, faults, raises, assumed) = Default::default();
        Self { terms, steps, written, locals, passed, aborts, faults, raises, may_stop: false, assumed }
    }

    fn read(&mut self, cell: usize) -> Term {
        self.written.get(&cell).copied().unwrap_or_else(|| self.terms.cell(cell))
    }

    fn condition(&mut self, value: &Value) -> Term {
        let term = self.value(value);
        self.terms.truth(term)
    }

    fn position(&mut self, position: &Position) -> Term {
        position.0.iter().fold(FALSE, |at, (index, range)| {
            let index = self.value(index);
            self.terms.sum(-range.low, &[(at, range.high - range.low + 1), (index, 1)])
        })
    }

    /// Gives, for each cell that the element may be, the condition that it is that one and what `then` gives there.
    fn cases(&mut self, element: &Element, then: &mut dyn FnMut(&mut Self, usize) -> Term) -> Vec<(usize, Term, Term)> {
        let (position, inside) = (self.position(&element.position), 0..element.cells.len() as i64);
        let known = self.assumed.get(&position).copied().or(self.terms.as_constant(position));
        let possible = known.map(|it| vec![it]).or_else(|| Some(self.terms.values(position)?.to_vec()));
        let possible =
            possible.unwrap_or_else(|| inside.clone().collect()).into_iter().filter(|at| inside.contains(at));
        let case = |at: i64| {
            let (cell, outer) = (element.cells.start + at as usize, self.assumed.insert(position, at));
            let value = then(self, cell);
            if outer.is_none() {
                self.assumed.remove(&position);
            }
            (cell, if known.is_some() { TRUE } else { self.terms.within(position, at, at) }, value)
        };
        possible.map(case).collect()
    }

    /// A comparison with one element of an array is made for each cell apart, so that no cell's value has to be
    /// remembered until the position is known.
    fn comparison(&mut self, op: Op, both: &[Value; 2]) -> Term {
        let mut compare = |run: &mut Self, _| {
            let (left, right) = (run.value(&both[0]), run.value(&both[1]));
            run.terms.binary(op, left, right)
        };
        let mut elements = Vec::new();
        both.iter().for_each(|side| {
            visit(side, &mut |part| elements.extend(if let Value::Element(it) = part { Some(it) } else { None }))
        });
        let [element] = elements[..] else { return compare(self, 0) };
        if !both.iter().all(is_strict) {
            return compare(self, 0);
        }
        let cases = self.cases(element, &mut compare);
        let implications =
            cases.into_iter().map(|(_, is_it, holds)| self.terms.choose(is_it, holds, TRUE)).collect_vec();
        self.terms.all(&implications)
    }

    fn value(&mut self, value: &Value) -> Term {
        match value {
            Value::Constant(value) => self.terms.constant(*value),
            Value::Cell(cell) => self.read(*cell),
            Value::CellWith(cell, op, constant) => {
                let (left, right) = (self.read(*cell), self.terms.constant(*constant));
                self.terms.binary(*op, left, right)
            }
            Value::Element(element) => {
                let mut cases = self.cases(element, &mut |run, cell| run.read(cell));
                let last = cases.pop().map_or(FALSE, |case| case.2);
                cases.into_iter().rfold(last, |otherwise, (_, is_it, value)| self.terms.choose(is_it, value, otherwise))
            }
            Value::Table(entries, default, position) => {
                let key = self.position(position);
                self.terms.lookup(entries, *default, key)
            }
            Value::Local(local) => self.locals.get(local).copied().unwrap_or(FALSE),
            Value::Not(inner) => {
                let inner = self.value(inner);
                self.terms.not(inner)
            }
            Value::All(parts) | Value::Any(parts) => {
                let parts = parts.iter().map(|part| self.condition(part)).collect_vec();
                if matches!(value, Value::All(_)) { self.terms.all(&parts) } else { self.terms.any(&parts) }
            }
            Value::Binary(op, both) if op.is_comparison() => self.comparison(*op, both),
            Value::Binary(op, both) => {
                let (left, right) = (self.value(&both[0]), self.value(&both[1]));
                self.terms.binary(*op, left, right)
            }
            Value::Choose(parts) => {
                let (condition, then, otherwise) =
                    (self.condition(&parts[0]), self.value(&parts[1]), self.value(&parts[2]));
                self.terms.choose(condition, then, otherwise)
            }
            Value::Enabled(action) => self.any_enabled(&|step| step.action == *action),
            Value::Ended => {
                let goes_on = self.any_enabled(&|step| step.role == Role::Ordinary);
                self.terms.not(goes_on)
            }
            Value::Beyond => FALSE,
        }
    }

    fn any_enabled(&mut self, test: &dyn Fn(&Step) -> bool) -> Term {
        self.terms.any(&self.steps.iter().filter(|step| test(step)).map(|step| step.enabled).collect_vec())
    }

    fn reached_with(&mut self, condition: Term) -> Term {
        self.terms.all(&[&self.passed[..], &[condition]].concat())
    }

    fn block(&mut self, block: &[code::Step]) {
        for statement in block {
            match statement {
                code::Step::Set(cell, value) => {
                    let value = self.value(value);
                    self.written.insert(*cell, value);
                }
                code::Step::SetElement(element, value) => {
                    for (cell, is_it, value) in self.cases(element, &mut |run, _| run.value(value)) {
                        let old = self.read(cell);
                        self.written.insert(cell, self.terms.choose(is_it, value, old));
                    }
                }
                code::Step::Let(local, value) => {
                    let value = self.value(value);
                    self.locals.insert(*local, value);
                }
                code::Step::If(condition, then, otherwise) => self.branch(condition, then, otherwise),
                code::Step::Check(condition, is_fault) => {
                    let holds = self.condition(condition);
                    if *is_fault && holds != TRUE {
                        let fails = self.terms.not(holds);
                        let faults = self.reached_with(fails);
                        self.faults.push(faults);
                    }
                    self.may_stop |= holds != TRUE;
                    self.passed.push(holds);
                }
                code::Step::Abort => {
                    let reached = self.reached_with(TRUE);
                    self.aborts.push(reached);
                    self.passed.push(FALSE);
                }
                code::Step::Flag(flag) => {
                    let reached = self.reached_with(TRUE);
                    self.raises.push((*flag, reached));
                }
            }
        }
    }

    fn branch(&mut self, condition: &Value, then: &[code::Step], otherwise: &[code::Step]) {
        let holds = self.condition(condition);
        if holds == TRUE || holds == FALSE {
            return self.block(if holds == TRUE { then } else { otherwise });
        }
        let (before, opposite) = ((self.written.clone(), self.locals.clone()), self.terms.not(holds));
        let then_passes = self.assuming(holds, then);
        let (written, locals) =
            (std::mem::replace(&mut self.written, before.0), std::mem::replace(&mut self.locals, before.1));
        let otherwise_passes = self.assuming(opposite, otherwise);
        self.passed.push(self.terms.choose(holds, then_passes, otherwise_passes));
        for cell in written.keys().chain(self.written.keys()).copied().sorted_unstable().dedup() {
            let (own, other) = (written.get(&cell).copied().unwrap_or_else(|| self.terms.cell(cell)), self.read(cell));
            self.written.insert(cell, self.terms.choose(holds, own, other));
        }
        for (local, own) in locals {
            let other = self.locals.get(&local).copied().unwrap_or(own);
            self.locals.insert(local, self.terms.choose(holds, own, other));
        }
    }

    /// Gives the condition under which the block runs to its end.
    fn assuming(&mut self, condition: Term, block: &[code::Step]) -> Term {
        let depth = self.passed.len();
        self.passed.push(condition);
        self.block(block);
        self.terms.all(&self.passed.split_off(depth)[1..])
    }
}

/// Whether every part is always evaluated. If not, an element's position may be out of range where it is not needed.
fn is_strict(value: &Value) -> bool {
    !mentions(value, |part| matches!(part, Value::All(_) | Value::Any(_) | Value::Choose(_)))
}
