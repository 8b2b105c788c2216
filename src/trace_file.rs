//! The file of a saved trace.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::property::Logic;
use crate::source::{Diagnostic, Fallible, Sources, Span};

pub const FORMAT: &str = "tracelift-trace";
pub const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub format: String,
    pub version: u32,
    pub model: String,
    pub parameters: IndexMap<String, i64>,
    /// None for a simulation.
    pub property: Option<String>,
    /// The property's option and text, if it came from the command line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub formula: Option<(String, String)>,
    pub steps: Vec<Step>,
    pub loop_start: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub action: String,
    /// Which of the actions with that name, from 0.
    pub variant: usize,
    pub arguments: Vec<String>,
    /// Its number in the chart and what the chart says; none for bookkeeping.
    pub shown: Option<(usize, String)>,
}

pub fn read(path: &Path, sources: &mut Sources) -> Fallible<(Saved, Span)> {
    let file = sources.read(path)?;
    let text = sources.text(file);
    let malformed = |error: serde_json::Error| {
        let at = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum::<usize>();
        Diagnostic::error("trace", format!("this is no saved trace: {error}"))
            .at(Span::new(file, at..at))
            .help("save one with `--export trace=FILE`")
    };
    let Header { format, version } = serde_json::from_str(&text).map_err(malformed)?;
    if format != FORMAT || version != VERSION {
        let message = format!("this is version {version} of `{format}`, and we read version {VERSION} of `{FORMAT}`");
        return Err(Diagnostic::error("trace", message)
            .at(Span::start_of(file))
            .help("use the tracelift that wrote it, or a later one"));
    }
    Ok((serde_json::from_str(&text).map_err(malformed)?, Span::start_of(file)))
}

/// The name of the model that a trace was saved for.
pub fn model_name(path: &Path) -> Option<String> {
    Some(read(path, &mut Sources::default()).ok()?.0.model)
}

pub fn saved_formula(path: &Path) -> Option<(Logic, String)> {
    let (option, text) = read(path, &mut Sources::default()).ok()?.0.formula?;
    Some((Logic::OPTIONS.iter().find(|known| known.1 == option)?.0, text))
}
