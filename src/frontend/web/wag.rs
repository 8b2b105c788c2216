//! The graph as text.

use std::fmt::Write;

use itertools::Itertools;
use pest::Parser;
use rustc_hash::FxHashMap;

use super::guard::{Guard, LOGGED_IN, STRANGER, Test};
use super::site::{Edge, Kind, Marks, Node, Notes, Site};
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
const NOTES: [&str; 5] = ["title", "url", "answer", "hidden", "send"];
/// An observed node with a longer list of edges gets a line for each, so that a change shows as one line.
const LONGEST_LINE: usize = 120;

fn expected(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::site | Rule::declaration => "`home`, `window`, `page`, `link`, `action` or a property",
        Rule::semicolon => "`;`",
        Rule::comma => "`,`",
        Rule::arrow => "`->`",
        Rule::open_bracket => "`[`",
        Rule::close_bracket => "`]`",
        Rule::name | Rule::label | Rule::targets | Rule::target | Rule::tests | Rule::test => "a name",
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

fn marks<'a>(reader: &mut Reader, whole: Excerpt, labels: impl Iterator<Item = Pair<'a>>) -> (Marks, Notes) {
    let (mut marks, mut notes) = (Marks::default(), Notes::default());
    for label in labels {
        match &names(whole, &label)[..] {
            [(plain, _)] => _ = marks.labels.insert(plain.clone()),
            [(key, _), roles @ ..] if key == "needs" => {
                marks.need_one_of(roles.iter().map(|it| it.0.clone()).collect())
            }
            [(key, _), _, (_, span), ..] => {
                reader.report(Diagnostic::error("syntax", format!("`{key}` takes one value")).at(*span));
            }
            [(key, _), (role, _)] if key == "grants" => _ = marks.grants.insert(role.clone()),
            [(key, _), (text, _)] if let Some(key) = NOTES.iter().find(|it| *it == key) => {
                notes.0.push((key, text.clone()));
            }
            [(key, span), _] => {
                let known = ["grants", "needs"].into_iter().chain(NOTES);
                reader.report(Diagnostic::unknown("setting of a node", key, known).at(*span));
            }
            [] => {}
        }
    }
    (marks, notes)
}

/// An edge without its target. What its guard names is added to `tested`.
fn edge(reader: &mut Reader, whole: Excerpt, kind: Kind, target: &Pair, tested: &mut Vec<(String, Span)>) -> Edge {
    let mut test = |test: Pair| {
        let (name, span) = names(whole, &test).pop()?;
        tested.push((name.clone(), span));
        Some(Test { name, is_negated: parts(&test, Rule::not).next().is_some() })
    };
    let guard = match parts(target, Rule::guard).next() {
        Some(guard) => Guard::If(
            parts(&guard, Rule::tests).map(|all| parts(&all, Rule::test).filter_map(&mut test).collect()).collect(),
        ),
        None if parts(target, Rule::otherwise).next().is_some() => Guard::Else,
        None => Guard::Always,
    };
    let (marks, notes) = marks(reader, whole, parts(target, Rule::label));
    let edge = Edge { to: 0, guard, marks, notes };
    let is_known = |label: &String| matches!(label.as_str(), "login" | "logout" | "error");
    if !edge.marks.labels.iter().all(is_known) || edge.marks.demands().next().is_some() {
        let help = "an edge takes `if ...` or `else` first, and then `login`, `logout`, `error` or `grants = ROLE`";
        reader.report(Diagnostic::error("syntax", "this label is not for an edge").at(whole.span(target)).help(help));
    } else if edge.marks.has("login") && edge.marks.labels.len() > 1 {
        let message = "an outcome that logs in is no error and no logout";
        reader.report(Diagnostic::error("type", message).at(whole.span(target)));
    } else if edge.is_marked() && kind != Kind::Action {
        let message = format!("only an action has outcomes, and this is a {}", kind.word());
        reader.report(Diagnostic::error("type", message).at(whole.span(target)));
    }
    edge
}

pub fn read(reader: &mut Reader, file: FileId) -> Option<(Site, Vec<Declaration>)> {
    let text = reader.sources.text(file);
    let whole = Excerpt::whole(file, &text);
    let parsed = reader.or_report(whole.parse::<Grammar, _>(Rule::site, expected))?;
    let (mut nodes, mut targets, mut homes, mut declarations) =
        (Vec::<Node>::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut index, mut tested) = (FxHashMap::default(), Vec::new());
    let (mut observed, mut gaps, mut assumptions) = (None, Vec::new(), Vec::new());
    for pair in parts(&parsed, Rule::declaration).flat_map(Pair::into_inner) {
        match pair.as_rule() {
            Rule::home => homes.extend(names(whole, &pair)),
            Rule::observed => observed = names(whole, &pair).pop().map(|name| name.0),
            Rule::incomplete => gaps.extend(names(whole, &pair)),
            Rule::assumed => assumptions.extend(names(whole, &pair).pop().map(|name| name.0)),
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
                let listed = parts(&pair, Rule::targets).flat_map(|list| parts(&list, Rule::target));
                let named = |it: Pair| Some((names(whole, &it).pop()?, edge(reader, whole, kind, &it, &mut tested)));
                targets.push(listed.filter_map(named).collect_vec());
                let labels = parts(&pair, Rule::labels).flat_map(|labels| parts(&labels, Rule::label));
                let (marks, notes) = marks(reader, whole, labels);
                nodes.push(Node { marks, notes, ..Node::new(kind, name, origin) });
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
    let mut resolve = |(name, edge): ((String, Span), Edge)| Some(Edge { to: find(&name)?, ..edge });
    let edges = targets.into_iter().map(|list| list.into_iter().filter_map(&mut resolve).unique().collect_vec());
    let (edges, home) = (edges.collect_vec(), homes.first().and_then(find));
    nodes.iter_mut().zip(edges).for_each(|(node, edges)| node.edges = edges);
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
    let site = Site {
        observed,
        gaps,
        assumptions,
        ..Site::new(reader.sources.name(file), Span::start_of(file), nodes, home?)
    };
    if site.nodes[site.home].edges.iter().any(Edge::is_marked) {
        let problem = Diagnostic::error("no-start", "a site cannot start at an action with outcomes").at(homes[0].1);
        reader.report(problem.help("start at the window that offers it"));
    }
    let mut known = site.roles();
    known.extend([LOGGED_IN, STRANGER]);
    let unknown = tested.iter().filter(|name| !known.contains(name.0.as_str())).take(MOST_SUGGESTIONS);
    reader.diagnostics.extend(unknown.map(|(name, span)| Diagnostic::unknown("role", name, &known).at(*span)));
    Some((site, declarations))
}

fn quoted(name: &str) -> String {
    let is_bare = !name.contains(['/', ' ']) && Grammar::parse(Rule::bare, name).is_ok_and(|it| it.as_str() == name);
    let escaped = || name.replace('\\', "\\\\").replace('"', "\\\"").replace(['\n', '\r'], " ");
    if is_bare { name.to_owned() } else { format!("\"{}\"", escaped()) }
}

/// What stands in the brackets of a node or an edge.
fn brackets(guard: &Guard, marks: &Marks, notes: &Notes) -> String {
    let test = |test: &Test| format!("{}{}", if test.is_negated { "!" } else { "" }, quoted(&test.name));
    let guard = match guard {
        Guard::Always => None,
        Guard::If(any) => Some(format!("if {}", any.iter().map(|all| all.iter().map(test).join(" && ")).join(" || "))),
        Guard::Else => Some("else".to_owned()),
    };
    let all = (guard.into_iter())
        .chain(marks.labels.iter().map(|label| quoted(label)))
        .chain(marks.grants.iter().map(|role| format!("grants = {}", quoted(role))))
        .chain(marks.demands().map(|roles| format!("needs = {}", roles.into_iter().map(quoted).join(" || "))))
        .chain(notes.0.iter().map(|(key, text)| format!("{key} = {}", quoted(text))))
        .join(", ");
    if all.is_empty() { all } else { format!(" [{all}]") }
}

pub fn write(site: &Site) -> String {
    let mut text: String = site.observed.iter().map(|place| format!("observed {};\n", quoted(place))).collect();
    text.extend(site.gaps.iter().map(|gap| format!("incomplete {};\n", quoted(&gap.0))));
    text.extend(site.assumptions.iter().map(|it| format!("assumed {};\n", quoted(it))));
    _ = writeln!(text, "home {};", quoted(&site.nodes[site.home].name));
    for Node { kind, name, marks, edges, notes, .. } in &site.nodes {
        let head = format!("{} {}{}", kind.word(), quoted(name), brackets(&Guard::Always, marks, notes));
        let edge = |it: &Edge| quoted(&site.nodes[it.to].name) + &brackets(&it.guard, &it.marks, &it.notes);
        let edges = edges.iter().map(edge).collect_vec();
        let is_long = head.len() + edges.iter().map(|edge| edge.len() + 2).sum::<usize>() > LONGEST_LINE;
        let space = if site.observed.is_some() && is_long { "\n    " } else { " " };
        let starts_group = if site.observed.is_some() { *kind != Kind::Page } else { *kind == Kind::Window };
        let edges =
            if edges.is_empty() { String::new() } else { format!(" ->{space}{}", edges.join(&format!(",{space}"))) };
        _ = writeln!(text, "{}{head}{edges};", if starts_group { "\n" } else { "" });
    }
    text
}
