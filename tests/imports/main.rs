//! Imports go one way. `docs/architecture.md` states these rules in words.

mod modules;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use modules::{ItemPath, Modules};

/// Each module of the library, with all the others that it may import.
const ALLOWED: &[(&str, &str)] = &[
    ("limits", ""),
    ("graph", ""),
    ("kinds", ""),
    ("threads", "limits"),
    ("source", "limits graph"),
    ("ir", "limits graph source"),
    ("passes", "limits graph source ir"),
    ("property", "limits graph source ir"),
    ("answer", "kinds ir"),
    ("engine", "limits graph threads kinds ir passes answer"),
    ("checker", "limits graph kinds source ir passes answer replay"),
    ("replay", "graph source ir passes answer"),
    ("results", "kinds source replay"),
    ("lift", "graph kinds source ir answer replay results"),
    ("report", "graph kinds source results lift"),
    ("frontend", "limits graph kinds source ir passes property replay results lift"),
    ("loaded", "source ir checker results lift"),
    ("trace_file", "source property"),
    ("load", "limits source ir passes property checker results frontend loaded trace_file"),
    (
        "check",
        "limits threads kinds source ir passes answer engine checker replay results lift loaded trace_file property",
    ),
    ("simulation", "ir replay results report loaded check"),
    (
        "model",
        "limits threads kinds source ir checker replay results lift report loaded load check simulation trace_file",
    ),
    ("agreement", "graph kinds source ir passes answer engine checker replay load"),
    // The command is another crate, so the compiler holds it to the public interface.
    ("cli", ""),
];

fn sources() -> Modules {
    Modules::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"))
}

/// Imports between two modules with one parent, each with a module inside the first that has such an import.
fn between_siblings(modules: &Modules) -> BTreeMap<(ItemPath, ItemPath), ItemPath> {
    let lifted = modules.imports().into_iter().filter_map(|(from, to)| {
        let depth = from.iter().zip(&to).position(|(ours, theirs)| ours != theirs)?;
        Some(((from[..=depth].to_vec(), to[..=depth].to_vec()), from.clone()))
    });
    lifted.collect()
}

/// Every import that lies on a circle.
fn circles(modules: &Modules) -> Vec<String> {
    let imports = between_siblings(modules);
    let mut paths: BTreeSet<(&ItemPath, &ItemPath)> = imports.keys().map(|(from, to)| (from, to)).collect();
    // Warshall's transitive closure.
    for via in imports.keys().map(|import| &import.0).collect::<BTreeSet<_>>() {
        let (into, out) = (paths.iter().filter(|it| it.1 == via), paths.iter().filter(|it| it.0 == via));
        let joined: Vec<_> = into.flat_map(|into| out.clone().map(|out| (into.0, out.1))).collect();
        paths.extend(joined);
    }
    let circular = imports.iter().filter(|((from, to), _)| paths.contains(&(to, from)));
    circular.map(|((_, to), importer)| format!("{} -> {}", importer.join("::"), to.join("::"))).collect()
}

/// Imports that [`ALLOWED`] lacks, and those of one front end or checker by another.
fn forbidden(modules: &Modules) -> Vec<String> {
    const SEPARATE: [&str; 10] =
        ["bpel", "bpmn", "enterprise", "obgg", "pnml", "polis", "web", "maria", "nusmv", "spin"];
    let is_forbidden = |from: &[String], to: &[String]| match (from, to) {
        ([from], [to]) => {
            !ALLOWED.iter().any(|(module, allowed)| module == from && allowed.split(' ').any(|it| it == to))
        }
        ([_, _], [_, to]) => SEPARATE.contains(&to.as_str()),
        _ => false,
    };
    let found = between_siblings(modules).into_iter().filter(|((from, to), _)| is_forbidden(from, to));
    found.map(|((_, to), importer)| format!("{} -> {}", importer.join("::"), to.join("::"))).collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let found = circles(&sources());
    assert!(found.is_empty(), "these imports lie on circles: {found:#?}");
}

#[test]
fn each_module_imports_only_what_it_may() {
    let found = forbidden(&sources());
    assert!(found.is_empty(), "these imports are forbidden: {found:#?}");
}

fn modules_of(files: &[(&str, &str)]) -> Modules {
    let mut modules = Modules::default();
    files.iter().for_each(|(file, text)| modules.add(file, text));
    modules
}

#[test]
fn a_circle_is_found_through_lists_re_exports_and_paths_in_code() {
    let modules = modules_of(&[
        ("top/mod.rs", "pub use c::Item as Renamed;"),
        ("top/a/mod.rs", ""),
        ("top/a/deep.rs", "use crate::top::{b::{self, Other}, d};"),
        ("top/b.rs", "use super::Renamed;"),
        ("top/c.rs", "fn f() { println!(\"{}\", super::a::VALUE) }"),
        ("top/d.rs", "// use super::a;\nconst TEXT: &str = \"crate::top::a\"; mod tests { use crate::top::a; }"),
    ]);
    assert_eq!(circles(&modules), ["top::a::deep -> top::b", "top::b -> top::c", "top::c -> top::a"]);
}

#[test]
fn a_forbidden_import_is_found() {
    let modules = modules_of(&[
        ("frontend/bpel.rs", "use crate::ir::System; use super::bpmn::Node;"),
        ("frontend/bpmn.rs", ""),
        ("frontend/mod.rs", ""),
        ("ir.rs", ""),
        ("report.rs", "use crate::frontend::FORMALISMS;"),
    ]);
    assert_eq!(forbidden(&modules), ["frontend::bpel -> frontend::bpmn", "report -> frontend"]);
}
