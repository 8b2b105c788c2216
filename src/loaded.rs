//! A model, or one of its parts, as `load` leaves it. The public [`Model`](crate::Model) wraps them and adds the operations.

use std::sync::Arc;

use crate::checker::Provenance;
use crate::ir::System;
use crate::lift::{Lifter, Notation, Role};
use crate::results::Inspection;
use crate::source::{FileId, Sources};

pub struct LoadedModel {
    pub system: System,
    pub notation: Box<dyn Notation>,
    /// These two are those of all parts.
    pub sources: Arc<Sources>,
    pub inspection: Arc<Inspection>,
    pub files: Vec<FileId>,
    pub role: Role,
    /// Tells its traces from those of other models.
    pub identity: u64,
}

impl LoadedModel {
    pub fn provenance(&self) -> Provenance<'_> {
        Provenance { sources: &self.sources, parameters: &self.inspection.parameters }
    }

    pub fn lifter(&self) -> Lifter<'_> {
        Lifter { system: &self.system, sources: &self.sources, notation: &*self.notation, model: self.identity }
    }
}
