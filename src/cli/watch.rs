//! `check --watch`: runs again whenever an input changes.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tracelift::{Error, Status};

use super::arguments::Check;
use super::commands::check;
use super::console::{Console, remark};

const PAUSE: Duration = Duration::from_millis(200);

/// Each file that is read, and each that would be read if it were there, with its time and size.
fn stamps(files: &[PathBuf], arguments: &Check) -> Vec<(PathBuf, Option<(SystemTime, u64)>)> {
    let inputs = arguments.source.inputs.iter();
    let beside = inputs.clone().flat_map(|input| {
        [input.with_extension("props"), input.with_extension("PROPS"), input.with_file_name("tracelift.toml")]
    });
    let inside = inputs
        .flat_map(|input| walkdir::WalkDir::new(input).sort_by_file_name())
        .flatten()
        .map(|entry| entry.into_path());
    let is_output = |path: &Path| {
        arguments.shown.written.paths().any(|output| same_file::is_same_file(output, path).unwrap_or(false))
    };
    let stamp = |path: &Path| path.metadata().ok().and_then(|it| Some((it.modified().ok()?, it.len())));
    let watched = files.iter().cloned().chain(beside).chain(inside).filter(|path| !path.is_dir() && !is_output(path));
    watched.map(|path| (path.clone(), stamp(&path))).collect()
}

pub fn run(arguments: &Check, console: &Console) -> Result<Status, Error> {
    while !console.was_interrupted() {
        let mut files = tracelift::inspect(&arguments.source.input()).files;
        files.extend(arguments.source.named_files().cloned());
        let before = stamps(&files, arguments);
        if let Err(error) = check(arguments, console, false) {
            console.show(&error, &error.diagnostics, |_| String::new())?;
        }
        remark("watching for changes; Ctrl-C ends\n");
        while stamps(&files, arguments) == before && !console.was_interrupted() && !console.is_closed() {
            std::thread::sleep(PAUSE);
        }
        if console.is_closed() {
            break;
        }
        // An editor may save in several steps.
        std::thread::sleep(PAUSE);
    }
    Ok(Status::Success)
}
