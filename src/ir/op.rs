//! Binary operators on integers.

/// `Eq` and `Ne` also compare two Booleans. `Div` and `Rem` truncate towards zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Op {
    /// `None` for a division by zero, or a result that does not fit.
    #[inline]
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Sub => left.checked_sub(right),
            Self::Mul => left.checked_mul(right),
            Self::Div => left.checked_div(right),
            Self::Rem => left.checked_rem(right),
            Self::Eq => Some((left == right).into()),
            Self::Ne => Some((left != right).into()),
            Self::Lt => Some((left < right).into()),
            Self::Le => Some((left <= right).into()),
            Self::Gt => Some((left > right).into()),
            Self::Ge => Some((left >= right).into()),
        }
    }

    /// The opposite of a comparison; `None` for arithmetic.
    pub fn negated(self) -> Option<Self> {
        match self {
            Self::Eq => Some(Self::Ne),
            Self::Ne => Some(Self::Eq),
            Self::Lt => Some(Self::Ge),
            Self::Le => Some(Self::Gt),
            Self::Gt => Some(Self::Le),
            Self::Ge => Some(Self::Lt),
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Rem => None,
        }
    }

    /// The comparison that says the same with its operands exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            other => other,
        }
    }

    pub fn is_comparison(self) -> bool {
        self.negated().is_some()
    }

    /// As C writes it.
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">="][self as usize]
    }
}
