//! A state in the source's own terms, for a report's stepper.

use serde::Serialize;

/// A box with a title: an object, a space, a table. It has rows, and may have boxes inside.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Panel {
    pub title: String,
    /// The heads of the columns, if the rows are those of a table.
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub panels: Vec<Panel>,
}

#[derive(Clone, Debug, Default)]
pub struct View {
    pub panels: Vec<Panel>,
    /// The elements of the diagram that hold tokens, each with their number.
    pub tokens: Vec<(String, i64)>,
}

impl Panel {
    pub fn new(title: impl Into<String>, rows: impl IntoIterator<Item = impl Into<Vec<String>>>) -> Self {
        Self { title: title.into(), rows: rows.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl View {
    pub fn of(panels: impl IntoIterator<Item = Panel>) -> Self {
        Self { panels: panels.into_iter().collect(), tokens: Vec::new() }
    }
}
