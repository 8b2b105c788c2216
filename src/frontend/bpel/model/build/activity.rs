//! Basic activities without messages, and the structured ones that are no scopes.

use std::rc::Rc;

use itertools::Itertools;

use super::Builder;
use super::context::{Context, Frame, Link};
use super::scope::Prelude;
use crate::frontend::bpel::model::graph::{Happening, Op, Point, Source};
use crate::frontend::bpel::model::store::Kind;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::Name;
use crate::frontend::bpel::syntax::{Activity, ActivityKind, Branch, Expression, Extension};

impl<'a> Builder<'a, '_> {
    pub(super) fn activity(&mut self, outer: &Context<'a>, activity: &'a Activity, next: Vec<Op>) -> Vec<Op> {
        self.linked(outer, activity, next, |builder, context, next| builder.unlinked(context, activity, next))
    }

    /// Puts an activity's events and links around what `inner` builds.
    pub(super) fn linked(
        &mut self,
        outer: &Context<'a>,
        activity: &'a Activity,
        next: Vec<Op>,
        inner: impl FnOnce(&mut Self, &Context<'a>, Vec<Op>) -> Vec<Op>,
    ) -> Vec<Op> {
        if self.is_too_large() {
            return next;
        }
        let context = outer.inside(activity);
        let next = if activity.targets.is_empty() { next } else { self.shared(&context, next) };
        let mut after = self.named_event(&context, activity, Happening::Completed);
        after.extend(self.set_outgoing_links(&context, activity, next.clone()));
        let start = [self.named_event(&context, activity, Happening::Started), inner(self, &context, after)].concat();
        self.join(&context, activity, start, next)
    }

    pub(super) fn named_event(&mut self, context: &Context, activity: &Activity, happening: Happening) -> Vec<Op> {
        activity.name.iter().map(|name| self.event(context, happening, name)).collect()
    }

    fn unlinked(&mut self, context: &Context<'a>, activity: &'a Activity, next: Vec<Op>) -> Vec<Op> {
        let ops = match &activity.kind {
            ActivityKind::Sequence(parts) => {
                return parts.iter().rfold(next, |next, it| self.activity(context, it, next));
            }
            ActivityKind::Flow { links, activities } => return self.flow(context, links, activities, next),
            ActivityKind::If { branches, otherwise } => {
                return self.choice(context, branches, otherwise.as_deref(), next);
            }
            ActivityKind::While { condition, body } => return self.repetition(context, condition, body, true, next),
            ActivityKind::RepeatUntil { body, condition } => {
                return self.repetition(context, condition, body, false, next);
            }
            ActivityKind::ForEach(each) => return self.for_each(context, each, next),
            ActivityKind::Scope(_) | ActivityKind::Invoke(_) => {
                return self.scope(context, activity, &Prelude::None, next);
            }
            ActivityKind::Receive { message, create_instance } => {
                let point = self.start_point(context);
                self.receive(context, &point, message, *create_instance, next);
                return vec![point.go()];
            }
            ActivityKind::Pick { create_instance, on_messages, on_alarms } => {
                return self.pick(context, *create_instance, on_messages, on_alarms, next);
            }
            ActivityKind::Wait(timer) => return self.wait(context, timer, next),
            ActivityKind::Reply { message, fault } => self.reply(context, message, fault.as_deref(), next),
            ActivityKind::Assign { validate, steps } => self.assign(context, steps, *validate, next),
            ActivityKind::Validate { variables } => {
                let checks = variables.iter().flat_map(|name| self.validation(context, name)).collect();
                self.unless(context, checks, next)
            }
            ActivityKind::Throw { fault, variable } => self.throw(context, fault, variable.as_ref()),
            ActivityKind::Rethrow => context.caught.map_or(next, |caught| self.pass_on(context, caught)),
            ActivityKind::Exit => vec![self.exit_point(context).go()],
            ActivityKind::Compensate { target } => {
                self.compensate(context, target.as_ref().map(|it| it.as_str()), next)
            }
            ActivityKind::Empty => next,
            ActivityKind::Opaque => {
                self.reader.abstracted(context.origin, "an opaque activity is taken to do nothing");
                [self.assumed(context, "the opaque activity does nothing".into()), next].concat()
            }
            ActivityKind::Extension(extension) => [self.extension(context, extension), next].concat(),
        };
        let (point, scene) = (self.start_point(context), self.scene(context, &*context.title));
        self.step(context, &point, &context.title, Term::TRUE, [vec![scene], ops].concat());
        vec![point.go()]
    }

    /// The point at which a basic activity is about to run.
    pub(super) fn start_point(&mut self, context: &Context) -> Point {
        let point = self.point(context, &context.title);
        let known = self.landmarks.activities.entry(context.origin);
        known.or_insert_with(|| (context.title.to_string(), Vec::new())).1.push(point.clone());
        point
    }

    /// It completes, and any variable that it names may have any value afterwards.
    pub(super) fn extension(&mut self, context: &Context, extension: &Extension) -> Vec<Op> {
        let named = extension
            .variables
            .iter()
            .unique()
            .filter_map(|name| Some((name, self.variable(context, name)?)))
            .collect_vec();
        let effect = match named.iter().map(|it| format!("`{}`", it.0)).join(", ") {
            names if names.is_empty() => "to change no variable".to_owned(),
            names => format!("to give unknown values to {names}"),
        };
        let text = format!("<{}> is taken to complete, and {effect}", extension.written);
        self.reader.abstracted(extension.name.span, &text);
        let writes =
            named.iter().flat_map(|(_, it)| [vec![Op::Copy(it.node, Source::Unknown)], it.mark_initialised()].concat());
        [self.assumed(context, text), writes.collect()].concat()
    }

    fn flow(&mut self, outer: &Context<'a>, links: &'a [Name], activities: &'a [Activity], next: Vec<Op>) -> Vec<Op> {
        let mut frame = Frame::new(outer.frame.node, Some(Rc::clone(&outer.frame)));
        let mut reset = Vec::new();
        for name in links {
            let status = self.cell(&outer.at(name.span), &format!("link {name}"), Kind::Control);
            self.graph.store[status].declared = true;
            self.landmarks.links.push((outer.process, name.to_string(), status));
            frame.links.insert(name, Link { status, hidden: self.late() });
            reset.push(Op::clear(status));
        }
        let (context, mut start, mut idle) =
            (Context { frame: Rc::new(frame), ..outer.clone() }, reset.clone(), Vec::new());
        for activity in activities {
            let branch = self.fork(&context, &context.inside(activity).title);
            start.extend(self.activity(&branch, activity, vec![Op::clear(branch.thread)]));
            idle.push(branch.thread.is_unset());
        }
        start.extend(self.pause(outer, &format!("end of {}", outer.title), Term::all(idle), [reset, next].concat()));
        start
    }

    /// A context with a new thread, which is stopped together with those around it.
    pub(super) fn fork(&mut self, context: &Context<'a>, name: &str) -> Context<'a> {
        let thread = self.cell(context, name, Kind::Control);
        self.groups[context.group].stop.push(Op::clear(thread));
        Context { thread, ..context.clone() }
    }

    /// Two steps that test a condition. One that is unknown goes both ways, and each way is marked as assumed.
    pub(super) fn test(
        &mut self,
        context: &Context,
        point: &Point,
        condition: &Expression,
        outcomes: [Vec<Op>; 2],
    ) -> Term {
        let (term, checks) = self.condition(context, condition);
        let faults = Term::any(checks.iter().map(|check| check.when.clone()));
        let (written, title) = (condition.text.split_whitespace().join(" "), &context.title);
        for (holds, ops) in [true, false].into_iter().zip(outcomes) {
            let claim = if holds { term.clone() } else { !term.clone() };
            let mut all = vec![self.scene(context, format!("{title}: `{written}` is {holds}"))];
            let assumed = self.assumed(&context.at(condition.span), format!("the value of `{written}` is not tracked"));
            all.extend(Op::when(!claim.clone().surely(), assumed).into_iter().chain(ops));
            self.step(context, point, &format!("{title} {holds}"), (!faults.clone()).and(claim.possibly()), all);
        }
        let failing =
            [vec![self.scene(context, format!("{title}: `{written}`"))], self.unless(context, checks, Vec::new())];
        self.step(context, point, &format!("{title} fails"), faults, failing.concat());
        term
    }

    fn choice(
        &mut self,
        context: &Context<'a>,
        branches: &'a [Branch],
        otherwise: Option<&'a Activity>,
        next: Vec<Op>,
    ) -> Vec<Op> {
        let next = self.shared(context, next);
        let mut rest = otherwise.map_or_else(|| next.clone(), |body| self.activity(context, body, next.clone()));
        let mut later = otherwise.map(|body| self.skip(context, body)).unwrap_or_default();
        for branch in branches.iter().rev() {
            let (point, own) = (self.point(context, &context.title), self.skip(context, &branch.body));
            let then = [later.clone(), self.activity(context, &branch.body, next.clone())].concat();
            self.test(&context.at(branch.span), &point, &branch.condition, [then, [own.clone(), rest].concat()]);
            later.extend(own);
            rest = vec![point.go()];
        }
        rest
    }

    fn repetition(
        &mut self,
        context: &Context<'a>,
        condition: &Expression,
        body: &'a Activity,
        is_while: bool,
        next: Vec<Op>,
    ) -> Vec<Op> {
        let point = self.point(context, &context.title);
        let again = self.activity(&context.repeating(), body, vec![point.go()]);
        let again = if is_while { again } else { self.shared(context, again) };
        let start = if is_while { vec![point.go()] } else { again.clone() };
        let term = self.test(context, &point, condition, if is_while { [again, next] } else { [next, again] });
        self.graph.loop_conditions.push(term);
        start
    }
}
