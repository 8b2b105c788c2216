//! A folder of HTML files as a site. No server is asked, so only links and the login's form lead to a private page.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use url::Url;
use walkdir::WalkDir;

use super::address::{covers, looks_like_logout};
use super::config::{Config, span_of};
use super::guard::{Guard, LOGGED_IN};
use super::html;
use super::observation::{action_of, resolve};
use super::site::{ADDRESSABLE, BROKEN, Edge, Kind, Marks, Node, Site};
use crate::frontend::{FORMALISMS, Probe, Reader};
use crate::limits;
use crate::source::{Diagnostic, FileId, Span, read_bytes};

/// Links are resolved as if the folder were served here. The name is reserved, and never looked up.
const ROOT: &str = "http://folder.invalid/";

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_shown).flatten();
    entries.map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).take(limits::PROJECT_FILES + 1)
}

fn is_html(path: &Path) -> bool {
    path.extension().is_some_and(|it| ["html", "htm", "xhtml"].iter().any(|known| it.eq_ignore_ascii_case(known)))
}

/// HTML is a site only where the folder holds no other model.
pub fn is_site(folder: &Probe) -> bool {
    let is_model = |path: &Path| !is_html(path) && FORMALISMS.iter().any(|it| (it.recognises)(&Probe::of(path)));
    let mut others = FORMALISMS.iter().filter(|formalism| formalism.name != "web");
    files(folder.path).any(|path| is_html(&path))
        && !files(folder.path).any(|path| is_model(&path))
        && !others.any(|formalism| (formalism.recognises)(folder))
}

struct Builder<'a> {
    folder: &'a Path,
    /// By their names, the pages first.
    nodes: IndexMap<String, Node>,
}

pub fn read(reader: &mut Reader, folder: &Path, config: &Config) -> Option<Site> {
    let name = folder
        .canonicalize()
        .ok()
        .and_then(|it| Some(it.file_name()?.to_string_lossy().into_owned()))
        .unwrap_or_default();
    let (paths, root) = (files(folder).collect_vec(), Url::parse(ROOT).ok()?);
    if paths.len() > limits::PROJECT_FILES {
        let message = format!("`{}` holds more than {} files", folder.display(), limits::PROJECT_FILES);
        reader.report(Diagnostic::error("too-large", message));
        return None;
    }
    let (mut builder, mut pages) = (Builder { folder, nodes: IndexMap::new() }, Vec::new());
    for path in paths.iter().filter(|path| is_html(path)) {
        let file =
            read_bytes(path).map(|bytes| reader.sources.add(&path.display().to_string(), &html::decode(&bytes, None)));
        let (file, mut url) = (reader.or_report(file)?, root.clone());
        let segments = path.strip_prefix(folder).ok()?.iter().map(|it| it.to_string_lossy()).collect_vec();
        url.path_segments_mut().ok()?.clear().extend(&segments);
        builder.add(Node::new(Kind::Page, format!("/{}", segments.join("/")), Span::start_of(file)));
        pages.push((file, url));
    }
    let home = match config.home.as_ref().filter(|_| config.is_home_a_file()) {
        Some(home) => builder.nodes.keys().position(|name| covers(home.get_ref(), name)).ok_or_else(|| Diagnostic {
            span: span_of(reader, home),
            ..Diagnostic::unknown("page", home.get_ref(), builder.nodes.keys())
        }),
        None => builder.find(&root).flatten().or((pages.len() == 1).then_some(0)).ok_or_else(|| {
            Diagnostic::error("no-start", format!("`{}` has no `index.html`", folder.display()))
                .help("name the first page, as in `home = \"start.html\"` under `[web]` in `tracelift.toml`")
        }),
    };
    let home = reader.or_report(home)?;
    for (page, (file, url)) in pages.iter().enumerate() {
        builder.add_edges(reader, page, *file, url, home);
    }
    let nodes = builder.nodes.into_values().collect_vec();
    let origin = nodes[home].origin;
    let mut site = Site { name: name.clone(), observed: Some(name), ..Site::new("", origin, nodes, home) };
    config.apply_patterns(reader, &mut site);
    add_ways_to_orphans(reader, &mut site, pages.len());
    Some(site)
}

/// The links of a page to which nothing leads are checked too.
fn add_ways_to_orphans(reader: &mut Reader, site: &mut Site, pages: usize) {
    let has_login = site.marks().any(Marks::logs_in);
    let is_reached = site.reachable();
    for page in (0..pages).filter(|&page| !is_reached[page]) {
        let Node { name, origin, marks, .. } = &site.nodes[page];
        reader.report(
            Diagnostic::warning("unreachable", format!("no links lead from the start to `{name}`")).at(*origin),
        );
        let guard = if marks.has("private") { Guard::one_of([LOGGED_IN]) } else { Guard::Always };
        if guard == Guard::Always || has_login {
            let (marks, edges) = (Marks::labelled(ADDRESSABLE), vec![Edge { guard, ..Edge::to(page) }]);
            site.nodes.push(Node { marks, edges, ..Node::new(Kind::Link, format!("{name} (typed)"), *origin) });
        }
    }
}

impl Builder<'_> {
    fn add(&mut self, node: Node) -> usize {
        let entry = self.nodes.entry(node.name.clone());
        let at = entry.index();
        entry.or_insert(node);
        at
    }

    /// The page at a URL, nothing inside for a file that is no page, and nothing at all if there is no file.
    fn find(&self, url: &Url) -> Option<Option<usize>> {
        let path = decoded(url);
        let stem = path.trim_end_matches('/');
        // Most servers of static files also find `about.html` under `about`.
        let mut names =
            [path.clone(), format!("{stem}/index.html"), format!("{stem}/index.htm"), format!("{path}.html")]
                .into_iter();
        let page =
            names.find_map(|name| self.nodes.get_index_of(&name).filter(|&at| self.nodes[at].kind == Kind::Page));
        let is_file = || !path.contains("/../") && self.folder.join(path.trim_start_matches('/')).is_file();
        page.map(Some).or_else(|| is_file().then_some(None))
    }

    fn add_edges(&mut self, reader: &mut Reader, page: usize, file: FileId, url: &Url, home: usize) {
        let (html, mut targets) = (html::parse(&reader.sources.text(file)), Vec::new());
        self.nodes[page].notes.0.extend(Some(("title", html::one_line(&html.title))).filter(|it| !it.1.is_empty()));
        let is_local = |target: &Url| target.origin() == url.origin();
        for (link, place) in html.links.iter().filter(|link| !link.0.starts_with('#')) {
            let Some(target) = resolve(url, &html, link).filter(is_local) else { continue };
            let origin = Span::new(file, place.clone());
            let (name, to) = match self.find(&target) {
                Some(Some(to)) => (format!("{} (link)", self.nodes[to].name), to),
                Some(None) => continue,
                None => {
                    let end = Node { marks: Marks::labelled(BROKEN), ..Node::new(Kind::Page, BROKEN, origin) };
                    (format!("{} (on {})", decoded(&target), self.nodes[page].name), self.add(end))
                }
            };
            let mut node = Node { edges: vec![Edge::to(to)], ..Node::new(Kind::Link, name, origin) };
            if looks_like_logout(&target) && self.nodes[to].name != BROKEN {
                (node.kind, node.edges[0].marks) = (Kind::Action, Marks::labelled("logout"));
                reader.abstracted(origin, "this link is taken to log out, by its name");
                node.edges[0].marks.grants.insert("visitor after logout".into());
            }
            targets.push(self.add(node));
        }
        for form in &html.forms {
            let origin = Span::new(file, form.place.clone());
            let to = action_of(url, &html, form).filter(is_local).and_then(|action| self.find(&action)).flatten();
            let (marks, to) = match to {
                _ if form.asks_for_password() => (Marks::labelled("login"), to.unwrap_or(home)),
                Some(to) => (Marks::default(), to),
                None => {
                    reader.abstracted(origin, "this form goes to no file of the folder, and is left out");
                    continue;
                }
            };
            let name = format!("{} (form {} on {})", self.nodes[to].name, targets.len() + 1, self.nodes[page].name);
            targets.push(
                self.add(Node { edges: vec![Edge { marks, ..Edge::to(to) }], ..Node::new(Kind::Action, name, origin) }),
            );
        }
        self.nodes[page].edges = targets.into_iter().unique().map(Edge::to).collect();
    }
}

fn decoded(url: &Url) -> String {
    percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy().into_owned()
}
