//! The ways in which a step can use a cell, and which of them commute.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Access {
    /// Read by a guard that only a lower value can make false.
    NeedsHigh,
    /// Read by a guard that only a higher value can make false.
    NeedsLow,
    Reads,
    Raises,
    Lowers,
    Sets,
}

impl Access {
    pub const COUNT: usize = 6;

    /// The accesses to the same cell that can disable this one, be disabled by it, or give another result with it.
    pub fn conflicts(self) -> &'static [Self] {
        use Access::*;
        match self {
            NeedsHigh => &[Lowers, Sets],
            NeedsLow => &[Raises, Sets],
            Reads => &[Raises, Lowers, Sets],
            Raises => &[NeedsLow, Reads, Sets],
            Lowers => &[NeedsHigh, Reads, Sets],
            Sets => &[NeedsHigh, NeedsLow, Reads, Raises, Lowers, Sets],
        }
    }

    /// The writes that can make a false condition with this access true.
    pub fn enablers(self) -> &'static [Self] {
        match self {
            Self::NeedsHigh => &[Self::Raises, Self::Sets],
            Self::NeedsLow => &[Self::Lowers, Self::Sets],
            _ => Self::Reads.conflicts(),
        }
    }
}
