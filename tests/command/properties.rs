use crate::common::*;

/// Its one run is `First`, `Second`, `Third`, and then it idles.
const THREE_STEPS: &str = "
    entity A { attr n: 0..3; message M();
      rule First on M() when n == 0 { n = 1; send M() to self; }
      rule Second on M() when n == 1 { n = 2; send M() to self; }
      rule Third on M() when n == 2 { n = 3; }
      rule Never on M() when n == 3 { } }
    init { let a = new A(); send M() to a; }";

#[test]
fn formulas_and_patterns_mean_what_the_manual_says() {
    let cases = [
        ("ltl", "X First && X X Second", true),
        ("ltl", "First", false),
        ("ltl", "[] (Third -> X [] !Third)", true),
        ("ltl", "<> [] final", true),
        ("ltl", "!Third U Second", true),
        ("ltl", "a.n < 9 U Never", false),
        ("ltl", "a.n < 9 W Never", true),
        ("ltl", "Second R a.n < 3", true),
        ("ltl", "forall i in 1..3: <> a.n == i", true),
        ("ltl", "exists i in 4..5: <> a.n == i", false),
        ("ltl", "forall x in A: <> x.n == 3", true),
        ("ltl", "First ~> Third", true),
        ("ltl", "Third responds to First", true),
        ("ltl", "First responds to Third", false),
        ("ltl", "First precedes Third", true),
        ("ltl", "Third precedes First", false),
        ("ltl", "never Third before Second", true),
        ("ltl", "never First after Second", true),
        ("ltl", "never Second between First and Third", false),
        ("ltl", "never Second between First and Never", true),
        ("ltl", "never Second after First until Never", false),
        ("ltl", "eventually Second between First and Third", true),
        ("ltl", "always a.n > 0 after First", true),
        ("ctl", "AG EF final", true),
        ("ctl", "AG EF First", false),
        ("ctl", "A[a.n < 3 U Third]", true),
        ("ctl", "EG !final", false),
        ("invariant", "-7 / 2 == -3 && -7 % 2 == -1", true),
        ("reachable", "deadlock", false),
    ];
    let properties = cases.iter().enumerate().map(|(at, (kind, formula, _))| format!("{kind} p{at}: {formula};\n"));
    let model = format!("{THREE_STEPS}\n{}", properties.collect::<String>());
    let folder = Folder::new();
    let file = folder.write("three.obgg", model);
    let answer = json(["check", &file]);
    for (at, (_, formula, holds)) in cases.iter().enumerate() {
        assert_eq!(answer.verdict(&format!("p{at}")), if *holds { "holds" } else { "violated" }, "{formula}");
    }
    assert_engines_agree(&[&file]);
}

#[test]
fn a_premise_that_is_never_true_gets_a_warning() {
    let answer = on_text("check", "a.obgg", THREE_STEPS, &["--ltl", "[] (Never -> <> First)"]);
    answer.assert_holds();
    assert_has(&answer.diagnostics("warning").join("\n"), "vacuous");
}

#[test]
fn chains_that_checkers_group_differently_are_refused() {
    for chain in ["First -> Second -> Third", "First U Second U Third"] {
        on_text("check", "a.obgg", THREE_STEPS, &["--ltl", chain]).assert_refused(1, "parenthes");
    }
}

#[test]
fn only_strong_fairness_takes_a_step_that_is_enabled_now_and_then() {
    let folder = Folder::new();
    for (fairness, holds) in [("", false), ("fair weak Flip, Win;", false), ("fair strong Win;", true)] {
        let model = format!(
            "entity A {{ attr on_: bool; message Tick(); message Try();
               rule Flip on Tick() {{ on_ = !on_; send Tick() to self; }}
               rule Win on Try() when on_ {{ }} }}
             init {{ let a = new A(); send Tick() to a; send Try() to a; }}
             {fairness} ltl wins: <> Win;"
        );
        let file = folder.write("a.obgg", model);
        for engine in engines() {
            let answer = json(["check", &file, "--only", "wins", "--engine", engine]);
            assert_eq!(answer.violated().is_empty(), holds, "{engine}: {fairness}");
        }
    }
}
