//! A user's visit, and the evidence that the login worked and lasted. Without it, a site would seem to have no private
//! pages.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::forms::Sent;
use super::plan::User;
use super::walk::{Browser, Crawler};
use crate::frontend::web::address::Address;
use crate::frontend::web::observation::{Standing, Visit};
use crate::source::{Diagnostic, Fallible, Span};

pub struct Session {
    pub browser: Browser,
    pub login: Sent,
    /// How many of its visits came from following links.
    followed: usize,
    /// Where the settings name the login.
    place: Span,
}

/// What a stranger gets.
pub struct Baseline {
    /// The names of the pages to which links lead, and of all links.
    public: FxHashSet<String>,
    offered: FxHashSet<String>,
    refused: FxHashSet<Rc<Address>>,
    is_offered_logout: bool,
}

/// Whether the page came under the name that was asked for.
fn is_served(visit: &Visit) -> bool {
    visit.page().is_some_and(|page| page.address.name == visit.asked.name)
}

impl Baseline {
    pub fn of(stranger: &Browser, public: FxHashSet<String>) -> Self {
        let visits = || stranger.visitor.visits.iter();
        let pages = visits().filter_map(Visit::page).filter(|page| public.contains(&page.address.name));
        Self {
            offered: pages.flat_map(|page| &page.links).map(|link| link.name.clone()).collect(),
            refused: visits().filter(|it| !is_served(it)).map(|it| Rc::clone(&it.asked)).collect(),
            is_offered_logout: stranger.is_offered_logout,
            public,
        }
    }

    fn refuses(&self, visit: &Visit) -> bool {
        is_served(visit) && self.refused.contains(&visit.asked)
    }

    fn lacks_a_link_of(&self, visit: &Visit) -> bool {
        let page = visit.page().filter(|page| self.public.contains(&page.address.name));
        page.is_some_and(|page| page.links.iter().any(|link| !self.offered.contains(&link.name)))
    }
}

fn failed(role: &str, login: &Sent, what: &str, place: Span) -> Diagnostic {
    let visit = &login.submission.visit;
    let title = visit.page().filter(|page| !page.title.is_empty()).map(|page| format!(" (\"{}\")", page.title));
    let message = format!(
        "the login as `{role}` failed: {} answered {}{}{what}",
        visit.asked.name,
        visit.answer,
        title.unwrap_or_default()
    );
    Diagnostic::error("login", message).at(place).help("check this user's fields under `[web.crawl.users]`")
}

impl Crawler<'_> {
    /// Logs in, and follows the links. Nothing if the server gave no answer.
    pub fn browse_as(
        &mut self,
        user: &User,
        start: &Rc<Address>,
        form: (&Rc<Address>, Span),
    ) -> Fallible<Option<Session>> {
        let mut browser = Browser::new(&user.role, Standing::LoggedIn, Default::default());
        let Some(login) = self.log_in(&mut browser, user, false, form)? else { return Ok(None) };
        if login.status >= 400 {
            return Err(failed(&user.role, &login, "", form.1));
        }
        let visit = &login.submission.visit;
        let landing = visit.page().filter(|_| !login.shows_login_form);
        let own = landing.filter(|page| page.address.name != visit.asked.name).map(|page| &page.address);
        let roots = [start].into_iter().chain(own).chain(landing.into_iter().flat_map(|page| &page.links));
        self.follow(&mut browser, &roots.cloned().collect_vec());
        Ok(Some(Session { followed: browser.visitor.visits.len(), browser, login, place: form.1 }))
    }

    /// An error if the user got no more than a stranger. Gives whether the session has lasted.
    pub fn confirm(&mut self, session: &mut Session, stranger: &Baseline) -> Fallible<bool> {
        let Session { browser, login, followed, place } = session;
        let (role, visits) = (browser.visitor.name.clone(), &browser.visitor.visits);
        let landing = login.submission.visit.page().map(|page| &page.address.name);
        let is_new =
            |it: &Visit| is_served(it) && !stranger.public.contains(&it.asked.name) && Some(&it.asked.name) != landing;
        let guarded = visits.iter().find(|it| stranger.refuses(it));
        let has_worked = guarded.is_some()
            || browser.is_offered_logout && !stranger.is_offered_logout
            || !login.shows_login_form && visits[..*followed].iter().any(is_new);
        if !has_worked && login.shows_login_form {
            return Err(failed(&role, login, " with the login form again", *place));
        } else if !has_worked && !self.client.has_stopped {
            return Err(failed(&role, login, ", and after that the site showed only what it shows a stranger", *place));
        }
        let witness = guarded.or_else(|| visits.iter().find(|it| stranger.lacks_a_link_of(it)));
        let again = witness.map(|it| Rc::clone(&it.asked)).and_then(|page| self.fetch(browser, &page));
        let has_ended = again.is_some_and(|it| !stranger.refuses(&it) && !stranger.lacks_a_link_of(&it));
        if has_ended {
            self.client
                .gaps
                .push(format!("the session of {role} ended during the crawl; put the link that ends it under `avoid`"));
        }
        Ok(!has_ended)
    }
}
