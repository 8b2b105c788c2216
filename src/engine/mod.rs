//! Our own engines, which need no checker: an explicit search, decision diagrams, random walks, and all side by side.

mod cache;
mod code;
mod combined;
mod ctl;
mod decision_trees;
mod expand;
mod explicit;
mod fairness;
mod footprint;
mod hits;
mod index;
mod labels;
mod layout;
mod ltl;
mod memory;
mod program;
mod search;
mod state_graph;
mod store;
mod stubborn;
mod symbolic;
mod symmetry;
mod tracer;
mod trail;
mod verdicts;
mod walk;
mod worker;

pub use combined::Combined;
pub use explicit::Builtin;
#[cfg(test)]
pub use search::Tuning;
pub use symbolic::Symbolic;
pub use walk::Swarm;
