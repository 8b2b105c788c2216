//! From an observation to a graph: a link for each request, a page for each name, and who is meant to get it.
//!
//! Everything is sorted by name, so that the same site gives the same graph.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::address::{Address, ID};
use super::guard::Guard;
use super::observation::{End, Observation, Page, Standing, Submission, Visit};
use super::site::{ADDRESSABLE, BROKEN, Edge, Kind, Marks, Node, Notes, Site};
use crate::graph;
use crate::source::Span;

/// Where requests end that get no page. The name of a page starts with `/`.
const REFUSED: &str = "refused";
const ELSEWHERE: &str = "elsewhere";

type Visitors = BTreeSet<usize>;

/// A node's place in the file: by the name of the page that it is about, and then by its kind.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Of(&'a str, Part),
    Submission(usize),
    End(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Link,
    Page,
    /// Only a click leads there, since a URL that nobody is offered is no broken link.
    BrokenLink,
}

/// Where a request led, what the server answered, and a URL for a name with an identifier.
type Outcome<'a> = (Key<'a>, Option<&'a str>, Option<&'a str>);

struct Draft<'a> {
    origin: Span,
    visitors: Visitors,
    titles: BTreeSet<&'a str>,
    edges: BTreeMap<Outcome<'a>, Visitors>,
}

struct Inference<'a> {
    seen: &'a Observation,
    drafts: BTreeMap<Key<'a>, Draft<'a>>,
}

/// `keeps_unfollowed` says whether a link that nobody followed is part of the graph.
pub fn site(seen: &Observation, path: &str, origin: Span, keeps_unfollowed: bool) -> Site {
    let mut inference = Inference { seen, drafts: BTreeMap::new() };
    inference.draft(Key::Of(&seen.start.name, Part::Link), origin);
    let broken = inference.add_requests();
    inference.add_links(&broken, keeps_unfollowed);
    let (audiences, drafts) = (audiences(seen), &inference.drafts);
    let index: BTreeMap<&Key, usize> = drafts.keys().zip(0..).collect();
    let node = |(key, draft)| {
        let mut node = inference.node(key, draft, &audiences);
        node.edges = inference.edges(key, draft, &index);
        node
    };
    let home = index[&Key::Of(&seen.start.name, Part::Link)];
    Site {
        observed: Some(seen.start.url.origin().ascii_serialization()),
        gaps: seen.gaps.iter().cloned().chain(outages(seen)).unique().map(|gap| (gap, origin)).collect(),
        assumptions: seen.assumptions.clone(),
        ..Site::new(path, origin, drafts.iter().map(node).collect(), home)
    }
}

/// A gateway's error for a page that others got does not say whether the application refuses it.
fn outages(seen: &Observation) -> impl Iterator<Item = String> {
    let visits = || seen.visitors.iter().flat_map(|visitor| visitor.visits.iter().map(move |visit| (visitor, visit)));
    let served: FxHashSet<&Address> = visits().filter(|it| it.1.page().is_some()).map(|it| &*it.1.asked).collect();
    visits()
        .filter(move |it| matches!(it.1.end, End::ServerError(502..=504)) && served.contains(&*it.1.asked))
        .map(|(visitor, visit)| format!("{} answered {} to {}", visit.asked.name, visit.answer, visitor.name))
}

/// Each page that a visitor got, also as the answer to a form.
fn pages_of(seen: &Observation, visitor: usize) -> impl Iterator<Item = &Page> {
    let landings = seen.submissions.iter().filter(move |it| it.to == visitor).map(|it| &it.visit);
    seen.visitors[visitor].visits.iter().chain(landings).filter_map(Visit::page)
}

/// For each page, the stranger and the users who are offered it, and not refused.
fn audiences(seen: &Observation) -> FxHashMap<&str, Visitors> {
    let mut audiences = FxHashMap::<&str, Visitors>::default();
    let browsing = seen.visitors.iter().positions(|it| matches!(it.standing, Standing::Stranger | Standing::LoggedIn));
    for visitor in browsing {
        let visits = seen.visitors[visitor].visits.iter().into_group_map_by(|visit| visit.asked.name.as_str());
        let pages = pages_of(seen, visitor).into_group_map_by(|page| page.address.name.as_str());
        let landings = seen.submissions.iter().filter(|it| it.to == visitor).filter_map(|it| it.visit.page());
        let roots = landings
            .map(|page| &page.address)
            .chain([&seen.start])
            .chain(&seen.login)
            .chain(seen.front_door.iter().filter(|_| visitor == 0));
        let offered = graph::reachable(roots.map(|root| root.name.as_str()), |name| {
            let redirected = visits.get(name).into_iter().flatten().filter_map(|it| Some(&it.page()?.address));
            let read = pages.get(name).filter(|_| !seen.visitors[visitor].unread.contains(name));
            let links = read.into_iter().flatten().flat_map(|page| &page.links);
            redirected.chain(links).map(|address| address.name.as_str())
        });
        let mut meant =
            offered.iter().copied().filter(|name| pages.contains_key(name) || !visits.contains_key(name)).collect_vec();
        if !seen.visitors[visitor].unread.is_empty() {
            // A page that it did not read may offer anything. So it takes a page that shows the link only to others.
            let shared = (0..seen.visitors.len()).flat_map(|other| pages_of(seen, other));
            let shared = shared.filter(|page| offered.contains(page.address.name.as_str()));
            let shared = shared.filter(|page| !seen.visitors[visitor].unread.contains(&page.address.name));
            let withheld: FxHashSet<&str> = shared.flat_map(|page| &page.links).map(|it| it.name.as_str()).collect();
            meant.extend(pages.keys().filter(|name| !withheld.contains(*name)));
        }
        meant.into_iter().for_each(|name| _ = audiences.entry(name).or_default().insert(visitor));
    }
    audiences
}

impl<'a> Inference<'a> {
    fn draft(&mut self, key: Key<'a>, origin: Span) -> &mut Draft<'a> {
        let (visitors, titles, edges) = Default::default();
        self.drafts.entry(key).or_insert(Draft { origin, visitors, titles, edges })
    }

    fn example(&self, address: &'a Rc<Address>) -> Option<&'a str> {
        let is_fit = !address.is_confidential && !self.seen.fleeting.contains(address);
        Some(address.target()).filter(|&target| is_fit && target != address.name)
    }

    fn add_outcome(&mut self, from: Key<'a>, visitor: usize, visit: &'a Visit, is_broken: bool, after: usize) {
        let to = match &visit.end {
            _ if is_broken => Key::End(BROKEN),
            End::Page(page) => Key::Of(&page.address.name, Part::Page),
            End::Elsewhere => Key::End(ELSEWHERE),
            End::Refused | End::NotFound | End::ServerError(_) => Key::End(REFUSED),
        };
        let (example, end) = (self.example(&visit.asked), self.draft(to.clone(), visit.origin));
        end.visitors.insert(after);
        end.titles.extend(visit.page().map(|page| page.title.as_str()));
        // Of the URLs with one name and one outcome, the first stands for all.
        let edges = &mut self.draft(from, visit.origin).edges;
        let answer = Some(visit.answer.as_str());
        if !edges.iter().any(|(known, visitors)| (&known.0, known.1) == (&to, answer) && visitors.contains(&visitor)) {
            edges.entry((to, answer, example)).or_default().insert(visitor);
        }
    }

    /// Gives the links that are broken, each with the visitor who found that.
    fn add_requests(&mut self) -> FxHashSet<(usize, &'a Address)> {
        let (seen, mut broken) = (self.seen, FxHashSet::default());
        let visits = seen.visitors.iter().flat_map(|visitor| &visitor.visits);
        let is_itself =
            |visit: &&Visit| visit.page().is_some_and(|page| !seen.login.iter().any(|it| it.name == page.address.name));
        let served: FxHashSet<&Address> = visits.filter(is_itself).map(|visit| &*visit.asked).collect();
        for (at, visitor) in seen.visitors.iter().enumerate() {
            let offered: FxHashSet<&Address> =
                pages_of(seen, at).flat_map(|page| &page.links).map(|it| &**it).collect();
            for visit in &visitor.visits {
                let fails = match visit.end {
                    End::NotFound => !served.contains(&*visit.asked),
                    ref other => matches!(other, End::ServerError(_)),
                };
                if fails && offered.contains(&*visit.asked) {
                    broken.insert((at, &*visit.asked));
                    self.add_outcome(Key::Of(&visit.asked.name, Part::BrokenLink), at, visit, true, at);
                }
                // One who got the same answer by typing the URL has asked for the page too.
                if !broken.contains(&(at, &*visit.asked)) || served.contains(&*visit.asked) || visit.asked == seen.start
                {
                    self.add_outcome(Key::Of(&visit.asked.name, Part::Link), at, visit, false, at);
                }
            }
        }
        for (at, submission) in seen.submissions.iter().enumerate() {
            self.add_outcome(Key::Submission(at), submission.from, &submission.visit, false, submission.to);
        }
        broken
    }

    fn add_links(&mut self, broken: &FxHashSet<(usize, &'a Address)>, keeps_unfollowed: bool) {
        let seen = self.seen;
        for visitor in 0..seen.visitors.len() {
            for page in pages_of(seen, visitor) {
                let from = Key::Of(&page.address.name, Part::Page);
                let origin = self.drafts[&from].origin;
                for link in &page.links {
                    let part = if broken.contains(&(visitor, &**link)) { Part::BrokenLink } else { Part::Link };
                    let to = Key::Of(&link.name, part);
                    if keeps_unfollowed && !self.drafts.contains_key(&Key::Of(&link.name, Part::BrokenLink)) {
                        self.draft(to.clone(), origin);
                    }
                    if self.drafts.contains_key(&to) {
                        self.draft(from.clone(), origin).edges.entry((to, None, None)).or_default().insert(visitor);
                    }
                }
            }
        }
        for (at, submission) in seen.submissions.iter().enumerate() {
            if let Some(page) = self.form_page(submission).and_then(|page| self.drafts.get_mut(&page)) {
                page.edges.entry((Key::Submission(at), None, None)).or_default().insert(submission.from);
            }
        }
    }

    fn form_page(&self, submission: &'a Submission) -> Option<Key<'a>> {
        let page = Key::Of(&submission.page.as_ref()?.name, Part::Page);
        self.drafts.get(&page).is_some_and(|draft| draft.visitors.contains(&submission.from)).then_some(page)
    }

    fn node(&self, key: &Key<'a>, draft: &Draft, audiences: &FxHashMap<&str, Visitors>) -> Node {
        let (seen, new) = (self.seen, |kind, name: String| Node::new(kind, name, draft.origin));
        match *key {
            Key::Of(name, Part::Link) => {
                Node { marks: Marks::labelled(ADDRESSABLE), ..new(Kind::Link, format!("GET {name}")) }
            }
            Key::Of(name, Part::BrokenLink) => new(Kind::Link, format!("GET {name} (broken)")),
            Key::Of(name, Part::Page) => {
                let mut node = new(Kind::Page, name.to_owned());
                let is_login = seen.login.iter().any(|login| login.name == name);
                if let Some(users) = audiences.get(name).filter(|audience| !audience.contains(&0) && !is_login) {
                    node.marks = Marks::labelled("private");
                    node.marks.need_one_of(users.iter().map(|&user| seen.visitors[user].name.clone()).collect());
                }
                let title = draft.titles.iter().exactly_one().ok().filter(|it| !it.is_empty() && !name.contains(ID));
                node.notes.0.extend(title.map(|&title| ("title", title.to_owned())));
                node
            }
            Key::Submission(at) => {
                let submission = &seen.submissions[at];
                let (from, to) = (&seen.visitors[submission.from], &seen.visitors[submission.to]);
                let method = if submission.is_post { "POST" } else { "GET" };
                let mut node = new(
                    Kind::Action,
                    format!("{method} {} ({} to {})", submission.visit.asked.name, from.name, to.name),
                );
                node.notes = submission.fields.clone();
                node.marks.labels.extend(self.form_page(submission).is_none().then(|| ADDRESSABLE.to_owned()));
                node
            }
            Key::End(BROKEN) => Node { marks: Marks::labelled(BROKEN), ..new(Kind::Page, BROKEN.into()) },
            Key::End(name) => new(Kind::Page, name.into()),
        }
    }

    fn edges(&self, key: &Key, draft: &Draft, index: &BTreeMap<&Key, usize>) -> Vec<Edge> {
        let visitors = &self.seen.visitors;
        let is_page = matches!(key, Key::Of(_, Part::Page));
        let all = if is_page { draft.visitors.len() } else { visitors.len() };
        // If each visitor has one outcome, the one of the stranger is that of everybody else.
        let takers = || draft.edges.values().flatten();
        let has_else = !is_page && takers().count() == all && takers().all_unique();
        let edge = |((to, answer, example), takers): (&Outcome, &Visitors)| {
            let guard = match () {
                () if takers.len() == all && !matches!(key, Key::Submission(_)) => Guard::Always,
                () if has_else && takers.contains(&0) => Guard::Else,
                () => Guard::one_of(takers.iter().map(|&it| visitors[it].name.as_str())),
            };
            let notes = [("answer", answer), ("url", example)].into_iter();
            let notes = Notes(notes.filter_map(|(key, text)| Some((key, (*text)?.to_owned()))).collect());
            let marks = if let Key::Submission(at) = key { self.outcome_marks(*at) } else { Marks::default() };
            Edge { to: index[to], guard, marks, notes }
        };
        draft.edges.iter().map(edge).sorted_by_key(|edge| edge.guard == Guard::Else).collect()
    }

    /// A visitor's name is its role, also where it says only what has happened to the session.
    fn outcome_marks(&self, submission: usize) -> Marks {
        let visitor = &self.seen.visitors[self.seen.submissions[submission].to];
        let label = match visitor.standing {
            Standing::LoggedIn => "login",
            Standing::FailedToLogIn => "error",
            Standing::LoggedOut | Standing::Stranger => "logout",
        };
        Marks { grants: [visitor.name.clone()].into(), ..Marks::labelled(label) }
    }
}
