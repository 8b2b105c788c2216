//! Checks elements and attributes against [`shapes`], in place of schema validation.
//!
//! A form of another version has a clear meaning, which the tree reader knows, so it is only a warning.

use std::rc::Rc;

use roxmltree::{Attribute, Node};
use rustc_hash::FxHashMap;

use super::Parser;
use super::shapes::{self, Allowed};
use crate::frontend::bpel::markup::{elements, namespace, tag, text, value};
use crate::frontend::bpel::names::{Located, OPAQUE, QName, Version};
use crate::frontend::bpel::syntax::Extension;
use crate::source::{Span, closest};

/// The allowed attributes and children, by element.
type Shapes<'a> = FxHashMap<&'a str, Rc<[Vec<Allowed>; 2]>>;

impl Parser<'_> {
    pub(super) fn check_structure<'a>(&mut self, node: Node<'a, '_>, known: &mut Shapes<'a>) {
        let element = tag(node);
        let shape =
            known.entry(element).or_insert_with(|| Rc::new([shapes::attributes(element), shapes::children(element)]));
        let [attributes, children] = &*Rc::clone(shape);
        node.attributes().for_each(|attribute| self.check_attribute(node, attribute, attributes));
        // These hold the user's own XML, which may be in BPEL's namespace by default.
        if element == "literal" || element == "from" && self.version.is_bpel4ws() {
            return;
        }
        self.check_text(node, attributes);
        let mut before: Vec<(Allowed, Node)> = Vec::new();
        for child in elements(node).filter(|child| tag(*child) != "documentation") {
            if !self.is_own(child) {
                self.check_foreign(child, children);
                continue;
            }
            match children.iter().find(|allowed| allowed.name == tag(child)) {
                Some(&allowed) => {
                    self.check_place(child, allowed, &mut before);
                    self.check_structure(child, known);
                }
                None => self.report_stray(child, element, children),
            }
        }
    }

    fn check_text(&mut self, node: Node, attributes: &[Allowed]) {
        let holds_text = attributes.iter().any(|it| it.name == "opaque");
        if !holds_text && !text(node).trim().is_empty() {
            let span = self.xml.span(node);
            self.xml
                .findings
                .warning("stray-text", span, format!("the text inside this <{}> has no meaning", tag(node)))
                .help("remove it, or put it into a comment");
        }
    }

    fn check_attribute(&mut self, node: Node, attribute: Attribute, allowed: &[Allowed]) {
        let (name, span) = (attribute.name(), Span::new(self.xml.file, attribute.range()));
        if attribute.namespace().is_some() {
            return self.note_attribute(node, attribute);
        }
        let Some(known) = allowed.iter().find(|allowed| allowed.name == name) else {
            return self.report_attribute(node, attribute, allowed);
        };
        if !known.is_in(self.version) {
            self.report_version(span, &format!("`{name}` on <{}>", tag(node)));
        }
        let given = attribute.value().trim();
        let Some(values) = shapes::values(name).filter(|values| !values.contains(&given)) else { return };
        if given == OPAQUE && self.is_abstract {
            return self.extensions.push(foreign(format!("@{name}=\"{OPAQUE}\""), QName::new("", name), span));
        }
        let is_clear = values.contains(&"yes") && super::truth(given).is_some();
        let listed = values[..values.len().min(3)].join("`, `");
        self.xml
            .findings
            .error("bad-value", span, format!("`{name}` cannot be `{given}`"))
            .help(
                closest(given, values).map_or(format!("choose from `{listed}`"), |it| format!("did you mean `{it}`?")),
            )
            .tolerated_if(is_clear);
    }

    /// A slip for an attribute that is absent changes the meaning. Any other is a vendor's, without its namespace.
    fn report_attribute(&mut self, node: Node, attribute: Attribute, allowed: &[Allowed]) {
        let (name, span) = (attribute.name(), Span::new(self.xml.file, attribute.range()));
        let absent = allowed.iter().filter(|it| it.is_in(self.version) && value(node, it.name).is_none());
        let absent: Vec<&str> = absent.map(|it| it.name).collect();
        let message = format!("<{}> has no attribute `{name}`", tag(node));
        if let Some(near) = closest(name, &absent) {
            self.xml.findings.error("unknown-attribute", span, message).help(format!("did you mean `{near}`?"));
        } else {
            let help = "remove it, or put it into the namespace of the tool that reads it";
            self.xml.findings.warning("unknown-attribute", span, message).help(help);
            self.note_attribute(node, attribute);
        }
    }

    fn note_attribute(&mut self, node: Node, attribute: Attribute) {
        let namespace = attribute.namespace().unwrap_or("");
        if namespace.starts_with("http://www.w3.org/") || attribute.name() == "insertMissingToData" {
            return;
        }
        let written = node.document().input_text().get(attribute.range_qname()).unwrap_or(attribute.name());
        let span = Span::new(self.xml.file, attribute.range());
        self.extensions.push(foreign(format!("@{written}"), QName::new(namespace, attribute.name()), span));
    }

    /// An element of BPEL that has lost its prefix must not pass for an extension.
    fn check_foreign(&mut self, child: Node, allowed: &[Allowed]) {
        let is_near = namespace(child).is_empty() || Version::of_namespace(namespace(child)).is_some();
        if is_near && allowed.iter().any(|allowed| allowed.name == tag(child)) {
            let span = self.xml.span(child);
            self.xml
                .findings
                .error("wrong-namespace", span, format!("this <{}> is not in the namespace of the process", tag(child)))
                .help("give it the same prefix as <process>");
        } else {
            let extension = self.extension(child);
            self.extensions.push(extension);
        }
    }

    /// `before` has the first child of each kind so far.
    fn check_place<'a, 'i>(
        &mut self,
        child: Node<'a, 'i>,
        allowed: Allowed,
        before: &mut Vec<(Allowed, Node<'a, 'i>)>,
    ) {
        let (name, span) = (allowed.name, self.xml.span(child));
        if !allowed.is_in(self.version) {
            self.report_version(span, &format!("<{name}> in this place"));
        }
        let rival = before.iter().find(|(other, _)| other.rank == allowed.rank).map(|first| first.1);
        if let Some(first) = rival.filter(|_| !allowed.repeats) {
            let (what, help) = match allowed.is_activity {
                true => ("one activity".to_owned(), "put the activities into a <sequence> or a <flow>"),
                false if tag(first) == name => (format!("one <{name}>"), "merge the two, or remove one"),
                false => (format!("one of <{}> and <{name}>", tag(first)), "remove one of them"),
            };
            let first = self.xml.span(first);
            let message = format!("only {what} may stand here");
            self.xml.findings.error("misplaced-element", span, message).related(first, "the first").help(help);
        } else if let Some(&(_, later)) = before.iter().find(|(other, _)| other.rank > allowed.rank) {
            let (message, later) = (format!("<{name}> belongs before <{}>", tag(later)), self.xml.span(later));
            self.xml.findings.warning("element-order", span, message).related(later, "move it before this");
        }
        if rival.is_none() {
            before.push((allowed, child));
        }
    }

    fn report_version(&mut self, span: Span, what: &str) {
        let message = format!("{what} is not part of {}", self.version.title());
        let help = "it is read as in the version that has it, but an engine may refuse it";
        self.xml.findings.warning("other-version", span, message).help(help);
    }

    fn report_stray(&mut self, child: Node, parent: &str, allowed: &[Allowed]) {
        let (name, span) = (tag(child), self.xml.span(child));
        let allowed = || allowed.iter().filter(|allowed| allowed.is_in(self.version));
        let names: Vec<&str> = allowed().map(|allowed| allowed.name).collect();
        let mut listed: Vec<String> =
            allowed().filter(|it| !it.is_activity).map(|it| format!("<{}>", it.name)).collect();
        listed.extend(allowed().any(|it| it.is_activity).then(|| "activities".to_owned()));
        let wrapper = format!("{name}s");
        let help = match closest(name, &names) {
            _ if names.contains(&wrapper.as_str()) => format!("put it inside <{wrapper}>"),
            Some(near) if !shapes::is_element(name) => format!("did you mean <{near}>?"),
            _ if listed.is_empty() => format!("<{parent}> holds no elements"),
            _ => format!("<{parent}> holds {}", listed.join(", ")),
        };
        let (code, message) = match shapes::is_element(name) {
            true => ("misplaced-element", format!("<{name}> cannot stand inside <{parent}>")),
            false => ("unknown-element", format!("{} has no element <{name}>", self.version.title())),
        };
        self.xml.findings.error(code, span, message).help(help);
    }

    pub(super) fn extension(&self, node: Node) -> Extension {
        let span = self.xml.span(node);
        let written = node.document().input_text().get(span.range()).unwrap_or("").trim_start_matches('<');
        let attributes = node.descendants().flat_map(|inner| inner.attributes());
        let variables = attributes.filter(|it| it.name().to_lowercase().contains("variable"));
        Extension {
            variables: variables.map(|it| it.value().trim().to_owned()).collect(),
            ..foreign(written.to_owned(), QName::new(namespace(node), tag(node)), span)
        }
    }
}

fn foreign(written: String, name: QName, span: Span) -> Extension {
    Extension { written, name: Located { value: name, span }, variables: Vec::new() }
}
