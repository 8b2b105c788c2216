//! The entries of a HAR 1.2 file.

use base64::Engine;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::frontend::web::html::{self, Html};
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
pub struct Entry {
    #[serde(default)]
    started_date_time: String,
    /// Chromium's addition.
    #[serde(rename = "_resourceType")]
    resource_type: Option<String>,
    pub request: Request,
    pub response: Response,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub method: String,
    pub url: String,
    #[serde(default)]
    pub headers: Vec<Pair>,
    post_data: Option<Content>,
}

#[derive(Deserialize)]
pub struct Response {
    pub status: i64,
    #[serde(default)]
    pub headers: Vec<Pair>,
    #[serde(rename = "redirectURL")]
    pub redirect: Option<String>,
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
pub struct Pair {
    name: String,
    #[serde(default)]
    value: String,
}

pub fn headers<'a>(all: &'a [Pair], name: &'a str) -> impl Iterator<Item = &'a str> {
    all.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value.as_str())
}

impl Entry {
    pub fn is_html(&self) -> bool {
        self.response.content.mime_type.as_ref().is_some_and(|kind| kind.contains("html"))
    }

    /// A page, or data that a script asked for; no picture, style or script.
    fn is_wanted(&self) -> bool {
        let kind = self.resource_type.as_deref().or_else(|| headers(&self.request.headers, "sec-fetch-dest").next());
        let is_data = self.response.content.mime_type.as_ref().is_some_and(|kind| kind.contains("json"));
        let by_content = self.is_html() || is_data || self.response.status >= 300 && self.response.status != 304;
        kind.map_or(by_content, |kind| matches!(kind, "document" | "iframe" | "frame" | "xhr" | "fetch" | "empty"))
    }

    pub fn html(&self) -> Option<Html> {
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
    pub fn fields(&self) -> Vec<(String, String)> {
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

pub fn entries(file: FileId, text: &str) -> Fallible<Vec<(Entry, Span)>> {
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
