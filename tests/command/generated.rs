//! The shape of the generated models, and the reductions that the checkers are given.

use crate::common::*;

const MODEL: &str = "fixtures/obgg/readers_writers.obgg";
const TARGETS: [&str; 3] = ["promela", "smv", "maria"];

fn translation(model: &str, target: &str) -> String {
    let output = text(["translate", model, "--to", target]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout
}

#[test]
fn each_target_keeps_the_components_and_collections() {
    let expected = [
        (MODEL, "promela", &["proctype Proc(byte self)", "chan Proc_inbox[4] = [1] of", "ltl never_both {"][..]),
        (MODEL, "smv", &["MODULE Proc(model, me)", "proc_3 : Proc(self, ", "LTLSPEC NAME mutual_exclusion"]),
        (MODEL, "maria", &["place Resource_Read: { self, p };"]),
        ("fixtures/orders", "promela", &["typedef delivery_row {"]),
        ("fixtures/orders", "smv", &["MODULE delivery(model"]),
        ("fixtures/orders", "maria", &["\nplace delivery delivery_row: {"]),
        ("fixtures/pnml/tools.pnml", "maria", &["typedef struct { } black_token;"]),
        ("fixtures/bpel/trade", "promela", &["active proctype trade()"]),
        ("fixtures/web/site_leaky.wag", "promela", &["proctype visitor()", "ltl home_needs_login {"]),
    ];
    for (model, target, parts) in expected {
        let translation = translation(model, target);
        parts.iter().for_each(|part| assert_has(&translation, part));
    }
}

#[test]
fn a_new_rule_changes_little_else() {
    let (folder, source) = (Folder::new(), std::fs::read_to_string(format!("{ROOT}/{MODEL}")).unwrap());
    let rule = "rule GiveUp on Read(p) when nw == 1 { send ReadDone() to p; } rule ReqRead";
    let models =
        [folder.write("old/m.obgg", &source), folder.write("new/m.obgg", replaced(&source, "rule ReqRead", rule))];
    for target in TARGETS {
        let [old, new] = models.each_ref().map(|model| translation(model, target));
        assert_eq!(old, translation(&models[0], target));
        let changed = old.lines().filter(|line| !new.lines().any(|it| it == *line)).collect::<Vec<_>>();
        assert!(changed.len() * 10 < old.lines().count(), "{target}: {changed:#?}");
    }
}

#[test]
fn six_of_the_ten_web_rules_need_no_ctl() {
    let own = json(["check", "fixtures/web/site_leaky.wag"]);
    for engine in ["spin", "maria"].into_iter().filter(|engine| has_engine(engine)) {
        let answer = json(["check", "fixtures/web/site_leaky.wag", "--engine", engine]);
        let decided = answer.verdicts().into_iter().filter(|it| it.1 != "unknown").collect::<Vec<_>>();
        assert_eq!(decided.len(), 6, "{engine}: {decided:?}");
        decided.iter().for_each(|&(name, verdict)| assert_eq!(verdict, own.verdict(name), "{engine}: {name}"));
    }
}

#[test]
fn spin_reduces_a_search_for_states_and_still_counts_them_all() {
    if !has_engine("spin") {
        return;
    }
    let (folder, all) = (Folder::new(), json(["explore", MODEL, "--engine", "spin"]).counts()[0].unwrap());
    assert_eq!(Some(all), json(["explore", MODEL]).counts()[0]);
    json(["check", MODEL, "--engine", "spin", "--only", "never_both,no_deadlock", "--keep", &folder.file("")])
        .assert_holds();
    let output = folder.read("spin/output.txt");
    let stored: u64 =
        output.lines().find_map(|line| line.trim().strip_suffix(" states, stored")?.parse().ok()).unwrap();
    assert!(stored * 3 < all * 2, "{stored} of {all}");
}

#[test]
fn a_step_that_repeats_alone_does_not_hide_the_others_from_spin() {
    let model = "entity Clock { message Tick(); message Tock(); rule A on Tick() { send Tock() to self; }
        rule B on Tock() { send Tick() to self; } }
        entity Bomb { attr gone: bool; message Go(); rule Off on Go() { gone = true; } }
        init { let c = new Clock(); let b = new Bomb(); send Tick() to c; send Go() to b; }
        invariant safe: !b.gone;";
    if has_engine("spin") {
        let folder = Folder::new();
        assert_eq!(json(["check", &folder.write("m.obgg", model), "--engine", "spin"]).violated(), ["safe"]);
    }
}

#[test]
fn a_bounded_search_finds_what_the_bdds_of_nusmv_do_not_finish() {
    if !has_engine("nusmv") {
        return;
    }
    let (programs, real) = (Folder::new(), which::which("NuSMV").unwrap());
    programs.program("NuSMV", &format!("grep -q go_bmc model.cmd || sleep 600\nexec '{}' \"$@\"", real.display()));
    let check = ["check", "fixtures/obgg/lost_reply.obgg", "--engine", "nusmv", "--timeout", "24", "--only"];
    let answer = Answer::of(command().args(check).arg("no_deadlock,answered").env("PATH", programs.first_on_path()));
    assert_eq!(answer.violated(), ["no_deadlock", "answered"]);
}

#[test]
fn the_page_of_each_checker_shows_a_real_translation() {
    let source = std::fs::read_to_string(format!("{ROOT}/fixtures/obgg/doors.obgg")).unwrap();
    for (checker, target) in ["spin", "nusmv", "maria"].into_iter().zip(TARGETS) {
        let page = std::fs::read_to_string(format!("{ROOT}/docs/checkers/{checker}.md")).unwrap();
        let translation = translation("fixtures/obgg/doors.obgg", target);
        let shown = page.split(&format!("```{target}\n")).nth(1).unwrap().split("```").next().unwrap();
        assert_has(&page, &source);
        shown.lines().for_each(|line| assert_has(&translation, line));
    }
}
