//! The symbolic engine against NuSMV and the explicit search. Each counts the states, within the same limits.

use std::path::Path;

use crate::measure::{measure, tracelift};
use crate::models;

const LIMITS: &str = "--timeout 30 --memory 8GB";

fn count(case: &str, settings: &str, model: &str) {
    for engine in ["symbolic", "nusmv", "builtin"] {
        let measured = measure(&mut tracelift(&format!("explore --engine {engine} {LIMITS} {settings}"), model));
        measured.row(case, &format!("{engine}{}", if measured.code == 0 { "" } else { ", no exact count" }));
    }
}

pub fn counts(files: &[String]) {
    for net in files.iter().filter(|file| file.ends_with(".pnml")) {
        count(&Path::new(net).parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy(), "", net);
    }
    let folder = models::Folder::new();
    count(
        "readers and writers 20+20",
        "--set READERS=20 --set WRITERS=20 --set BUFFER=40",
        "fixtures/obgg/readers_writers.obgg",
    );
    count("BPMN, 100 branches", "", &folder.write("100.bpmn", &models::branches(100)));
    count("orders 4,3,2", "--set O=4 --set C=3 --set I=2", "fixtures/orders");
}
