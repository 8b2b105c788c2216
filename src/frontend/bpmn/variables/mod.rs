//! The variables of a model that is written out: which each name means, who reads and writes them, and when they are
//! chosen anew.

mod liveness;
mod reopening;
mod scopes;
mod uses;

pub use liveness::Liveness;
pub use reopening::{Occasion, Reopening};
pub use scopes::Holder;
pub use uses::Variables;
