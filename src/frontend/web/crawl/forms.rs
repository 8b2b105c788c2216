//! The only two forms that a crawl sends: the login and the logout.

use std::rc::Rc;

use itertools::Itertools;
use url::Url;

use super::client::Post;
use super::plan::User;
use super::walk::{Browser, Crawler};
use crate::frontend::web::address::{Address, is_confidential, is_route};
use crate::frontend::web::html::Form;
use crate::frontend::web::observation::{LoginPage, Reply, Submission, action_of, variable_for};
use crate::frontend::web::site::Notes;
use crate::source::{Diagnostic, Fallible, Span};

/// A form that was sent, and what came back.
pub struct Sent {
    pub submission: Submission,
    pub status: u16,
    pub shows_login_form: bool,
}

const WRONG_PASSWORD: &str = "not-the-right-one";

fn login_form<'a>(reply: &'a Reply, user: Option<&User>) -> Option<&'a Form> {
    let known = |form: &Form| {
        form.fields.iter().filter(|it| user.is_some_and(|user| user.fields.contains_key(&it.name))).count()
    };
    let forms = reply.html.forms.iter().filter(|form| form.asks_for_password() || known(form) > 0);
    // A form for signing up has the same fields, and more.
    forms.min_by_key(|form| (std::cmp::Reverse(known(form)), form.fields.len()))
}

impl Crawler<'_> {
    /// Reads the login page, before any other.
    pub fn learn_login(&mut self, login: &Rc<Address>, place: Span) -> Fallible<()> {
        let Some(reply) = self.client.ask(&mut Default::default(), login, None, false) else { return Ok(()) };
        let form = self.checked_login_form(login, &reply, self.plan.users.first(), place)?;
        self.login = LoginPage::new(&reply.address.url, &reply.html, form);
        let start = self.client.names.address(self.plan.start.clone());
        let first = start.and_then(|start| self.client.ask(&mut Default::default(), &start, None, false));
        if let Some((page, first)) = self.login.as_mut().zip(first) {
            page.compare_with_start(&self.client.names, &first);
        }
        Ok(())
    }

    fn checked_login_form<'r>(
        &mut self,
        login: &Rc<Address>,
        reply: &'r Reply,
        user: Option<&User>,
        place: Span,
    ) -> Fallible<&'r Form> {
        let Some(form) = login_form(reply, user) else {
            let answer = reply.visit(login, &mut self.client.names, None, self.origin).answer;
            let message = format!("there is no login form at {}: the server answered {answer}", login.name);
            return Err(Diagnostic::error("login", message)
                .at(place)
                .help("if a script makes the form, record the site as a HAR file"));
        };
        let names = || form.fields.iter().map(|field| &field.name);
        match user.into_iter().flat_map(|user| user.fields.keys()).find(|key| !names().contains(key)) {
            Some(key) => Err(Diagnostic::unknown("field of the login form", key, names()).at(place)),
            None => Ok(form),
        }
    }

    /// Nothing if the server gave no answer.
    pub fn log_in(
        &mut self,
        browser: &mut Browser,
        user: &User,
        is_wrong: bool,
        (login, place): (&Rc<Address>, Span),
    ) -> Fallible<Option<Sent>> {
        self.client.task = format!("logging in as {}", user.role);
        let Some(page) = self.client.ask(&mut browser.jar, login, None, false) else { return Ok(None) };
        let form = self.checked_login_form(login, &page, Some(user), place)?;
        let (mut values, mut notes) = (Vec::new(), Notes::default());
        let is_password =
            |kind: &str, name: &str| kind == "password" || !form.asks_for_password() && is_confidential(name);
        if is_wrong
            && !form.fields.iter().any(|it| user.fields.contains_key(&it.name) && is_password(&it.kind, &it.name))
        {
            return Err(
                Diagnostic::error("login", format!("`{}` has no password that could be wrong", user.role)).at(place)
            );
        }
        for field in &form.fields {
            let (name, entry) = (&field.name, user.fields.get(&field.name));
            let (value, told) = match entry {
                Some(_) if is_wrong && is_password(&field.kind, name) => (WRONG_PASSWORD, WRONG_PASSWORD.to_owned()),
                Some(entry) if field.kind == "password" || is_confidential(name) => {
                    self.client.names.hide_password(&entry.value);
                    (entry.value.as_str(), entry.variable.clone().unwrap_or_else(|| variable_for(name)))
                }
                Some(entry) => (entry.value.as_str(), entry.variable.as_ref().unwrap_or(&entry.value).clone()),
                None => (field.value.as_str(), String::new()),
            };
            values.push((name.as_str(), value));
            notes.0.push(if entry.is_some() { ("send", format!("{name}={told}")) } else { ("hidden", name.clone()) });
        }
        let action = action_of(&page.address.url, &page.html, form).filter(|it| it.origin() == login.url.origin());
        let action =
            action.ok_or_else(|| Diagnostic::error("login", "the login form is sent to another origin").at(place))?;
        Ok(self.submit(browser, &page.address, action, form.is_post, &values, notes))
    }

    /// By the form that the user was shown, or else by a link, which may lead to a form that asks again.
    pub fn log_out(&mut self, browser: &mut Browser, page: Option<Rc<Address>>, logout: &Url) -> Option<Sent> {
        self.client.task = "logging out".into();
        let asked = page.or_else(|| self.client.names.address(logout.clone()))?;
        let reply = self.client.ask(&mut browser.jar, &asked, None, true)?;
        let actions =
            reply.html.forms.iter().filter_map(|form| Some((form, action_of(&reply.address.url, &reply.html, form)?)));
        match actions.into_iter().find(|(form, action)| is_route(logout, action) && !form.asks_for_password()) {
            Some((form, action)) => {
                let values = form.fields.iter().map(|field| (field.name.as_str(), field.value.as_str())).collect_vec();
                let notes = Notes(form.fields.iter().map(|field| ("hidden", field.name.clone())).collect());
                self.submit(browser, &reply.address, action, form.is_post, &values, notes)
            }
            None if is_route(logout, &asked.url) => Some(self.sent(browser, &asked, &reply)),
            None => self.log_out(browser, None, logout),
        }
    }

    fn submit(
        &mut self,
        browser: &mut Browser,
        page: &Rc<Address>,
        action: Url,
        is_post: bool,
        values: &[(&str, &str)],
        fields: Notes,
    ) -> Option<Sent> {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(values).finish();
        let named = self.client.names.address(action)?;
        let reply = if is_post {
            self.client.ask(&mut browser.jar, &named, Some(Post { body, page }), true)?
        } else {
            let mut url = named.url.clone();
            url.set_query(Some(&body));
            self.client.ask(
                &mut browser.jar,
                &Rc::new(Address { url, name: named.name.clone(), is_confidential: true }),
                None,
                true,
            )?
        };
        let sent = self.sent(browser, &named, &reply);
        Some(Sent {
            submission: Submission { is_post, page: Some(Rc::clone(page)), fields, ..sent.submission },
            ..sent
        })
    }

    fn sent(&mut self, browser: &mut Browser, asked: &Rc<Address>, reply: &Reply) -> Sent {
        let visit = self.digest(browser, asked, reply);
        Sent {
            submission: Submission { from: 0, to: 0, is_post: false, page: None, fields: Notes::default(), visit },
            status: reply.first_status(),
            shows_login_form: self
                .login
                .as_ref()
                .is_some_and(|it| it.form_in(&reply.address.url, &reply.html).is_some()),
        }
    }
}
