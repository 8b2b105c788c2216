//! Asks engines about a model, has their trails replayed, and words the verdicts.

mod by_hand;
mod count;
mod decision;
mod options;
pub mod parts;
mod portfolio;
mod race;
mod repairs;
pub mod saved;
mod saved_steps;
mod shortest;
mod spurious;
mod swarm;
mod vacuity;
mod verdicts;
mod wording;

use std::sync::Arc;

pub use by_hand::lift;
pub use count::explore;
pub use options::{Options, Reduction};
pub use portfolio::engines;

use crate::loaded::LoadedModel;
use crate::results::Report;
use crate::source::Fallible;
use portfolio::Portfolio;
use verdicts::{Verdicts, selected, verdicts};

pub fn check(model: &Arc<LoadedModel>, options: &Options) -> Fallible<Report> {
    let properties = selected(&model.system.properties, &options.only)?;
    let Verdicts { results, findings, warnings, .. } = verdicts(Portfolio::new(model, options)?, &properties, options);
    Ok(Report { findings, ..wording::report(model, results, &warnings) })
}

pub fn report_of_run(model: &LoadedModel, run: crate::results::Trace) -> Report {
    Report { run: Some(run), ..wording::report(model, Vec::new(), &[]) }
}
