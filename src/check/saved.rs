//! Saves and replays traces. They name their steps, so that they outlive changes to the model.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::decision::Decision;
use super::options::Options;
use super::portfolio::Portfolio;
use super::saved_steps::{Candidate, arguments, candidates};
use super::{selected, wording};
use crate::answer::{Answer, Trail, Undecided};
use crate::ir::{Goal, Property};
use crate::kinds::{EngineKind, UnknownKind};
use crate::loaded::LoadedModel;
use crate::property::Logic;
use crate::replay::{End, confirm, follow};
use crate::results::{self, Error, Report, Trace};
use crate::source::{Diagnostic, Fallible, Sources};
use crate::trace_file::{FORMAT, Saved, Step, VERSION, read};

/// The option and the text of a property from the command line.
fn formula_of(model: &LoadedModel, property: &Property) -> Option<(String, String)> {
    let option = model.sources.name(property.origin.file).strip_prefix("--")?;
    let is_formula = Logic::OPTIONS.iter().any(|known| known.1 == option);
    is_formula.then(|| (option.to_owned(), model.sources.text(property.origin.file).to_string()))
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
        formula: system
            .properties
            .iter()
            .find(|it| Some(&it.name) == trace.property.as_ref())
            .and_then(|it| formula_of(model, it)),
        steps: trace.run.steps.iter().enumerate().map(step).collect(),
        loop_start: if let End::Loops(start) = trace.run.end { Some(start) } else { None },
    };
    serde_json::to_string_pretty(&saved).unwrap_or_default() + "\n"
}

pub fn replay(model: &Arc<LoadedModel>, path: &Path, options: &Options) -> Result<Report, Error> {
    let mut sources = Sources::clone(&model.sources);
    replay_saved(model, path, options, &mut sources)
        .map_err(|problem| results::Diagnostic::located(&problem, &sources).into())
}

fn replay_saved(model: &Arc<LoadedModel>, path: &Path, options: &Options, sources: &mut Sources) -> Fallible<Report> {
    let (system, (saved, span)) = (&model.system, read(path, sources)?);
    // A formula's name is only its number, which other formulas of this command may have changed.
    let given = system.properties.iter().filter_map(|it| Some((&it.name, formula_of(model, it)?))).collect_vec();
    let own = given.iter().find(|it| Some(&it.1) == saved.formula.as_ref()).map(|it| it.0).or(saved.property.as_ref());
    let names = own.into_iter().chain(given.iter().map(|it| it.0)).cloned().collect();
    let names = if options.only.is_empty() { names } else { options.only.clone() };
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
                    Answer {
                        notes: vec![format!(
                            "the saved trace {}shows it",
                            if own == Some(&property.name) { "still " } else { "" }
                        )],
                        ..answer
                    },
                )
            }
            _ => {
                let is_own = own == Some(&property.name);
                let unshown = if is_own {
                    "the steps are still possible, but no longer show it"
                } else {
                    "this run does not decide it"
                };
                let why = blocked.as_deref().unwrap_or(unshown);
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
        properties
            .into_iter()
            .sorted_by_key(|it| own != Some(&it.name))
            .map(|it| wording::result(model, it, decide(it), true))
            .collect(),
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
