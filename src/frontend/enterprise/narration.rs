//! A call in words: its statements with their values, and the rows that it changed.

use itertools::Itertools;

use super::draft::{Role, Slot};
use super::invocation::quoted_if_blank;
use super::model::layout::Row;
use super::model::{Format, Model, Remark};
use crate::ir::{Effect, Interpreter, Move, Outcome, Record, State, System};
use crate::lift::Change;
use crate::source::{Sources, Span};

pub type Notes = Vec<(Role, String, Span)>;

pub struct Narration {
    pub notes: Notes,
    /// Those that are told with the next step.
    pub later: Notes,
    pub commits: bool,
    /// The call has committed, and goes on in the next step.
    pub pauses: bool,
    pub after: State,
    pub log: Vec<Record>,
}

impl Model {
    pub fn remark(&self, remark: &Remark, numbers: &[i64]) -> String {
        let values =
            remark.values.iter().zip(numbers.iter().tuples()).filter_map(|((label, format), (&null, &value))| {
                let shown = match format {
                    _ if null != 0 => "null".into(),
                    Format::Bool => (value != 0).to_string(),
                    Format::Number => value.to_string(),
                    Format::Group(group) => self.layout.domains.groups[*group].show(value),
                    Format::Text(text) => text.clone(),
                    Format::OnlyNull => return None,
                };
                Some(format!("{label} = {}", quoted_if_blank(shown)))
            });
        match (remark.text.as_str(), values.format(", ").to_string()) {
            (text, values) if text.is_empty() || values.is_empty() => text.to_owned() + &values,
            (text, values) => format!("{text}: {values}"),
        }
    }

    /// A state of the narrated system. Its clients keep more than those that the engines get, so they start afresh.
    pub fn with_tables_of(&self, state: &State) -> State {
        if self.operations.is_empty() {
            return state.clone();
        }
        let mut own = self.narrated.initial_state();
        let shared = self.layout.variables.values().copied().chain(self.phase.map(|it| it.0));
        shared.flat_map(|it| self.narrated.cells(it)).for_each(|cell| own[cell] = state[cell]);
        own
    }

    /// Runs a replayed call once more, with notes.
    pub fn narrate(&self, before: &State, call: &Move) -> Narration {
        let Ok(attempt) = Interpreter(&self.narrated).attempt(&self.with_tables_of(before), call) else {
            return Narration {
                notes: Vec::new(),
                later: Vec::new(),
                commits: false,
                pauses: false,
                after: before.clone(),
                log: Vec::new(),
            };
        };
        let told = |records: &[Record]| {
            let notes = records.iter().filter_map(|record| {
                let Effect::Noted(note, numbers) = &record.effect else { return None };
                let remark = self.remarks.get(note)?;
                Some((remark.role, self.remark(remark, numbers), record.origin))
            });
            notes.filter(|note| !note.1.is_empty()).collect()
        };
        let commits = attempt.outcome == Outcome::Done;
        let pauses = commits && self.pause.is_some_and(|pause| attempt.state.get(&self.narrated, pause, &[]) != 0);
        // A step ends only at the next write, so what it has run since its last one belongs to the next transaction.
        let last_write = attempt.log.iter().rposition(|record| self.changes_table(record)).filter(|_| pauses);
        let (own, later) = attempt.log.split_at(last_write.map_or(attempt.log.len(), |at| at + 1));
        Narration { notes: told(own), later: told(later), commits, pauses, after: attempt.state, log: attempt.log }
    }

    pub fn changes_table(&self, record: &Record) -> bool {
        let Effect::Wrote { variable, before, after, .. } = record.effect else { return false };
        before != after && self.layout.variables.values().any(|&known| known == variable)
    }

    pub fn row_text(&self, table: usize, row: &Row) -> String {
        let columns = &self.layout.schema.tables[table].columns;
        format!("({})", row.iter().map(|(at, value)| format!("{}={}", columns[*at].name, cell(value))).format(", "))
    }

    /// `log` tells which statements wrote them.
    pub fn changes(&self, system: &System, before: &State, after: &State, log: &[Record]) -> Vec<Change> {
        let mut changes = Vec::new();
        for (table, keys) in self.layout.keys(system) {
            for key in keys {
                let name = self.layout.row_name(table, &key);
                let writer = |slots: &[Slot]| {
                    let is_write = |record: &&Record| {
                        matches!(&record.effect, Effect::Wrote { variable, indices, before, after } if before != after
                            && *indices == key
                            && slots.iter().any(|slot| self.layout.variables.get(slot) == Some(variable)))
                    };
                    log.iter().rfind(is_write).map(|record| record.origin)
                };
                match [before, after].map(|state| self.layout.row(system, state, table, &key)) {
                    [None, None] => {}
                    [Some(old), Some(new)] => {
                        changes.extend(old.iter().zip(&new).filter(|(old, new)| old != new).map(|(old, new)| {
                            let column = (table, old.0);
                            let name = format!("{name}.{}", self.layout.schema.column(column).name);
                            let origin = writer(&[Slot::Value(column), Slot::Null(column)]);
                            Change { origin, ..Change::new(name, cell(&old.1), cell(&new.1)) }
                        }))
                    }
                    rows => {
                        let [before, after] = rows.map(|row| row.map(|row| self.row_text(table, &row)));
                        changes.push(Change { name, before, after, origin: writer(&[Slot::Present(table)]) });
                    }
                }
            }
        }
        let phases = self
            .phase
            .map(|(variable, ty)| [before, after].map(|state| system.show_value(ty, state.get(system, variable, &[]))));
        changes.extend(phases.filter(|[old, new]| old != new).map(|[old, new]| Change::new("phase", old, new)));
        changes
    }

    pub fn database(&self, system: &System, state: &State) -> Vec<String> {
        let rows = self
            .layout
            .keys(system)
            .into_iter()
            .flat_map(|(table, keys)| keys.into_iter().map(move |key| (table, key)));
        let lines = rows.filter_map(|(table, key)| {
            let row = self.layout.row(system, state, table, &key)?;
            Some(format!("  {} {}", self.layout.row_name(table, &key), self.row_text(table, &row)).replace(" ()", ""))
        });
        match lines.collect_vec() {
            lines if lines.is_empty() => vec!["The database is empty.".into()],
            lines => ["The database holds:".into()].into_iter().chain(lines).collect(),
        }
    }
}

pub fn cell(value: &Option<String>) -> String {
    value.clone().map_or("null".into(), quoted_if_blank)
}

/// Each statement with what it computed. A write that waited for the commit stands on its own.
pub fn details(notes: &[(Role, String, Span)]) -> Vec<(String, Option<Span>)> {
    let mut lines: Vec<(String, Option<Span>)> = Vec::new();
    for (role, text, span) in notes {
        match lines.last_mut() {
            Some((line, place)) if *role != Role::Statement && *place == Some(*span) => {
                *line += &format!("{}{text}", if line.contains("  // ") { "; " } else { "  // " });
            }
            _ if *role == Role::Statement => lines.push((text.clone(), Some(*span))),
            _ => lines.push((format!("  // {text}"), Some(*span))),
        }
    }
    lines.into_iter().map(|(line, span)| (line.trim_start().to_owned(), span)).collect()
}

pub fn quote(sources: &Sources, span: Span) -> String {
    format!("  {}: {}", sources.locate(span).brief(), sources.line_of(span).0.trim())
}
