//! DMN decisions: as terms for the processes that call them, and as models of their own.

mod alone;
mod decision;
mod read;

pub use alone::design;
pub use decision::{Decision, Mapping};
pub use read::read;
