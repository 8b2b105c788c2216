use std::io::Write;
use std::process::Stdio;

use crate::common::*;

#[test]
fn a_saved_trace_tells_whether_the_bug_is_still_there() {
    for model in ONE_OF_EACH {
        let folder = Folder::new();
        let trace = folder.file("bug.json");
        assert_eq!(text(["check", model, "--export", &format!("trace={trace}")]).code, 1);
        assert_eq!(text(["replay", model, "--trace", &trace]).code, 1, "{model}");
    }
}

#[test]
fn a_trace_of_version_1_opens_and_names_the_step_that_a_fix_removed() {
    let replay = |model: &str| text(["replay", model, "--trace", "fixtures/traces/version_1.json"]);
    assert_eq!(replay("fixtures/obgg/two_phase_commit_broken.obgg").code, 1);
    let fixed = replay("fixtures/obgg/two_phase_commit.obgg");
    assert_has(&fixed.stdout, "step 5");
    assert_ne!(fixed.code, 1);
}

#[test]
fn a_trace_of_a_later_version_is_refused() {
    let folder = Folder::new();
    let trace =
        folder.write("t.json", replaced(&fixture("traces/version_1.json"), "\"version\": 1", "\"version\": 99"));
    json(["replay", "fixtures/obgg/two_phase_commit.obgg", "--trace", &trace]).assert_refused(1, "version 99");
}

#[test]
fn a_seed_fixes_a_simulation() {
    let run = |seed| text(["simulate", "fixtures/obgg/readers_writers.obgg", "--seed", seed, "--steps", "30"]).stdout;
    assert_eq!(run("7"), run("7"));
    assert_ne!(run("7"), run("8"));
}

#[test]
fn an_interactive_run_can_be_undone_and_saved() {
    let folder = Folder::new();
    let mut simulate = command();
    simulate
        .args(["simulate", "fixtures/pnml/tools.pnml", "-i"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = simulate.spawn().unwrap();
    write!(child.stdin.take().unwrap(), "1\nu\n2\nnonsense\ns {}\nq\n", folder.file("run.json")).unwrap();
    assert!(child.wait().unwrap().success());
    let saved = folder.read("run.json");
    assert!(saved.contains("b_takes_right") && !saved.contains("a_takes_left"), "{saved}");
}
