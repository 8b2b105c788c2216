//! Object-based graph grammars: objects that take a message, change their attributes and send others.

mod declare;
mod describe;
mod graph;
mod implicit_steps;
mod initial;
mod names;
mod overview;
mod parse;
mod quantifiers;
mod rules;
mod schema;
mod storage;
mod story;
mod syntax;

use std::path::Path;

use self::implicit_steps::ImplicitStep;
use self::names::{Names, Place, PropertyNames, Rule};
use self::schema::{CASCADED, Schema};
use self::storage::Storage;
use self::syntax::{Grammar, Statement};
use super::{Design, Formalism, Notation, Part, Reader};
use crate::ir::{ActionId, Property, State, System};
use crate::kinds::Target;
use crate::lift::Story;
use crate::lift::view::View;
use crate::replay::Run;
use crate::source::{Diagnostic, Sources, Span};

pub const FORMALISM: Formalism = Formalism {
    name: "obgg",
    title: "object-based graph grammar",
    recognises: |probe| probe.extension == "obgg",
    options: &[],
    read: |reader| Part::only(read(reader)),
    init: |_| None,
};

const BUFFER: &str = "BUFFER";
const BUFFER_SIZES: std::ops::RangeInclusive<i64> = 1..=1_000_000;

/// An entity and a slot.
type Object = (usize, i64);

/// A message with its receiver and arguments. Equal messages have equal instances.
#[derive(Clone, PartialEq, Eq, Hash)]
struct MessageInstance {
    entity: usize,
    message: usize,
    key: Vec<i64>,
}

impl MessageInstance {
    fn receiver(&self) -> Object {
        (self.entity, self.key[0])
    }
}

struct LoweredGrammar {
    schema: Schema,
    storage: Storage,
    rules: Vec<Rule>,
    implicit_steps: Vec<(ActionId, ImplicitStep)>,
    /// The objects of `init`, in its order.
    created: Vec<Object>,
}

fn read(reader: &mut Reader) -> Option<Design> {
    let file = reader.only_input()?;
    let grammar = parse::parse(file, &reader.sources.text(file), &mut reader.diagnostics);
    let grammar = reader.or_report(grammar)?;
    reader.summarise("entities", grammar.entities.len());
    reader.summarise("rules", grammar.entities.iter().map(|entity| entity.rules.len()).sum::<usize>());
    let name = Path::new(reader.sources.name(file)).file_stem().unwrap_or_default().to_string_lossy();
    let mut system = System::new(name, Span::start_of(file));
    let model = build(&grammar, &mut system, reader);
    reader.diagnostics.retain(|problem| problem.code != CASCADED);
    Some(Design { system, notation: Box::new(model.filter(|_| !reader.has_errors())?) })
}

fn build(grammar: &Grammar, system: &mut System, reader: &mut Reader) -> Option<LoweredGrammar> {
    let mut schema = Schema::declare(grammar, system, reader);
    let buffer_size = buffer_size(grammar, &mut schema, reader);
    let graph = initial::run(init_block(grammar, system.origin, reader), &schema, system, &mut reader.diagnostics);
    let storage = reader.or_report(Storage::allocate(grammar, &schema, &graph, buffer_size, system))?;
    let rules = rules::lower(grammar, &schema, &storage, system, reader);
    let implicit_steps = implicit_steps::add(&schema, &storage, system);

    let written = grammar.entities.iter().flat_map(|entity| &entity.rules).map(|rule| &rule.name.text);
    schema.broken.extend(written.filter(|&name| rules.iter().all(|rule| rule.name.text != *name)).cloned());
    system.ends_properly = storage.nothing_pending(system);
    system.properties = vec![Property::no_deadlock(system), Property::no_step_fault(system)];
    let property_names = PropertyNames { graph: &graph, storage: &storage, rules: &rules };
    let mut names = Names::new(system, &schema, Place::Property(&property_names));
    reader.declare_properties(&mut names, &grammar.properties);
    let declarations = grammar.properties.iter().chain(&reader.declarations);
    reader
        .diagnostics
        .extend(declarations.filter_map(|declaration| quantifiers::early_quantifier(&schema, &storage, declaration)));

    let model = LoweredGrammar { schema, storage, rules, implicit_steps, created: graph.created };
    model.describe(system, reader);
    Some(model)
}

fn buffer_size(grammar: &Grammar, schema: &mut Schema, reader: &mut Reader) -> i64 {
    let Some((declared, _)) = grammar.parameters.iter().find(|parameter| parameter.0.text == BUFFER) else {
        let size = reader.parameter_in(BUFFER, 16, BUFFER_SIZES);
        schema.parameters.insert(BUFFER.into(), size);
        return size;
    };
    match schema.parameters.get(BUFFER) {
        Some(&size) if BUFFER_SIZES.contains(&size) => return size,
        Some(size) => {
            let help = format!("give a value from {} to {}", BUFFER_SIZES.start(), BUFFER_SIZES.end());
            reader.report(
                Diagnostic::error("setting", format!("`{BUFFER}` cannot be {size}")).at(declared.span).help(help),
            );
        }
        None => {}
    }
    *BUFFER_SIZES.end()
}

fn init_block<'g>(grammar: &'g Grammar, whole: Span, reader: &mut Reader) -> &'g [Statement] {
    let Some((first, block)) = grammar.inits.first() else {
        let problem = Diagnostic::error("no-init", "the grammar has no initial graph").at(whole);
        reader.report(problem.help("add `init { ... }`, which creates objects and sends the first messages"));
        return &[];
    };
    for (second, _) in &grammar.inits[1..] {
        let problem = Diagnostic::error("duplicate", "there is already an `init`").at(*second);
        reader.report(problem.related(*first, "the first one").help("join them into one"));
    }
    block
}

impl Notation for LoweredGrammar {
    fn lift(&self, system: &System, _sources: &Sources, run: &Run, _property: &Property) -> Story {
        story::lift(self, system, run)
    }

    fn view(&self, system: &System, state: &State) -> View {
        View::of(self.value_tables(system, state))
    }

    fn review(&self, system: &System) -> Vec<Diagnostic> {
        self.warnings(system)
    }

    fn export(&self, target: Target, system: &System, marked: &[String]) -> Option<String> {
        (target == Target::Dot).then(|| self.dot(system, marked))
    }
}
