//! A run on an observed site as its requests, each with what the server answered.

use itertools::Itertools;

use super::curl;
use super::guard::STRANGER;
use super::map::{edge_element, element};
use super::moves::Move;
use super::rules::{LINK_RULE, ROLE_RULE};
use super::site::{BROKEN, Kind, Node, Site};
use crate::lift::{Change, Scene, Story};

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
            let target =
                node.request().map_or_else(|| node.name.rsplit_once(" (").map_or(&*node.name, |it| it.0), |it| it.1);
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
    let place = site.observed.as_deref().unwrap_or_default();
    let commands = if site.is_served() && !requests.is_empty() { curl::commands(place, &requests) } else { Vec::new() };
    let start = &site.nodes[site.home];
    let opening = match start.request() {
        Some((_, url)) => format!("A stranger opens {place}{url}"),
        None => format!("A stranger opens {} in {place}.", start.name),
    };
    Story { opening: vec![opening], scenes, ending: breach.into_iter().chain(commands).collect(), ..Story::default() }
}
