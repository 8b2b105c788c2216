//! Each rule becomes an action, whose parameters are the receiver and the message's arguments.

use itertools::Itertools;

use super::names::{Names, Place, Rule};
use super::schema::{Field, Schema, refuse_duplicates};
use super::storage::Storage;
use super::syntax::{self, Creation, Grammar, Statement, StatementKind};
use crate::frontend::Reader;
use crate::ir::{Action, Expr, Failure, FaultKind, LocalId, Op, Range, Stmt, System, TypeId};
use crate::property::{Bindings, Name, Sort, Term, Value, value};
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
            refuse_duplicates("an argument", &rule.arguments, reader);
            let names = Names::new(system, schema, Place::Rule(storage));
            let lowered = Lowering { names, storage, problems: &mut reader.diagnostics }.rule(entity, rule);
            rules.extend(reader.or_report(lowered));
        }
    }
    rules
}

/// The receiver and the arguments of a message, as the parameters of an action.
pub fn parameters<'n>(
    receivers: TypeId,
    arguments: impl Iterator<Item = (&'n Name, &'n Field)>,
    system: &mut System,
) -> (Vec<LocalId>, Vec<Expr>) {
    let mut params = vec![system.add_local("self", receivers)];
    params.extend(arguments.map(|(name, field)| system.add_local(&name.text, field.ty)));
    let key = params.iter().copied().map(Expr::Local).collect();
    (params, key)
}

struct Lowering<'a> {
    names: Names<'a>,
    storage: &'a Storage,
    problems: &'a mut Vec<Diagnostic>,
}

impl Lowering<'_> {
    fn rule(&mut self, entity: usize, rule: &syntax::Rule) -> Fallible<Rule> {
        let (schema, objects) = (self.names.schema, &self.storage.entities[entity]);
        let message = schema.message(entity, &rule.message)?;
        let declared = &schema.entities[entity].messages[message];
        declared.expect_arguments(rule.arguments.len(), &rule.message)?;
        let (params, key) =
            parameters(objects.slots, rule.arguments.iter().zip(&declared.arguments), self.names.system);
        let arguments = itertools::izip!(&rule.arguments, &declared.arguments, &key[1..])
            .map(|(name, field, expr)| (name.text.clone(), Some(Value { expr: expr.clone(), sort: field.sort })))
            .collect_vec();
        self.names.receiver = Some((entity, key[0].clone()));
        self.names.locals.clone_from(&arguments);

        let accepts = rule.guard.as_ref().map_or(Expr::TRUE, |guard| self.condition(guard));
        let guard = objects.mailboxes[message].pending.holds(&key).and(accepts);
        let mut effect = objects.take(message, &key, rule.name.span);
        effect.extend(self.block(&rule.body));
        let action = Action::new(&rule.name.text, rule.name.span, params, guard, effect).owned_by(objects.component);
        let action = self.names.system.add_action(action);
        Ok(Rule { name: rule.name.clone(), action, entity, message, arguments, guard: rule.guard.clone() })
    }

    fn typed(&mut self, term: &Term, wanted: Sort) -> Fallible<Expr> {
        self.names.typed(term, wanted, &Bindings::default())
    }

    /// An error is kept, so that the statements under the condition are still looked at.
    fn condition(&mut self, term: &Term) -> Expr {
        self.typed(term, Sort::Bool).map_err(|problem| self.problems.push(problem)).unwrap_or(Expr::TRUE)
    }

    fn block(&mut self, block: &[Statement]) -> Vec<Stmt> {
        let (outer_locals, mut out) = (self.names.locals.len(), Vec::new());
        for statement in block {
            if let Err(problem) = self.statement(statement, &mut out) {
                self.problems.push(problem);
            }
        }
        self.names.locals.truncate(outer_locals);
        out
    }

    fn statement(&mut self, statement: &Statement, out: &mut Vec<Stmt>) -> Fallible<()> {
        let origin = statement.span;
        match &statement.kind {
            StatementKind::Assign { target, value } => self.assign(target, value, origin, out)?,
            StatementKind::Send { message, arguments, to } => self.send(message, arguments, to, origin, out)?,
            StatementKind::Let { name, indices, value } => {
                let bound = match indices.first() {
                    None => self.value(value, out).map(|value| self.hold(&name.text, value, origin, out)),
                    Some(index) => Err(Diagnostic::error("type", "only `init` can give a name with an index")
                        .at(index.span)
                        .help("keep the values in an array attribute")),
                };
                self.names.locals.push((name.text.clone(), bound.clone().ok()));
                bound?;
            }
            StatementKind::If { branches, otherwise } => {
                let branches = branches.iter().map(|(test, body)| (test.span, self.condition(test), self.block(body)));
                let nest = |rest, (origin, test, body)| vec![Stmt::branch(origin, test, body, rest)];
                out.extend(branches.collect_vec().into_iter().rev().fold(self.block(otherwise), nest));
            }
            StatementKind::For { variable, range, body } => self.repeat(variable, range, body, origin, out)?,
            StatementKind::Assert(condition) => {
                let failure =
                    Failure::fault(FaultKind::Assertion, format!("the assertion `{}` fails", condition.text()));
                out.push(Stmt::check(origin, self.typed(condition, Sort::Bool)?, failure));
            }
        }
        Ok(())
    }

    /// The value as it is now, whatever later statements change.
    fn hold(&mut self, name: &str, value: Value, origin: Span, out: &mut Vec<Stmt>) -> Value {
        if value.expr.as_constant().is_some() || matches!(value.expr, Expr::Local(_)) {
            return value;
        }
        let local = match value.sort {
            Sort::Named(ty) => self.names.system.add_local(name, ty),
            _ => self.names.system.local_for(name, &value.expr),
        };
        out.push(Stmt::set(origin, local, value.expr));
        Value { expr: Expr::Local(local), sort: value.sort }
    }

    fn value(&mut self, term: &Term, out: &mut Vec<Stmt>) -> Fallible<Value> {
        match Creation::of(term) {
            Some(creation) => self.create(&creation, term.span, out),
            None => value(&mut self.names, term, &Bindings::default()),
        }
    }

    fn value_for(&mut self, field: &Field, term: &Term, out: &mut Vec<Stmt>) -> Fallible<Expr> {
        match Creation::of(term) {
            Some(creation) => self.create(&creation, term.span, out)?.expect(field.sort, term, self.names.system),
            None => self.typed(term, field.sort),
        }
    }

    fn create(&mut self, creation: &Creation, origin: Span, out: &mut Vec<Stmt>) -> Fallible<Value> {
        let (index, settings) = self.names.schema.settings(creation)?;
        let (entity, objects) = (&self.names.schema.entities[index], &self.storage.entities[index]);
        let misplaced = || Diagnostic::error("type", "`new` cannot stand here").at(origin);
        let pool = objects.pool.ok_or_else(misplaced)?;
        if objects.most == 0 {
            out.push(Stmt::check(origin, Expr::FALSE, Failure::Bound(pool.exhausted)));
        }
        let object = Expr::Local(pool.allocate(self.names.system, "created", origin, out));
        for (attribute, term) in settings {
            let field = &entity.attributes[attribute];
            let value = self.value_for(field, term, out)?;
            let elements = field.dimensions.iter().map(|&ty| self.names.system.add_local("element", ty)).collect_vec();
            let indices = [object.clone()].into_iter().chain(elements.iter().copied().map(Expr::Local));
            let assignment = Stmt::assign(term.span, objects.attributes[attribute], indices, value);
            out.push(elements.iter().rfold(assignment, |body, &element| Stmt::each(term.span, element, vec![body])));
        }
        Ok(Value::named(entity.reference, object))
    }

    fn assign(&mut self, target: &Term, term: &Term, origin: Span, out: &mut Vec<Stmt>) -> Fallible<()> {
        let Some(slot) = self.names.slot(target, &Bindings::default())? else {
            value(&mut self.names, target, &Bindings::default())?;
            let problem = Diagnostic::error("type", format!("`{}` is not an attribute", target.text()));
            return Err(problem.at(target.span).help("only attributes change; `let` gives a new value a name"));
        };
        let value = self.value_for(&self.names.schema.entities[slot.entity].attributes[slot.attribute], term, out)?;
        let variable = self.storage.entities[slot.entity].attributes[slot.attribute];
        out.push(Stmt::assign(origin, variable, [slot.object].into_iter().chain(slot.indices), value));
        Ok(())
    }

    fn send(&mut self, name: &Name, arguments: &[Term], to: &Term, origin: Span, out: &mut Vec<Stmt>) -> Fallible<()> {
        let receiver = self.value(to, out)?;
        let (entity, receiver) = self.names.as_object(receiver, to)?;
        let message = self.names.schema.message(entity, name)?;
        let declared = &self.names.schema.entities[entity].messages[message];
        declared.expect_arguments(arguments.len(), name)?;
        if self.names.system.range(&receiver).contains(0) {
            let null = Expr::Symbol(self.names.schema.entities[entity].reference, 0);
            let failure = format!("`{}` is sent to `{}`, which is null", name.text, to.text());
            out.push(Stmt::check(origin, receiver.clone().differs(null), Failure::fault(FaultKind::Index, failure)));
        }
        let mut key = vec![receiver];
        for (field, argument) in declared.arguments.iter().zip(arguments) {
            let value = self.value_for(field, argument, out)?;
            let system = &*self.names.system;
            let message = format!("in `{}`, {}", name.text, field.out_of_range(system));
            let failure = Failure::Fault(FaultKind::Range, message.into(), Some(value.clone()));
            match within(&value, system[field.ty].range(), system) {
                Expr::Bool(true) => {}
                fits => out.push(Stmt::check(argument.span, fits, failure)),
            }
            key.push(value);
        }
        out.extend(self.storage.entities[entity].send(message, &key, origin));
        Ok(())
    }

    /// The loop runs over every value that the ends allow, and skips those that are outside them now.
    fn repeat(
        &mut self,
        name: &Name,
        range: &[Term; 2],
        body: &[Statement],
        origin: Span,
        out: &mut Vec<Stmt>,
    ) -> Fallible<()> {
        let (first, last) = (self.typed(&range[0], Sort::Int)?, self.typed(&range[1], Sort::Int)?);
        let first = self.hold("first", Value::integer(first), origin, out).expr;
        let last = self.hold("last", Value::integer(last), origin, out).expr;
        let system = &mut *self.names.system;
        let (low, high) = (system.range(&first).low, system.range(&last).high);
        let values = system.integers(low, high.max(low));
        let counter = system.add_local(&name.text, values);
        let ends = [(Op::Ge, first), (Op::Le, last)].into_iter().filter(|end| end.1.as_constant().is_none());
        let is_inside = Expr::all(ends.map(|(op, end)| Expr::binary(op, Expr::Local(counter), end)));

        self.names.locals.push((name.text.clone(), Some(Value::integer(Expr::Local(counter)))));
        let body = self.block(body);
        self.names.locals.pop();
        let body = if is_inside == Expr::TRUE { body } else { vec![Stmt::when(origin, is_inside, body)] };
        out.extend((low <= high).then(|| Stmt::each(origin, counter, body)));
        Ok(())
    }
}

fn within(value: &Expr, allowed: Range, system: &System) -> Expr {
    let range = system.range(value);
    let low = (range.low < allowed.low).then(|| value.clone().with(Op::Ge, allowed.low));
    let high = (range.high > allowed.high).then(|| value.clone().with(Op::Le, allowed.high));
    Expr::all(low.into_iter().chain(high))
}
