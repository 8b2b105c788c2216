use crate::common::*;

const NET: &str = "fixtures/pnml/tools.pnml";

#[test]
fn two_workers_can_block_each_other() {
    for engine in engines() {
        assert_eq!(json(["explore", NET, "--engine", engine]).counts()[..2], [Some(4), Some(6)], "{engine}");
        assert_eq!(json(["check", NET, "--engine", engine]).events("no_deadlock").len(), 2, "{engine}");
    }
    assert_engines_agree(&[
        NET,
        "--invariant",
        "left + has_left == 1",
        "--ltl",
        "<> a_finishes",
        "--ctl",
        "AG EF left > 0",
    ]);
}

#[test]
fn an_arc_to_nowhere_is_refused() {
    let net = replaced(&fixture("pnml/tools.pnml"), r#"source="idle_a""#, r#"source="idle_c""#);
    on_text("check", "a.pnml", &net, &[]).assert_refused(13, "idle_c");
}
