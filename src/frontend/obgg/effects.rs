//! The statements of a rule that compute and change values: `let`, `var`, assignments, `new` and `send`.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::data::{Axis, Data, Shape, fill, tuples};
use super::names::{Local, Names};
use super::schema::Field;
use super::storage::Storage;
use super::syntax::{Creation, Send, Type, split_indices};
use crate::ir::{BOOL, Expr, Failure, FaultKind, LocalId, Stmt};
use crate::property::{Bindings, Name, Sort, Term, Value};
use crate::source::{Diagnostic, Fallible, Span};

pub struct Effects<'a> {
    pub names: Names<'a>,
    pub storage: &'a Storage,
    /// The cells of every `var`.
    variables: FxHashSet<LocalId>,
}

impl<'a> Effects<'a> {
    pub fn new(names: Names<'a>, storage: &'a Storage) -> Self {
        Self { names, storage, variables: FxHashSet::default() }
    }

    fn can_change(&self, part: &Expr) -> bool {
        matches!(part, Expr::Read(..)) || matches!(part, Expr::Local(local) if self.variables.contains(local))
    }

    /// The value as it is now, whatever later statements change.
    pub fn hold(&mut self, name: &str, mut data: Data, origin: Span, out: &mut Vec<Stmt>) -> Data {
        let is_single = data.is_single();
        for (at, cell) in data.cells.iter_mut().enumerate() {
            let is_cheap =
                cell.children().is_empty() || (!is_single && cell.children().iter().all(|it| it.children().is_empty()));
            let may_fault = matches!(cell, Expr::Binary(op, _) if !op.is_comparison());
            if is_cheap && !may_fault && !cell.contains(&|part| self.can_change(part)) {
                continue;
            }
            let name = if is_single { name.to_owned() } else { format!("{name}_{}", at + 1) };
            let local = match data.sort {
                Sort::Named(ty) => self.names.system.add_local(name, ty),
                _ => self.names.system.local_for(name, cell),
            };
            out.push(Stmt::set(origin, local, std::mem::replace(cell, Expr::Local(local))));
        }
        data
    }

    pub fn value(&mut self, term: &Term, out: &mut Vec<Stmt>) -> Fallible<Data> {
        self.hinted(term, None, out)
    }

    fn hinted(&mut self, term: &Term, hint: Option<Sort>, out: &mut Vec<Stmt>) -> Fallible<Data> {
        match Creation::of(term) {
            Some(creation) => self.create(&creation, term.span, out).map(Data::from),
            None => self.names.data(term, hint, &Bindings::default()),
        }
    }

    fn fit(&mut self, data: Data, field: &Field, term: &Term, out: &mut Vec<Stmt>) -> Fallible<Vec<Expr>> {
        let (cells, fits) = data.fit(&field.shape, term, self.names.system)?;
        let failure = Failure::fault(FaultKind::Range, field.cannot_hold(term));
        out.extend((fits != Expr::TRUE).then(|| Stmt::check(term.span, fits, failure)));
        Ok(cells)
    }

    fn cells_for(&mut self, field: &Field, term: &Term, out: &mut Vec<Stmt>) -> Fallible<Vec<Expr>> {
        let data = self.hinted(term, field.shape.hint(), out)?;
        self.fit(data, field, term, out)
    }

    /// The first value of an attribute or a variable. One cell stands for every element of an array.
    fn first_cells(&mut self, field: &Field, term: &Term, out: &mut Vec<Stmt>) -> Fallible<Vec<Expr>> {
        let data = self.hinted(term, field.shape.hint(), out)?;
        let fills = data.is_single() && !field.shape.is_set;
        self.fit(data, &field.indexed(if fills { field.shape.axes.len() } else { 0 }), term, out)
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
            let (field, variable) = (&entity.attributes[attribute], objects.attributes[attribute]);
            match &self.first_cells(field, term, out)?[..] {
                [each] => out.push(fill(variable, &object, each.clone(), term.span, self.names.system)),
                cells => out.extend(tuples(&field.shape.axes).zip(cells).map(|(indices, cell)| {
                    Stmt::assign(term.span, variable, [object.clone()].into_iter().chain(indices), cell.clone())
                })),
            }
        }
        Ok(Value::named(entity.reference, object))
    }

    pub fn variable(
        &mut self,
        name: &Name,
        ty: Option<&Type>,
        value: Option<&Term>,
        origin: Span,
        out: &mut Vec<Stmt>,
    ) -> Fallible<Local> {
        let (field, cells) = match (ty, value) {
            (None, Some(term)) => {
                let data = self.value(term, out)?;
                let field = Field::new(name, self.inferred(name, &data)?, self.names.system);
                let cells = self.fit(data, &field, term, out)?;
                (field, cells)
            }
            (Some(ty), _) => {
                let field = Field::new(name, self.names.schema.shape(ty, self.names.system)?, self.names.system);
                let lowest = vec![self.names.system.constant(field.shape.ty, field.initial[0])];
                let cells = value.map_or(Ok(lowest), |term| self.first_cells(&field, term, out))?;
                (field, cells)
            }
            (None, None) => return Err(needs_type(name)),
        };
        let mut locals = Vec::new();
        for (at, cell) in cells.iter().cycle().take(field.shape.size()).enumerate() {
            let text =
                if field.shape.axes.is_empty() { name.text.clone() } else { format!("{}_{}", name.text, at + 1) };
            locals.push(self.names.system.add_local(text, field.shape.ty));
            out.push(Stmt::set(origin, locals[at], cell.clone()));
        }
        self.variables.extend(&locals);
        let data = field.shape.with_cells(locals.into_iter().map(Expr::Local));
        Ok(Local { declaration: Some(field), ..Local::new(name, data) })
    }

    /// A value says which Booleans, enumeration or entity are meant, but not which integers.
    fn inferred(&self, name: &Name, data: &Data) -> Fallible<Shape> {
        let single = |sort: Sort| match sort {
            Sort::Bool => Ok(Shape::single(BOOL, sort)),
            Sort::Named(ty) => Ok(Shape::single(ty, sort)),
            Sort::Int | Sort::Null => Err(needs_type(name)),
        };
        let mut shape = Shape { axes: data.axes.clone(), is_set: data.is_set, ..single(data.sort)? };
        if let Some(members) = shape.axes.last_mut().filter(|_| data.is_set) {
            *members = self.names.schema.values_of(&single(members.sort)?, self.names.system);
        }
        Ok(shape)
    }

    pub fn assign(&mut self, target: &Term, term: &Term, origin: Span, out: &mut Vec<Stmt>) -> Fallible<()> {
        let local = split_indices(target).0.as_name().and_then(|name| self.names.local(name));
        if let Some(Local { declaration: Some(field), data: Some(data), .. }) = local.cloned() {
            return self.assign_variable(&field, &data.cells, target, term, origin, out);
        }
        let Some(mut slot) = self.names.slot(target, &Bindings::default())? else {
            self.names.data(target, None, &Bindings::default())?;
            let problem = Diagnostic::error("type", format!("`{}` is not an attribute", target.text()));
            return Err(problem
                .at(target.span)
                .help("only attributes and `var`s change; `let` gives a new value a name"));
        };
        let field = self.names.schema.entities[slot.entity].attributes[slot.attribute].indexed(slot.indices.len());
        let variable = self.storage.entities[slot.entity].attributes[slot.attribute];
        let mut cells = self.cells_for(&field, term, out)?;
        let reads_it = |part: &Expr| matches!(part, Expr::Read(read, _) if *read == variable);
        if cells.len() > 1 {
            for index in slot.indices.iter_mut().filter(|index| index.contains(&reads_it)) {
                let local = self.names.system.local_for("index", index);
                out.push(Stmt::set(origin, local, std::mem::replace(index, Expr::Local(local))));
            }
        }
        let targets = tuples(&field.shape.axes).map(|rest| slot.followed_by(rest)).collect_vec();
        let reads_another = |(cell, target): (&Expr, &Vec<Expr>)| {
            cell.contains(&|part| reads_it(part) && part.children() != &target[..])
        };
        if cells.len() > 1 && cells.iter().zip(&targets).any(reads_another) {
            cells = self.hold("next", field.shape.with_cells(cells), origin, out).cells;
        }
        out.extend(targets.into_iter().zip(cells).map(|(target, cell)| Stmt::assign(origin, variable, target, cell)));
        Ok(())
    }

    /// A local has no index, so each part is assigned if the indices are its own.
    fn assign_variable(
        &mut self,
        field: &Field,
        locals: &[Expr],
        target: &Term,
        term: &Term,
        origin: Span,
        out: &mut Vec<Stmt>,
    ) -> Fallible<()> {
        let written = split_indices(target).1;
        let mut indices = self.names.indices(field, &written, target, &Bindings::default())?;
        for (index, axis) in indices.iter_mut().zip(&field.shape.axes) {
            *index =
                self.hold("index", Value { expr: index.clone(), sort: axis.sort }.into(), origin, out).cells.remove(0);
            let message = format!("`{}` has no element", field.name.text);
            out.push(Stmt::check(
                origin,
                axis.has(index, self.names.system),
                Failure::Fault(FaultKind::Index, message.into(), Some(index.clone())),
            ));
        }
        let part = field.indexed(indices.len());
        let mut cells = self.cells_for(&part, term, out)?;
        let reads_another = |(cell, own): (&Expr, &Expr)| cell.contains(&|part| part != own && locals.contains(part));
        if cells.len() > 1 && (!indices.is_empty() || cells.iter().zip(locals).any(reads_another)) {
            cells = self.hold("next", part.shape.with_cells(cells), origin, out).cells;
        }
        for (own, locals) in tuples(&field.shape.axes[..indices.len()]).zip(locals.chunks(cells.len())) {
            let is_meant = Expr::all(indices.iter().zip(own).map(|(index, own)| index.clone().equals(own)));
            let set = |(local, cell): (&Expr, &Expr)| {
                if let Expr::Local(local) = local { Some(Stmt::set(origin, *local, cell.clone())) } else { None }
            };
            out.extend(Stmt::if_any(origin, is_meant, locals.iter().zip(&cells).filter_map(set).collect()));
        }
        Ok(())
    }

    pub fn send(&mut self, send: &Send, receiver: Value, origin: Span, out: &mut Vec<Stmt>) -> Fallible<()> {
        let (schema, name) = (self.names.schema, &send.message);
        let (entity, receiver) = self.names.as_object(receiver, &send.to)?;
        let message = schema.message(entity, name)?;
        let declared = &schema.entities[entity].messages[message];
        let arguments = declared.given_by(send, schema)?;
        if self.names.system.range(&receiver).contains(0) {
            let null = Expr::Symbol(schema.entities[entity].reference, 0);
            let how = if send.is_broadcast { "has" } else { "is" };
            let failure = format!("`{}` is sent to `{}`, which {how} null", name.text, send.to.text());
            out.push(Stmt::check(origin, receiver.clone().differs(null), Failure::fault(FaultKind::Index, failure)));
        }
        let mut key = vec![receiver];
        for (field, argument) in declared.arguments.iter().zip(arguments) {
            for value in self.cells_for(field, argument, out)? {
                let system = &*self.names.system;
                let message = format!("in `{}`, {}", name.text, field.out_of_range(system));
                let failure = Failure::Fault(FaultKind::Range, message.into(), Some(value.clone()));
                let fits = Axis { sort: field.shape.sort, range: system[field.shape.ty].range() }.has(&value, system);
                out.extend((fits != Expr::TRUE).then(|| Stmt::check(argument.span, fits, failure)));
                key.push(value);
            }
        }
        let sender = self.names.receiver.iter();
        out.extend(sender.flat_map(|sender| self.storage.entities[entity].send(message, &key, sender, origin)));
        Ok(())
    }
}

fn needs_type(name: &Name) -> Diagnostic {
    let problem = Diagnostic::error("type", format!("`{}` needs a type", name.text));
    problem.at(name.span).help(format!("write `var {}: LOW..HIGH = ...`", name.text))
}
