//! A project as nested boxes for a report: a sequence runs down, and branches and handlers stand side by side.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::project::Project;
use super::syntax::{Activity, ActivityKind, Scope};
use crate::lift::diagram::{Diagram, Rect, Shape};
use crate::source::Span;

const GAP: f64 = 18.0;
const PADDING: f64 = 10.0;
const TITLE: f64 = 22.0;
const LETTER: f64 = 7.0;

/// Something to draw, with its size.
struct Block {
    id: String,
    label: String,
    inside: Vec<Block>,
    runs_down: bool,
    size: (f64, f64),
}

impl Block {
    fn new(id: String, label: String, inside: Vec<Self>, runs_down: bool) -> Self {
        let label: String = label.split_whitespace().join(" ").chars().take(44).collect();
        let (title, gaps) =
            (LETTER * label.chars().count() as f64 + 2.0 * PADDING, GAP * inside.len().saturating_sub(1) as f64);
        let [widths, heights] =
            [0, 1].map(|axis| inside.iter().map(move |block| if axis == 0 { block.size.0 } else { block.size.1 }));
        let (width, height) = match runs_down {
            true => (widths.fold(0.0, f64::max), heights.sum::<f64>() + gaps),
            false => (widths.sum::<f64>() + gaps, heights.fold(0.0, f64::max)),
        };
        let size = if inside.is_empty() {
            (title, 28.0)
        } else {
            (title.max(width + 2.0 * PADDING), height + TITLE + PADDING)
        };
        Self { id, label, inside, runs_down, size }
    }

    fn around(label: String, body: &Activity) -> Self {
        Self::new(format!("around {}", body.id), label, vec![Self::of(body)], true)
    }

    fn of(activity: &Activity) -> Self {
        let label =
            activity.name.as_ref().map_or_else(|| activity.tag.clone(), |name| format!("{} {name}", activity.tag));
        let inside = match &activity.kind {
            ActivityKind::Scope(scope) => Self::parts_of(scope),
            ActivityKind::If { branches, otherwise } => {
                let branches = branches.iter().map(|branch| Self::around(branch.condition.text.clone(), &branch.body));
                branches.chain(otherwise.iter().map(|body| Self::around("else".into(), body))).collect()
            }
            ActivityKind::Pick { on_messages, on_alarms, .. } => {
                let messages =
                    on_messages.iter().map(|on| Self::around(format!("onMessage {}", on.message.operation), &on.body));
                messages.chain(on_alarms.iter().map(|on| Self::around("onAlarm".into(), &on.body))).collect()
            }
            ActivityKind::Invoke(invoke) => {
                invoke.handlers.bodies().map(|body| Self::around("handler".into(), body)).collect()
            }
            _ => activity.children().into_iter().map(Self::of).collect(),
        };
        Self::new(activity.id.to_string(), label, inside, matches!(activity.kind, ActivityKind::Sequence(_)))
    }

    fn parts_of(scope: &Scope) -> Vec<Self> {
        let handlers = &scope.handlers;
        let catches = handlers.catches.iter().map(|it| (format!("catch {}", it.fault.iter().join("")), &it.body));
        let others = [
            ("catchAll", &handlers.catch_all),
            ("compensation", &handlers.compensation),
            ("termination", &handlers.termination),
        ];
        let others = others.into_iter().filter_map(|(name, handler)| Some((name.to_owned(), &*handler.as_ref()?.body)));
        let events = scope.on_events.iter().map(|on| (format!("onEvent {}", on.message.operation), &on.body));
        let all = catches
            .chain(others)
            .chain(events)
            .chain(scope.on_alarms.iter().map(|on| ("onAlarm".to_owned(), &on.body)));
        [Self::of(&scope.body)].into_iter().chain(all.map(|(label, body)| Self::around(label, body))).collect()
    }

    fn draw(&self, (x, y): (f64, f64), diagram: &mut Diagram) {
        let (width, height) = self.size;
        diagram.node(&self.id, &self.label, if self.inside.is_empty() { Shape::Rounded } else { Shape::Frame }).place =
            Some(Rect { x, y, width, height });
        let (mut left, mut top) = (x + PADDING, y + TITLE);
        for (at, block) in self.inside.iter().enumerate() {
            block.draw((if self.runs_down { x + (width - block.size.0) / 2.0 } else { left }, top), diagram);
            if self.runs_down && at > 0 {
                diagram.edge("", "", "").points = vec![(x + width / 2.0, top - GAP), (x + width / 2.0, top)];
            }
            (left, top) =
                if self.runs_down { (left, top + block.size.1 + GAP) } else { (left + block.size.0 + GAP, top) };
        }
    }
}

/// Finds the blocks at a place in the source.
pub struct Places {
    activities: FxHashMap<Span, String>,
    processes: Vec<Span>,
}

impl Places {
    pub fn of(project: &Project) -> Self {
        let processes = || project.members.iter().map(|member| &member.process);
        let activities = processes().flat_map(|it| it.scope.activities()).map(|it| (it.span, it.id.to_string()));
        Self { activities: activities.collect(), processes: processes().map(|process| process.span).collect() }
    }

    /// The activity that is written there, if any, and its process.
    pub fn around(&self, origin: Span) -> Vec<String> {
        let process = self.processes.iter().position(|process| process.file == origin.file).unwrap_or(0);
        self.activities.get(&origin).cloned().into_iter().chain([process_id(process)]).collect()
    }
}

fn process_id(member: usize) -> String {
    format!("process {member}")
}

pub fn diagram(project: &Project) -> Diagram {
    let (mut diagram, mut left) = (Diagram::default(), 0.0);
    for (at, member) in project.members.iter().enumerate() {
        let block = Block::new(
            process_id(at),
            format!("process {}", member.process.name),
            Block::parts_of(&member.process.scope),
            false,
        );
        block.draw((left, 0.0), &mut diagram);
        left += block.size.0 + 2.0 * GAP;
        for flow in member.process.scope.activities() {
            let ActivityKind::Flow { links, .. } = &flow.kind else { continue };
            let sources = flow
                .descendants()
                .flat_map(|it| it.sources.iter().map(|source| (source.link.as_str(), it.id)))
                .into_group_map();
            let targets = flow
                .descendants()
                .flat_map(|it| it.targets.iter().map(|target| (target.as_str(), it.id)))
                .into_group_map();
            for (link, (from, to)) in links
                .iter()
                .filter_map(|link| Some((link, sources.get(link.as_str()).zip(targets.get(link.as_str()))?)))
            {
                let edge = diagram.edge("", from[0].to_string(), to[0].to_string());
                (edge.label, edge.is_dashed) = (link.to_string(), true);
            }
        }
    }
    diagram
}
