use crate::common::*;

#[test]
fn the_server_idles_for_ever_once_the_client_has_ended() {
    let answer = json(["check", "fixtures/polis/client_server.polis"]);
    assert_eq!(answer.violated(), ["idle_server_serves"]);
    assert_has(answer.events("idle_server_serves").last().unwrap(), "END");
}

#[test]
fn architectures_hold_and_their_twins_do_not() {
    for (name, property) in [("pipeline", "in_order"), ("travelling_agent", "comes_home")] {
        json(["check", &format!("fixtures/polis/{name}.polis")]).assert_holds();
        let twin = format!("fixtures/polis/{name}_broken.polis");
        assert_eq!(json(["check", &twin]).violated(), [property]);
        assert_engines_agree(&[&twin]);
    }
}

/// The first worker dies, and the second, which lives for ever, gets its slot.
#[test]
fn a_context_follows_an_instance_and_not_its_slot() {
    let model = r#"
        ints 0..2;
        space StartContext = { tsc(Worker, ("job", 1)), ("again": AGAIN) };
        rule AGAIN = { ("gone") } -> { tsc(Worker, ("job", 2)) };
        space Worker = { (invariant: QUIT) };
        rule QUIT = { ?("job", 1) } -> { ^("gone") };
        ptl first_never_gets_job_2: (AG !("job", 2)) in Worker;
        ptl no_worker_gets_job_2: AG !(("job", 2) in Worker);
        ptl first_can_get_job_2: (EF ("job", 2)) in Worker;
        ptl first_ends_up_empty: (AF AG !("job", _)) in one Worker;
        ptl each_ends_up_empty: AG ((AF !("job", _)) in all Worker);
        ptl one_keeps_its_job: EF ((AG ("job", _)) in some Worker);
        ptl all_of_none: AG (("gone") -> (EF false) in all Worker);"#;
    for engine in ["builtin", "nusmv"].into_iter().filter(|engine| has_engine(engine)) {
        let answer = on_text("check", "a.polis", model, &["--engine", engine]);
        assert_eq!(
            answer.violated(),
            ["no_worker_gets_job_2", "first_can_get_job_2", "each_ends_up_empty"],
            "{engine}"
        );
    }
}

#[test]
fn mistakes_are_refused_at_their_line() {
    let with = |tuple: &str, rule: &str| {
        on_text(
            "check",
            "a.polis",
            &format!("ints 0..1;\nspace StartContext = {{ (\"a\"), {tuple} }};\nrule R = {rule};"),
            &[],
        )
    };
    with(r#"("r": R)"#, r#"{ ("a") } -> { tsc(Nowhere) }"#).assert_refused(3, "Nowhere");
    with(r#"("r": R)"#, r#"{ ("a") } -> { ("b", x) }"#).assert_refused(3, "`x`");
    with(r#"("r": R)"#, r#"{ ^("a") } -> { ("b") }"#).assert_refused(3, "");
    with(r#"("r": Q)"#, r#"{ ("a") } -> { ("b") }"#).assert_refused(2, "`Q`");
    with("(invariant: R)", r#"{ ("a") } -> { }"#).assert_refused(3, "");
}

#[test]
fn an_integer_out_of_range_is_a_reached_bound() {
    let model = replaced(&fixture("polis/pipeline.polis"), "ints 0..2 * ITEMS;", "ints 0..2 * ITEMS - 1;");
    let answer = on_text("explore", "a.polis", &model, &[]);
    assert_eq!(answer.code, 3);
    assert_has(&answer.json.to_string(), "ints");
}
