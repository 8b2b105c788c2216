//! Runs from any few rows: each call by itself, and then perhaps each pair at once.

use indexmap::IndexSet;

use super::any::{self, Part};
use super::application::{Application, Entry};
use super::config::Start;
use super::coverage::{self, Gap};
use super::draft::Draft;
use super::model::mentions::Mentions;
use super::request::{Request, declare, refuse_all};
use super::settle::{Entries, settle};
use super::{inspect, pairs, workers};
use crate::frontend::{Design, Reader};
use crate::source::Span;

/// One entry point on a model of its own.
#[derive(Default)]
struct Alone {
    part: Option<Part>,
    written: [IndexSet<usize>; 2],
    /// Only what it has reached and used is kept of it.
    draft: Draft,
    gaps: Vec<Gap>,
    is_reduced: bool,
}

/// A call that is too large is tried again with fewer rows and items.
fn alone<'a>(reader: &mut Reader, app: &mut Application<'a>, request: &Request<'a, '_>, entry: &Entry<'a>) -> Alone {
    let (mentions, usual) = (Mentions::of(&request.declarations), (app.key_counts.usual, app.elements));
    let others = request.on.iter().filter(|other| other.name != entry.name).chain(&request.off).cloned();
    let mut entries = Entries { modelled: vec![entry.clone()], off: others.collect(), gaps: Vec::new() };
    let (draft, built) = settle(reader, app, &mut entries, &mentions, (request.name, Start::Any, &|_| true));
    if usual.0 > 1 && entries.gaps.iter().any(|gap| gap.problem.code == "too-large") {
        (app.key_counts.usual, app.elements) = (1, usual.1.min(1));
        let reduced = alone(reader, app, request, entry);
        (app.key_counts.usual, app.elements) = usual;
        return reduced;
    }
    let built = draft.transactions.first().and_then(|transaction| Some((transaction, reader.or_report(built)?)));
    let Some((transaction, (mut system, model))) = built else {
        return Alone { gaps: entries.gaps, ..Alone::default() };
    };
    inspect::assumptions(reader, &draft, &model.layout.domains);
    declare(reader, app, request, (&mut system, &model), &draft, entries.absent());
    let (written, is_reduced) = (draft.tables_written_in_turn(transaction), usual.0 == 1);
    let part = Some(Part::single(entry.title(app.program), &draft, is_reduced, system, model));
    let draft = Draft { components: draft.components, reached: draft.reached, ..Draft::default() };
    Alone { part, written, draft, gaps: entries.gaps, is_reduced }
}

/// Each call by itself, from any few rows.
pub fn single_calls<'a>(reader: &mut Reader, app: &mut Application<'a>, request: &Request<'a, '_>) -> Option<Design> {
    reader.summarise("start", "any");
    let modelled =
        workers::map(request.on.len(), reader.progress, &|| (reader.fork(), app.clone()), &|(reader, app), at| {
            (alone(reader, app, request, &request.on[at]), reader.take_remarks())
        });
    let (mut parts, mut gaps, mut written, mut all, mut reduced) =
        (Vec::new(), Vec::new(), Vec::new(), Draft::default(), Vec::new());
    for (entry, (alone, remarks)) in request.on.iter().zip(modelled) {
        reader.add_remarks(remarks);
        written.extend(alone.part.is_some().then(|| (entry.name.clone(), alone.written)));
        reduced.extend(alone.is_reduced.then(|| entry.title(app.program)));
        parts.extend(alone.part);
        gaps.extend(alone.gaps);
        all.components.extend(alone.draft.components);
        all.reached.extend(alone.draft.reached);
    }
    if !reduced.is_empty() {
        let names = reduced.join(", ");
        reader.assumptions.push(format!("a table that gets no new row has one row at most, and a collection one item, in these calls, which are too large with two: {names}"));
    }
    inspect::entry_points(reader, app, &request.on, &written, &gaps);
    if parts.is_empty() && !gaps.is_empty() {
        return refuse_all(reader, gaps);
    }
    inspect::single_calls(reader, &all, parts.len(), request.on.len());
    inspect::conventions(reader, app, request.concurrency.as_ref());
    let pairs =
        request.concurrency.as_ref().map(|concurrency| pairs::check(reader, app, request, concurrency, &written));
    let doubts = pairs
        .as_ref()
        .map(|it| pairs::Doubts { has_gaps: !it.gaps.is_empty(), has_approximate_locks: it.has_approximate_locks });
    if let Some(pairs) = pairs {
        parts.extend(pairs.parts);
        gaps.extend(pairs.gaps);
    }
    if !request.is_selective {
        gaps.extend(coverage::other_writers(app, &all.reached, &request.unnamed));
    }
    coverage::list(reader, app, &gaps);
    let design = any::design(request.name, Span::start_of(app.settings.file), parts, &reader.sources);
    let mut design = reader.or_report(design)?;
    doubts.into_iter().for_each(|doubts| pairs::declare_standard(&mut design.system, doubts));
    for property in design.system.properties.iter_mut().filter(|it| doubts.is_some() && !reader.is_wanted(&it.name)) {
        property.caveat.get_or_insert("the model was loaded for other properties".into());
    }
    coverage::qualify_standard(&mut design.system, &gaps);
    coverage::qualify_own(&mut design.system, app, &Draft::default(), &request.declarations, &gaps, false);
    (!reader.has_errors()).then_some(design)
}
