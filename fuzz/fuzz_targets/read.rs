//! Writes the data to the file `FUZZED`, and reads it: as part of `MODEL`, or as a trail of it.

#![no_main]

use std::path::PathBuf;
use std::sync::OnceLock;

use tracelift::{Input, Model, Options};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    static TRAILED: OnceLock<Model> = OnceLock::new();
    let [file, model] = ["FUZZED", "MODEL"].map(|name| PathBuf::from(std::env::var_os(name).expect(name)));
    std::fs::write(&file, data).expect("the file is writable");
    let input = Input::new([model]);
    let trailed = || TRAILED.get_or_init(|| Model::load(&input).expect("the model is sound"));
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("out") => _ = trailed().lift(&file, &Options::default()),
        Some("json") => _ = trailed().replay(&file, &Options::default()),
        _ => _ = tracelift::inspect(&input),
    }
});
