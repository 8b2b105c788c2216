//! Random systems, on which every installed engine must give the same counts and verdicts, with trails that replay.
//!
//! `AGREEMENT_CASES` and `AGREEMENT_SEED` choose how many cases run and the seed of the first. `AGREEMENT_ENGINES`
//! lists the checkers to try, and `AGREEMENT_KEEP` names a folder for their files.

mod code;
mod compare;
mod grammars;
mod nets;
mod passes;
pub mod random;
mod structure;
mod symbolic;
mod symmetric;
mod tuned;

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::answer::{Budget, Engine};
use crate::checker::{CHECKERS, Checker, Form, Provenance};
use crate::ir::System;
use crate::source::Sources;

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

/// A seed, what makes a system of it, and the form that the checkers get.
type Case = (u64, fn(u64) -> (Sources, System), Form);

type Comparison = fn(&System, &mut compare::Tally) -> Vec<String>;

/// Half are structured systems in that form, and a quarter the same kind lowered.
fn random_system(seed: u64) -> Case {
    (seed, if seed.is_multiple_of(4) { random::system } else { random::structured }, form(seed))
}

fn random_grammar(seed: u64) -> Case {
    (seed, grammars::system, form(seed))
}

fn form(seed: u64) -> Form {
    [Form::Lowered, Form::Structured][seed as usize % 2]
}

fn chosen_checkers() -> Vec<&'static dyn Checker> {
    let chosen = std::env::var("AGREEMENT_ENGINES").ok();
    let is_chosen = |checker: &&dyn Checker| chosen.as_ref().is_none_or(|names| names.contains(checker.kind().name()));
    CHECKERS.iter().copied().filter(is_chosen).filter(|checker| can_test(*checker)).collect()
}

fn agree(checkers: &[&dyn Checker], case: fn(u64) -> Case, default_cases: u64, tricky_cases: &[Case]) {
    let (first, cases) = (setting("AGREEMENT_SEED", 0), setting("AGREEMENT_CASES", default_cases));
    let (mut tally, mut failures) = (BTreeMap::new(), Vec::new());
    let tricky = tricky_cases.iter().filter(|_| cases == default_cases).copied();
    for (seed, generate, form) in (first..first + cases).map(case).chain(tricky) {
        let (sources, system) = generate(seed);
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
    agree(&[], random_system, 150, &[]);
}

#[test]
fn every_checker_agrees_with_the_built_in_engine() {
    // Each of these seeds meets a trap that the checkers' pages describe.
    let plain = [45, 65, 74, 88, 257, 296, 502, 527, 684, 896, 1099]
        .map(|seed| -> Case { (seed, random::system, Form::Lowered) });
    agree(&chosen_checkers(), random_system, 8, &[&plain[..], &[1513, 1657].map(random_system)].concat());
}

#[test]
fn the_checkers_agree_on_random_grammars() {
    agree(&chosen_checkers(), random_grammar, 4, &[]);
}

/// Each word of `busy` starts a line of the tally that the cases must add to.
fn agree_among_ours(
    compare: Comparison,
    generate: fn(u64) -> System,
    default_cases: u64,
    tricky_seeds: &[u64],
    busy: &[&str],
) {
    let (first, cases, mut tally) =
        (setting("AGREEMENT_SEED", 0), setting("AGREEMENT_CASES", default_cases), BTreeMap::new());
    for seed in (first..first + cases).chain(tricky_seeds.iter().copied()) {
        let system = generate(seed);
        let differences = compare(&system, &mut tally);
        assert!(differences.is_empty(), "seed {seed}:\n{}\n{}", differences.join("\n"), system.dump(&|_| None));
    }
    eprintln!("{cases} cases from seed {first}: {tally:#?}");
    for start in busy.iter().filter(|_| cases >= default_cases) {
        let counts: Vec<usize> = tally.iter().filter(|line| line.0.starts_with(start)).map(|line| *line.1).collect();
        assert!(counts.iter().min().is_some_and(|&least| least > cases as usize / 20), "too few cases of `{start}`");
    }
}

fn any_kind(seed: u64) -> System {
    match seed % 4 {
        0 => nets::system(seed),
        1 => random::system(seed).1,
        2 => symmetric::system(seed),
        _ => random::structured(seed).1,
    }
}

#[test]
fn decision_trees_threads_and_reductions_agree_with_the_interpreter() {
    // At 1918, a step overflows a counter in an image of a stored state, though not in the state itself.
    agree_among_ours(tuned::differences, any_kind, 200, &[1918], &["fewer states", "LTL"]);
}

#[test]
fn the_reductions_agree_with_the_interpreter_on_random_grammars() {
    // At these seeds, an image of a step has other choices for each object, or another link.
    agree_among_ours(tuned::differences, |seed| grammars::system(seed).1, 60, &[10894, 12268], &["fewer states"]);
}

#[test]
fn the_symbolic_engine_and_the_swarm_agree_with_the_built_in_engine() {
    // At 3491, one target of a cover is a constant, and another lies beyond a fault.
    agree_among_ours(symbolic::differences, any_kind, 200, &[3491], &["symbolic by", "violated for the swarm"]);
}

#[test]
fn the_symbolic_engine_agrees_on_random_grammars() {
    agree_among_ours(symbolic::differences, |seed| grammars::system(seed).1, 12, &[], &["symbolic by decision"]);
}
