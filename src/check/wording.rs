//! Decisions as results, in the user's words.

use itertools::Itertools;

use super::decision::Decision;
use crate::answer::{Resource, Undecided, describe_stop};
use crate::ir::{Goal, Property, Stop};
use crate::kinds::UnknownKind;
use crate::loaded::LoadedModel;
use crate::replay::{End, Run};
use crate::results::{self, PropertyResult, Report, TraceKind, Verdict};
use crate::source::Diagnostic;

pub fn report(model: &LoadedModel, results: Vec<PropertyResult>, warnings: &[Diagnostic]) -> Report {
    let read = &model.inspection;
    let warnings = warnings.iter().unique_by(|warning| (warning.span, &warning.message));
    let warnings = warnings.map(|warning| results::Diagnostic::located(warning, &model.sources));
    Report {
        model: model.system.name.clone(),
        parameters: read.parameters.clone(),
        diagnostics: read.diagnostics.iter().cloned().chain(warnings).collect(),
        results,
        assumptions: read.assumptions.clone(),
        bounds: read.bounds.clone(),
        abstractions: read.abstractions.clone(),
        not_checked: read.not_checked.clone(),
        coverage: read.coverage.clone(),
        findings: Vec::new(),
        parts: Vec::new(),
        run: None,
        is_cut_short: false,
        files: Vec::new(),
    }
}

pub fn result(model: &LoadedModel, property: &Property, mut decision: Decision, witness: bool) -> PropertyResult {
    let is_shown = decision.run.is_some() && !matches!(property.goal, Goal::Ctl(_));
    if let Some(caveat) = property.caveat.as_ref().filter(|_| decision.verdict.is_ok() && !is_shown) {
        decision.verdict = Err(Undecided::Inconclusive(UnknownKind::NotChecked, caveat.clone()));
    }
    decision.notes.extend(property.note.clone());
    let (verdict, kind) = match decision.verdict {
        Ok(true) => (Verdict::Holds, TraceKind::Witness),
        Ok(false) => (Verdict::Violated, TraceKind::CounterExample),
        Err(_) => (Verdict::Unknown, TraceKind::Obstacle),
    };
    let reason = match (&decision.verdict, &property.goal) {
        (Err(why), _) => Some(why_undecided(model, why, decision.run.as_ref())),
        (Ok(false), Goal::Reachable(_)) => Some("no run gets there".into()),
        (Ok(false), Goal::Cover(targets)) => Some(decision.missed.iter().map(|&at| &targets[at].missed).join("; ")),
        (Ok(false), _) if decision.run.is_none() => Some(format!("{} gives no run that shows it", decision.engine)),
        _ => None,
    };
    let (failed, method) = (decision.has_failed(), decision.method());
    let unknown_kind = decision.verdict.as_ref().err().map(|why| unknown_kind(why, decision.run.as_ref()));
    let run = decision.run.filter(|_| witness || verdict == Verdict::Violated);
    PropertyResult {
        name: property.name.clone(),
        text: property.text.clone(),
        source: model.sources.locate(property.origin),
        verdict,
        engine: decision.engine.to_owned(),
        decided_by: if verdict == Verdict::Unknown { Vec::new() } else { decision.decided_by },
        method,
        unknown_kind,
        reason,
        failed,
        notes: decision.notes,
        trace: run.map(|run| model.lifter().trace(property, kind, run, &decision.explanation)),
        model: None,
        accepted: None,
        identity: results::Identity::default(),
        is_possibility: matches!(property.goal, Goal::Reachable(_)),
    }
}

/// `run` leads to the fault or the bound, if that is the cause.
pub fn why_undecided(model: &LoadedModel, why: &Undecided, run: Option<&Run>) -> String {
    match (why, run.map(|run| &run.end)) {
        (Undecided::Beyond(_), Some(End::Stopped(origin, stop))) => {
            let (place, what) = (model.sources.locate(*origin).brief(), describe_stop(&model.system, stop));
            match stop {
                Stop::Fault(..) => format!("nothing is known beyond a step that faults at {place}: {what}"),
                Stop::Bound(_) => format!("a bound was reached at {place}: {what}"),
            }
        }
        (Undecided::Beyond(_), _) => "a step faults or reaches a bound".into(),
        (
            Undecided::Limit(_, why)
            | Undecided::Unsupported(why)
            | Undecided::Inconclusive(_, why)
            | Undecided::Failed(why),
            _,
        ) => why.clone(),
        (Undecided::Interrupted, _) => "the search was interrupted".into(),
    }
}

pub fn unknown_kind(why: &Undecided, run: Option<&Run>) -> UnknownKind {
    match (why, run.map(|run| &run.end)) {
        (Undecided::Beyond(_), Some(End::Stopped(_, Stop::Bound(_)))) => UnknownKind::Bound,
        (Undecided::Beyond(_), _) => UnknownKind::Fault,
        (Undecided::Limit(Resource::Time, _), _) => UnknownKind::Timeout,
        (Undecided::Limit(Resource::Memory, _), _) => UnknownKind::Memory,
        (Undecided::Limit(Resource::Digits, _), _) => UnknownKind::EngineLimit,
        (Undecided::Inconclusive(kind, _), _) => *kind,
        (Undecided::Unsupported(_), _) => UnknownKind::Unsupported,
        (Undecided::Failed(_), _) => UnknownKind::Failed,
        (Undecided::Interrupted, _) => UnknownKind::Interrupted,
    }
}

/// The finding that a violated advisory property stands for.
pub fn finding(model: &LoadedModel, property: &Property, decision: &Decision) -> Option<results::Finding> {
    let (finding, run) = (property.finding.as_ref()?, decision.run.clone().filter(|_| decision.verdict == Ok(false))?);
    let parent = model.system.properties.iter().find(|it| it.name == finding.property)?;
    let trace = model.lifter().trace(parent, TraceKind::CounterExample, run, &[]);
    Some(results::Finding::new(
        &parent.name,
        &finding.cause,
        finding.is_assumed,
        model.sources.locate(property.origin),
        trace,
    ))
}

/// The warnings that a violated advisory property stands for.
pub fn advice(property: &Property, decision: &Decision) -> Vec<Diagnostic> {
    match (&decision.verdict, &property.goal) {
        _ if property.finding.is_some() => Vec::new(),
        (Ok(false), Goal::Cover(targets)) => {
            let missed = decision.missed.iter().map(|&at| &targets[at]);
            missed.map(|target| Diagnostic::warning("unreachable", &target.missed).at(target.origin)).collect()
        }
        (Ok(false), _) => {
            let message = property
                .note
                .clone()
                .unwrap_or_else(|| format!("`{}` does not hold: {}", property.name, property.text));
            vec![Diagnostic::warning("advice", message).at(property.origin)]
        }
        _ => Vec::new(),
    }
}
