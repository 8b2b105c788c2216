//! A browser's recording (HAR 1.2) as an observation. Its logins and logouts divide it among visitors.

mod format;

use std::rc::Rc;

use itertools::Itertools;
use url::Url;

use self::format::{Entry, headers};
use super::address::{Address, Names, covers, is_confidential, is_route, looks_like_logout};
use super::config::Config;
use super::guard::{LOGGED_IN, STRANGER};
use super::html::{self, Html};
use super::infer;
use super::observation::{
    End, LoginPage, Observation, Reply, Standing, Submission, Visit, Visitor, action_of, variable_for,
};
use super::site::{Notes, Site};
use crate::frontend::Reader;
use crate::limits;
use crate::source::{Diagnostic, FileId, Span};

fn is_password(field: &str) -> bool {
    ["pass", "pwd"].iter().any(|part| field.to_lowercase().contains(part))
}

/// A request with the redirects that followed it.
struct Exchange<'a> {
    first: &'a Entry,
    asked: Rc<Address>,
    reply: Reply,
    origin: Span,
}

struct Recording<'a> {
    config: &'a Config,
    names: Names,
    login: Option<LoginPage>,
    logout: Option<Url>,
    seen: Observation,
    /// The visitor who is browsing, and the role of the last login.
    current: usize,
    role: String,
}

/// Also gives why pages of them are not known.
fn exchanges<'a>(entries: &'a [(Entry, Span)], names: &mut Names) -> (Vec<Exchange<'a>>, Vec<String>) {
    let (mut found, mut gaps, mut is_taken) = (Vec::<Exchange>::new(), Vec::new(), vec![false; entries.len()]);
    let mut address_of = |url: Result<Url, _>| names.address(url.ok()?);
    let addresses = entries.iter().map(|entry| address_of(Url::parse(&entry.0.request.url))).collect_vec();
    let mut last_seen = rustc_hash::FxHashMap::<Rc<Address>, usize>::default();
    for (first, asked) in addresses.iter().enumerate().filter_map(|(at, address)| Some((at, address.as_ref()?))) {
        let (mut at, mut address, mut redirects) = (first, Rc::clone(asked), Vec::new());
        if is_taken[first] {
            continue;
        }
        let status = loop {
            let response = &entries[at].0.response;
            let status = u16::try_from(response.status).unwrap_or(u16::MAX);
            is_taken[at] = true;
            let location =
                headers(&response.headers, "location").chain(response.redirect.as_deref()).find(|it| !it.is_empty());
            let Some(location) = location.filter(|_| matches!(status, 301..=303 | 307 | 308)) else {
                break Some(status);
            };
            let target = address_of(address.url.join(location));
            redirects.push((status, target.clone()));
            let next = (at + 1..entries.len())
                .take(limits::HAR_LOOKAHEAD)
                .find(|&it| !is_taken[it] && addresses[it] == target);
            match target.zip(next) {
                Some((target, next)) => (address, at) = (target, next),
                None => break None,
            }
        };
        // A 304 says that the page is as it was.
        let earlier = last_seen.get(&address).filter(|_| status == Some(304)).map(|&it| found[it].reply.html.clone());
        let html = earlier.or_else(|| entries[at].0.html()).unwrap_or_else(|| {
            let is_page = status.is_some_and(|status| status < 400);
            gaps.extend(
                is_page.then(|| format!("the recording lacks the content of {}; save it with content", address.name)),
            );
            Html::default()
        });
        last_seen.insert(Rc::clone(&address), found.len());
        let (reply, asked) = (Reply { redirects, status, address, html }, Rc::clone(asked));
        found.push(Exchange { first: &entries[first].0, asked, reply, origin: entries[first].1 });
    }
    (found, gaps)
}

/// The first page gives the origin.
fn first_page(reader: &mut Reader, entries: &[(Entry, Span)], whole: Span) -> Option<Url> {
    let urls = entries.iter().filter_map(|entry| Some((&entry.0, Url::parse(&entry.0.request.url).ok()?)));
    let urls = urls.filter(|it| matches!(it.1.scheme(), "http" | "https")).collect_vec();
    let pages = || urls.iter().filter(|it| it.0.request.method == "GET");
    let Some((_, start)) = pages().find(|it| it.0.is_html() || it.0.response.status >= 300).or_else(|| pages().next())
    else {
        reader.report(Diagnostic::error("no-model", "this recording holds no page").at(whole));
        return None;
    };
    let others = urls.iter().map(|it| it.1.origin()).filter(|it| *it != start.origin());
    let others = others.map(|it| it.ascii_serialization()).unique().join(", ");
    if !others.is_empty() {
        let own = start.origin().ascii_serialization();
        let message = format!("only {own} is read, and the requests to {others} are left out");
        reader.report(Diagnostic::warning("not-modelled", message).at(whole));
    }
    Some(start.clone())
}

/// Where the first password went, and the page with its form: that same path, or else the page that sent it.
fn first_login(entries: &[(Entry, Span)], start: &Url) -> Option<(Url, Option<Url>)> {
    let path_of = |url: &str| {
        let mut url = Url::parse(url).ok().filter(|url| url.origin() == start.origin())?;
        url.set_query(None);
        Some(url)
    };
    let mut own = entries.iter().filter_map(|entry| Some((&entry.0, path_of(&entry.0.request.url)?)));
    let (entry, action) = own.clone().find(|it| it.0.fields().iter().any(|field| is_password(&field.0)))?;
    let is_page = own.any(|it| it.0.request.method == "GET" && is_route(&action, &it.1));
    let page = if is_page {
        Some(action.clone())
    } else {
        headers(&entry.request.headers, "referer").next().and_then(path_of)
    };
    Some((action, page))
}

fn hide_secrets(entry: &Entry, names: &mut Names) {
    let cookies = headers(&entry.request.headers, "cookie").flat_map(|list| list.split(';'));
    let set = headers(&entry.response.headers, "set-cookie").filter_map(|it| it.split(';').next());
    cookies.chain(set).filter_map(|it| it.split_once('=')).for_each(|cookie| names.hide_token(cookie.1));
    entry.fields().iter().filter(|it| is_password(&it.0)).for_each(|field| names.hide_password(&field.1));
}

pub fn read(reader: &mut Reader, file: FileId, config: &Config) -> Option<Site> {
    let (text, whole) = (reader.sources.text(file), Span::start_of(file));
    reader.sources.withhold(file);
    let entries = reader.or_report(format::entries(file, &text))?;
    let (entries, unanswered): (Vec<_>, Vec<_>) = entries.into_iter().partition(|it| it.0.response.status >= 100);
    unanswered.iter().for_each(|it| reader.abstracted(it.1, "this request got no answer, and is left out"));
    let start = first_page(reader, &entries, whole)?;
    let route = |route: &Option<toml::Spanned<String>>| start.join(route.as_ref()?.get_ref()).ok();
    let (action, form_page) = first_login(&entries, &start).unzip();
    let (login, logout) = (route(&config.crawl.login).or(form_page.flatten()), route(&config.crawl.logout));
    let mut names = Names::new(start.clone(), login.clone(), config.crawl.ignore_query.clone());
    entries.iter().for_each(|entry| hide_secrets(&entry.0, &mut names));
    let (exchanges, gaps) = exchanges(&entries, &mut names);
    let seen = Observation {
        login: login.and_then(|url| names.address(url)),
        visitors: vec![Visitor::new("", Standing::Stranger)],
        assumptions: vec!["the recording starts with nobody logged in".into()],
        gaps,
        ..Observation::new(names.address(start)?)
    };
    let login = login_page(&exchanges, &names);
    let actions = login.iter().map(|page| page.action.clone()).chain(action).collect_vec();
    let mut recording = Recording { config, login, logout, names, seen, current: 0, role: String::new() };
    exchanges.iter().for_each(|exchange| recording.add(reader, exchange, &actions));
    Some(infer::site(&recording.seen, reader.sources.name(file), whole, true))
}

fn login_page(exchanges: &[Exchange], names: &Names) -> Option<LoginPage> {
    let mut replies =
        exchanges.iter().map(|exchange| &exchange.reply).filter(|reply| names.is_login(&reply.address.url));
    let mut page = replies.find_map(|reply| {
        LoginPage::new(&reply.address.url, &reply.html, reply.html.forms.iter().find(|form| form.asks_for_password())?)
    })?;
    page.compare_with_start(names, &exchanges.first()?.reply);
    Some(page)
}

impl Recording<'_> {
    fn is_logged_in(&self) -> bool {
        self.seen.visitors[self.current].standing == Standing::LoggedIn
    }

    fn is_logout(&self, url: &Url) -> bool {
        self.logout.as_ref().map_or_else(|| looks_like_logout(url), |logout| is_route(logout, url))
    }

    /// `logins` are the URLs to which the login's form goes.
    fn add(&mut self, reader: &mut Reader, exchange: &Exchange, logins: &[Url]) {
        let Exchange { first, asked, reply, origin } = exchange;
        let is_get = first.request.method == "GET";
        let mut actions = reply
            .html
            .forms
            .iter()
            .filter(|form| !form.asks_for_password())
            .filter_map(|form| action_of(&asked.url, &reply.html, form));
        let asks_again = is_get && reply.redirects.is_empty() && actions.any(|it| self.is_logout(&it));
        let has_secret = || first.fields().iter().any(|it| is_confidential(&it.0));
        if !is_get && logins.iter().any(|it| it.path() == asked.url.path()) && has_secret() {
            self.log_in(exchange);
        } else if self.is_logout(&asked.url) && !asks_again && reply.first_status() < 400 && self.is_logged_in() {
            let visit = self.visit(exchange);
            self.turn(exchange, visit, Standing::LoggedOut, Notes::default());
        } else if is_get {
            self.browse(exchange);
        } else {
            let method = html::one_line(&first.request.method);
            reader.abstracted(*origin, format!("{method} {} is no login or logout, and is left out", asked.name));
        }
    }

    fn is_followed(&self, link: &Address) -> bool {
        !self.is_logout(&link.url) && !self.config.crawl.avoid.iter().any(|it| covers(it, &link.name))
    }

    fn visit(&mut self, exchange: &Exchange) -> Visit {
        let mut visit = exchange.reply.visit(&exchange.asked, &mut self.names, self.login.as_ref(), exchange.origin);
        if let End::Page(page) = &mut visit.end {
            page.links.retain(|link| self.is_followed(link));
        }
        visit
    }

    fn referer(&mut self, exchange: &Exchange) -> Option<Rc<Address>> {
        self.names.address(Url::parse(headers(&exchange.first.request.headers, "referer").next()?).ok()?)
    }

    /// The page that a request comes from offers it, also if a script made the link.
    fn browse(&mut self, exchange: &Exchange) {
        let (visit, referer) =
            (self.visit(exchange), self.referer(exchange).filter(|_| self.is_followed(&exchange.asked)));
        let Observation { visitors, submissions, .. } = &mut self.seen;
        let landing = submissions.iter_mut().rev().find(|it| it.to == self.current).map(|it| &mut it.visit);
        let earlier = visitors[self.current].visits.iter_mut().rev().take(limits::HAR_LOOKAHEAD).chain(landing);
        let mut pages = earlier.filter_map(|it| if let End::Page(page) = &mut it.end { Some(page) } else { None });
        if let Some(page) = pages.find(|page| Some(&page.address) == referer.as_ref()) {
            page.links.push(Rc::clone(&exchange.asked));
        }
        visitors[self.current].visits.push(visit);
    }

    /// The role is that of the user whose fields these are, or else the name that was sent.
    fn log_in(&mut self, exchange: &Exchange) {
        let (fields, visit) = (exchange.first.fields(), self.visit(exchange));
        let hidden = self.login.iter().flat_map(|it| &it.html.forms).flat_map(|it| &it.fields);
        let hidden =
            hidden.filter(|it| matches!(it.kind.as_str(), "hidden" | "submit")).map(|it| &it.name).collect_vec();
        let open =
            fields.iter().filter(|field| !is_confidential(&field.0) && !hidden.contains(&&field.0)).collect_vec();
        let mut users = self.config.crawl.users.iter();
        let user = users
            .find(|(_, known)| open.iter().any(|it| known.get(&it.0).is_some_and(|value| *value.get_ref() == it.1)));
        let name =
            user.map(|user| user.0.get_ref()).or(open.first().map(|field| &field.1)).map(|name| html::one_line(name));
        let role =
            name.filter(|name| ![STRANGER, LOGGED_IN, ""].contains(&name.as_str())).unwrap_or_else(|| "user".into());
        let note = |field: &(String, String)| match () {
            () if hidden.contains(&&field.0) => ("hidden", field.0.clone()),
            () if open.contains(&field) => ("send", format!("{}={}", field.0, field.1)),
            () => ("send", format!("{}={}", field.0, variable_for(&field.0))),
        };
        let (reply, notes) = (&exchange.reply, Notes(fields.iter().map(note).collect()));
        let has_failed = reply.first_status() >= 400
            || self.login.as_ref().is_some_and(|it| it.form_in(&reply.address.url, &reply.html).is_some());
        // One who is logged in stays so when another login fails.
        if !has_failed || !self.is_logged_in() {
            self.role = role;
            self.turn(exchange, visit, if has_failed { Standing::FailedToLogIn } else { Standing::LoggedIn }, notes);
        }
    }

    fn turn(&mut self, exchange: &Exchange, visit: Visit, standing: Standing, mut fields: Notes) {
        let (visitor, page, from) = (Visitor::new(&self.role, standing), self.referer(exchange), self.current);
        let Observation { visitors, submissions, .. } = &mut self.seen;
        self.current = visitors.iter().position(|it| it.name == visitor.name).unwrap_or_else(|| {
            visitors.push(visitor);
            visitors.len() - 1
        });
        if standing == Standing::LoggedOut {
            fields.0.extend(exchange.first.fields().into_iter().map(|field| ("hidden", field.0)));
        }
        if submissions.iter().all(|it| (it.from, it.to) != (from, self.current)) {
            let is_post = exchange.first.request.method != "GET";
            submissions.push(Submission { from, to: self.current, is_post, page, fields, visit });
        }
    }
}
