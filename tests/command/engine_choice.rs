//! `--engine auto` and `--engine all`.

use crate::checker_failures::{assert_child_is_gone, hanging_stand_ins, stand_ins};
use crate::common::*;

const MODEL: &str = "fixtures/obgg/readers_writers.obgg";

/// The mailbox outgrows its bound, so no engine can decide `no_deadlock`. An unknown stops nothing, so the checkers
/// run to their end however slow the machine is.
const FLOOD: &str = "
entity Source {
  attr started: bool;
  message Tick();
  rule Double on Tick() { started = true; send Tick() to self; send Tick() to self; }
}
init { let source = new Source(); send Tick() to source; }
invariant never_starts: !source.started;
ctl stays_idle: AG !source.started;
";

/// 2^40 states, which only a symbolic engine can cover.
const LAMPS: &str = "
entity Lamp {
  attr lit: bool;
  message Tick();
  rule Toggle on Tick() { lit = !lit; send Tick() to self; }
}
init { for i in 1..40 { let lamp[i] = new Lamp(); send Tick() to lamp[i]; } }
ctl can_light: AG EF lamp[1].lit;
";

fn auto_on(model: &str, programs: &Folder, more: &[&str]) -> Answer {
    let path = programs.write("model.obgg", model);
    Answer::of(command().args(["check", &path, "--engine", "auto"]).args(more).env("PATH", programs.first_on_path()))
}

#[test]
fn auto_stops_checkers_that_never_answer_and_leaves_nothing_behind() {
    let (scratch, notes) = (Folder::new(), Folder::new());
    let programs = hanging_stand_ins(&notes);
    let mut check = command();
    check
        .args(["check", MODEL, "--engine", "auto"])
        .env("PATH", programs.first_on_path())
        .env("TMPDIR", scratch.path());
    assert_eq!(Answer::of(&mut check).json, json(["check", MODEL, "--engine", "builtin"]).json);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    assert_child_is_gone(&notes);
}

#[test]
fn auto_names_the_checker_that_decided_and_else_the_built_in_engine() {
    if has_engine("spin") && has_engine("nusmv") {
        let answer = auto_on(FLOOD, &Folder::new(), &[]);
        let outcome = |name| (answer.verdict(name), answer.result(name)["engine"].as_str().unwrap());
        assert_eq!(outcome("never_starts"), ("violated", "spin"));
        assert_eq!(outcome("stays_idle"), ("violated", "nusmv"));
        assert_eq!(outcome("no_deadlock"), ("unknown", "builtin"));
        assert_eq!(answer.events("never_starts").len(), 1);
    }
}

#[test]
fn auto_stops_the_built_in_engine_once_another_has_decided() {
    if has_engine("nusmv") {
        let answer = auto_on(LAMPS, &Folder::new(), &["--only", "can_light"]);
        answer.assert_holds();
        assert_ne!(answer.result("can_light")["engine"], "builtin");
    }
}

#[test]
fn auto_brings_in_the_symbolic_engine_when_the_search_grows() {
    let programs = stand_ins("exit 1");
    let answer = auto_on(LAMPS, &programs, &["--only", "can_light"]);
    answer.assert_holds();
    assert_eq!(answer.result("can_light")["engine"], "symbolic");
    assert_eq!(answer.result("can_light")["method"], "decision-diagrams");
    let counts = json(["explore", &programs.file("model.obgg"), "--engine", "auto"]);
    assert_eq!(
        (counts.counts(), &counts.json["engine"]),
        ([Some(1 << 40), Some(40 << 40), Some(0)], &"symbolic".into())
    );
}

#[test]
fn auto_warns_of_a_checker_that_crashes() {
    let answer = auto_on(FLOOD, &stand_ins("kill -SEGV $$"), &[]);
    assert_eq!((answer.verdict("never_starts"), answer.code), ("violated", 1));
    assert_eq!(answer.result("never_starts")["engine"], "builtin");
    assert_has(&answer.diagnostics("warning").join("\n"), "the built-in engine took over from spin");
}

#[test]
fn auto_and_all_fail_when_a_checker_disagrees() {
    if has_engine("nusmv") {
        // This NuSMV calls every CTL formula true.
        let (programs, real) = (Folder::new(), which::which("NuSMV").unwrap());
        let lie = r#""$0".real "$@" | sed -E '/^-- specification/s/is false$/is true/'"#;
        std::os::unix::fs::symlink(real, programs.file("NuSMV.real")).unwrap();
        programs.program("NuSMV", lie);
        let path = programs.write("model.obgg", FLOOD);
        for engine in ["auto", "all"] {
            let check = ["check", &path, "--engine", engine, "--only", "stays_idle,no_deadlock"];
            let answer = Answer::of(command().args(check).env("PATH", programs.first_on_path()));
            assert_eq!((answer.verdict("stays_idle"), answer.code), ("unknown", 4), "{engine}");
            assert_has(answer.result("stays_idle")["reason"].as_str().unwrap(), "the engines disagree");
        }
    }
}

#[test]
fn all_says_beside_each_verdict_who_decided_it() {
    let check = ["check", MODEL, "--engine", "all", "--only", "never_both,can_always_write"];
    let (answer, mut engines) = (json(check), engines());
    engines.insert(1, "symbolic");
    let for_ctl: Vec<&str> =
        engines.iter().copied().filter(|engine| ["builtin", "symbolic", "nusmv"].contains(engine)).collect();
    assert_eq!(answer.result("never_both")["engine"], "all");
    assert_eq!(answer.result("never_both")["decided_by"], serde_json::json!(engines));
    assert_eq!(answer.result("can_always_write")["decided_by"], serde_json::json!(for_ctl));
    assert_has(&text(check).stdout, &format!("can_always_write  {} ", for_ctl.join("+")));
}
