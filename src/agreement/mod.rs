//! Random systems, on which every installed engine must give the same counts and verdicts, with trails that replay.
//!
//! `AGREEMENT_CASES` and `AGREEMENT_SEED` choose how many cases run and the seed of the first. `AGREEMENT_ENGINES`
//! lists the checkers to try, and `AGREEMENT_KEEP` names a folder for their files.

mod code;
mod compare;
mod passes;
pub mod random;
mod structure;
mod symmetric;
mod tuned;

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::answer::{Budget, Engine};
use crate::checker::{CHECKERS, Checker, Form, Provenance};

/// Whether a test can use this checker. If not, the test says that it skips; in CI it fails.
pub fn can_test(checker: &dyn Checker) -> bool {
    let is_installed = checker.is_installed();
    assert!(is_installed || std::env::var_os("CI").is_none(), "CI needs {}", checker.kind());
    if !is_installed {
        eprintln!("skipped: {} is not installed", checker.kind());
    }
    is_installed
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// A seed, whether its system has components and collections, and the form that the checkers get.
type Case = (u64, bool, Form);

fn agree(checkers: &[&dyn Checker], default_cases: u64, tricky_cases: &[Case]) {
    let (first, cases) = (setting("AGREEMENT_SEED", 0), setting("AGREEMENT_CASES", default_cases));
    let (mut tally, mut failures) = (BTreeMap::new(), Vec::new());
    // Half the cases are structured systems in that form, and a quarter the same kind lowered.
    let usual =
        (first..first + cases).map(|seed| (seed, seed % 4 != 0, [Form::Lowered, Form::Structured][seed as usize % 2]));
    let tricky = tricky_cases.iter().filter(|_| cases == default_cases).copied();
    for (seed, has_structure, form) in usual.chain(tricky) {
        let (sources, system) = if has_structure { random::structured(seed) } else { random::system(seed) };
        let provenance = Provenance { sources: &sources, parameters: &IndexMap::new() };
        let engines: Vec<Box<dyn Engine>> = checkers.iter().map(|checker| checker.engine(provenance, form)).collect();
        let budget = Budget { keep: std::env::var_os("AGREEMENT_KEEP").map(Into::into), ..Budget::for_seconds(600) };
        let differences = compare::differences(&system, &engines, &budget, &mut tally);
        if !differences.is_empty() {
            eprintln!("seed {seed}:\n  {}", differences.join("\n  "));
            if cases == 1 {
                eprintln!("{}", system.dump(&|_| None));
            }
            failures.push(seed);
        }
    }
    eprintln!("{cases} cases from seed {first}: {tally:#?}");
    assert!(failures.is_empty(), "the engines differ for the seeds {failures:?}");
}

#[test]
fn the_built_in_engine_agrees_with_the_interpreter() {
    agree(&[], 150, &[]);
}

#[test]
fn every_checker_agrees_with_the_built_in_engine() {
    let chosen = std::env::var("AGREEMENT_ENGINES").ok();
    let is_chosen = |checker: &&dyn Checker| chosen.as_ref().is_none_or(|names| names.contains(checker.kind().name()));
    let checkers: Vec<_> = CHECKERS.iter().copied().filter(is_chosen).filter(|checker| can_test(*checker)).collect();
    // Each of these seeds meets a trap that the checkers' pages describe.
    let plain = [45, 65, 74, 88, 111, 257, 296, 502, 527, 684, 896, 1099].map(|seed| (seed, false, Form::Lowered));
    let structured = [1513, 1657].map(|seed| (seed, true, Form::Structured));
    agree(&checkers, 8, &[&plain[..], &structured].concat());
}

#[test]
fn decision_trees_threads_and_reductions_agree_with_the_interpreter() {
    let (first, cases, mut tally) = (setting("AGREEMENT_SEED", 0), setting("AGREEMENT_CASES", 200), BTreeMap::new());
    // At 1918, a step overflows a counter in an image of a stored state, though not in the state itself.
    for seed in (first..first + cases).chain([1918]) {
        let system = if seed % 2 == 0 { symmetric::system(seed) } else { random::system(seed).1 };
        let differences = tuned::differences(&system, &mut tally);
        assert!(differences.is_empty(), "seed {seed}:\n{}\n{}", differences.join("\n"), system.dump(&|_| None));
    }
    eprintln!("{cases} cases from seed {first}: {tally:#?}");
    assert!(
        cases < 100 || tally.values().all(|&reduced| reduced > cases as usize / 20),
        "the cases give the reductions no work"
    );
}
