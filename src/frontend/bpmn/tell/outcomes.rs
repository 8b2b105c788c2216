//! The distinct ways in which runs end: how often each activity has completed, and how the run stopped.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::frontend::bpmn::build::{Encoding, Lifecycle, Noted, Status};
use crate::frontend::bpmn::model::Definitions;
use crate::ir::{BOOL, Bound, Expr, Failure, Interpreter, Op, State, Stmt, StmtKind, System, VarId, Variable};
use crate::limits;

/// The name of each activity, by its identifier.
fn activities(model: &Definitions) -> IndexMap<&str, &str> {
    model.nodes.iter().filter(|node| node.activity().is_some()).map(|node| (node.id.as_str(), node.name())).collect()
}

/// The system with two more variables: the counts, and whether a process was terminated.
pub fn counting(model: &Definitions, encoding: &Encoding, original: &System) -> System {
    let (mut system, activities, most) = (original.clone(), activities(model), limits::BPMN_REPETITIONS as i64);
    let bound = system.add_bound(Bound { assumption: String::new(), reached: String::new(), remedy: String::new() });
    let (index, times) = (system.add_type("activity", 0, activities.len() as i64), system.add_type("times", 0, most));
    let counts =
        system.add_variable(Variable::new("completed", vec![index], times, system.origin).counting(Some(bound)));
    let terminated = system.add_variable(Variable::new("terminated", Vec::new(), BOOL, system.origin));
    for action in &mut system.actions {
        action.effect = Stmt::rewrite_all(&action.effect, &mut |statement| {
            let (StmtKind::Note(note, values), origin) = (&statement.kind, statement.origin) else {
                return vec![statement.clone()];
            };
            match Expr::constants(values).and_then(|values| encoding.notes.parse(*note, &values)) {
                Some(Noted::Lifecycle(Lifecycle::Terminates, _)) => {
                    vec![Stmt::assign(origin, terminated, [], Expr::TRUE)]
                }
                Some(Noted::Lifecycle(Lifecycle::Completes, node)) if model.nodes[node].activity().is_some() => {
                    let at = [Expr::Int(activities.get_index_of(model.nodes[node].id.as_str()).unwrap_or(0) as i64)];
                    vec![
                        Stmt::check(origin, Expr::read(counts, at.clone()).with(Op::Lt, most), Failure::Bound(bound)),
                        Stmt::add(origin, counts, at, 1),
                    ]
                }
                _ => Vec::new(),
            }
        });
    }
    system
}

/// For the system that [`counting`] gives.
pub fn list(model: &Definitions, encoding: &Encoding, system: &System, ends: &[State]) -> Vec<(String, Json)> {
    let ([counts, terminated], activities) =
        ([2, 1].map(|back| VarId((system.variables.len() - back) as u32)), activities(model));
    let outcome = |state: &State| {
        let end = match () {
            () if encoding.status.is_some_and(|it| state.get(system, it, &[]) != Status::Running as i64) => "incident",
            () if !Interpreter(system).holds(&system.ends_properly, state, None).unwrap_or(false) => "stuck",
            () if state.get(system, terminated, &[]) != 0 => "terminated",
            () => "completed",
        };
        let done = activities
            .iter()
            .zip(0..)
            .map(|(activity, at)| (activity, state.get(system, counts, &[at])))
            .filter(|it| it.1 > 0);
        let names = done
            .clone()
            .map(|((_, name), times)| if times == 1 { name.to_string() } else { format!("{name} ({times} times)") })
            .join(", ");
        let completed: serde_json::Map<_, _> = done.map(|((id, _), times)| (id.to_string(), times.into())).collect();
        let outcome = json!({ "completed": completed, "end": end });
        (outcome.to_string(), (if names.is_empty() { end.to_owned() } else { format!("{end} after {names}") }, outcome))
    };
    ends.iter().map(outcome).collect::<BTreeMap<_, _>>().into_values().collect()
}
