//! The built-in engine against SPIN's verifier, whose compilation is not counted unless a row says so.

use std::path::Path;

use tempfile::TempDir;

use crate::measure::{ROOT, in_turns, measure, median, ours, prepare, shell, tracelift};
use crate::models;

const READERS_WRITERS: &str = "fixtures/obgg/readers_writers.obgg";
const COMPILE: &str = "gcc -w -O2 -DSAFETY -DNOREDUCE -o pan pan.c";

fn on_one_thread(case: &str, settings: &str, model: &str) {
    ours(3, &format!("explore --engine builtin --threads 1 {settings}"), model).row(case, "tracelift, one thread");
}

pub fn readers_and_writers(_: &[String]) {
    let folder = TempDir::new().expect("a folder");
    let (at, baseline) = (folder.path(), format!("'{ROOT}/benches/baselines/readers_writers'"));
    ours(9, "check --engine builtin", READERS_WRITERS).row("2+2", "tracelift check, six properties");
    let whole = format!("spin -o2 -DR=2 -DW=2 -a {baseline}.pml; gcc -w -O0 -DSAFETY -o pan pan.c; ./pan");
    median(3, &mut shell(at, &whole)).row("2+2", "spin + gcc -O0 + pan");

    prepare(at, &format!("spin -o2 -DR=6 -DW=6 -a {baseline}.pml; {COMPILE}; gcc -O3 -march=native -o c {baseline}.c"));
    let explore = |threads: u8| {
        tracelift(
            &format!("explore --engine builtin --threads {threads} --set READERS=6 --set WRITERS=6"),
            READERS_WRITERS,
        )
    };
    let measured = in_turns(7, &mut [explore(1), explore(2), shell(at, "./pan -n -m5000000 -w24"), shell(at, "./c")]);
    let names = ["tracelift, one thread", "tracelift, two threads", "pan", "C for this one model"];
    measured.iter().zip(names).for_each(|(measured, name)| measured.row("6+6", name));
    on_our_promela(at);
    ours(3, "explore --engine builtin --reduce partial-order --set READERS=6 --set WRITERS=6", READERS_WRITERS)
        .row("6+6", "tracelift, partial-order reduction");
}

/// The same search on the PROMELA that the runner writes, and on the form with channels that `translate` writes.
fn on_our_promela(at: &Path) {
    const SIZE: &str = "--set READERS=6 --set WRITERS=6";
    let source = std::fs::read_to_string(Path::new(ROOT).join(READERS_WRITERS)).expect("the fixture");
    // A property about events would add the last event to each state.
    let (folder, design) = (models::Folder::new(), source.split("\nltl ").next().unwrap_or_default());
    let model = folder.write("design.obgg", design);
    measure(tracelift(&format!("explore --engine spin --timeout 2 {SIZE}"), &model).arg("--keep").arg(at));
    measure(tracelift(&format!("translate --to promela {SIZE}"), &model).arg("-o").arg(at.join("channels.pml")));
    for (file, form) in [("spin/model.pml", "pan, the runner's PROMELA"), ("channels.pml", "pan, with channels")] {
        prepare(at, &format!("spin -o2 -a {file}; {COMPILE} -DNOCLAIM"));
        median(3, &mut shell(at, "./pan -n -m5000000 -w24")).row("6+6", form);
    }
}

pub fn paxos(_: &[String]) {
    const PAXOS: &str = "fixtures/obgg/paxos.obgg";
    let folder = TempDir::new().expect("a folder");
    prepare(
        folder.path(),
        &format!(
            "cp '{ROOT}'/benches/baselines/stateright/* .; mv manifest.toml Cargo.toml; cargo build --release --target-dir ."
        ),
    );
    for (acceptors, proposers) in [(4, 2), (3, 3)] {
        let (case, size) =
            (format!("A={acceptors}, P={proposers}"), format!("--set A={acceptors} --set P={proposers}"));
        ours(1, &format!("explore --engine builtin --threads 2 {size}"), PAXOS).row(&case, "explore");
        ours(1, &format!("check --engine builtin --threads 2 --only agreement {size}"), PAXOS)
            .row(&case, "check, reduced");
        measure(&mut shell(folder.path(), &format!("release/paxos {acceptors} {proposers} 2")))
            .row(&case, "Stateright");
    }
    ours(1, "check --engine builtin --only agreement --memory 4GB --set A=4 --set P=3", PAXOS)
        .row("A=4, P=3", "check, reduced");
}

/// Each checker on the graph grammars that are given.
pub fn protocols(files: &[String]) {
    for model in files.iter().filter(|file| file.ends_with(".obgg")) {
        let name = Path::new(model).file_stem().unwrap_or_default().to_string_lossy();
        for command in ["explore", "check"] {
            for engine in ["builtin", "spin", "nusmv", "maria"] {
                let words = format!("{command} --engine {engine}");
                measure(&mut tracelift(&format!("{words} --timeout 120"), model)).row(&name, &words);
            }
        }
    }
}

pub fn growth(_: &[String]) {
    on_one_thread("7+7", "--set READERS=7 --set WRITERS=7", READERS_WRITERS);
}

/// SPIN gets the PROMELA that `explore --engine spin` writes.
fn against_pan(case: &str, settings: &str, model: &str) {
    let folder = TempDir::new().expect("a folder");
    measure(tracelift(&format!("explore --engine spin {settings}"), model).arg("--keep").arg(folder.path()));
    let at = folder.path().join("spin");
    prepare(&at, &format!("spin -o2 -a model.pml; {COMPILE} -DVECTORSZ=4096"));
    on_one_thread(case, settings, model);
    // A stack that is too small cuts the search short, and one that is too large takes time to clear.
    let mut searches = [1_000_000, 10_000_000]
        .into_iter()
        .map(|depth| median(3, &mut shell(&at, &format!("./pan -n -E -b -m{depth} -w22"))));
    searches.find(|search| search.output.contains("errors: 0")).expect("a whole search").row(case, "pan");
}

pub fn formalisms(_: &[String]) {
    let folder = models::Folder::new();
    against_pan("orders 3,2,2", models::LARGEST_ORDERS, "fixtures/orders");
    against_pan("BPEL flow of 16", "", &folder.write("flow.bpel", &models::process("flow", 16)));
    against_pan("PoliS client and server", models::LARGE_POLIS, "fixtures/polis/client_server.polis");
    against_pan("BPMN, 17 branches", "", &folder.write("17.bpmn", &models::branches(17)));
    ours(3, "explore --engine builtin --reduce partial-order", &folder.write("50.bpmn", &models::branches(50)))
        .row("BPMN, 50 branches", "tracelift, partial-order reduction");
}

pub fn nets(files: &[String]) {
    for net in files.iter().filter(|file| file.ends_with(".pnml")) {
        against_pan(&Path::new(net).parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy(), "", net);
    }
}
