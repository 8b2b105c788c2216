//! A run as a click path, and the graph as a drawing.

use itertools::Itertools;

use super::map::{self, edge_element, element};
use super::moves::{Move, NODE};
use super::places::{ADDRESS_BAR, Place};
use super::requests;
use super::rules::{ROLE_RULE, RULES};
use super::site::{Kind, Node, Site};
use crate::frontend::Notation;
use crate::ir::{Property, State, System, VarId};
use crate::kinds::Target;
use crate::lift::diagram::{Diagram, Shape};
use crate::lift::view::{ValueTable, View};
use crate::lift::{Change, Scene, Story};
use crate::replay::{End, Run};
use crate::source::Sources;

/// The steps of a longer path are shown, but not said again in one sentence.
const LONGEST_SENTENCE: usize = 24;

fn doing(node: &Node) -> String {
    match node.kind {
        Kind::Link => format!("click {}", node.name),
        Kind::Action => format!("submit {}", node.name),
        Kind::Window | Kind::Page => node.title(),
    }
}

/// A site, with what the values and the actions of its system stand for.
pub struct Encoded {
    pub site: Site,
    pub places: Vec<Place>,
    pub moves: Vec<Move>,
    pub roles: Vec<String>,
}

impl Encoded {
    fn roles_in<'a>(&'a self, system: &System, state: &State) -> Vec<&'a str> {
        (self.roles.iter().map(String::as_str))
            .zip(1..)
            .filter(|role| state.get(system, VarId(role.1), &[]) != 0)
            .map(|role| role.0)
            .collect()
    }

    fn place_in(&self, system: &System, state: &State) -> Place {
        self.places[state.get(system, NODE, &[]) as usize]
    }

    /// Nothing for a design without sessions.
    fn is_logged_in(&self, system: &System, state: &State) -> Option<bool> {
        let variable = 1 + self.roles.len();
        (variable < system.variables.len()).then(|| state.get(system, VarId(variable as u32), &[]) != 0)
    }

    fn scene(&self, system: &System, run: &Run, step: usize) -> Scene {
        let (before, after) = (run.before(step), run.before(step + 1));
        let (from, place) = (self.place_in(system, before).node(), self.place_in(system, after));
        let Some(to) = place.node() else {
            return Scene::new(step, format!("go to the {ADDRESS_BAR}"), self.site.origin);
        };
        let node = &self.site.nodes[to];
        let event = match (from, place) {
            (None, _) if node.kind != Kind::Action => format!("type the address of the {}", node.title()),
            (_, Place::Outcome(..)) => {
                let marks = self.site.marks_at(place);
                let effect = if marks.has("logout") {
                    "logs out"
                } else if marks.logs_in() && !marks.has("error") {
                    "logs in"
                } else {
                    "fails"
                };
                format!("{}, which {effect}", doing(node))
            }
            _ => doing(node),
        };
        let mut scene = Scene::new(step, event, node.origin);
        scene.elements = [element(to)]
            .into_iter()
            .chain(from.into_iter().flat_map(|it| [element(it), edge_element(it, to)]))
            .collect();
        scene.details.extend(node.element.iter().map(|element| (element.clone(), None)));
        let [old, new] = [before, after].map(|state| format!("[{}]", self.roles_in(system, state).join(", ")));
        scene.changes.extend((old != new).then(|| Change::new("roles", old, new)));
        let [old, new] = [before, after].map(|state| (self.is_logged_in(system, state) == Some(true)).to_string());
        scene.changes.extend((old != new).then(|| Change::new("logged_in", old, new)));
        scene
    }

    fn breach(&self, system: &System, run: &Run, last: &Node, property: &Property) -> Option<String> {
        if property.name == ROLE_RULE {
            let held = self.roles_in(system, run.last_state());
            let missing = last.marks.demands().filter(|roles| roles.iter().all(|role| !held.contains(role)));
            let missing = missing.map(|roles| roles.join(" or ")).join(" and ");
            return Some(format!("The visitor gets to the {} without the role {missing}.", last.title()));
        }
        let rule = RULES.iter().find(|rule| rule.name == property.name)?;
        Some(match run.end {
            End::Loops(_) | End::Idles if rule.formula.contains(" W ") && !last.marks.has("private") => {
                "The visitor can go on like this without ever logging in, which STRICT=1 forbids.".into()
            }
            _ => rule.breach.replace("{}", &last.title()),
        })
    }
}

impl Notation for Encoded {
    fn lift(&self, system: &System, _: &Sources, run: &Run, property: &Property) -> Story {
        let (site, states) = (&self.site, (0..=run.steps.len()).map(|step| run.before(step)));
        if site.observed.is_some() {
            let moves =
                run.steps.iter().map_while(|step| self.moves.get(step.call.action.0 as usize).copied()).collect_vec();
            let visitors = states.map(|state| self.roles_in(system, state).join(", ")).collect_vec();
            let is_breach = !matches!(run.end, End::Stopped(..));
            return requests::story(site, &moves, &visitors, if is_breach { &property.name } else { "" });
        }
        let path = states.filter_map(|state| self.place_in(system, state).node()).collect_vec();
        let last = &site.nodes[path[path.len() - 1]];
        let described = path
            .iter()
            .enumerate()
            .filter(|&(at, &node)| site.nodes[node].kind != Kind::Window || at + 1 == path.len());
        let sentence = described.map(|(_, &node)| doing(&site.nodes[node])).collect_vec();
        let only_clicks = path.len() > run.steps.len();
        let summary = (1 < sentence.len() && sentence.len() <= LONGEST_SENTENCE && only_clicks)
            .then(|| format!("Path: {}.", sentence.join(", ")));
        Story {
            opening: vec![format!("The visitor starts at the {}.", site.nodes[site.home].title())],
            scenes: (0..run.steps.len()).map(|step| self.scene(system, run, step)).collect(),
            ending: summary.into_iter().chain(self.breach(system, run, last, property)).collect(),
            ..Story::default()
        }
    }

    fn export(&self, target: Target, _: &System, _: &[String]) -> Option<String> {
        (target == Target::Wag).then(|| super::wag::write(&self.site))
    }

    fn view(&self, system: &System, state: &State) -> View {
        let at = self.place_in(system, state).node();
        let rows = [["at".to_owned(), at.map_or(ADDRESS_BAR.into(), |at| self.site.nodes[at].title())]]
            .into_iter()
            .chain(self.is_logged_in(system, state).map(|is_in| ["logged in".to_owned(), is_in.to_string()]))
            .chain(self.roles_in(system, state).into_iter().map(|role| ["role".to_owned(), role.to_owned()]));
        View { tables: vec![ValueTable::new("visitor", rows)], tokens: Vec::from_iter(at.map(|at| (element(at), 1))) }
    }

    fn diagram(&self) -> Option<Diagram> {
        if self.site.observed.is_some() {
            return Some(map::whole(&self.site));
        }
        let mut diagram = Diagram::default();
        for (at, node) in self.site.nodes.iter().enumerate() {
            let shape = [Shape::Frame, Shape::Box, Shape::Text, Shape::Rounded][node.kind as usize];
            let labels = node.marks.labels.iter().map(|label| format!("\n«{label}»")).join("");
            diagram.node(element(at), format!("{}{labels}", node.name), shape);
            node.targets().unique().for_each(|to| _ = diagram.edge(edge_element(at, to), element(at), element(to)));
        }
        Some(diagram)
    }

    fn diagram_of_run(&self, elements: &[&str]) -> Option<Diagram> {
        if self.site.observed.is_none() {
            return self.diagram();
        }
        let pages = elements.iter().filter_map(|element| element.strip_prefix('n')?.parse().ok());
        Some(map::diagram(&self.site, &pages.dedup().collect_vec()))
    }
}
