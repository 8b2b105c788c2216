//! Models on which a checker, driven naively, gives a wrong answer or none.

use crate::common::*;

/// One object that handles `M` with these rules.
fn machine(attributes: &str, rules: &str, properties: &str) -> String {
    format!(
        "entity A {{ {attributes} message M(); {rules} }}\ninit {{ let a = new A(); send M() to a; }}\n{properties}"
    )
}

fn counting_to(limit: u32, properties: &str) -> String {
    let rule = format!("rule Up on M() when n < {limit} {{ n = n + 1; send M() to self; }}");
    machine(&format!("attr n: 0..{limit};"), &rule, properties)
}

#[track_caller]
fn expect_from(engines: &[&str], model: &str, expected: &[(&str, &str)]) {
    let only = expected.iter().map(|it| it.0).collect::<Vec<_>>().join(",");
    for engine in engines.iter().filter(|engine| has_engine(engine)) {
        let answer = on_text("check", "a.obgg", model, &["--engine", engine, "--only", &only]);
        expected.iter().for_each(|it| assert_eq!(answer.verdict(it.0), it.1, "{engine}: {:#}", answer.result(it.0)));
    }
}

#[track_caller]
fn expect(model: &str, expected: &[(&str, &str)]) {
    expect_from(&engines(), model, expected);
}

#[test]
fn a_violation_beyond_the_default_depth_is_found() {
    let model =
        counting_to(60_000, "invariant low: a.n < 60000; ltl stays: [] <> a.n < 60000; ltl ends: <> a.n == 60000;");
    expect_from(&["spin"], &model, &[("low", "violated"), ("stays", "violated"), ("ends", "holds")]);
}

#[test]
fn a_state_larger_than_the_default_vector_is_searched() {
    let rule = "rule Up on M() when n < 2 { n = n + 1; big[n * 600] = 70000; send M() to self; }";
    let model = machine("attr n: 0..2; attr big: 0..70000[1..1200];", rule, "invariant p: a.big[1200] == 0;");
    expect_from(&["spin"], &model, &[("p", "violated"), ("no_step_fault", "holds")]);
}

#[test]
fn a_run_that_ends_idles_for_ever() {
    let model = counting_to(1, "ltl stays: [] a.n == 0; ltl goes_on: [] <> Up; ltl rests: <> [] a.n == 1;");
    expect(&model, &[("stays", "violated"), ("goes_on", "violated"), ("rests", "holds"), ("no_deadlock", "violated")]);
    expect_from(&["nusmv"], &counting_to(1, "ctl stays: AG a.n == 0;"), &[("stays", "violated")]);
}

#[test]
fn a_step_that_faults_neither_wraps_nor_vanishes() {
    for statement in ["n = n + 200;", "n = n - 101;", "row[n] = true;", "n = 5 / (n - 100);", "n = 5 % (n - 100);"] {
        let rule = format!("rule Bad on M() {{ {statement} }}");
        let model = machine("attr n: 0..255 = 100; attr row: bool[0..1];", &rule, "ltl same: [] a.n == 100;");
        expect(&model, &[("no_step_fault", "violated"), ("same", "unknown"), ("no_deadlock", "unknown")]);
    }
}

#[test]
fn a_fault_that_cannot_be_reached_does_no_harm() {
    let rules = "rule Up on M() when n == 0 { n = 1; row[n] = true; send M() to self; }
                 rule Bad on M() when n == 3 { row[n] = true; n = n + 9 / (n - 3); }";
    expect(&machine("attr n: 0..3; attr row: bool[0..1];", rules, ""), &[("no_step_fault", "holds")]);
}

#[test]
fn a_reached_bound_never_passes_for_holds() {
    let model =
        machine("", "rule Split on M() { send M() to self; send M() to self; }", "invariant p: pending(a.M) < 99;");
    expect(&format!("param BUFFER = 3; {model}"), &[("p", "unknown")]);
}

#[test]
fn a_counter_that_outgrows_its_first_width_is_widened() {
    let rules = "message Note(); rule Up on M() when n < 12 { n = n + 1; send Note() to self; send M() to self; }";
    let model =
        machine("attr n: 0..12;", rules, "invariant few: pending(a.Note) < 12; invariant all: pending(a.Note) < 13;");
    expect(&model, &[("few", "violated"), ("all", "holds")]);
}

#[test]
fn negative_numbers_divide_towards_zero() {
    let rule = "rule Go on M() { q = n / 2; r = n % 2; z = n * z; }";
    let attributes = "attr n: -7..7 = -7; attr q: -7..7; attr r: -7..7; attr z: -7..7 = 0;";
    let model = machine(attributes, rule, "reachable p: a.q == -3 && a.r == -1 && a.z == 0;");
    expect(&model, &[("p", "holds"), ("no_step_fault", "holds")]);
}

#[test]
fn every_rule_for_a_message_is_explored() {
    let rules = "rule Left on M() { n = 1; } rule Right on M() { n = 2; }";
    expect(&machine("attr n: 0..2;", rules, "invariant p: a.n != 2;"), &[("p", "violated")]);
}

#[test]
fn a_step_that_changes_nothing_is_a_cycle() {
    let model = machine("", "rule Spin on M() { send M() to self; }", "ltl ends: <> final; ltl spins: [] X Spin;");
    expect(&model, &[("ends", "violated"), ("spins", "holds"), ("no_deadlock", "holds")]);
}

#[test]
fn tautologies_and_a_bad_initial_state_get_verdicts() {
    let properties =
        "ltl always_true: [] a.n == 0 || <> a.n != 0; ltl now: a.n == 1; ltl no: false; invariant start: a.n == 1;";
    let expected = [("always_true", "holds"), ("now", "violated"), ("no", "violated"), ("start", "violated")];
    expect(&counting_to(1, properties), &expected);
}

#[test]
fn names_that_checkers_reserve_are_free() {
    let names = "len full empty run timeout priority select show hidden local xr pid chan linux unix errno NULL EOF auto \
                 char double switch sv uchar rand BASE now depth trpt next mod union xor word toint signed process array \
                 of case esac MIN NAME READ sizeof min max abs typeof id out queue stack release gate hide is map prop atom";
    let each = |form: &str| names.split(' ').map(|name| form.replace('@', name)).collect::<String>();
    let rule = format!("rule goto on M() {{ {} }}", each("@ = true; "));
    expect(&machine(&each("attr @: bool; "), &rule, "invariant never: !a.len;"), &[("never", "violated")]);
}

#[test]
fn a_variable_that_nothing_reads_still_counts() {
    let model = machine("attr n: 0..2;", "rule Left on M() { n = 1; } rule Right on M() { n = 2; }", "");
    for engine in engines() {
        assert_eq!(
            on_text("explore", "a.obgg", &model, &["--engine", engine]).counts()[..2],
            [Some(3), Some(2)],
            "{engine}"
        );
    }
}

#[test]
fn many_names_many_options_and_a_long_formula_fit() {
    let values = (0..300).map(|at| format!("V{at}")).collect::<Vec<_>>().join(", ");
    let rules: String = (0..300).map(|at| format!("rule R{at} on M() {{ v = V{at}; n = {at}; }}\n")).collect();
    let model =
        machine("attr v: Many; attr n: 0..299;", &rules, "ltl p: [] forall i in 1..299: a.n != i || a.v != V0;");
    expect_from(&["spin", "maria"], &format!("enum Many {{ {values} }}\n{model}"), &[("p", "holds")]);
}

#[test]
fn a_step_too_long_for_one_block_is_never_wrong() {
    let rule = "rule Fill on M() { for i in 1..2100 { row[i] = true; } }";
    let model = machine("attr row: bool[1..2100];", rule, "invariant p: !a.row[2100];");
    if has_engine("spin") {
        let answer = on_text("check", "a.obgg", &model, &["--engine", "spin", "--only", "p"]);
        assert!(answer.verdict("p") == "violated" || answer.result("p").to_string().contains("too long"), "{answer:?}");
    }
}

#[test]
fn many_fairness_conditions_neither_hang_nor_make_everything_true() {
    let model = "entity A { attr lit: bool; message M(); rule Flip on M() { lit = !lit; send M() to self; } }
        init { for i in 1..3 { let a[i] = new A(); send M() to a[i]; } }
        fair strong Flip; ltl each: [] <> a[3].lit; ltl together: [] <> (a[1].lit && a[2].lit);";
    expect(model, &[("each", "holds"), ("together", "violated")]);
}

#[test]
fn running_out_of_memory_is_unknown() {
    for engine in ["builtin", "spin"].into_iter().filter(|engine| has_engine(engine)) {
        let large = ["--set", "READERS=7", "--set", "WRITERS=7", "--memory", "60MB", "--engine", engine];
        let answer = Answer::of(command().args(["explore", "fixtures/obgg/readers_writers.obgg"]).args(large));
        assert_eq!((answer.code, &answer.json["complete"]), (3, &false.into()), "{engine}: {answer:?}");
        assert_has(&answer.json.to_string(), "--memory");
    }
}

#[test]
fn maria_takes_a_long_conjunction_part_by_part() {
    if has_engine("maria") {
        let model = "entity C { attr n: 0..13; rule Up when n < 13 { n += 1; } } init { let c = new C(); }
            ltl rises: forall i in 0..12: c.n == i ~> c.n == i + 1;
            ltl never_ends: forall i in 0..13: c.n == i ~> c.n == i + 1;";
        assert_eq!(on_text("check", "m.obgg", model, &["--engine", "maria"]).violated(), ["never_ends"]);
    }
}
