//! Which links a visitor follows, and in what order.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::Plan;
use crate::frontend::web::address::Address;
use crate::limits;

/// With the clicks that lead to it.
type Link = (Rc<Address>, usize);
type Query = BTreeSet<String>;

#[derive(Default)]
pub struct Frontier {
    queue: VecDeque<Link>,
    known: FxHashSet<Rc<Address>>,
    /// For each name, how many of its URLs count as samples, and the URLs past those.
    samples: FxHashMap<String, (usize, VecDeque<Link>)>,
    /// Those of each path.
    queries: FxHashMap<String, Vec<Query>>,
}

pub enum Admission {
    New,
    Known,
    /// Its query only joins two others.
    Combination,
    PastLimit(String),
}

/// A list with filters and orders links to every combination of them. `?page=users&do=edit` is none, as long as
/// `?do=edit` is no link by itself.
fn is_combination(query: &Query, known: &[Query]) -> bool {
    let parts: Vec<&Query> = known.iter().filter(|it| it.len() < query.len() && it.is_subset(query)).collect();
    parts.iter().any(|first| parts.iter().any(|second| first.union(second).count() == query.len()))
}

impl Frontier {
    pub fn pop(&mut self) -> Option<Link> {
        self.queue.pop_front()
    }

    pub fn names(&self) -> usize {
        self.samples.len()
    }

    /// `most` is the number of samples for its name.
    pub fn admit(&mut self, plan: &Plan, link: &Rc<Address>, clicks: usize, most: usize) -> Admission {
        if !self.known.insert(Rc::clone(link)) {
            return Admission::Known;
        } else if !self.samples.contains_key(&link.name) {
            let (path, query) = link.name.split_once('?').unwrap_or((&link.name, ""));
            let query = query.split_terminator('&').map(String::from).collect();
            let others = self.queries.entry(path.to_owned()).or_default();
            let reached = |limit| Admission::PastLimit(format!("the crawl reached its limit of {limit}"));
            if is_combination(&query, others) {
                return Admission::Combination;
            } else if self.samples.len() >= plan.pages {
                return reached(format!("{} pages (`max_pages`)", plan.pages));
            } else if clicks > plan.clicks {
                return reached(format!("{} clicks from the start (`max_clicks`)", plan.clicks));
            } else if others.len() >= limits::CRAWL_QUERIES {
                return reached(format!("{} queries for {path} (see `ignore_query`)", limits::CRAWL_QUERIES));
            }
            others.push(query);
        }
        let (count, spare) = self.samples.entry(link.name.clone()).or_default();
        if *count < most {
            *count += 1;
            self.queue.push_back((Rc::clone(link), clicks));
        } else {
            spare.push_back((Rc::clone(link), clicks));
        }
        Admission::New
    }

    /// A URL that led to a new page does not count as a sample, so that a list is read on through `?page=2` and further.
    pub fn take_another(&mut self, name: &str) {
        let Some((count, spare)) = self.samples.get_mut(name) else { return };
        match spare.pop_front() {
            Some(next) => self.queue.push_back(next),
            None => *count = count.saturating_sub(1),
        }
    }
}
