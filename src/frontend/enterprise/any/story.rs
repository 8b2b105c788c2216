//! A run of the questions as the rows that were given and the one call that was made.

use itertools::Itertools;

use super::call::Meaning;
use super::question::{Part, Subject};
use super::search::{Found, Witness};
use super::system::Role;
use crate::frontend::enterprise::concurrent;
use crate::frontend::enterprise::draft::{self, Slot};
use crate::frontend::enterprise::narration::{details, quote};
use crate::ir::{Property, State, System};
use crate::kinds::TraceFormat;
use crate::lift::view::View;
use crate::lift::{Notation, Scene, Story};
use crate::replay::Run;
use crate::source::Sources;

pub struct Survey {
    pub parts: Vec<Part>,
    pub roles: Vec<Role>,
}

impl Survey {
    fn witness(&self, run: &Run) -> Witness {
        let chosen = |step: &crate::replay::Step| {
            let role = &self.roles[step.call.action.index()];
            let part = &self.parts[role.part];
            match (role.leaf, &part.questions[role.question].answer) {
                (Some(leaf), _) => vec![(leaf, part.call.circuit.leaves[leaf][step.call.args[0] as usize])],
                (None, Found::Witness(witness)) => witness.clone(),
                _ => Vec::new(),
            }
        };
        run.steps.iter().flat_map(chosen).collect()
    }
}

/// The rows that are there, with the values that have a part in what happens.
fn given_rows(part: &Part, state: &State, needed: &[&Meaning]) -> Vec<String> {
    let (layout, system) = (&part.model.layout, &part.model.narrated);
    let rows = layout.keys(system).into_iter().flat_map(|(table, keys)| keys.into_iter().map(move |key| (table, key)));
    let lines = rows.filter_map(|(table, key)| {
        let is_needed = |slot| needed.contains(&&Meaning::Cell(slot, key.clone()));
        let mut row = layout.row(system, state, table, &key)?;
        row.retain(|(at, value)| {
            is_needed(if value.is_some() { Slot::Value((table, *at)) } else { Slot::Null((table, *at)) })
        });
        Some(format!("  {} {}", layout.row_name(table, &key), part.model.row_text(table, &row)).replace(" ()", ""))
    });
    match lines.collect_vec() {
        lines if lines.is_empty() => vec!["Given no rows in the tables that it reads:".into()],
        lines => ["Given these rows, which are assumed:".into()].into_iter().chain(lines).collect(),
    }
}

impl Notation for Survey {
    fn lift(&self, _system: &System, sources: &Sources, run: &Run, _property: &Property) -> Story {
        let Some(role) = run.steps.last().and_then(|step| self.roles.get(step.call.action.index())) else {
            return Story::default();
        };
        let (part, witness) = (&self.parts[role.part], self.witness(run));
        let (model, question, (state, moves)) = (&part.model, &part.questions[role.question], part.situation(&witness));
        let needed = part.reasons(question, &witness).into_iter().map(|leaf| &part.call.meanings[leaf]).collect_vec();
        let shown = |client| {
            let own = |it: &&Meaning| {
                if let Meaning::Argument { client: own, at, .. } = **it { (own == client).then_some(at) } else { None }
            };
            needed.iter().filter_map(own).collect_vec()
        };
        if let Some(history) = part.schedule.as_ref().and_then(|_| part.history(question, &witness)) {
            let mut story = concurrent::story(&history, sources, Some(&[shown(0), shown(1)]));
            story.scenes.iter_mut().for_each(|scene| scene.step = run.steps.len() - 1);
            return Story { opening: given_rows(part, &state, &needed), repairs: question.repairs.clone(), ..story };
        }
        let (call, shown) = (&moves[0], shown(0));
        let Some(invocation) = model.invocation(call).map(|invocation| invocation.only(&shown)) else {
            return Story::default();
        };
        let narration = model.narrate(&state, call);
        let property =
            if let Subject::Violation(at) = question.subject { part.system.properties.get(at) } else { None };
        let concern = property.and_then(|property| model.concern(property)).map(draft::Role::Problem);
        let problem = narration.notes.iter().position(|note| Some(note.0) == concern && note.2 == question.site);
        let mut scene = Scene::new(
            run.steps.len() - 1,
            format!("{}({})", part.title, invocation.arguments()),
            part.system.actions[0].origin,
        );
        scene.details = details(&narration.notes[..problem.map_or(narration.notes.len(), |at| at + 1)]);
        scene.assumed = Some(invocation.unknown_values()).filter(|values| !values.is_empty());
        let ending = match problem.map(|at| &narration.notes[at]) {
            Some((_, text, span)) => {
                vec![
                    format!(
                        "{} {text}",
                        if concern.is_some_and(|it| matches!(it, draft::Role::Problem(draft::Concern::Rule(_)))) {
                            "This statement"
                        } else {
                            "Here"
                        }
                    ),
                    quote(sources, *span),
                ]
            }
            None => {
                scene.changes = model.changes(&model.narrated, &state, &narration.after, &narration.log);
                let is_broken_midway = part.call.events.commits.len() > 1 && property.is_some();
                Vec::from_iter(
                    is_broken_midway.then(|| "The call may commit more than once, and each commit counts.".into()),
                )
            }
        };
        Story { opening: given_rows(part, &state, &needed), scenes: vec![scene], ending, ..Story::default() }
    }

    fn export_run(&self, format: TraceFormat, _system: &System, run: &Run, _property: &Property) -> Option<String> {
        let role = self.roles.get(run.steps.last()?.call.action.index())?;
        let part = &self.parts[role.part];
        concurrent::export(&part.history(&part.questions[role.question], &self.witness(run))?, format)
    }

    fn view(&self, _system: &System, _state: &State) -> View {
        View::of([])
    }
}
