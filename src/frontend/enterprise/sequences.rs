//! Runs from the inserted rows: every sequence of calls, and then perhaps some at once.

use itertools::Itertools;

use super::application::Application;
use super::concurrent::{self, Calls, Footprint, NO_DEADLOCK, Schedule};
use super::config::Start;
use super::draft::{Draft, Limit, Transaction};
use super::isolation::Concurrency;
use super::model::mentions::{Mentions, refuse_empty_quantifier};
use super::model::{self, IsStep, Model};
use super::request::{Request, declare, refuse_all};
use super::settle::{Entries, settle};
use super::{coverage, inspect, java_test, story};
use crate::frontend::{Design, Reader};
use crate::ir::{Expr, Goal, System};
use crate::lift::Repair;
use crate::property::Declaration;
use crate::source::Fallible;

/// How often the domains are widened for calls that were named.
const WIDENINGS: usize = 5;

struct Built<'a> {
    entries: Entries<'a>,
    draft: Draft,
    model: Fallible<(System, Model)>,
    schedule: Option<Schedule>,
}

/// Whether the inserted rows are known, the search from them is small, and every writer can commit in it.
pub fn is_small<'a>(reader: &mut Reader, app: &mut Application<'a>, request: &Request<'a, '_>) -> bool {
    let (reported, mut entries) = (
        reader.diagnostics.len(),
        Entries { modelled: request.on.clone(), off: request.off.clone(), gaps: Vec::new() },
    );
    let mentions = Mentions::of(&request.declarations);
    let (draft, built) =
        settle(reader, app, &mut entries, &mentions, (request.name, Start::Seeded, &Transaction::writes));
    reader.diagnostics.truncate(reported);
    let fits = !entries.modelled.is_empty() && entries.gaps.iter().all(|gap| gap.problem.code != "too-large");
    fits && built.is_ok_and(|(system, model)| {
        model.layout.unknown_rows.is_empty() && model::trial::is_small_and_live(&system, &draft)
    })
}

fn build<'a>(
    reader: &mut Reader,
    app: &mut Application<'a>,
    request: &Request<'a, '_>,
    start: Start,
    is_step: IsStep,
) -> Built<'a> {
    let mut entries = Entries { modelled: request.on.clone(), off: request.off.clone(), gaps: Vec::new() };
    let (draft, mut model) =
        settle(reader, app, &mut entries, &Mentions::of(&request.declarations), (request.name, start, is_step));
    let schedule = app.concurrency.as_ref().zip(model.as_mut().ok()).filter(|_| !entries.modelled.is_empty());
    let schedule = schedule.map(|(concurrency, (system, model))| {
        let calls = match concurrency.has_named_calls() {
            true => Calls::Named((0..draft.transactions.len()).collect()),
            false => Calls::AfterAnySequence(draft.transactions.iter().map(is_step).collect()),
        };
        concurrent::interleave(system, model, &draft, concurrency, &calls)
    });
    Built { entries, draft, model, schedule }
}

/// Calls that were named run once each, so some domains are wide enough for them.
fn build_wide_enough<'a>(
    reader: &mut Reader,
    app: &mut Application<'a>,
    request: &Request<'a, '_>,
    start: Start,
    is_step: IsStep,
) -> Built<'a> {
    let (reported, first) = (reader.diagnostics.len(), app.key_counts.clone());
    for _ in (0..WIDENINGS).filter(|_| request.concurrency.as_ref().is_some_and(|it| it.has_named_calls())) {
        let built = build(reader, app, request, start, is_step);
        let Some((system, model)) = built.model.as_ref().ok().filter(|_| built.entries.gaps.is_empty()) else { break };
        match model::trial::first_bound(system) {
            Some(bound) if model.limits.get(&Limit::Keys) == Some(&bound) => app.key_counts.generated *= 2,
            Some(bound) if model.ranges.contains(&bound) => app.key_counts.margin = 4 * app.key_counts.margin + 2,
            _ => return built,
        }
        reader.diagnostics.truncate(reported);
    }
    reader.diagnostics.truncate(reported);
    app.key_counts = first;
    build(reader, app, request, start, is_step)
}

pub fn sequences<'a>(
    reader: &mut Reader,
    app: &mut Application<'a>,
    request: &Request<'a, '_>,
    start: Start,
) -> Option<Design> {
    let (settings, mentions) = (app.settings, Mentions::of(&request.declarations));
    let is_step = |it: &Transaction| {
        it.writes()
            || mentions.names.contains(&it.name)
            || settings.phases.iter().any(|phase| phase.next.contains_key(&*it.name))
    };
    app.concurrency.clone_from(&request.concurrency);
    app.key_counts.generated *= request.concurrency.as_ref().map_or(1, |it| it.clients);
    let Built { entries, draft, model, schedule } = build_wide_enough(reader, app, request, start, &is_step);
    let written = draft.transactions.iter().map(|it| (it.name.clone(), draft.tables_written_in_turn(it))).collect_vec();
    inspect::entry_points(reader, app, &request.on, &written, &entries.gaps);
    let has_named_calls = request.concurrency.as_ref().is_some_and(|it| it.has_named_calls());
    if (entries.modelled.is_empty() || has_named_calls) && !entries.gaps.is_empty() {
        return refuse_all(reader, entries.gaps);
    }
    let (mut system, model) = reader.or_report(model)?;
    for body in request.declarations.iter().filter_map(Declaration::body) {
        reader.or_report(refuse_empty_quantifier(body, &model.layout.schema));
    }
    let absent = entries.absent();
    reader
        .diagnostics
        .extend(inspect::unknown_arguments(settings, &draft, &absent).into_iter().filter(|_| !has_named_calls));
    inspect::application(reader, app, &draft, &model.layout.domains, &entries.off, &is_step);
    inspect::conventions(reader, app, request.concurrency.as_ref());
    let mut gaps = entries.gaps;
    if !request.is_selective {
        gaps.extend(coverage::other_writers(app, &draft.reached, &request.unnamed));
    }
    let unknown_rows = coverage::unknown_rows(app, &model);
    coverage::doubt_standard(&mut system, &unknown_rows);
    gaps.extend(unknown_rows);
    coverage::list(reader, app, &gaps);
    coverage::qualify_standard(&mut system, &gaps);
    let is_inert = !has_named_calls && model::trial::is_inert(&system, &draft, &model.layout);
    reader.assumptions.extend(is_inert.then(|| "no call changes anything, so the first state is the only one".into()));
    let standard = system.properties.len();
    declare(reader, app, request, (&mut system, &model), &draft, absent);
    coverage::qualify_own(&mut system, app, &draft, &request.declarations, &gaps, is_inert);
    let mut repairs = Vec::new();
    if let Some(concurrency) = &request.concurrency {
        keep_to_states(&mut system, standard);
        repairs = repaired(reader, app, request, (start, &is_step), concurrency, &draft);
    }
    let notation = story::Enterprise { model, schedule, repairs, tests: java_test::Tests::new(app) };
    (!reader.has_errors()).then(|| Design { system, notation: Box::new(notation) })
}

/// A run ends with its clients, so what the user says of whole runs or of calls has no meaning in it.
fn keep_to_states(system: &mut System, standard: usize) {
    for property in &mut system.properties[standard..] {
        if !matches!(&property.goal, Goal::Invariant(it) | Goal::Reachable(it) if !it.is_about_steps()) {
            (property.goal, property.vacuous_if) = (Goal::Invariant(Expr::TRUE), None);
            property.caveat = Some("with `--isolation` or `--call` only properties of the tables are checked".into());
        }
    }
}

/// The system after each of the usual repairs.
fn repaired<'a>(
    reader: &Reader,
    app: &Application<'a>,
    request: &Request<'a, '_>,
    (start, is_step): (Start, IsStep),
    concurrency: &Concurrency,
    draft: &Draft,
) -> Vec<Repair> {
    let footprints =
        draft.transactions.iter().map(|it| Footprint::of(draft, it)).filter(Footprint::is_active).collect_vec();
    let candidates =
        concurrent::repair::candidates(app, concurrency, &footprints.iter().collect_vec(), &reader.sources);
    let (mut reader, mut app) = (reader.fork(), app.clone());
    let repair = |(repair, text): (_, String)| {
        app.concurrency = Some(Concurrency { repair: Some(repair), ..concurrency.clone() });
        let Built { entries, draft: own, model, .. } = build(&mut reader, &mut app, request, start, is_step);
        let (mut system, model) = model.ok().filter(|_| own.transactions.len() == draft.transactions.len())?;
        declare(&mut reader, &app, request, (&mut system, &model), &own, entries.absent());
        Some(Repair { text: concurrent::repair::described(&text, &system), system, also_holds: NO_DEADLOCK })
    };
    candidates.into_iter().filter(|_| concurrency.overlap).filter_map(repair).collect()
}
