//! Each rule becomes an action: its guard, and the branches, loops and choices of its body.

use itertools::Itertools;

use super::data::{Axis, Data, tuples};
use super::effects::Effects;
use super::names::{Local, Names, Place, Rule};
use super::schema::{Schema, refuse_duplicates};
use super::storage::{Receipt, Storage};
use super::syntax::{self, Domain, Grammar, Statement, StatementKind};
use crate::frontend::Reader;
use crate::ir::{Action, Expr, Failure, FaultKind, LocalId, NoteId, Op, Range, Stmt, System, TypeId};
use crate::limits;
use crate::property::{Bindings, Name, Sort, Term, Value};
use crate::source::{Diagnostic, Fallible, Span};

pub fn lower(
    grammar: &Grammar,
    schema: &Schema,
    storage: &Storage,
    system: &mut System,
    reader: &mut Reader,
) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (entity, written) in grammar.entities.iter().enumerate() {
        for rule in &written.rules {
            refuse_duplicates("an argument", rule.arguments.iter().flatten(), reader);
            let effects = Effects::new(Names::new(system, schema, Place::Rule(storage)), storage);
            let (problems, loops, choices) = (&mut reader.diagnostics, Vec::new(), Vec::new());
            let lowered =
                Lowering { effects, problems, loops, choices, choice_parameters: Vec::new() }.rule(entity, rule);
            rules.extend(reader.or_report(lowered));
        }
    }
    rules
}

struct Lowering<'a> {
    effects: Effects<'a>,
    problems: &'a mut Vec<Diagnostic>,
    /// The variables of the enclosing loops.
    loops: Vec<(Axis, LocalId)>,
    choices: Vec<(NoteId, String, TypeId)>,
    choice_parameters: Vec<LocalId>,
}

/// The variable of a loop or a choice. It runs over all of its type, and `is_inside` tells which values count.
struct Counter {
    axis: Axis,
    local: LocalId,
    is_inside: Expr,
}

impl Lowering<'_> {
    fn rule(mut self, entity: usize, rule: &syntax::Rule) -> Fallible<Rule> {
        let (names, objects) = (&mut self.effects.names, &self.effects.storage.entities[entity]);
        let message = rule.message.as_ref().map(|name| names.schema.message(entity, name)).transpose()?;
        let Receipt { mut params, key, guard, mut effect } = match message.zip(rule.message.as_ref()) {
            Some((message, name)) => {
                let declared = &names.schema.entities[entity].messages[message];
                let arguments = rule.arguments.clone().unwrap_or_else(|| declared.names().cloned().collect());
                declared.expect_arguments(arguments.len(), name)?;
                let receipt = objects.receipt(message, declared.cells(&arguments), rule.name.span, names.system);
                let values = declared.split(&receipt.key).map(|(field, cells)| field.shape.with_cells(cells.to_vec()));
                names.locals = arguments.iter().zip(values).map(|(name, data)| Local::new(name, data)).collect();
                receipt
            }
            None => {
                let own = names.system.add_local("self", objects.slots);
                let guard = objects.is_running(&Expr::Local(own));
                Receipt { params: vec![own], key: vec![Expr::Local(own)], guard, effect: Vec::new() }
            }
        };
        names.receiver = Some((entity, key[0].clone()));
        let arguments = names.locals.clone();

        let guard = guard.and(rule.guard.as_ref().map_or(Expr::TRUE, |guard| self.condition(guard)));
        effect.extend(self.block(&rule.body));
        params.extend(&self.choice_parameters);
        let action = Action::new(&rule.name.text, rule.name.span, params, guard, effect).owned_by(objects.component);
        Ok(Rule {
            name: rule.name.clone(),
            action: self.effects.names.system.add_action(action),
            entity,
            message,
            arguments,
            guard: rule.guard.clone(),
            choice_parameters: self.choice_parameters.len(),
            choices: self.choices,
        })
    }

    fn typed(&mut self, term: &Term, wanted: Sort) -> Fallible<Expr> {
        self.effects.names.typed(term, wanted, &Bindings::default())
    }

    /// An error is kept, so that the statements under the condition are still looked at.
    fn condition(&mut self, term: &Term) -> Expr {
        self.typed(term, Sort::Bool).map_err(|problem| self.problems.push(problem)).unwrap_or(Expr::TRUE)
    }

    fn block(&mut self, block: &[Statement]) -> Vec<Stmt> {
        let (outer_locals, mut out) = (self.effects.names.locals.len(), Vec::new());
        for statement in block {
            if let Err(problem) = self.statement(statement, &mut out) {
                self.problems.push(problem);
            }
        }
        self.effects.names.locals.truncate(outer_locals);
        out
    }

    /// A name whose definition has an error is still known, so that its uses are no further errors.
    fn bind(&mut self, name: &Name, local: Fallible<Local>) -> Fallible<()> {
        self.effects.names.locals.push(local.clone().unwrap_or_else(|_| Local::new(name, None)));
        local.map(drop)
    }

    fn statement(&mut self, statement: &Statement, out: &mut Vec<Stmt>) -> Fallible<()> {
        let origin = statement.span;
        match &statement.kind {
            StatementKind::Assign { target, value } => self.effects.assign(target, value, origin, out)?,
            StatementKind::Send(send) if send.is_broadcast => {
                let counter = self.members("receiver", &send.to, origin, out)?;
                let mut body = Vec::new();
                self.effects.send(send, counter.value(), origin, &mut body)?;
                out.extend(counter.repeat(body, origin));
            }
            StatementKind::Send(send) => {
                let receiver = self.effects.value(&send.to, out)?.single(&send.to)?;
                self.effects.send(send, receiver, origin, out)?;
            }
            StatementKind::Let { name, indices, value } => {
                let data = match indices.first() {
                    None => self.effects.value(value, out).map(|data| self.effects.hold(&name.text, data, origin, out)),
                    Some(index) => Err(Diagnostic::error("type", "only `init` can give a name with an index")
                        .at(index.span)
                        .help("keep the values in an array attribute")),
                };
                self.bind(name, data.map(|data| Local::new(name, data)))?;
            }
            StatementKind::Var { name, ty, value } => {
                let local = self.effects.variable(name, ty.as_ref(), value.as_ref(), origin, out);
                self.bind(name, local)?;
            }
            StatementKind::Choose { name, domain, condition } => {
                let counter = self.counter(name, domain, origin, out);
                self.bind(
                    name,
                    counter.as_ref().map(|it| Local::new(name, Data::from(it.value()))).map_err(Clone::clone),
                )?;
                let Counter { local, is_inside, .. } = counter?;
                self.choose(local, format!("chooses {} =", name.text), origin, out)?;
                let is_allowed = is_inside.and(condition.as_ref().map_or(Expr::TRUE, |it| self.condition(it)));
                out.extend(Stmt::if_any(origin, !is_allowed, vec![Stmt::abort(origin)]));
            }
            StatementKind::Either(blocks) => {
                let numbers = self.effects.names.system.integers(1, blocks.len() as i64);
                let branch = self.effects.names.system.add_local("branch", numbers);
                self.choose(branch, "takes branch".into(), origin, out)?;
                for (block, number) in blocks.iter().zip(1..) {
                    out.extend(Stmt::if_any(origin, Expr::Local(branch).with(Op::Eq, number), self.block(block)));
                }
            }
            StatementKind::If { branches, otherwise } => {
                let branches = branches.iter().map(|(test, body)| (test.span, self.condition(test), self.block(body)));
                let nest = |rest, (origin, test, body)| vec![Stmt::branch(origin, test, body, rest)];
                out.extend(branches.collect_vec().into_iter().rev().fold(self.block(otherwise), nest));
            }
            StatementKind::For { variable, domain, body } => {
                let counter = self.counter(variable, domain, origin, out)?;
                self.effects.names.locals.push(Local::new(variable, Data::from(counter.value())));
                self.loops.push((counter.axis, counter.local));
                let body = self.block(body);
                self.loops.pop();
                self.effects.names.locals.pop();
                out.extend(counter.repeat(body, origin));
            }
            StatementKind::Assert(condition) => {
                let failure =
                    Failure::fault(FaultKind::Assertion, format!("the assertion `{}` fails", condition.text()));
                out.push(Stmt::check(origin, self.typed(condition, Sort::Bool)?, failure));
            }
        }
        Ok(())
    }

    fn counter_over(&mut self, name: &str, axis: Axis, is_inside: impl FnOnce(Expr, &System) -> Expr) -> Counter {
        let names = &mut self.effects.names;
        let ty = self.effects.storage.type_of(axis, names.schema, names.system);
        let (local, range) = (names.system.add_local(name, ty), names.system[ty].range());
        let is_inside = if axis.size() == 0 { Expr::FALSE } else { is_inside(Expr::Local(local), names.system) };
        Counter { axis: Axis { range, ..axis }, local, is_inside }
    }

    /// The domain is worked out once, before the first round.
    fn counter(&mut self, name: &Name, domain: &Domain, origin: Span, out: &mut Vec<Stmt>) -> Fallible<Counter> {
        let ends = match domain {
            Domain::Bool => return Ok(self.counter_over(&name.text, Axis::BOOLEAN, |_, _| Expr::TRUE)),
            Domain::Set(term) => return self.members(&name.text, term, origin, out),
            Domain::Range(ends) => ends,
        };
        let ends = [("first", self.typed(&ends[0], Sort::Int)?), ("last", self.typed(&ends[1], Sort::Int)?)];
        let [first, last] =
            ends.map(|(name, end)| self.effects.hold(name, Value::integer(end).into(), origin, out).cells.remove(0));
        let system = &self.effects.names.system;
        let range = Range { low: system.range(&first).low, high: system.range(&last).high };
        let ends = [(Op::Ge, first), (Op::Le, last)].into_iter().filter(|end| end.1.as_constant().is_none());
        let is_inside = |value: Expr, _: &System| Expr::all(ends.map(|(op, end)| Expr::binary(op, value.clone(), end)));
        Ok(self.counter_over(&name.text, Axis { sort: Sort::Int, range }, is_inside))
    }

    fn members(&mut self, name: &str, term: &Term, origin: Span, out: &mut Vec<Stmt>) -> Fallible<Counter> {
        let set = self.effects.names.data(term, None, &Bindings::default())?;
        let axis = set.members(term, self.effects.names.system)?;
        let set = self.effects.hold("has", set, origin, out);
        Ok(self.counter_over(name, axis, |value, system| set.contains(&value, system)))
    }

    /// A choice is a parameter of the action. In a loop it is one for each round.
    fn choose(&mut self, local: LocalId, words: String, origin: Span, out: &mut Vec<Stmt>) -> Fallible<()> {
        let system = &mut *self.effects.names.system;
        let (axes, chosen) = (self.loops.iter().map(|it| it.0).collect_vec(), system[local].clone());
        let rounds = tuples(&axes).take(limits::CHOICES + 1).count();
        if self.choice_parameters.len() + rounds > limits::CHOICES {
            let problem =
                Diagnostic::error("too-large", format!("this rule makes more than {} choices", limits::CHOICES));
            return Err(problem.at(origin).help("make them in several steps"));
        } else if axes.is_empty() {
            self.choice_parameters.push(local);
        } else {
            let params =
                (1..=rounds).map(|round| system.add_local(format!("{}_{round}", chosen.name), chosen.ty)).collect_vec();
            let all =
                Data { sort: Sort::Int, axes, is_set: false, cells: params.iter().copied().map(Expr::Local).collect() };
            let mut current = self.loops.iter().fold(all, |array, &(_, counter)| array.element(&Expr::Local(counter)));
            out.push(Stmt::set(origin, local, current.cells.remove(0)));
            self.choice_parameters.extend(params);
        }
        let note = system.add_note(&words);
        out.push(Stmt::note(origin, note, [Expr::Local(local)]));
        self.choices.push((note, words, chosen.ty));
        Ok(())
    }
}

impl Counter {
    fn value(&self) -> Value {
        Value { expr: Expr::Local(self.local), sort: self.axis.sort }
    }

    fn repeat(self, body: Vec<Stmt>, origin: Span) -> Option<Stmt> {
        let body = match self.is_inside {
            Expr::Bool(false) => return None,
            Expr::Bool(true) => body,
            is_inside => vec![Stmt::when(origin, is_inside, body)],
        };
        Some(Stmt::each(origin, self.local, body))
    }
}
