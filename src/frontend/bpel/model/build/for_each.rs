//! `forEach`, one branch after another or all at once, with its completion condition.

use super::builder::Builder;
use super::check::FaultCheck;
use super::context::Context;
use super::emitter::Emitter;
use super::scope::ScopeEntry;
use super::{expression, scope};
use crate::frontend::bpel::model::function::Function;
use crate::frontend::bpel::model::graph::Op;
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::syntax::ForEach;
use crate::ir::Op::{Eq, Ge, Gt, Le, Lt, Sub};

/// The most branches that are written out because the process itself says that there are so many.
const MOST_FIXED_BRANCHES: i64 = 64;

/// The cells of one `forEach`.
struct Counts {
    record: Node,
    next: Node,
    last: Node,
    /// How many more branches must complete, if there is a completion condition.
    wanted: Option<Node>,
}

pub fn for_each<'a>(builder: &mut Builder<'a>, context: &Context<'a>, each: &'a ForEach, next: Vec<Op>) -> Vec<Op> {
    let record = builder.out.cell(context, &context.title, Kind::Record);
    let mut cell = |name: &str| builder.out.graph.store.child(record, name, Kind::Data);
    let counts = Counts {
        record,
        next: cell("next"),
        last: cell("last"),
        wanted: each.branches.as_ref().map(|_| cell("wanted")),
    };
    let (mut checks, mut values) = (Vec::new(), Vec::new());
    for expression in [&each.first, &each.last].into_iter().chain(&each.branches) {
        let (value, faults) = expression::number(&mut builder.out, context, expression);
        let why = format!("`{}` is no unsigned integer", expression.text);
        checks.extend(faults.into_iter().chain([FaultCheck::new(
            (!value.clone().through(Function::IsUnsigned)).surely(),
            "invalidExpressionValue",
            why,
        )]));
        values.push(value);
    }
    builder.out.graph.loop_counts.extend(values.clone());
    let total = values[1].clone().numeric(Sub, values[0].clone()).plus(1);
    let too_many = values
        .get(2)
        .map(|wanted| wanted.clone().numeric(Gt, total.clone()).and(wanted.clone().numeric(Gt, Term::count(0))));
    checks.extend(
        too_many
            .map(|it| FaultCheck::new(it.surely(), "invalidBranchCondition", "it wants more branches than there are")),
    );
    let next = builder.out.shared(context, [vec![Op::clear(record)], next].concat());
    let run = match each.parallel {
        true => in_parallel(builder, context, each, &counts, total.as_constant().and_then(|it| it.as_integer()), next),
        false => sequentially(builder, context, each, &counts, next),
    };
    let sets = [counts.next, counts.last]
        .into_iter()
        .chain(counts.wanted)
        .zip(values)
        .map(|(cell, value)| Op::Set(cell, value));
    let ops = [
        vec![builder.out.scene(context, &*context.title)],
        builder.faults.checked(&mut builder.out, context, checks, sets.chain(run).collect()),
    ]
    .concat();
    builder.out.pause(context, &context.title, Term::TRUE, ops)
}

fn branch<'a>(
    builder: &mut Builder<'a>,
    context: &Context<'a>,
    each: &'a ForEach,
    counts: &Counts,
    value: Term,
    next: Vec<Op>,
) -> Vec<Op> {
    let count = Vec::from_iter(counts.wanted.map(|it| Op::Set(it, it.read().numeric(Sub, Term::count(1)))));
    let (on_success, always) = if each.successful_branches_only { (count, Vec::new()) } else { (Vec::new(), count) };
    let entry = ScopeEntry::Counter { name: &each.counter, value, is_parallel: each.parallel, on_success };
    builder.with_links(context, &each.body, [always, next].concat(), |builder, inner, next| {
        scope::scope(builder, inner, &each.body, &entry, next)
    })
}

/// All branches have ended. That is a fault if too few of them count.
fn all_ended(builder: &mut Builder, context: &Context, counts: &Counts, next: Vec<Op>) -> Vec<Op> {
    let short = Term::any(counts.wanted.map(|wanted| wanted.read().numeric(Gt, Term::count(0)).surely()));
    let logged = builder.out.scene(context, format!("{} has run all its branches", context.title));
    builder.faults.checked_with_undo(
        &mut builder.out,
        context,
        vec![FaultCheck::new(short, "completionConditionFailure", "too few of them completed")],
        &[logged],
        next,
    )
}

fn assume_count(out: &mut Emitter, context: &Context, claim: &Term, what: &str) -> Vec<Op> {
    let logged = vec![out.scene(context, format!("{} {what}", context.title))];
    let assumed = out.assumed(context, format!("the counts of {} are not tracked", context.title));
    Op::when(!claim.clone().surely(), [logged, assumed].concat())
}

fn sequentially<'a>(
    builder: &mut Builder<'a>,
    context: &Context<'a>,
    each: &'a ForEach,
    counts: &Counts,
    next: Vec<Op>,
) -> Vec<Op> {
    let (title, point) = (&context.title, builder.out.point(context, &format!("next of {}", context.title)));
    // If the final value is unknown, the counter becomes unknown too: counting would only add states.
    let following =
        counts.last.read().through(Function::IsUnsigned).surely().if_else(counts.next.read().plus(1), Term::UNKNOWN);
    let branch = branch(
        builder,
        &context.repeating(),
        each,
        counts,
        counts.next.read(),
        vec![Op::Set(counts.next, following), point.go()],
    );
    let enough = Term::any(counts.wanted.map(|wanted| wanted.read().numeric(Le, Term::count(0))));
    let more = counts.next.read().numeric(Le, counts.last.read());
    let ended = all_ended(builder, context, counts, next.clone());
    let cases = [
        ("goes on", (!enough.clone()).and(more.clone()), branch),
        ("ends", (!enough.clone()).and(!more), ended),
        ("has enough", enough, next),
    ];
    for (what, claim, ops) in cases {
        let ops = [assume_count(&mut builder.out, context, &claim, what), ops].concat();
        builder.out.step(context, &point, &format!("{title} {what}"), claim.possibly(), ops);
    }
    vec![point.go()]
}

fn in_parallel<'a>(
    builder: &mut Builder<'a>,
    outer: &Context<'a>,
    each: &'a ForEach,
    counts: &Counts,
    fixed: Option<i64>,
    next: Vec<Op>,
) -> Vec<Op> {
    let (context, title, settings) = (builder.threads.open_group(outer), &outer.title, &builder.environment.settings);
    let most =
        fixed.filter(|&count| count <= MOST_FIXED_BRANCHES).map_or(settings.branches, |count| count.max(0) as usize);
    let (fork, join) = (
        builder.out.point(outer, &format!("branches of {title}")),
        builder.out.point(outer, &format!("end of {title}")),
    );
    let (size, mut starts, mut idle) =
        (builder.out.graph.store.counter(counts.record, "branches", most, outer.origin), Vec::new(), Vec::new());
    for at in 0..most {
        let thread = builder.threads.fork(&mut builder.out, &context, &format!("branch {} of {title}", at + 1));
        let start = branch(builder, &thread, each, counts, counts.next.read().plus(at), vec![Op::clear(thread.thread)]);
        starts.extend(Op::when(Term::any((at + 1..=most).map(|count| size.read().is(Term::count(count)))), start));
        idle.push(thread.thread.is_unset());
    }
    let start = builder.out.pause(outer, &format!("{title} forks"), Term::TRUE, [starts, vec![join.go()]].concat());
    let total = counts.last.read().numeric(Sub, counts.next.read()).plus(1);
    for count in 0..=most {
        let claim = total.clone().numeric(if count == 0 { Le } else { Eq }, Term::count(count));
        let ops = [
            assume_count(&mut builder.out, outer, &claim, &format!("has {count} branches")),
            vec![Op::Set(size, Term::count(count))],
            start.clone(),
        ];
        let guard = if count <= settings.loops { claim.possibly() } else { claim.surely() };
        builder.out.step(outer, &fork, &format!("{title} with {count}"), guard, ops.concat());
    }
    if fixed.is_none_or(|count| count > most as i64) {
        let exceeded = builder.out.exceed("BRANCHES", most, &format!("branches of {title}"));
        builder.out.step(
            outer,
            &fork,
            &format!("{title} with too many"),
            total.numeric(Ge, Term::count(most + 1)).surely(),
            exceeded,
        );
    }
    let ended = all_ended(builder, outer, counts, next.clone());
    builder.out.step(outer, &join, &format!("{title} ends"), Term::all(idle.clone()), ended);
    if let Some(wanted) = counts.wanted {
        let enough = wanted.read().numeric(Lt, Term::count(1));
        let ops = [
            assume_count(&mut builder.out, outer, &enough, "has enough"),
            builder.threads.stop_then(&mut builder.out, &context, next),
        ]
        .concat();
        builder.out.step(outer, &join, &format!("{title} has enough"), (!Term::all(idle)).and(enough.possibly()), ops);
    }
    builder.threads.nest(context.group, outer.group);
    vec![fork.go()]
}
