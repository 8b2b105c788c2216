//! The `[web]` table of `tracelift.toml`: another profile's stereotypes, and marks that the model lacks.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use super::site::Marks;
use crate::frontend::Reader;
use crate::source::{Diagnostic, Span};

type ByName = IndexMap<String, Vec<Spanned<String>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    home: Option<Spanned<String>>,
    /// From the model's stereotype to the one that it stands for.
    pub stereotypes: IndexMap<String, Spanned<String>>,
    /// Each label or role, with the elements that have it.
    labels: ByName,
    grants: ByName,
    needs: ByName,
}

/// The label by which the start is marked until the graph is made.
pub const HOME: &str = "home";

pub fn span_of(reader: &Reader, value: &Spanned<String>) -> Option<Span> {
    reader.config.map(|file| Span::new(file, value.span()))
}

impl Config {
    pub fn apply<T>(&self, reader: &mut Reader, items: &mut [T], open: fn(&mut T) -> (&String, &mut Marks)) {
        let by_name = items.iter_mut().enumerate().map(|(at, item)| (open(item).0.clone(), at)).into_group_map();
        let tables = [&self.labels, &self.grants, &self.needs].into_iter().enumerate();
        let wanted = tables.flat_map(|(table, it)| {
            it.iter().flat_map(move |(mark, names)| names.iter().map(move |name| (table, mark.as_str(), name)))
        });
        if self.home.is_some() {
            items.iter_mut().for_each(|item| _ = open(item).1.labels.remove(HOME));
        }
        for (table, mark, name) in wanted.chain(self.home.iter().map(|name| (0, HOME, name))) {
            let Some(found) = by_name.get(name.get_ref()) else {
                reader.report(Diagnostic {
                    span: span_of(reader, name),
                    ..Diagnostic::unknown("page, link or action", name.get_ref(), by_name.keys().sorted())
                });
                continue;
            };
            for &at in found {
                let Marks { labels, grants, needs } = open(&mut items[at]).1;
                [labels, grants, needs][table].insert(mark.to_owned());
            }
        }
    }
}
