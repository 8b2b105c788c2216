//! The JSON Schema of what `--format json` prints.

use schemars::JsonSchema;
use serde::Serialize;
use tracelift::{CheckerStatus, Crawl, Diagnostic, Error, Exploration, Inspection, Report};

use super::console::Output;
use super::sweep::Table;

/// From `translate`.
#[derive(Serialize, JsonSchema)]
pub struct Translation {
    pub diagnostics: Vec<Diagnostic>,
    /// None if it went to a file.
    pub text: Option<String>,
}

/// From `doctor`.
#[derive(Serialize, JsonSchema)]
pub struct Checkers {
    pub diagnostics: Vec<Diagnostic>,
    pub checkers: Vec<CheckerStatus>,
}

/// From `init`.
#[derive(Serialize, JsonSchema)]
pub struct Initialised {
    pub diagnostics: Vec<Diagnostic>,
    pub file: String,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Body {
    Report(Report),
    Exploration(Exploration),
    Inspection(Inspection),
    Sweep(Table),
    Translation(Translation),
    Checkers(Checkers),
    Initialised(Initialised),
    Crawl(Crawl),
    Error(Error),
}

pub fn text() -> String {
    let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
    format!("{:#}\n", generator.into_root_schema_for::<Output<Body>>().to_value())
}
