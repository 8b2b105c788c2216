//! Observes a running site: as a stranger, as each user, after each logout and after each failed login.

mod client;
mod forms;
mod frontier;
mod plan;
mod session;
mod walk;

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use self::client::Client;
use self::plan::Plan;
use self::session::{Baseline, Session};
use self::walk::{Browser, Crawler};
use super::address::{Address, Names, is_confidential};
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
    let mut crawler = Crawler { plan: &plan, client, login: None, shown, fleeting, has_skipped_queries: false, origin };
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

impl Crawler<'_> {
    fn observe(&mut self) -> Fallible<Observation> {
        let (plan, names) = (self.plan, &mut self.client.names);
        let secrets = plan.users.iter().flat_map(|user| &user.fields).filter(|field| is_confidential(field.0));
        secrets.for_each(|field| names.hide_password(&field.1.value));
        let start =
            names.address(plan.start.clone()).ok_or_else(|| Diagnostic::error("usage", "this URL has no origin"))?;
        let login = plan.login.as_ref().and_then(|(url, place)| Some((names.address(url.clone())?, *place)));
        let form = login.as_ref().map(|(address, place)| (address, *place));
        form.map_or(Ok(()), |(address, place)| self.learn_login(address, place))?;

        let mut stranger = Browser::new("", Standing::Stranger, Default::default());
        self.follow(&mut stranger, &[&start].into_iter().chain(form.map(|it| it.0)).cloned().collect_vec());
        let mut sessions = Vec::new();
        for (user, form) in plan.users.iter().cartesian_product(form) {
            sessions.extend(self.browse_as(user, &start, form)?);
        }
        let front_door = self.front_door(&start, &sessions);
        self.follow(&mut stranger, front_door.as_slice());
        let public = stranger.visitor.visits.iter().filter_map(|it| Some(it.page()?.address.name.clone())).collect();

        let named = plan.named.iter().filter_map(|url| self.client.names.address(url.clone()));
        self.shown.extend(named.filter(|it| !plan.avoids([it.target(), &it.name]) && !plan.is_logout(&it.url)));
        self.probe(&mut stranger);
        sessions.iter_mut().for_each(|session| self.probe(&mut session.browser));
        let baseline = Baseline::of(&stranger, public);
        let (mut browsers, mut submissions) = (vec![stranger], Vec::new());
        for mut session in sessions {
            let (at, is_alive) = (browsers.len(), self.confirm(&mut session, &baseline)?);
            let after = if is_alive { self.after_logout(&mut session.browser) } else { None };
            submissions.push(Submission { to: at, ..session.login.submission });
            browsers.push(session.browser);
            if let Some((browser, submission)) = after {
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
        let seen = Observation { front_door, login: login.map(|it| it.0), submissions, ..Observation::new(start) };
        Ok(self.conclude(seen, browsers))
    }

    /// A crawl that starts in an area such as `/admin/` may be led to `/`. Anybody tries that address, so it is no
    /// user's own, unless users arrive there.
    fn front_door(&mut self, start: &Rc<Address>, sessions: &[Session]) -> Option<Rc<Address>> {
        let root = self.client.names.address(start.url.join("/").ok()?)?;
        let arrivals = sessions
            .iter()
            .flat_map(|it| it.browser.visitor.visits.first().into_iter().chain([&it.login.submission.visit]));
        let is_home = arrivals.filter_map(Visit::page).any(|page| page.address == root);
        (!is_home && self.shown.contains(&root)).then_some(root)
    }

    fn after_logout(&mut self, user: &mut Browser) -> Option<(Browser, Submission)> {
        let role = &user.visitor.name;
        let mut browser = Browser::new(role, Standing::LoggedOut, std::mem::take(&mut user.jar));
        let sent = self.log_out(&mut browser, user.logout_page.clone(), self.plan.logout.as_ref()?)?;
        if sent.status >= 400 {
            self.client.gaps.push(format!("the logout of {role} was answered with {}", sent.status));
            return None;
        }
        self.probe(&mut browser);
        Some((browser, sent.submission))
    }

    fn conclude(&mut self, seen: Observation, browsers: Vec<Browser>) -> Observation {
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
        let assumptions = [
            seen.front_door.as_ref().map(|_| "`/` is public, since anybody tries it".to_owned()),
            self.has_skipped_queries
                .then(|| "a query that only joins two that were asked for brings nothing new".into()),
            (!self.plan.avoid.is_empty())
                .then(|| format!("there is nothing to find at `{}`", self.plan.avoid.join("`, `"))),
        ];
        Observation {
            visitors: visitors.collect(),
            fleeting: std::mem::take(&mut self.fleeting),
            assumptions: assumptions.into_iter().flatten().collect(),
            gaps,
            ..seen
        }
    }
}
