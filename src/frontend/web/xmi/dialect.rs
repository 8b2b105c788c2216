//! The many ways in which XMI says one thing: an identity, a metaclass, a value and a reference.

use roxmltree::{Document, Node};

/// An attribute of XMI itself: `xmi.id` in 1.x, and `xmi:id` in 2.x.
pub fn xmi_attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    let is_it = |it: &roxmltree::Attribute| {
        it.name().strip_prefix("xmi.") == Some(name) || (it.name() == name && it.namespace().is_some())
    };
    node.attributes().find(is_it).map(|attribute| attribute.value())
}

fn own_attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|it| it.name() == name && it.namespace().is_none()).map(|attribute| attribute.value())
}

pub fn id<'a>(node: Node<'a, '_>) -> Option<&'a str> {
    xmi_attribute(node, "id")
}

/// `Class` for `UML:Class` and `Foundation.Core.Class`, and `name` for `UML:ModelElement.name`.
pub fn last_word<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name().rsplit('.').next().unwrap_or_default()
}

pub fn kind(node: Node) -> String {
    match xmi_attribute(node, "type").and_then(|ty| ty.rsplit(':').next()).unwrap_or(last_word(node)) {
        // Eclipse leaves the type out where the element's name implies it.
        "transition" => "Transition",
        "PseudoState" => "Pseudostate",
        other => other,
    }
    .to_owned()
}

/// It stands for an element that is defined elsewhere, perhaps under the same identity.
pub fn is_proxy(node: Node) -> bool {
    own_attribute(node, "href").is_some() && last_word(node) == "packagedElement"
}

/// What a tool keeps for itself, such as diagrams and proxies.
pub fn is_extension(node: Node) -> bool {
    matches!(node.tag_name().name(), "Extension" | "XMI.extension" | "XMI.extensions")
}

pub fn features<'a, 'input>(node: Node<'a, 'input>, feature: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.children().filter(move |child| child.is_element() && last_word(*child) == feature)
}

/// In an attribute, in a child's `xmi.value`, or as a child's text.
pub fn value<'a>(node: Node<'a, '_>, feature: &str) -> Option<&'a str> {
    own_attribute(node, feature)
        .or_else(|| features(node, feature).find_map(|child| xmi_attribute(child, "value").or(child.text())))
}

/// In an attribute, alone or in a list; or in children, each of which refers, defines, or wraps some that do.
pub fn references<'a>(node: Node<'a, '_>, feature: &str) -> Vec<&'a str> {
    let listed = own_attribute(node, feature)
        .into_iter()
        .flat_map(|list| list.split_whitespace().chain(list.contains(' ').then_some(list)));
    let named = |it: Node<'a, '_>| xmi_attribute(it, "idref").or(own_attribute(it, "href")).or(id(it));
    let children = features(node, feature)
        .flat_map(|child| named(child).map_or_else(|| child.children().filter_map(named).collect(), |it| vec![it]));
    listed.chain(children).collect()
}

/// Astah encodes every name and value as in a URL.
pub fn is_url_encoded(document: &Document) -> bool {
    document
        .descendants()
        .take(60)
        .any(|node| node.has_tag_name("XMI.exporter") && node.text().is_some_and(|name| name.contains("Jomt")))
}

/// MagicDraw gives the name of what is in another file beside the reference.
pub fn referent_name<'a>(reference: Node<'a, '_>) -> Option<&'a str> {
    let path = reference.descendants().find_map(|node| {
        if node.has_tag_name("referentPath") {
            xmi_attribute(node, "value")
        } else {
            own_attribute(node, "referentPath")
        }
    });
    path?.rsplit("::").next()
}

/// Enterprise Architect's second description of each element, with the identity of the first.
pub fn descriptions<'a, 'input>(document: &'a Document<'input>) -> impl Iterator<Item = (&'a str, Node<'a, 'input>)> {
    let described = document
        .descendants()
        .filter(|node| matches!(node.tag_name().name(), "element" | "connector" | "attribute" | "operation"));
    described.filter_map(|node| Some((xmi_attribute(node, "idref")?, node)))
}

/// Enterprise Architect writes a loose tag X as an application of a stereotype X with a value X.
pub fn is_loose_tag(application: Node) -> bool {
    let prefix = application.tag_name().namespace().and_then(|namespace| application.lookup_prefix(namespace));
    prefix == Some("thecustomprofile") && own_attribute(application, application.tag_name().name()).is_some()
}
