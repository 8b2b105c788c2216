//! Calls that run at once, as ordinary IR.
//!
//! Each call is modelled once, with its operations among its reads and writes. `interleave` cuts that into a `script`
//! of statements for each `client`, lets the `server` say what each operation does to a `session`, and adds the
//! `serial` orders. A run is read as a `history`, from which the story and the exports are made.

mod anomaly;
mod client;
mod export;
mod footprint;
mod history;
mod interleave;
mod literal;
mod outcome;
pub mod repair;
mod script;
mod serial;
mod server;
mod session;
mod storage;
mod story;

pub use export::export;
pub use footprint::Footprint;
pub use history::History;
pub use interleave::{APPROXIMATE, Calls, NO_DEADLOCK, STANDARD, Schedule, has_approximate_locks, interleave};
pub use outcome::outcomes;
pub use story::story;
