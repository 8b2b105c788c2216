//! Each pair of entry points that can conflict, at once and from any few rows.

use indexmap::IndexSet;
use itertools::Itertools;

use super::any::Part;
use super::application::{Application, Entry};
use super::concurrent::{self, APPROXIMATE, Calls, Footprint, NO_DEADLOCK, STANDARD};
use super::config::Start;
use super::coverage::Gap;
use super::database::KeyCounts;
use super::draft::{Concern, Draft};
use super::isolation::{Concurrency, Repair};
use super::model::mentions::Mentions;
use super::request::{Request, declare};
use super::settle::{Entries, settle};
use super::{container, workers};
use crate::frontend::{Reader, Remarks};
use crate::ir::{Goal, Property, System};
use crate::limits;
use crate::source::{Diagnostic, Fallible};

/// How many values keys have, and how many items a collection.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Size {
    rows: usize,
    /// For generated keys, and for rows that each lead to a lock. The two calls share these.
    shared_rows: usize,
    elements: usize,
}

/// Most races show here, and are found much sooner.
const SMALL: Size = Size { rows: 1, shared_rows: 2, elements: 1 };
/// That of a single call.
const MEDIUM: Size = Size { rows: 2, shared_rows: 2, elements: 2 };
const FULL: Size = Size { rows: 2, shared_rows: 4, elements: 2 };

#[derive(Default)]
pub struct Pairs {
    /// Those of which something is to be said, and a few others.
    pub parts: Vec<Part>,
    pub gaps: Vec<Gap>,
    pub has_approximate_locks: bool,
    checked: usize,
    /// The pairs that were too large at the usual size.
    reduced: Vec<String>,
}

struct Call<'a> {
    entry: Entry<'a>,
    footprint: Footprint,
}

struct Checker<'a, 'c> {
    reader: Reader,
    app: Application<'a>,
    request: &'c Request<'a, 'c>,
    concurrency: &'c Concurrency,
    /// What the solver may spend on one question.
    effort: usize,
}

/// `written` has the tables of each entry point that is modelled.
pub fn check<'a>(
    reader: &mut Reader,
    app: &Application<'a>,
    request: &Request<'a, '_>,
    concurrency: &Concurrency,
    written: &[(String, [IndexSet<usize>; 2])],
) -> Pairs {
    let mut all = Pairs::default();
    if let Some(&(_, span)) = reader.settings.get("CLIENTS").filter(|_| concurrency.clients > 2) {
        reader.report(
            Diagnostic::error("setting", "from any rows, calls are checked in pairs")
                .at(span)
                .help("use `--start seeded`"),
        );
        return all;
    }
    let checker = || Checker { reader: reader.fork(), app: app.clone(), request, concurrency, effort: 0 };
    let entries = written
        .iter()
        .filter_map(|it| Some((request.on.iter().find(|entry| entry.name == it.0)?, &it.1)))
        .collect_vec();
    let footprints =
        workers::map(entries.len(), None, &checker, &|checker, at| checker.footprint(entries[at].0, entries[at].1));
    let mut calls = Vec::new();
    for ((entry, _), footprint) in entries.into_iter().zip(footprints) {
        match footprint {
            Ok(footprint) => calls.extend(footprint.is_active().then(|| Call { entry: entry.clone(), footprint })),
            Err(problem) => all.gaps.push(gap(app, [entry; 2], problem)),
        }
    }
    let calls = &calls;
    let partners = |at: usize| calls[at..].iter().filter(move |it| it.footprint.conflicts_with(&calls[at].footprint));
    let count: usize = (0..calls.len()).map(|at| partners(at).count()).sum();
    let checker =
        || Checker { effort: (limits::PAIR_EFFORT / count.max(1)).max(limits::LEAST_PAIR_EFFORT), ..checker() };
    let checked: Vec<(Pairs, Remarks)> = workers::map(calls.len(), reader.progress, &checker, &|checker, at| {
        (checker.with_each(&calls[at], &partners(at).collect_vec()), checker.reader.take_remarks())
    });
    for (pairs, remarks) in checked {
        reader.add_remarks(remarks);
        all.parts.extend(pairs.parts);
        all.gaps.extend(pairs.gaps);
        all.reduced.extend(pairs.reduced);
        all.checked += pairs.checked;
        all.has_approximate_locks |= pairs.has_approximate_locks;
    }
    if !all.reduced.is_empty() {
        let names = all.reduced.join(", ");
        reader.assumptions.push(format!(
            "these calls have two rows of each table between them, as they are too large with more: {names}"
        ));
    }
    reader.summarise("pairs", all.checked);
    let pairs = if all.checked == 1 {
        "the 1 pair that can conflict was"
    } else {
        &format!("{} pairs that can conflict were", all.checked)
    };
    reader.coverage = reader.coverage.take().map(|coverage| format!("{coverage}; {pairs} run at once"));
    all
}

fn title(app: &Application, [first, second]: [&Entry; 2]) -> String {
    let other = if first.name == second.name { "itself".into() } else { second.title(app.program) };
    format!("{} beside {other}", first.title(app.program))
}

fn gap(app: &Application, pair: [&Entry; 2], problem: Diagnostic) -> Gap {
    let problem = Diagnostic { span: problem.span.or(Some(pair[0].span())), ..problem };
    Gap { name: title(app, pair), switch: None, problem, tables: IndexSet::new() }
}

/// Why a property that no pair violates may still not hold.
#[derive(Clone, Copy)]
pub struct Doubts {
    pub has_gaps: bool,
    pub has_approximate_locks: bool,
}

/// They are there also if no two calls can conflict.
pub fn declare_standard(system: &mut System, Doubts { has_gaps, has_approximate_locks }: Doubts) {
    for (name, text) in STANDARD {
        if system.properties.iter().all(|it| it.name != name) {
            let goal = Goal::NeverFlagged(system.add_flag(name));
            system.properties.push(Property::new(name, text, system.origin, goal));
        }
    }
    for property in system.properties.iter_mut().filter(|it| has_approximate_locks && it.name == NO_DEADLOCK) {
        property.caveat.get_or_insert(APPROXIMATE.into());
    }
    let is_about_tables = |it: &&mut Property| STANDARD.iter().any(|standard| standard.0 == it.name);
    for property in system.properties.iter_mut().filter(|_| has_gaps).filter(is_about_tables) {
        property.caveat.get_or_insert("some calls could not be run at once; see \"Not checked\"".into());
    }
}

impl<'a> Checker<'a, '_> {
    fn sized(&self, size: Size) -> Application<'a> {
        let (usual, generated) = (size.rows, size.shared_rows);
        let key_counts =
            KeyCounts { usual, generated, listed: if size == FULL { generated } else { 0 }, ..KeyCounts::default() };
        Application { key_counts, elements: size.elements.min(self.app.elements), ..self.app.clone() }
    }

    fn footprint(&mut self, entry: &Entry<'a>, written: &[IndexSet<usize>; 2]) -> Fallible<Footprint> {
        let written = Some(written.iter().flatten().copied().collect());
        self.app.concurrency = Some(Concurrency { written, ..self.concurrency.clone() });
        let extract = |size| {
            let (app, mut draft) = (self.sized(size), Draft::default());
            container::extract(&app, &mut draft, entry).map(|transaction| Footprint::of(&draft, &transaction))
        };
        extract(SMALL)
    }

    /// One finding for each property says enough of a call, so a later pair is not asked what an earlier has shown.
    fn with_each(&mut self, first: &Call<'a>, partners: &[&Call<'a>]) -> Pairs {
        let (mut pairs, mut violated) = (Pairs::default(), Vec::new());
        for second in partners {
            match self.check_pair([first, second], &mut violated, &mut pairs) {
                Ok(()) => pairs.checked += 1,
                Err(problem) => pairs.gaps.push(gap(&self.app, [&first.entry, &second.entry], problem)),
            }
        }
        pairs
    }

    fn check_pair(&mut self, pair: [&Call<'a>; 2], violated: &mut Vec<String>, pairs: &mut Pairs) -> Fallible<()> {
        let wishes = Reader { only: self.reader.only.clone(), ..Reader::default() };
        let is_open = |name: &str, violated: &[String]| wishes.is_wanted(name) && !violated.iter().any(|it| it == name);
        let mut ask = |size, violated: &mut Vec<String>| {
            let mut part = self.part(pair, size, None, &|name| is_open(name, violated))?;
            self.try_repairs(pair, size, &mut part);
            violated.extend(part.violated().into_iter().map(|it| it.0));
            Ok::<_, Diagnostic>(part)
        };
        let small = ask(SMALL, violated)?;
        pairs.has_approximate_locks |= concurrent::has_approximate_locks(&small.system);
        let is_settled = small.system.properties.iter().all(|it| !is_open(&it.name, violated));
        pairs.parts.extend((!small.violated().is_empty()).then(|| small.only_violations()));
        let part = match (!is_settled).then(|| ask(FULL, violated)) {
            None => return Ok(()),
            Some(Err(problem)) if problem.code == "too-large" => {
                ask(MEDIUM, violated).inspect(|part| pairs.reduced.push(part.title.clone()))?
            }
            Some(Ok(full)) if !full.is_decided() => {
                pairs.parts.extend((!full.violated().is_empty()).then(|| full.only_violations()));
                ask(MEDIUM, violated).inspect(|part| pairs.reduced.push(part.title.clone()))?
            }
            Some(part) => part?,
        };
        if !part.is_clean() || pairs.parts.is_empty() && part.call.circuit.size() < limits::ENGINE_NODES / 10 {
            pairs.parts.push(part);
        }
        Ok(())
    }

    /// `found` is the size at which `part` has its violations.
    fn try_repairs(&mut self, pair: [&Call<'a>; 2], found: Size, part: &mut Part) {
        let (violated, remarks) = (part.violated(), self.reader.take_remarks());
        let candidates = concurrent::repair::candidates(
            &self.app,
            self.concurrency,
            &pair.map(|it| &it.footprint),
            &self.reader.sources,
        );
        for (repair, text) in candidates {
            let (mut mended, mut named) = (violated.clone(), text.clone());
            for size in if found == SMALL { &[SMALL, MEDIUM] } else { std::slice::from_ref(&found) }.iter().copied() {
                let is_asked = |name: &str| name == NO_DEADLOCK || mended.iter().any(|it| it.0 == name);
                let repaired =
                    (!mended.is_empty()).then(|| self.part(pair, size, Some(repair.clone()), &is_asked).ok()).flatten();
                mended.retain(|(name, _)| repaired.as_ref().is_some_and(|it| it.holds(name) && it.holds(NO_DEADLOCK)));
                if let Some(repaired) = repaired {
                    named = concurrent::repair::described(&text, &repaired.system);
                }
            }
            mended.into_iter().for_each(|(_, question)| part.questions[question].repairs.push(named.clone()));
        }
        self.reader.take_remarks();
        self.reader.add_remarks(remarks);
    }

    fn part(
        &mut self,
        pair: [&Call<'a>; 2],
        size: Size,
        repair: Option<Repair>,
        is_asked: &dyn Fn(&str) -> bool,
    ) -> Fallible<Part> {
        let (request, mut app) = (self.request, self.sized(size));
        let effort = if repair.is_some() || size == FULL { self.effort / 4 } else { self.effort };
        let written = pair.iter().flat_map(|it| &it.footprint.written).copied().collect();
        let concurrency = Concurrency { written: Some(written), repair, ..self.concurrency.clone() };
        app.concurrency = Some(concurrency.clone());

        let modelled = pair.iter().map(|it| it.entry.clone()).dedup_by(|a, b| a.name == b.name).collect_vec();
        let off = request
            .on
            .iter()
            .chain(&request.off)
            .filter(|it| modelled.iter().all(|own| own.name != it.name))
            .cloned()
            .collect();
        let (calls, mut entries) =
            (Calls::Named(vec![0, modelled.len() - 1]), Entries { modelled, off, gaps: Vec::new() });
        let mentions = Mentions::of(&request.declarations);
        let (draft, built) =
            settle(&mut self.reader, &mut app, &mut entries, &mentions, (request.name, Start::Any, &|_| true));
        entries.gaps.pop().map_or(Ok(()), |gap| Err(gap.problem))?;
        let (mut system, mut model) = built?;
        let schedule = concurrent::interleave(&mut system, &mut model, &draft, &concurrency, &calls);
        // Each call by itself is checked for that.
        let nulls = model.flags.get(&Concern::NullDereference);
        system.properties.retain(|it| !matches!(&it.goal, Goal::NeverFlagged(flag) if Some(flag) == nulls));
        draft.abstractions.iter().for_each(|(span, text)| self.reader.abstracted(*span, text));
        declare(&mut self.reader, &app, request, (&mut system, &model), &draft, entries.absent());
        let message = format!("their schedules take more than {} operations", limits::PAIR_NODES);
        Part::pair(title(&app, pair.map(|it| &it.entry)), &draft, (system, model), schedule, is_asked, effort)
            .ok_or_else(|| {
                Diagnostic::error("too-large", message).help("check a method that they call, with `--entry`")
            })
    }
}
