//! Times whole programs, side by side.

#![allow(dead_code, reason = "each benchmark uses its own part of this module")]

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Measured {
    pub seconds: f64,
    /// The peak resident size of the program, or of its largest child.
    pub megabytes: f64,
    /// Standard output and standard error.
    pub output: String,
}

impl Measured {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.output).unwrap_or_else(|_| panic!("expected JSON, but got:\n{}", self.output))
    }

    /// The number before `label` in the output, as in `198 states, stored`.
    pub fn number_before(&self, label: &str) -> Option<f64> {
        self.output.split_once(label)?.0.split_whitespace().next_back()?.parse().ok()
    }
}

/// Prints as two cells of a Markdown table.
impl std::fmt::Display for Measured {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{:.3} s | {:.0} MB", self.seconds, self.megabytes)
    }
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The arguments after `cargo bench --bench NAME --`.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}

pub fn tracelift<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracelift"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(args);
    command
}

pub fn shell(folder: &Path, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.current_dir(folder).args(["-ec", script]);
    command
}

#[expect(clippy::zombie_processes, reason = "`wait4` reaps it, and also gives its peak memory")]
pub fn measure(command: &mut Command) -> Measured {
    let mut log = tempfile::tempfile().expect("a temporary file");
    let handle = || log.try_clone().expect("a second handle");
    let start = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(handle()).stderr(handle()).spawn().expect("the program starts");
    // SAFETY: `rusage` is plain data, and nothing else waits for this child.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut 0, 0, &mut usage);
        usage
    };
    let (seconds, mut output) = (start.elapsed().as_secs_f64(), String::new());
    log.rewind().and_then(|()| log.read_to_string(&mut output)).expect("the output is text");
    Measured { seconds, megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6, output }
}

/// The run with the median time.
pub fn median(runs: usize, command: &mut Command) -> Measured {
    let mut all: Vec<Measured> = (0..runs).map(|_| measure(command)).collect();
    all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    all.swap_remove(runs / 2)
}
