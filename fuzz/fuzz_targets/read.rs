//! Writes the data to the file `FUZZED`, and reads it: as part of `MODEL`, as a trail of it, or as a baseline.

#![no_main]

mod edit;

use std::path::PathBuf;
use std::sync::OnceLock;

use tracelift::{Baseline, Input, Model, Options};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    static TRAILED: OnceLock<Model> = OnceLock::new();
    let [file, model] = ["FUZZED", "MODEL"].map(|name| PathBuf::from(std::env::var_os(name).expect(name)));
    std::fs::write(&file, data).expect("the file is writable");
    let input = Input::new([model]);
    let trailed = || TRAILED.get_or_init(|| Model::load(&input).expect("the model is sound"));
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("out") => _ = trailed().lift(&file, &Options::default()),
        Some("baseline") => _ = Baseline::read(&file),
        Some("json") => _ = trailed().replay(&file, &Options::default()),
        _ => _ = Model::load(&input).map(|model| report_a_short_run(&model)),
    }
});

/// What a reader lets through must not break the stages after it.
fn report_a_short_run(model: &Model) -> String {
    let mut simulation = model.simulate();
    simulation.wander(0, 8);
    model.html_report(&simulation.report())
}

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut chance = fastrand::Rng::with_seed(seed.into());
    match edit::edited(&data[..size], &mut chance).filter(|text| text.len() <= most && chance.u8(..4) > 0) {
        Some(text) => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
});
