//! Web applications as graphs of windows, pages, links and actions: designs, from a UML tool's XMI or from `.wag` text,
//! and sites that were observed, by a crawl, in a browser's recording or as a folder of HTML files.

mod address;
mod against;
mod andromda;
mod audit;
mod conallen;
mod config;
mod crawl;
mod curl;
mod encode;
mod folder;
mod gaps;
mod guard;
mod har;
mod html;
mod infer;
mod layout;
mod map;
mod moves;
mod observation;
mod places;
mod requests;
mod rules;
mod site;
mod story;
mod wag;
mod xmi;

use std::path::Path;

pub use crawl::run as crawl;

use self::config::Config;
use self::site::{ADDRESSABLE, Kind, Node, Site};
use super::{Design, Formalism, FormalismOption, Part, Probe, Reader};
use crate::property::Declaration;
use crate::source::{Diagnostic, FileId, Span, archive, xml};

pub const FORMALISM: Formalism = Formalism {
    name: "web",
    title: "web application design",
    recognises,
    options: &[FormalismOption {
        name: "against",
        value: "DESIGN",
        help: "Web: list the pages and links in which the site and this design differ",
    }],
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
        _ if probe.path.is_dir() => folder::is_site(probe),
        "wag" | "har" | "xmi" | "uml" | "emx" | "mdxml" | "zargo" | "zuml" | "mdzip" => true,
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
    if let Some(file) = reader.config.filter(|&file| reader.sources.text(file).contains("users")) {
        reader.sources.withhold(file);
    }
    let (config, path): (Config, _) = (reader.config_table("web")?, reader.inputs[0].clone());
    let (site, declarations) = if path.is_dir() && reader.inputs.len() == 1 {
        (folder::read(reader, &path, &config)?, Vec::new())
    } else {
        let file = if archive::names(&path).is_empty() { reader.only_input()? } else { xmi::unpack(reader, &path)? };
        from_file(reader, file, &config)?
    };
    describe(reader, &site);
    audit::labels(reader, &site);
    for (_, design, _) in reader.options.clone() {
        let design = other_design(reader, Path::new(&design), &config)?;
        against::compare(reader, &site, &design, &config);
    }
    let (system, moves) = encode::system(reader, &site, &declarations);
    let (places, roles) = (site.places(), site.roles().into_iter().map(String::from).collect());
    Some(Design { system, notation: Box::new(story::Encoded { site, places, moves, roles }) })
}

fn from_file(reader: &mut Reader, file: FileId, config: &Config) -> Option<(Site, Vec<Declaration>)> {
    let (mut site, declarations) = match reader.sources.text(file).trim_start().chars().next() {
        Some('<') => return Some((from_uml(reader, file, config)?, Vec::new())),
        first if first == Some('{') || reader.sources.name(file).ends_with(".har") => {
            (har::read(reader, file, config)?, Vec::new())
        }
        _ => wag::read(reader, file)?,
    };
    match site.observed {
        Some(_) => config.apply_patterns(reader, &mut site),
        None => config.apply(reader, &mut site.nodes, |node| (&node.name, &mut node.marks)),
    }
    Some((site, declarations))
}

/// The design of `--against`. The figures stay those of the site.
fn other_design(reader: &mut Reader, path: &Path, config: &Config) -> Option<Site> {
    let summary = reader.summary.clone();
    let file = if archive::names(path).is_empty() {
        let file = reader.sources.read(path);
        reader.or_report(file)?
    } else {
        xmi::unpack(reader, path)?
    };
    let design = from_file(reader, file, &config.for_design());
    reader.summary = summary;
    Some(design?.0)
}

fn from_uml(reader: &mut Reader, file: FileId, config: &Config) -> Option<Site> {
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
        let is_real = |node: &&Node| kind != Kind::Page || site.observed.is_none() || node.name.starts_with('/');
        let count = site.nodes.iter().filter(|node| node.kind == kind).filter(is_real).count();
        reader.summarise(&format!("{}s", kind.word()), count);
    }
    reader.section("Graph", wag::write(site).lines().filter(|line| !line.is_empty()).map(String::from).collect());
    reader.assumptions.extend(site.assumptions.iter().cloned());
    if site.is_served() {
        let has_ids = site.nodes.iter().any(|node| node.name.contains(address::ID));
        reader.assumptions.push("the site has only the pages that were seen, and answers as it did then".into());
        reader.assumptions.extend(has_ids.then(|| {
            format!("the URLs that were asked for stand for all that differ from them in an `{}`", address::ID)
        }));
        return;
    } else if site.observed.is_some() {
        return reader.assumptions.push("visitors only follow links and forms, and scripts make none".into());
    } else if site.nodes.iter().all(|node| !node.marks.has(ADDRESSABLE)) {
        reader.assumptions.push(format!("visitors only follow links, since no node is `{ADDRESSABLE}`"));
    }
    audit::logins(reader, site);
    for (node, is_reached) in site.nodes.iter().zip(site.reachable()) {
        let (code, problem) = match node.kind {
            _ if !is_reached => ("unreachable", "cannot be reached from the start"),
            Kind::Page if node.edges.is_empty() => ("dead-end", "has no link or action, so a visitor cannot leave it"),
            _ => continue,
        };
        reader.report(
            Diagnostic::warning(code, format!("the {} `{}` {problem}", node.kind.word(), node.name)).at(node.origin),
        );
    }
}
