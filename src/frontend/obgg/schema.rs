//! The declarations of a grammar: its parameters, enumerations, and the attributes and messages of each entity.

use std::sync::atomic::{AtomicUsize, Ordering};

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::data::{Axis, Shape};
use super::syntax::{Creation, Definition, Send};
use crate::frontend::Reader;
use crate::ir::{Range, System, TypeId};
use crate::property::{Name, Sort, Term};
use crate::source::{Diagnostic, Fallible, Span};

/// The code of an error that only follows from another, and so is not shown.
pub const CASCADED: &str = "follows";

#[derive(Default)]
pub struct Schema {
    pub parameters: IndexMap<String, i64>,
    pub enumerations: IndexMap<String, TypeId>,
    pub aliases: IndexMap<String, Shape>,
    pub definitions: IndexMap<String, Definition>,
    pub entities: Vec<Entity>,
    /// Names whose declaration had an error.
    pub broken: FxHashSet<String>,
    pub misspellings: AtomicUsize,
}

pub struct Entity {
    pub name: Name,
    /// Null, and then the slots.
    pub reference: TypeId,
    /// With the text of its expression.
    pub limit: Option<(i64, String)>,
    pub is_created_by_rules: bool,
    /// How many objects there may ever be. Before `init` has run, this is a guess.
    pub most: i64,
    pub may_crash: Option<Span>,
    pub may_restart: bool,
    pub definitions: IndexMap<String, Definition>,
    pub attributes: IndexMap<String, Field>,
    pub messages: IndexMap<String, Message>,
}

/// An attribute, or an argument of a message.
#[derive(Clone)]
pub struct Field {
    pub name: Name,
    pub shape: Shape,
    /// For each cell.
    pub initial: Vec<i64>,
    pub is_durable: bool,
}

pub struct Message {
    pub name: Name,
    pub arguments: Vec<Field>,
    pub lossy: bool,
    pub duplicating: bool,
    pub ordered: bool,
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
    pub fn unknown<S: AsRef<str>>(&self, kind: &str, name: &Name, known: impl IntoIterator<Item = S>) -> Diagnostic {
        // A suggestion takes a look at every known name, and nobody reads more than the first few errors.
        let looked_at = if self.misspellings.fetch_add(1, Ordering::Relaxed) < 100 { usize::MAX } else { 20 };
        let problem = Diagnostic::unknown(kind, &name.text, known.into_iter().take(looked_at)).at(name.span);
        if self.broken.contains(&name.text) { Diagnostic { code: CASCADED, ..problem } } else { problem }
    }

    pub fn entity_named(&self, name: &Name) -> Fallible<usize> {
        let names = self.entities.iter().map(|entity| &entity.name.text);
        names.clone().position(|known| *known == name.text).ok_or_else(|| self.unknown("entity", name, names))
    }

    /// The entity whose objects a sort refers to.
    pub fn entity_of(&self, sort: Sort) -> Option<usize> {
        let Sort::Named(ty) = sort else { return None };
        // Their types are made in the order of the entities.
        self.entities.binary_search_by_key(&ty.index(), |entity| entity.reference.index()).ok()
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

impl Entity {
    /// An entity without objects still has one slot, since no checker has empty arrays.
    pub fn axis(&self) -> Axis {
        Axis { sort: Sort::Named(self.reference), range: Range { low: 1, high: self.most.max(1) } }
    }
}

impl Message {
    /// The names and types of the fields that follow the receiver in a key. `names` has one for each argument.
    pub fn cells<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Vec<(String, TypeId)> {
        let cells = |(name, Field { shape, .. }): (&Name, &Field)| match shape.axes[..] {
            [] => vec![(name.text.clone(), shape.ty)],
            _ => (1..=shape.size()).map(|at| (format!("{}_{at}", name.text), shape.ty)).collect(),
        };
        names.into_iter().zip(&self.arguments).flat_map(cells).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.arguments.iter().map(|argument| &argument.name)
    }

    /// Each argument with its part of a key.
    pub fn split<'a, T>(&'a self, key: &'a [T]) -> impl Iterator<Item = (&'a Field, &'a [T])> {
        self.arguments.iter().scan(&key[1..], |rest, field| Some((field, rest.split_off(..field.shape.size())?)))
    }

    /// The term that a send gives for each argument, by position or by name.
    pub fn given_by<'t>(&self, send: &'t Send, schema: &Schema) -> Fallible<Vec<&'t Term>> {
        let mut given: Vec<Option<&Term>> = vec![None; self.arguments.len().max(send.arguments.len())];
        for (at, (label, term)) in send.arguments.iter().enumerate() {
            let kind = format!("argument of `{}`", self.name.text);
            let named = |label: &Name| {
                let found = self.names().position(|name| name.text == label.text);
                found.ok_or_else(|| schema.unknown(&kind, label, self.names().map(|name| &name.text)))
            };
            let at = label.as_ref().map_or(Ok(at), named)?;
            if let Some(first) = given[at].replace(term) {
                let problem =
                    Diagnostic::error("duplicate", format!("`{}` is given twice", self.arguments[at].name.text));
                return Err(problem
                    .at(term.span)
                    .related(first.span, "the first time")
                    .help("give each argument once"));
            }
        }
        self.expect_arguments(send.arguments.len(), &send.message)?;
        Ok(given.into_iter().flatten().collect())
    }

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
        let Range { low, high } = system[self.shape.ty].range();
        format!("`{}` takes {low}..{high}, but is given", self.name.text)
    }

    pub fn new(name: &Name, shape: Shape, system: &System) -> Self {
        Self { name: name.clone(), initial: vec![system[shape.ty].low; shape.size()], shape, is_durable: false }
    }

    /// The part that so many indices select.
    pub fn indexed(&self, indices: usize) -> Self {
        Self { name: self.name.clone(), shape: self.shape.indexed(indices), initial: Vec::new(), ..*self }
    }

    pub fn cannot_hold(&self, term: &Term) -> String {
        format!("`{}` has a member that `{}` cannot hold", term.text(), self.name.text)
    }
}
