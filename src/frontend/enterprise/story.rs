//! Runs as calls with their arguments, the rows that they changed, and the Java statements behind that.

use itertools::Itertools;

use super::concurrent::{self, History, Schedule};
use super::draft::Role;
use super::java_test::Tests;
use super::model::Model;
use super::narration::{Narration, Notes, cell, details, quote};
use crate::frontend::Notation;
use crate::ir::{Property, State, System};
use crate::kinds::{Target, TraceFormat};
use crate::lift::view::{ValueTable, View};
use crate::lift::{Repair, Scene, Story};
use crate::replay::{End, Run};
use crate::source::Sources;

pub struct Enterprise {
    pub model: Model,
    pub schedule: Option<Schedule>,
    pub repairs: Vec<Repair>,
    pub tests: Tests,
}

impl Enterprise {
    /// Nothing unless clients have a part in the run.
    fn history(&self, run: &Run) -> Option<History<'_>> {
        let moves = run.steps.iter().map(|step| step.call.clone()).collect_vec();
        Some(History::of(&self.model, self.schedule.as_ref()?, &run.initial, &moves)).filter(|it| !it.events.is_empty())
    }
}

impl Notation for Enterprise {
    fn lift(&self, system: &System, sources: &Sources, run: &Run, property: &Property) -> Story {
        let model = &self.model;
        if let Some(history) = self.history(run) {
            return concurrent::story(&history, sources, None);
        }
        let mut story = Story::default();
        let (mut committed, mut carried, mut is_paused) = (&run.initial, Notes::new(), false);
        for (index, step) in run.steps.iter().enumerate() {
            let Some(invocation) = model.invocation(&step.call) else { continue };
            let Narration { notes, later, commits, pauses, .. } = model.narrate(run.before(index), &step.call);
            // A step may rest on a choice that it tells only later.
            let chosen = notes.iter().chain(&later).filter(|note| matches!(note.0, Role::Choice | Role::Assumption));
            let chosen = chosen.map(|note| &note.1).unique().join("; ");
            let notes = [std::mem::replace(&mut carried, later), notes].concat();
            is_paused = pauses;
            let text = invocation.text() + if pauses { ", up to a commit" } else { "" };
            let mut scene = Scene::new(index, text, system[step.call.action].origin);
            scene.details = details(&notes);
            if commits {
                scene.changes = model.changes(system, run.before(index), &step.after, &step.log);
                committed = &step.after;
            }
            scene.assumed = Some(chosen).filter(|chosen| !chosen.is_empty());
            let problem = notes
                .iter()
                .find(|note| model.concern(property).is_some_and(|concern| note.0 == Role::Problem(concern)));
            match (index + 1 == run.steps.len(), &run.end, problem) {
                (true, End::Flagged, Some((_, text, span))) => {
                    scene.origin = *span;
                    let subject = if text.starts_with("breaks") { "This statement" } else { "Here" };
                    story.ending.extend([format!("{subject} {text}"), quote(sources, *span)]);
                    story.ending.extend((!commits).then(|| "The call does not commit.".into()));
                }
                (true, End::Open, _) => {
                    let writes = step.log.iter().filter(|record| model.changes_table(record));
                    let lines = writes.map(|record| quote(sources, record.origin)).unique().collect_vec();
                    story.ending.extend(
                        lines.first().map(|_| "The last call writes at:".into()).into_iter().chain(lines.clone()),
                    );
                }
                _ => {}
            }
            story.scenes.push(scene);
        }
        story
            .ending
            .extend(is_paused.then(|| "The call is not over, but others can see what it has committed.".into()));
        story.ending.extend(model.database(system, committed));
        story
    }

    fn view(&self, system: &System, state: &State) -> View {
        let layout = &self.model.layout;
        let table = |(table, keys): (usize, Vec<Vec<i64>>)| {
            let (definition, rows) = (
                &layout.schema.tables[table],
                keys.iter().filter_map(|key| Some((key, layout.row(system, state, table, key)?))).collect_vec(),
            );
            let name = |column: &usize| definition.columns[*column].name.clone();
            let heads = rows.iter().take(1).flat_map(|(_, row)| {
                [definition.key.iter().map(name).join(", ")].into_iter().chain(row.iter().map(|cell| name(&cell.0)))
            });
            let key = |key: &[i64]| {
                definition.key.iter().zip(key).map(|(&column, &value)| layout.show((table, column), value)).join(", ")
            };
            let cells = rows
                .iter()
                .map(|(own, row)| [key(own)].into_iter().chain(row.iter().map(|it| cell(&it.1))).collect_vec());
            ValueTable { columns: heads.collect(), ..ValueTable::new(&definition.name, cells) }
        };
        let phase = self.model.phase.map(|(variable, ty)| {
            ValueTable::new("phase", [[system.show_value(ty, state.get(system, variable, &[]))]])
        });
        View::of(layout.keys(system).into_iter().map(table).chain(phase))
    }

    fn export(&self, target: Target, _system: &System, _marked: &[String]) -> Option<String> {
        self.tests.export(target)
    }

    fn export_run(&self, format: TraceFormat, system: &System, run: &Run, property: &Property) -> Option<String> {
        match self.history(run) {
            Some(history) => concurrent::export(&history, format),
            None => {
                self.tests.counter_example(&self.model, system, run, property).filter(|_| format == TraceFormat::Java)
            }
        }
    }

    fn has_outcomes(&self) -> bool {
        self.schedule.as_ref().is_some_and(|it| it.concurrency.has_named_calls())
    }

    fn outcomes(&self, system: &System, ends: &[State]) -> Vec<(String, serde_json::Value)> {
        self.schedule
            .as_ref()
            .map_or_else(Vec::new, |schedule| concurrent::outcomes(system, &self.model, schedule, ends))
    }

    fn repairs(&self) -> &[Repair] {
        &self.repairs
    }
}
