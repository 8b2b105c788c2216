//! Web application designs: a graph of windows, pages, links and actions, from a UML tool's XMI or from `.wag` text.

mod andromda;
mod audit;
mod conallen;
mod config;
mod encode;
mod layout;
mod rules;
mod site;
mod story;
mod wag;
mod xmi;

use std::path::Path;

use self::config::Config;
use self::site::{Kind, Site};
use super::{Design, Formalism, Part, Probe, Reader};
use crate::source::{Diagnostic, Span, archive, xml};

pub const FORMALISM: Formalism = Formalism {
    name: "web",
    title: "web application design",
    recognises,
    options: &[],
    read: |reader| Part::only(read(reader)),
    init: |_| None,
};

fn recognises(probe: &Probe) -> bool {
    let is_uml = |(name, tag): (String, &str)| match name.as_str() {
        "XMI" | "uml" => true,
        // Editors that are built on EMF put `xmi:version` on BPMN too.
        "definitions" => false,
        _ => tag.contains("xmi:version"),
    };
    match probe.extension.as_str() {
        "wag" | "xmi" | "uml" | "emx" | "mdxml" | "zargo" | "zuml" | "mdzip" => true,
        "zip" => {
            let names = archive::names(probe.path);
            let has = |test: fn(&Path) -> bool| names.iter().any(|name| test(Path::new(name)));
            has(|name| xmi::rank_in_archive(name).is_some())
                && !has(|name| name.extension().is_some_and(|it| it.eq_ignore_ascii_case("bpel")))
        }
        _ => xml::root_element(&probe.head).is_some_and(is_uml),
    }
}

fn read(reader: &mut Reader) -> Option<Design> {
    let config: Config = reader.config_table("web")?;
    let file = if archive::names(&reader.inputs[0]).is_empty() { reader.only_input()? } else { xmi::unpack(reader)? };
    let is_text = !reader.sources.text(file).trim_start().starts_with('<');
    let (mut site, declarations) =
        if is_text { wag::read(reader, file)? } else { (from_uml(reader, file, &config)?, Vec::new()) };
    if is_text {
        config.apply(reader, &mut site.nodes, |node| (&node.name, &mut node.marks));
    }
    describe(reader, &site);
    audit::labels(reader, &site);
    let system = encode::system(reader, &site, &declarations);
    Some(Design { system, notation: Box::new(site) })
}

fn from_uml(reader: &mut Reader, file: crate::source::FileId, config: &Config) -> Option<Site> {
    let model = xmi::read(reader, file)?;
    let stereotypes = model.stereotype_counts();
    reader.summarise("classes", model.elements.iter().filter(|element| element.kind == "Class").count());
    reader.summarise(
        "stereotypes",
        stereotypes.iter().map(|(name, &count)| (name.to_string(), count.into())).collect::<serde_json::Map<_, _>>(),
    );
    let mut navigation = layout::Navigation::default();
    andromda::read(reader, &model, &mut navigation);
    conallen::read(reader, &model, config, &mut navigation);
    if navigation.parts.is_empty() {
        let found = itertools::Itertools::join(&mut stereotypes.keys().map(|name| format!("«{name}»")), ", ");
        let message = format!(
            "this model has no web stereotype; it has {}",
            if found.is_empty() { "none at all" } else { &found }
        );
        let help = "use «client page» and «server page», or map your own under `[web.stereotypes]` in `tracelift.toml`";
        reader.report(Diagnostic::error("no-web-design", message).at(Span::start_of(file)).help(help));
        return None;
    }
    audit::uml(reader, &model, &navigation);
    config.apply(reader, &mut navigation.parts, |part| (&part.name, &mut part.marks));
    layout::site(reader, navigation, file)
}

fn describe(reader: &mut Reader, site: &Site) {
    for kind in Kind::ALL {
        reader.summarise(&format!("{}s", kind.word()), site.nodes.iter().filter(|node| node.kind == kind).count());
    }
    reader.section("Graph", wag::write(site).lines().filter(|line| !line.is_empty()).map(String::from).collect());
    for (node, is_reached) in site.nodes.iter().zip(site.reachable()) {
        let (code, problem) = match node.kind {
            _ if !is_reached => ("unreachable", "cannot be reached from the start"),
            Kind::Page if node.targets.is_empty() => {
                ("dead-end", "has no link or action, so a visitor cannot leave it")
            }
            _ => continue,
        };
        reader.report(
            Diagnostic::warning(code, format!("the {} `{}` {problem}", node.kind.word(), node.name)).at(node.origin),
        );
    }
}
