//! One visitor's way through the site: along the links, and then to what the others were shown.

use std::collections::VecDeque;
use std::rc::Rc;

use cookie_store::CookieStore;
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::client::Client;
use super::plan::Plan;
use crate::frontend::web::address::{Address, is_route};
use crate::frontend::web::observation::{End, LoginPage, Reply, Standing, Visit, Visitor, action_of, resolve};
use crate::limits;
use crate::source::Span;

/// A visitor with its cookies.
pub struct Browser {
    pub visitor: Visitor,
    pub jar: CookieStore,
    asked: FxHashSet<Rc<Address>>,
    /// The names of the pages for which it got no answer.
    pub unanswered: Vec<String>,
    pub is_offered_logout: bool,
    /// The first page on which it saw the form of the logout.
    pub logout_page: Option<Rc<Address>>,
}

pub struct Crawler<'a> {
    pub plan: &'a Plan,
    pub client: Client<'a>,
    pub login: Option<LoginPage>,
    /// Every URL at which somebody got a page.
    pub shown: IndexSet<Rc<Address>>,
    pub fleeting: FxHashSet<Rc<Address>>,
    pub origin: Span,
}

/// The links that are yet to be followed, each with the clicks that lead to it.
#[derive(Default)]
struct Frontier {
    queue: VecDeque<(Rc<Address>, usize)>,
    queued: FxHashSet<Rc<Address>>,
    /// How many URLs each name has had, and how many names each path.
    samples: FxHashMap<String, usize>,
    variants: FxHashMap<String, usize>,
    /// For each name, the URLs past its samples.
    spare: FxHashMap<String, VecDeque<(Rc<Address>, usize)>>,
}

impl Frontier {
    /// A URL that led to a new page does not count as a sample, so that a list is read on through `?page=2` and further.
    fn take_another(&mut self, name: &str) {
        match self.spare.get_mut(name).and_then(VecDeque::pop_front) {
            Some(next) => self.queue.push_back(next),
            None => self.samples.get_mut(name).into_iter().for_each(|count| *count = count.saturating_sub(1)),
        }
    }
}

impl Browser {
    pub fn new(role: &str, standing: Standing, jar: CookieStore) -> Self {
        let (visitor, asked) = (Visitor::new(role, standing), FxHashSet::default());
        Self { visitor, jar, asked, unanswered: Vec::new(), is_offered_logout: false, logout_page: None }
    }
}

impl Crawler<'_> {
    /// Notes whether the page offers a logout, and keeps of its links those that may be followed.
    pub fn digest(&mut self, browser: &mut Browser, asked: &Rc<Address>, reply: &Reply) -> Visit {
        let (plan, url) = (self.plan, &reply.address.url);
        let mut visit = reply.visit(asked, &mut self.client.names, self.login.as_ref(), self.origin);
        if let End::Page(page) = &mut visit.end {
            let actions: Vec<_> =
                reply.html.forms.iter().filter_map(|form| action_of(url, &reply.html, form)).collect();
            if plan.logout.as_ref().is_some_and(|logout| actions.iter().any(|action| is_route(logout, action))) {
                browser.logout_page.get_or_insert_with(|| Rc::clone(&page.address));
            }
            browser.is_offered_logout |=
                page.links.iter().map(|link| &link.url).chain(&actions).any(|it| plan.is_logout(it));
            page.links.retain(|link| !plan.is_logout(&link.url) && !plan.avoids([link.target(), &link.name]));
        }
        visit
    }

    pub fn fetch(&mut self, browser: &mut Browser, address: &Rc<Address>) -> Option<Visit> {
        let reply = self.client.ask(&mut browser.jar, address, None, false)?;
        Some(self.digest(browser, address, &reply))
    }

    /// Breadth first, so that a limit cuts off what is farthest from the start.
    pub fn follow(&mut self, browser: &mut Browser, roots: &[Rc<Address>]) {
        self.client.task = format!("following links as {}", browser.visitor.name);
        let mut frontier = Frontier::default();
        roots.iter().for_each(|root| _ = self.admit(&mut frontier, browser, root, 0));
        while let Some((address, clicks)) = frontier.queue.pop_front() {
            let Some(visit) = self.fetch(browser, &address) else {
                match self.client.has_stopped {
                    true => _ = browser.visitor.unread.insert(address.name.clone()),
                    false => browser.unanswered.push(address.name.clone()),
                }
                browser.asked.insert(address);
                continue;
            };
            if let Some(page) = visit.page() {
                // A login page has a URL for each page that sends one there.
                let is_login = self.client.names.is_login(&page.address.url);
                self.shown.extend([&address, &page.address].into_iter().take(if is_login { 1 } else { 2 }).cloned());
                let names = frontier.samples.len();
                let new = page.links.iter().filter(|link| self.admit(&mut frontier, browser, link, clicks + 1));
                let doubtful = new.filter(|link| !link.is_confidential && link.name != link.target()).collect();
                self.note_fleeting(browser, &page.address, doubtful);
                if frontier.samples.len() > names && !is_login {
                    frontier.take_another(&address.name);
                }
            }
            browser.asked.insert(address);
            browser.visitor.visits.push(visit);
        }
    }

    /// Gives whether the link is new, and may be followed.
    fn admit(&mut self, frontier: &mut Frontier, browser: &mut Browser, link: &Rc<Address>, clicks: usize) -> bool {
        let samples = frontier.samples.get(&link.name).copied();
        let most = if self.client.names.is_login(&link.url) { 1 } else { self.plan.samples };
        if frontier.queued.contains(link) || browser.asked.contains(link) {
            return false;
        } else if samples >= Some(most) {
            frontier.queued.insert(Rc::clone(link));
            frontier.spare.entry(link.name.clone()).or_default().push_back((Rc::clone(link), clicks));
            return true;
        } else if samples.is_none() {
            let path = link.name.split('?').next().unwrap_or_default();
            let variants = frontier.variants.entry(path.to_owned()).or_default();
            let limit = match () {
                () if frontier.samples.len() >= self.plan.pages => {
                    Some(format!("the crawl reached its limit of {} pages (`max_pages`)", self.plan.pages))
                }
                () if clicks > self.plan.clicks => Some(format!(
                    "the crawl reached its limit of {} clicks from the start (`max_clicks`)",
                    self.plan.clicks
                )),
                () if *variants >= limits::CRAWL_QUERIES => {
                    Some(format!("{path} has more than {} queries (see `ignore_query`)", limits::CRAWL_QUERIES))
                }
                () => None,
            };
            if let Some(limit) = limit {
                self.client.gaps.extend((self.client.gaps.last() != Some(&limit)).then_some(limit));
                browser.visitor.unread.insert(link.name.clone());
                return false;
            }
            *variants += 1;
        }
        frontier.samples.insert(link.name.clone(), samples.unwrap_or(0) + 1);
        frontier.queued.insert(Rc::clone(link));
        frontier.queue.push_back((Rc::clone(link), clicks));
        true
    }

    /// Asks for the page again, to see which of these links it offers each time.
    fn note_fleeting(&mut self, browser: &mut Browser, page: &Rc<Address>, links: Vec<&Rc<Address>>) {
        if links.is_empty() {
            return;
        }
        let again = self.client.ask(&mut browser.jar, page, None, false).map(|reply| reply.html).unwrap_or_default();
        let names = &mut self.client.names;
        let kept: FxHashSet<_> =
            again.links.iter().filter_map(|link| names.address(resolve(&page.url, &again, &link.0)?)).collect();
        self.fleeting.extend(links.into_iter().filter(|link| !kept.contains(*link)).cloned());
    }

    pub fn probe(&mut self, browser: &mut Browser) {
        self.client.task = format!("asking for every page as {}", browser.visitor.name);
        for at in 0..self.shown.len() {
            let address = Rc::clone(&self.shown[at]);
            if browser.asked.insert(Rc::clone(&address)) {
                let visit = self.fetch(browser, &address);
                browser.visitor.visits.extend(visit);
            }
        }
    }
}
