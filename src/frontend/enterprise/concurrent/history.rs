//! A run as what each client has sent to the database, and what came of it.

use indexmap::IndexSet;
use itertools::Itertools;

use super::interleave::{Activity, Schedule};
use super::literal::Literal;
use crate::frontend::enterprise::draft::Role;
use crate::frontend::enterprise::isolation::{Ending, Level, Operation, Write};
use crate::frontend::enterprise::model::Model;
use crate::frontend::enterprise::narration::Notes;
use crate::ir::{ActionId, Effect, Interpreter, Move, NoteId, Outcome, Record, State, VarId};
use crate::source::Span;

#[derive(Clone, PartialEq, Eq)]
pub struct Sql {
    pub note: NoteId,
    pub template: String,
    pub values: Vec<Literal>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    /// With its transaction and its arguments.
    Call(Move),
    Send(Vec<Sql>),
    /// What it has waited for is over. With the event that had to wait.
    Resume(usize),
    Commit,
    Rollback,
    Enter(String),
    Exit(String),
}

pub struct Event {
    /// The index of its move.
    pub step: usize,
    pub client: usize,
    pub connection: usize,
    /// That of the transaction, if this is its first statement.
    pub begins: Option<Level>,
    pub kind: Kind,
    pub span: Span,
    /// What it has read, and the Java up to the client's next event.
    pub notes: Notes,
    /// The clients that it has to wait for, and the operation that does, with its operands.
    pub wait: Option<(Vec<usize>, Operation, Vec<i64>)>,
    /// How the call ends after it.
    pub ending: Option<Ending>,
}

pub struct History<'m> {
    pub model: &'m Model,
    pub schedule: &'m Schedule,
    /// The state before each move, and after the last.
    pub states: Vec<State>,
    /// The calls before the clients begin.
    pub before: Vec<Move>,
    pub events: Vec<Event>,
    /// Each with its client, its table and its key.
    pub writes: Vec<(usize, Write, usize, Vec<i64>)>,
    pub reads: IndexSet<(usize, usize)>,
    /// The rows that each beginning of a serial order leaves. Only if all calls have returned.
    pub serial: Vec<(Vec<usize>, State)>,
    /// The connections with an open transaction, by client.
    pub open: Vec<(usize, usize)>,
}

impl<'m> History<'m> {
    /// Runs moves once more, with notes. Only the tables are taken from `initial`.
    pub fn of(model: &'m Model, schedule: &'m Schedule, initial: &State, moves: &[Move]) -> Self {
        let (system, first) = (&model.narrated, model.with_tables_of(initial));
        let (before, events, writes, reads, serial, open) = Default::default();
        let mut history = Self { model, schedule, states: vec![first], before, events, writes, reads, serial, open };
        for (step, call) in moves.iter().enumerate() {
            let Ok(attempt) = Interpreter(system).attempt(history.last(), call) else { break };
            match schedule.activities[call.action.index()] {
                Activity::Alone => history.before.push(call.clone()),
                Activity::Start { client, transaction } => {
                    let kind = Kind::Call(Move { action: ActionId(transaction as u32), args: call.args.clone() });
                    history.add(step, (client, 0), kind, system[call.action].origin);
                    history.read(step, client, &attempt.log);
                }
                Activity::Statement { client } => history.read(step, client, &attempt.log),
                Activity::Serial(_) => break,
            }
            history.states.push(attempt.state);
        }
        history.try_orders();
        history
    }

    pub fn last(&self) -> &State {
        &self.states[self.states.len() - 1]
    }

    /// The state in which the clients begin.
    pub fn first(&self) -> &State {
        &self.states[self.before.len().min(self.states.len() - 1)]
    }

    /// Whether it passes a lock that is not modelled.
    pub fn is_assumed(&self) -> bool {
        self.events.iter().flat_map(|event| &event.notes).any(|note| note.0 == Role::Unfollowed)
    }

    fn add(&mut self, step: usize, (client, connection): (usize, usize), kind: Kind, span: Span) {
        let (begins, notes, wait, ending) = Default::default();
        self.events.push(Event { step, client, connection, begins, kind, span, notes, wait, ending });
    }

    fn latest(&mut self, client: usize) -> Option<&mut Event> {
        self.events.iter_mut().rfind(|it| it.client == client)
    }

    fn read(&mut self, step: usize, client: usize, log: &[Record]) {
        let own = &self.schedule.clients[client];
        if let Some((at, event)) =
            self.events.iter().enumerate().rfind(|it| it.1.client == client).filter(|it| it.1.wait.is_some())
        {
            let first = if let Kind::Resume(first) = event.kind { first } else { at };
            self.add(step, (client, event.connection), Kind::Resume(first), event.span);
        }
        let (mut last, mut ending) = (None, None);
        for record in log {
            match &record.effect {
                Effect::Noted(note, values) if let Some(operation) = self.model.operations.get(note) => {
                    self.operation(step, client, (*note, operation), &values[1..], record.origin);
                    last = Some((operation.clone(), values[1..].to_vec()));
                }
                Effect::Noted(note, values) => self.note(step, client, *note, values, record.origin),
                Effect::Wrote { variable, after: 1, .. }
                    if let Some(other) = own.waits.iter().position(|it| it == variable) =>
                {
                    for (event, (operation, operands)) in self.latest(client).into_iter().zip(last.clone()) {
                        event.wait.get_or_insert((Vec::new(), operation, operands)).0.push(other);
                    }
                }
                Effect::Wrote { variable, after, .. } if *variable == own.ending => {
                    ending = Ending::ALL.into_iter().find(|&it| it as i64 == *after)
                }
                _ => {}
            }
        }
        let Some(event) = self.latest(client).filter(|_| ending.is_some()) else { return };
        event.ending = ending;
        let span = event.span;
        for session in self.open.extract_if(.., |it| it.0 == client).collect_vec().into_iter().rev() {
            self.add(step, session, Kind::Rollback, span);
        }
    }

    fn is_resuming(&self, step: usize) -> Option<usize> {
        self.events
            .last()
            .filter(|it| it.step == step)
            .and_then(|it| if let Kind::Resume(first) = it.kind { Some(first) } else { None })
    }

    fn operation(
        &mut self,
        step: usize,
        client: usize,
        (note, operation): (NoteId, &Operation),
        operands: &[i64],
        span: Span,
    ) {
        let session = (client, self.schedule.contexts.get(&note).map_or(0, |it| it.0));
        match operation {
            Operation::Commit | Operation::Rollback if self.open.contains(&session) => {
                self.open.retain(|it| *it != session);
                self.add(
                    step,
                    session,
                    if *operation == Operation::Commit { Kind::Commit } else { Kind::Rollback },
                    span,
                );
            }
            Operation::Enter(monitor) | Operation::TryEnter(monitor) if self.is_resuming(step).is_none() => {
                self.add(step, session, Kind::Enter(monitor.clone()), span)
            }
            Operation::Exit(monitor) => self.add(step, session, Kind::Exit(monitor.clone()), span),
            Operation::Write(table, write) => {
                self.writes.push((client, *write, *table, operands[..operands.len() - 1].to_vec()))
            }
            Operation::Read(table) => drop(self.reads.insert((client, *table))),
            _ => {}
        }
    }

    fn note(&mut self, step: usize, client: usize, note: NoteId, numbers: &[i64], span: Span) {
        let (model, Some(remark)) = (self.model, self.model.remarks.get(&note)) else { return };
        if remark.role != Role::Sql {
            let text = Some(model.remark(remark, numbers)).filter(|it| !it.is_empty());
            self.latest(client)
                .into_iter()
                .zip(text)
                .for_each(|(event, text)| event.notes.push((remark.role, text, span)));
            return;
        }
        let values = remark
            .values
            .iter()
            .zip(numbers.iter().copied().tuples())
            .map(|(it, value)| Literal::of(model, &it.1, value));
        let sql = Sql { note, template: remark.text.clone(), values: values.collect() };
        // The further rows of an insert belong to the statement that had to wait.
        if let Some(Kind::Send(sent)) = self.is_resuming(step).map(|first| &mut self.events[first].kind) {
            return sent.extend(Some(sql).filter(|new| sent.iter().all(|it| it.note != new.note)));
        }
        let (connection, level) = self.schedule.contexts.get(&note).copied().unwrap_or_default();
        let begins = level.filter(|_| !self.open.contains(&(client, connection)));
        self.open.extend(begins.map(|_| (client, connection)));
        self.add(step, (client, connection), Kind::Send(vec![sql]), span);
        self.latest(client).into_iter().for_each(|event| event.begins = begins);
    }

    fn try_orders(&mut self) {
        let (system, Some(orders)) = (&self.model.narrated, &self.schedule.orders) else { return };
        let mut state = self.last().clone();
        for (action, activity) in system.action_ids().zip(&self.schedule.activities) {
            let Activity::Serial(at) = *activity else { continue };
            let attempt = Interpreter(system).attempt(&state, &Move { action, args: Vec::new() });
            let Some(attempt) = attempt.ok().filter(|it| it.outcome == Outcome::Done) else { continue };
            let (mut rows, cells) = (attempt.state.clone(), |it: &VarId| system.cells(*it));
            orders
                .rows
                .iter()
                .flat_map(|it| cells(it.0).zip(cells(it.1)))
                .for_each(|(to, from)| rows[to] = attempt.state[from]);
            self.serial.push((orders.steps[at].clone(), rows));
            state = attempt.state;
        }
    }
}
