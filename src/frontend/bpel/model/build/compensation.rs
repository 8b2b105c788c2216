//! Installed compensation handlers. A completed scope keeps its cells as its snapshot; one in a loop is written out
//! once for each run.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::context::Context;
use super::emitter::Emitter;
use super::faults::Faults;
use super::threads::Threads;
use crate::frontend::bpel::model::graph::{Op, Point};
use crate::frontend::bpel::model::store::Node;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::syntax::{Activity, ActivityId, ActivityKind, Scope};
use crate::ir;

/// The scopes directly inside one scope that can be compensated.
struct InstalledHandlers {
    /// How many of them have completed.
    count: Node,
    /// As which number a scope completes, where that is always the same.
    fixed_ranks: FxHashMap<ActivityId, usize>,
    handlers: Vec<InstalledHandler>,
}

#[derive(Clone)]
pub struct InstalledHandler {
    pub name: Option<String>,
    pub frame: Node,
    pub rank: Node,
    pub start: Point,
    /// Where its thread waits with a fault for whoever called it.
    pub failed: Point,
    pub region: usize,
    pub group: usize,
}

#[derive(Default)]
pub struct Compensation {
    owners: Vec<InstalledHandlers>,
}

pub fn has_compensation(activity: &Activity) -> bool {
    activity.descendants().filter_map(Activity::handlers).any(|handlers| handlers.compensation.is_some())
}

/// Numbers the scopes that complete one after another or else end their owner. Gives false at the first that may not.
fn rank_in_order(activity: &Activity, ranks: &mut FxHashMap<ActivityId, usize>) -> bool {
    let is_never_skipped = activity.targets.is_empty();
    match (&activity.kind, activity.handlers()) {
        (ActivityKind::Sequence(parts), _) if is_never_skipped => parts.iter().all(|it| rank_in_order(it, ranks)),
        _ if !has_compensation(activity) => true,
        (_, Some(handlers)) if is_never_skipped && handlers.catches.is_empty() && handlers.catch_all.is_none() => {
            ranks.insert(activity.id, ranks.len() + 1);
            true
        }
        _ => false,
    }
}

impl Compensation {
    pub fn open_owner(&mut self, out: &mut Emitter, context: &Context, scope: Option<&Scope>) -> usize {
        let mut fixed_ranks = FxHashMap::default();
        if let Some(scope) = scope.filter(|it| it.on_events.is_empty() && it.on_alarms.is_empty()) {
            rank_in_order(&scope.body, &mut fixed_ranks);
        }
        let count =
            out.graph.store.counter(context.frame.node, &format!("completed in {}", context.title), 0, context.origin);
        self.owners.push(InstalledHandlers { count, fixed_ranks, handlers: Vec::new() });
        self.owners.len() - 1
    }

    pub fn install(&mut self, out: &mut Emitter, outer: &Context, scope: ActivityId, rank: Node) -> Vec<Op> {
        let Some(InstalledHandlers { count, fixed_ranks, .. }) = outer.owner.map(|owner| &self.owners[owner]) else {
            return Vec::new();
        };
        out.graph.store[*count].most = out.graph.store[*count].most.map(|most| most + 1);
        match fixed_ranks.get(&scope) {
            Some(&fixed) => vec![Op::Set(*count, Term::count(fixed)), Op::Set(rank, Term::count(fixed))],
            None => vec![Op::Set(*count, count.read().plus(1)), Op::Set(rank, count.read())],
        }
    }

    pub fn add_handler(&mut self, outer: &Context, handler: InstalledHandler) {
        if let Some(owner) = outer.owner {
            self.owners[owner].handlers.push(handler);
        }
    }

    /// Runs the installed handlers of all scopes, or of those with one name, from the last that was completed.
    pub fn compensate(
        &mut self,
        out: &mut Emitter,
        faults: &mut Faults,
        threads: &mut Threads,
        context: &Context,
        target: Option<&str>,
        next: Vec<Op>,
    ) -> Vec<Op> {
        let Some(InstalledHandlers { count, handlers, .. }) = context.compensates.map(|owner| &self.owners[owner])
        else {
            return next;
        };
        let (count, chosen) = (
            *count,
            handlers.iter().filter(|it| target.is_none() || it.name.as_deref() == target).cloned().collect_vec(),
        );
        if chosen.is_empty() {
            return next;
        }
        let most = out.graph.store[count].most.unwrap_or(0);
        let cursor = out.graph.store.counter(context.frame.node, "left to compensate", most, context.origin);
        let name = format!("{} compensates", context.title);
        let point = out.point(context, &name);
        let mut call = Vec::new();
        for handler in &chosen {
            call.extend(Op::when(
                handler.rank.read().is(cursor.read()),
                vec![Op::clear(handler.rank), handler.start.go()],
            ));
            threads.nest_while_at(&point, handler.group, context.group);
            if !faults.region(handler.region).faults.is_empty() {
                let ops = [faults.propagate(context, handler.region), vec![Op::clear(handler.frame)]].concat();
                out.step(context, &point, &format!("{name} and fails"), handler.failed.is_reached(), ops);
            }
        }
        call.push(Op::Set(cursor, cursor.read().numeric(ir::Op::Sub, Term::count(1))));
        let idle = Term::all(chosen.iter().map(|handler| handler.start.cell.is_unset()));
        out.step(context, &point, &name, idle, Op::branch(cursor.read().is(Term::count(0)), next, call));
        vec![Op::Set(cursor, count.read()), point.go()]
    }
}
