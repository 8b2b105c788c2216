//! One visitor's way through the site: along the links, and then to what the others were shown.

use std::rc::Rc;

use cookie_store::CookieStore;
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::client::Client;
use super::frontier::{Admission, Frontier};
use super::plan::Plan;
use crate::frontend::web::address::{Address, is_route};
use crate::frontend::web::observation::{End, LoginPage, Reply, Standing, Visit, Visitor, action_of, resolve};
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
    pub has_skipped_queries: bool,
    pub origin: Span,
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
        while let Some((address, clicks)) = frontier.pop() {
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
                let names = frontier.names();
                let new = page.links.iter().filter(|link| self.admit(&mut frontier, browser, link, clicks + 1));
                let doubtful = new.filter(|link| !link.is_confidential && link.name != link.target()).collect();
                self.note_fleeting(browser, &page.address, doubtful);
                if frontier.names() > names && !is_login {
                    frontier.take_another(&address.name);
                }
            }
            browser.asked.insert(address);
            browser.visitor.visits.push(visit);
        }
    }

    /// Gives whether the link is new, and may be followed.
    fn admit(&mut self, frontier: &mut Frontier, browser: &mut Browser, link: &Rc<Address>, clicks: usize) -> bool {
        let most = if self.client.names.is_login(&link.url) { 1 } else { self.plan.samples };
        if browser.asked.contains(link) {
            return false;
        }
        match frontier.admit(self.plan, link, clicks, most) {
            Admission::New => return true,
            Admission::Known => {}
            Admission::Combination => self.has_skipped_queries = true,
            Admission::PastLimit(limit) => {
                self.client.gaps.extend((self.client.gaps.last() != Some(&limit)).then_some(limit));
                browser.visitor.unread.insert(link.name.clone());
            }
        }
        false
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
