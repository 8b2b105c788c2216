//! Runs the built command as a user would.

#![allow(dead_code, reason = "each test crate uses its own part of this module")]

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Starts in the project's root, with the built-in engine as the default and no colour.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracelift"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env("TRACELIFT_ENGINE", "builtin").env("NO_COLOR", "1");
    command.env_remove("COLUMNS").env_remove("CLICOLOR_FORCE");
    command
}

pub fn finish(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn text<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Output {
    finish(command().args(args))
}

pub fn json<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Answer {
    Answer::of(command().args(args))
}

#[derive(Debug)]
pub struct Answer {
    pub code: i32,
    pub json: Value,
}

impl Answer {
    pub fn of(command: &mut Command) -> Self {
        let output = finish(command.args(["--format", "json"]));
        let json = serde_json::from_str(&output.stdout)
            .unwrap_or_else(|_| panic!("exit {} and no JSON:\n{}{}", output.code, output.stdout, output.stderr));
        Self { code: output.code, json }
    }

    pub fn list(&self, key: &str) -> &[Value] {
        self.json[key].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn result(&self, name: &str) -> &Value {
        let found = self.list("results").iter().find(|result| result["name"] == name);
        found.unwrap_or_else(|| panic!("no result `{name}` in {:#}", self.json))
    }

    pub fn verdict(&self, name: &str) -> &str {
        self.result(name)["verdict"].as_str().unwrap()
    }

    /// Each property's name with its verdict.
    pub fn verdicts(&self) -> Vec<(&str, &str)> {
        let results = self.list("results").iter();
        results.map(|result| (result["name"].as_str().unwrap(), result["verdict"].as_str().unwrap())).collect()
    }

    /// The events of a property's trace.
    pub fn events(&self, name: &str) -> Vec<&str> {
        let steps = self.result(name)["trace"]["steps"].as_array();
        let steps = steps.unwrap_or_else(|| panic!("no trace in {:#}", self.result(name)));
        steps.iter().map(|step| step["event"].as_str().unwrap()).collect()
    }

    /// Each diagnostic of a severity as `code:line: message (help)`.
    pub fn diagnostics(&self, severity: &str) -> Vec<String> {
        let word = |value: &Value| value.as_str().unwrap_or("").to_owned();
        let show = |it: &Value| {
            format!("{}:{}: {} ({})", word(&it["code"]), it["source"]["line"], word(&it["message"]), word(&it["help"]))
        };
        self.list("diagnostics").iter().filter(|it| it["severity"] == severity).map(show).collect()
    }

    /// States, transitions and deadlocks of a complete search.
    pub fn counts(&self) -> [Option<u64>; 3] {
        assert_eq!(self.json["complete"], true, "{:#}", self.json);
        ["states", "transitions", "deadlocks"].map(|key| self.json[key].as_u64())
    }
}

/// Whether a program is on `PATH`. If it is not, the test says that it skips; in CI it fails.
pub fn has_program(program: &str) -> bool {
    let found = which::which(program).is_ok();
    assert!(found || std::env::var_os("CI").is_none(), "CI needs `{program}`");
    if !found {
        eprintln!("skipped: `{program}` is not installed");
    }
    found
}

pub fn has_engine(engine: &str) -> bool {
    match engine {
        "spin" => has_program("spin") && has_program("gcc"),
        "nusmv" => has_program("NuSMV"),
        "maria" => has_program("maria") && has_program("lbt"),
        _ => true,
    }
}

/// Every engine that can be tested here.
pub fn engines() -> Vec<&'static str> {
    ["builtin", "spin", "nusmv", "maria"].into_iter().filter(|engine| has_engine(engine)).collect()
}

/// A temporary folder of input files.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Gives the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.into_os_string().into_string().unwrap()
    }
}

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}
