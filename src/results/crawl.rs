//! What a crawl has seen.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Diagnostic, Status};

/// From `crawl`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Crawl {
    /// Warnings about the settings.
    pub diagnostics: Vec<Diagnostic>,
    /// URLs that differ in an identifier count once.
    pub pages: usize,
    /// Those that a stranger is not meant to get.
    pub private_pages: usize,
    /// Each redirect counts.
    pub requests: usize,
    /// Why parts of the site were not seen; empty if the crawl is complete.
    pub gaps: Vec<String>,
    /// The site as `.wag`. The command gives none if it went to a file.
    pub text: Option<String>,
}

impl Crawl {
    /// Whether it is complete.
    pub fn status(&self) -> Status {
        if self.gaps.is_empty() { Status::Success } else { Status::Unknown }
    }
}
