//! Components: what is injected for a field, and what a call on one means.

use itertools::Itertools;

use super::language::call::Call;
use super::language::exception::Handler;
use super::value::{Target, Value};
use super::{Application, Machine, unsupported};
use crate::frontend::enterprise::config::{Rollback, lists};
use crate::frontend::enterprise::java::{Annotations, ClassId, Field, Form};
use crate::source::{Diagnostic, Fallible, Span};

impl Application<'_> {
    /// The hand-written model that replaces a class or one of its supertypes.
    pub fn model_of(&self, class: ClassId) -> Option<ClassId> {
        let replaces = |model: &crate::frontend::enterprise::java::Class| {
            let replaced = model.annotations.words("Replaces", "value");
            model.is_model && self.program.lineage(class).any(|class| replaced.contains(&class.name))
        };
        self.program.classes.iter().position(replaces)
    }

    fn implementations(&self, class: ClassId) -> Vec<ClassId> {
        self.program.concrete(class).filter(|&found| !self.program[found].is_model).collect()
    }

    /// The class that stands behind a type. An interface stands for itself if it is to be derived from the schema.
    pub fn implementation(&self, class: ClassId, qualifier: Option<String>, span: Span) -> Fallible<ClassId> {
        let (program, name) = (self.program, self.program[class].name);
        if let Some(model) = self.model_of(class) {
            return Ok(model);
        }
        if lists(&self.settings.derive, name) || lists(&self.settings.ignore, name) {
            return Ok(class);
        }
        let candidates = self.implementations(class);
        let is_named = |found: ClassId, wanted: &str| {
            let bean =
                |kind: &&str| program[found].annotations.string(kind, "value").is_some_and(|bean| bean == wanted);
            program[found].name.eq_ignore_ascii_case(wanted)
                || ["Service", "Component", "Named", "Qualifier"].iter().any(bean)
        };
        let wanted = self.settings.components.get(name).map(|chosen| chosen.get_ref().clone()).or(qualifier);
        let preferred = candidates.iter().copied().find(|&found| match &wanted {
            Some(wanted) => is_named(found, wanted),
            None => program[found].annotations.has_any(&["Primary"]) || found == class,
        });
        let chosen = match (preferred, &candidates[..]) {
            (Some(found), _) | (None, &[found]) => found,
            (None, []) => class,
            (None, [first, ..]) => {
                let names = candidates.iter().map(|&found| program[found].name).join("`, `");
                let help = format!("choose one under [enterprise.components]: `{name} = \"{}\"`", program[*first].name);
                return Err(Diagnostic::error("ambiguous", format!("`{name}` may be any of `{names}`"))
                    .at(span)
                    .help(help));
            }
        };
        Ok(self.model_of(chosen).unwrap_or(chosen))
    }
}

impl<'a> Machine<'a, '_> {
    /// The value of a component's field that has no initial value: components are wired by type.
    pub fn inject(&mut self, field: &'a Field<'a>) -> Fallible<Value<'a>> {
        let (app, ty) = (self.app, field.ty.element());
        if self.scalar_kind(ty.name, field.owner).is_some() {
            return Ok(self.opaque(field.node.span(), field.name));
        }
        let Some(class) = self.program.find(ty.name, field.owner) else {
            return Ok(Value::of(Target::External(ty.name)));
        };
        if field.ty.is_collection() {
            let all = app.implementations(class).into_iter().map(|found| app.model_of(found).unwrap_or(found)).unique();
            return Ok(self.list_of(all.map(|found| Value::of(Target::Component(found)))));
        }
        let annotations = field.node.annotations();
        let qualifier = annotations.string("Qualifier", "value").or(annotations.string("Named", "value"));
        let found = app.implementation(class, qualifier, field.node.span())?;
        let how = match &self.program[found] {
            model if model.is_model => format!("{}: the hand-written model {}", ty.name, model.name),
            code if code.form != Form::Interface && !lists(&app.settings.derive, code.name) => {
                format!("{}: extracted from the code of {}", ty.name, code.name)
            }
            _ => String::new(),
        };
        self.draft.components.extend(Some(how).filter(|how| !how.is_empty() && !lists(&app.settings.ignore, ty.name)));
        let component = Value::of(Target::Component(found));
        Ok(if field.ty.name == "Optional" { Value::optional(component) } else { component })
    }

    /// The result of a call that the configuration leaves out. Nothing is known of it, not even whether it is null.
    pub fn ignored(&mut self, class: &str, call: Call<'a, '_>) -> Option<Value<'a>> {
        let (ignore, method) = (&self.app.settings.ignore, format!("{class}.{}", call.name));
        (lists(ignore, class) || lists(ignore, &method)).then(|| {
            self.draft.abstractions.insert((call.node.span(), format!("`{method}` is ignored")));
            let null = self.opaque_at(call.node).truth();
            self.opaque_at(call.node).or_null(null)
        })
    }

    pub fn component_method(&mut self, class: ClassId, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let (program, settings) = (self.program, self.app.settings);
        if let Some(result) = program.lineage(class).find_map(|class| self.ignored(class.name, call)) {
            return Ok(result);
        }
        let declared = self.select(class, call);
        let derived = lists(&settings.derive, program[class].name) && program[class].form != Form::Interface;
        let this = Value::of(Target::Component(class));
        match declared.filter(|method| method.body.is_some()) {
            Some(method) if !derived && self.mapped(class, call.name).is_none() => {
                // A call on the same object does not pass the framework's proxy.
                let proxied = call.node.field("object").is_some_and(|object| object.kind() != "this");
                let boundary = program.transactional(class, method).filter(|_| proxied);
                let depth = self.handlers.len();
                if let Some(annotations) = boundary {
                    joins_transaction(&annotations, call)?;
                    self.handlers.push(Handler::Boundary(annotations));
                }
                let result = self.inline(method, this, call.arguments);
                self.handlers.truncate(depth);
                result
            }
            None if !derived && program[class].form == Form::Class => self.instance_method(class, this, call),
            _ => self.repository_method(class, declared, call),
        }
    }

    pub fn external_method(&mut self, ty: &'a str, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        if let Some(result) = self.ignored(ty, call) {
            return Ok(result);
        }
        match ty {
            "EntityManager" => self.entity_manager(call),
            "Clock" => Ok(self.opaque_at(call.node)),
            _ if ty.contains("Executor") => Err(unsupported(call.node.span(), "work on another thread")),
            _ => Err(call.unsupported()),
        }
    }

    /// The handlers around an entry point.
    pub fn enter(&mut self, boundary: Option<Annotations<'a>>) {
        if self.app.settings.rollback == Rollback::Unchecked {
            self.handlers.extend([Handler::Caller, Handler::Boundary(boundary.unwrap_or_default())]);
        }
    }
}

fn joins_transaction(annotations: &Annotations, call: Call) -> Fallible<()> {
    let stated = [("Transactional", "propagation"), ("Transactional", "value"), ("TransactionAttribute", "value")];
    let mut modes = stated.into_iter().flat_map(|(name, key)| annotations.words(name, key));
    match modes.find(|mode| ["REQUIRES_NEW", "NESTED", "NOT_SUPPORTED", "NEVER"].contains(mode)) {
        Some(mode) => Err(unsupported(call.node.span(), format_args!("`{}`, which runs apart ({mode}),", call.name))),
        None => Ok(()),
    }
}
