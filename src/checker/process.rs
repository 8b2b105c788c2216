//! Runs a checker's programs in a folder of their own, within the budget, and leaves nothing behind.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use itertools::Itertools;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate};
use tempfile::TempDir;

use super::names::comment;
use super::platform::ProcessGroup;
use crate::answer::{Budget, PendingCleanup, Undecided};

const OUTPUT: &str = "output.log";

/// A temporary folder, which is removed when this is dropped.
pub struct Workspace<'a> {
    folder: TempDir,
    /// Where `--keep` wants a copy of each file that we write and of each program's output.
    kept: Option<PathBuf>,
    budget: &'a Budget,
    /// Comes last, so that it is dropped after the folder is removed.
    _cleanup: PendingCleanup<'a>,
}

/// A program that ran to its end, or crashed.
pub struct Finished {
    pub status: ExitStatus,
    /// Standard output and standard error, in the order in which they were written.
    pub text: String,
}

impl Finished {
    /// For output that is not understood: how the program ended, and its last lines.
    pub fn failure(&self, program: &str) -> Undecided {
        let lines = self.text.lines().map(str::trim).filter(|line| !line.is_empty());
        let last = lines.tail(4).map(|line| &line[..line.floor_char_boundary(200)]).join(" | ");
        Undecided::Failed(format!(
            "`{program}` gave no answer that we understand ({}): {last}; `--keep DIR` saves its files and output",
            self.status
        ))
    }
}

impl<'a> Workspace<'a> {
    /// With `--keep`, the copies go to the first free one of the folders `name`, `name-2`, ... there.
    pub fn new(name: &str, budget: &'a Budget) -> Result<Self, Undecided> {
        let _cleanup = budget.cancellation.pending_cleanup();
        // Once we are stopped, the process may exit without waiting for this thread, and a new folder would stay.
        budget.with_overtime().proceed()?;
        let folder = tempfile::Builder::new().prefix("tracelift-").tempdir();
        let folder = folder.map_err(|error| cannot("make a temporary folder", &error))?;
        let kept = budget.keep.as_deref().map(|keep| new_folder(keep, name)).transpose();
        Ok(Self { folder, kept: kept.map_err(|error| cannot("make a folder for `--keep`", &error))?, budget, _cleanup })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<(), Undecided> {
        let mut folders = self.kept.as_deref().into_iter().chain([self.folder.path()]);
        folders
            .try_for_each(|folder| std::fs::write(folder.join(name), text))
            .map_err(|error| cannot(&format!("write `{name}`"), &error))
    }

    /// Runs a program from `PATH`, or `./name` from the folder. Fails if time or memory runs out, or on Ctrl-C.
    pub fn run(&self, program: &str, args: &[impl AsRef<OsStr>]) -> Result<Finished, Undecided> {
        self.run_within(self.budget, program, args)
    }

    /// The same, but gives up without failing if the program is still running after `patience`.
    pub fn run_for(
        &self,
        patience: Option<Duration>,
        program: &str,
        args: &[impl AsRef<OsStr>],
    ) -> Result<Option<Finished>, Undecided> {
        let budget = patience.map_or_else(|| self.budget.clone(), |patience| self.budget.at_most(patience));
        match self.run_within(&budget, program, args) {
            Err(Undecided::Limit(..)) if budget.proceed().is_err() => self.budget.proceed().map(|()| None),
            result => result.map(Some),
        }
    }

    /// The same, with a few more seconds if time is up, for reading out what a search has found by then.
    pub fn run_overtime(&self, program: &str, args: &[impl AsRef<OsStr>]) -> Result<Finished, Undecided> {
        self.run_within(&self.budget.with_overtime(), program, args)
    }

    fn run_within(&self, budget: &Budget, program: &str, args: &[impl AsRef<OsStr>]) -> Result<Finished, Undecided> {
        budget.proceed()?;
        let failed = |error: io::Error| cannot(&format!("run `{program}`"), &error);
        let output = self.path(OUTPUT);
        let status = Self::watch(self.spawn(program, args, &output).map_err(failed)?, budget);
        let text = String::from_utf8_lossy(&std::fs::read(output).map_err(failed)?).into_owned();
        if let Some(kept) = &self.kept {
            let words = args.iter().map(|arg| shell_word(&arg.as_ref().to_string_lossy())).join(" ");
            let log = File::options().create(true).append(true).open(kept.join("output.txt"));
            log.and_then(|mut log| writeln!(log, "$ {program} {words}\n{text}")).map_err(failed)?;
        }
        Ok(Finished { status: status?, text })
    }

    /// What the last program had printed when it was stopped.
    pub fn output_so_far(&self) -> String {
        std::fs::read_to_string(self.path(OUTPUT)).unwrap_or_default()
    }

    fn spawn(&self, program: &str, args: &[impl AsRef<OsStr>], output: &Path) -> io::Result<ProcessGroup> {
        let path = which::which_in(program, std::env::var_os("PATH"), self.folder.path()).map_err(io::Error::other)?;
        let (mut command, output) = (Command::new(path), File::create(output)?);
        command.args(args).current_dir(self.folder.path()).env("TMPDIR", self.folder.path()).env("LC_ALL", "C");
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        ProcessGroup::spawn(&mut command)
    }

    /// Waits for the program within the budget, and then kills what is left of its group.
    fn watch(mut child: ProcessGroup, budget: &Budget) -> Result<ExitStatus, Undecided> {
        let (started, pid) = (Instant::now(), Pid::from_u32(child.id()));
        let mut processes =
            sysinfo::System::new().map_err(|error| cannot("watch a checker's memory", &io::Error::other(error)))?;
        loop {
            // Most runs are over in milliseconds, so the pauses grow with the time spent.
            let pause = (started.elapsed() / 10).clamp(Duration::from_micros(500), Duration::from_millis(25));
            std::thread::sleep(pause);
            if let Some(status) = child.try_wait().map_err(|error| cannot("wait for a checker", &error))? {
                return Ok(status);
            }
            budget.proceed()?;
            if pause >= Duration::from_millis(5) {
                let memory = ProcessRefreshKind::nothing().with_memory();
                processes.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, memory);
                if processes.process(pid).is_some_and(|process| process.memory() > budget.memory) {
                    return Err(budget.out_of_memory());
                }
            }
        }
    }
}

fn new_folder(parent: &Path, name: &str) -> io::Result<PathBuf> {
    std::fs::create_dir_all(parent)?;
    let mut folder = parent.join(name);
    for number in 2.. {
        match std::fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                folder = parent.join(format!("{name}-{number}"));
            }
            made => return made.map(|()| folder),
        }
    }
    Ok(folder)
}

fn cannot(what: &str, error: &io::Error) -> Undecided {
    Undecided::Failed(format!("cannot {what}: {error}"))
}

/// A word as a shell must be given it.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=+,:".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// How the commands in a file's own header name it: `fallback` if a comment cannot hold its name.
pub fn file_argument(name: &str, fallback: &str) -> String {
    let word = shell_word(&if name.starts_with('-') { format!("./{name}") } else { name.to_owned() });
    if comment(&word) == word { word } else { fallback.to_owned() }
}

/// Where a program is, and the first line that it prints for these arguments which has `marker` in it.
pub fn describe_program(program: &str, args: &[&str], marker: &str) -> Result<String, String> {
    let path = which::which(program).map_err(|_| format!("`{program}` is not on PATH"))?;
    let budget = Budget::for_seconds(10);
    let finished = Workspace::new(program, &budget).and_then(|workspace| workspace.run(program, args));
    let text = finished.map(|finished| finished.text).unwrap_or_default();
    match text.lines().find(|line| line.contains(marker)) {
        Some(line) => Ok(format!("{} ({})", path.display(), line.trim_matches(['*', ' ']))),
        None => Err(format!("`{}` does not tell its version", path.display())),
    }
}
