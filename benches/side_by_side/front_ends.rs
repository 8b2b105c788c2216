//! What each front end costs as its input grows, and whole routes through the checkers.

use std::path::Path;

use crate::measure::{measure, median, ours, shell, tracelift};
use crate::models::{self, Folder};

pub fn orders(_: &[String]) {
    let (folder, row) = (Folder::new(), "--set O=3 --set C=1 --set I=2");
    ours(3, &format!("explore --engine builtin --threads 1 {row}"), "fixtures/orders").row("3,1,2", "tracelift");
    measure(
        tracelift(&format!("translate --to maria {row}"), "fixtures/orders")
            .arg("-o")
            .arg(folder.0.path().join("net.pn")),
    );
    median(3, &mut shell(folder.0.path(), "maria -w -L net.pn -e breadth -e exit")).row("3,1,2", "MARIA");
    ours(3, &format!("explore --engine builtin --threads 1 {}", models::LARGEST_ORDERS), "fixtures/orders")
        .row("largest row", "tracelift");
}

pub fn bpel(_: &[String]) {
    let folder = Folder::new();
    for (kind, size) in [("flow", 4), ("flow", 8), ("flow", 12), ("flow", 16), ("sequence", 1_000)] {
        let process = folder.write("process.bpel", &models::process(kind, size));
        ours(3, "check --engine builtin", &process).row(&format!("{kind} of {size}"), "tracelift check");
    }
}

pub fn processes(files: &[String]) {
    for engine in ["builtin", "spin"] {
        let processes = files.iter().filter(|file| file.ends_with(".bpel"));
        let mut all: Vec<_> =
            processes.map(|file| measure(&mut tracelift(&format!("check --engine {engine}"), file))).collect();
        all.retain(|measured| measured.code != 2);
        all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        if let Some(middle) = all.get(all.len() / 2) {
            middle.row(&format!("median of {}", all.len()), &format!("check --engine {engine}"));
        }
    }
}

/// The peer is a run for each file, which is how a linter takes a folder, and sees no call.
pub fn deployment(folders: &[String]) {
    let folder = Folder::new();
    let files: Vec<_> = (0..300).map(|at| folder.write(&format!("p{at}.bpmn"), &models::deployed(at))).collect();
    let path = folder.0.path().to_string_lossy();
    ours(3, "check", &path).row("300 files", "check FOLDER");
    let each = format!(
        "for file in {}; do {} check --engine builtin $file; done",
        files.join(" "),
        env!("CARGO_BIN_EXE_tracelift")
    );
    median(3, &mut shell(folder.0.path(), &each)).row("300 files", "check --engine builtin, once for each file");
    for given in folders.iter().filter(|given| Path::new(given).is_dir()) {
        measure(&mut tracelift("check --timeout 600", given)).row(given, "check FOLDER");
    }
}

pub fn web(_: &[String]) {
    let folder = Folder::new();
    for pages in [500, 5_000] {
        let site = models::site(pages);
        let (case, file) =
            (format!("{pages} pages, {:.1} MB", site.len() as f64 / 1e6), folder.write("site.xmi", &site));
        ours(3, "inspect", &file).row(&case, "inspect");
        ours(3, "check --engine builtin", &file).row(&case, "check --engine builtin");
        let nusmv = measure(&mut tracelift("check --engine nusmv --timeout 60", &file));
        nusmv.row(&case, if nusmv.code <= 1 { "check --engine nusmv" } else { "check --engine nusmv, no verdict" });
    }
}

pub fn translation(_: &[String]) {
    let folder = Folder::new();
    for kind in ["flow", "sequence"] {
        for size in [100, 1_000, 10_000] {
            let process = folder.write("process.bpel", &models::process(kind, size));
            ours(3, "translate --to promela", &process).row(&format!("BPEL {kind} of {size}"), "translate");
        }
    }
    ours(3, &format!("translate --to promela {}", models::LARGE_POLIS), "fixtures/polis/client_server.polis")
        .row("PoliS client and server", "translate");
}

/// Real projects with no configuration. The peer is the compiler's parser, which only reads the same files.
pub fn applications(files: &[String]) {
    let scratch = tempfile::tempdir().expect("a temporary folder");
    for folder in files.iter().filter_map(|file| std::fs::canonicalize(file).ok()).filter(|it| it.is_dir()) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let check = |runs, task: &str| {
            let checked = median(runs, &mut tracelift(&format!("{task} --engine builtin"), &folder.to_string_lossy()));
            matches!(checked.code, 0 | 1 | 3).then(|| checked.row(&name, task)).ok_or(checked.output)
        };
        // The default of a project that runs on H2 is refused.
        check(3, "check")
            .and_then(|()| check(1, "check --isolation default").or_else(|_| check(1, "check --isolation postgres")))
            .unwrap_or_else(|output| panic!("{name}:\n{output}"));
        let parse = "find . -name '*.java' -not -path '*/test/*' > \"$LIST\"; \
            javac -proc:none -nowarn -XDshould-stop.ifNoError=PARSE -XDshould-stop.ifError=PARSE \"@$LIST\"";
        median(3, shell(&folder, parse).env("LIST", scratch.path().join("sources"))).row(&name, "javac, parsing only");
    }
}
