//! The `[web]` table of `tracelift.toml`: another profile's stereotypes, marks that the model lacks, and how to crawl.

use std::collections::BTreeSet;
use std::num::{NonZeroU32, NonZeroUsize};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use super::address::covers;
use super::site::{Kind, Marks, Site};
use crate::frontend::Reader;
use crate::source::{Diagnostic, Span};

type ByName = IndexMap<String, Vec<Spanned<String>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub home: Option<Spanned<String>>,
    /// From the model's stereotype to the one that it stands for.
    pub stereotypes: IndexMap<String, Spanned<String>>,
    /// Each label or role, with the elements that have it.
    labels: ByName,
    grants: ByName,
    needs: ByName,
    /// Pages of an observed site that anybody may get.
    public: Vec<Spanned<String>>,
    /// For `--against`, the URL of a page of the design.
    pub urls: IndexMap<Spanned<String>, String>,
    pub crawl: CrawlSettings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CrawlSettings {
    pub login: Option<Spanned<String>>,
    pub logout: Option<Spanned<String>>,
    pub try_wrong_password: bool,
    /// Each role, with the fields of the login form.
    pub users: IndexMap<Spanned<String>, IndexMap<String, Spanned<String>>>,
    pub avoid: Vec<String>,
    pub ignore_query: Vec<String>,
    /// A PEM file with the roots to trust, in place of the public ones.
    pub certificate: Option<Spanned<String>>,
    pub samples: Option<NonZeroUsize>,
    pub max_pages: Option<NonZeroUsize>,
    pub max_clicks: Option<NonZeroUsize>,
    pub max_seconds: Option<NonZeroU32>,
    pub request_seconds: Option<NonZeroU32>,
}

/// The label by which the start is marked until the graph is made.
pub const HOME: &str = "home";

pub fn span_of(reader: &Reader, value: &Spanned<String>) -> Option<Span> {
    reader.config.map(|file| Span::new(file, value.span()))
}

impl Config {
    /// Otherwise it names an element of a design.
    pub fn is_home_a_file(&self) -> bool {
        self.home.as_ref().is_some_and(|home| home.get_ref().contains('/') || home.get_ref().contains("htm"))
    }

    /// What of it is about the design with which a site is compared.
    pub fn for_design(&self) -> Self {
        let home = self.home.clone().filter(|_| !self.is_home_a_file());
        Self { home, stereotypes: self.stereotypes.clone(), ..Self::default() }
    }

    pub fn private_patterns(&self) -> impl Iterator<Item = &str> {
        self.labels.get("private").into_iter().chain(self.needs.values()).flatten().map(|it| it.get_ref().as_str())
    }

    /// On an observed site the names are patterns of URLs, and override what was inferred. `public` comes last.
    pub fn apply_patterns(&self, reader: &mut Reader, site: &mut Site) {
        let roles: BTreeSet<String> = site.marks().flat_map(|it| it.grants.iter().cloned()).collect();
        let pages = site.nodes.iter_mut().filter(|node| node.kind == Kind::Page && node.name.starts_with('/'));
        let mut pages = pages.collect_vec();
        let all = self.labels.values().chain(self.needs.values()).flatten().chain(&self.public);
        for pattern in all.filter(|pattern| pages.iter().all(|page| !covers(pattern.get_ref(), &page.name))) {
            let message = format!("`{}` matches no page that was seen", pattern.get_ref());
            reader
                .report(Diagnostic { span: span_of(reader, pattern), ..Diagnostic::warning("unknown-name", message) });
        }
        let unheld = self.needs.iter().filter(|it| !roles.contains(it.0) && site.gaps.is_empty());
        for (role, first) in unheld.filter_map(|(role, patterns)| Some((role, patterns.first()?))) {
            let message = format!("nobody logs in as `{role}`");
            reader.report(Diagnostic { span: span_of(reader, first), ..Diagnostic::warning("unknown-name", message) });
        }
        if let Some(first) = self.grants.values().flatten().next() {
            let problem = Diagnostic::warning("not-modelled", "`grants` is for designs, and has no effect on a site");
            reader.report(Diagnostic { span: span_of(reader, first), ..problem });
        }
        for page in &mut pages {
            let is_covered = |patterns: &[Spanned<String>]| patterns.iter().any(|it| covers(it.get_ref(), &page.name));
            let keys = |table: &ByName| table.iter().filter(|it| is_covered(it.1)).map(|it| it.0.clone()).collect();
            let (labels, roles): (BTreeSet<_>, BTreeSet<_>) = (keys(&self.labels), keys(&self.needs));
            let (is_public, marks) = (is_covered(&self.public), &mut page.marks);
            marks.labels.extend(labels);
            if is_public || !roles.is_empty() {
                (marks.needs, marks.needs_one_of) = Default::default();
                marks.labels.remove("private");
            }
            if !is_public && !roles.is_empty() {
                marks.labels.insert("private".into());
                marks.need_one_of(roles);
            }
        }
    }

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
                let Marks { labels, grants, needs, .. } = open(&mut items[at]).1;
                [labels, grants, needs][table].insert(mark.to_owned());
            }
        }
    }
}
