//! Object-based graph grammars: objects that take a message, change their attributes and send others.

mod atoms;
mod data;
mod declare;
mod describe;
mod effects;
mod expressions;
mod graph;
mod implicit_steps;
mod initial;
mod links;
mod names;
mod overview;
mod parse;
mod quantifiers;
mod rules;
mod schema;
mod storage;
mod story;
mod symmetry;
mod syntax;

use std::path::Path;

use self::graph::InitialGraph;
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

/// A parameter that a grammar has even if it does not declare it.
struct Capacity {
    name: &'static str,
    default: i64,
    most: i64,
}

const BUFFER: Capacity = Capacity { name: "BUFFER", default: 16, most: 1_000_000 };
const LINK: Capacity = Capacity { name: "LINK", default: 4, most: 1_000 };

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
    let grammar = parse::parse(file, &reader.sources.text(file), &mut reader.diagnostics)?;
    reader.summarise("entities", grammar.entities.len());
    reader.summarise("rules", grammar.entities.iter().map(|entity| entity.rules.len()).sum::<usize>());
    let name = Path::new(reader.sources.name(file)).file_stem().unwrap_or_default().to_string_lossy();
    let mut system = System::new(name, Span::start_of(file));
    let model = build(&grammar, &mut system, reader);
    reader.diagnostics.retain(|problem| problem.code != CASCADED);
    Some(Design { system, notation: Box::new(model.filter(|_| !reader.has_errors())?) })
}

fn build(grammar: &Grammar, system: &mut System, reader: &mut Reader) -> Option<LoweredGrammar> {
    let counts =
        if grammar.may_index_by_objects() { count_objects(grammar, system.clone(), reader) } else { Vec::new() };
    let (mut schema, buffer_size, graph) = start(grammar, &counts, system, reader);
    if let Some(at) = counts.iter().zip(&graph.objects).position(|(&count, objects)| count != objects.len()) {
        let name = &schema.entities[at].name;
        let problem = Diagnostic::error(
            "type",
            format!("the number of `{}` objects depends on an array or a set of objects", name.text),
        );
        if !reader.has_errors() {
            reader.report(problem.at(name.span).help("create them in a loop over a range"));
        }
        return None;
    }
    schema.count_objects(graph.objects.iter().map(Vec::len));
    let mut storage = reader.or_report(Storage::allocate(grammar, &schema, &graph, buffer_size, system))?;
    if schema.entities.iter().flat_map(|entity| entity.messages.values()).any(|message| message.ordered) {
        let capacity = LINK.read(grammar, &mut schema, reader);
        let components: Vec<_> = storage.entities.iter().map(|objects| objects.component).collect();
        let links = links::allocate(grammar, &schema, &graph, capacity, &components, system);
        storage.entities.iter_mut().zip(links).for_each(|(objects, links)| objects.links = links);
    }
    let rules = rules::lower(grammar, &schema, &storage, system, reader);
    symmetry::mark(&schema, &storage, system);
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

/// Reads the declarations and runs `init`. It also gives the size of a buffer.
fn start(grammar: &Grammar, counts: &[usize], system: &mut System, reader: &mut Reader) -> (Schema, i64, InitialGraph) {
    let mut schema = Schema::declare(grammar, counts, system, reader);
    let buffer_size = BUFFER.read(grammar, &mut schema, reader);
    let graph = initial::run(init_block(grammar, system.origin, reader), &schema, system, &mut reader.diagnostics);
    (schema, buffer_size, graph)
}

/// `init` fills arrays whose sizes are its own result. So it runs once only to count, and its errors are dropped.
fn count_objects(grammar: &Grammar, mut system: System, reader: &mut Reader) -> Vec<usize> {
    let known_problems = reader.diagnostics.len();
    let (.., graph) = start(grammar, &[], &mut system, reader);
    reader.diagnostics.truncate(known_problems);
    graph.objects.iter().map(Vec::len).collect()
}

impl Capacity {
    fn read(&self, grammar: &Grammar, schema: &mut Schema, reader: &mut Reader) -> i64 {
        let Self { name, default, most } = *self;
        let Some((declared, _)) = grammar.parameters.iter().find(|parameter| parameter.0.text == name) else {
            let size = reader.parameter_in(name, default, 1..=most);
            schema.parameters.insert(name.into(), size);
            return size;
        };
        match schema.parameters.get(name) {
            Some(&size) if (1..=most).contains(&size) => return size,
            Some(size) => {
                let problem = Diagnostic::error("setting", format!("`{name}` cannot be {size}")).at(declared.span);
                reader.report(problem.help(format!("give a value from 1 to {most}")));
            }
            None => {}
        }
        most
    }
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
