//! BPMN 2.0 processes with their data and DMN decisions, as a platform runs them.
//!
//! `read` gives each file's processes, and `deployment` links them. For each group that belongs together, `analysis`
//! writes out calls and instances and works out the variables, `build` makes the system, and `tell` words its runs.

mod analysis;
mod build;
mod data;
mod deployment;
mod dmn;
mod environment;
mod events;
mod expand;
mod graph;
mod model;
mod nearest;
mod options;
mod parts;
mod platform;
mod read;
mod tell;
mod variables;

use itertools::Itertools;

use self::deployment::Deployment;
use self::read::Library;
use super::{Formalism, Part, Reader};

pub const FORMALISM: Formalism = Formalism {
    name: "bpmn",
    title: "BPMN 2.0 and DMN",
    recognises: read::recognises,
    options: options::OPTIONS,
    read,
    init: |_| None,
};

fn read(reader: &mut Reader) -> Vec<Part> {
    let (platform, settings) = (options::platform(reader), options::settings(reader));
    let library = read::read(reader, platform, settings.instances);
    summarise(reader, &library);
    if reader.has_errors() {
        return Vec::new();
    }
    let deployment = Deployment::link(reader, library.files);
    parts::divide(reader, &deployment, &library.decisions, &settings)
}

fn summarise(reader: &mut Reader, library: &Library) {
    let models = || library.files.iter().map(|file| &file.model);
    reader.summarise("pools", models().map(|model| model.pools.len()).sum::<usize>());
    reader.summarise(
        "activities",
        models().flat_map(|model| &model.nodes).filter(|node| node.activity().is_some()).count(),
    );
    reader.summarise("sequence_flows", models().flat_map(|model| &model.flows).filter(|flow| flow.is_drawn()).count());
    reader.summarise("message_flows", models().map(|model| model.messages.len()).sum::<usize>());
    let platforms =
        models().flat_map(|model| model.scopes.first()).map(|scope| scope.process.platform.name).unique().collect_vec();
    reader
        .assumptions
        .extend((!platforms.is_empty()).then(|| format!("the platform is {} (`--platform`)", platforms.join(" or "))));
    reader.summarise("platforms", platforms);
    reader.section("Pools", models().flat_map(|model| &model.pools).map(|pool| pool.name.clone()).collect());
    reader.section(
        "Decisions that no process calls",
        library.decisions.iter().map(|decision| decision.name.clone()).collect(),
    );
}
