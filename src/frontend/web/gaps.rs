//! The visitors of an observed site, and the questions that nobody put to it.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::guard::{STRANGER, Session};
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

/// Why parts of the site were not seen.
pub fn unseen(site: &Site) -> Option<String> {
    Some(some_of(site.gaps.first()?.0.clone(), site.gaps.len() - 1))
}

/// The pages that these visitors must not get, and never asked for.
pub fn unasked(site: &Site, sessions: &[&Session]) -> Option<String> {
    if !site.is_served() {
        return None;
    }
    let links = site.nodes.iter().filter(|node| node.kind == Kind::Link);
    let links: FxHashMap<&str, &Node> =
        links.filter_map(|link| Some((link.name.strip_prefix("GET ")?, link))).collect();
    let has_asked = |page: &Node, session: &Session| {
        links.get(page.name.as_str()).is_some_and(|link| link.edges_for(session).next().is_some())
    };
    let offered = |session: &Session| -> FxHashSet<usize> {
        let pages = site.nodes.iter().filter(|page| !page.is_barred_to(session));
        pages.flat_map(|page| page.edges_for(session)).map(|edge| edge.to).collect()
    };
    let (public, mut open) = (offered(&Session::default()), Vec::new());
    for session in sessions {
        let own = if session.is_logged_in { offered(session) } else { FxHashSet::default() };
        let who = session.roles.first().map_or(STRANGER, String::as_str);
        for (at, node) in site.nodes.iter().enumerate() {
            // A link that nobody followed leads to a page for those who are offered it.
            let is_unfollowed = node.kind == Kind::Link && node.edges.is_empty();
            if is_unfollowed && !public.contains(&at) && !own.contains(&at) && at != site.home
                || node.is_barred_to(session) && !has_asked(node, session)
            {
                open.push((node.name.trim_start_matches("GET "), who));
            }
        }
    }
    let (page, who) = open.first()?;
    Some(some_of(format!("{page} was not asked for as {who}"), open.len() - 1))
}

/// The links that nobody followed.
pub fn unfollowed(site: &Site) -> Option<String> {
    let mut open = site.nodes.iter().filter(|node| node.kind == Kind::Link && node.edges.is_empty());
    let first = open.next()?;
    Some(some_of(format!("nobody followed the link {}", first.name), open.count()))
}
