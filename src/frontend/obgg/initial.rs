//! Runs `init`, which gives the initial graph.

use itertools::Itertools;

use super::data::{Axis, Data};
use super::graph::{InitialGraph, Pending, constant_value};
use super::names::{Local, Names, Place};
use super::schema::{Field, Schema};
use super::syntax::{Creation, Domain, Send, Statement, StatementKind};
use crate::ir::{Expr, Range, System};
use crate::limits;
use crate::property::{Bindings, Name, Sort, Term, Value};
use crate::source::{Diagnostic, Fallible, Span};

pub fn run(block: &[Statement], schema: &Schema, system: &mut System, problems: &mut Vec<Diagnostic>) -> InitialGraph {
    let graph = InitialGraph::new(schema.entities.len());
    let mut runner = Runner { graph, schema, system, counters: Vec::new(), work: 0, problems: Vec::new() };
    runner.block(block);
    problems.extend(runner.problems.into_iter().unique_by(|problem| problem.span));
    runner.graph.is_complete = true;
    runner.graph
}

struct Runner<'a> {
    graph: InitialGraph,
    schema: &'a Schema,
    system: &'a mut System,
    /// The variables of the enclosing loops.
    counters: Vec<Local>,
    work: usize,
    problems: Vec<Diagnostic>,
}

impl Runner<'_> {
    fn names(&mut self) -> Names<'_> {
        Names { locals: self.counters.clone(), ..Names::new(self.system, self.schema, Place::Init(&self.graph)) }
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            if self.work <= limits::INIT_STEPS
                && let Err(problem) = self.spend(1, statement.span).and_then(|()| self.statement(statement))
            {
                self.problems.push(problem);
            }
        }
    }

    fn spend(&mut self, work: usize, span: Span) -> Fallible<()> {
        self.work = self.work.saturating_add(work);
        if self.work <= limits::INIT_STEPS {
            return Ok(());
        }
        let problem = Diagnostic::error("too-large", format!("`init` takes more than {} steps", limits::INIT_STEPS));
        Err(problem.at(span).help("use smaller ranges or fewer objects"))
    }

    fn statement(&mut self, statement: &Statement) -> Fallible<()> {
        match &statement.kind {
            StatementKind::Assign { target, value } => self.assign(target, value),
            StatementKind::Send(send) => self.send(send, statement.span),
            StatementKind::Var { .. } => {
                let problem = Diagnostic::error("type", "only a rule has variables").at(statement.span);
                Err(problem.help("use `let`, which may give a name again here"))
            }
            StatementKind::Choose { .. } | StatementKind::Either(_) => {
                let problem = Diagnostic::error("type", "there is one initial graph, so `init` cannot choose");
                Err(problem.at(statement.span).help("choose in a rule that runs first"))
            }
            StatementKind::Let { name, indices, value } => self.bind(name, indices, value),
            StatementKind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.names().constant(condition, Sort::Bool)? != 0 {
                        self.block(body);
                        return Ok(());
                    }
                }
                self.block(otherwise);
                Ok(())
            }
            StatementKind::For { variable, domain, body } => {
                let (values, known_problems) = (self.values(domain, statement.span)?, self.problems.len());
                for value in values {
                    self.counters.push(Local::new(variable, Data::from(value)));
                    self.block(body);
                    self.counters.pop();
                    if self.problems.len() > known_problems + 100 {
                        break;
                    }
                }
                Ok(())
            }
            StatementKind::Assert(condition) if self.names().constant(condition, Sort::Bool)? != 0 => Ok(()),
            StatementKind::Assert(condition) => {
                Err(Diagnostic::error("assertion", format!("`{}` is false", condition.text())).at(statement.span))
            }
        }
    }

    fn values(&mut self, domain: &Domain, span: Span) -> Fallible<Vec<Value>> {
        let axis = match domain {
            Domain::Set(term) => return self.members(term),
            Domain::Bool => Axis::BOOLEAN,
            Domain::Range(ends) => {
                let (low, high) =
                    (self.names().constant(&ends[0], Sort::Int)?, self.names().constant(&ends[1], Sort::Int)?);
                Axis { sort: Sort::Int, range: Range { low, high } }
            }
        };
        self.spend(axis.size().saturating_sub(1), span)?;
        Ok(axis.constants().map(|expr| Value { expr, sort: axis.sort }).collect())
    }

    fn members(&mut self, term: &Term) -> Fallible<Vec<Value>> {
        let set = self.names().data(term, None, &Bindings::default())?;
        let axis = set.members(term, self.system)?;
        self.spend(axis.size(), term.span)?;
        let holds: Vec<i64> = set.cells.iter().map(|cell| constant_value(cell, term)).try_collect()?;
        Ok(axis
            .constants()
            .zip(holds)
            .filter(|member| member.1 != 0)
            .map(|(expr, _)| Value { expr, sort: axis.sort })
            .collect())
    }

    fn value(&mut self, term: &Term) -> Fallible<Value> {
        if let Some(creation) = Creation::of(term) {
            return self.create(&creation, term.span);
        }
        let found = self.names().data(term, None, &Bindings::default())?.single(term)?;
        constant_value(&found.expr, term).map(|_| found)
    }

    fn values_for(&mut self, field: &Field, term: &Term, may_fill: bool) -> Fallible<Vec<i64>> {
        self.spend(field.shape.size() - 1, term.span)?;
        match Creation::of(term).filter(|_| field.shape.axes.is_empty() || may_fill) {
            Some(creation) => {
                let object = self.create(&creation, term.span)?.expect(field.shape.sort, term, self.system)?;
                Ok(vec![constant_value(&object, term)?; field.shape.size()])
            }
            None => self.names().constants_for(field, term, may_fill),
        }
    }

    fn create(&mut self, creation: &Creation, span: Span) -> Fallible<Value> {
        let (index, settings) = self.schema.settings(creation)?;
        let entity = &self.schema.entities[index];
        let slot = self.graph.objects[index].len() as i64 + 1;
        if let Some((limit, _)) = entity.limit.as_ref().filter(|limit| slot > limit.0) {
            let message = format!("`init` creates more than the limit of {limit} for `{}`", entity.name.text);
            return Err(Diagnostic::error("limit", message).at(span).help("raise the limit"));
        }
        self.spend(entity.attributes.values().map(|field| field.shape.size()).sum(), span)?;
        self.graph.objects[index].push(entity.attributes.values().map(|field| field.initial.clone()).collect());
        self.graph.created.push((index, slot));
        self.system[entity.reference].high = slot;
        self.system[entity.reference].symbols.push(format!("{}#{slot}", entity.name.text));
        for (attribute, term) in settings {
            self.graph.objects[index][slot as usize - 1][attribute] =
                self.values_for(&entity.attributes[attribute], term, true)?;
        }
        Ok(Value::named(entity.reference, Expr::Symbol(entity.reference, slot)))
    }

    fn assign(&mut self, target: &Term, term: &Term) -> Fallible<()> {
        let Some(slot) = self.names().slot(target, &Bindings::default())? else {
            let problem = Diagnostic::error("type", format!("`{}` is not an attribute of an object", target.text()));
            return Err(problem.at(target.span).help("write `object.attribute = ...`, or `let name = ...`"));
        };
        let field = &self.schema.entities[slot.entity].attributes[slot.attribute];
        let (object, cells) = self.graph.cells(&slot, field, target)?;
        let values = self.values_for(&field.indexed(slot.indices.len()), term, false)?;
        self.graph.objects[slot.entity][object][slot.attribute][cells].copy_from_slice(&values);
        Ok(())
    }

    fn send(&mut self, send: &Send, origin: Span) -> Fallible<()> {
        let to = &send.to;
        for receiver in if send.is_broadcast { self.members(to)? } else { vec![self.value(to)?] } {
            let (entity, receiver) = self.names().as_object(receiver, to)?;
            let message = self.schema.message(entity, &send.message)?;
            let declared = &self.schema.entities[entity].messages[message];
            let (arguments, mut key) = (declared.given_by(send, self.schema)?, vec![constant_value(&receiver, to)?]);
            if key[0] == 0 {
                return Err(Diagnostic::error("range", format!("`{}` is null here", to.text())).at(to.span));
            }
            for (field, argument) in declared.arguments.iter().zip(arguments) {
                key.extend(self.values_for(field, argument, false)?);
            }
            self.graph.messages.push(Pending { entity, message, key, origin });
        }
        Ok(())
    }

    fn bind(&mut self, name: &Name, indices: &[Term], term: &Term) -> Fallible<()> {
        let indices: Vec<i64> = indices.iter().map(|index| self.names().constant(index, Sort::Int)).try_collect()?;
        let found = self.value(term);
        self.graph.bind(&name.text, &indices, found.clone().ok());
        found.map(drop)
    }
}
