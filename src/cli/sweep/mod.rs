//! `sweep`: one check for each point of a grid.

mod grid;
mod job;
mod table;

pub use job::run as run_job;
pub use table::Table;
use tracelift::{Diagnostic, Error, Model, Status};

use super::arguments::Sweep;
use super::console::Console;
use super::files;
use super::jobs::{self, Plan, settings};

pub fn run(arguments: &Sweep, console: &Console) -> Result<Status, Error> {
    let points = grid::points(&arguments.source.set)?;
    // A mistake in the model or in a name is reported once, and not by every job.
    let model = Model::load(&arguments.source.input_with(&settings(&points[0])))?;
    arguments.output.iter().try_for_each(|output| files::refuse_inputs(output, model.files()))?;
    let scratch = tempfile::tempdir()
        .map_err(|error| Diagnostic::error("unwritable", format!("cannot make a temporary folder: {error}")))?;
    let plan = Plan::write(
        arguments.place.dir.as_deref().unwrap_or(scratch.path()),
        points,
        &model,
        &arguments.search,
        &job::options(arguments),
    )?;
    if !jobs::run(&plan, &arguments.place, arguments.jobs(), console)? {
        return Ok(Status::Success);
    }
    let table = Table::of(&plan, &model);
    let text = table.render(arguments.table_format(), &model);
    arguments.output.iter().try_for_each(|output| files::write(output, &text))?;
    console.show(&table, &table.diagnostics, |_| if arguments.output.is_some() { String::new() } else { text })?;
    Ok(table.status())
}
