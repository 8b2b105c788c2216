//! Adds cells, points, steps and log entries to the graph. It knows no activity's rules.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::context::{Context, Frame, Variable};
use super::symbols::{Instance, Symbols};
use crate::frontend::bpel::model::graph::{EventKind, Graph, LogEntry, Logged, Op, Point, Step, Wait};
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::model::value::Value;
use crate::frontend::bpel::names::Name;
use crate::frontend::bpel::syntax::{Activity, Process, VariableType};
use crate::frontend::reader::Abstraction;
use crate::ir::Bound;
use crate::limits;
use crate::source::Span;

/// More operations than this are not repeated, and get a step of their own.
const MOST_REPEATED: usize = 12;

pub struct Emitter {
    pub graph: Graph,
    pub symbols: Symbols,
    pub abstractions: Vec<Abstraction>,
    pub assumptions: Vec<String>,
    /// The record of all that belongs to no process.
    pub outside: Node,
    /// How often each label has been asked for on each cell.
    labels: FxHashMap<(Node, String), usize>,
}

impl Emitter {
    pub fn new(origin: Span) -> Self {
        let (mut graph, symbols, abstractions, assumptions, labels): (Graph, _, _, _, _) = Default::default();
        let outside = graph.store.root("environment", origin);
        Self { graph, symbols, abstractions, assumptions, outside, labels }
    }

    /// It has a `number` if its process has several instances.
    pub fn declare_instance(&mut self, process: &Process, member: usize, number: Option<usize>) {
        let name = number.map_or_else(|| process.name.to_string(), |number| format!("{}#{number}", process.name));
        let (store, origin) = (&mut self.graph.store, process.span);
        let root = store.root(&name, origin);
        let [created, end, uncaught, raised] =
            ["created", "end", "uncaught fault", "urgent"].map(|name| store.add(root, name, Kind::Control, origin));
        if process.scope.activities().all(|activity| activity.start_messages().is_none()) {
            store[created].initial = Value::TRUE;
        }
        let frame = store.add(root, "", Kind::Record, origin);
        let process = process.name.to_string();
        self.symbols.instances.push(Instance { name, process, member, created, end, uncaught, raised, frame });
    }

    pub fn declare<'a>(&mut self, context: &Context, frame: &mut Frame<'a>, name: &'a Name, ty: Option<&VariableType>) {
        let (store, shape) = (&mut self.graph.store, context.shape(ty));
        let node = store.add(frame.node, name, Kind::Record, name.span);
        store[node].declared = true;
        let parts: Vec<String> = shape
            .message()
            .map_or(vec![String::new()], |it| it.parts.iter().map(|part| part.name.to_string()).collect());
        let flag = |part: String| (store.child(node, format!("{part} is set").trim_start(), Kind::Control), part);
        let flags = parts.into_iter().map(flag).map(|(flag, part)| (part, flag)).collect();
        let variable = Variable { node, ty: ty.cloned(), shape, flags, repeated: context.repeated.clone() };
        self.symbols.variables.push((context.process, name.to_string(), variable.clone()));
        frame.variables.insert(name, variable);
    }

    pub fn is_too_large(&self) -> bool {
        self.graph.steps.len() > limits::BPEL_STEPS
    }

    pub fn instance(&self, context: &Context) -> &Instance {
        &self.symbols.instances[context.process]
    }

    pub fn cell(&mut self, context: &Context, name: &str, kind: Kind) -> Node {
        self.graph.store.add(context.frame.node, name, kind, context.origin)
    }

    pub fn point(&mut self, context: &Context, name: &str) -> Point {
        self.label(context.thread, name)
    }

    /// A new point on a cell. Its label gets a number if the name is taken.
    pub fn label(&mut self, cell: Node, name: &str) -> Point {
        let uses = self.labels.entry((cell, name.to_owned())).or_default();
        *uses += 1;
        Point { cell, label: Value::Text(if *uses == 1 { name.into() } else { format!("{name} #{uses}").into() }) }
    }

    /// The point at which a basic activity is about to run.
    pub fn start_point(&mut self, context: &Context) -> Point {
        let point = self.point(context, &context.title);
        let known = self.symbols.activities.entry(context.origin);
        known.or_insert_with(|| (context.title.to_string(), Vec::new())).1.push(point.clone());
        point
    }

    pub fn exit_point(&self, context: &Context) -> Point {
        Point { cell: self.instance(context).raised, label: Value::Text("exit".into()) }
    }

    pub fn step(&mut self, context: &Context, from: &Point, name: &str, guard: Term, ops: Vec<Op>) {
        let guard = self.instance(context).raised.is_unset().and(guard);
        if guard != Term::FALSE {
            self.graph.steps.push(Step {
                name: name.to_owned(),
                origin: context.origin,
                from: from.clone(),
                guard,
                ops,
            });
        }
    }

    /// A step of no instance, which can run whenever its guard holds.
    pub fn step_outside(&mut self, name: &str, origin: Span, guard: Term, ops: Vec<Op>) {
        let cell = self.graph.store.add(self.outside, name, Kind::Control, origin);
        let from = self.label(cell, "ready");
        self.graph.store[cell].initial = from.label.clone();
        self.graph.steps.push(Step { name: name.to_owned(), origin, from, guard, ops });
    }

    /// Waits for a condition, if there is one, and goes on.
    pub fn await_then(&mut self, context: &Context, name: &str, condition: Term, next: Vec<Op>) -> Vec<Op> {
        if condition == Term::TRUE { next } else { self.pause(context, name, condition, next) }
    }

    pub fn pause(&mut self, context: &Context, name: &str, condition: Term, next: Vec<Op>) -> Vec<Op> {
        let point = self.point(context, name);
        self.step(context, &point, name, condition, next);
        vec![point.go()]
    }

    /// `next` if it is short, and otherwise a jump to a step that runs it, so that callers can copy the result.
    pub fn shared(&mut self, context: &Context, next: Vec<Op>) -> Vec<Op> {
        let (mut size, mut logged) = (0, 0);
        Op::visit_all(&next, &mut |op| *(if matches!(op, Op::Log(_)) { &mut logged } else { &mut size }) += 1);
        if size + logged / 4 <= MOST_REPEATED {
            return next;
        }
        self.pause(context, &format!("after {}", context.title), Term::TRUE, next)
    }

    pub fn log(&mut self, context: &Context, what: Logged) -> Op {
        self.graph.log.push(LogEntry {
            process: context.process,
            origin: context.origin,
            activity: context.activity,
            what,
        });
        Op::Log(self.graph.log.len() - 1)
    }

    pub fn scene(&mut self, context: &Context, text: impl Into<String>) -> Op {
        self.log(context, Logged::Scene(text.into()))
    }

    pub fn event(&mut self, context: &Context, event_kind: EventKind, name: &str) -> Op {
        self.log(context, Logged::Event(event_kind, name.to_owned()))
    }

    pub fn named_event(&mut self, context: &Context, activity: &Activity, event_kind: EventKind) -> Vec<Op> {
        activity.name.iter().map(|name| self.event(context, event_kind, name)).collect()
    }

    pub fn assumed(&mut self, context: &Context, text: String) -> Vec<Op> {
        let (store, outside) = (&mut self.graph.store, self.outside);
        let cell =
            *self.symbols.assumed.get_or_insert_with(|| store.add(outside, "assumed", Kind::Control, context.origin));
        vec![self.log(context, Logged::Assumed(text)), Op::Set(cell, Term::TRUE)]
    }

    pub fn abstracted(&mut self, span: Span, text: impl Into<String>) {
        self.abstractions.push(Abstraction { span, text: text.into() });
    }

    pub fn waits(&mut self, context: &Context, point: &Point, text: String, links: Vec<Node>) {
        self.graph.waits.push(Wait {
            point: point.clone(),
            process: context.process,
            origin: context.origin,
            text,
            links,
        });
    }

    pub fn deferred(&mut self) -> usize {
        self.graph.defer()
    }

    /// Operations that report that the bound `parameter`, of `most` `things`, is exceeded.
    pub fn exceed(&mut self, parameter: &str, most: usize, things: &str) -> Vec<Op> {
        let bound = Bound {
            assumption: format!("there are at most {most} {things}"),
            reached: format!("there are more than {most} {things}"),
            remedy: format!("raise it with `--set {parameter}={}`", 2 * most),
        };
        let known = self.graph.bounds.iter().find_position(|known| known.reached == bound.reached).map(|it| it.0);
        self.graph.bounds.extend(known.is_none().then_some(bound));
        vec![Op::Bound(known.unwrap_or(self.graph.bounds.len() - 1))]
    }
}
