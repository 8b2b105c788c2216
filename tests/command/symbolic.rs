//! `--engine symbolic`.

use crate::common::*;

const READERS_WRITERS: &str = "fixtures/obgg/readers_writers.obgg";

/// Rings of three places with a token in each, and a last transition that needs all the tokens at their third place.
fn rings(count: usize) -> String {
    let arc = |from: &str, to: &str| format!(r#"<arc id="{from}-{to}" source="{from}" target="{to}"/>"#);
    let ring = |ring: usize| {
        let step = |at: usize| {
            let (place, name) = (format!("p{ring}_{at}"), format!("t{ring}_{at}"));
            let marking = format!("<initialMarking><text>{}</text></initialMarking>", u8::from(at == 0));
            let arcs = arc(&place, &name) + &arc(&name, &format!("p{ring}_{}", (at + 1) % 3));
            format!(r#"<place id="{place}">{marking}</place><transition id="{name}"/>{arcs}"#)
        };
        (0..3).map(step).collect::<String>() + &arc(&format!("p{ring}_2"), "stop")
    };
    let nodes: String = (0..count).map(ring).collect();
    let kind = "http://www.pnml.org/version-2009/grammar/ptnet";
    format!(r#"<pnml><net id="rings" type="{kind}"><page id="page"><transition id="stop"/>{nodes}</page></net></pnml>"#)
}

#[test]
fn counts_are_exact_past_64_bits() {
    let large = ["--set", "READERS=20", "--set", "WRITERS=20", "--set", "BUFFER=40", "--engine", "symbolic"];
    let answer = Answer::of(command().args(["explore", READERS_WRITERS]).args(large));
    let states = 4u128.pow(20) * 3u128.pow(20) + 20 * 3u128.pow(39);
    assert_eq!((answer.counts(), &answer.json["states_exact"]), ([None, None, Some(0)], &states.to_string().into()));
    assert_has(
        &finish(command().args(["explore", READERS_WRITERS]).args(large)).stdout,
        &format!("{states} (about 10^21)"),
    );
}

#[test]
fn each_formalism_gets_the_counts_and_verdicts_of_the_explicit_search() {
    for model in ONE_OF_EACH {
        let with = |task, engine| json([task, model, "--engine", engine]);
        assert_eq!(with("explore", "symbolic").counts(), with("explore", "builtin").counts(), "{model}");
        let (symbolic, explicit) = (with("check", "symbolic"), with("check", "builtin"));
        for (name, verdict) in explicit.verdicts() {
            let is_ltl = symbolic.result(name)["reason"].as_str().is_some_and(|reason| reason.contains("check LTL"));
            assert_eq!(symbolic.verdict(name), if is_ltl { "unknown" } else { verdict }, "{model}: {name}");
        }
    }
}

#[test]
fn a_run_through_a_huge_space_is_replayed_and_each_verdict_names_its_method() {
    let formulas = [
        "--invariant",
        "p0_0 + p0_1 <= 1",
        "--invariant",
        "p0_0 <= 1",
        "--invariant",
        "p0_2 + p1_2 < 2",
        "--ctl",
        "AG EF deadlock",
    ];
    let answer = on_text("check", "rings.pnml", &rings(60), &[&["--engine", "symbolic"], &formulas[..]].concat());
    assert_eq!(answer.violated(), ["no_deadlock", "invariant_3"]);
    assert_eq!((answer.events("no_deadlock").len(), answer.events("invariant_3").len()), (121, 4));
    let method = |name| answer.result(name)["method"].as_str().unwrap();
    assert_eq!(
        ["invariant_1", "invariant_2", "ctl_1"].map(method),
        ["decision-diagrams", "bounds", "decision-diagrams"]
    );
    assert_has(method("invariant_3"), "walk");
}

#[test]
fn it_stops_at_a_limit_with_a_lower_bound() {
    let paxos = ["explore", "fixtures/obgg/paxos.obgg", "--set", "A=4", "--set", "P=3", "--engine", "symbolic"];
    for (limit, reason) in [("--timeout=1", "time-out"), ("--memory=2MB", "memory limit")] {
        let answer = Answer::of(command().args(paxos).arg(limit));
        assert_eq!((answer.code, &answer.json["complete"]), (3, &false.into()));
        assert_has(answer.json["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn nothing_holds_beyond_a_bound() {
    let answer = json(["check", READERS_WRITERS, "--set", "BUFFER=2", "--only", "never_both", "--engine", "symbolic"]);
    assert_eq!(answer.verdict("never_both"), "unknown");
    assert_has(answer.result("never_both")["reason"].as_str().unwrap(), "a bound was reached");
}
