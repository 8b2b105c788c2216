//! The steps of a path into XML, which name its cells: `{namespace}name`, `@name`, `name[2]` for the second element
//! of that name, and `#7` for the branch that a group of the schema takes.

use crate::frontend::bpel::names::QName;

pub fn element(name: &QName) -> String {
    if name.namespace.is_empty() { name.local.clone() } else { format!("{{{}}}{}", name.namespace, name.local) }
}

pub fn attribute(name: &QName) -> String {
    format!("@{}", element(name))
}

pub fn group(id: usize) -> String {
    format!("#{id}")
}

pub fn is_attribute(step: &str) -> bool {
    step.starts_with('@')
}

pub fn is_group(step: &str) -> bool {
    step.starts_with('#')
}

/// The element at a position, from 1, among those with the name of `first`.
pub fn nth(first: &str, position: usize) -> String {
    if position == 1 { first.to_owned() } else { format!("{first}[{position}]") }
}

/// The inverse of [`nth`].
pub fn position(step: &str) -> (&str, usize) {
    let split = step.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    split.and_then(|(first, position)| Some((first, position.parse().ok()?))).unwrap_or((step, 1))
}

/// Without its namespace, as users read and write it.
pub fn local(step: &str) -> String {
    match step.split_once('{').zip(step.rsplit_once('}')) {
        Some(((mark @ ("" | "@"), _), (_, name))) => format!("{mark}{name}"),
        _ => step.to_owned(),
    }
}
