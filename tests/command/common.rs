//! Runs the built command as a user would.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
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

    /// The properties that are violated; none is unknown.
    #[track_caller]
    pub fn violated(&self) -> Vec<&str> {
        let all = self.verdicts();
        assert!(!all.is_empty() && all.iter().all(|it| it.1 != "unknown"), "{:#}", self.json);
        all.into_iter().filter(|it| it.1 == "violated").map(|it| it.0).collect()
    }

    #[track_caller]
    pub fn assert_holds(&self) {
        assert_eq!((self.violated(), self.code), (vec![], 0));
    }

    /// The input was refused with an error at this line.
    #[track_caller]
    pub fn assert_refused(&self, line: usize, part: &str) {
        let errors = self.diagnostics("error");
        let found = errors.iter().any(|it| it.contains(&format!(":{line}: ")) && it.contains(part));
        assert!(found && self.code == 2, "exit {}, and no `{part}` at line {line}: {errors:#?}", self.code);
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

/// A number from the environment.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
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

    pub fn file(&self, name: &str) -> String {
        self.path().join(name).into_os_string().into_string().unwrap()
    }

    /// Gives the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.file(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.file(name)).unwrap()
    }

    /// A shell script that stands in for a program.
    pub fn program(&self, name: &str, script: &str) {
        let path = self.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `PATH` with this folder first.
    pub fn first_on_path(&self) -> String {
        format!("{}:{}", self.path().display(), std::env::var("PATH").unwrap())
    }

    pub fn shell(&self, script: &str) -> Output {
        finish(Command::new("sh").args(["-c", script]).current_dir(self.path()))
    }

    /// With a copy of a fixture's content.
    pub fn copy_of(fixture: &str) -> Self {
        let folder = Self::new();
        assert_eq!(folder.shell(&format!("cp -R '{ROOT}/fixtures/{fixture}/.' .")).code, 0);
        folder
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) -> String {
        self.write(name, replaced(&self.read(name), old, new))
    }
}

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn fixture(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/fixtures/{path}")).unwrap()
}

pub fn replaced(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "no `{old}` to replace");
    text.replace(old, new)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

/// Runs a subcommand on a model that is given as text.
pub fn on_text(task: &str, name: &str, model: &str, more: &[&str]) -> Answer {
    let folder = Folder::new();
    Answer::of(command().args([task, &folder.write(name, model)]).args(more))
}

/// The model has a counter-example with each formalism's own picture.
pub const ONE_OF_EACH: [&str; 7] = [
    "fixtures/obgg/readers_writers.obgg",
    "fixtures/bpel/loan/loan.bpel",
    "fixtures/web/site_leaky.wag",
    "fixtures/polis/client_server.polis",
    "fixtures/enterprise/lending",
    "fixtures/pnml/tools.pnml",
    "fixtures/bpmn/claim.bpmn",
];

/// Each engine gives the built-in engine's verdicts, where it can express the property.
#[track_caller]
pub fn assert_engines_agree(args: &[&str]) {
    let with = |engine| Answer::of(command().arg("check").args(args).args(["--engine", engine]));
    let ours = with("builtin");
    for engine in engines()[1..].iter().chain(&["symbolic"]) {
        let theirs = with(engine);
        for (name, verdict) in ours.verdicts() {
            let logic = if *engine == "symbolic" { "LTL" } else { "CTL" };
            let is_refused = theirs.result(name)["reason"].as_str().is_some_and(|reason| reason.contains(logic));
            assert!(theirs.verdict(name) == verdict || is_refused, "{engine} on {args:?}: {:#}", theirs.result(name));
        }
    }
}
