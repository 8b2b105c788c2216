//! Variables and fields: what a name means, reading it and assigning to it.

use itertools::Itertools;

use super::operator::joins_text;
use crate::frontend::enterprise::extract::value::{CellId, Kind, Target, Value};
use crate::frontend::enterprise::extract::{Frame, Machine, unsupported};
use crate::frontend::enterprise::java::{ClassId, Field, Node};
use crate::frontend::enterprise::mapping::Mapping;
use crate::ir::Expr;
use crate::source::{Diagnostic, Fallible};

impl<'a> Machine<'a, '_> {
    fn local(&self, name: &str) -> Option<(&'a str, CellId)> {
        self.frame.locals.iter().rev().find(|local| local.0 == name).map(|local| (local.1, local.2))
    }

    pub fn class_named(&self, name: &'a str) -> Value<'a> {
        Value::of(Target::Class(name, self.program.find(name, self.frame.class)))
    }

    /// The object or class whose field a bare name means.
    fn owner_of(&self, name: &str) -> Option<Value<'a>> {
        let program = self.program;
        let imported =
            program.static_sources(name, self.frame.class).into_iter().filter_map(|owner| program.named(owner));
        program.enclosing(self.frame.class).chain(imported).find_map(|class| match program.field(class, name) {
            Some(field) if !field.is_static && class == self.frame.class => Some(self.frame.this.clone()),
            found => (found.is_some() || self.constants_of(class).contains(&name))
                .then(|| Value::of(Target::Class(program[class].name, Some(class)))),
        })
    }

    pub fn identifier(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let name = node.text();
        if let Some((_, cell)) = self.local(name) {
            return Ok(self.load(cell));
        }
        match self.owner_of(name) {
            Some(owner) => self.field(&owner, name, "this"),
            None if self.program.find(name, self.frame.class).is_some() => Ok(self.class_named(name)),
            None if name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase) || name == "UUID" => {
                Ok(self.class_named(name))
            }
            None if name.starts_with(char::is_uppercase) => Ok(self.opaque_at(node)),
            None => Err(Diagnostic::error("unknown-name", format!("`{name}` is not declared in the sources"))
                .at(node.span())
                .help("add the folder of the class that declares it to `sources`")),
        }
    }

    pub fn field_access(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let (object, name) = (node.part("object")?, node.field_text("field"));
        let start = object.text().split('.').next().unwrap_or("");
        let is_package =
            object.text().chars().all(|letter| letter.is_ascii_lowercase() || "._0123456789".contains(letter))
                && !matches!(start, "this" | "super")
                && self.local(start).is_none()
                && self.owner_of(start).is_none();
        if is_package {
            return Ok(self.class_named(name));
        }
        let owner = self.evaluate(object)?;
        match owner.targets() {
            [(_, Target::Class(class, None))] => Ok(self.library_constant(class, name, node)),
            _ => self.field(&owner, name, object.text()),
        }
    }

    pub fn constants_of(&self, enumeration: ClassId) -> Vec<&'a str> {
        self.program[enumeration].constants.iter().map(|(constant, _)| constant.field_text("name")).collect()
    }

    /// Runs code for each constant that a value of an enum may be, by its position.
    pub fn each_constant(
        &mut self,
        value: &Value<'a>,
        class: ClassId,
        run: impl FnMut(&mut Self, usize) -> Fallible<Value<'a>>,
    ) -> Fallible<Value<'a>> {
        let tests = self.constants_of(class).into_iter().map(|name| value.expr().equals(self.text(name))).collect_vec();
        self.cases(tests.into_iter().zip(0..), run)
    }

    pub fn field(&mut self, owner: &Value<'a>, name: &'a str, what: &str) -> Fallible<Value<'a>> {
        match owner.kind() {
            Some(Kind::Enum(class)) => {
                self.dereference(owner, what)?;
                self.each_constant(owner, class, |this, position| {
                    let object = this.enum_object(class, position)?;
                    this.field(&object, name, what)
                })
            }
            Some(_) => Ok(self.opaque(self.site, &format!("{what}.{name}"))),
            None => self.each_target(owner, what, |this, target| this.target_field(target, name)),
        }
    }

    fn target_field(&mut self, target: &Target<'a>, name: &'a str) -> Fallible<Value<'a>> {
        let program = self.program;
        let class = if let Target::Class(_, class) = target { *class } else { self.class_of(target) };
        match (target, class, class.and_then(|class| program.field(class, name))) {
            (Target::List(list), ..) => {
                let present = self.lists[*list].items.iter().map(|item| item.0.clone()).collect_vec();
                Ok(Value::int(self.count_of(present)))
            }
            (_, Some(class), None) if self.constants_of(class).contains(&name) => {
                Ok(Value::scalar(Kind::Enum(class), self.text(name)))
            }
            (Target::Class(..), Some(class), None) => Ok(Value::of(Target::Class(name, program.find(name, class)))),
            (_, _, Some(field)) if field.is_static => self.lasting_field(field.owner, field),
            (Target::Component(class), _, Some(field)) => self.lasting_field(*class, field),
            (Target::Row(class, key), _, Some(_)) => self.row_field(*class, key, name),
            (Target::Object(object), _, Some(_)) => {
                let (cell, row) = self.locate(*object, name)?;
                self.either(
                    &row.null,
                    |this, own| if own { Ok(this.load(cell)) } else { this.field(&row, name, "this") },
                )
            }
            _ => Err(unsupported(self.site, format_args!("the field `{name}`"))),
        }
    }

    /// The cell of a field, and the row that holds the field instead once the object is persisted.
    fn locate(&mut self, object: usize, name: &str) -> Fallible<(CellId, Value<'a>)> {
        let object = &self.objects[object];
        let cell = object.fields.iter().rev().find(|field| field.0 == name).map(|field| field.1);
        let cell = cell.ok_or_else(|| unsupported(self.site, format_args!("the field `{name}`")))?;
        let property = self.app.entities.get(&object.class).and_then(|entity| entity.property(name));
        let stored = property.is_some_and(|it| matches!(it.mapping, Mapping::Column(_) | Mapping::Reference(..)));
        Ok((cell, if stored { self.load(object.row) } else { Value::NULL }))
    }

    /// Computes something once, outside any path, as if before the transaction began.
    pub fn lasting(
        &mut self,
        class: ClassId,
        name: &'a str,
        compute: impl FnOnce(&mut Self) -> Fallible<Value<'a>>,
    ) -> Fallible<Value<'a>> {
        if let Some(known) = self.constants.get(&(class, name)) {
            return Ok(known.clone());
        }
        self.constants
            .insert((class, name), Value::of(Target::Unmodelled(format!("`{name}`, which needs itself,").into())));
        let frame = Frame { class, this: Value::of(Target::Component(class)), locals: Vec::new(), quiet: true };
        let frame = std::mem::replace(&mut self.frame, frame);
        let (path, initialising) =
            (std::mem::replace(&mut self.path, Expr::TRUE), std::mem::replace(&mut self.initialising, true));
        let value = compute(self)?;
        (self.frame, self.path, self.initialising) = (frame, path, initialising);
        self.constants.insert((class, name), value.clone());
        Ok(value)
    }

    fn lasting_field(&mut self, class: ClassId, field: &'a Field<'a>) -> Fallible<Value<'a>> {
        self.lasting(class, field.name, |this| match field.initial {
            _ if field.node.annotations().has_any(&["Value"]) => Ok(this.opaque(field.node.span(), field.name)),
            Some(initial) if initial.kind() != "null_literal" => {
                let value = this.evaluate(initial)?;
                this.coerce(value, field.ty.name, field.name)
            }
            _ => this.inject(field),
        })
    }

    pub fn set_field(
        &mut self,
        owner: &Value<'a>,
        name: &'a str,
        value: &Value<'a>,
        what: &str,
    ) -> Fallible<Value<'a>> {
        self.each_target(owner, what, |this, target| {
            let field =
                this.class_of(target).and_then(|class| this.program.field(class, name)).filter(|it| !it.is_static);
            let value = this.coerce(value.clone(), field.map_or("", |field| field.ty.name), name)?;
            match target {
                Target::Row(class, key) if field.is_some() => this.set_row_field(*class, key, name, &value)?,
                Target::Object(object) if field.is_some() && (this.initialising || !this.objects[*object].lasting) => {
                    let (cell, row) = this.locate(*object, name)?;
                    this.store(cell, value.clone());
                    this.when(&crate::frontend::enterprise::draft::negate(&row.null), |this| {
                        this.set_field(&row, name, &value, what)
                    })?;
                }
                _ => return Err(outlives(this, name)),
            }
            Ok(value)
        })
    }

    pub fn assignment(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let place = node.field("left").map_or_else(|| node.first(), Ok)?;
        let (owner, name) = match place.kind() {
            "identifier" if self.local(place.text()).is_some() => (None, place.text()),
            "identifier" => {
                (Some(self.owner_of(place.text()).unwrap_or_else(|| self.frame.this.clone())), place.text())
            }
            "field_access" => (Some(self.evaluate(place.part("object")?)?), place.field_text("field")),
            _ => return Err(unsupported(place.span(), format_args!("assigning to `{}`", place.text()))),
        };
        let what = place.field("object").map_or("this", Node::text);
        let step = if node.has_token("++") { "+" } else { "-" };
        let operator = node.field("operator").map_or(step, |operator| operator.text().trim_end_matches('='));
        let old = match &owner {
            _ if operator.is_empty() => Value::NULL,
            Some(owner) => self.field(owner, name, what)?,
            None => self.identifier(place)?,
        };
        let mut value = node.field("right").map_or(Ok(Value::int(Expr::Int(1))), |right| self.evaluate(right))?;
        if !operator.is_empty() {
            if !joins_text(operator, &old, &value) {
                self.dereference(&old, place.text())?;
                self.dereference(&value, node.field_text("right"))?;
            }
            value = self.operate(operator, &old, &value, node)?;
        }
        if let Some(owner) = &owner {
            self.set_field(owner, name, &value, what)?;
        } else if let Some((ty, cell)) = self.local(name) {
            value = self.coerce(value, ty, node.field_text("right"))?;
            self.store(cell, value.clone());
        }
        self.result(place.text(), &value);
        Ok(if node.text().ends_with(['+', '-']) && node.kind() == "update_expression" { old } else { value })
    }
}

pub fn outlives(machine: &Machine, what: &str) -> Diagnostic {
    Diagnostic::error(
        "unsupported",
        format!("`{what}` would keep state outside the database, which cannot be modelled"),
    )
    .at(machine.site)
    .help("keep it in a table, or replace this component with a hand-written model (`models`)")
}
