//! From an analysed group of processes to a system, with the token semantics of the standard.

mod activities;
mod assumptions;
mod atoms;
mod builder;
mod catching;
mod compensation;
mod fragment;
mod gateways;
mod messages;
mod notes;
mod properties;
mod repetition;
mod slots;
mod throwing;
mod timers;
mod tokens;
mod writing;

pub use atoms::names_in;
pub use builder::{Step, Verb};
pub use notes::{Assumption, Incident, Lifecycle, Noted, Notes, Status};
pub use tokens::{Own, Tokens};

use self::builder::Builder;
use self::slots::Slots;
use super::analysis::{Analysis, Settings};
use super::data::{Domains, Store};
use crate::frontend::Reader;
use crate::ir::{System, VarId};
use crate::property::{Declaration, declare};

/// What is needed to tell the runs of the system.
pub struct Encoding {
    pub tokens: Tokens,
    pub store: Store,
    pub notes: Notes,
    /// For each action.
    pub steps: Vec<Step>,
    /// If the model can have an incident.
    pub status: Option<VarId>,
}

pub fn build(
    reader: &mut Reader,
    analysis: &Analysis,
    domains: Domains,
    settings: &Settings,
    declarations: &[&Declaration],
    system: &mut System,
) -> Encoding {
    let (tokens, notes) = (Tokens::new(analysis, &domains, settings, system), Notes::new(system));
    let slots = Slots::new(analysis, &tokens, domains, system);
    let log = Builder::build(reader, analysis, &tokens, &slots, &notes, settings, system);
    properties::declare_standard(analysis, &tokens, slots.race, &log, system);
    assumptions::list(reader, analysis, &slots.store, settings);
    let mut atoms = atoms::Atoms { model: &analysis.model, tokens: &tokens, notes: &notes, log: &log, system };
    reader.diagnostics.extend(declarations.iter().filter_map(|declaration| declare(&mut atoms, declaration).err()));
    Encoding { tokens, store: slots.store, notes, steps: log.steps, status: log.status }
}
