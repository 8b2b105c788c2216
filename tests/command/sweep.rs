use std::process::Command;

use crate::common::*;

const GRID: [&str; 6] = ["sweep", "fixtures/orders", "--set", "O=1..2", "--set", "C=1,2"];

fn sweep(more: &[&str]) -> Answer {
    Answer::of(command().args(GRID).args(more))
}

fn statuses(answer: &Answer) -> Vec<&str> {
    answer.list("rows").iter().map(|row| row["status"].as_str().unwrap()).collect()
}

#[test]
fn a_grid_gives_a_table_and_the_smallest_failure() {
    let answer = sweep(&["--only", "buyer_pays"]);
    assert_eq!((answer.code, &answer.json["smallest_failing"]), (1, &serde_json::json!({ "O": 1, "C": 2 })));
    assert_has(&finish(command().args(GRID).args(["--table", "csv"])).stdout, "\n2,1,427,");
}

#[test]
fn printed_jobs_run_anywhere_and_a_lost_one_is_shown_and_run_again() {
    let folder = Folder::new();
    let dir = folder.file("the results");
    let jobs = || finish(command().args(GRID).args(["--dir", &dir, "--print-jobs"])).stdout;
    assert_eq!(folder.shell(&jobs().lines().take(3).collect::<Vec<_>>().join("\n")).code, 0);
    assert_eq!(folder.shell("rm the*/at_O=1,C=2.json").code, 0);
    assert_eq!(statuses(&sweep(&["--dir", &dir, "--collect"])), ["done", "lost", "done", "pending"]);
    assert_eq!(jobs().lines().count(), 2);
    assert_eq!(sweep(&["--dir", &dir]).json, sweep(&[]).json);
}

#[test]
fn a_sweep_on_slurm_resumes_after_a_cancelled_job() {
    if !has_program("slurmctld") {
        return;
    }
    let folder = Folder::new();
    let script = r#"
        out=$1; shift
        "$@" --sbatch=--hold > "$out/first.json" &
        until array=$(squeue --noheader --format=%F | grep -m1 .); do sleep 0.2; done
        scancel "${array}_1"
        scontrol release "$array"
        wait
        "$@" > "$out/second.json""#;
    let mut cluster = Command::new(format!("{ROOT}/.ci/with-slurm.sh"));
    cluster
        .current_dir(ROOT)
        .args(["sh", "-c", script, "sh", &folder.file(""), env!("CARGO_BIN_EXE_tracelift")])
        .args(GRID);
    let output =
        finish(cluster.args(["--engine=builtin", "--format=json", "--slurm", "--dir", &folder.file("results")]));
    assert_eq!(output.code, 1, "{}", output.stderr);
    let table = |name| Answer { code: 1, json: serde_json::from_str(&folder.read(name)).unwrap() };
    assert_eq!(statuses(&table("first.json")), ["done", "lost", "done", "done"]);
    assert_eq!(table("second.json").json, sweep(&[]).json);
}
