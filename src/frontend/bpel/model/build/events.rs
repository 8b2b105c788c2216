//! `pick`, and the event handlers of a scope.

use itertools::Itertools;

use super::Builder;
use super::context::Context;
use super::scope::Prelude;
use crate::frontend::bpel::model::graph::{Op, Point};
use crate::frontend::bpel::model::store::Kind;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::syntax::{OnAlarm, OnEvent, OnMessage, Scope};

impl<'a> Builder<'a, '_> {
    pub(super) fn pick(
        &mut self,
        context: &Context<'a>,
        creates: bool,
        on_messages: &'a [OnMessage],
        on_alarms: &'a [OnAlarm],
        next: Vec<Op>,
    ) -> Vec<Op> {
        let (point, next) = (self.start_point(context), self.shared(context, next));
        let bodies = on_messages.iter().map(|on| &on.body).chain(on_alarms.iter().map(|on| &on.body)).collect_vec();
        let skips = bodies.iter().map(|body| self.skip(context, body)).collect_vec();
        let (mut checks, mut start) = (Vec::new(), vec![point.go()]);
        for (at, body) in bodies.iter().enumerate() {
            let others = skips.iter().enumerate().filter(|other| other.0 != at).flat_map(|other| other.1.clone());
            let ops = others.chain(self.activity(context, body, next.clone())).collect();
            if let Some(on) = on_messages.get(at) {
                self.receive(&context.at(on.message.span), &point, &on.message, creates, ops);
                continue;
            }
            let on = &on_alarms[at - on_messages.len()];
            let (context, name) = (context.at(on.span), format!("alarm of {}", context.title));
            let alarm = self.alarm(&context, &point, on.timer.as_ref(), None);
            let told = self.scene(&context, format!("{name} fires {}", alarm.text));
            self.step(&context, &point, &name, alarm.may_fire, [vec![told], ops].concat());
            checks.extend(alarm.checks);
            start.push(alarm.arm);
        }
        self.checked_start(context, checks, start)
    }

    /// The scope's activity. Handlers that have started when it ends may finish.
    pub(super) fn with_event_handlers(&mut self, context: &Context<'a>, scope: &'a Scope, next: Vec<Op>) -> Vec<Op> {
        let (mut enable, mut disable, mut idle) = (Vec::new(), Vec::new(), Vec::new());
        let listening = |builder: &mut Self, what: &str| {
            let cell = builder.cell(context, &format!("{what} of {}", context.title), Kind::Control);
            builder.label(cell, "enabled")
        };
        for on in &scope.on_events {
            let point = listening(self, &format!("onEvent {}", on.message.operation));
            idle.extend(self.on_event(&context.at(on.message.span), &point, on));
            enable.push(point.go());
            disable.push(Op::clear(point.cell));
        }
        let mut checks = Vec::new();
        for on in &scope.on_alarms {
            let (point, context) = (listening(self, "onAlarm"), context.at(on.span));
            let alarm = self.alarm(&context, &point, on.timer.as_ref(), on.repeat_every.as_ref());
            idle.push(self.on_alarm(&context, &point, on, alarm.may_fire, &alarm.text));
            checks.extend(alarm.checks);
            enable.extend([point.go(), alarm.arm]);
            disable.push(Op::clear(point.cell));
        }
        self.groups[context.group].stop.extend(disable.clone());
        let end = self.await_then(context, &format!("handlers of {}", context.title), Term::all(idle), next);
        let start = [enable, self.activity(context, &scope.body, [disable, end].concat())].concat();
        self.checked_start(context, checks, start)
    }

    /// Gives the condition that no run of the handler is under way.
    fn on_event(&mut self, outer: &Context<'a>, point: &Point, on: &'a OnEvent) -> Vec<Term> {
        let context = Context { title: format!("onEvent {}", on.message.operation).into(), ..outer.repeating() };
        let (most, is_certain) = self.most_messages(&context, &on.message);
        let (delivery, mut runs) = (self.staging(&context, &on.message), Vec::new());
        for _ in 0..most {
            let (thread, prelude) = (self.fork(&context, &context.title), Prelude::Event(on, delivery.clone()));
            let done = vec![Op::clear(thread.thread)];
            let start = match on.body.handlers() {
                Some(_) => self.linked(&thread, &on.body, done, |builder, inner, next| {
                    builder.scope(inner, &on.body, &prelude, next)
                }),
                None => self.scope(&thread, &on.body, &prelude, done),
            };
            runs.push((thread.thread.is_unset(), start));
        }
        let idle = runs.iter().map(|run| run.0.clone()).collect();
        let full = if is_certain {
            Vec::new()
        } else {
            self.exceed("BRANCHES", most, &format!("runs of {} at once", context.title))
        };
        self.listen(&context, point, on, &delivery, Op::first_of(runs, full));
        idle
    }

    fn on_alarm(&mut self, outer: &Context<'a>, point: &Point, on: &'a OnAlarm, may_fire: Term, text: &str) -> Term {
        let context = Context {
            title: format!("onAlarm of {}", outer.title).into(),
            repeats: on.repeat_every.is_some(),
            ..outer.clone()
        };
        let thread = self.fork(&context, &context.title);
        let mut ops = vec![self.scene(&context, format!("{} fires {text}", context.title))];
        match on.repeat_every {
            Some(_) => {
                self.reader.abstracted(on.span, "a repeating alarm fires again only when its last run has ended")
            }
            None => ops.push(Op::clear(point.cell)),
        }
        ops.extend(self.activity(&thread, &on.body, vec![Op::clear(thread.thread)]));
        let guard = Term::all([self.instance(outer).created.is_set(), thread.thread.is_unset(), may_fire]);
        self.step(&context, point, &context.title, guard, ops);
        thread.thread.is_unset()
    }
}
