//! A history with a column for each client.

use itertools::Itertools;

use super::history::{Event, History, Kind, Sql};
use crate::frontend::enterprise::draft::Role;
use crate::frontend::enterprise::isolation::{Ending, Operation};
use crate::frontend::enterprise::narration::{details, quote};
use crate::frontend::enterprise::sql::template::{Piece, pieces};
use crate::lift::{Scene, Story};
use crate::source::Sources;

/// A longer list of selected columns says nothing that the rows which were read do not.
const LONGEST_LIST: usize = 60;

fn text(sql: &Sql) -> String {
    let mut values = sql.values.iter();
    let piece = |piece| match piece {
        Piece::Words(text) | Piece::Name(text) | Piece::Unmodelled(text) => text.to_owned(),
        Piece::Value => values.next().map_or(String::new(), ToString::to_string),
    };
    let text: String = pieces(&sql.template).into_iter().map(piece).collect();
    match text.strip_prefix("SELECT ").and_then(|it| it.split_once(" FROM ")) {
        Some((list, rest)) if list.len() > LONGEST_LIST && !list.contains('(') => format!("SELECT ... FROM {rest}"),
        _ => text,
    }
}

/// `shown` has, for each client, the positions of the arguments that matter, unless all do.
pub fn story(history: &History, sources: &Sources, shown: Option<&[Vec<usize>]>) -> Story {
    let (model, clients) = (history.model, history.schedule.clients.len());
    let mut story = Story {
        participants: (1..=clients).map(|it| format!("client {it}")).collect(),
        has_columns: true,
        ..Story::default()
    };
    for (step, call) in history.before.iter().enumerate() {
        let text = model.invocation(call).map_or(String::new(), |it| it.text());
        let changes = model.changes(&model.narrated, &history.states[step], &history.states[step + 1], &[]);
        story.scenes.push(Scene { changes, ..Scene::new(step, text, model.narrated[call.action].origin) });
    }
    story.scenes.extend(history.events.iter().map(|event| scene(history, event, sources, shown)));
    story.ending.extend(history.anomaly().map(|(name, what)| format!("{name}: {what}.")));
    let problems =
        history.events.last().into_iter().flat_map(|it| &it.notes).filter(|it| matches!(it.0, Role::Problem(_)));
    story.ending.extend(problems.flat_map(|it| [format!("Here {}", it.1), quote(sources, it.2)]));
    match history.comparison() {
        lines if lines.is_empty() => story.ending.extend(model.database(&model.narrated, history.last())),
        lines => story
            .ending
            .extend(["The rows end differently in each order of the calls:".into()].into_iter().chain(lines)),
    }
    story
}

fn scene(history: &History, event: &Event, sources: &Sources, shown: Option<&[Vec<usize>]>) -> Scene {
    let (model, mut assumed) = (history.model, Vec::new());
    let title = match &event.kind {
        Kind::Call(call) => model.invocation(call).map_or(String::new(), |it| {
            let needed = shown.map_or(it, |shown| it.only(&shown[event.client]));
            assumed.extend(Some(needed.unknown_values()).filter(|it| !it.is_empty()));
            // A key with only one value decides nothing, but it says which row is meant.
            let it = if it.arguments().len() > LONGEST_LIST / 2 { needed } else { it };
            match history.schedule.concurrency.named_calls.get(event.client) {
                Some(written) if it.arguments().is_empty() => written.clone(),
                Some(written) => format!("{written} with {}", it.arguments()),
                None => it.text(),
            }
        }),
        Kind::Send(sent) => sent.iter().map(text).join("; "),
        Kind::Resume(first) => format!("goes on with step {}", history.before.len() + first + 1),
        Kind::Commit => "COMMIT".into(),
        Kind::Rollback => "ROLLBACK".into(),
        Kind::Enter(monitor) => format!("locks {monitor}"),
        Kind::Exit(monitor) => format!("unlocks {monitor}"),
    };
    let mut scene = Scene { actor: Some(event.client), ..Scene::new(event.step, title, event.span) };
    let mut lines =
        Vec::from_iter(matches!(event.kind, Kind::Send(_)).then(|| quote(sources, event.span).trim().to_owned()));
    lines.extend(event.notes.iter().filter(|it| matches!(it.0, Role::Rows | Role::Problem(_))).map(|it| it.1.clone()));
    lines.extend(event.wait.iter().map(|(others, operation, key)| {
        let others = others.iter().map(|&it| {
            if it == event.client { "its own outer transaction".into() } else { format!("client {}", it + 1) }
        });
        format!("waits for {}, {}", others.format(" and "), obstacle(history, operation, key))
    }));
    let server = history.schedule.concurrency.server.title();
    lines.extend(event.ending.and_then(|ending| match ending {
        Ending::Committed => None,
        Ending::Deadlock => Some("deadlock: neither can go on until one is cancelled".into()),
        Ending::Serialization => Some(format!("{server} cancels the call, as it cannot be serialized")),
        Ending::Constraint => Some("the call fails on a constraint".into()),
        Ending::Exception => Some("the call ends with an exception".into()),
    }));
    let java = event.notes.iter().filter(|it| matches!(it.0, Role::Statement | Role::Result)).cloned().collect_vec();
    scene.details = lines.into_iter().map(|line| (line, None)).chain(details(&java)).collect();
    if event.kind == Kind::Commit
        && let [before, after, ..] = &history.states[event.step..]
    {
        scene.changes = model.changes(&model.narrated, before, after, &[]);
        assumed.extend((event.ending == Some(Ending::Serialization)).then(|| format!("{server} finds a conflict")));
    }
    assumed
        .extend(event.notes.iter().filter(|it| matches!(it.0, Role::Unfollowed | Role::Choice)).map(|it| it.1.clone()));
    Scene { assumed: Some(assumed.into_iter().unique().join("; ")).filter(|it| !it.is_empty()), ..scene }
}

fn obstacle(history: &History, operation: &Operation, key: &[i64]) -> String {
    let layout = &history.model.layout;
    match (operation, operation.table()) {
        (Operation::Enter(monitor), _) => format!("which holds {monitor}"),
        (Operation::AwaitGaps(table, ..), _) => {
            format!("which has locked that gap of {}", layout.schema.tables[*table].name)
        }
        (Operation::AwaitWriter(table), _) => format!("which has written {}", layout.row_name(*table, key)),
        (_, table) => format!("which has locked {}", table.map_or("it".into(), |table| layout.row_name(table, key))),
    }
}
