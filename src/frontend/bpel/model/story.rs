//! A run as a sequence chart between the processes and their partners. Bookkeeping has no scene.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Composition;
use super::build::status;
use super::field;
use super::graph::{LogEntry, Logged, Route, Transfer};
use super::store::{Kind, Node};
use super::value::Value;
use crate::frontend::bpel::picture::Places;
use crate::ir::{Effect, State, System};
use crate::lift::view::{ValueTable, View};
use crate::lift::{Change, Message, Scene, Story};
use crate::replay::Run;
use crate::source::Sources;

/// The most fields that are shown beside a message's name.
const SHOWN_FIELDS: usize = 4;

struct StoryBuilder<'a> {
    model: &'a Composition,
    system: &'a System,
    /// The state after the log entries read so far.
    state: State,
    participants: IndexSet<String>,
    story: Story,
    places: Places,
    /// The message that is in each slot.
    in_slot: FxHashMap<Node, usize>,
}

pub fn lift(model: &Composition, system: &System, sources: &Sources, run: &Run) -> Story {
    let participants = model.symbols.instances.iter().enumerate().map(|(at, instance)| {
        let is_repeated = model.symbols.instances[..at].iter().any(|other| other.name == instance.name);
        if is_repeated { format!("{} ({})", instance.name, at + 1) } else { instance.name.clone() }
    });
    let (state, story, in_slot) = (run.initial.clone(), Story::default(), FxHashMap::default());
    let mut builder = StoryBuilder {
        model,
        system,
        state,
        participants: participants.collect(),
        story,
        places: Places::of(&model.project),
        in_slot,
    };
    let cells: FxHashMap<_, _> = model.encoding.cells().collect();
    for (at, step) in run.steps.iter().enumerate() {
        for record in &step.log {
            match &record.effect {
                Effect::Wrote { variable, after, .. } if let Some(&cell) = cells.get(variable) => {
                    builder.write(cell, system[*variable].offset, *after)
                }
                Effect::Noted(note, values) if *note == model.encoding.log_note => {
                    builder.add_entry(at, &model.log[values[0] as usize])
                }
                _ => {}
            }
        }
    }
    let (ending, outsiders) =
        (builder.ending(sources), (model.symbols.instances.len()..builder.participants.len()).collect());
    Story { participants: builder.participants.into_iter().collect(), outsiders, ending, ..builder.story }
}

/// The tracked variables and the links of each process.
pub fn view(model: &Composition, system: &System, state: &State) -> View {
    let (store, value) = (&model.store, |cell| model.encoding.value(system, state, cell));
    let shown = model
        .encoding
        .cells()
        .map(|cell| cell.1)
        .filter(|&cell| store[cell].declared && value(cell).is_known())
        .sorted()
        .collect_vec();
    View::of(model.symbols.instances.iter().map(|instance| {
        let status = value(instance.end)
            .as_text()
            .unwrap_or_else(|| if value(instance.created).is_known() { "running" } else { "not started" }.into());
        let own = shown.iter().filter(|&&cell| store.lineage(cell).last() == store[instance.end].parent);
        ValueTable::new(
            &instance.name,
            [["instance".to_owned(), status]]
                .into_iter()
                .chain(own.map(|&cell| [store.title(cell), value(cell).to_string()])),
        )
    }))
}

impl<'a> StoryBuilder<'a> {
    fn value(&self, cell: Node) -> &'a Value {
        self.model.encoding.value(self.system, &self.state, cell)
    }

    fn write(&mut self, cell: Node, offset: usize, position: i64) {
        let before = self.value(cell);
        self.state[offset] = position;
        let (after, entry) = (self.value(cell), &self.model.store[cell]);
        let is_plain = entry.kind == Kind::Data || matches!(after, Value::Bool(_));
        let is_shown = entry.declared
            && is_plain
            && before != after
            && (after.is_known() || (before.is_known() && *after != Value::Unset));
        if let Some(scene) = self.story.scenes.last_mut().filter(|_| is_shown) {
            let name = self.model.store.title(cell);
            let earlier =
                scene.changes.iter().position(|change| change.name == name).map(|at| scene.changes.remove(at).before);
            let before = earlier.unwrap_or((before.is_known() && entry.kind == Kind::Data).then(|| before.to_string()));
            scene.changes.push(Change::between(name, before, Some(after.to_string())));
        }
    }

    fn add_entry(&mut self, step: usize, entry: &LogEntry) {
        let needs_scene = self.story.scenes.last().is_none_or(|scene| scene.step != step);
        let event = match &entry.what {
            Logged::Event(..) => return,
            Logged::Scene(text) => Some(text.as_str()),
            _ => needs_scene.then_some("the process goes on"),
        };
        let elements = entry.activity.iter().map(ToString::to_string).collect();
        self.story.scenes.extend(event.map(|event| Scene {
            actor: Some(entry.process),
            elements,
            near: self.places.around(entry.origin),
            ..Scene::new(step, event, entry.origin)
        }));
        let message =
            if let Logged::Transfer(transfer) = &entry.what { self.transfer(entry.process, transfer) } else { None };
        let Some(scene) = self.story.scenes.last_mut() else { return };
        match (&entry.what, message) {
            (Logged::Detail(text), _) => scene.details.push((text.clone(), None)),
            (Logged::Assumed(text), _) => scene.assumed = Some(text.clone()),
            (Logged::Transfer(Transfer { route: Route::ToPartner(_) | Route::Put { .. }, .. }), _) => {
                scene.sends.extend(message)
            }
            (_, message) => scene.receives = message.or(scene.receives),
        }
    }

    fn transfer(&mut self, process: usize, transfer: &Transfer) -> Option<usize> {
        let (from, to) = match &transfer.route {
            Route::Take { slot } => {
                // Only now is it known which instance the message was for.
                return self.in_slot.remove(slot).inspect(|&message| self.story.messages[message].to = process);
            }
            Route::ToPartner(name) => (process, self.participants.insert_full(name.clone()).0),
            Route::FromPartner(name) => (self.participants.insert_full(name.clone()).0, process),
            Route::Put { slot, to } => {
                self.in_slot.insert(*slot, self.story.messages.len());
                (process, *to)
            }
        };
        let store = &self.model.store;
        let cells = transfer.payload.iter().flat_map(|&payload| store.subtree(payload));
        let fields = cells.filter(|&cell| {
            store[cell].kind == Kind::Data
                && !field::is_group(&store[cell].name)
                && self.value(cell).is_known()
                && *self.value(cell) != Value::Absent
        });
        let mut fields = fields.take(SHOWN_FIELDS).map(|cell| {
            format!("{}={}", field::local(&store[cell].name), self.value(cell)).trim_start_matches('=').to_owned()
        });
        let label = match fields.join(", ") {
            fields if fields.is_empty() => transfer.label.clone(),
            fields => format!("{}({fields})", transfer.label),
        };
        self.story.messages.push(Message { label, from: Some(from), to });
        Some(self.story.messages.len() - 1)
    }

    fn ending(&self, sources: &Sources) -> Vec<String> {
        let (model, mut lines) = (self.model, Vec::new());
        for (at, instance) in model.symbols.instances.iter().enumerate() {
            let (name, end) = (&instance.name, self.value(instance.end));
            lines.push(match (end.as_text().as_deref(), self.value(instance.created)) {
                (Some("faulted"), _) => format!(
                    "{name} has ended with the uncaught fault {}.",
                    super::fault_name(self.value(instance.uncaught))
                ),
                (None, Value::Unset) => format!("{name} has not been started."),
                (None, _) => format!("{name} is running."),
                (Some(how), _) => format!("{name} has {how}."),
            });
            for wait in
                model.waits.iter().filter(|wait| wait.process == at && *self.value(wait.point.cell) == wait.point.label)
            {
                let mut links = wait
                    .links
                    .iter()
                    .filter(|&&link| !matches!(self.value(link), Value::Bool(_)))
                    .map(|&link| &model.store[link].name);
                if wait.links.is_empty() || links.clone().next().is_some() {
                    let text = format!("{} {}", wait.text, links.join(" and "));
                    lines.push(format!("  {} [{}]", text.trim_end(), sources.locate(wait.origin).brief()));
                }
            }
            for slot in model.symbols.slots.iter().filter(|slot| model.taker(self.system, &self.state, slot) == at) {
                let sender = slot.caller.map_or(&slot.partner_link, |caller| &model.symbols.instances[caller].name);
                match self.value(slot.status).as_text().as_deref() {
                    Some(status::OPEN) => {
                        lines.push(format!("  the request `{}` from {sender} has not been answered", slot.operation))
                    }
                    Some(status::SENT | status::LOST) => {
                        lines.push(format!("  the message `{}` from {sender} has not been received", slot.operation))
                    }
                    _ => {}
                }
            }
        }
        lines
    }
}
