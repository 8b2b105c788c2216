//! Holds the parts together for the structured activities, which need all of them.

use super::compensation::Compensation;
use super::context::Context;
use super::emitter::Emitter;
use super::faults::Faults;
use super::inbound::Inbound;
use super::isolation::Isolation;
use super::outbound::Outbound;
use super::ports::Ports;
use super::routing::Listeners;
use super::symbols::Symbols;
use super::threads::Threads;
use super::timers::Timers;
use super::{links, script};
use crate::frontend::bpel::model::environment::Environment;
use crate::frontend::bpel::model::graph::{EventKind, Graph, Op, Step};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::project::Project;
use crate::frontend::bpel::syntax::Activity;

/// Builds one activity without its links. It is passed in because structured activities nest in each other, and
/// their modules would otherwise import each other.
pub type Dispatch<'a> = fn(&mut Builder<'a>, &Context<'a>, &'a Activity, Vec<Op>) -> Vec<Op>;

pub struct Builder<'a> {
    pub environment: &'a Environment<'a>,
    pub out: Emitter,
    pub ports: Ports<'a>,
    pub listeners: Listeners,
    pub threads: Threads,
    pub faults: Faults,
    pub compensation: Compensation,
    pub isolation: Isolation,
    pub timers: Timers,
    dispatch: Dispatch<'a>,
}

impl<'a> Builder<'a> {
    pub fn new(project: &'a Project, environment: &'a Environment<'a>, dispatch: Dispatch<'a>) -> Self {
        let mut out = Emitter::new(project.members[0].process.span);
        let mut ports = Ports::new(&mut out, environment);
        for (at, &member) in environment.instances.iter().enumerate() {
            let number = environment.instances_of(member).filter(|&other| other <= at).count();
            let number = Some(number).filter(|_| environment.instances_of(member).count() > 1);
            out.declare_instance(&project.members[member].process, member, number);
        }
        ports.open_ports(&mut out, project);
        let (listeners, threads, faults, compensation, isolation, timers) = Default::default();
        Self { environment, out, ports, listeners, threads, faults, compensation, isolation, timers, dispatch }
    }

    pub fn inbound(&mut self) -> Inbound<'_, 'a> {
        let Self { environment, out, faults, ports, listeners, .. } = self;
        Inbound { environment, out, faults, ports, listeners }
    }

    pub fn outbound(&mut self) -> Outbound<'_, 'a> {
        let Self { environment, out, faults, ports, .. } = self;
        Outbound { environment, out, faults, ports }
    }

    pub fn activity(&mut self, outer: &Context<'a>, activity: &'a Activity, next: Vec<Op>) -> Vec<Op> {
        self.with_links(outer, activity, next, |builder, context, next| {
            (builder.dispatch)(builder, context, activity, next)
        })
    }

    /// Puts an activity's events and links around what `inner` builds.
    pub fn with_links(
        &mut self,
        outer: &Context<'a>,
        activity: &'a Activity,
        next: Vec<Op>,
        inner: impl FnOnce(&mut Self, &Context<'a>, Vec<Op>) -> Vec<Op>,
    ) -> Vec<Op> {
        if self.out.is_too_large() {
            return next;
        }
        let context = outer.inside(activity);
        let next = if activity.targets.is_empty() { next } else { self.out.shared(&context, next) };
        let mut after = self.out.named_event(&context, activity, EventKind::Completed);
        after.extend(links::set_outgoing_links(&mut self.out, &mut self.faults, &context, activity, next.clone()));
        let start =
            [self.out.named_event(&context, activity, EventKind::Started), inner(self, &context, after)].concat();
        links::join(&mut self.out, &mut self.faults, &context, activity, start, next)
    }

    /// A context in which faults go to a new region, and new threads to a new group.
    pub fn open_region(&mut self, context: &Context<'a>) -> Context<'a> {
        self.threads.open_group(&self.faults.open_region(&mut self.out, context))
    }

    /// The step that takes a fault of the region, once all inside it is built.
    pub fn close_region(&mut self, context: &Context, on_fault: impl FnOnce(&mut Self) -> Vec<Op>) {
        if !self.faults.region(context.region).faults.is_empty() {
            let (from, next) = (self.faults.region(context.region).point.clone(), on_fault(self));
            let ops =
                [vec![Op::Set(from.cell, Term::UNSET)], self.threads.stop_then(&mut self.out, context, next)].concat();
            self.out.graph.steps.push(Step {
                name: format!("fault in {}", context.title),
                origin: context.origin,
                from,
                guard: Term::TRUE,
                ops,
            });
        }
    }

    /// Fills in the conditions that could not be known before every process was built.
    pub fn finish(mut self) -> (Graph, Symbols) {
        self.listeners.find_conflicts(&mut self.out.graph);
        self.isolation.exclude_each_other(&mut self.out.graph);
        self.timers.order_timers(&mut self.out.graph);
        self.listeners.choose_instances(&mut self.out);
        self.listeners.find_ambiguities(&mut self.out.graph);
        script::pass_over_lost_messages(&mut self.out, self.ports.script_position, self.environment.script.len());
        let graph = &mut self.out.graph;
        graph.steps.iter_mut().for_each(|step| step.resolve(&graph.deferred));
        graph.steps.retain(|step| step.guard != Term::FALSE);
        graph.steps.sort_by_key(|step| step.origin);
        (self.out.graph, self.out.symbols)
    }
}
