//! Asks engines about a model, has their trails replayed, and words the verdicts.

mod by_hand;
mod count;
mod doubts;
mod options;
mod panel;
mod polish;
mod ruling;
pub mod saved;
mod wording;

use itertools::Itertools;

pub use by_hand::lift;
pub use count::explore;
pub use options::{Options, Reduction};

use crate::answer::Undecided;
use crate::ir::{Expr, Goal, Property, System};
use crate::model::Model;
use crate::results::Report;
use crate::source::{Diagnostic, Fallible};
use panel::{Choice, Panel};
use ruling::Ruling;

pub fn check(model: &Model, options: &Options) -> Fallible<Report> {
    let properties = selected(&model.system, &options.only)?;
    let mut panel = Panel::new(model, options)?;
    let advisory = model.system.properties.iter().filter(|property| property.advisory && options.only.is_empty());
    let advisory = advisory.collect_vec();
    let (mut rulings, advice) = decide(&mut panel, &properties, &advisory);

    let goals = properties.iter().map(|property| property.goal.clone()).collect_vec();
    polish::polish(&panel, &goals, &mut rulings, options.witness);
    doubts::doubt_assumed_witnesses(&mut panel, &properties, &mut rulings);
    doubts::warn_of_vacuity(&mut panel, &properties, &rulings);
    let advice = advisory.iter().zip(&advice).flat_map(|(property, ruling)| wording::advice(property, ruling));
    panel.warnings.extend(advice);

    let results = properties.iter().zip(rulings);
    let results = results.map(|(property, ruling)| wording::result(model, property, ruling, options.witness));
    Ok(wording::report(model, results.collect(), &panel.warnings))
}

pub fn report_of_run(model: &Model, run: crate::results::Trace) -> Report {
    Report { run: Some(run), ..wording::report(model, Vec::new(), &[]) }
}

fn selected<'a>(system: &'a System, only: &[String]) -> Fallible<Vec<&'a Property>> {
    let listed = || system.properties.iter().filter(|property| !property.advisory);
    if let Some(unknown) = only.iter().find(|&name| listed().all(|property| property.name != *name)) {
        return Err(Diagnostic::unknown("property", unknown, listed().map(|property| &property.name)));
    }
    Ok(listed().filter(|property| only.is_empty() || only.contains(&property.name)).collect())
}

/// The rulings on the properties and on the advisory ones. The built-in engine gets them all for one search.
fn decide(panel: &mut Panel, properties: &[&Property], advisory: &[&Property]) -> (Vec<Ruling>, Vec<Ruling>) {
    let partial = properties.iter().positions(|property| property.undefined != Expr::FALSE).collect_vec();
    let mut goals = properties.iter().map(|property| property.goal.clone()).collect_vec();
    goals.extend(partial.iter().map(|&at| Goal::Reachable(properties[at].undefined.clone())));
    let (asked, advisory) = (goals.len(), advisory.iter().map(|property| property.goal.clone()).collect_vec());
    let (mut rulings, advice) = if matches!(panel.choice, Choice::Builtin) {
        let mut rulings = panel.decide(&[goals, advisory].concat());
        let advice = rulings.split_off(asked);
        (rulings, advice)
    } else {
        (panel.decide(&goals), panel.decide_cheaply(&advisory))
    };
    for (at, probe) in partial.into_iter().zip(rulings.split_off(properties.len())) {
        match probe.verdict {
            Ok(true) => {
                let why = "in a reachable state the property divides by zero, indexes out of range or reads a value \
                           that is not tracked; guard that part";
                rulings[at] = Ruling { verdict: Err(Undecided::Unsupported(why.into())), ..probe };
            }
            Err(Undecided::Failed(_)) => rulings[at] = probe,
            _ => {}
        }
    }
    (rulings, advice)
}
