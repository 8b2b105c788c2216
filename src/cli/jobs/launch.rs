//! Starts the jobs of a plan: here, or as a Slurm job array.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use itertools::Itertools;
use tracelift::{Diagnostic, Error, Options};

use super::plan::Plan;
use crate::cli::console::remark;
use crate::cli::files;

fn program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "tracelift".into())
}

/// For a shell. `job` is not quoted, so it can be a variable.
pub fn command_line(plan: &Plan, job: &str) -> String {
    let quoted = |path: &PathBuf| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    format!("{} sweep-job {} {job}", quoted(&program()), quoted(&plan.path))
}

/// Lets the job stop its checkers and remove their folders.
fn terminate(job: &Child) {
    let (pid, Ok(mut machine)) = (sysinfo::Pid::from_u32(job.id()), sysinfo::System::new()) else { return };
    machine.refresh_processes_specifics(
        sysinfo::ProcessesToUpdate::Some(&[pid]),
        true,
        sysinfo::ProcessRefreshKind::nothing(),
    );
    _ = machine.process(pid).map(|process| process.kill_with(sysinfo::Signal::Term));
}

/// A job that dies, for want of memory say, takes no other with it.
pub fn locally(plan: &Plan, open: &[usize], at_once: usize, options: &Options) {
    let (next, is_interrupted) = (AtomicUsize::new(0), || options.interrupted.load(Ordering::Relaxed));
    let work = || {
        while let Some(&job) = open.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| !is_interrupted()) {
            (options.progress)(&format!("job {} of {}", job + 1, plan.points.len()));
            let started = Command::new(program())
                .arg("sweep-job")
                .arg(&plan.path)
                .arg(job.to_string())
                .stdin(Stdio::null())
                .spawn();
            let Ok(mut child) = started.inspect_err(|error| remark(&format!("cannot start a job: {error}\n"))) else {
                continue;
            };
            while matches!(child.try_wait(), Ok(None)) {
                if is_interrupted() {
                    terminate(&child);
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    };
    std::thread::scope(|scope| (0..at_once.min(open.len())).for_each(|_| _ = scope.spawn(work)));
}

/// The most jobs in one array on this cluster. Slurm's default is 1,001.
fn array_size() -> usize {
    let settings = Command::new("scontrol").args(["show", "config"]).stdin(Stdio::null()).output();
    let settings = settings.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let size =
        settings.lines().find_map(|line| line.strip_prefix("MaxArraySize")?.split('=').nth(1)?.trim().parse().ok());
    size.unwrap_or(1_001).max(1)
}

/// Waits until every array has left the queue. A job that was cancelled leaves no result.
pub fn on_slurm(plan: &Plan, open: &[usize], options: &[String]) -> Result<(), Error> {
    let (script, failed) = (plan.path.with_extension("sh"), |message: String| Diagnostic::error("sweep", message));
    files::write(
        &script,
        &format!("#!/bin/sh\nshift \"$SLURM_ARRAY_TASK_ID\"\nexec {}\n", command_line(plan, "\"$1\"")),
    )?;
    remark(&format!("waiting for {} jobs on Slurm\n", open.len()));
    let submit = |jobs: &[usize]| {
        let mut sbatch = Command::new("sbatch");
        sbatch
            .args(["--wait", "--job-name=tracelift", "--output=slurm-%A_%a.log"])
            .arg(format!("--array=0-{}", jobs.len() - 1));
        sbatch.args(options).arg(&script).args(jobs.iter().map(usize::to_string)).current_dir(plan.folder());
        sbatch.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    };
    let arrays = open.chunks(array_size()).map(|jobs| (jobs, submit(jobs))).collect_vec();
    let wait = |(jobs, sbatch): (&[usize], std::io::Result<Child>)| {
        let output = sbatch
            .and_then(Child::wait_with_output)
            .map_err(|error| failed(format!("cannot run `sbatch`: {error}")))?;
        // It also fails when a job does, but then it has printed the number of the array.
        if output.stdout.is_empty() {
            return Err(failed(format!(
                "`sbatch` refused the jobs: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            ))
            .into());
        }
        jobs.iter().try_for_each(|&job| plan.mark_started(job))
    };
    arrays.into_iter().map(wait).collect_vec().into_iter().collect()
}
