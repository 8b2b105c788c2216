//! Runs as firing sequences with their markings, and the net as a drawing.

use std::fmt::{self, Write};

use rustc_hash::FxHashSet;

use super::net::{ArcKind, Net, Node};
use crate::frontend::Notation;
use crate::ir::{Property, System};
use crate::lift::{Change, Scene, Story};
use crate::replay::{End, Run};
use crate::source::Sources;

impl Notation for Net {
    fn lift(&self, _system: &System, _sources: &Sources, run: &Run, _property: &Property) -> Story {
        let stopped = matches!(run.end, End::Stopped(..));
        let fired = run.steps.len() - usize::from(stopped);
        Story {
            opening: vec![format!("initial marking {}", self.show_marking(&run.initial.0))],
            scenes: (0..run.steps.len()).map(|step| self.scene(run, step, step < fired)).collect(),
            ending: self.ending(&run.before(fired).0),
            ..Story::default()
        }
    }

    fn export(&self, format: &str, _system: &System, marked: &[String]) -> Option<String> {
        let mut dot = String::new();
        (format == "dot" && self.draw(&mut dot, &marked.iter().collect()).is_ok()).then_some(dot)
    }
}

impl Net {
    fn scene(&self, run: &Run, step: usize, completed: bool) -> Scene {
        let transition = &self.transitions[run.steps[step].call.action.index()];
        let (before, after) = (&run.before(step).0, &run.steps[step].after.0);
        let mut scene = Scene::new(step, &transition.node.label, transition.node.origin);
        scene.elements.push(transition.node.id.clone());
        for link in self.links(transition) {
            let place = &self.places[link.place].node;
            scene.elements.push(place.id.clone());
            if completed && before[link.place] != after[link.place] {
                scene.changes.push(Change::new(
                    &place.label,
                    before[link.place].to_string(),
                    after[link.place].to_string(),
                ));
            }
        }
        if completed {
            scene.details.push((format!("marking {}", self.show_marking(after)), None));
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

    fn draw(&self, out: &mut String, marked: &FxHashSet<&String>) -> fmt::Result {
        let colour = |node: &Node| if marked.contains(&node.id) { ", color=red, penwidth=2" } else { "" };
        writeln!(out, "digraph {} {{\n  rankdir=LR;", quoted(&self.name))?;
        for (index, place) in self.places.iter().enumerate() {
            let tokens = if place.initial > 0 { place.initial.to_string() } else { String::new() };
            let (name, colour) = (quoted(&place.node.label), colour(&place.node));
            writeln!(out, "  p{index} [shape=circle, label=\"{tokens}\", xlabel={name}{colour}];")?;
        }
        for (index, transition) in self.transitions.iter().enumerate() {
            let (name, colour) = (quoted(&transition.node.label), colour(&transition.node));
            writeln!(out, "  t{index} [shape=box, label={name}{colour}];")?;
            for (&(place, kind), &weight) in &transition.arcs {
                let (ends, head) = match kind {
                    ArcKind::Output => (format!("t{index} -> p{place}"), None),
                    ArcKind::Input => (format!("p{place} -> t{index}"), None),
                    ArcKind::Read => (format!("p{place} -> t{index}"), Some("none")),
                    ArcKind::Inhibitor => (format!("p{place} -> t{index}"), Some("odot")),
                    ArcKind::Reset => (format!("p{place} -> t{index}"), Some("normalnormal")),
                };
                let weight = (weight != 1).then(|| format!(" [label={weight}]")).unwrap_or_default();
                let head = head.map(|head| format!(" [arrowhead={head}]")).unwrap_or_default();
                writeln!(out, "  {ends}{weight}{head};")?;
            }
        }
        writeln!(out, "}}")
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}
