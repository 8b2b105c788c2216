//! Scopes: their declarations, their normal work, and the handlers around it.

use std::rc::Rc;

use super::builder::Builder;
use super::compensation::has_compensation;
use super::context::{Context, Frame};
use super::emitter::Emitter;
use super::handlers::Exits;
use super::inbound::Delivery;
use super::{assign, events, handlers, links};
use crate::frontend::bpel::model::graph::{Op, Point, Source};
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::{Located, Name, QName, XML_SCHEMA};
use crate::frontend::bpel::syntax::{Activity, ActivityKind, Handlers, OnEvent, Scope, VariableType};
use crate::frontend::bpel::wsdl::Side;

static NO_HANDLERS: Handlers = Handlers { catches: Vec::new(), catch_all: None, compensation: None, termination: None };

/// What a `forEach` or an `onEvent` declares in its scope, and does when the scope is entered.
pub enum ScopeEntry<'a> {
    None,
    /// With what to do if the scope completes without a fault.
    Counter {
        name: &'a Name,
        value: Term,
        is_parallel: bool,
        on_success: Vec<Op>,
    },
    Event(&'a OnEvent, Delivery),
}

/// A scope, the process, an `invoke`, or any activity in the place of a scope.
#[derive(Clone, Copy)]
struct ScopeParts<'a> {
    activity: Option<&'a Activity>,
    scope: Option<&'a Scope>,
    handlers: &'a Handlers,
}

fn counter_type(name: &Name) -> VariableType {
    VariableType::Type(Located { value: QName::new(XML_SCHEMA, "unsignedInt"), span: name.span })
}

pub fn process_scope<'a>(
    builder: &mut Builder<'a>,
    context: &Context<'a>,
    completed: Vec<Op>,
    failed: Vec<Op>,
) -> Vec<Op> {
    let scope = &context.member.process.scope;
    let parts = ScopeParts { activity: None, scope: Some(scope), handlers: &scope.handlers };
    let inner = declarations(&mut builder.out, context, parts, &ScopeEntry::None);
    let exits = Exits { recovered: completed.clone(), completed, failed: Some(failed) };
    with_handlers(builder, [context, &inner], parts, &ScopeEntry::None, exits)
}

/// The activity's own links and events are already around it.
pub fn scope<'a>(
    builder: &mut Builder<'a>,
    outer: &Context<'a>,
    activity: &'a Activity,
    entry: &ScopeEntry<'a>,
    next: Vec<Op>,
) -> Vec<Op> {
    let parts = ScopeParts {
        activity: Some(activity),
        scope: activity.scope(),
        handlers: activity.handlers().unwrap_or(&NO_HANDLERS),
    };
    let on_success = if let ScopeEntry::Counter { on_success, .. } = entry { on_success.clone() } else { Vec::new() };
    let has_own_thread = parts.handlers.bodies().next().is_some()
        || parts
            .scope
            .is_some_and(|it| it.isolated || it.on_events.len() + it.on_alarms.len() > 0 || has_compensation(activity));
    if !has_own_thread {
        let inner = declarations(&mut builder.out, outer, parts, entry);
        let leave = (!has_compensation(activity)).then(|| Op::clear(inner.frame.node));
        return work(builder, &inner, parts, entry, [on_success, leave.into_iter().collect(), next].concat());
    }
    let is_installed = outer.owner.is_some() && has_compensation(activity);
    let count = if is_installed && outer.repeats { builder.environment.settings.snapshots } else { 1 };
    let next = builder.out.shared(outer, next);
    let (waiting, mut copies) = (builder.out.point(outer, &format!("in {}", outer.title)), Vec::new());
    for _ in 0..count {
        let mut inner = declarations(&mut builder.out, outer, parts, entry);
        inner.thread = builder.out.cell(&inner, &outer.title, Kind::Control);
        let rank = is_installed
            .then(|| builder.out.cell(&inner, &format!("{} was completed as number", outer.title), Kind::Control));
        let leave = match rank {
            Some(rank) => {
                let install = builder.compensation.install(&mut builder.out, outer, activity.id, rank);
                [vec![Op::clear(inner.thread)], install].concat()
            }
            None => vec![Op::clear(inner.frame.node)],
        };
        let recovered = [vec![Op::clear(inner.frame.node)], Op::when(waiting.is_reached(), next.clone())].concat();
        let exits = Exits { completed: [on_success.clone(), leave, next.clone()].concat(), recovered, failed: None };
        let inner = Context { awaited: Some(waiting.clone()), rank, ..inner };
        let start = own_thread(builder, [outer, &inner], parts, entry, exits);
        copies.push((rank.filter(|_| outer.repeats).map_or(Term::TRUE, Node::is_unset), start));
    }
    let things = format!("completed runs of {} that could be compensated", outer.title);
    let full = if is_installed && outer.repeats { builder.out.exceed("SNAPSHOTS", count, &things) } else { Vec::new() };
    [vec![waiting.go()], Op::first_of(copies, full)].concat()
}

fn event_scope<'a>(
    builder: &mut Builder<'a>,
    thread: &Context<'a>,
    on: &'a OnEvent,
    delivery: Delivery,
    done: Vec<Op>,
) -> Vec<Op> {
    let entry = ScopeEntry::Event(on, delivery);
    match on.body.handlers() {
        Some(_) => builder
            .with_links(thread, &on.body, done, |builder, inner, next| scope(builder, inner, &on.body, &entry, next)),
        None => scope(builder, thread, &on.body, &entry, done),
    }
}

fn declarations<'a>(
    out: &mut Emitter,
    outer: &Context<'a>,
    parts: ScopeParts<'a>,
    entry: &ScopeEntry<'a>,
) -> Context<'a> {
    let mut frame = Frame::new(out.cell(outer, "", Kind::Record), Some(Rc::clone(&outer.frame)));
    let mut context = outer.clone();
    match entry {
        ScopeEntry::Counter { name, .. } => out.declare(outer, &mut frame, name, Some(&counter_type(name))),
        ScopeEntry::Event(on, _) if on.declares_variables => {
            on.message.variable.iter().for_each(|name| out.declare(outer, &mut frame, name, on.variable_type.as_ref()));
            let input = outer
                .operation(&on.message, Side::Mine)
                .and_then(|it| outer.member.definitions.messages.get(&it.input.as_ref()?.value));
            for copy in &on.message.parts {
                out.declare(
                    outer,
                    &mut frame,
                    &copy.variable,
                    input.and_then(|it| it.part(&copy.part)?.part_type.as_ref()),
                );
            }
        }
        _ => {}
    }
    if parts.activity.is_none()
        || matches!(entry, ScopeEntry::Event(..) | ScopeEntry::Counter { is_parallel: true, .. })
    {
        frame.exchanges.insert("", frame.node);
    }
    if let Some(scope) = parts.scope {
        scope.variables.iter().for_each(|it| out.declare(outer, &mut frame, &it.name, it.variable_type.as_ref()));
        frame.partner_links.extend(scope.partner_links.iter().map(|link| (link.name.as_str(), link)));
        frame.exchanges.extend(scope.message_exchanges.iter().map(|name| (name.as_str(), frame.node)));
        for set in &scope.correlation_sets {
            frame
                .sets
                .insert(&set.name, (out.graph.store.add(frame.node, &set.name, Kind::Record, set.name.span), set));
        }
        context.exits_on_standard_fault = scope.exit_on_standard_fault;
    }
    Context { frame: Rc::new(frame), ..context }
}

/// The scope's normal work, from its declarations to the test for requests that were never answered.
fn work<'a>(
    builder: &mut Builder<'a>,
    context: &Context<'a>,
    parts: ScopeParts<'a>,
    entry: &ScopeEntry<'a>,
    next: Vec<Op>,
) -> Vec<Op> {
    let unanswered = builder.out.deferred();
    let next = handlers::check_missing_reply(&mut builder.out, &mut builder.faults, context, unanswered, next);
    let mut start = match (parts.scope, parts.activity) {
        (Some(scope), _) => events::with_event_handlers(builder, context, scope, event_scope, next),
        (None, Some(Activity { kind: ActivityKind::Invoke(invoke), .. })) => {
            builder.outbound().invoke(context, invoke, next)
        }
        (None, activity) => activity.into_iter().fold(next, |next, it| builder.activity(context, it, next)),
    };
    for variable in parts.scope.iter().flat_map(|scope| &scope.variables).rev() {
        start = assign::initialise(&mut builder.out, &mut builder.faults, context, variable, start);
    }
    let start = match entry {
        ScopeEntry::None => start,
        ScopeEntry::Counter { name, value, .. } => {
            [assign::set_variable(&mut builder.out, context, name, Source::Text(value.clone())), start].concat()
        }
        ScopeEntry::Event(on, delivery) => builder.inbound().accept_staged(context, &on.message, delivery, start),
    };
    builder.out.graph.deferred[unanswered] = builder.ports.has_open_request(context);
    start
}

fn own_thread<'a>(
    builder: &mut Builder<'a>,
    [outer, inner]: [&Context<'a>; 2],
    parts: ScopeParts<'a>,
    entry: &ScopeEntry<'a>,
    exits: Exits,
) -> Vec<Op> {
    let mut inner = inner.clone();
    builder.threads.wait_after_stop(outer.group, inner.thread);
    if !parts.scope.is_some_and(|scope| scope.isolated) || outer.isolated.is_some() {
        return with_handlers(builder, [outer, &inner], parts, entry, exits);
    }
    let isolated = builder.isolation.add(&mut builder.out.graph, outer.process, inner.frame.node, inner.thread);
    let may_enter = isolated.may_enter();
    inner.isolated = Some(isolated);
    let start = with_handlers(builder, [outer, &inner], parts, entry, exits);
    // The thread around it waits, so that the scope does not count as running yet.
    let point = builder.out.point(outer, &format!("before {}", outer.title));
    builder.out.waits(outer, &point, format!("{} waits for another isolated scope to end", outer.title), Vec::new());
    builder.out.step(
        outer,
        &point,
        &format!("enter {}", outer.title),
        may_enter,
        inner.awaited.iter().map(Point::go).chain(start).collect(),
    );
    vec![point.go()]
}

fn with_handlers<'a>(
    builder: &mut Builder<'a>,
    [outer, inner]: [&Context<'a>; 2],
    parts: ScopeParts<'a>,
    entry: &ScopeEntry<'a>,
    exits: Exits,
) -> Vec<Op> {
    let (owner, handlers) = (builder.compensation.open_owner(&mut builder.out, inner, parts.scope), parts.handlers);
    let working = builder.out.cell(inner, &format!("{} is working", inner.title), Kind::Control);
    let body = Context { owner: Some(owner), repeats: false, ..builder.open_region(inner) };
    let unused: Vec<Op> = handlers.bodies().flat_map(|it| links::eliminate(&mut builder.out, inner, it)).collect();
    let completed = [vec![Op::clear(working)], unused.clone(), exits.completed.clone()].concat();
    let start = [vec![Op::Set(working, Term::TRUE)], work(builder, &body, parts, entry, completed)].concat();
    let handling = Context { owner: None, repeats: false, compensates: Some(owner), caught: None, ..inner.clone() };
    let dead_links =
        parts.scope.map(|scope| links::eliminate(&mut builder.out, inner, &scope.body)).unwrap_or_default();
    builder.threads.first_on_stop(body.group, [Op::clear(working)]);
    builder.close_region(&body, |builder| {
        let context = Context { caught: Some(body.region), ..handling.clone() };
        [dead_links, handlers::fault_handlers(builder, [outer, &context], handlers, unused, &exits)].concat()
    });
    if exits.failed.is_none() {
        let finish = handlers::termination_handler(builder, &handling, handlers);
        let interrupt = builder.threads.stop_then(&mut builder.out, &body, finish);
        builder.threads.on_stop(outer.group, Op::when(working.is_set(), interrupt));
    }
    if let Some(rank) = inner.rank {
        let name = parts.activity.and_then(|activity| activity.name.as_ref());
        handlers::compensation_handler(builder, [outer, &handling], name, handlers, rank);
    }
    start
}
