//! Timers fire at any moment, except that one cannot overtake a shorter one that was already running.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::check::FaultCheck;
use super::context::Context;
use super::emitter::Emitter;
use super::expression;
use crate::frontend::bpel::model::function::Function;
use crate::frontend::bpel::model::graph::{Graph, Op, Point};
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::syntax::{self, Expression};
use crate::frontend::duration::seconds;

struct Timer {
    frame: Node,
    running: Point,
    /// Its least and greatest length in seconds, if it is a constant duration.
    length: Option<(f64, f64)>,
    /// The deferred condition that a shorter timer must fire first.
    held: usize,
}

/// What a timer adds to the steps around it.
pub struct Alarm {
    pub checks: Vec<FaultCheck>,
    pub arm: Op,
    pub may_fire: Term,
    pub text: String,
}

#[derive(Default)]
pub struct Timers {
    timers: Vec<Timer>,
}

impl Timers {
    pub fn alarm(
        &mut self,
        out: &mut Emitter,
        context: &Context,
        running: &Point,
        timer: Option<&syntax::Timer>,
        every: Option<&Expression>,
    ) -> Alarm {
        let (expression, is_duration) = match timer {
            Some(syntax::Timer::Until(deadline)) => (Some(deadline), false),
            Some(syntax::Timer::For(duration)) => (Some(duration), true),
            None => (every, true),
        };
        let (value, mut checks) =
            expression.map_or((Term::UNKNOWN, Vec::new()), |it| expression::text(out, context, it));
        let written = expression.map_or("", |it| &it.text);
        let (test, kind) =
            if is_duration { (Function::IsDuration, "duration") } else { (Function::IsDeadline, "date") };
        if !context.member.process.version.is_bpel4ws() {
            checks.push(FaultCheck::new(
                (!value.clone().through(test)).surely(),
                "invalidExpressionValue",
                format!("`{written}` is no {kind}"),
            ));
        }
        // A repeating alarm starts again in the step in which it fires, so its place in the order is not kept.
        let length =
            value.as_constant().and_then(|it| seconds(&it.as_text()?)).filter(|_| is_duration && every.is_none());
        let held = out.deferred();
        self.timers.push(Timer { frame: context.frame.node, running: running.clone(), length, held });
        let text = format!("{} {written}", if is_duration { "after" } else { "at" });
        Alarm { checks, arm: Op::Arm(self.timers.len() - 1), may_fire: !Term::Deferred(held), text }
    }

    pub fn order_timers(&self, graph: &mut Graph) {
        let (store, count) = (&mut graph.store, self.timers.len());
        let (mut on_start, mut at_end) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let threads =
            self.timers.iter().enumerate().filter(|it| it.1.length.is_some()).into_group_map_by(|it| it.1.running.cell);
        let mut points: BTreeMap<&Point, Vec<(usize, &Timer)>> = BTreeMap::new();
        self.timers.iter().enumerate().for_each(|it| points.entry(&it.1.running).or_default().push(it));
        for (at, timer) in self.timers.iter().enumerate() {
            let elsewhere = threads.iter().filter(|it| *it.0 != timer.running.cell).flat_map(|it| it.1);
            let together = &points[&timer.running];
            let is_shorter =
                |other: &&(usize, &Timer)| other.1.length.zip(timer.length).is_some_and(|(other, own)| other.1 < own.0);
            let mut held = together.iter().filter(is_shorter).map(|it| it.1.running.is_reached()).collect_vec();
            let (origin, mut notes) = (store[timer.frame].origin, Vec::new());
            for &(shorter, other) in elsewhere.filter(is_shorter).sorted_by_key(|it| it.0) {
                let behind = store.add(timer.frame, "behind a shorter timer", Kind::Control, origin);
                held.push(behind.is_set().and(other.running.is_reached()));
                on_start[shorter].push(Op::clear(behind));
                notes.push(Op::Set(behind, other.running.is_reached().if_else(Term::TRUE, Term::UNSET)));
            }
            // Timers that start in one step start together, so the others are looked at when the step ends.
            if !notes.is_empty() {
                let fresh = store.add(timer.frame, "timer has just started", Kind::Control, origin);
                on_start[at].push(Op::Set(fresh, Term::TRUE));
                at_end[at] = Op::when(fresh.is_set(), [notes, vec![Op::clear(fresh)]].concat());
            }
            graph.deferred[timer.held] = Term::any(held);
        }
        for step in &mut graph.steps {
            let mut started = Vec::new();
            step.rewrite(|op| match op {
                Op::Arm(timer) => {
                    started.push(timer);
                    on_start[timer].clone()
                }
                other => vec![other],
            });
            step.ops.extend(started.into_iter().unique().flat_map(|timer| at_end[timer].clone()));
        }
    }
}
