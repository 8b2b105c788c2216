//! How the symbolic engine spends its effort. Tests change it, so that small systems take every path.

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub threads: usize,
    pub first_effort: u64,
    pub walks: bool,
    /// The effort of the round from which reduced systems are searched too.
    pub reduces_from: u64,
    /// The effort that the first order has to itself, which is enough for most models.
    pub race_from: u64,
}
