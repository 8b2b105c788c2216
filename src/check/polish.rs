//! Makes a checker's run short, and confirms what a path cannot show of a CTL verdict.

use itertools::Itertools;

use super::panel::Panel;
use super::ruling::Ruling;
use crate::ir::{Goal, System};
use crate::replay::shorten;

/// The built-in engine looks for a shorter run, as far as a small budget goes.
pub fn polish(panel: &Panel, goals: &[Goal], rulings: &mut [Ruling], witnesses: bool) {
    let wanted = |goal: &Goal, ruling: &Ruling| match ruling.verdict {
        _ if matches!(ruling.engine, "builtin" | "all") => false,
        Ok(holds) => (witnesses || !holds) && (ruling.run.is_some() || matches!(goal, Goal::Ctl(_))),
        Err(_) => false,
    };
    let chosen = (0..goals.len()).filter(|&at| wanted(&goals[at], &rulings[at])).collect_vec();
    let own = panel.glance(&chosen.iter().map(|&at| goals[at].clone()).collect_vec());
    for (at, own) in chosen.into_iter().zip(own) {
        improve(&panel.model.system, &goals[at], &mut rulings[at], own);
    }
}

pub fn improve(system: &System, goal: &Goal, ruling: &mut Ruling, own: Ruling) {
    let length = |ruling: &Ruling| ruling.run.as_ref().map_or(usize::MAX, |run| run.steps.len());
    let is_ctl = matches!(goal, Goal::Ctl(_));
    match (own.verdict.clone(), ruling.verdict.clone()) {
        (Ok(true), Ok(false)) => *ruling = Ruling::disagreement(ruling.engine, &own, ruling),
        (Ok(false), Ok(true)) => *ruling = Ruling::disagreement(ruling.engine, ruling, &own),
        (Ok(_), _) if is_ctl || length(&own) <= length(ruling) => {
            (ruling.run, ruling.explanation) = (own.run, own.explanation);
        }
        _ if is_ctl => {
            let engine = ruling.engine;
            ruling.explanation = vec![format!("the steps were replayed; what follows from here is {engine}'s claim")];
        }
        _ => ruling.run = ruling.run.take().map(|run| shorten(system, goal, run)),
    }
}
