//! An observed site as a tree of its pages, each under the page from which the fewest clicks lead to it.
//!
//! What does not fit is folded into the box above it, with its count, so the picture has one width for any site.

use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::site::{Kind, Node, Site};
use crate::graph::Worklist;
use crate::lift::diagram::{Diagram, Shape};

/// Letters beside each other, and boxes in all. The pages of the run are drawn in any case.
const WIDTH: usize = 90;
const BOXES: usize = 36;
/// Pages above one of the run that are drawn with it.
const ANCESTORS: usize = 4;
const LONGEST_NAME: usize = 20;
/// A box has room for `+ 100 pages`, and space around it.
const NARROWEST_BOX: usize = 11;
const MARGIN: usize = 4;

pub fn element(node: usize) -> String {
    format!("n{node}")
}

pub fn edge_element(from: usize, to: usize) -> String {
    format!("n{from}-n{to}")
}

struct Tree {
    parent: Vec<Option<usize>>,
    /// Breadth first.
    order: Vec<usize>,
    children: Vec<Vec<usize>>,
    /// The pages in each subtree.
    sizes: Vec<usize>,
}

fn tree(site: &Site) -> Tree {
    let count = site.nodes.len();
    let is_page = |&node: &usize| site.nodes[node].kind == Kind::Page && site.nodes[node].name.starts_with('/');
    let (mut parent, mut children, mut sizes) = (vec![None; count], vec![Vec::new(); count], vec![1; count]);
    let mut worklist = Worklist::new([]);
    for root in site.first_pages().into_iter().chain(0..count).filter(is_page) {
        worklist.push(root);
        while let Some(page) = worklist.pop() {
            for next in site.pages_after(page, |_| true).into_iter().filter(is_page).filter(|&it| worklist.push(it)) {
                parent[next] = Some(page);
                children[page].push(next);
            }
        }
    }
    let order = worklist.into_seen().into_iter().collect_vec();
    order.iter().rev().for_each(|&page| parent[page].into_iter().for_each(|above| sizes[above] += sizes[page]));
    Tree { parent, order, children, sizes }
}

/// What the name shares with that of the page above it is left out.
fn short_name(site: &Site, page: usize, above: Option<usize>) -> String {
    let name = &site.nodes[page].name;
    let shared = above.map(|it| site.nodes[it].name.trim_end_matches('/')).filter(|it| !it.is_empty());
    let rest = shared.and_then(|it| name.strip_prefix(it)).filter(|rest| rest.starts_with(['/', '?'])).unwrap_or(name);
    let rest: String = rest.chars().tail(LONGEST_NAME).collect();
    if rest == *name { rest } else { format!("…{rest}") }
}

fn stereotype(page: &Node) -> &'static str {
    if page.marks.has("private") { "\n«private»" } else { "" }
}

/// Every page with every link, for a program that lays them out.
pub fn whole(site: &Site) -> Diagram {
    let mut diagram = Diagram::default();
    for page in site.nodes.iter().positions(|node| node.kind == Kind::Page) {
        diagram.node(element(page), site.nodes[page].name.clone() + stereotype(&site.nodes[page]), Shape::Box);
        for to in site.pages_after(page, |_| true).into_iter().filter(|&to| to != page) {
            diagram.edge(edge_element(page, to), element(page), element(to));
        }
    }
    diagram
}

/// `run` has the pages of a run, in order.
pub fn diagram(site: &Site, run: &[usize]) -> Diagram {
    let Tree { parent, order, children, sizes } = tree(site);
    let above = |&page: &usize| std::iter::successors(Some(page), |&it| parent[it]).take(1 + ANCESTORS);
    let mut drawn: FxHashSet<usize> = run.iter().flat_map(above).collect();
    let roots = order.iter().copied().filter(|&page| parent[page].is_none()).collect_vec();
    let mut layers = VecDeque::from([roots]);
    while let Some(layer) = layers.pop_front().filter(|layer| !layer.is_empty()) {
        let width = |page: usize| short_name(site, page, parent[page]).chars().count().max(NARROWEST_BOX) + MARGIN;
        let mut used: usize = layer.iter().filter(|page| drawn.contains(page)).map(|&page| width(page)).sum();
        let others = layer.iter().filter(|page| !drawn.contains(page));
        for &page in others.sorted_by_key(|&&page| std::cmp::Reverse(sizes[page])) {
            used += width(page);
            drawn.extend((used <= WIDTH && drawn.len() < BOXES).then_some(page));
        }
        layers.push_back(
            layer.iter().filter(|page| drawn.contains(page)).flat_map(|&page| children[page].clone()).collect(),
        );
    }
    // Each page that is not drawn counts for the nearest one above it that is.
    let (mut holder, mut folded, mut unlinked) = (vec![None; site.nodes.len()], vec![0; site.nodes.len()], 0);
    for &page in &order {
        holder[page] = if drawn.contains(&page) { Some(page) } else { parent[page].and_then(|it| holder[it]) };
        *holder[page].map_or(&mut unlinked, |it| &mut folded[it]) += usize::from(!drawn.contains(&page));
    }
    let (mut diagram, pages) =
        (Diagram::default(), |count: usize| format!("{count} page{}", if count == 1 { "" } else { "s" }));
    let steps = run.iter().copied().tuple_windows().filter(|(from, to)| from != to).unique().collect_vec();
    for page in order.iter().chain(run).copied().filter(|page| drawn.contains(page)).unique() {
        let more = if folded[page] > 0 { format!("\n+ {}", pages(folded[page])) } else { String::new() };
        diagram.node(
            element(page),
            short_name(site, page, parent[page].filter(|_| !run.contains(&page)))
                + stereotype(&site.nodes[page])
                + &more,
            if site.nodes[page].marks.has("private") { Shape::Rounded } else { Shape::Box },
        );
        if let Some(from) = parent[page].and_then(|it| holder[it]).filter(|&from| !steps.contains(&(from, page))) {
            diagram.edge(edge_element(from, page), element(from), element(page)).is_dashed = Some(from) != parent[page];
        }
    }
    if unlinked > 0 {
        diagram.node("unlinked", format!("{} without a way there", pages(unlinked)), Shape::Text);
    }
    for (from, to) in steps {
        let is_typed = !site.pages_after(from, |_| true).contains(&to);
        let edge = diagram.edge(edge_element(from, to), element(from), element(to));
        (edge.is_dashed, edge.label) = (is_typed, if is_typed { "by its URL" } else { "" }.into());
    }
    diagram
}
