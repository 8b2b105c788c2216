//! Compensation. A completed scope keeps its cells as its snapshot; one in a loop is written out once for each run.

use itertools::Itertools;

use super::Builder;
use super::context::Context;
use super::fault::Group;
use crate::frontend::bpel::model::graph::{Happening, Op, Point};
use crate::frontend::bpel::model::store::Node;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::Name;
use crate::frontend::bpel::syntax::Handlers;
use crate::ir;

/// The scopes directly inside one scope that can be compensated.
pub struct Owner {
    /// How many of them have completed.
    count: Node,
    handlers: Vec<Installed>,
}

#[derive(Clone)]
struct Installed {
    name: Option<String>,
    frame: Node,
    rank: Node,
    start: Point,
    /// Where its thread waits with a fault for whoever called it.
    failed: Point,
    region: usize,
    group: usize,
}

impl<'a> Builder<'a, '_> {
    pub(super) fn open_owner(&mut self, context: &Context) -> usize {
        let count =
            self.graph.store.counter(context.frame.node, &format!("completed in {}", context.title), 0, context.origin);
        self.owners.push(Owner { count, handlers: Vec::new() });
        self.owners.len() - 1
    }

    pub(super) fn install(&mut self, outer: &Context, rank: Node) -> Vec<Op> {
        let Some(count) = outer.owner.map(|owner| self.owners[owner].count) else { return Vec::new() };
        self.graph.store[count].most = self.graph.store[count].most.map(|most| most + 1);
        vec![Op::Set(count, count.read().plus(1)), Op::Set(rank, count.read())]
    }

    pub(super) fn compensation_handler(
        &mut self,
        [outer, scope]: [&Context<'a>; 2],
        name: Option<&Name>,
        handlers: &'a Handlers,
        rank: Node,
    ) {
        let title = format!("compensation of {}", scope.title);
        let origin = handlers.compensation.as_ref().map_or(scope.origin, |handler| handler.span);
        let context = self.open_region(&Context { title: title.as_str().into(), origin, ..scope.clone() });
        let (context, frame) = (self.fork(&context, &title), scope.frame.node);
        let mut done = Vec::from_iter(name.map(|name| self.event(&context, Happening::Compensated, name)));
        done.push(Op::clear(frame));
        let body = self.handler_body(&context, handlers.compensation.as_ref().map(|it| &*it.body), done);
        let (start, failed, told) =
            (self.point(&context, &title), self.point(&context, "failed"), self.scene(&context, &title));
        self.step(&context, &start, &title, Term::TRUE, [vec![told], body].concat());
        self.close_region(&context, |_| vec![failed.go()]);
        let installed = Installed {
            name: name.map(Name::to_string),
            frame,
            rank,
            start,
            failed,
            region: context.region,
            group: context.group,
        };
        outer.owner.into_iter().for_each(|owner| self.owners[owner].handlers.push(installed.clone()));
    }

    /// Runs the installed handlers of all scopes, or of those with one name, from the last that was completed.
    pub(super) fn compensate(&mut self, context: &Context, target: Option<&str>, next: Vec<Op>) -> Vec<Op> {
        let Some(Owner { count, handlers }) = context.compensates.map(|owner| &self.owners[owner]) else { return next };
        let (count, chosen) = (
            *count,
            handlers.iter().filter(|it| target.is_none() || it.name.as_deref() == target).cloned().collect_vec(),
        );
        if chosen.is_empty() {
            return next;
        }
        let most = self.graph.store[count].most.unwrap_or(0);
        let cursor = self.graph.store.counter(context.frame.node, "left to compensate", most, context.origin);
        let name = format!("{} compensates", context.title);
        let point = self.point(context, &name);
        let mut call = Vec::new();
        for handler in &chosen {
            call.extend(Op::when(
                handler.rank.read().is(cursor.read()),
                vec![Op::clear(handler.rank), handler.start.go()],
            ));
            let Group { stop, settled } = self.groups[handler.group].clone();
            // Before the calling thread is stopped, since that tells whether the call is its own.
            self.groups[context.group].stop.splice(0..0, Op::when(point.is_reached(), stop));
            self.groups[context.group].settled.extend(settled);
            if !self.regions[handler.region].faults.is_empty() {
                let ops = [self.pass_on(context, handler.region), vec![Op::clear(handler.frame)]].concat();
                self.step(context, &point, &format!("{name} and fails"), handler.failed.is_reached(), ops);
            }
        }
        call.push(Op::Set(cursor, cursor.read().numeric(ir::Op::Sub, Term::count(1))));
        let idle = Term::all(chosen.iter().map(|handler| handler.start.cell.is_unset()));
        self.step(context, &point, &name, idle, Op::branch(cursor.read().is(Term::count(0)), next, call));
        vec![Op::Set(cursor, count.read()), point.go()]
    }
}
