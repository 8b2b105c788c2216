//! XML for every front end: one set of limits, located errors, and no external entities.

use encoding_rs::Encoding;
use quick_xml::events::Event;
use roxmltree::{Document, Node, ParsingOptions};

use super::{Diagnostic, Fallible, FileId, Span};
use crate::limits;

/// The encoding that an XML declaration names. One that we could read as ASCII is not UTF-16, whatever it says.
pub fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = bytes.starts_with(b"<?xml").then(|| &bytes[..bytes.len().min(200)])?;
    let head = String::from_utf8_lossy(head);
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_str(&head).read_event() else {
        return None;
    };
    Encoding::for_label(declaration.encoding()?.ok()?.as_bytes()).map(Encoding::output_encoding)
}

/// Parses the text of `file`.
pub fn parse(file: FileId, text: &str) -> Fallible<Document<'_>> {
    refuse_entity_growth(file, text)?;
    let options = ParsingOptions { allow_dtd: true, nodes_limit: limits::XML_NODES, entity_resolver: None };
    let document = Document::parse_with_options(text, options).map_err(|error| malformed(file, text, &error))?;
    refuse_depth(file, &document)?;
    Ok(document)
}

/// The local name of the root element and the start tag's text, from the head of a file that may be cut short.
pub fn root_element(head: &str) -> Option<(String, &str)> {
    let mut reader = quick_xml::Reader::from_str(head);
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => {
                let name = tag.local_name().as_ref().to_owned();
                return Some((name, head.get(start..reader.buffer_position() as usize)?));
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// The `<name` that opens an element.
pub fn span(file: FileId, node: Node) -> Span {
    let start = node.range().start;
    let rest = &node.document().input_text()[start..];
    let length = rest.find(|c: char| c.is_whitespace() || c == '>' || c == '/').unwrap_or(0);
    Span::new(file, start..start + length)
}

/// An attribute with its value, or the element if it has no such attribute.
pub fn attribute_span(file: FileId, node: Node, name: &str) -> Span {
    let attribute = node.attributes().find(|attribute| attribute.name() == name);
    attribute.map_or_else(|| span(file, node), |attribute| Span::new(file, attribute.range()))
}

/// The child elements with this local name, in any namespace.
pub fn children<'a, 'input>(node: Node<'a, 'input>, name: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.children().filter(move |child| child.is_element() && child.tag_name().name() == name)
}

pub fn child<'a, 'input>(node: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    children(node, name).next()
}

fn malformed(file: FileId, text: &str, error: &roxmltree::Error) -> Diagnostic {
    use roxmltree::Error::{NodesLimitReached, UnclosedRootNode, UnexpectedEndOfStream};
    let position = error.pos();
    let line_start: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
    let column: usize = text[line_start..].chars().take(position.col as usize - 1).map(char::len_utf8).sum();
    let at = if matches!(error, UnclosedRootNode | UnexpectedEndOfStream) { text.len() } else { line_start + column };
    let problem = match error {
        NodesLimitReached => Diagnostic::error("too-large", format!("more than {} XML nodes", limits::XML_NODES)),
        _ => Diagnostic::error("xml", format!("this is not well-formed XML: {error}")),
    };
    problem.at(Span::new(file, at..at))
}

fn refuse_depth(file: FileId, document: &Document) -> Fallible<()> {
    let mut open = Vec::new();
    for node in document.descendants().filter(Node::is_element) {
        while open.last().is_some_and(|&top| Some(top) != node.parent()) {
            open.pop();
        }
        open.push(node);
        if open.len() > limits::XML_DEPTH {
            let message = format!("elements are nested more than {} deep", limits::XML_DEPTH);
            return Err(Diagnostic::error("too-deep", message).at(span(file, node)));
        }
    }
    Ok(())
}

/// roxmltree stops nested entities at 255 per reference, but not one long entity that is used very often.
fn refuse_entity_growth(file: FileId, text: &str) -> Fallible<()> {
    let value = |at: usize| {
        let rest = &text[at..];
        let quote = rest.find(['"', '\''])?;
        rest[quote + 1..].split(&rest[quote..=quote]).next()
    };
    let declarations: Vec<usize> = text.match_indices("<!ENTITY").map(|(at, _)| at).take(1_001).collect();
    let Some(&first) = declarations.first() else { return Ok(()) };
    let values = || declarations.iter().filter_map(|&at| value(at));
    let nested = if values().any(|value| value.replace("&#", "").contains('&')) { 256 } else { 1 };
    let longest = values().map(str::len).max().unwrap_or(0) * nested;
    if declarations.len() > 1_000 || longest.saturating_mul(text.matches('&').count()) > limits::XML_ENTITY_BYTES {
        let message = format!("entities here may expand to more than {} MiB", limits::XML_ENTITY_BYTES >> 20);
        let problem = Diagnostic::error("too-large", message).help("write the entities out");
        return Err(problem.at(Span::new(file, first..first + "<!ENTITY".len())));
    }
    Ok(())
}
