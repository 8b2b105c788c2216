//! What is not checked, and what that means for each verdict.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::application::{Application, Entry};
use super::draft::Draft;
use super::model::Model;
use super::model::mentions::Mentions;
use super::{container, entry_points, reach};
use crate::frontend::{NotChecked, Reader};
use crate::ir::System;
use crate::property::Declaration;
use crate::source::{Diagnostic, Span};

/// Something that may change the database in a way that the model does not have.
pub struct Gap {
    pub name: String,
    /// The name by which it can be switched off, if it is a call.
    pub switch: Option<String>,
    pub problem: Diagnostic,
    pub tables: IndexSet<usize>,
}

impl Gap {
    pub fn of_entry<'a>(app: &Application<'a>, entry: &Entry<'a>, problem: Diagnostic) -> Self {
        let problem = Diagnostic { span: problem.span.or(Some(entry.span())), ..problem };
        Self {
            name: entry.title(app.program),
            switch: Some(entry.name.clone()),
            problem,
            tables: reach::tables_written(app, entry),
        }
    }
}

/// The writers that are no entry points: those that `transactions` leaves out, and those that run at the start.
pub fn other_writers<'a>(app: &'a Application<'a>, reached: &FxHashSet<Span>, unnamed: &[Entry<'a>]) -> Vec<Gap> {
    let gap = |entry: &Entry<'a>, message: &str, help: &str| {
        let help = format!("{help}, or accept that with `off = [\"{}\"]`", entry.name);
        let mut gap = Gap::of_entry(app, entry, Diagnostic::error("unchecked", message).help(help));
        let mut scratch = Draft::default();
        if let Ok(transaction) = container::extract(app, &mut scratch, entry) {
            gap.tables = scratch.tables_written(&transaction);
        }
        gap
    };
    let is_left = |entry: &&Entry| {
        !reached.contains(&entry.method.node.span()) && !super::config::lists(&app.settings.off, &entry.name)
    };
    let unnamed = unnamed
        .iter()
        .filter(is_left)
        .map(|entry| gap(entry, "it may write, and `transactions` does not name it", "name it there"));
    let started = entry_points::unmodelled(app.program);
    let started = started.iter().filter(is_left).map(|entry| {
        gap(
            entry,
            "it may write, and is called in a way that is not modelled",
            "name it under `transactions`, give its rows under `data`",
        )
    });
    unnamed.chain(started).filter(|gap| !gap.tables.is_empty()).collect()
}

/// The inserted rows that matter and are not known.
pub fn unknown_rows(app: &Application, model: &Model) -> Vec<Gap> {
    let gap = |&(table, span): &(usize, Span)| {
        let help = "insert plain literals and at most a few rows, or leave the rows out with `start = \"empty\"`";
        let problem =
            Diagnostic::error("unchecked", "what the scripts put there is not modelled exactly").at(span).help(help);
        Gap {
            name: format!("the first rows of {}", app.schema.tables[table].name),
            switch: None,
            problem,
            tables: [table].into(),
        }
    };
    model.layout.unknown_rows.iter().map(gap).collect()
}

pub fn list(reader: &mut Reader, app: &Application, gaps: &[Gap]) {
    for Gap { name, problem, tables, .. } in gaps {
        let (span, remedy) =
            (problem.span.unwrap_or(Span::start_of(app.settings.file)), problem.help.as_deref().map(String::from));
        let may_write = tables.iter().sorted().map(|&table| app.schema.tables[table].name.clone()).collect();
        reader.not_checked.push(NotChecked {
            name: name.clone(),
            span,
            reason: problem.message.clone(),
            remedy,
            may_write,
        });
    }
}

/// Other first rows allow other runs, so only a run that is shown decides a standard property.
pub fn doubt_standard(system: &mut System, unknown_rows: &[Gap]) {
    let Some(first) = unknown_rows.first() else { return };
    for property in &mut system.properties {
        property
            .caveat
            .get_or_insert(format!("it depends on what is not checked: {}; see \"Not checked\"", first.name));
    }
}

/// Says beside each standard verdict how many entry points it leaves out.
pub fn qualify_standard(system: &mut System, gaps: &[Gap]) {
    let note = match gaps.iter().filter(|gap| gap.switch.is_some()).count() {
        0 => return,
        1 => "decided without 1 entry point that is not checked".to_owned(),
        many => format!("decided without {many} entry points that are not checked"),
    };
    system.properties.iter_mut().for_each(|property| property.note = Some(note.clone()));
}

/// A user's property is open if it depends on what a gap may write, or if no call changes anything.
pub fn qualify_own(
    system: &mut System,
    app: &Application,
    draft: &Draft,
    declarations: &[Declaration],
    gaps: &[Gap],
    is_inert: bool,
) {
    for declaration in declarations {
        let Declaration::Property(_, name, _) = declaration else { continue };
        let Some(property) = system.properties.iter_mut().find(|property| property.name == name.text) else { continue };
        let mentions = Mentions::of(std::slice::from_ref(declaration));
        let needed = mentions.tables_needed(app.schema, draft);
        let is_named = |gap: &Gap| gap.switch.as_ref().is_some_and(|name| mentions.names.contains(name));
        let bearing = gaps
            .iter()
            .filter(|gap| is_named(gap) || gap.tables.iter().any(|table| needed.contains(table)))
            .collect_vec();
        property.caveat = match &bearing[..] {
            [] if is_inert => Some("no call changes anything, so the search proves nothing about it".into()),
            [] => property.caveat.take(),
            [first, rest @ ..] => {
                let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
                let remedy = first
                    .switch
                    .as_ref()
                    .map_or(String::new(), |name| format!(", or switch it off with `off = [\"{name}\"]`"));
                Some(format!("it depends on what is not checked: {}{more}; see \"Not checked\"{remedy}", first.name))
            }
        };
    }
}
