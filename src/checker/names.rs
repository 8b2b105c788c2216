//! Users' names and text, made safe for a generated file.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// Longer names are cut, since the checkers keep names in buffers of a fixed size.
const LONGEST: usize = 60;

/// The identifiers of one generated file. A prefix keeps them clear of the target's reserved words, and of C's.
#[derive(Clone, Default)]
pub struct Names {
    issued: FxHashSet<String>,
    /// How often each name was asked for.
    requests: FxHashMap<String, usize>,
}

impl Names {
    /// An identifier that was not issued before: `v_` and `ship-order` give `v_ship_order`, then `v_ship_order_2`.
    pub fn issue(&mut self, prefix: &str, name: &str) -> String {
        let stem = format!("{prefix}{}", identifier(name));
        let requests = self.requests.entry(stem.clone()).or_default();
        loop {
            *requests += 1;
            let candidate = if *requests == 1 { stem.clone() } else { format!("{stem}_{requests}") };
            if self.issued.insert(candidate.clone()) {
                return candidate;
            }
        }
    }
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
        let mut names = Names::default();
        let issued = ["ship-order", "ship_order_2", "ship_order", "größe", "注文"].map(|name| names.issue("v_", name));
        assert_eq!(issued, ["v_ship_order", "v_ship_order_2", "v_ship_order_3", "v_gr_e", "v_x"]);
    }

    #[test]
    fn text_cannot_leave_its_comment() {
        assert_eq!(comment("a */ b\n#include <x> /*/ \\"), "a * / b #include <x> / * / \\.");
    }
}
