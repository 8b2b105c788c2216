//! The graph as text.

use std::fmt::Write;

use itertools::Itertools;
use pest::Parser;
use rustc_hash::FxHashMap;

use super::site::{Kind, Marks, Node, Site};
use crate::frontend::Reader;
use crate::property::{Declaration, parse_declaration, unquote};
use crate::source::text::Excerpt;
use crate::source::{Diagnostic, FileId, Span};

#[derive(pest_derive::Parser)]
#[grammar = "grammars/common.pest"]
#[grammar = "grammars/wag.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

/// Each suggestion compares a name with all others.
const MOST_SUGGESTIONS: usize = 50;

fn expected(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::site | Rule::declaration => "`home`, `window`, `page`, `link`, `action` or a property",
        Rule::semicolon => "`;`",
        Rule::comma => "`,`",
        Rule::arrow => "`->`",
        Rule::open_bracket => "`[`",
        Rule::close_bracket => "`]`",
        Rule::name | Rule::label | Rule::targets => "a name",
        _ => return None,
    })
}

fn parts<'a>(pair: &Pair<'a>, rule: Rule) -> impl Iterator<Item = Pair<'a>> + use<'a> {
    pair.clone().into_inner().filter(move |part| part.as_rule() == rule)
}

fn names(whole: Excerpt, pair: &Pair) -> Vec<(String, Span)> {
    let text =
        |name: &Pair| if name.as_str().starts_with('"') { unquote(name.as_str()) } else { name.as_str().to_owned() };
    parts(pair, Rule::name).map(|name| (text(&name), whole.span(&name))).collect()
}

fn marks(reader: &mut Reader, whole: Excerpt, node: &Pair) -> Marks {
    let mut marks = Marks::default();
    for label in parts(node, Rule::labels).flat_map(|labels| parts(&labels, Rule::label)) {
        match &names(whole, &label)[..] {
            [(key, _), (role, _)] if key == "grants" => _ = marks.grants.insert(role.clone()),
            [(key, _), (role, _)] if key == "needs" => _ = marks.needs.insert(role.clone()),
            [(key, span), _] => {
                reader.report(Diagnostic::unknown("setting of a node", key, ["grants", "needs"]).at(*span))
            }
            plain => marks.labels.extend(plain.iter().map(|label| label.0.clone())),
        }
    }
    marks
}

pub fn read(reader: &mut Reader, file: FileId) -> Option<(Site, Vec<Declaration>)> {
    let text = reader.sources.text(file);
    let whole = Excerpt::whole(file, &text);
    let parsed = reader.or_report(whole.parse::<Grammar, _>(Rule::site, expected))?;
    let (mut nodes, mut targets, mut homes, mut declarations) =
        (Vec::<Node>::new(), Vec::new(), Vec::new(), Vec::new());
    let mut index = FxHashMap::default();
    for pair in parts(&parsed, Rule::declaration).flat_map(Pair::into_inner) {
        match pair.as_rule() {
            Rule::home => homes.extend(names(whole, &pair)),
            Rule::embedded_property => {
                declarations.extend(reader.or_report(parse_declaration(whole.part(&pair), &text)))
            }
            Rule::node => {
                let ((name, origin), kind) =
                    (names(whole, &pair).pop()?, Kind::named(parts(&pair, Rule::kind).next()?.as_str())?);
                if let Some(earlier) = index.insert(name.clone(), nodes.len()) {
                    let problem = Diagnostic::error("duplicate", format!("`{name}` is declared twice")).at(origin);
                    reader.report(
                        problem.related(nodes[earlier].origin, "first here").help("give each node a name of its own"),
                    );
                }
                targets.push(parts(&pair, Rule::targets).flat_map(|list| names(whole, &list)).collect_vec());
                nodes.push(Node {
                    kind,
                    name,
                    marks: marks(reader, whole, &pair),
                    targets: Vec::new(),
                    origin,
                    element: None,
                });
            }
            _ => {}
        }
    }
    let mut find = |(name, span): &(String, Span)| {
        let known = nodes.iter().map(|node| &node.name).take(if reader.diagnostics.len() < MOST_SUGGESTIONS {
            usize::MAX
        } else {
            1
        });
        reader.or_report(index.get(name).copied().ok_or_else(|| Diagnostic::unknown("node", name, known).at(*span)))
    };
    let (targets, home) = (
        targets.iter().map(|list| list.iter().filter_map(&mut find).unique().collect_vec()).collect_vec(),
        homes.first().and_then(find),
    );
    nodes.iter_mut().zip(targets).for_each(|(node, targets)| node.targets = targets);
    match &homes[..] {
        [] => reader.report(
            Diagnostic::error("no-start", "this site has no start")
                .at(Span::start_of(file))
                .help("name its first window, as in `home Start;`"),
        ),
        [first, second, ..] => reader.report(
            Diagnostic::error("duplicate", "a site has one `home`").at(second.1).related(first.1, "first here"),
        ),
        _ => {}
    }
    Some((Site::new(reader.sources.name(file), Span::start_of(file), nodes, home?), declarations))
}

fn quoted(name: &str) -> String {
    let is_bare = Grammar::parse(Rule::bare, name).is_ok_and(|parsed| parsed.as_str() == name);
    if is_bare { name.to_owned() } else { format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")) }
}

pub fn write(site: &Site) -> String {
    let mut text = format!("home {};\n", quoted(&site.nodes[site.home].name));
    for Node { kind, name, marks, targets, .. } in &site.nodes {
        let roles = [("grants", &marks.grants), ("needs", &marks.needs)];
        let roles = roles
            .into_iter()
            .flat_map(|(key, roles)| roles.iter().map(move |role| format!("{key} = {}", quoted(role))));
        let labels = marks.labels.iter().map(|label| quoted(label)).chain(roles).join(", ");
        let labels = if labels.is_empty() { labels } else { format!(" [{labels}]") };
        let (gap, arrow) =
            (if *kind == Kind::Window { "\n" } else { "" }, if targets.is_empty() { "" } else { " -> " });
        let targets = targets.iter().map(|&target| quoted(&site.nodes[target].name)).join(", ");
        _ = writeln!(text, "{gap}{} {}{labels}{arrow}{targets};", kind.word(), quoted(name));
    }
    text
}
