//! What a page offers: its title, its links and its forms.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use html5gum::{DefaultEmitter, StartTag, State, Token, Tokenizer};
use itertools::Itertools;

use crate::source::xml;

const LONGEST_TITLE: usize = 100;
/// The bytes in which a browser looks for the declaration of an encoding.
const PRESCAN: usize = 1024;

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
    declared: Option<&'static Encoding>,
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
    let usual = match &tag.name[..] {
        b"button" => "submit",
        b"select" => "select",
        _ => "text",
    };
    let kind = keyword(tag, "type").unwrap_or_else(|| usual.into());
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

/// A list sends its first option, unless another is selected.
fn add_option(form: &mut Form, tag: &StartTag<usize>, is_first: bool) {
    let list = form.fields.last_mut().filter(|field| field.kind == "select");
    if let Some(list) = list.filter(|_| is_first || attribute(tag, "selected").is_some()) {
        list.value = attribute(tag, "value").unwrap_or_default();
    }
}

/// The one in `text/html; charset=windows-1252`.
fn encoding_in(content_type: &str) -> Option<&'static Encoding> {
    let content_type = content_type.to_lowercase();
    let label = content_type.split_once("charset=")?.1.split(';').next()?;
    Encoding::for_label(label.trim().trim_matches(['"', '\'']).as_bytes())
}

/// A byte-order mark counts first, then the server's `Content-Type`, and then what the page declares.
pub fn decode(bytes: &[u8], content_type: Option<&str>) -> String {
    let in_page = || parse(&String::from_utf8_lossy(&bytes[..bytes.len().min(PRESCAN)])).declared;
    let declared = || xml::declared_encoding(bytes).or_else(|| in_page().map(Encoding::output_encoding));
    content_type.and_then(encoding_in).or_else(declared).unwrap_or(UTF_8).decode(bytes).0.into_owned()
}

/// How the content of an element is read, where that is not as markup. With no scripts, `noscript` holds markup, and
/// so does what follows a `<title/>` of SVG.
fn content_state(tag: &StartTag<usize>) -> Option<State> {
    match &tag.name[..] {
        _ if tag.self_closing => None,
        b"title" | b"textarea" => Some(State::RcData),
        b"script" => Some(State::ScriptData),
        b"style" | b"xmp" | b"iframe" | b"noembed" => Some(State::RawText),
        _ => None,
    }
}

pub fn parse(text: &str) -> Html {
    let mut tokens = Tokenizer::new_with_emitter(text, DefaultEmitter::<usize>::new_with_span());
    let (mut html, mut is_in_form, mut templates) = (Html::default(), false, 0usize);
    // The element whose text is no part of the body, or is a heading.
    let (mut inside, mut is_first_option) = (Vec::new(), false);
    while let Some(Ok(token)) = tokens.next() {
        if let Token::StartTag(tag) = &token
            && let Some(state) = content_state(tag)
        {
            tokens.set_state(state);
        }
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
                    b"meta" if html.declared.is_none() => {
                        let named = attribute(&tag, "charset").and_then(|it| Encoding::for_label(it.as_bytes()));
                        let is_type = keyword(&tag, "http-equiv").is_some_and(|it| it == "content-type");
                        html.declared = named.or_else(|| encoding_in(&attribute(&tag, "content").filter(|_| is_type)?));
                    }
                    b"base" if html.base.is_none() => html.base = attribute(&tag, "href"),
                    b"form" if !std::mem::replace(&mut is_in_form, true) => html.forms.push(Form {
                        action: attribute(&tag, "action").unwrap_or_default(),
                        is_post: keyword(&tag, "method").is_some_and(|it| it == "post"),
                        place: place.clone(),
                        ..Form::default()
                    }),
                    b"input" | b"button" | b"select" if is_in_form && let Some(form) = html.forms.last_mut() => {
                        add_field(form, &tag);
                        is_first_option = true;
                    }
                    b"option" if is_in_form && let Some(form) = html.forms.last_mut() => {
                        add_option(form, &tag, std::mem::take(&mut is_first_option));
                    }
                    b"title" | b"script" | b"style" | b"h1" | b"h2" if !tag.self_closing => inside = tag.name.to_vec(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_those_that_a_browser_without_scripts_offers() {
        let html = parse(
            "<TITLE>a <b> &amp; c</TITLE><script>'<a href=no>'</script><!-- <a href=no> --><svg><title/></svg>\
             <A HREF='1?a&amp;b'><noscript><a href=2></noscript><template><a href=no></template>\
             <a href=no data-method=delete><iframe src=3><a href=no></iframe><meta http-equiv=Refresh content='0;URL=4'>",
        );
        assert_eq!(html.title, "a <b> & c");
        assert_eq!(html.links.iter().map(|link| &link.0).collect_vec(), ["1?a&b", "2", "3", "4"]);
    }

    #[test]
    fn a_form_has_the_fields_that_a_browser_sends() {
        let html = parse(
            "<form><input name=a value=1><input name=no disabled><input type=checkbox name=no>\
             <select name=b><option value=2><option value=no></select>\
             <select name=c><option value=no><option value=3 selected></select>\
             <button name=d value=4></button><button name=no></button></form><input name=no>",
        );
        assert_eq!(
            html.forms[0].fields.iter().map(|it| format!("{}={}", it.name, it.value)).join("&"),
            "a=1&b=2&c=3&d=4"
        );
    }

    #[test]
    fn the_server_overrides_the_encoding_that_a_page_declares() {
        assert!(decode(b"<meta charset=latin1>\xe9", None).ends_with('é'));
        assert!(decode(b"<meta http-equiv=content-type content='text/html; charset=latin1'>\xe9", None).ends_with('é'));
        assert!(decode("<meta charset=latin1>é".as_bytes(), Some("text/html; Charset=\"UTF-8\"")).ends_with('é'));
    }
}
