//! Names, references and engines' extensions on an element.

use itertools::Itertools;
use roxmltree::Node as Xml;

use crate::frontend::bpmn::platform;
use crate::source::xml;

pub fn label(element: Xml) -> String {
    element.attribute("name").unwrap_or_default().split_whitespace().join(" ")
}

/// A reference may be a qualified name.
pub fn reference<'a>(element: Xml<'a, '_>, name: &str) -> Option<&'a str> {
    let written = element.attribute(name).or_else(|| xml::child(element, name)?.text())?;
    written.trim().rsplit(':').next().filter(|id| !id.is_empty())
}

pub fn is_set(element: Xml, attribute: &str, default: bool) -> bool {
    match element.attribute(attribute).map(str::trim) {
        Some("true" | "1") => true,
        Some("false" | "0") => false,
        _ => default,
    }
}

/// The text directly inside an element, also where a comment divides it.
pub fn content(element: Xml) -> String {
    element.children().filter(Xml::is_text).filter_map(|it| it.text()).join("").trim().to_owned()
}

/// An attribute in the namespace of any engine, unless it is empty.
pub fn vendor<'a>(element: Xml<'a, '_>, name: &str) -> Option<&'a str> {
    let attribute = element.attributes().find(|it| it.name() == name && platform::owner(it.namespace()).is_some());
    attribute.map(|it| it.value().trim()).filter(|value| !value.is_empty())
}

pub fn extensions<'a, 'input>(element: Xml<'a, 'input>, name: &str) -> impl Iterator<Item = Xml<'a, 'input>> {
    let all = xml::children(element, "extensionElements").flat_map(move |it| xml::children(it, name));
    all.filter(|it| platform::owner(it.tag_name().namespace()).is_some())
}
