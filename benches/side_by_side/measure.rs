//! Times whole programs, side by side.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Measured {
    pub code: i32,
    pub seconds: f64,
    /// The peak resident size of the program, or of its largest child.
    pub megabytes: f64,
    /// Standard output and standard error.
    pub output: String,
}

impl Measured {
    /// As tracelift, `pan`, MARIA or a baseline prints it.
    fn states(&self) -> Option<String> {
        // A long search prints its progress before the answer.
        match serde_json::from_str::<serde_json::Value>(&self.output[self.output.find('{').unwrap_or(0)..]) {
            Ok(answer) => answer["states_exact"].as_str().map(str::to_owned),
            Err(_) => [" states, ", " states ("]
                .iter()
                .find_map(|label| self.output.split_once(label)?.0.split_whitespace().next_back().map(str::to_owned)),
        }
    }

    pub fn row(&self, case: &str, program: &str) {
        let states = self.states().unwrap_or_default();
        println!("| {case} | {program} | {:.3} s | {:.0} MB | {states} |", self.seconds, self.megabytes);
    }
}

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// `words` are split at spaces.
pub fn tracelift(words: &str, model: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracelift"));
    command.current_dir(ROOT).args(words.split_whitespace()).args([model, "--format=json"]);
    command
}

/// Measures tracelift, and makes sure that it came to an answer.
pub fn ours(runs: usize, words: &str, model: &str) -> Measured {
    let measured = median(runs, &mut tracelift(words, model));
    assert!(matches!(measured.code, 0 | 1), "tracelift {words} {model}:\n{}", measured.output);
    measured
}

/// Runs a step that is not timed.
pub fn prepare(folder: &Path, script: &str) {
    let done = measure(&mut shell(folder, script));
    assert!(done.code == 0, "{script}:\n{}", done.output);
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
    let mut status = 0;
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    let (seconds, mut output) = (start.elapsed().as_secs_f64(), String::new());
    log.rewind().and_then(|()| log.read_to_string(&mut output)).expect("the output is text");
    let code = if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { -1 };
    Measured { code, seconds, megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6, output }
}

/// The run with the median time.
pub fn median(runs: usize, command: &mut Command) -> Measured {
    middle((0..runs).map(|_| measure(command)).collect())
}

/// The same for programs that take turns, so that a change in the machine's speed meets them all.
pub fn in_turns(rounds: usize, commands: &mut [Command]) -> Vec<Measured> {
    let mut runs: Vec<Vec<Measured>> = commands.iter().map(|_| Vec::new()).collect();
    for _ in 0..rounds {
        commands.iter_mut().zip(&mut runs).for_each(|(command, runs)| runs.push(measure(command)));
    }
    runs.into_iter().map(middle).collect()
}

fn middle(mut runs: Vec<Measured>) -> Measured {
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    runs.swap_remove(runs.len() / 2)
}
