//! The reader of NuSMV's output, on recordings of each version.

use super::output::{Trace, is_vacuous, reports, states, transitions};

const OLD: &str = include_str!("../../../fixtures/nusmv/output-2.5.4.txt");

/// Version 2.7 indents its traces, and has another label for the transitions.
fn in_the_layout_of_2_7() -> String {
    let indented = |line: &str| match line.starts_with("->") || line.starts_with("  ") || line.starts_with("-- Loop") {
        true => format!("  {line}\n"),
        false => format!("{line}\n"),
    };
    OLD.lines().map(indented).collect::<String>().replace("Fair state-input pairs", "Fair transitions")
}

#[test]
fn both_versions_give_the_same_verdicts_traces_and_counts() {
    for text in [OLD.to_owned(), in_the_layout_of_2_7()] {
        let reports = reports(&text);
        let verdicts: Vec<_> = reports.iter().map(|report| (report.name.as_deref().unwrap(), report.holds)).collect();
        assert_eq!(verdicts, [("small", false), ("by_cases", true), ("returns", false)]);
        assert!(reports.iter().all(|report| report.is_whole));
        assert_eq!((states(&text), transitions(&text)), (Some("3"), Some("3")));
        // The input is printed once, and holds for both steps.
        let steps = |trace: &Trace| trace.steps.iter().map(|inputs| inputs["step"].clone()).collect::<Vec<_>>();
        assert_eq!(steps(reports[0].trace.as_ref().unwrap()), ["do_up", "do_up"]);
        let lasso = reports[2].trace.as_ref().unwrap();
        assert_eq!(
            (&steps(lasso)[..3], lasso.loop_starts[0]),
            (&["do_up", "do_up", "do_idle"].map(String::from)[..], 2)
        );
    }
}

#[test]
fn output_that_is_cut_off_is_not_whole() {
    let cut = &OLD[..OLD.rfind("-> State").unwrap()];
    assert_eq!(reports(cut).iter().map(|report| report.is_whole).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn every_mark_of_a_loop_is_kept() {
    let text = "-- specification F p  is false\n-- Loop starts here\n-> State: 1.1 <-\n-> Input: 1.2 <-\n  step = do_a\n\
                -- Loop starts here\n-> State: 1.2 <-\n-> Input: 1.3 <-\n-> State: 1.3 <-\n";
    assert_eq!(reports(text)[0].trace.as_ref().unwrap().loop_starts, [0, 1]);
}

#[test]
fn a_search_to_a_depth_is_no_verdict() {
    assert_eq!(reports("checking p \n-- no counterexample found with bound 10\nfinished \n"), []);
}

#[test]
fn the_warning_that_no_run_is_fair_is_noticed() {
    assert!(is_vacuous("********   WARNING   ********\nFair states set of the finite state machine is empty.\n"));
    assert!(!is_vacuous(OLD));
}
