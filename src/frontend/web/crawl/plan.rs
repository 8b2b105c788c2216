//! The settings of a crawl, checked before the first request.

use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use toml::Spanned;
use ureq::tls::{Certificate, PemItem, parse_pem};
use url::Url;

use crate::frontend::Reader;
use crate::frontend::web::address::{covers, is_route, looks_like_logout};
use crate::frontend::web::config::{Config, span_of};
use crate::frontend::web::guard::{LOGGED_IN, STRANGER};
use crate::limits;
use crate::source::{Diagnostic, Fallible, Span, read_bytes};

pub struct Plan {
    pub start: Url,
    /// With the place that an error about it points at, which is never a line with a password.
    pub login: Option<(Url, Span)>,
    pub logout: Option<Url>,
    pub users: Vec<User>,
    pub tries_wrong_password: bool,
    /// The pages that `[web]` names without a `*`. They are asked for even if nobody is offered them.
    pub named: Vec<Url>,
    pub avoid: Vec<String>,
    pub roots: Vec<Certificate<'static>>,
    pub pages: usize,
    pub clicks: usize,
    pub samples: usize,
    pub time: Duration,
    pub request_time: Duration,
}

pub struct User {
    pub role: String,
    pub fields: IndexMap<String, Entry>,
}

pub struct Entry {
    pub value: String,
    /// `$NAME`, if it comes from the environment.
    pub variable: Option<String>,
}

fn entry(text: &str) -> Result<Entry, String> {
    let is_name = |name: &&str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match text.strip_prefix('$').filter(is_name) {
        Some(name) => match std::env::var(name) {
            Ok(value) => Ok(Entry { value, variable: Some(text.to_owned()) }),
            Err(_) => Err(format!("the environment has no variable `{name}`")),
        },
        None => Ok(Entry { value: text.to_owned(), variable: None }),
    }
}

fn start_of(url: &str) -> Fallible<Url> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match parsed {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        Some(_) => {
            Err(Diagnostic::error("usage", "the URL holds a user's name").help("give users under `[web.crawl.users]`"))
        }
        None => Err(Diagnostic::error("usage", format!("`{url}` is no web address"))
            .help("start it with `http://` or `https://`")),
    }
}

impl Plan {
    pub fn new(reader: &Reader, url: &str, config: &Config) -> Fallible<Self> {
        let (start, settings) = (start_of(url)?, &config.crawl);
        let wrong = |at: &Spanned<String>, message: String| Diagnostic {
            span: span_of(reader, at),
            ..Diagnostic::error("config", message)
        };
        let route = |route: &Spanned<String>| {
            let url = start.join(route.get_ref()).ok().filter(|url| url.origin() == start.origin());
            url.ok_or_else(|| wrong(route, format!("`{}` is not on the site that is crawled", route.get_ref())))
        };
        let mut users = Vec::new();
        for (role, fields) in &settings.users {
            let name = role.get_ref();
            if settings.login.is_none() {
                return Err(wrong(role, "there are users, but no `login`".into())
                    .help("name the page with the form, as in `login = \"/login\"`"));
            } else if [STRANGER, LOGGED_IN, ""].contains(&name.as_str())
                || name.contains(" after ")
                || name.contains(char::is_control)
            {
                return Err(wrong(role, format!("a role cannot be named `{name}`")));
            }
            let field = |(key, text): (&String, &Spanned<String>)| {
                Ok((key.clone(), entry(text.get_ref()).map_err(|why| wrong(text, why))?))
            };
            users.push(User { role: name.clone(), fields: fields.iter().map(field).collect::<Fallible<_>>()? });
        }
        users.sort_by(|left, right| left.role.cmp(&right.role));
        let mut roots = Vec::new();
        if let Some((name, file)) = settings.certificate.as_ref().zip(reader.config) {
            let path = Path::new(reader.sources.name(file)).with_file_name(name.get_ref());
            let bytes = read_bytes(&path).map_err(|problem| Diagnostic { span: span_of(reader, name), ..problem })?;
            roots.extend(
                parse_pem(&bytes)
                    .flatten()
                    .filter_map(|item| if let PemItem::Certificate(it) = item { Some(it) } else { None }),
            );
            if roots.is_empty() {
                return Err(wrong(name, format!("`{}` holds no certificate in PEM form", name.get_ref())));
            }
        }
        let seconds = |given: Option<std::num::NonZeroU32>, default| {
            Duration::from_secs(given.map_or(default, |it| it.get().into()))
        };
        let named = config.private_patterns().filter(|pattern| !pattern.contains(['*', '{']));
        Ok(Self {
            login: settings
                .login
                .as_ref()
                .map(route)
                .transpose()?
                .zip(settings.login.as_ref().and_then(|it| span_of(reader, it))),
            logout: settings.logout.as_ref().map(route).transpose()?,
            users,
            tries_wrong_password: settings.try_wrong_password,
            named: named.filter_map(|name| start.join("/").ok()?.join(name).ok()).collect(),
            avoid: settings.avoid.clone(),
            roots,
            pages: settings.max_pages.map_or(limits::CRAWL_PAGES, usize::from),
            clicks: settings.max_clicks.map_or(limits::CRAWL_CLICKS, usize::from),
            samples: settings.samples.map_or(limits::CRAWL_SAMPLES, usize::from),
            time: seconds(settings.max_seconds, limits::CRAWL_SECONDS),
            request_time: seconds(settings.request_seconds, limits::REQUEST_SECONDS),
            start,
        })
    }

    pub fn is_logout(&self, url: &Url) -> bool {
        self.logout.as_ref().is_some_and(|logout| is_route(logout, url)) || looks_like_logout(url)
    }

    /// By its URL, or by its name.
    pub fn avoids(&self, names: [&str; 2]) -> bool {
        self.avoid.iter().any(|pattern| names.iter().any(|name| covers(pattern, name)))
    }
}
