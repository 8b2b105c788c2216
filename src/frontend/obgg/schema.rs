//! The declarations of a grammar: its parameters, enumerations, and the attributes and messages of each entity.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::names::{Names, Place};
use super::syntax::{self, Creation, Grammar, Statement};
use crate::frontend::Reader;
use crate::ir::{BOOL, System, TypeId};
use crate::limits;
use crate::property::{Name, Sort, Term};
use crate::source::{Diagnostic, Fallible, Span};

/// The code of an error that only follows from another, and so is not shown.
pub const FOLLOWS: &str = "follows";

#[derive(Default)]
pub struct Schema {
    pub parameters: IndexMap<String, i64>,
    pub enumerations: IndexMap<String, TypeId>,
    pub entities: Vec<Entity>,
    /// Names whose declaration had an error.
    pub broken: FxHashSet<String>,
}

pub struct Entity {
    pub name: Name,
    /// Null, and then the slots.
    pub reference: TypeId,
    /// With the words that gave it.
    pub limit: Option<(i64, String)>,
    pub is_created_by_rules: bool,
    pub may_crash: Option<Span>,
    pub attributes: IndexMap<String, Field>,
    pub messages: IndexMap<String, Message>,
}

/// An attribute, or an argument of a message.
#[derive(Clone)]
pub struct Field {
    pub name: Name,
    pub ty: TypeId,
    pub sort: Sort,
    pub dimensions: Vec<TypeId>,
    pub initial: i64,
}

pub struct Message {
    pub name: Name,
    pub arguments: Vec<Field>,
    pub lossy: bool,
    pub duplicating: bool,
}

pub fn duplicate(what: &str, name: &Name, first: Span) -> Diagnostic {
    Diagnostic::error("duplicate", format!("there is already {what} named `{}`", name.text))
        .at(name.span)
        .related(first, "the first one")
        .help("give this one another name")
}

/// Reports each name that an earlier one has.
pub fn refuse_duplicates<'a>(what: &str, names: impl IntoIterator<Item = &'a Name>, reader: &mut Reader) {
    let mut first: IndexMap<&str, Span> = IndexMap::new();
    for name in names.into_iter().filter(|name| name.text != "_") {
        let known = *first.entry(&name.text).or_insert(name.span);
        if known != name.span {
            reader.report(duplicate(what, name, known));
        }
    }
}

impl Schema {
    pub fn declare(grammar: &Grammar, system: &mut System, reader: &mut Reader) -> Self {
        let mut schema = Self::default();
        refuse_duplicates("a parameter", grammar.parameters.iter().map(|parameter| &parameter.0), reader);
        let enumerations = grammar.enumerations.iter().map(|enumeration| &enumeration.0);
        refuse_duplicates("a type", enumerations.chain(grammar.entities.iter().map(|entity| &entity.name)), reader);
        let rules = grammar.entities.iter().flat_map(|entity| &entity.rules);
        refuse_duplicates("a rule", rules.map(|rule| &rule.name), reader);

        for (name, default) in &grammar.parameters {
            let default = schema.integer(default, system);
            if let Some(default) = schema.keep(name, default, reader) {
                schema.parameters.insert(name.text.clone(), reader.parameter(&name.text, default));
            }
        }
        for (name, values) in &grammar.enumerations {
            refuse_duplicates("a value", values, reader);
            let ty = system.add_enum(&name.text, 0, values.iter().map(|value| value.text.clone()).collect());
            schema.enumerations.insert(name.text.clone(), ty);
        }
        for entity in &grammar.entities {
            schema.entities.push(Entity {
                name: entity.name.clone(),
                reference: system.add_enum(&entity.name.text, 0, vec!["null".into()]),
                limit: None,
                is_created_by_rules: false,
                may_crash: entity.may_crash,
                attributes: IndexMap::new(),
                messages: IndexMap::new(),
            });
        }
        for (index, entity) in grammar.entities.iter().enumerate() {
            schema.declare_members(index, entity, system, reader);
        }
        schema.find_creations(grammar, reader);
        schema
    }

    /// The value, or nothing once the error is reported and the name is marked as broken.
    fn keep<T>(&mut self, name: &Name, declared: Fallible<T>, reader: &mut Reader) -> Option<T> {
        if declared.is_err() {
            self.broken.insert(name.text.clone());
        }
        reader.or_report(declared)
    }

    fn declare_members(&mut self, index: usize, entity: &syntax::Entity, system: &mut System, reader: &mut Reader) {
        refuse_duplicates("an attribute", entity.attributes.iter().map(|attribute| &attribute.0.name), reader);
        refuse_duplicates("a message", entity.messages.iter().map(|message| &message.name), reader);
        if let Some(limit) = &entity.limit {
            self.entities[index].limit = reader.or_report(self.limit(limit, system)).map(|most| (most, limit.text()));
        }
        for (field, initial) in &entity.attributes {
            let declared = self.field(field, initial.as_ref(), system);
            if let Some(declared) = self.keep(&field.name, declared, reader) {
                self.entities[index].attributes.insert(field.name.text.clone(), declared);
            }
        }
        for message in &entity.messages {
            refuse_duplicates("an argument", message.arguments.iter().map(|argument| &argument.name), reader);
            let arguments = message.arguments.iter().map(|argument| self.argument(argument, system)).collect();
            if let Some(arguments) = self.keep(&message.name, arguments, reader) {
                let (name, lossy, duplicating) = (message.name.clone(), message.lossy, message.duplicating);
                self.entities[index]
                    .messages
                    .insert(name.text.clone(), Message { name, arguments, lossy, duplicating });
            }
        }
    }

    fn find_creations(&mut self, grammar: &Grammar, reader: &mut Reader) {
        let mut created = Vec::new();
        for rule in grammar.entities.iter().flat_map(|entity| &entity.rules) {
            Statement::visit_values(&rule.body, &mut |term| created.extend(Creation::of(term).map(|new| new.entity)));
        }
        for (entity, written) in self.entities.iter_mut().zip(&grammar.entities) {
            let Some(creation) = created.iter().find(|name| name.text == entity.name.text) else { continue };
            entity.is_created_by_rules = true;
            if written.limit.is_none() {
                let name = &entity.name.text;
                let problem =
                    Diagnostic::error("limit", format!("a rule creates a `{name}`, so `{name}` needs a limit"));
                let help = format!("say how many may ever exist, as in `entity {name} limit 3`");
                reader.report(problem.at(creation.span).related(entity.name.span, "declared here").help(help));
            }
        }
    }

    fn integer(&self, term: &Term, system: &mut System) -> Fallible<i64> {
        Names::new(system, self, Place::Declaration).constant(term, Sort::Int)
    }

    fn limit(&self, term: &Term, system: &mut System) -> Fallible<i64> {
        let limit = self.integer(term, system)?;
        if (0..=limits::CELLS as i64).contains(&limit) {
            return Ok(limit);
        }
        let help = format!("give a limit from 0 to {}", limits::CELLS);
        Err(Diagnostic::error("range", format!("this limit is {limit}")).at(term.span).help(help))
    }

    fn range(&self, [low, high]: &[Term; 2], system: &mut System) -> Fallible<TypeId> {
        let span = low.span.to(high.span);
        let (low, high) = (self.integer(low, system)?, self.integer(high, system)?);
        if low > high {
            let problem = Diagnostic::error("range", format!("the range {low}..{high} has no values"));
            return Err(problem.at(span).help("both ends belong to a range, and the lower one comes first"));
        }
        Ok(system.integers(low, high))
    }

    fn field(&self, field: &syntax::Field, initial: Option<&Term>, system: &mut System) -> Fallible<Field> {
        let (ty, sort) = match &field.ty {
            syntax::Type::Bool => (BOOL, Sort::Bool),
            syntax::Type::Range(range) => (self.range(range, system)?, Sort::Int),
            syntax::Type::Named(name) => self.named_type(name).map(|ty| (ty, Sort::Named(ty)))?,
        };
        let dimensions: Vec<TypeId> =
            field.dimensions.iter().map(|range| self.range(range, system)).collect::<Fallible<_>>()?;
        if system.product_size(&dimensions) > limits::CELLS {
            let problem =
                Diagnostic::error("too-large", format!("this array has more than {} elements", limits::CELLS));
            return Err(problem.at(field.name.span).help("use smaller ranges"));
        }
        let mut declared = Field { name: field.name.clone(), ty, sort, dimensions, initial: system[ty].low };
        if let Some(initial) = initial {
            declared.initial = Names::new(system, self, Place::Declaration).constant_for(&declared, initial)?;
        }
        Ok(declared)
    }

    fn argument(&self, argument: &syntax::Field, system: &mut System) -> Fallible<Field> {
        if !argument.dimensions.is_empty() {
            let problem = Diagnostic::error("type", "a message cannot carry an array");
            return Err(problem.at(argument.name.span).help("send one message for each element"));
        }
        self.field(argument, None, system)
    }

    fn named_type(&self, name: &Name) -> Fallible<TypeId> {
        let entities = self.entities.iter().map(|entity| (&entity.name.text, entity.reference));
        let types = self.enumerations.iter().map(|(name, &ty)| (name, ty)).chain(entities);
        types.clone().find(|known| *known.0 == name.text).map(|known| known.1).ok_or_else(|| match &*name.text {
            "int" | "integer" | "nat" | "byte" => {
                self.unknown("type", name, [""; 0]).help("give a range, as in `0..9`")
            }
            _ => self.unknown("type", name, types.map(|known| known.0.as_str()).chain(["bool"])),
        })
    }

    pub fn unknown<S: AsRef<str>>(&self, kind: &str, name: &Name, known: impl IntoIterator<Item = S>) -> Diagnostic {
        let problem = Diagnostic::unknown(kind, &name.text, known).at(name.span);
        if self.broken.contains(&name.text) { Diagnostic { code: FOLLOWS, ..problem } } else { problem }
    }

    pub fn entity_named(&self, name: &Name) -> Fallible<usize> {
        let names = self.entities.iter().map(|entity| &entity.name.text);
        names.clone().position(|known| *known == name.text).ok_or_else(|| self.unknown("entity", name, names))
    }

    /// The entity whose objects a sort refers to.
    pub fn entity_of(&self, sort: Sort) -> Option<usize> {
        self.entities.iter().position(|entity| sort == Sort::Named(entity.reference))
    }

    pub fn attribute(&self, entity: usize, name: &Name) -> Fallible<usize> {
        let Entity { name: owner, attributes, .. } = &self.entities[entity];
        let unknown = || self.unknown(&format!("attribute of `{}`", owner.text), name, attributes.keys());
        attributes.get_index_of(&name.text).ok_or_else(unknown)
    }

    pub fn message(&self, entity: usize, name: &Name) -> Fallible<usize> {
        let Entity { name: owner, messages, .. } = &self.entities[entity];
        messages.get_index_of(&name.text).ok_or_else(|| {
            let problem = self.unknown(&format!("message of `{}`", owner.text), name, messages.keys());
            match self.entities.iter().find_map(|other| Some((other, other.messages.get(&name.text)?))) {
                Some((other, message)) => problem.related(message.name.span, format!("`{}` has one", other.name.text)),
                None => problem,
            }
        })
    }

    /// The entity that a `new` makes, and the attributes that it sets.
    pub fn settings<'t>(&self, creation: &Creation<'t>) -> Fallible<(usize, Vec<(usize, &'t Term)>)> {
        let entity = self.entity_named(creation.entity)?;
        let mut settings = Vec::new();
        for (at, &(name, value)) in creation.settings.iter().enumerate() {
            if let Some(first) = creation.settings[..at].iter().find(|earlier| earlier.0.text == name.text) {
                return Err(duplicate("a setting", name, first.0.span).help("set each attribute once"));
            }
            settings.push((self.attribute(entity, name)?, value));
        }
        Ok((entity, settings))
    }
}

impl Message {
    pub fn expect_arguments(&self, given: usize, at: &Name) -> Fallible<()> {
        if given == self.arguments.len() {
            return Ok(());
        }
        let names: Vec<&str> = self.arguments.iter().map(|argument| argument.name.text.as_str()).collect();
        let plural = if names.len() == 1 { "" } else { "s" };
        Err(Diagnostic::error("arity", format!("`{}` has {} argument{plural}, not {given}", at.text, names.len()))
            .at(at.span)
            .related(self.name.span, "declared here")
            .help(format!("write `{}({})`", at.text, names.join(", "))))
    }
}

impl Field {
    /// The start of a sentence that ends with the offending value.
    pub fn out_of_range(&self, system: &System) -> String {
        format!("`{}` takes {}..{}, but is given", self.name.text, system[self.ty].low, system[self.ty].high)
    }
}
