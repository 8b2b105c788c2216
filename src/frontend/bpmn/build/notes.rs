//! What steps log, for properties to name and for stories to tell.

use crate::ir::{Effect, Expr, FlagId, NoteId, Record, Stmt, System};
use crate::source::Span;

/// About a node, but the last two, which are about a message flow.
#[derive(Clone, Copy, PartialEq)]
pub enum Lifecycle {
    Starts,
    Completes,
    IsInterrupted,
    /// A terminate event has ended a whole process instance.
    Terminates,
    Sends,
    Receives,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Incident {
    NoFlow,
    NoBoolean,
    Uncaught,
    HitPolicy,
    LostMessage,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Assumption {
    Condition,
    Dropped,
    Raised,
}

/// How a run stands. From `Halted` on, nothing moves.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Running,
    AfterError,
    Halted,
    /// No flow fits a string that the model never names, which is only worth a warning.
    Excused,
}

/// Each with its node or message flow.
#[derive(Clone, Copy, PartialEq)]
pub enum Noted {
    Lifecycle(Lifecycle, usize),
    Incident(Incident, usize),
    Assumption(Assumption, usize),
    Flag(FlagId),
}

pub struct Notes {
    pub lifecycle: NoteId,
    incident: NoteId,
    pub assumption: NoteId,
}

impl Notes {
    pub fn new(system: &mut System) -> Self {
        let [lifecycle, incident, assumption] = ["moment", "incident", "assumption"].map(|name| system.add_note(name));
        Self { lifecycle, incident, assumption }
    }

    pub fn write(&self, origin: Span, noted: Noted) -> Stmt {
        let (note, kind, subject) = match noted {
            Noted::Lifecycle(kind, subject) => (self.lifecycle, kind as i64, subject),
            Noted::Incident(kind, subject) => (self.incident, kind as i64, subject),
            Noted::Assumption(kind, subject) => (self.assumption, kind as i64, subject),
            Noted::Flag(flag) => return Stmt::flag(origin, flag),
        };
        Stmt::note(origin, note, [Expr::Int(kind), Expr::Int(subject as i64)])
    }

    pub fn parse(&self, note: NoteId, values: &[i64]) -> Option<Noted> {
        use {Assumption::*, Incident::*, Lifecycle::*};
        let (kind, subject) = (*values.first()? as usize, *values.get(1)? as usize);
        match note {
            _ if note == self.lifecycle => {
                Some(Noted::Lifecycle([Starts, Completes, IsInterrupted, Terminates, Sends, Receives][kind], subject))
            }
            _ if note == self.incident => {
                Some(Noted::Incident([NoFlow, NoBoolean, Uncaught, HitPolicy, LostMessage][kind], subject))
            }
            _ if note == self.assumption => Some(Noted::Assumption([Condition, Dropped, Raised][kind], subject)),
            _ => None,
        }
    }

    pub fn read<'a>(&'a self, log: &'a [Record]) -> impl Iterator<Item = Noted> + Clone {
        log.iter().filter_map(|record| match &record.effect {
            Effect::Noted(note, values) => self.parse(*note, values),
            Effect::Flagged(flag) => Some(Noted::Flag(*flag)),
            Effect::Wrote { .. } => None,
        })
    }
}
