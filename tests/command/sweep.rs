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
    assert_eq!(folder.shell("rm the*/at_O=1,C=2.*.json").code, 0);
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

const COUNTER: &str = "param N = 1;
entity Counter { attr n: 0..9; rule Step when n < 2 { n += 1; } }
init { let c = new Counter(); }
invariant small: c.n < 3;";

#[test]
fn a_job_stores_nothing_for_a_model_that_has_changed() {
    let (folder, faulty) = (Folder::new(), replaced(COUNTER, "n < 2", "n < 4"));
    let sweep = ["sweep", &folder.write("m.obgg", &faulty), "--set=N=1..2", "--dir", &folder.file("results")];
    let jobs = finish(command().args(sweep).arg("--print-jobs")).stdout;
    folder.write("m.obgg", COUNTER);
    assert_has(&folder.shell(&jobs).stderr, "the model has changed");
    folder.write("m.obgg", &faulty);
    assert_eq!(text(sweep).code, 1);
}

#[test]
fn two_sweeps_can_share_a_folder() {
    let folder = Folder::new();
    let (model, results) = (folder.write("m.obgg", COUNTER), folder.file("results"));
    let sweep = |more: &[&str]| finish(command().args(["sweep", &model, "--set=N=1..2", "--dir", &results]).args(more));
    let jobs = sweep(&["--print-jobs"]).stdout + &sweep(&["--invariant=c.n < 1", "--print-jobs"]).stdout;
    assert_eq!(folder.shell(&jobs).code, 0);
    assert_eq!([sweep(&["--collect"]).code, sweep(&["--invariant=c.n < 1", "--collect"]).code], [0, 1]);
}

#[test]
fn a_grid_past_the_largest_array_is_submitted_in_several() {
    let folder = Folder::new();
    folder.program("scontrol", "echo 'MaxArraySize            = 2'");
    let run = r#"last=${4#--array=0-}; shift 4; [ "$last" -lt 2 ] || exit 1
        for task in $(seq 0 "$last"); do SLURM_ARRAY_TASK_ID=$task sh "$@"; done; echo 1"#;
    folder.program("sbatch", run);
    let sweep =
        ["sweep", &folder.write("m.obgg", COUNTER), "--set=N=1..5", "--slurm", "--dir", &folder.file("results")];
    assert_eq!(statuses(&Answer::of(command().args(sweep).env("PATH", folder.first_on_path()))), ["done"; 5]);
}

#[test]
fn the_ending_of_the_output_chooses_the_form() {
    let folder = Folder::new();
    for (name, start) in [("t.HTML", "<!DOCTYPE"), ("t.csv", "N,states"), ("t.txt", "N  states")] {
        text(["sweep", &folder.write("m.obgg", COUNTER), "--set=N=1", "-o", &folder.file(name)]);
        assert!(folder.read(name).starts_with(start), "{name}");
    }
}
