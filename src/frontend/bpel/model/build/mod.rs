//! Builds the steps of each process, following the standard's rules for every activity.
//!
//! Each function takes the operations that follow a construct and gives those that start it, so a sequence is built
//! from its end, and bookkeeping needs no step of its own.
//!
//! `emitter`, `threads`, `faults`, `compensation`, `isolation`, `timers`, `ports` and `routing` each own some state.
//! `builder` holds one of each. Only `activity`, `control`, `events`, `for_each`, `handlers` and `scope` import it.

mod activity;
mod assign;
mod builder;
mod check;
mod compensation;
mod condition;
mod context;
mod control;
mod correlation;
mod emitter;
mod events;
mod expression;
mod faults;
mod for_each;
mod handlers;
mod inbound;
mod isolation;
mod links;
mod message;
mod outbound;
mod place;
mod ports;
mod routing;
mod scope;
mod script;
mod symbols;
#[cfg(test)]
mod tests;
mod threads;
mod timers;

use std::rc::Rc;

use self::builder::Builder;
pub use self::context::Variable;
use self::context::{Context, Frame};
pub use self::symbols::{Instance, Slot, Symbols, status};
use crate::frontend::Reader;
use crate::frontend::bpel::model::environment::Environment;
use crate::frontend::bpel::model::graph::{Graph, Op, Step};
use crate::frontend::bpel::model::store::Kind;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::project::Project;
use crate::frontend::bpel::syntax::{Activity, ActivityKind, Process};
use crate::limits;
use crate::source::{Diagnostic, Fallible};

pub fn build<'a>(
    project: &'a Project,
    environment: &'a Environment<'a>,
    reader: &mut Reader,
) -> Fallible<(Graph, Symbols)> {
    let mut builder = Builder::new(project, environment, activity::without_links);
    (0..environment.instances.len()).for_each(|index| process(&mut builder, project, index));
    project.members.iter().for_each(|member| excuse_catch_alls(&mut builder.out.symbols, &member.process));
    reader.abstractions.append(&mut builder.out.abstractions);
    reader.assumptions.append(&mut builder.out.assumptions);
    if builder.out.is_too_large() {
        let message =
            format!("with its parallel and repeated scopes written out, this has over {} steps", limits::BPEL_STEPS);
        return Err(Diagnostic::error("too-large", message)
            .at(project.members[0].process.span)
            .help("lower BRANCHES, SNAPSHOTS, MESSAGES or INSTANCES with `--set`"));
    }
    Ok(builder.finish())
}

/// A `catchAll` around an `invoke` is there for faults that the model leaves out too, so it need not run.
fn excuse_catch_alls(symbols: &mut Symbols, process: &Process) {
    let own = (&process.scope.handlers, &*process.scope.body);
    let inner =
        process.scope.activities().filter_map(|it| Some((it.handlers()?, it.scope().map_or(it, |scope| &scope.body))));
    let invokes = |activity: &Activity| activity.descendants().any(|it| matches!(it.kind, ActivityKind::Invoke(_)));
    for (handlers, _) in inner.chain([own]).filter(|(_, body)| invokes(body)) {
        for activity in handlers.catch_all.iter().flat_map(|handler| handler.body.descendants()) {
            symbols.activities.remove(&activity.span);
        }
    }
}

fn process<'a>(builder: &mut Builder<'a>, project: &'a Project, index: usize) {
    let (instance, first_step) = (builder.out.symbols.instances[index].clone(), builder.out.graph.steps.len());
    let member = &project.members[instance.member];
    let origin = member.process.span;
    let mut context = Context::new(index, member, Rc::new(Frame::new(instance.frame, None)));
    context.thread = builder.out.graph.store.add(instance.frame, &instance.name, Kind::Control, origin);
    let end = |how: &str| vec![Op::clear(instance.frame), Op::Set(instance.end, Term::word(how))];
    let start = scope::process_scope(builder, &context, end("completed"), end("faulted"));
    let point = builder.out.label(instance.raised, "start");
    builder.out.graph.store[instance.raised].initial = point.label.clone();
    let (name, ops) =
        (format!("start {}", instance.name), [vec![Op::Set(instance.raised, Term::UNSET)], start].concat());
    // Instances are alike, so they can start in order.
    let before = builder.out.symbols.instances[..index].iter().rfind(|other| other.member == instance.member);
    let guard = Term::all(before.map(|before| before.created.is_set()));
    builder.out.graph.steps.push(Step { name, origin, from: point, guard, ops });
    let ops = [vec![Op::Set(instance.raised, Term::UNSET)], end("exited")].concat();
    let (name, from) = (format!("{} exits", instance.name), builder.out.exit_point(&context));
    builder.out.graph.steps.push(Step { name, origin, from, guard: Term::TRUE, ops });
    let own = first_step..builder.out.graph.steps.len();
    if instance.name != instance.process {
        let inner = &mut builder.out.graph.steps[own.start..own.end - 2];
        inner.iter_mut().for_each(|step| step.name += &format!(" in {}", instance.name));
    }
    builder.listeners.end_instance(own);
}
