//! A browser's recording (HAR 1.2) as an observation. Its logins and logouts divide it among visitors.

use std::rc::Rc;

use base64::Engine;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::address::{Address, Names, is_confidential, is_route, looks_like_logout};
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
use crate::source::{Diagnostic, Fallible, FileId, Span};

#[derive(Deserialize)]
struct Har<'a> {
    #[serde(borrow)]
    log: Log<'a>,
}

#[derive(Deserialize)]
struct Log<'a> {
    /// As text, which gives each its place.
    #[serde(borrow)]
    entries: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(default)]
    started_date_time: String,
    /// Chromium's addition.
    #[serde(rename = "_resourceType")]
    resource_type: Option<String>,
    request: Request,
    response: Response,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    method: String,
    url: String,
    #[serde(default)]
    headers: Vec<Pair>,
    post_data: Option<Content>,
}

#[derive(Deserialize)]
struct Response {
    status: i64,
    #[serde(default)]
    headers: Vec<Pair>,
    #[serde(rename = "redirectURL")]
    redirect: Option<String>,
    #[serde(default)]
    content: Content,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
    params: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    #[serde(default)]
    value: String,
}

fn headers<'a>(all: &'a [Pair], name: &'a str) -> impl Iterator<Item = &'a str> {
    all.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value.as_str())
}

impl Entry {
    fn is_html(&self) -> bool {
        self.response.content.mime_type.as_ref().is_some_and(|kind| kind.contains("html"))
    }

    /// A page, or data that a script asked for; no picture, style or script.
    fn is_wanted(&self) -> bool {
        let kind = self.resource_type.as_deref().or_else(|| headers(&self.request.headers, "sec-fetch-dest").next());
        let is_data = self.response.content.mime_type.as_ref().is_some_and(|kind| kind.contains("json"));
        let by_content = self.is_html() || is_data || self.response.status >= 300 && self.response.status != 304;
        kind.map_or(by_content, |kind| matches!(kind, "document" | "iframe" | "frame" | "xhr" | "fetch" | "empty"))
    }

    fn html(&self) -> Option<Html> {
        let content = &self.response.content;
        let Some(text) = content.text.as_ref().filter(|_| self.is_html()) else {
            return (!self.is_html()).then(Html::default);
        };
        Some(match content.encoding.as_deref() {
            Some("base64") => {
                let kind = headers(&self.response.headers, "content-type").next();
                html::parse(&html::decode(&base64::prelude::BASE64_STANDARD.decode(text).ok()?, kind))
            }
            _ => html::parse(text),
        })
    }

    /// Those of a form, or the texts of a JSON object.
    fn fields(&self) -> Vec<(String, String)> {
        let Some(Content { text, params, .. }) = &self.request.post_data else { return Vec::new() };
        let text = text.as_deref().unwrap_or_default();
        match serde_json::from_str::<serde_json::Map<_, _>>(text) {
            Ok(object) => {
                object.into_iter().filter_map(|(key, value)| Some((key, value.as_str()?.to_owned()))).collect()
            }
            Err(_) if text.is_empty() || text.starts_with("--") => {
                params.iter().map(|it| (it.name.clone(), it.value.clone())).collect()
            }
            Err(_) => url::form_urlencoded::parse(text.as_bytes()).into_owned().collect(),
        }
    }
}

fn is_password(field: &str) -> bool {
    ["pass", "pwd"].iter().any(|part| field.to_lowercase().contains(part))
}

fn entries(file: FileId, text: &str) -> Fallible<Vec<(Entry, Span)>> {
    let offset = |part: &str| part.as_ptr() as usize - text.as_ptr() as usize;
    let malformed = |part: &str, error: serde_json::Error| {
        let line: usize = part.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let at = offset(part) + line + error.column().saturating_sub(1);
        let message = error.to_string();
        let message = message.split(" at line ").next().unwrap_or_default();
        // A value of the wrong type is not repeated, since it may be a cookie.
        let message = message.rsplit_once(", expected ").map_or(message.into(), |it| format!("expected {}", it.1));
        let message = format!("this is no HAR recording: {message}");
        Diagnostic::error("syntax", message).at(Span::new(file, at..at))
    };
    let har: Har = serde_json::from_str(text).map_err(|error| malformed(text, error))?;
    let entries = har.log.entries.iter().map(|raw| {
        let entry: Entry = serde_json::from_str(raw.get()).map_err(|error| malformed(raw.get(), error))?;
        Ok((entry, Span::new(file, offset(raw.get())..offset(raw.get()) + 1)))
    });
    let mut entries: Vec<(Entry, Span)> = entries.collect::<Fallible<_>>()?;
    entries.retain(|entry| entry.0.is_wanted());
    entries.sort_by(|left, right| left.0.started_date_time.cmp(&right.0.started_date_time));
    Ok(entries)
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
        let status = loop {
            let response = &entries[at].0.response;
            if std::mem::replace(&mut is_taken[at], true) {
                break Err(None);
            }
            let Some(status) = u16::try_from(response.status).ok().filter(|&status| status >= 100) else {
                break Err(Some(format!("the request for {} got no answer", address.name)));
            };
            let location =
                headers(&response.headers, "location").chain(response.redirect.as_deref()).find(|it| !it.is_empty());
            let Some(location) = location.filter(|_| matches!(status, 301..=303 | 307 | 308)) else {
                break Ok(Some(status));
            };
            let target = address_of(address.url.join(location));
            redirects.push((status, target.clone()));
            let next = (at + 1..entries.len())
                .take(limits::HAR_LOOKAHEAD)
                .find(|&it| !is_taken[it] && addresses[it] == target);
            match target.zip(next) {
                Some((target, next)) => (address, at) = (target, next),
                None => break Ok(None),
            }
        };
        let status = match status {
            Ok(status) => status,
            Err(gap) => {
                gaps.extend(gap);
                continue;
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

pub fn read(reader: &mut Reader, file: FileId, config: &Config) -> Option<Site> {
    let (text, whole) = (reader.sources.text(file), Span::start_of(file));
    reader.sources.withhold(file);
    let entries = reader.or_report(entries(file, &text))?;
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
        let message =
            format!("only {} is read, and the requests to {others} are left out", start.origin().ascii_serialization());
        reader.report(Diagnostic::warning("not-modelled", message).at(whole));
    }
    let route = |route: &Option<toml::Spanned<String>>| start.join(route.as_ref()?.get_ref()).ok();
    let mut logins = urls
        .iter()
        .filter(|it| it.1.origin() == start.origin() && it.0.fields().iter().any(|field| is_password(&field.0)));
    // The first password goes to the login, and the page that sends it has the form.
    let action = logins.next().map(|(entry, url)| (entry, url.join(url.path()).unwrap_or_else(|_| url.clone())));
    let referer = action.as_ref().and_then(|it| Url::parse(headers(&it.0.request.headers, "referer").next()?).ok());
    let is_own_page = |action: &Url| urls.iter().any(|it| it.0.request.method == "GET" && is_route(action, &it.1));
    let action = action.map(|it| it.1);
    let login = route(&config.crawl.login)
        .or(action.clone().filter(is_own_page))
        .or(referer.and_then(|it| it.join(it.path()).ok()));
    let mut names = Names::new(start.clone(), login.clone(), config.crawl.ignore_query.clone());
    for (entry, _) in &entries {
        let cookies = headers(&entry.request.headers, "cookie").flat_map(|list| list.split(';'));
        let set = headers(&entry.response.headers, "set-cookie").filter_map(|it| it.split(';').next());
        cookies.chain(set).filter_map(|it| it.split_once('=')).for_each(|cookie| names.hide_token(cookie.1));
        entry.fields().iter().filter(|it| is_password(&it.0)).for_each(|field| names.hide_password(&field.1));
    }
    let (exchanges, gaps) = exchanges(&entries, &mut names);
    let (first, visitors) = (names.address(start.clone())?, vec![Visitor::new("", Standing::Stranger)]);
    let (login, (submissions, fleeting)) = (login.and_then(|url| names.address(url)), Default::default());
    let seen = Observation { start: first, front_door: None, login, visitors, submissions, fleeting, gaps };
    let mut recording =
        Recording { config, login: login_page(&exchanges, &names), names, seen, current: 0, role: String::new() };
    let (logout, action) = (
        route(&config.crawl.logout),
        recording.login.as_ref().map(|it| it.action.clone()).into_iter().chain(action).collect_vec(),
    );
    let is_logout = |url: &Url| logout.as_ref().map_or_else(|| looks_like_logout(url), |logout| is_route(logout, url));
    for exchange in &exchanges {
        let (url, is_get) = (&exchange.asked.url, exchange.first.request.method == "GET");
        let asks_again = is_get
            && exchange.reply.redirects.is_empty()
            && exchange.reply.html.forms.iter().any(|form| {
                action_of(url, &exchange.reply.html, form).is_some_and(|it| is_logout(&it)) && !form.asks_for_password()
            });
        if !is_get
            && action.iter().any(|it| it.path() == url.path())
            && exchange.first.fields().iter().any(|it| is_confidential(&it.0))
        {
            recording.log_in(exchange);
        } else if is_logout(url) && !asks_again && exchange.reply.first_status() < 400 && recording.is_logged_in() {
            let visit = recording.visit(exchange);
            recording.turn(exchange, visit, Standing::LoggedOut, Notes::default());
        } else if is_get {
            recording.browse(exchange);
        } else {
            reader.abstracted(
                exchange.origin,
                format!(
                    "{} {} is no login or logout, and is left out",
                    html::one_line(&exchange.first.request.method),
                    exchange.asked.name
                ),
            );
        }
    }
    let seen = &mut recording.seen;
    let visits = seen
        .visitors
        .iter_mut()
        .flat_map(|it| &mut it.visits)
        .chain(seen.submissions.iter_mut().map(|it| &mut it.visit));
    for visit in visits {
        if let End::Page(page) = &mut visit.end {
            page.links.retain(|link| {
                !is_logout(&link.url) && !config.crawl.avoid.iter().any(|it| super::address::covers(it, &link.name))
            });
        }
    }
    reader.assumptions.push("the recording starts with nobody logged in".into());
    Some(infer::site(seen, reader.sources.name(file), whole, true))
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

    fn visit(&mut self, exchange: &Exchange) -> Visit {
        exchange.reply.visit(&exchange.asked, &mut self.names, self.login.as_ref(), exchange.origin)
    }

    fn referer(&mut self, exchange: &Exchange) -> Option<Rc<Address>> {
        self.names.address(Url::parse(headers(&exchange.first.request.headers, "referer").next()?).ok()?)
    }

    /// The page that a request comes from offers it, also if a script made the link.
    fn browse(&mut self, exchange: &Exchange) {
        let (visit, referer) = (self.visit(exchange), self.referer(exchange));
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
