//! Users' names and text, made safe for a generated file.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Role, System};

/// Longer names are cut, since the checkers keep names in buffers of a fixed size.
const LONGEST: usize = 60;

/// The identifiers of one generated file: the source's own names, with a suffix where one would clash.
#[derive(Clone)]
pub struct Names {
    is_reserved: fn(&str) -> bool,
    issued: FxHashSet<String>,
    /// How often each name was asked for.
    requests: FxHashMap<String, usize>,
    /// By their kind, their name, and how many in their scope had it before.
    scoped: FxHashMap<(&'static str, String, usize), String>,
}

impl Default for Names {
    fn default() -> Self {
        Self::avoiding(|_| false)
    }
}

impl Names {
    pub fn avoiding(is_reserved: fn(&str) -> bool) -> Self {
        Self { is_reserved, issued: FxHashSet::default(), requests: FxHashMap::default(), scoped: FxHashMap::default() }
    }

    /// An identifier that was not issued before: `ship-order` gives `ship_order`, then `ship_order_2`.
    pub fn issue(&mut self, name: &str) -> String {
        let word = identifier(name);
        self.numbered(if word.starts_with(|c: char| c.is_ascii_digit()) { format!("n{word}") } else { word })
    }

    pub fn is_issued(&self, name: &str) -> bool {
        self.issued.contains(&identifier(name))
    }

    /// A constant's name, or if that is taken, the name within its type's.
    pub fn issue_within(&mut self, ty: &str, name: &str) -> String {
        self.issue(&if self.is_issued(name) { format!("{ty} {name}") } else { name.to_owned() })
    }

    /// The word itself, or the word with a number. It may start with a digit.
    pub fn numbered(&mut self, word: String) -> String {
        let stem = if (self.is_reserved)(&word) { format!("{word}_") } else { word };
        let requests = self.requests.entry(stem.clone()).or_default();
        loop {
            *requests += 1;
            let candidate =
                if *requests == 1 { stem.clone() } else { format!("{}_{requests}", stem.trim_end_matches('_')) };
            if self.issued.insert(candidate.clone()) {
                return candidate;
            }
        }
    }

    /// Identifiers that differ from each other and from all of another kind. Other scopes of this kind share them.
    pub fn in_scope(&mut self, kind: &'static str, names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        let mut earlier = FxHashMap::default();
        names.into_iter().map(|name| self.next_in_scope(kind, name.as_ref(), &mut earlier)).collect()
    }

    /// One more for a scope that has used each word so often.
    pub fn next_in_scope(&mut self, kind: &'static str, name: &str, earlier: &mut FxHashMap<String, usize>) -> String {
        let uses = earlier.entry(identifier(name)).or_default();
        let key = (kind, identifier(name), std::mem::replace(uses, *uses + 1));
        let word = self.scoped.get(&key).cloned().unwrap_or_else(|| self.issue(name));
        self.scoped.entry(key).or_insert(word).clone()
    }
}

/// Whether a word is in a list that has spaces between its words.
pub fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// A word for each action, and last for the idle step that a pass may add. Trails name their steps by these.
pub fn step_names(system: &System) -> Vec<String> {
    let (mut names, own) = (Names::default(), system.actions.iter().filter(|action| action.role != Role::Idle));
    own.map(|action| action.name.as_str()).chain(["idle"]).map(|name| names.numbered(identifier(name))).collect()
}

/// The letters and digits of a name, with one `_` for whatever stands between them.
pub fn identifier(name: &str) -> String {
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    words.truncate(LONGEST);
    if words.is_empty() { "x".into() } else { words }
}

/// Text on one line that can neither end the comment it stands in nor carry it on to the next line.
pub fn comment(text: &str) -> String {
    let line = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).join(" ");
    let line = line.replace("*/", "* /").replace("/*", "/ *").replace("??/", "?? /").replace("/--", "/ --");
    if line.ends_with('\\') { line + "." } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_stay_different() {
        let mut names = Names::avoiding(|word| word == "len");
        let issued =
            ["ship-order", "ship_order_2", "ship_order", "größe", "注文", "len", "1st"].map(|it| names.issue(it));
        assert_eq!(issued, ["ship_order", "ship_order_2", "ship_order_3", "gr_e", "x", "len_", "n1st"]);
    }

    #[test]
    fn scopes_of_one_kind_share_their_names() {
        let mut names = Names::default();
        assert_eq!(names.in_scope("field", ["id", "id"]), ["id", "id_2"]);
        assert_eq!(names.in_scope("field", ["size", "id"]), ["size", "id"]);
        assert_eq!(names.in_scope("parameter", ["size"]), ["size_2"]);
    }

    #[test]
    fn text_cannot_leave_its_comment() {
        assert_eq!(comment("a */ b\n#include <x> /*/ \\"), "a * / b #include <x> / * / \\.");
    }
}
