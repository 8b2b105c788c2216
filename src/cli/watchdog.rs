//! `--timeout` and `--memory` outside the search: while input is read, runs are replayed and reports are written.
//!
//! The engines keep to the limits themselves, and say what they have decided. No other work can stop half way, so
//! a thread ends the process.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate};
use tracelift::{Diagnostic, Error, Options, Status};

use super::arguments::Format;
use super::console::{Console, remark};

const POLL: Duration = Duration::from_millis(10);
/// What the program itself may take beside the limit, or a fifth of that if it is more.
const SLACK_BYTES: u64 = 80 << 20;

#[derive(Clone, Copy)]
pub enum Phase {
    Reading,
    Checking,
    /// The results are printed, and have this status.
    Writing(Status),
}

static PHASE: Mutex<Phase> = Mutex::new(Phase::Reading);

pub fn enter(phase: Phase) {
    *PHASE.lock().unwrap_or_else(PoisonError::into_inner) = phase;
}

pub fn start(options: &Options, format: Format) {
    let (started, timeout, memory) = (options.started.unwrap_or_else(Instant::now), options.timeout, options.memory);
    // After the time-out, verdicts still have to be replayed, and a checker gets two seconds to tell what it has found.
    let is_ours = ["builtin", "symbolic"].contains(&options.engine.as_str());
    let grace = timeout.map(|timeout| {
        (timeout / 2).max(Duration::from_millis(1_500)) + Duration::from_secs(if is_ours { 0 } else { 3 })
    });
    let watch = move || {
        let (own, mut machine) =
            (Pid::from_u32(std::process::id()), sysinfo::System::new().ok().filter(|_| memory.is_some()));
        loop {
            std::thread::sleep(POLL);
            let used = machine.as_mut().and_then(|machine| {
                machine.refresh_processes_specifics(
                    ProcessesToUpdate::Some(&[own]),
                    true,
                    ProcessRefreshKind::nothing().with_memory(),
                );
                Some(machine.process(own)?.memory())
            });
            let phase = PHASE.lock().unwrap_or_else(PoisonError::into_inner);
            let grace = grace.filter(|_| !matches!(*phase, Phase::Reading)).unwrap_or_default();
            if let Some(limit) = memory.filter(|&limit| used > Some(limit.saturating_add(SLACK_BYTES.max(limit / 5)))) {
                end(*phase, &format!("the memory limit of {}", ByteSize(limit)), "--memory", format);
            } else if let Some(timeout) = timeout.filter(|timeout| started.elapsed() > timeout.saturating_add(grace)) {
                end(*phase, &format!("the time-out of {} s", timeout.as_secs_f64()), "--timeout", format);
            }
        }
    };
    if timeout.is_some() || memory.is_some() {
        _ = std::thread::Builder::new().spawn(watch);
    }
}

fn end(phase: Phase, limit: &str, option: &str, format: Format) -> ! {
    let (doing, status) = match phase {
        Phase::Reading => ("the model was read", Status::Unknown),
        Phase::Checking => ("the model was checked", Status::Unknown),
        Phase::Writing(status) => ("the files were written", status.max(Status::Unknown)),
    };
    let mut problem = Diagnostic::error("limit", format!("{limit} was reached while {doing}"));
    problem.help = Some(format!("raise `{option}`"));
    if matches!(phase, Phase::Writing(_)) {
        remark(&format!("error: {problem}; raise `{option}`\n"));
    } else {
        let error = Error::from(problem);
        _ = Console::new(format).show(&error, &error.diagnostics, |_| String::new());
    }
    std::process::exit(status.exit_code().into())
}
