//! Reports what a design says that its graph does not.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::config::HOME;
use super::layout::{Navigation, marks_of};
use super::site::{ADDRESSABLE, Edge, Kind, STANDARD_LABELS, Site};
use super::xmi::{Element, UmlModel, normalised};
use crate::frontend::Reader;
use crate::source::vocabulary::not_modelled;
use crate::source::{Diagnostic, Span, closest};

/// The vertices that a visitor simply passes through. `subvertex` is one whose type Eclipse leaves out.
const VERTICES: [&str; 7] =
    ["State", "SimpleState", "ActionState", "CallState", "FinalState", "Pseudostate", "subvertex"];
/// `branch` is UML 1.3's word for `choice`.
const PSEUDOSTATES: [&str; 4] = ["initial", "choice", "branch", "junction"];
/// AndroMDA's marks on a transition that leaves a view or follows an exception. Each is followed like any other.
const NO_EFFECT: [&str; 2] = ["frontendaction", "frontendexception"];

/// The stereotypes and tags that give labels and roles.
fn mark_keys() -> Vec<&'static str> {
    [&STANDARD_LABELS[..], &[HOME, ADDRESSABLE, "grants", "needs", "labels"]].concat()
}

pub fn uml(reader: &mut Reader, model: &UmlModel, navigation: &Navigation) {
    let mut ignored: IndexMap<String, (Span, usize)> = IndexMap::new();
    let mut ignore = |what: String, at: usize| ignored.entry(what).or_insert((model.elements[at].span, 0)).1 += 1;
    let (keys, nodes): (_, FxHashSet<Span>) = (mark_keys(), navigation.parts.iter().map(|it| it.origin).collect());
    for (at, element) in model.elements.iter().enumerate() {
        let is_used = navigation.used.contains(&at);
        for name in &element.stereotypes {
            let word = normalised(name);
            match (navigation.stereotypes.contains(&word), is_used) {
                (true, false) => ignore(format!("«{name}» on this {}", element.kind), at),
                (false, true) if !keys.iter().chain(&NO_EFFECT).contains(&word.as_str()) => {
                    ignore(format!("the stereotype «{name}»"), at);
                }
                _ => {}
            }
        }
        if is_used && !nodes.contains(&element.span) && marks_of(element) != Default::default() {
            ignore(format!("a label or role on this {}, which becomes no node,", element.kind), at);
        }
    }
    for &(at, _) in model.generalizations.iter().filter(|it| navigation.used.contains(&it.1)) {
        ignore("inheritance from a web class".into(), at);
    }
    for &at in &navigation.vertices {
        let mut owners = std::iter::successors(model.elements[at].owner, |&it| model.elements[it].owner);
        if !VERTICES.contains(&model.elements[at].kind.as_str()) {
            ignore(format!("what is special about a {}", model.elements[at].kind), at);
        } else if owners.any(|owner| navigation.vertices.contains(&owner)) {
            ignore("the nesting of states".into(), at);
        }
    }
    for (at, kind) in model.vertex_kinds.iter().filter(|it| navigation.vertices.contains(&it.0)) {
        if !PSEUDOSTATES.contains(&kind.as_str()) {
            ignore(format!("what is special about a `{kind}` state"), *at);
        }
    }
    reader.diagnostics.extend(ignored.into_iter().map(|(what, (first, places))| not_modelled(&what, first, places)));
    if let Some(&first) = model.guarded.iter().find(|it| navigation.used.contains(it)) {
        reader.abstracted(model.elements[first].span, "guards are not evaluated: any transition may be taken");
    }
    other_tags(reader, navigation.used.iter().map(|&at| &model.elements[at]));
}

/// Tools keep dozens of their own notes in tagged values, so only one that resembles ours gets a warning.
fn other_tags<'a>(reader: &mut Reader, elements: impl Iterator<Item = &'a Element>) {
    let tags = elements.flat_map(|element| element.tags.iter().map(|tag| (tag.0.as_str(), element.span)));
    let keys = mark_keys();
    let is_read = |tag: &str| keys.contains(&normalised(tag).as_str()) || normalised(tag).starts_with("target");
    let others = tags.unique_by(|tag| tag.0).filter(|tag| !is_read(tag.0)).collect_vec();
    for &(tag, span) in &others {
        let warning = |near| not_modelled(&format!("the tag `{tag}`"), span, 1).help(format!("did you mean `{near}`?"));
        reader.diagnostics.extend(closest(tag, &keys).map(warning));
    }
    if let Some(&(_, first)) = others.first() {
        let names = others.iter().map(|tag| tag.0).join("`, `");
        reader.abstracted(first, format!("these tagged values are taken to have no effect: `{names}`"));
    }
}

/// A label of the user's own is an atom. One that resembles a standard word is more likely a typo, which would switch
/// the standard rules off for its node.
pub fn labels(reader: &mut Reader, site: &Site) {
    let labels = site.nodes.iter().flat_map(|node| node.marks.labels.iter().map(|label| (label.as_str(), node.origin)));
    let standard = [&STANDARD_LABELS[..], &[ADDRESSABLE]].concat();
    for (label, span) in labels.unique_by(|it| it.0).filter(|it| !standard.contains(&it.0)) {
        let help = match closest(label, &standard) {
            Some(near) => format!("did you mean `{near}`?"),
            None if matches!(label, "grants" | "needs") => format!("name the role, as in `{label} = clerk`"),
            None => continue,
        };
        let message = format!("the label `{label}` means nothing to the standard rules");
        reader.report(Diagnostic::warning("unknown-label", message).at(span).help(help));
    }
}

/// A login on the action counts for every outcome but an error page, also for one that was meant as a failure.
pub fn logins(reader: &mut Reader, site: &Site) {
    for node in site.nodes.iter().filter(|node| node.kind == Kind::Action && node.marks.logs_in()) {
        let is_public = |edge: &&Edge| !site.nodes[edge.to].marks.has("private") && !site.fails(edge);
        let Some(public) = node.edges.iter().find(is_public) else { continue };
        let message = format!(
            "the login `{}` can lead to the {}, which is public and no error page, and that counts as a success",
            node.name,
            site.nodes[public.to].title()
        );
        let help = "label the page of a failed login `error`, or in `.wag` put `login` on the outcome that succeeds";
        reader.report(Diagnostic::warning("public-after-login", message).at(node.origin).help(help));
    }
}
