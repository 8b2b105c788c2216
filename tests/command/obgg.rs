use crate::common::*;

const READERS_WRITERS: &str = "fixtures/obgg/readers_writers.obgg";

#[test]
fn every_engine_shows_the_writer_starving() {
    for engine in engines() {
        let only = "mutual_exclusion,writer_3_is_served";
        let answer = json(["check", READERS_WRITERS, "--engine", engine, "--only", only]);
        assert_eq!((answer.violated(), answer.code), (vec!["writer_3_is_served"], 1), "{engine}");
        let result = answer.result("writer_3_is_served");
        let cycle = &answer.events("writer_3_is_served")[result["trace"]["loop_start"].as_u64().unwrap() as usize..];
        assert!(!cycle.is_empty() && cycle.iter().all(|event| !event.contains("proc[3]")), "{engine}: {cycle:?}");
        assert_eq!(result["engine"], engine);
    }
}

#[test]
fn counts_follow_the_closed_form() {
    for (readers, writers, engine) in engines().into_iter().map(|it| (2, 2, it)).chain([(4, 3, "builtin")]) {
        let (r, w) = (format!("READERS={readers}"), format!("WRITERS={writers}"));
        let states = 4u64.pow(readers) * 3u64.pow(writers) + u64::from(writers) * 3u64.pow(readers + writers - 1);
        let answer = json(["explore", READERS_WRITERS, "--set", &r, "--set", &w, "--engine", engine]);
        assert_eq!(answer.counts()[0], Some(states), "{engine}");
    }
}

#[test]
fn a_hasty_coordinator_breaks_agreement() {
    json(["check", "fixtures/obgg/two_phase_commit.obgg"]).assert_holds();
    let broken = json(["check", "fixtures/obgg/two_phase_commit_broken.obgg"]);
    assert_eq!(broken.violated(), ["agreement"]);
    let events = broken.events("agreement").join("; ");
    assert!(events.contains("VoteNo") && events.contains("Commit"), "{events}");
    assert_engines_agree(&["fixtures/obgg/two_phase_commit.obgg"]);
}

#[test]
fn a_lost_acknowledgement_fools_a_receiver_that_ignores_the_bit() {
    json(["check", "fixtures/obgg/alternating_bit.obgg"]).assert_holds();
    let broken = json(["check", "fixtures/obgg/alternating_bit_broken.obgg"]);
    assert_eq!((broken.verdict("no_step_fault"), broken.verdict("all_delivered")), ("violated", "unknown"));
    assert_has(&broken.events("no_step_fault").join("; "), "LoseAck");
    assert_engines_agree(&["fixtures/obgg/alternating_bit.obgg"]);
}

#[test]
fn failure_models_add_runs() {
    let reached = |entity: &str, message: &str| {
        let model = format!(
            "entity A {entity} {{ attr n: 0..9; {message} message M(); rule Take on M() when n < 9 {{ n = n + 1; }} }}
             init {{ let a = new A(); send M() to a; }}
             reachable never_taken: final && a.n == 0; reachable twice: a.n == 2;"
        );
        let answer = on_text("check", "a.obgg", &model, &[]);
        ["never_taken", "twice"].map(|name| answer.verdict(name) == "holds")
    };
    assert_eq!(reached("", ""), [false, false]);
    assert_eq!(reached("", "lossy"), [true, false]);
    assert_eq!(reached("", "duplicating"), [false, true]);
    assert_eq!(reached("may crash", ""), [true, false]);
}

#[test]
fn errors_are_collected_with_their_lines_and_remedies() {
    let model = "entity A {\n  attr count: 0..3;\n  message Go();\n  rule R on Go() { cuont = 1; }\n  \
                 rule S on Go() { count = true; }\n}\ninit { send Og() to new A(); }";
    let answer = on_text("check", "a.obgg", model, &[]);
    answer.assert_refused(4, "`count`");
    answer.assert_refused(5, "");
    answer.assert_refused(7, "Og");
    on_text("check", "a.obgg", "entity A {\n attr x: bool\n}", &[]).assert_refused(2, ";");
    assert_eq!(text(["check", READERS_WRITERS, "--set", "READERS=many"]).code, 2);
    assert_eq!(text(["check", "fixtures/obgg/absent.obgg"]).code, 2);
}
