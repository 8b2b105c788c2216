//! Work in jobs, each a process of its own that leaves its result in a file: here, on Slurm, or under another runner.

mod launch;
mod plan;

pub use plan::{Plan, Point, settings};
use tracelift::Error;

use super::arguments::Jobs;
use super::console::{Console, print};

/// Runs the jobs that have no result yet. Gives false if it has only printed their commands.
pub fn run(plan: &Plan, place: &Jobs, at_once: usize, console: &Console) -> Result<bool, Error> {
    let open: Vec<usize> =
        (0..plan.points.len()).filter(|&job| plan.result::<serde_json::Map<_, _>>(job).is_none()).collect();
    if place.print_jobs {
        print(&open.iter().map(|&job| launch::command_line(plan, &job.to_string()) + "\n").collect::<String>())?;
    } else if place.slurm && !open.is_empty() {
        launch::on_slurm(plan, &open, &place.sbatch)?;
    } else if !place.collect {
        console.searching(|options| launch::locally(plan, &open, at_once, &options));
    }
    Ok(!place.print_jobs)
}
