//! `check --swarm`.

use std::process::Command;

use crate::common::*;

/// Far too many states to store.
const RAFT: [&str; 8] = [
    "check",
    "fixtures/obgg/raft.obgg",
    "--set=N=5",
    "--set=T=3",
    "--set=BUG=1",
    "--only=election_safety",
    "--swarm",
    "2",
];

#[test]
fn a_swarm_finds_the_seeded_bug_in_little_memory() {
    let answer = Answer::of(command().args(RAFT).arg("--memory=100MB"));
    assert_eq!((answer.violated(), answer.code), (vec!["election_safety"], 1));
    assert!(answer.events("election_safety").len() < 30, "{:#?}", answer.events("election_safety"));
}

#[test]
fn a_swarm_refutes_ltl_and_never_says_holds() {
    let answer = json(["check", "fixtures/obgg/two_locks.obgg", "--swarm", "2", "--timeout", "2"]);
    assert_eq!(
        ["no_deadlock", "ends_properly", "never_doomed"].map(|name| answer.verdict(name)),
        ["violated", "violated", "unknown"]
    );
    assert!(answer.verdicts().iter().all(|it| it.1 != "holds"), "{:?}", answer.verdicts());
    assert_has(answer.result("deadlock_is_for_ever")["reason"].as_str().unwrap(), "proves nothing");
}

#[test]
fn its_searches_are_jobs_for_any_runner() {
    let folder = Folder::new();
    let with = |how: &str| {
        let mut command = command();
        command.args(RAFT).args(["--dir", &folder.file("results"), how]);
        command
    };
    let before = Answer::of(&mut with("--collect"));
    assert_eq!((before.verdict("election_safety"), before.code), ("unknown", 3));
    assert_has(&before.diagnostics("warning")[0], "searches without a result: 2");
    assert_eq!(folder.shell(&finish(&mut with("--print-jobs")).stdout).code, 0);
    assert_eq!(Answer::of(&mut with("--collect")).violated(), ["election_safety"]);
    assert_eq!(finish(&mut with("--print-jobs")).stdout, "");
}

#[test]
fn a_swarm_runs_on_slurm() {
    if has_program("slurmctld") {
        let (folder, mut cluster) = (Folder::new(), Command::new(format!("{ROOT}/.ci/with-slurm.sh")));
        cluster.current_dir(ROOT).arg(env!("CARGO_BIN_EXE_tracelift")).args(RAFT).args([
            "--slurm",
            "--dir",
            &folder.file("results"),
        ]);
        assert_eq!(Answer::of(&mut cluster).violated(), ["election_safety"]);
    }
}
