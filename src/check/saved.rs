//! Traces in files, which name their steps so that they outlive changes to the model.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::options::Options;
use super::portfolio::Portfolio;
use super::saved_steps::{Candidate, Step, arguments, candidates};
use super::{selected, wording};
use crate::answer::{Answer, Trail, Undecided};
use crate::ir::{Goal, Property};
use crate::kinds::{EngineKind, UnknownKind};
use crate::loaded::LoadedModel;
use crate::replay::{End, confirm, follow};
use crate::results::{self, Error, Report, Trace};
use crate::source::{Diagnostic, Fallible, Sources, Span};

const FORMAT: &str = "tracelift-trace";
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    format: String,
    version: u32,
    model: String,
    parameters: IndexMap<String, i64>,
    /// None for a simulation.
    property: Option<String>,
    steps: Vec<Step>,
    loop_start: Option<usize>,
}

pub fn write(model: &LoadedModel, trace: &Trace) -> String {
    let (system, namesakes) =
        (&model.system, model.system.action_ids().into_group_map_by(|&action| &model.system[action].name));
    let step = |(at, step): (usize, &crate::replay::Step)| {
        let (action, shown) =
            (&system[step.call.action].name, trace.steps.partition_point(|shown| shown.run_step < at));
        Step {
            action: action.clone(),
            variant: namesakes[action].partition_point(|&other| other < step.call.action),
            arguments: arguments(system, &step.call),
            shown: trace.steps.get(shown).filter(|it| it.run_step == at).map(|it| (shown + 1, it.event.clone())),
        }
    };
    let saved = Saved {
        format: FORMAT.into(),
        version: VERSION,
        model: system.name.clone(),
        parameters: model.inspection.parameters.clone(),
        property: trace.property.clone(),
        steps: trace.run.steps.iter().enumerate().map(step).collect(),
        loop_start: if let End::Loops(start) = trace.run.end { Some(start) } else { None },
    };
    serde_json::to_string_pretty(&saved).unwrap_or_default() + "\n"
}

fn read(path: &Path, sources: &mut Sources) -> Fallible<(Saved, Span)> {
    let file = sources.read(path)?;
    let text = sources.text(file);
    let malformed = |error: serde_json::Error| {
        let at = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum::<usize>();
        Diagnostic::error("trace", format!("this is no saved trace: {error}"))
            .at(Span::new(file, at..at))
            .help("save one with `--export trace=FILE`")
    };
    let Header { format, version } = serde_json::from_str(&text).map_err(malformed)?;
    if format != FORMAT || version != VERSION {
        let message = format!("this is version {version} of `{format}`, and we read version {VERSION} of `{FORMAT}`");
        return Err(Diagnostic::error("trace", message)
            .at(Span::start_of(file))
            .help("use the tracelift that wrote it, or a later one"));
    }
    Ok((serde_json::from_str(&text).map_err(malformed)?, Span::start_of(file)))
}

/// The name of the model that a trace was saved for.
pub fn model_name(path: &Path) -> Option<String> {
    Some(read(path, &mut Sources::default()).ok()?.0.model)
}

pub fn replay(model: &Arc<LoadedModel>, path: &Path, options: &Options) -> Result<Report, Error> {
    let mut sources = Sources::clone(&model.sources);
    replay_saved(model, path, options, &mut sources)
        .map_err(|problem| results::Diagnostic::located(&problem, &sources).into())
}

fn replay_saved(model: &Arc<LoadedModel>, path: &Path, options: &Options, sources: &mut Sources) -> Fallible<Report> {
    let (system, (saved, span)) = (&model.system, read(path, sources)?);
    let names = if options.only.is_empty() { Vec::from_iter(saved.property.clone()) } else { options.only.clone() };
    let is_saved_name = options.only.is_empty();
    let explained = |problem: Diagnostic| {
        let help = "give it as you gave it to `check`, or choose another property with `--only`";
        if is_saved_name { problem.at(span).help(help) } else { problem }
    };
    let properties =
        if names.is_empty() { Vec::new() } else { selected(&system.properties, &names).map_err(explained)? };
    let changed = saved
        .parameters
        .iter()
        .filter(|(name, value)| model.inspection.parameters.get(*name).is_some_and(|now| now != *value));
    let warnings = changed
        .map(|(name, value)| Diagnostic::warning("setting", format!("the trace was saved with {name}={value}")))
        .collect_vec();
    let (taken, candidates) = candidates(system, &model.notation.earlier_steps(system), &saved.steps);
    let blocked = saved.steps.get(taken).map(|step| {
        let shown = saved.steps[taken..].iter().find_map(|step| step.shown.as_ref());
        shown.map_or_else(
            || format!("the step `{}` is no longer possible", step.action),
            |(number, event)| format!("step {number} ({event}) is no longer possible"),
        )
    });
    let portfolio = Portfolio::new(model, &options.clone().with_engine(EngineKind::Builtin))?;
    // A last step that aborts only raises a flag, and replay finds that attempt again by itself.
    let trail = |Candidate { moves, starts }: &Candidate, cut: usize| Trail {
        moves: moves[..moves.len().saturating_sub(cut)].to_vec(),
        loop_starts: saved
            .loop_start
            .filter(|_| blocked.is_none())
            .and_then(|at| starts.get(at).copied())
            .into_iter()
            .collect(),
    };
    let trails = [0, 1].into_iter().flat_map(|cut| candidates.iter().map(move |it| trail(it, cut))).collect_vec();
    let decide = |property: &Property| {
        let goal = &property.goal;
        let shows = |trail: &&Trail| !matches!(goal, Goal::Cover(_)) && confirm(system, goal, trail).is_ok();
        match trails.iter().find(shows) {
            // No path shows all of a CTL verdict, so the engine is asked for the rest.
            Some(_) if matches!(goal, Goal::Ctl(_)) && blocked.is_none() => {
                portfolio.quick_search(std::slice::from_ref(goal)).remove(0)
            }
            Some(trail) if !matches!(goal, Goal::Ctl(_)) => {
                let answer = Answer::decided(matches!(goal, Goal::Reachable(_)), Some(trail.clone()));
                Decision::of(
                    system,
                    goal,
                    "replay",
                    Answer { notes: vec!["the saved trace still shows it".into()], ..answer },
                )
            }
            _ => {
                let why = blocked.as_deref().unwrap_or("the steps are still possible, but no longer show it");
                Decision::undecided(
                    "replay",
                    Undecided::Inconclusive(
                        UnknownKind::OutdatedTrace,
                        format!("{why}; `tracelift check` looks at all runs"),
                    ),
                )
            }
        }
    };
    let mut report = wording::report(
        model,
        properties.into_iter().map(|it| wording::result(model, it, decide(it), true)).collect(),
        &warnings,
    );
    if report.results.iter().all(|result| result.trace.is_none()) {
        report.run =
            trails.iter().find_map(|trail| follow(system, trail).ok()).map(|run| model.lifter().simulated(run));
        report
            .run
            .iter_mut()
            .zip(&blocked)
            .for_each(|(run, blocked)| run.conclusion.push(format!("From here, {blocked}.")));
        report.is_cut_short = blocked.is_some();
    }
    Ok(report)
}
