//! Builds the steps of each process, following the standard's rules for every activity.
//!
//! Each function takes the operations that follow a construct and gives those that start it, so a sequence is built
//! from its end, and bookkeeping needs no step of its own.

mod activity;
mod assign;
mod compensation;
mod context;
mod correlation;
mod each;
mod events;
mod expression;
mod fault;
mod inbound;
mod links;
mod outbound;
mod ports;
mod scope;
mod timer;

use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

pub use self::context::Variable;
use self::context::{Context, Frame};
pub use self::ports::{Slot, status};
use super::environment::{End, Environment};
use super::graph::{Graph, Happening, Op, Point, Step, Telling, Told, Wait};
use super::store::{Kind, Node};
use super::term::Term;
use super::value::Value;
use crate::frontend::Reader;
use crate::frontend::bpel::project::Project;
use crate::ir::Bound;
use crate::limits;
use crate::source::{Diagnostic, Fallible, Span};

/// More operations than this are not repeated, and get a step of their own.
const MOST_REPEATED: usize = 12;

/// The cells that say how one process stands.
#[derive(Clone)]
pub struct Instance {
    pub name: String,
    pub created: Node,
    /// `completed`, `faulted` or `exited`.
    pub end: Node,
    pub uncaught: Node,
    /// While it names something that comes first, such as the catching of a fault, nothing else in the process moves.
    raised: Node,
    frame: Node,
}

/// What properties, stories and outcomes need to know beside the steps.
#[derive(Default)]
pub struct Landmarks {
    pub instances: Vec<Instance>,
    /// Every request that needs an answer, and every message between processes.
    pub slots: Vec<Slot>,
    /// Conditions under which a process waits only because the open partner has sent all that it may.
    pub starved: Vec<Term>,
    pub variables: Vec<(usize, String, Variable)>,
    pub links: Vec<(usize, String, Node)>,
    /// Each basic activity, with the points at which its copies start.
    pub activities: BTreeMap<Span, (String, Vec<Point>)>,
    /// Set once a step has rested on an abstraction.
    pub assumed: Option<Node>,
}

struct Builder<'a, 'r> {
    project: &'a Project,
    environment: &'a Environment<'a>,
    reader: &'r mut Reader,
    graph: Graph,
    landmarks: Landmarks,
    /// The record of all that belongs to no process.
    outside: Node,
    turn: Node,
    labels: FxHashMap<(Node, String), usize>,
    faults: Vec<fault::Fault>,
    regions: Vec<fault::Region>,
    groups: Vec<fault::Group>,
    owners: Vec<compensation::Owner>,
    ports: IndexMap<(End<'a>, &'a str), ports::Port>,
    listeners: Vec<inbound::Listener>,
    /// For each record that holds message exchanges, its open requests by exchange, partner link and operation.
    requests: FxHashMap<Node, IndexMap<[&'a str; 3], Node>>,
    timers: Vec<timer::Timer>,
    isolated: Vec<scope::Isolated>,
}

pub fn build<'a>(
    project: &'a Project,
    environment: &'a Environment<'a>,
    reader: &mut Reader,
) -> Fallible<(Graph, Landmarks)> {
    let (mut graph, origin) = (Graph::default(), project.members[0].process.span);
    let outside = graph.store.root("environment", origin);
    let turn = graph.store.counter(outside, "messages sent by the client", environment.script.len(), origin);
    let mut builder = Builder {
        project,
        environment,
        reader,
        graph,
        landmarks: Landmarks::default(),
        outside,
        turn,
        labels: FxHashMap::default(),
        faults: Vec::new(),
        regions: Vec::new(),
        groups: Vec::new(),
        owners: Vec::new(),
        ports: IndexMap::new(),
        listeners: Vec::new(),
        requests: FxHashMap::default(),
        timers: Vec::new(),
        isolated: Vec::new(),
    };
    project.members.iter().for_each(|member| builder.declare_instance(&member.process));
    builder.open_ports();
    (0..project.members.len()).for_each(|process| builder.process(process));
    if builder.is_too_large() {
        let message =
            format!("with its parallel and repeated scopes written out, this has over {} steps", limits::BPEL_STEPS);
        return Err(Diagnostic::error("too-large", message)
            .at(origin)
            .help("lower BRANCHES, SNAPSHOTS or MESSAGES with `--set`"));
    }
    builder.find_conflicting_receives();
    builder.exclude_isolated_scopes();
    builder.order_timers();
    let Builder { mut graph, landmarks, .. } = builder;
    for step in &mut graph.steps {
        step.guard = step.guard.with_late(&graph.late);
        Op::change_conditions(&mut step.ops, &mut |condition| condition.with_late(&graph.late));
    }
    graph.steps.sort_by_key(|step| step.origin);
    Ok((graph, landmarks))
}

impl<'a> Builder<'a, '_> {
    fn declare_instance(&mut self, process: &crate::frontend::bpel::syntax::Process) {
        let (store, origin) = (&mut self.graph.store, process.span);
        let root = store.root(&process.name, origin);
        let [created, end, uncaught, raised] =
            ["created", "end", "uncaught fault", "urgent"].map(|name| store.add(root, name, Kind::Control, origin));
        if process.scope.activities().all(|activity| activity.start_messages().is_none()) {
            store[created].initial = Value::TRUE;
        }
        let frame = store.add(root, "", Kind::Record, origin);
        self.landmarks.instances.push(Instance {
            name: process.name.to_string(),
            created,
            end,
            uncaught,
            raised,
            frame,
        });
    }

    fn process(&mut self, index: usize) {
        let (member, instance) = (&self.project.members[index], self.landmarks.instances[index].clone());
        let origin = member.process.span;
        let mut context = Context::new(index, member, Rc::new(Frame::new(instance.frame, None)));
        context.thread = self.graph.store.add(instance.frame, &instance.name, Kind::Control, origin);
        let end = |how: &str| vec![Op::clear(instance.frame), Op::Set(instance.end, Term::word(how))];
        let start = self.process_scope(&context, end("completed"), end("faulted"));
        let point = self.label(instance.raised, "start");
        self.graph.store[instance.raised].initial = point.label.clone();
        let (name, ops) =
            (format!("start {}", instance.name), [vec![Op::Set(instance.raised, Term::UNSET)], start].concat());
        self.graph.steps.push(Step { name, origin, from: point, guard: Term::TRUE, ops });
        let ops = [vec![Op::Set(instance.raised, Term::UNSET)], end("exited")].concat();
        let (name, from) = (format!("{} exits", instance.name), self.exit_point(&context));
        self.graph.steps.push(Step { name, origin, from, guard: Term::TRUE, ops });
    }

    fn is_too_large(&self) -> bool {
        self.graph.steps.len() > limits::BPEL_STEPS
    }

    fn instance(&self, context: &Context) -> &Instance {
        &self.landmarks.instances[context.process]
    }

    fn cell(&mut self, context: &Context, name: &str, kind: Kind) -> Node {
        self.graph.store.add(context.frame.node, name, kind, context.origin)
    }

    fn point(&mut self, context: &Context, name: &str) -> Point {
        self.label(context.thread, name)
    }

    /// A value that this cell has for no other purpose.
    fn label(&mut self, cell: Node, name: &str) -> Point {
        let uses = self.labels.entry((cell, name.to_owned())).or_default();
        *uses += 1;
        Point { cell, label: Value::Text(if *uses == 1 { name.into() } else { format!("{name} #{uses}").into() }) }
    }

    fn step(&mut self, context: &Context, from: &Point, name: &str, guard: Term, ops: Vec<Op>) {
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

    /// Waits for a condition, if there is one, and goes on.
    fn await_then(&mut self, context: &Context, name: &str, condition: Term, next: Vec<Op>) -> Vec<Op> {
        if condition == Term::TRUE { next } else { self.pause(context, name, condition, next) }
    }

    fn pause(&mut self, context: &Context, name: &str, condition: Term, next: Vec<Op>) -> Vec<Op> {
        let point = self.point(context, name);
        self.step(context, &point, name, condition, next);
        vec![point.go()]
    }

    /// The same as `next`, in a form that is short enough to be repeated.
    fn shared(&mut self, context: &Context, next: Vec<Op>) -> Vec<Op> {
        let (mut size, mut told) = (0, 0);
        Op::visit_all(&next, &mut |op| *(if matches!(op, Op::Tell(_)) { &mut told } else { &mut size }) += 1);
        if size + told / 4 <= MOST_REPEATED {
            return next;
        }
        self.pause(context, &format!("after {}", context.title), Term::TRUE, next)
    }

    fn tell(&mut self, context: &Context, what: Telling) -> Op {
        self.graph.told.push(Told {
            process: context.process,
            origin: context.origin,
            activity: context.activity,
            what,
        });
        Op::Tell(self.graph.told.len() - 1)
    }

    fn scene(&mut self, context: &Context, text: impl Into<String>) -> Op {
        self.tell(context, Telling::Scene(text.into()))
    }

    fn event(&mut self, context: &Context, happening: Happening, name: &str) -> Op {
        self.tell(context, Telling::Event(happening, name.to_owned()))
    }

    fn assumed(&mut self, context: &Context, text: String) -> Vec<Op> {
        let (store, outside) = (&mut self.graph.store, self.outside);
        let cell =
            *self.landmarks.assumed.get_or_insert_with(|| store.add(outside, "assumed", Kind::Control, context.origin));
        vec![self.tell(context, Telling::Assumed(text)), Op::Set(cell, Term::TRUE)]
    }

    fn waits(&mut self, context: &Context, point: &Point, text: String, links: Vec<Node>) {
        self.graph.waits.push(Wait {
            point: point.clone(),
            process: context.process,
            origin: context.origin,
            text,
            links,
        });
    }

    fn late(&mut self) -> usize {
        self.graph.late.push(Term::FALSE);
        self.graph.late.len() - 1
    }

    /// The step reaches the bound that a parameter sets on some things.
    fn exceed(&mut self, parameter: &str, most: usize, things: &str) -> Vec<Op> {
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
