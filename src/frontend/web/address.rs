//! From URLs to the names of pages. URLs that differ in an identifier have one name, and no name holds a secret.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use url::{Position, Url};

pub const ID: &str = "{id}";
/// Parts of the names of fields and parameters whose values are never written.
const CONFIDENTIAL: [&str; 13] =
    ["pass", "pwd", "token", "secret", "csrf", "xsrf", "sess", "sid", "auth", "key", "sig", "nonce", "otp"];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub url: Url,
    /// `/orders/{id}`.
    pub name: String,
    /// The URL may hold a token, so that only the name may be written.
    pub is_confidential: bool,
}

impl Address {
    /// The path and the query.
    pub fn target(&self) -> &str {
        &self.url[Position::BeforePath..]
    }
}

/// `*` stands for any text. The first `/` may be left out.
pub fn matches(pattern: &str, name: &str) -> bool {
    let name = if pattern.starts_with(['/', '*']) { name } else { name.strip_prefix('/').unwrap_or(name) };
    let mut pieces = pattern.split('*');
    let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)).is_some_and(|rest| rest.ends_with(last))
}

/// A pattern without a query covers a page with any.
pub fn covers(pattern: &str, name: &str) -> bool {
    matches(pattern, name) || name.split_once('?').is_some_and(|(path, _)| matches(pattern, path))
}

/// Whether a URL is the route, perhaps with more parameters.
pub fn is_route(route: &Url, url: &Url) -> bool {
    let path = |url| Url::path(url).split(';').next().unwrap_or_default().trim_end_matches('/');
    path(route) == path(url)
        && route.origin() == url.origin()
        && route.query_pairs().all(|pair| url.query_pairs().contains(&pair))
}

pub fn looks_like_logout(url: &Url) -> bool {
    let last = url.path().trim_end_matches('/').rsplit('/').next().and_then(|last| last.split('.').next());
    let is_it = |word: &str| matches!(&*word.to_lowercase().replace(['-', '_'], ""), "logout" | "signout" | "logoff");
    last.is_some_and(is_it) || url.query_pairs().any(|(key, value)| is_it(&key) || is_it(&value))
}

pub fn is_confidential(key: &str) -> bool {
    let key = key.to_lowercase().replace("author", "").replace("side", "");
    CONFIDENTIAL.iter().any(|part| key.contains(part))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

/// A number or a date.
fn is_number(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_digit() || "-_.,:".contains(c))
}

/// A hash, a UUID or another random word.
fn is_random(word: &str) -> bool {
    let (digits, capitals) = (word.matches(char::is_numeric).count(), word.matches(char::is_uppercase).count());
    // `annualreport2024` has one.
    let numbers = word.split(char::is_alphabetic).filter(|number| !number.is_empty()).count();
    let is_hex = word.chars().all(|c| c.is_ascii_hexdigit());
    match word.len() {
        ..8 => false,
        8..16 => is_hex && digits < word.len(),
        length => is_hex || numbers > 1 || length >= 24 && digits > 1 || (length / 3..length).contains(&capitals),
    }
}

pub struct Names {
    pub start: Url,
    pub login: Option<Url>,
    /// Patterns of the parameters that make no page of their own.
    ignored: Vec<String>,
    passwords: Vec<String>,
    /// The long words in cookies and tokens.
    tokens: FxHashSet<String>,
    known: FxHashMap<Url, Rc<Address>>,
}

impl Names {
    pub fn new(start: Url, login: Option<Url>, ignored: Vec<String>) -> Self {
        let (passwords, tokens, known) = Default::default();
        Self { start, login, ignored, passwords, tokens, known }
    }

    pub fn hide_password(&mut self, password: &str) {
        self.passwords.extend((!password.is_empty()).then(|| password.to_owned()));
    }

    /// A cookie may also hold a plain word, such as the name of the last page.
    pub fn hide_token(&mut self, token: &str) {
        let is_token = |word: &&str| word.len() >= 16 || word.len() >= 6 && word.contains(char::is_numeric);
        self.tokens.extend(words(token).filter(is_token).map(String::from));
    }

    fn has_token(&self, text: &str) -> bool {
        words(text).any(|word| is_random(word) || self.tokens.contains(word))
    }

    /// Whether text from the server may be written out.
    pub fn may_write(&self, text: &str) -> bool {
        !self.has_token(text) && self.passwords.iter().all(|password| !text.contains(password))
    }

    pub fn is_login(&self, url: &Url) -> bool {
        self.login.as_ref().is_some_and(|login| is_route(login, url))
    }

    /// Nothing if it is on another origin.
    pub fn address(&mut self, mut url: Url) -> Option<Rc<Address>> {
        url.set_fragment(None);
        if let Some(known) = self.known.get(&url) {
            return Some(Rc::clone(known));
        } else if url.scheme() != self.start.scheme() || url.origin() != self.start.origin() {
            return None;
        }
        _ = (url.set_username(""), url.set_password(None));
        let named = self.login.as_ref().filter(|login| is_route(login, &url)).unwrap_or(&url);
        let (name, is_confidential) = self.name(named);
        let is_confidential = is_confidential || *named != url;
        let address = Rc::new(Address { url: url.clone(), name, is_confidential });
        self.known.insert(url, Rc::clone(&address));
        Some(address)
    }

    fn name(&self, url: &Url) -> (String, bool) {
        // Java's servers put the session after a `;`.
        let mut has_secret = url.path().contains(';');
        let mut segments = url.path().split('/').map(|segment| {
            let segment = segment.split(';').next().unwrap_or_default();
            let is_extension = |it: &(&str, &str)| it.1.len() <= 5 && it.1.chars().all(|c| c.is_ascii_alphabetic());
            let stem = segment.rsplit_once('.').filter(is_extension).map_or(segment, |it| it.0);
            let is_token = self.has_token(stem);
            has_secret |= is_token;
            if is_token || is_number(stem) { format!("{ID}{}", &segment[stem.len()..]) } else { segment.to_owned() }
        });
        let (path, mut query) = (segments.join("/"), Vec::new());
        for pair in url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').map_or((pair, None), |(key, value)| (key, Some(value)));
            let plain = percent_encoding::percent_decode_str(&pair.replace('+', " ")).decode_utf8_lossy().into_owned();
            let is_password = plain.split_once('=').is_some_and(|it| self.passwords.iter().any(|known| known == it.1));
            let is_secret = is_password || self.has_token(&plain) || is_confidential(key);
            has_secret |= is_secret;
            let is_word = |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
            query.extend(match value {
                _ if self.ignored.iter().any(|pattern| matches(pattern, key)) => None,
                _ if self.has_token(key) || is_number(key) => Some(ID.to_owned()),
                Some(value) if is_secret || is_number(value) || !is_word(&value.replace("%2F", "/")) => {
                    Some(format!("{key}={ID}"))
                }
                _ => Some(pair.to_owned()),
            });
        }
        let query = query.into_iter().sorted().dedup().join("&");
        (if query.is_empty() { path } else { format!("{path}?{query}") }, has_secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_and_tokens_are_no_part_of_a_name() {
        let start = Url::parse("http://shop.test/").unwrap();
        let mut names = Names::new(start.clone(), start.join("/login").ok(), vec!["_sort*".into()]);
        names.hide_token("k9k9k9k");
        for (url, name, is_confidential) in [
            ("/orders/17/edit#top", "/orders/{id}/edit", false),
            ("/day/2024-05-01.json", "/day/{id}.json", false),
            ("/v2/the-best-of-2024-in-pictures", "/v2/the-best-of-2024-in-pictures", false),
            ("/annualreport2024", "/annualreport2024", false),
            ("/index.php?page=admin&id=4&_sort_desc=a", "/index.php?id={id}&page=admin", false),
            ("/file/123e4567-e89b-12d3-a456-426614174000", "/file/{id}", true),
            ("/cart;jsessionid=A1?token=abc", "/cart?token={id}", true),
            ("/s/k9k9k9k", "/s/{id}", true),
            ("/login/?next=/orders", "/login", true),
        ] {
            let address = names.address(start.join(url).unwrap()).unwrap();
            assert_eq!((address.name.as_str(), address.is_confidential), (name, is_confidential));
        }
        assert_eq!(names.address(start.join("//shop.test:81/").unwrap()), None);
    }

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(
            covers("/admin/*", "/admin/a/b") && covers("a.html", "/a.html?x=y") && covers("*/delete/*", "/a/delete/")
        );
        assert!(!covers("/admin", "/admin/a") && !covers("/a*a", "/a") && !covers("/a?x=y", "/a"));
    }
}
