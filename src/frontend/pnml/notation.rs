//! Runs as firing sequences with their markings, and the net as a drawing.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::net::{ArcKind, Net, Transition};
use crate::frontend::Notation;
use crate::ir::{Property, State, System};
use crate::lift::diagram::{Diagram, Shape};
use crate::lift::view::{ValueTable, View};
use crate::lift::{Change, Scene, Story};
use crate::replay::{End, Run};
use crate::source::Sources;

impl Notation for Net {
    fn lift(&self, _system: &System, _sources: &Sources, run: &Run, _property: &Property) -> Story {
        let stopped = matches!(run.end, End::Stopped(..));
        let fired = run.steps.len() - usize::from(stopped);
        let mut marked: BTreeMap<usize, i64> = run.initial.values().enumerate().filter(|it| it.1 > 0).collect();
        Story {
            opening: vec![format!("initial marking {}", self.show_marked(&marked))],
            scenes: (0..run.steps.len()).map(|step| self.scene(run, step, step < fired, &mut marked)).collect(),
            ending: self.ending(&run.before(fired).values().collect_vec()),
            ..Story::default()
        }
    }

    fn diagram(&self) -> Option<Diagram> {
        let mut diagram = Diagram::default();
        self.places.iter().for_each(|place| _ = diagram.node(&place.node.id, &place.node.label, Shape::Circle));
        for Transition { node, arcs, .. } in &self.transitions {
            diagram.node(&node.id, &node.label, Shape::Box);
            for (&(place, kind), &weight) in arcs {
                let place = &self.places[place].node.id;
                let edge = if kind == ArcKind::Output {
                    diagram.edge("", &node.id, place)
                } else {
                    diagram.edge("", place, &node.id)
                };
                let word = match kind {
                    ArcKind::Input | ArcKind::Output => "",
                    ArcKind::Read => "reads",
                    ArcKind::Inhibitor => "inhibits",
                    ArcKind::Reset => "resets",
                };
                (edge.is_dashed, edge.label) =
                    (!word.is_empty(), if weight == 1 { word.into() } else { format!("{word} {weight}") });
            }
        }
        Some(diagram)
    }

    fn view(&self, _: &System, state: &State) -> View {
        let marked = state.values().enumerate().filter(|it| it.1 > 0);
        let marked = marked.map(|(at, tokens)| (&self.places[at].node, tokens)).collect_vec();
        let rows = marked.iter().map(|(place, tokens)| [place.label.clone(), tokens.to_string()]);
        View {
            tables: vec![ValueTable::new("marking", rows)],
            tokens: marked.iter().map(|(place, tokens)| (place.id.clone(), *tokens)).collect(),
        }
    }
}

impl Net {
    /// Brings `marked`, the places that hold tokens, up to date.
    fn scene(&self, run: &Run, step: usize, completed: bool, marked: &mut BTreeMap<usize, i64>) -> Scene {
        let transition = &self.transitions[run.steps[step].call.action.index()];
        let (before, after) = (run.before(step), &run.steps[step].after);
        let mut scene = Scene::new(step, &transition.node.label, transition.node.origin);
        scene.elements.push(transition.node.id.clone());
        for link in self.links(transition) {
            let place = &self.places[link.place].node;
            scene.elements.push(place.id.clone());
            if completed && before[link.place] != after[link.place] {
                match after[link.place] {
                    0 => marked.remove(&link.place),
                    tokens => marked.insert(link.place, tokens),
                };
                scene.changes.push(Change::new(
                    &place.label,
                    before[link.place].to_string(),
                    after[link.place].to_string(),
                ));
            }
        }
        if completed {
            scene.details.push((format!("marking {}", self.show_marked(marked)), None));
        }
        scene
    }

    fn ending(&self, marking: &[i64]) -> Vec<String> {
        let enabled: Vec<&str> = (self.transitions.iter())
            .filter(|transition| self.links(transition).iter().all(|link| link.allows(marking[link.place])))
            .map(|transition| transition.node.label.as_str())
            .collect();
        let status = if !enabled.is_empty() {
            format!("enabled: {}", enabled.join(", "))
        } else if self.final_markings.is_empty() {
            "no transition is enabled, and the net declares no final marking".to_owned()
        } else if self.final_markings.iter().any(|wanted| wanted == marking) {
            "no transition is enabled, and this is a final marking".to_owned()
        } else {
            "no transition is enabled, and this is not a final marking".to_owned()
        };
        vec![format!("last marking {}", self.show_marking(marking)), status]
    }
}
