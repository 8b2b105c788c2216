//! The behaviour of BPEL processes, as a system of the IR.
//!
//! `build` makes steps over symbolic cells. `slice` keeps the cells that matter, `inputs` finds what the environment
//! may send, and `analysis` which values each cell can then have. `lower` writes the result as variables and actions.

mod agenda;
mod analysis;
mod atoms;
mod build;
mod environment;
mod field;
mod function;
mod graph;
mod inputs;
mod lower;
mod outcomes;
mod outside;
mod properties;
mod shape;
mod slice;
mod store;
mod story;
mod term;
mod value;

use itertools::Itertools;

use self::build::{Slot, Symbols};
use self::environment::Environment;
use self::graph::{Graph, LogEntry, Logged, Op, Wait};
use self::lower::Encoding;
use self::store::{Node, Store};
use super::project::Project;
use crate::frontend::{Design, FormalismOption, Notation, Reader};
use crate::ir::{Expr, Property, State, System};
use crate::kinds::Target;
use crate::lift::Story;
use crate::lift::diagram::Diagram;
use crate::lift::view::View;
use crate::property::{Declaration, declare};
use crate::replay::Run;
use crate::source::Sources;

pub const OPTIONS: &[FormalismOption] = &[
    FormalismOption {
        name: "send",
        value: "OPERATION=VALUE",
        help: "BPEL: a scripted client sends these messages in order, in place of the open one",
    },
    FormalismOption {
        name: "partner",
        value: "OPERATION=echo|any|value:V|fault:NAME",
        help: "BPEL: how the partner answers an operation",
    },
];

/// The standard faults that the model can raise.
const RAISED_FAULTS: [&str; 15] = [
    "ambiguousReceive",
    "completionConditionFailure",
    "conflictingReceive",
    "conflictingRequest",
    "correlationViolation",
    "invalidBranchCondition",
    "invalidExpressionValue",
    "invalidVariables",
    "joinFailure",
    "mismatchedAssignmentFailure",
    "missingReply",
    "missingRequest",
    "selectionFailure",
    "subLanguageExecutionFault",
    "uninitializedVariable",
];

struct Composition {
    project: Project,
    store: Store,
    log: Vec<LogEntry>,
    waits: Vec<Wait>,
    symbols: Symbols,
    encoding: Encoding,
    /// The requests from outside in the client's order, each with the cells of its answer that an outcome shows.
    answers: Vec<(Slot, Vec<Node>)>,
}

pub fn lower(project: &Project, reader: &mut Reader) -> Option<Design> {
    let environment = Environment::read(project, reader);
    list_instances(project, &environment, reader);
    let built = build::build(project, &environment, reader);
    let (mut graph, symbols) = reader.or_report(built)?;
    let outside = symbols.slots.iter().filter(|slot| slot.caller.is_none()).sorted_by_key(|slot| slot.line);
    let answers = outside
        .map(|slot| (slot.clone(), slot.shown.iter().map(|path| graph.store.descend(slot.answer, path)).collect_vec()));
    let answers = answers.collect_vec();
    let (mut observed, tests) = atoms::mentions(&reader.declarations, &symbols, &mut graph.store);
    observed.extend(symbols.instances.iter().flat_map(|it| [it.created, it.end, it.uncaught]).chain(symbols.assumed));
    observed.extend(
        symbols
            .slots
            .iter()
            .flat_map(|slot| slot.taker.into_iter().chain([slot.status]))
            .chain(answers.iter().flat_map(|answer| answer.1.clone())),
    );
    observed.extend(
        symbols.client_exhausted.iter().flat_map(term::Term::cells).chain(symbols.links.iter().map(|link| link.2)),
    );

    let cells = slice::slice(&mut graph, observed.clone());
    inputs::choose_representatives(&mut graph, &tests, environment.settings.loops, reader);
    let analysis = analysis::analyse(&mut graph, &cells, environment.settings.values);
    let mut system =
        System::new(project.members.iter().map(|it| &it.process.name).join(" + "), project.members[0].process.span);
    let encoding = lower::lower(&graph, analysis, &observed, &mut system);
    list_abstractions(&graph, &encoding, reader);
    let has_senders = !environment.wires.is_empty() || !environment.script.is_empty();
    properties::declare_standard(&mut system, &encoding, &symbols, has_senders, graph.unchecked_selection.take());

    let mut atoms = atoms::Atoms {
        system: &mut system,
        project,
        graph: &mut graph,
        symbols: &symbols,
        encoding: &encoding,
        untracked: Vec::new(),
    };
    for declaration in reader.declarations.clone() {
        let declared = reader.or_report(declare(&mut atoms, &declaration)).is_some();
        let untracked = Expr::any(atoms.untracked.drain(..));
        let undefined = match declaration {
            Declaration::Property(..) => atoms.system.properties.last_mut().map(|it| &mut it.undefined),
            Declaration::Show(_) => atoms.system.observations.last_mut().map(|it| &mut it.undefined),
            Declaration::Fair(..) => None,
        };
        if let Some(undefined) = undefined.filter(|_| declared) {
            *undefined = untracked;
        }
    }
    encoding.doubt_constants(&mut system);
    let Graph { store, log, waits, .. } = graph;
    Some(Design {
        system,
        notation: Box::new(Composition { project: project.clone(), store, log, waits, symbols, encoding, answers }),
    })
}

fn list_instances(project: &Project, environment: &Environment, reader: &mut Reader) {
    if environment.instances.len() == project.members.len() {
        return reader.assumptions.push("each process runs as one instance (`--set INSTANCES=...`)".into());
    }
    for (at, member) in project.members.iter().enumerate() {
        let count = match environment.instances_of(at).count() {
            1 => "one instance".to_owned(),
            count => format!("up to {count} instances"),
        };
        reader.assumptions.push(format!("{} runs as {count} (`--set INSTANCES=...`)", member.process.name));
    }
}

/// Lists the abstractions that remain after the analysis has removed the steps that never run.
fn list_abstractions(graph: &Graph, encoding: &Encoding, reader: &mut Reader) {
    for step in &graph.steps {
        Op::visit_all(&step.ops, &mut |op| {
            if let Op::Log(entry) = op
                && let LogEntry { origin, what: Logged::Assumed(text), .. } = &graph.log[*entry]
            {
                reader.abstracted(*origin, text);
            }
        });
    }
    for (&cell, _) in encoding.analysis.domains.iter().filter(|it| it.1.has_overflowed).sorted_by_key(|it| it.0) {
        let text = format!(
            "`{}` has more values than are tracked, and is unknown past them (`--set VALUES=...`)",
            graph.store.title(cell)
        );
        reader.abstracted(graph.store[cell].origin, text);
    }
    reader.abstractions.sort_by_key(|abstraction| abstraction.span);
    reader.assumptions = reader.assumptions.drain(..).unique().collect();
}

/// The name in the label of a fault.
fn fault_name(label: &value::Value) -> String {
    label.as_text().unwrap_or_default().split(" #").next().unwrap_or_default().to_owned()
}

impl Composition {
    /// The instance that has taken a request, or else the first that could.
    fn taker(&self, system: &System, state: &State, slot: &Slot) -> usize {
        let taker = slot.taker.and_then(|cell| self.encoding.value(system, state, cell).as_integer());
        taker.map_or(slot.providers[0], |at| at as usize)
    }
}

impl Notation for Composition {
    fn lift(&self, system: &System, sources: &Sources, run: &Run, _: &Property) -> Story {
        story::lift(self, system, sources, run)
    }

    fn export(&self, target: Target, _: &System, marked: &[String]) -> Option<String> {
        (target == Target::Dot).then(|| super::dot::draw(&self.project, marked))
    }

    fn diagram(&self) -> Option<Diagram> {
        Some(super::picture::diagram(&self.project))
    }

    fn view(&self, system: &System, state: &State) -> View {
        story::view(self, system, state)
    }

    fn has_outcomes(&self) -> bool {
        true
    }

    fn outcomes(&self, system: &System, ends: &[State]) -> Vec<(String, serde_json::Value)> {
        outcomes::outcomes(self, system, ends)
    }
}
