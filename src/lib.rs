//! Model-checks designs in their own notation, and gives every counter-example back in that notation's terms.
//!
//! Describe the files with an [`Input`], load a [`Model`], and [check](Model::check), [explore](Model::explore) or
//! [translate](Model::translate) it.
//!
//! ```
//! use tracelift::{EngineKind, Input, Model, Options, Verdict};
//!
//! let input = Input::new(["fixtures/obgg/two_locks.obgg"]);
//! let report = Model::load(&input)?.check(&Options::default().with_engine(EngineKind::Builtin))?;
//!
//! let deadlock = report.results.iter().find(|result| result.name == "no_deadlock").unwrap();
//! assert_eq!(deadlock.verdict, Verdict::Violated);
//! for step in &deadlock.trace.as_ref().unwrap().steps {
//!     println!("line {}: {}", step.source.line, step.event);
//! }
//! # Ok::<(), tracelift::Error>(())
//! ```

#![warn(missing_docs)]

#[cfg(test)]
mod agreement;
mod answer;
mod check;
mod checker;
mod engine;
mod frontend;
mod graph;
mod ir;
mod kinds;
mod lift;
mod limits;
mod load;
mod loaded;
mod model;
mod passes;
mod property;
mod replay;
mod report;
mod results;
mod simulation;
mod source;
mod threads;
mod trace_file;

pub use check::{Options, Reduction, engines};
pub use frontend::FormalismOption;
pub use kinds::{EngineKind, ErrorKind, Method, Target, TraceFormat, UnknownKind, UnknownName};
pub use load::{Input, crawl, formalism_options, formalisms, init, inspect};
pub use model::{Model, Models, TRACE_FORMATS, doctor};
pub use report::TextStyle;
pub use results::{
    Abstraction, Baseline, Change, CheckerStatus, Crawl, Detail, Diagnostic, Error, Exploration, Finding, Inspection,
    Message, NotChecked, PartVerdicts, PropertyResult, Related, Report, Section, Status, Step, Trace, TraceKind,
    Verdict,
};
pub use simulation::Simulation;
pub use source::{Location, Severity};

/// Runs on a stack that is deep enough for any input within the limits, whatever thread the caller is on.
fn on_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(limits::STACK_BYTES / 2, limits::STACK_BYTES, work)
}
