//! A project as a Graphviz drawing.

use super::project::Project;

/// `marked` holds the identifiers of the activities to highlight.
pub fn draw(_project: &Project, _marked: &[String]) -> String {
    "digraph bpel {}\n".to_owned()
}
