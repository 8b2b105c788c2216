//! What a page offers: its title, its links and its forms.

use std::ops::Range;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use itertools::Itertools;

const LONGEST_TITLE: usize = 100;

#[derive(Clone, Default)]
pub struct Html {
    pub title: String,
    pub base: Option<String>,
    /// Each with the bytes of its tag.
    pub links: Vec<(String, Range<usize>)>,
    pub forms: Vec<Form>,
    pub headings: String,
    /// All that is shown.
    pub text: String,
}

#[derive(Clone, Default)]
pub struct Form {
    pub action: String,
    pub is_post: bool,
    /// What a browser would send if nothing were filled in.
    pub fields: Vec<Field>,
    pub place: Range<usize>,
    has_button: bool,
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub value: String,
    /// The `type` of its input.
    pub kind: String,
}

impl Form {
    pub fn asks_for_password(&self) -> bool {
        self.fields.iter().any(|field| field.kind == "password")
    }
}

/// On one line, and short.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ").chars().filter(|c| !c.is_control()).take(LONGEST_TITLE).collect()
}

fn attribute(tag: &StartTag<usize>, name: &str) -> Option<String> {
    tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(&value.value).into_owned())
}

fn keyword(tag: &StartTag<usize>, name: &str) -> Option<String> {
    attribute(tag, name).map(|value| value.trim().to_lowercase())
}

/// The URL in `5; url='next.html'`.
fn refresh_target(content: &str) -> Option<String> {
    let rest = content.split_once([';', ','])?.1.trim();
    let named = rest.split_once('=').filter(|it| it.0.trim().eq_ignore_ascii_case("url"));
    Some(named.map_or(rest, |it| it.1).trim().trim_matches(['\'', '"']).to_owned())
}

fn add_field(form: &mut Form, tag: &StartTag<usize>) {
    let kind = keyword(tag, "type").unwrap_or_else(|| if **tag.name == *b"button" { "submit" } else { "text" }.into());
    let is_sent = match kind.as_str() {
        _ if attribute(tag, "disabled").is_some() => false,
        "checkbox" | "radio" => attribute(tag, "checked").is_some(),
        // The Enter key presses the first button.
        "submit" => !std::mem::replace(&mut form.has_button, true),
        other => !matches!(other, "button" | "reset" | "image" | "file"),
    };
    let unset = if matches!(kind.as_str(), "checkbox" | "radio") { "on" } else { "" };
    let value = attribute(tag, "value").unwrap_or_else(|| unset.into());
    form.fields.extend(attribute(tag, "name").filter(|_| is_sent).map(|name| Field { name, value, kind }));
}

pub fn parse(text: &str) -> Html {
    let mut emitter = DefaultEmitter::<usize>::new_with_span();
    emitter.naively_switch_states(true);
    let (mut html, mut is_in_form, mut templates) = (Html::default(), false, 0usize);
    // The element whose text is no part of the body, or is a heading.
    let mut inside = Vec::new();
    for token in Tokenizer::new_with_emitter(text, emitter).flatten() {
        match token {
            Token::StartTag(tag) if **tag.name == *b"template" => templates += 1,
            Token::EndTag(tag) if **tag.name == *b"template" => templates = templates.saturating_sub(1),
            _ if templates > 0 => {}
            Token::StartTag(tag) => {
                let (place, mut link) = (tag.span.start..tag.span.end, None);
                match &tag.name[..] {
                    // A script turns a link with `data-method` into a form.
                    b"a" | b"area" if keyword(&tag, "data-method").is_none_or(|it| it == "get") => {
                        link = attribute(&tag, "href");
                    }
                    b"frame" | b"iframe" => link = attribute(&tag, "src"),
                    b"meta" if keyword(&tag, "http-equiv").is_some_and(|it| it == "refresh") => {
                        link = attribute(&tag, "content").as_deref().and_then(refresh_target);
                    }
                    b"base" if html.base.is_none() => html.base = attribute(&tag, "href"),
                    b"form" if !std::mem::replace(&mut is_in_form, true) => html.forms.push(Form {
                        action: attribute(&tag, "action").unwrap_or_default(),
                        is_post: keyword(&tag, "method").is_some_and(|it| it == "post"),
                        place: place.clone(),
                        ..Form::default()
                    }),
                    b"input" | b"button" if is_in_form => html.forms.last_mut().into_iter().for_each(|it| add_field(it, &tag)),
                    b"title" | b"script" | b"style" | b"h1" | b"h2" => inside = tag.name.to_vec(),
                    _ => {}
                }
                html.links.extend(link.map(|link| (link, place)));
            }
            Token::EndTag(tag) if **tag.name == *b"form" => is_in_form = false,
            Token::EndTag(tag) if **tag.name == *inside => inside.clear(),
            Token::String(words) => {
                let words = String::from_utf8_lossy(&words.value);
                match &inside[..] {
                    b"title" if html.title.is_empty() => html.title = words.into_owned(),
                    b"title" | b"script" | b"style" => {}
                    element => {
                        html.text.extend([&words, " "]);
                        html.headings.push_str(if element.is_empty() { "" } else { words.trim() });
                    }
                }
            }
            _ => {}
        }
    }
    html
}
