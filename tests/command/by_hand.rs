//! Translates, runs the commands of the header in the stock checker, and lifts what it leaves.

use crate::common::*;

const MODEL: &str = "fixtures/obgg/readers_writers.obgg";

fn lifted(format: &str, file: &str, prefix: &str, is_wanted: impl Fn(&str) -> bool, trail: &str) {
    let folder = Folder::new();
    assert_eq!(text(["translate", MODEL, "--to", format, "-o", &folder.file(file)]).code, 0);
    let model = folder.read(file);
    let commands = model.lines().filter_map(|line| line.strip_prefix(prefix)).filter(|line| is_wanted(line));
    folder.shell(&commands.collect::<Vec<_>>().join("\n"));

    let lift = ["lift", MODEL, "--trail", &folder.file(trail), "--only", "writer_3_is_served"];
    let answer = json(lift);
    assert_eq!(answer.violated(), ["writer_3_is_served"]);
    assert!(answer.events("writer_3_is_served").iter().any(|event| event.contains("StartWrite")));
    // A trail of another model is refused, not misread.
    assert_eq!(Answer::of(command().args(lift).args(["--set", "READERS=3"])).code, 2);
}

#[test]
fn spin() {
    if has_engine("spin") {
        let is_wanted = |line: &str| ["spin ", "gcc ", "./pan "].iter().any(|start| line.starts_with(start));
        lifted("promela", "rw.pml", " *   ", is_wanted, "rw.pml.trail");
    }
}

#[test]
fn nusmv() {
    if has_engine("nusmv") {
        lifted("smv", "rw.smv", "--   $ ", |_| true, "rw.smv.out");
    }
}

#[test]
fn maria() {
    if has_engine("maria") {
        lifted("maria", "rw.pn", "//   $ ", |_| true, "writer_3_is_served.out");
    }
}
