//! A run on an observed site as its requests, each with what the server answered.

use itertools::Itertools;

use super::curl;
use super::guard::{STRANGER, Session};
use super::map::{edge_element, element};
use super::moves::Move;
use super::rules::{LINK_RULE, ROLE_RULE};
use super::site::{ADDRESSABLE, BROKEN, Kind, Node, Site};
use crate::lift::{Change, Scene, Story};

const MOST_OTHERS: usize = 10;

fn outcome(site: &Site, page: &Node) -> String {
    let title = page.notes.get("title").filter(|&title| title != page.name).map(|title| format!(" (\"{title}\")"));
    match () {
        () if page.marks.has(BROKEN) => {
            if site.is_served() { "the link is broken" } else { "there is no such file" }.into()
        }
        () if page.name.starts_with('/') => page.title() + &title.unwrap_or_default(),
        () => page.name.clone(),
    }
}

/// A run shows one fault of its kind. These are the pages or links with the same fault.
fn others(site: &Site, property: &str, visitor: &str, (link, page): (Option<&Node>, &Node)) -> Option<String> {
    let roles = [visitor].into_iter().filter(|role| !role.is_empty()).map(String::from).collect();
    let session = Session { is_logged_in: property == ROLE_RULE, roles };
    let links = site.nodes.iter().filter(|node| node.kind == Kind::Link);
    let (what, names) = if property == LINK_RULE {
        let broken = links.filter(|it| it.targets().any(|to| site.nodes[to].marks.has(BROKEN)));
        ("Also broken", broken.filter(|it| link.is_none_or(|link| link.name != it.name)).map(target_of).collect_vec())
    } else {
        let typed = links.filter(|link| link.marks.has(ADDRESSABLE));
        let got = typed.flat_map(|link| link.edges_for(&session)).map(|edge| &site.nodes[edge.to]);
        let leaks = got.filter(|it| it.is_barred_to(&session) && it.name != page.name);
        ("The same visitor also gets", leaks.map(|it| it.name.as_str()).collect())
    };
    let names = names.into_iter().unique().collect_vec();
    let more = names.len().checked_sub(MOST_OTHERS).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    let list = names.iter().copied().take(MOST_OTHERS).chain(more.as_deref()).join(", ");
    (!names.is_empty()).then(|| format!("{what}: {list}"))
}

fn target_of(node: &Node) -> &str {
    node.request().map_or_else(|| node.name.rsplit_once(" (").map_or(&*node.name, |it| it.0), |it| it.1)
}

/// `visitors` has the roles at the start and after each move.
pub fn story(site: &Site, moves: &[Move], visitors: &[String], property: &str) -> Story {
    let (mut scenes, mut requests) = (Vec::new(), Vec::new());
    let mut shown = (site.nodes[site.home].kind == Kind::Page).then_some(site.home);
    let (mut before, mut last) = (None, site.home);
    let who = |step: usize| if visitors[step].is_empty() { STRANGER } else { &visitors[step] };
    for (step, &Move { edge, to }) in moves.iter().enumerate() {
        let Some(to) = to else { continue };
        let (node, taken) = (&site.nodes[to], edge.map(|(from, at)| (&site.nodes[from], &site.nodes[from].edges[at])));
        let mut scene = Scene::new(step, "", node.origin);
        last = to;
        if node.kind == Kind::Page {
            scene.elements = [element(to)].into_iter().chain(shown.map(|from| edge_element(from, to))).collect();
            scene.event = match taken.and_then(|(from, edge)| Some((from.request()?, edge))) {
                Some(((method, name), edge)) => {
                    let (url, answer) =
                        (edge.notes.get("url").unwrap_or(name), edge.notes.get("answer").unwrap_or("no status"));
                    format!("{method} {url} → {answer}: {}", outcome(site, node))
                }
                None => outcome(site, node),
            };
            scene.origin = taken.filter(|_| !node.name.starts_with('/')).map_or(node.origin, |it| it.0.origin);
            scene
                .changes
                .extend((who(step) != who(step + 1)).then(|| Change::new("visitor", who(step), who(step + 1))));
            requests.extend(taken);
            before = shown.replace(to);
        } else {
            let target = target_of(node);
            scene.event = match node.kind {
                Kind::Action if node.request().is_none_or(|it| it.0 == "POST") => {
                    format!("submit the form for {target}")
                }
                _ if edge.is_some() => format!("click the link to {target}"),
                _ => format!("type the address {target}"),
            };
            scene.elements.extend(shown.map(element));
        }
        scenes.push(scene);
    }
    let (page, visitor) = (&site.nodes[last], who(moves.len()));
    let breach = match property {
        LINK_RULE => before
            .map(|from| format!("As {visitor} one is offered a broken link on the page {}.", site.nodes[from].name)),
        ROLE_RULE => {
            let needed = page.marks.demands().map(|roles| roles.join(" or ")).join(" and ");
            Some(format!("As {visitor} one gets the {}, which is meant for {needed}.", page.title()))
        }
        "home_needs_login" => Some(format!("A stranger gets the {}, with no login on the way.", page.title())),
        "logout_hides_private" => Some(format!("After the logout the visitor still gets the {}.", page.title())),
        "error_needs_login" => Some(format!("After a login that failed, the visitor gets the {}.", page.title())),
        _ => None,
    };
    let end = (requests.last().map(|it| it.0), page);
    let others = breach.as_ref().and_then(|_| others(site, property, &visitors[moves.len()], end));
    let place = site.observed.as_deref().unwrap_or_default();
    let commands = if site.is_served() && !requests.is_empty() { curl::commands(place, &requests) } else { Vec::new() };
    let start = &site.nodes[site.home];
    let opening = match start.request() {
        Some((_, url)) => format!("A stranger opens {place}{url}"),
        None => format!("A stranger opens {} in {place}.", start.name),
    };
    Story {
        opening: vec![opening],
        scenes,
        ending: breach.into_iter().chain(others).chain(commands).collect(),
        ..Story::default()
    }
}
