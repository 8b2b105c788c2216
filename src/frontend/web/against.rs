//! `--against DESIGN`: the pages and links that a site has and its design lacks, and the reverse.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::address::{ID, covers};
use super::config::{Config, span_of};
use super::site::{Kind, Node, Site};
use crate::frontend::Reader;
use crate::source::Diagnostic;

/// Without case, punctuation, or the word "page".
fn plain(name: &str) -> String {
    let name: String = name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    name.strip_suffix("page").filter(|rest| !rest.is_empty()).unwrap_or(&name).to_owned()
}

/// What a page of the site may be called in a design, the surest first: its path, its title, its last word.
fn guesses(page: &Node) -> [String; 3] {
    let path = page.name.trim_end_matches(".html").trim_end_matches(".htm").trim_end_matches("/index");
    let last = path.trim_end_matches('/').rsplit('/').next().filter(|last| *last != ID).unwrap_or_default();
    [path, page.notes.get("title").unwrap_or_default(), last].map(plain)
}

fn pages(site: &Site) -> Vec<usize> {
    let is_page = |node: &Node| node.kind == Kind::Page && (site.observed.is_none() || node.name.starts_with('/'));
    site.nodes.iter().positions(is_page).collect()
}

/// For pages of the site, the page of the design.
fn counterparts(site: &Site, design: &Site, config: &Config) -> FxHashMap<usize, usize> {
    let (ours, mut open, mut found) = (pages(site), Vec::new(), FxHashMap::default());
    let by_name: FxHashMap<&str, usize> = ours.iter().map(|&at| (site.nodes[at].name.as_str(), at)).collect();
    for theirs in pages(design) {
        let node = &design.nodes[theirs];
        let mut stated = config.urls.iter().filter(|it| *it.0.get_ref() == node.name).map(|it| it.1.as_str());
        match (stated.next().or(node.notes.get("url")), by_name.get(node.name.as_str())) {
            (Some(url), _) => {
                found.extend(ours.iter().filter(|&&at| covers(url, &site.nodes[at].name)).map(|&at| (at, theirs)))
            }
            (None, Some(&at)) => _ = found.insert(at, theirs),
            (None, None) => open.push(theirs),
        }
    }
    let names = ours.iter().map(|&at| (at, guesses(&site.nodes[at]))).collect_vec();
    for kind in 0..3 {
        let free = names.iter().filter(|it| !found.contains_key(&it.0) && !it.1[kind].is_empty());
        let free = free.map(|(at, names)| (&names[kind], *at)).into_group_map();
        open.retain(|&theirs| match free.get(&plain(&design.nodes[theirs].name)).map(Vec::as_slice) {
            Some(&[at]) if !found.contains_key(&at) => found.insert(at, theirs).is_some(),
            _ => true,
        });
    }
    if let ([first, ..], [theirs]) = (&site.first_pages()[..], &design.first_pages()[..])
        && open.contains(theirs)
    {
        found.entry(*first).or_insert(*theirs);
    }
    found
}

pub fn compare(reader: &mut Reader, site: &Site, design: &Site, config: &Config) {
    let names = || design.nodes.iter().filter(|node| node.kind == Kind::Page).map(|node| &node.name);
    for name in config.urls.keys().filter(|name| !names().contains(name.get_ref())) {
        reader.report(Diagnostic {
            span: span_of(reader, name),
            ..Diagnostic::unknown("page of the design", name.get_ref(), names())
        });
    }
    let found = counterparts(site, design, config);
    let realised: BTreeSet<usize> = found.values().copied().collect();
    let (mut extra, mut missing, mut links) = (Vec::new(), Vec::new(), BTreeSet::new());
    let is_link = |node: &Node| node.kind != Kind::Action;
    for page in pages(site) {
        let node = &site.nodes[page];
        let Some(&from) = found.get(&page) else {
            extra.push((format!("the page `{}`", node.name), node.origin));
            continue;
        };
        let designed = design.pages_after(from, |_| true);
        for (next, &to) in site.pages_after(page, |_| true).into_iter().filter_map(|it| Some((it, found.get(&it)?))) {
            links.insert((from, to));
            // A link to the page itself leads nowhere new, and designs leave it out.
            if from != to && !designed.contains(&to) {
                extra.push((format!("the link from `{}` to `{}`", node.name, site.nodes[next].name), node.origin));
            }
        }
    }
    for page in pages(design) {
        let node = &design.nodes[page];
        if !realised.contains(&page) {
            missing.push((format!("the page `{}`", node.name), node.origin));
            continue;
        }
        // Forms are not sent, so where the design's actions lead is not compared.
        for to in design.pages_after(page, is_link).into_iter().filter(|to| *to != page && realised.contains(to)) {
            let text = format!("the link from `{}` to `{}`", node.name, design.nodes[to].name);
            missing.extend((!links.contains(&(page, to))).then_some((text, node.origin)));
        }
    }
    reader.summarise("not_in_design", extra.len());
    reader.summarise("not_on_site", missing.len());
    let lacks = if site.gaps.is_empty() { "the site lacks" } else { "was not in the part of the site that was seen" };
    let extra = extra.into_iter().map(|(what, at)| {
        Diagnostic::warning("not-in-design", format!("the site has {what}, which the design lacks")).at(at)
    });
    let missing = missing
        .into_iter()
        .map(|(what, at)| Diagnostic::warning("not-on-site", format!("the design has {what}, which {lacks}")).at(at));
    reader.diagnostics.extend(extra.chain(missing));
}
