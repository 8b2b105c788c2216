//! External checkers. Each emits a model, runs a program on it and reads a trail, and knows no source language.
//!
//! A new one is a folder here and a line in [`CHECKERS`].

mod fingerprint;
mod header;
mod maria;
mod names;
mod nusmv;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
mod process;
mod search;
mod size;
mod spin;
mod tables;
mod text;

use indexmap::IndexMap;

use crate::answer::{Engine, Trail};
use crate::ir::{Goal, System};
use crate::kinds::{EngineKind, Target};
use crate::source::{Fallible, FileId, Sources};

/// In the order in which `auto` considers them.
pub const CHECKERS: &[&dyn Checker] = &[&spin::Spin, &nusmv::NuSmv, &maria::Maria];

/// What `--set` can tell a back-end, whatever the model. Each is a positive number and has no default.
pub const PARAMETERS: &[&str] = &[nusmv::COUNTERS];

/// What a translated file calls the check that no step faults or reaches a bound.
pub const WITHIN_BOUNDS: &str = "within_bounds";

pub trait Checker: Sync {
    fn kind(&self) -> EngineKind;

    /// Its input language.
    fn target(&self) -> Target;

    /// Where it is installed and its version, or what is missing.
    fn locate(&self) -> Result<String, String>;

    /// The command that installs it.
    fn install_command(&self) -> &'static str;

    /// Whether `auto` should give it this goal.
    fn suits(&self, goal: &Goal) -> bool;

    /// Whether the programs that it needs are on `PATH`. Unlike [`Self::locate`], it runs none of them.
    fn is_installed(&self) -> bool;

    fn engine<'a>(&self, provenance: Provenance<'a>, form: Form) -> Box<dyn Engine + 'a>;

    /// The system and all its properties, as a file of this name for the stock checker.
    fn translate(&self, system: &System, provenance: Provenance, file_name: &str) -> Result<String, String>;

    /// Whether a file is this checker's trail or saved output.
    fn recognises(&self, text: &str) -> bool;

    /// The runs in a file that it recognises, made by hand from [`Self::translate`]. The file's name is its path.
    fn read_trails(&self, system: &System, provenance: Provenance, file: FileId) -> Fallible<Vec<ClaimedTrail>>;
}

/// How much of a system's structure a generated model shows. Both forms have the same states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// With components and collections, as far as the target can express them. It is for reading.
    Structured,
    /// Only arrays and counters, on which the checkers are faster.
    Lowered,
}

/// Where a system came from, for the comments of a generated file.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    pub sources: &'a Sources,
    /// What `--set` can change, with the values in use.
    pub parameters: &'a IndexMap<String, i64>,
}

/// What a checker printed for a user about one property or claim.
pub struct ClaimedTrail {
    /// The name of the property, if the output tells it.
    pub property: Option<String>,
    /// Nothing if the checker searched every state and found no such run.
    pub trail: Option<Trail>,
}
