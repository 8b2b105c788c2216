//! Folders of models, baselines, and SARIF for code scanning.

use std::process::Command;

use serde_json::Value;

use crate::common::*;

fn counter(stop: u32) -> String {
    format!(
        "entity Counter {{ attr n: 0..9; rule Step when n < {stop} {{ n += 1; }} }}\ninit {{ let c = new Counter(); }}\ninvariant small: c.n < 3;\n"
    )
}

fn check_in(folder: &Folder, more: &[&str]) -> Answer {
    Answer::of(command().current_dir(folder.path()).arg("check").args(more))
}

fn models(answer: &Answer) -> Vec<String> {
    let results = answer.list("results").iter();
    let mut names: Vec<String> = results.map(|result| result["model"].as_str().unwrap().to_owned()).collect();
    names.dedup();
    names
}

#[test]
fn a_folder_gets_one_verdict_for_models_of_every_kind() {
    let folder = Folder::copy_of("bpel/trade");
    folder.write("good.obgg", counter(2));
    folder.write("good.props", "reachable counts: c.n == 2;");
    folder.write(".hidden/bad.obgg", counter(4));
    folder.write("index.html", "<a href='missing.html'>no site</a>");
    folder.write("more/claim.bpmn", fixture("bpmn/claim.bpmn"));
    let answer = check_in(&folder, &[".", "--report", "all.html"]);
    let checked = models(&answer);
    assert!(
        matches!(&checked[..], [bpel, bpmn, good] if bpel.ends_with("(bpel)") && bpmn.ends_with("(bpmn)") && good == "good.obgg"),
        "{checked:?}"
    );
    assert_eq!((answer.result("counts")["model"].as_str(), answer.code), (Some("good.obgg"), 1));
    assert_has(&folder.read("all.html"), "in 3 models");
    check_in(&folder, &[".", "--only", "small"]).assert_holds();
    assert_has(&check_in(&folder, &[".", "--set", "NOBODY=1"]).diagnostics("error")[0], "no parameter named `NOBODY`");
    assert_has(&check_in(&folder, &[".", "--ltl", "[] true"]).diagnostics("error")[0], "a formula is about one");
}

#[test]
fn a_model_that_cannot_be_read_fails_the_folder_and_the_others_are_checked() {
    let folder = Folder::new();
    folder.write("bad.obgg", counter(4));
    folder.write("broken.obgg", "entity {");
    let answer = check_in(&folder, &["."]);
    answer.assert_refused(1, "");
    assert_eq!((models(&answer), answer.violated()), (vec!["bad.obgg".to_owned()], vec!["small"]));
}

/// Checks a folder with a `locked` one in it, and gives the answer with the number of warnings about that.
fn check_with_locked(folder: &Folder, locked: &str) -> (Answer, usize) {
    assert_eq!(folder.shell(&format!("mkdir -m 0 {locked}")).code, 0);
    // Root can list any folder, unless it gives up these rights.
    let is_root = std::fs::read_dir(folder.file(locked)).is_ok();
    let mut check = Command::new(if is_root { "setpriv" } else { "env" });
    check.args(is_root.then_some("--bounding-set=-dac_override,-dac_read_search"));
    check.current_dir(folder.path()).arg(command().get_program()).args(["check", ".", "--engine", "builtin"]);
    let (answer, text) = (Answer::of(&mut check), format!("{locked}` is left out: Permission denied"));
    let warnings = answer.diagnostics("warning").iter().filter(|warning| warning.contains(&text)).count();
    (answer, warnings)
}

#[test]
fn a_link_to_no_model_and_a_folder_that_cannot_be_listed_are_named() {
    let folder = Folder::new();
    folder.write("good.obgg", counter(2));
    assert_eq!(folder.shell("ln -s nowhere gone.obgg").code, 0);
    let (answer, warnings) = check_with_locked(&folder, "locked");
    assert_eq!((models(&answer), answer.code, warnings), (vec!["good.obgg".to_owned()], 2, 1));
    assert_has(&answer.diagnostics("error")[0], "gone.obgg");
}

#[test]
fn a_folder_that_cannot_be_listed_in_the_only_model_is_named_once() {
    let folder = Folder::new();
    assert_eq!(folder.shell(&format!("cp -R '{ROOT}/fixtures/orders' app")).code, 0);
    assert_eq!(check_with_locked(&folder, "app/locked").1, 1);
}

#[test]
fn a_configured_application_stays_one_model_and_names_what_else_is_there() {
    let folder = Folder::copy_of("orders");
    folder.write("notes/bad.obgg", counter(4));
    let answer = check_in(&folder, &["."]);
    assert_eq!(answer.verdicts(), json(["check", "fixtures/orders"]).verdicts());
    assert_has(&answer.diagnostics("warning").join("\n"), "not checked: notes/bad.obgg");
}

#[test]
fn a_baseline_accepts_a_finding_whose_line_has_moved_and_no_other() {
    let folder = Folder::copy_of("enterprise/tickets");
    assert_eq!(check_in(&folder, &[".", "--export", "baseline=accepted.toml"]).code, 1);
    let gate = || check_in(&folder, &[".", "--baseline", "accepted.toml"]);
    gate().assert_refused(1, "without a reason");
    folder.edit("accepted.toml", "reason = \"\"", "reason = \"known\"");
    let java = gate().list("findings")[0]["source"]["file"].as_str().unwrap().to_owned();
    folder.write(&java, format!("\n\n{}", folder.read(&java)));
    let answer = gate();
    assert_eq!((answer.code, &answer.list("findings")[0]["accepted"]), (0, &"known".into()));
    assert!(answer.diagnostics("warning").iter().all(|it| !it.contains("stale")));
    folder.edit("accepted.toml", "code = \"", "code = \"other ");
    let answer = gate();
    assert_eq!(answer.code, 1);
    assert_has(&answer.diagnostics("warning").join("\n"), "stale-baseline:1");
}

#[test]
fn a_baseline_of_a_folder_lets_only_new_violations_fail() {
    let folder = Folder::new();
    folder.write("old.obgg", counter(4));
    folder.write("new.obgg", counter(2));
    folder.write("accepted.toml", "[[accepted]]\nfile = 'old.obgg'\nproperty = 'small'\nreason = 'a demo'\n");
    let codes = || [".", "old.obgg"].map(|input| check_in(&folder, &[input, "--baseline", "accepted.toml"]).code);
    assert_eq!(codes(), [0, 0]);
    folder.write("new.obgg", counter(4));
    assert_eq!(codes(), [1, 0]);
}

#[test]
fn code_scanning_has_only_findings_at_paths_in_the_repository_with_lasting_fingerprints() {
    let folder = Folder::new();
    folder.write(".git/HEAD", "");
    let alerts = |text: &str| {
        let (model, export) =
            (folder.write("models/m.obgg", text), format!("code-scanning={}", folder.file("out.sarif")));
        self::text(["check", &model, "--invariant", "c.n > 0", "--export", &export]);
        let log: Value = serde_json::from_str(&folder.read("out.sarif")).unwrap();
        let alert = |it: &Value| {
            let uri = &it["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
            [&it["ruleId"], uri, &it["partialFingerprints"]["primaryLocationLineHash"]]
                .map(|it| it.as_str().unwrap().to_owned())
        };
        log["runs"][0]["results"].as_array().unwrap().iter().map(alert).collect::<Vec<_>>()
    };
    let first = alerts(&counter(4));
    assert_eq!(
        first.iter().map(|it| [&*it[0], &*it[1]]).collect::<Vec<_>>(),
        [["small", "models/m.obgg"], ["c.n > 0", "models/m.obgg"]]
    );
    assert_ne!(first[0][2], first[1][2]);
    assert_eq!(alerts(&format!("\n\n{}", counter(5))), first);
}

#[test]
fn the_verdicts_outlive_a_report_that_cannot_be_written() {
    let folder = Folder::new();
    folder.write("taken.html/file", "");
    let output = text(["check", &folder.write("m.obgg", counter(4)), "--report", &folder.file("taken.html")]);
    assert_eq!(output.code, 2);
    assert_has(&output.stdout, "violated");
    assert_has(&output.stderr, "cannot write");
}

#[test]
fn properties_beside_a_model_are_read_in_any_letter_case() {
    let folder = Folder::new();
    folder.write("M.PROPS", "invariant never_counts: c.n == 0;");
    assert_eq!(json(["check", &folder.write("M.OBGG", counter(2))]).violated(), ["never_counts"]);
}

#[test]
fn the_limits_hold_while_a_model_is_read_and_a_run_is_replayed() {
    let folder = Folder::new();
    assert_eq!(folder.shell("mkfifo never.obgg").code, 0);
    let waiting = check_in(&folder, &["never.obgg", "--timeout", "0.2"]);
    assert_eq!(waiting.code, 3);
    assert_has(&waiting.diagnostics("error")[0], "reached while the model was read");
    folder.write("long.obgg", replaced(&counter(30_000), "0..9", "0..30000").replace("c.n < 3;", "c.n < 30000;"));
    let long = check_in(&folder, &["long.obgg", "--only", "small", "--memory", "20MB"]);
    assert_has(long.result("small")["reason"].as_str().unwrap(), "a run of 30000 steps");
}

#[test]
fn fairness_is_listed_as_assumed_and_claimed_only_for_ltl() {
    assert_has(&text(["check", "fixtures/obgg/alternating_bit.obgg"]).stdout, "strong fairness, for LTL only");
    let unfair = text(["check", "fixtures/obgg/workers.obgg", "--only", "must_close_without_fairness"]).stdout;
    assert!(unfair.contains("for ever") && !unfair.contains("is fair"), "{unfair}");
}

#[test]
fn many_properties_get_a_summary_and_then_the_failures() {
    let many: String = (0..40).map(|at| format!("invariant p{at}: c.n != {};\n", 43 - at)).collect();
    let folder = Folder::new();
    let output = text(["check", &folder.write("m.obgg", counter(4) + &many)]).stdout;
    let lines: Vec<&str> = output.lines().skip(1).take(4).collect();
    assert!(lines[0].starts_with("2 violated") && lines[2].contains("p39") && lines[3].contains("more"), "{output}");
}

#[test]
fn a_place_in_the_report_says_what_goes_wrong_there() {
    let folder = Folder::copy_of("bpmn/shipping");
    check_in(&folder, &[".", "--report", "all.html"]);
    assert_has(&folder.read("all.html"), "shipment.bpmn:7: No flow after the exclusive gateway");
}
