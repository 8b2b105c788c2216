//! What helps to understand a run: the parts of an invariant, shown values, and invariants along a run.

use serde_json::{Value, json as value};

use crate::common::*;

const COUNTERS: &str =
    "entity C { attr n: 0..2; attr top: 0..2; attr seen: set of 0..2; rule Up when n < top { n += 1; seen += {n}; } }
    init { let a = new C(top: 2); let b = new C(n: 1); let c = new C(n: 1); }";

fn conclusion(trace: &Value) -> Vec<&str> {
    trace["conclusion"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect()
}

#[test]
fn a_false_invariant_names_the_objects_and_gives_the_values_of_its_parts() {
    for (invariant, reasons) in [
        ("forall x: C: x.n == 0", vec!["It fails for x = b; x = c.", "`b.n` is 1."]),
        (
            "forall x: C: forall y: C: x == a -> x.n <= y.n",
            vec!["It fails for x = a, y = b; x = a, y = c.", "`a.n` is 2.", "`b.n` is 1."],
        ),
        ("(count x: C: x.n > 0) < 3", vec!["`(count x: C: x.n > 0)` is 3, from x = a; x = b; x = c."]),
        ("a.top == 2 && !(exists x: C: x.n == 2)", vec!["`(exists x: C: x.n == 2)` is true for x = a.", "`a.n` is 2."]),
        ("a.n + b.n < 3 || 0 in a.seen", vec!["`a.n` is 2.", "`b.n` is 1.", "`0 in a.seen` is false."]),
    ] {
        let answer = on_text("check", "m.obgg", COUNTERS, &["--invariant", invariant, "--engine", "builtin"]);
        let lines = conclusion(&answer.result("invariant_1")["trace"]);
        assert_eq!(lines.split(|line| line.starts_with("In this state")).nth(1).unwrap(), reasons, "{invariant}");
    }
}

#[test]
fn a_shown_expression_has_its_value_at_each_step() {
    let folder = Folder::new();
    let (model, saved) = (folder.write("m.obgg", COUNTERS), folder.file("bug.json"));
    let shown = ["--show", "2 / (2 - a.n)", "--show", "a.seen"];
    let run = |args: &[&str]| json([args, &shown].concat());
    let checked = run(&["check", &model, "--invariant", "a.n < 2", "--export", &format!("trace={saved}")]);
    let (replayed, simulated) = (run(&["replay", &model, "--trace", &saved]), run(&["simulate", &model]));
    for trace in
        [&checked.result("invariant_1")["trace"], &replayed.result("invariant_1")["trace"], &simulated.json["run"]]
    {
        assert_has(&trace["opening"].to_string(), "At the start, a.seen = {}");
        assert_eq!(trace["steps"][0]["values"], value!({"2 / (2 - a.n)": "2", "a.seen": "{1}"}));
        assert_eq!(trace["steps"][1]["values"], value!({"2 / (2 - a.n)": "undefined", "a.seen": "{1, 2}"}));
    }
    json(["simulate", &model, "--show", "a.m"]).assert_refused(1, "no attribute of `C` named `m`");
}

#[test]
fn every_formalism_shows_an_expression_and_refuses_a_set() {
    for (model, expression) in [
        ("fixtures/polis/pipeline.polis", "(\"last\", 2) in Sink"),
        ("fixtures/bpmn/claim.bpmn", "final"),
        ("fixtures/web/site_leaky.wag", "private"),
    ] {
        let answer = json(["simulate", model, "--seed", "1", "--steps", "3", "--show", expression]);
        assert!(answer.json["run"]["steps"][0]["values"][expression].is_string(), "{model}: {}", answer.json);
        for foreign in ["{1} == {1}", "true ? true : false", "true in a.b"] {
            assert_eq!(json(["check", model, "--invariant", foreign]).code, 2, "{model}: {foreign}");
        }
    }
}

#[test]
fn a_trace_keeps_its_formula_and_takes_further_invariants() {
    let folder = Folder::new();
    let (model, saved) = (folder.write("m.obgg", COUNTERS), folder.file("bug.json"));
    json(["check", &model, "--invariant", "a.n < 2", "--export", &format!("trace={saved}")]);
    let replay = |more: &[&str]| json([&["replay", &model, "--trace", &saved], more].concat());
    assert_eq!(replay(&[]).verdicts(), [("invariant_1", "violated")]);
    assert_eq!(replay(&["--invariant", "a.n < 2"]).verdicts(), [("invariant_1", "violated")]);
    let more = replay(&["--invariant", "a.n < 1", "--invariant", "b.n == 1"]);
    assert_eq!(more.result("invariant_3")["text"], "a.n < 2");
    assert_eq!([1, 2, 3].map(|at| more.verdict(&format!("invariant_{at}"))), ["violated", "unknown", "violated"]);
    assert_eq!(more.events("invariant_1").len(), 1);
}

#[test]
fn a_simulation_says_where_it_breaks_an_invariant() {
    let invariants = ["--invariant", "a.n < 1", "--invariant", "b.n == 0", "--invariant", "a.n / a.n == 1"];
    let answer = on_text("simulate", "m.obgg", COUNTERS, &invariants);
    let expected = [
        "Step 1 breaks the invariant `invariant_1`.",
        "`a.n` is 1.",
        "The invariant `invariant_2` is false at the start.",
        "`b.n` is 1.",
    ];
    assert_eq!((&conclusion(&answer.json["run"])[1..], answer.code), (&expected[..], 0));
}

#[test]
fn an_explanation_of_polis_speaks_of_spaces_and_tuples() {
    let formula = "AG ((AG (\"unvisited\")) in all Host)";
    let answer = json(["check", "fixtures/polis/travelling_agent.polis", "--ctl", formula, "--engine", "builtin"]);
    let lines = conclusion(&answer.result("ctl_1")["trace"]);
    assert_eq!(lines, ["After step 1, `(Host#1 exists)` is true.", "Here, `((\"unvisited\") in Host#1)` is false."]);
}
