//! The visitors of an observed site, and the questions that nobody put to it.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::guard::{Guard, STRANGER, Session};
use super::rules::ROLE_RULE;
use super::site::{Kind, Node, Site};

/// Each session, with the rule that is about it.
pub fn sessions(site: &Site) -> Vec<(&'static str, Session)> {
    let outcomes = site.edges().filter(|edge| edge.is_marked()).map(|edge| {
        let session = Session { is_logged_in: edge.marks.logs_in(), roles: edge.marks.grants.clone() };
        match () {
            () if session.is_logged_in => (ROLE_RULE, session),
            () if edge.marks.has("logout") => ("logout_hides_private", session),
            () => ("error_needs_login", session),
        }
    });
    [("home_needs_login", Session::default())].into_iter().chain(outcomes).unique().collect()
}

fn some_of(first: String, others: usize) -> String {
    if others == 0 { first } else { format!("{first}, and {others} more") }
}

/// The pages that these visitors must not get, and never asked for.
pub fn unasked(site: &Site, sessions: &[&Session]) -> Option<String> {
    if !site.is_served() {
        return None;
    }
    let links = site.nodes.iter().filter(|node| node.kind == Kind::Link);
    let links: FxHashMap<&str, &Node> =
        links.filter_map(|link| Some((link.name.strip_prefix("GET ")?, link))).collect();
    let is_barred = |page: &Node, session: &Session| match session.is_logged_in {
        true => page.marks.demands().any(|roles| roles.iter().all(|&role| !session.roles.contains(role))),
        false => page.marks.has("private"),
    };
    let has_asked = |page: &Node, session: &Session| {
        let mut edges = links.get(page.name.as_str()).into_iter().flat_map(|link| &link.edges);
        edges.any(|edge| !matches!(edge.guard, Guard::If(_)) || session.passes(&edge.guard))
    };
    let pairs = site.nodes.iter().cartesian_product(sessions);
    let mut open = pairs.filter(|(page, session)| is_barred(page, session) && !has_asked(page, session));
    let (page, session) = open.next()?;
    let who = session.roles.first().map_or(STRANGER, String::as_str);
    Some(some_of(format!("{} was not asked for as {who}", page.name), open.count()))
}

/// The links that nobody followed.
pub fn unfollowed(site: &Site) -> Option<String> {
    let mut open = site.nodes.iter().filter(|node| node.kind == Kind::Link && node.edges.is_empty());
    let first = open.next()?;
    Some(some_of(format!("nobody followed the link {}", first.name), open.count()))
}
