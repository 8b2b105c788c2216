//! Starts the jobs of a sweep: here, or as a Slurm job array.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use itertools::Itertools;
use tracelift::{Diagnostic, Error, Options};

use super::job::Plan;
use crate::cli::console::remark;
use crate::cli::files;

fn program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "tracelift".into())
}

/// For a shell. `job` is not quoted, so it can be a variable.
pub fn command_line(plan: &Plan, job: &str) -> String {
    let quoted = |path: &PathBuf| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    format!("{} sweep-job {} {job}", quoted(&program()), quoted(&plan.folder))
}

/// A job that dies, for want of memory say, takes no other with it.
pub fn locally(plan: &Plan, open: &[usize], at_once: usize, options: &Options) {
    let (next, is_interrupted) = (AtomicUsize::new(0), || options.interrupted.load(Ordering::Relaxed));
    let work = || {
        while let Some(&job) = open.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| !is_interrupted()) {
            (options.progress)(&format!("sweep: job {} of {}", job + 1, plan.points.len()));
            let started = Command::new(program())
                .arg("sweep-job")
                .arg(&plan.folder)
                .arg(job.to_string())
                .stdin(Stdio::null())
                .spawn();
            let Ok(mut child) = started.inspect_err(|error| remark(&format!("cannot start a job: {error}\n"))) else {
                continue;
            };
            while matches!(child.try_wait(), Ok(None)) {
                if is_interrupted() {
                    // SAFETY: the child has not been waited for, so the number is still its own.
                    unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    };
    std::thread::scope(|scope| (0..at_once.min(open.len())).for_each(|_| _ = scope.spawn(work)));
}

/// Waits until the array has left the queue. A job that was cancelled leaves no result.
pub fn on_slurm(plan: &Plan, open: &[usize], options: &[String]) -> Result<(), Error> {
    let script = plan.folder.join("job.sh");
    files::write(&script, &format!("#!/bin/sh\nexec {}\n", command_line(plan, "\"$SLURM_ARRAY_TASK_ID\"")))?;
    let mut sbatch = Command::new("sbatch");
    sbatch
        .args(["--wait", "--job-name=tracelift", "--output=slurm-%A_%a.log"])
        .arg(format!("--array={}", open.iter().join(",")));
    remark(&format!("waiting for {} jobs on Slurm\n", open.len()));
    let output = sbatch.args(options).arg(&script).current_dir(&plan.folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| Diagnostic::error("sweep", format!("cannot run `sbatch`: {error}")))?;
    // It also fails when a job does, but then it has printed the number of the array.
    if output.stdout.is_empty() {
        return Err(Diagnostic::error(
            "sweep",
            format!("`sbatch` refused the jobs: {}", String::from_utf8_lossy(&output.stderr).trim()),
        )
        .into());
    }
    open.iter().try_for_each(|&job| plan.mark_started(job))
}
