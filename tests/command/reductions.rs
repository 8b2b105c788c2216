use crate::common::*;

#[test]
fn partial_order_reduction_decides_deadlock_freedom_in_few_states() {
    let large = ["--set", "READERS=6", "--set", "WRITERS=6", "--reduce", "partial-order"];
    let answer = Answer::of(command().args(["explore", "fixtures/obgg/readers_writers.obgg"]).args(large));
    assert!(answer.json["states"].as_u64().unwrap() <= 35_049 && answer.json["deadlocks"] == 0, "{answer:?}");
}

#[test]
fn symmetry_stores_fewer_states_and_still_gives_real_runs() {
    let orders = ["fixtures/orders", "--set", "O=2", "--set", "C=2"];
    let with = |task: &str, reduction: &str| Answer::of(command().arg(task).args(orders).args(["--reduce", reduction]));
    assert!(
        with("explore", "symmetry").json["states"].as_u64().unwrap() * 4 < with("explore", "none").counts()[0].unwrap()
    );
    let (reduced, plain) = (with("check", "symmetry"), with("check", "none"));
    assert_eq!(reduced.verdicts(), plain.verdicts());
    assert_eq!(reduced.events("buyer_pays").len(), plain.events("buyer_pays").len());
}

#[test]
fn counts_do_not_depend_on_the_threads() {
    let large = ["explore", "fixtures/obgg/readers_writers.obgg", "--set", "READERS=5", "--set", "WRITERS=4"];
    let with = |threads| Answer::of(command().args(large).args(["--threads", threads])).counts();
    assert_eq!(with("1")[0], Some(109_188));
    assert_eq!(with("1"), with("3"));
}

#[test]
fn ltl_is_reduced_where_that_is_sound() {
    let check = |formula: &str, reduction: &str| {
        let model = ["check", "fixtures/obgg/paxos.obgg", "--only", "ltl_1", "--ltl", formula, "--reduce", reduction];
        let answer = json(model);
        (answer.verdict("ltl_1").to_owned(), answer.result("ltl_1")["method"] == "reduced-search")
    };
    let (ends, stays) = ("<> final", "[] (1 in learner.chosen -> [] 1 in learner.chosen)");
    let steps = "[] (1 in learner.chosen -> X 1 in learner.chosen)";
    for (formula, reduction, is_reduced) in [
        (ends, "partial-order", true),
        (stays, "partial-order", true),
        (steps, "partial-order", false),
        (steps, "symmetry", true),
        // Two acceptors are named, and one alone has no symmetry.
        ("[] (acceptor[1].voted <= acceptor[1].promised + acceptor[2].voted)", "symmetry", false),
    ] {
        assert_eq!(check(formula, reduction), ("holds".into(), is_reduced), "{formula} with {reduction}");
    }
}
