//! Random and directed walks. They store no states, so they find runs in a model of any size, and prove nothing.

mod distance;
mod local;
mod shorten;
mod stepper;
mod swarm;
mod visited;
mod walker;

pub use local::LocalSearch;
pub use shorten::shortened;
pub use stepper::{Problem, Stepper, Target, mentions};
pub use swarm::Swarm;
pub use visited::needs_steps;
pub use walker::Walker;
