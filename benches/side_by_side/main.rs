//! Times tracelift beside its peers, and prints Markdown tables. `docs/benchmarks.md` gives the method.
//!
//! An argument names a group or gives a file: a `.obgg` file for `protocols`, a `.pnml` net for `nets` or `symbolic`, a `.bpel` process for `processes`, the
//! folder of a Java project for `applications`, or of BPMN files for `deployment`.

mod engine;
mod front_ends;
mod measure;
mod models;
#[path = "../../tests/command/server.rs"]
mod server;
mod sites;
mod symbolic;

type Group = (&'static str, fn(&[String]));

const GROUPS: [Group; 15] = [
    ("engine", engine::readers_and_writers),
    ("growth", engine::growth),
    ("formalisms", engine::formalisms),
    ("protocols", engine::protocols),
    ("paxos", engine::paxos),
    ("nets", engine::nets),
    ("symbolic", symbolic::counts),
    ("orders", front_ends::orders),
    ("applications", front_ends::applications),
    ("bpel", front_ends::bpel),
    ("processes", front_ends::processes),
    ("deployment", front_ends::deployment),
    ("web", front_ends::web),
    ("crawl", sites::crawl),
    ("translation", front_ends::translation),
];

fn main() {
    let arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let (chosen, files): (Vec<_>, Vec<_>) = arguments.partition(|word| GROUPS.iter().any(|group| group.0 == word));
    for (name, run) in GROUPS.iter().filter(|group| chosen.is_empty() || chosen.iter().any(|word| word == group.0)) {
        println!("\n## {name}\n\n| case | program | time | peak memory | states |\n|---|---|--:|--:|--:|");
        run(&files);
    }
}
