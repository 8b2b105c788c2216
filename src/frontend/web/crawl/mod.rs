//! Observes a running site: as a stranger, as each user, after each logout and after each failed login.

mod client;
mod forms;
mod plan;
mod walk;

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use self::client::Client;
use self::forms::Sent;
use self::plan::Plan;
use self::walk::{Browser, Crawler};
use super::address::{Address, Names};
use super::config::Config;
use super::observation::{Observation, Standing, Submission, Visit};
use super::site::Kind;
use super::{infer, wag};
use crate::frontend::Reader;
use crate::results::Crawl;
use crate::source::{Diagnostic, Fallible, Span};

/// The diagnostics stay with the reader.
pub fn run(reader: &mut Reader, url: &str, watch: &dyn Fn(&str) -> bool) -> Option<Crawl> {
    let config: Config = reader.config_table("web")?;
    let plan = reader.or_report(Plan::new(reader, url, &config))?;
    let origin = Span::start_of(reader.sources.add("the site", ""));
    let names = Names::new(plan.start.clone(), plan.login.clone().map(|it| it.0), config.crawl.ignore_query.clone());
    let (client, (shown, fleeting)) = (Client::new(&plan, names, watch), Default::default());
    let mut crawler = Crawler { plan: &plan, client, login: None, shown, fleeting, origin };
    let seen = reader.or_report(crawler.observe())?;
    let mut site = infer::site(&seen, "site", origin, false);
    config.apply_patterns(reader, &mut site);
    let pages = || site.nodes.iter().filter(|node| node.kind == Kind::Page && node.name.starts_with('/'));
    Some(Crawl {
        diagnostics: Vec::new(),
        pages: pages().count(),
        private_pages: pages().filter(|page| page.marks.has("private")).count(),
        requests: crawler.client.requests,
        gaps: site.gaps.iter().map(|gap| gap.0.clone()).collect(),
        text: Some(wag::write(&site)),
    })
}

/// The names of the pages that a visitor got under the name that it asked for.
fn served(browser: &Browser) -> impl Iterator<Item = &Visit> {
    browser.visitor.visits.iter().filter(|visit| is_served(visit))
}

fn is_served(visit: &Visit) -> bool {
    visit.page().is_some_and(|page| page.address.name == visit.asked.name)
}

fn login_failed(role: &str, sent: &Sent, what: &str, place: Span) -> Diagnostic {
    let Submission { visit, .. } = &sent.submission;
    let title = visit.page().filter(|page| !page.title.is_empty()).map(|page| format!(" (\"{}\")", page.title));
    let message = format!("the login as `{role}` failed: {} answered {}{}{what}", visit.asked.name, visit.answer, title.unwrap_or_default());
    Diagnostic::error("login", message).at(place).help("check this user's fields under `[web.crawl.users]`")
}

impl Crawler<'_> {
    fn observe(&mut self) -> Fallible<Observation> {
        let plan = self.plan;
        plan.users.iter().flat_map(|user| &user.fields).filter(|it| super::address::is_confidential(it.0)).for_each(|it| self.client.names.hide_password(&it.1.value));
        let start = self.client.names.address(plan.start.clone()).ok_or_else(|| Diagnostic::error("usage", "this URL has no origin"))?;
        let login = plan.login.as_ref().and_then(|(url, place)| Some((self.client.names.address(url.clone())?, *place)));
        let form = login.as_ref().map(|(address, place)| (address, *place));
        form.map_or(Ok(()), |(address, place)| self.learn_login(address, place))?;

        let mut browsers = vec![Browser::new("", Standing::Stranger, Default::default())];
        self.follow(&mut browsers[0], &[&start].into_iter().chain(form.map(|it| it.0)).cloned().collect_vec());
        let public: FxHashSet<String> = browsers[0].visitor.visits.iter().filter_map(|it| Some(it.page()?.address.name.clone())).collect();
        let mut logins = Vec::new();
        for (user, form) in plan.users.iter().cartesian_product(form) {
            let mut browser = Browser::new(&user.role, Standing::LoggedIn, Default::default());
            let Some(mut sent) = self.log_in(&mut browser, user, false, form)? else { continue };
            if sent.status >= 400 {
                return Err(login_failed(&user.role, &sent, "", form.1));
            }
            let landing = sent.submission.visit.page().filter(|_| !sent.shows_login_form);
            let own = landing.filter(|page| page.address.name != sent.submission.visit.asked.name).map(|page| &page.address);
            let roots = [&start].into_iter().chain(own).chain(landing.into_iter().flat_map(|page| &page.links));
            self.follow(&mut browser, &roots.cloned().collect_vec());
            sent.submission.to = browsers.len();
            logins.push((user, sent, browser.visitor.visits.len()));
            browsers.push(browser);
        }

        let named = plan.named.iter().filter_map(|url| self.client.names.address(url.clone())).collect_vec();
        self.shown.extend(named.into_iter().filter(|it| !plan.avoids([it.target(), &it.name]) && !plan.is_logout(&it.url)));
        let strangers_logout = browsers[0].is_offered_logout;
        browsers.iter_mut().for_each(|browser| self.probe(browser));
        let refused: FxHashSet<Rc<Address>> = browsers[0].visitor.visits.iter().filter(|it| !is_served(it)).map(|it| Rc::clone(&it.asked)).collect();
        let mut submissions = Vec::new();
        for ((user, sent, followed), form) in logins.into_iter().filter_map(|login| Some((login, form?))) {
            let (at, landing) = (sent.submission.to, sent.submission.visit.page().map(|page| page.address.name.clone()));
            let guarded = served(&browsers[at]).find(|it| refused.contains(&it.asked)).map(|it| Rc::clone(&it.asked));
            let is_new = |it: &Visit| is_served(it) && !public.contains(&it.asked.name) && Some(&it.asked.name) != landing.as_ref();
            let has_worked = guarded.is_some()
                || browsers[at].is_offered_logout && !strangers_logout
                || !sent.shows_login_form && browsers[at].visitor.visits[..followed].iter().any(is_new);
            if !has_worked && sent.shows_login_form {
                return Err(login_failed(&user.role, &sent, " with the login form again", form.1));
            } else if !has_worked && !self.client.has_stopped {
                return Err(login_failed(&user.role, &sent, ", and after that the site showed only what it shows a stranger", form.1));
            }
            submissions.push(sent.submission);
            if guarded.and_then(|page| self.fetch(&mut browsers[at], &page)).is_some_and(|visit| !is_served(&visit)) {
                self.client.gaps.push(format!("the session of {} ended during the crawl; put the link that ends it under `avoid`", user.role));
            } else if let Some((browser, submission)) = self.after_logout(&user.role, &mut browsers[at]) {
                submissions.push(Submission { from: at, to: browsers.len(), ..submission });
                browsers.push(browser);
            }
        }
        // Last, since it may lock an account.
        for (user, form) in plan.users.iter().filter(|_| plan.tries_wrong_password).cartesian_product(form) {
            let mut browser = Browser::new(&user.role, Standing::FailedToLogIn, Default::default());
            let Some(sent) = self.log_in(&mut browser, user, true, form)? else { continue };
            self.probe(&mut browser);
            submissions.push(Submission { to: browsers.len(), ..sent.submission });
            browsers.push(browser);
        }
        Ok(self.conclude(start, login.map(|it| it.0), browsers, submissions))
    }

    fn after_logout(&mut self, role: &str, user: &mut Browser) -> Option<(Browser, Submission)> {
        let mut browser = Browser::new(role, Standing::LoggedOut, std::mem::take(&mut user.jar));
        let sent = self.log_out(&mut browser, user.logout_page.clone(), self.plan.logout.as_ref()?)?;
        if sent.status >= 400 {
            self.client.gaps.push(format!("the logout of {role} was answered with {}", sent.status));
            return None;
        }
        self.probe(&mut browser);
        Some((browser, sent.submission))
    }

    fn conclude(&mut self, start: Rc<Address>, login: Option<Rc<Address>>, browsers: Vec<Browser>, submissions: Vec<Submission>) -> Observation {
        let mut gaps = std::mem::take(&mut self.client.gaps);
        if let Some(first) = browsers[0].visitor.visits.first().filter(|_| self.shown.is_empty()) {
            gaps.push(format!("no page was seen: {} answered {}", first.asked.name, first.answer));
        }
        // What a page without an answer offers is open, if it gave others one.
        let shown: FxHashSet<&str> = self.shown.iter().map(|it| it.name.as_str()).collect();
        let visitors = browsers.into_iter().map(|Browser { mut visitor, unanswered, .. }| {
            visitor.unread.extend(unanswered.into_iter().filter(|name| shown.contains(name.as_str())));
            visitor
        });
        Observation { start, login, visitors: visitors.collect(), submissions, fleeting: std::mem::take(&mut self.fleeting), gaps }
    }
}
