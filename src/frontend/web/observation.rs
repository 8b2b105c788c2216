//! What a crawl or a recording has seen of a running site: each visitor's requests, and where they ended.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use url::Url;

use super::address::{Address, Names, is_confidential, is_route};
use super::guard::STRANGER;
use super::html::{self, Form, Html};
use super::site::Notes;
use crate::source::Span;

/// With more words of its own than this, a page has content beside its login form.
const WORDS_OF_A_REFUSAL: usize = 30;

pub struct Observation {
    pub start: Rc<Address>,
    /// `/`, where it is public although no link leads a stranger there.
    pub front_door: Option<Rc<Address>>,
    pub login: Option<Rc<Address>>,
    /// The stranger comes first.
    pub visitors: Vec<Visitor>,
    pub submissions: Vec<Submission>,
    /// The URLs that were offered once and not again, and would make each crawl's file differ.
    pub fleeting: FxHashSet<Rc<Address>>,
    pub gaps: Vec<String>,
    pub assumptions: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Stranger,
    LoggedIn,
    LoggedOut,
    FailedToLogIn,
}

pub struct Visitor {
    pub name: String,
    pub standing: Standing,
    pub visits: Vec<Visit>,
    /// The pages that it was offered, and that a limit kept it from reading in turn.
    pub unread: FxHashSet<String>,
}

#[derive(Clone)]
pub struct Visit {
    pub asked: Rc<Address>,
    /// Each status, and where each redirect led: `302 /login, 200`.
    pub answer: String,
    pub end: End,
    pub origin: Span,
}

#[derive(Clone)]
pub enum End {
    Page(Page),
    Refused,
    /// A refusal if somebody else gets the page, and otherwise a broken link.
    NotFound,
    ServerError(u16),
    /// A redirect that was not followed.
    Elsewhere,
}

#[derive(Clone)]
pub struct Page {
    pub address: Rc<Address>,
    pub title: String,
    pub links: Vec<Rc<Address>>,
}

/// A login or a logout, which turns one visitor into another.
pub struct Submission {
    pub from: usize,
    pub to: usize,
    pub is_post: bool,
    /// The page with the form.
    pub page: Option<Rc<Address>>,
    /// Its fields, without their secrets.
    pub fields: Notes,
    pub visit: Visit,
}

impl Observation {
    pub fn new(start: Rc<Address>) -> Self {
        let (front_door, login, visitors, submissions, fleeting, gaps, assumptions) = Default::default();
        Self { start, front_door, login, visitors, submissions, fleeting, gaps, assumptions }
    }
}

impl Visitor {
    pub fn new(role: &str, standing: Standing) -> Self {
        let name = match standing {
            Standing::Stranger => STRANGER.to_owned(),
            Standing::LoggedIn => role.to_owned(),
            Standing::LoggedOut => format!("{role} after logout"),
            Standing::FailedToLogIn => format!("{role} after a failed login"),
        };
        Self { name, standing, visits: Vec::new(), unread: FxHashSet::default() }
    }
}

impl Visit {
    pub fn page(&self) -> Option<&Page> {
        if let End::Page(page) = &self.end { Some(page) } else { None }
    }
}

/// `$API_KEY` for the field `api-key`.
pub fn variable_for(field: &str) -> String {
    let name: String =
        field.chars().map(|c| if c.is_ascii_alphabetic() { c.to_ascii_uppercase() } else { '_' }).collect();
    // The shell has a `PWD` of its own.
    format!("${}", if name.is_empty() || name == "PWD" { "PASSWORD" } else { &name })
}

pub fn resolve(page: &Url, html: &Html, link: &str) -> Option<Url> {
    html.base.as_ref().and_then(|base| page.join(base).ok()).as_ref().unwrap_or(page).join(link).ok()
}

/// A form without an action goes to its own page, whatever the base is.
pub fn action_of(page: &Url, html: &Html, form: &Form) -> Option<Url> {
    if form.action.is_empty() { Some(page.clone()) } else { resolve(page, html, &form.action) }
}

/// The login page, by which a refusal that shows its form is told from content.
pub struct LoginPage {
    pub html: Html,
    pub action: Url,
    fields: Vec<String>,
    /// Ordinary pages may have the form too, so that it takes more than the form to make a refusal.
    has_form_elsewhere: bool,
}

fn typed_fields(form: &Form) -> Vec<String> {
    form.fields.iter().filter(|it| it.kind != "hidden" && it.kind != "submit").map(|it| it.name.clone()).collect()
}

impl LoginPage {
    pub fn new(page: &Url, html: &Html, form: &Form) -> Option<Self> {
        let action = action_of(page, html, form)?;
        Some(Self { html: html.clone(), action, fields: typed_fields(form), has_form_elsewhere: true })
    }

    /// A login box on ordinary pages would be on the start page too.
    pub fn compare_with_start(&mut self, names: &Names, start: &Reply) {
        let is_the_login = names.is_login(&start.address.url) && start.redirects.is_empty();
        self.has_form_elsewhere = is_the_login
            || self.form_in(&start.address.url, &start.html).is_some()
                && !self.replaces_content(&start.address.url, &start.html);
    }

    pub fn form_in<'a>(&self, page: &Url, html: &'a Html) -> Option<&'a Form> {
        let is_sent_there = |form: &Form| {
            form.action.is_empty()
                || action_of(page, html, form).is_some_and(|it| it.path() == self.action.path() || is_route(page, &it))
        };
        html.forms.iter().find(|form| typed_fields(form) == self.fields && is_sent_there(form))
    }

    pub fn replaces_content(&self, page: &Url, html: &Html) -> bool {
        if self.form_in(page, html).is_none() {
            return false;
        }
        let known: FxHashSet<&str> = self.html.text.split_whitespace().collect();
        let own = html.text.split_whitespace().filter(|word| !known.contains(word)).count();
        let has_own_link = html.links.iter().any(|link| self.html.links.iter().all(|it| it.0 != link.0));
        // Without a heading, only the text can tell.
        let is_same = own == 0 || !html.headings.is_empty() && html.headings == self.html.headings && !has_own_link;
        own <= WORDS_OF_A_REFUSAL && (!self.has_form_elsewhere || is_same && html.title == self.html.title)
    }
}

/// The end of a chain of redirects, as the server gave it.
pub struct Reply {
    /// Each redirect's status and target; no target if it is on another origin.
    pub redirects: Vec<(u16, Option<Rc<Address>>)>,
    /// Nothing if the last redirect was not followed.
    pub status: Option<u16>,
    pub address: Rc<Address>,
    pub html: Html,
}

impl Reply {
    pub fn first_status(&self) -> u16 {
        self.redirects.first().map(|it| it.0).or(self.status).unwrap_or_default()
    }

    pub fn visit(&self, asked: &Rc<Address>, names: &mut Names, login: Option<&LoginPage>, origin: Span) -> Visit {
        let (url, html) = (&self.address.url, &self.html);
        let tokens = html.forms.iter().flat_map(|form| &form.fields).filter(|field| is_confidential(&field.name));
        tokens.for_each(|field| names.hide_token(&field.value));
        let mut steps = (self.redirects.iter())
            .map(|(status, to)| format!("{status} {}", to.as_ref().map_or("to another origin", |to| &to.name)))
            .chain(self.status.map(|status| status.to_string()));
        let mut answer = steps.join(", ");
        let end = match self.status {
            None => End::Elsewhere,
            Some(404 | 410) => End::NotFound,
            Some(status @ 500..) => End::ServerError(status),
            Some(400..) => End::Refused,
            Some(_) if !names.is_login(url) && login.is_some_and(|login| login.replaces_content(url, html)) => {
                answer.push_str(" with the login form");
                End::Refused
            }
            Some(_) => {
                let links = html.links.iter().filter(|link| !link.0.starts_with('#'));
                let links = links.filter_map(|link| names.address(resolve(url, html, &link.0)?)).unique().collect();
                let title = if names.may_write(&html.title) { html::one_line(&html.title) } else { String::new() };
                End::Page(Page { address: Rc::clone(&self.address), title, links })
            }
        };
        Visit { asked: Rc::clone(asked), answer, end, origin }
    }
}
