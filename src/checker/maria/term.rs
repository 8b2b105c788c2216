//! A printed expression, and the arithmetic on it that keeps clear of MARIA's crashes and refusals.

use crate::ir::{BOOL, Op, Range, TypeId};

pub struct Term {
    pub text: String,
    pub ty: Option<TypeId>,
    /// The one value that it can have. MARIA would find it too, and refuse it where it does not fit, even in code
    /// that is never reached.
    pub constant: Option<i64>,
    /// Whether it can be an operand without parentheses.
    pub tight: bool,
}

impl Term {
    pub fn tight(text: String, ty: Option<TypeId>) -> Self {
        Self { text, ty, constant: None, tight: true }
    }

    pub fn loose(text: String, ty: Option<TypeId>) -> Self {
        Self { tight: false, ..Self::tight(text, ty) }
    }

    pub fn truth(holds: bool) -> Self {
        Self { constant: Some(holds.into()), ..Self::tight(holds.to_string(), Some(BOOL)) }
    }

    pub fn number(value: i64) -> Self {
        Self { constant: Some(value), ..Self::tight(value.to_string(), None) }
    }

    pub fn operand(self) -> String {
        if self.tight { self.text } else { format!("({})", self.text) }
    }

    /// A bare number is unsigned, and would make the operation so.
    pub fn signed(self) -> String {
        if self.ty.is_none() && self.constant.is_none() { self.operand() } else { format!("is int {}", self.operand()) }
    }

    pub fn arithmetic(op: Op, [left, right]: [Self; 2], ranges: [Range; 2]) -> Self {
        match (op, left.constant, right.constant) {
            (_, Some(left), Some(right)) => return Self::number(op.apply(left, right).unwrap_or(0)),
            (Op::Mul, Some(0), _) | (Op::Mul | Op::Div | Op::Rem, _, Some(0)) => return Self::number(0),
            (Op::Mul, Some(-1), _) => return Self::loose(format!("is int 0 - {}", right.operand()), None),
            (Op::Mul, _, Some(-1)) => return Self::loose(format!("is int 0 - {}", left.operand()), None),
            (Op::Sub, ..) if left.text == right.text => return Self::number(0),
            _ => {}
        }
        let constants = [left.constant, right.constant];
        let ranges = [0, 1].map(|at| constants[at].map_or(ranges[at], Range::only));
        let (left, right) = (
            if left.constant.is_some() { left.signed() } else { left.operand() },
            if right.constant.is_some_and(|it| it < 0) { right.signed() } else { right.operand() },
        );
        let text = match op {
            // MARIA's `%` rejects a negative operand.
            Op::Rem if ranges.iter().any(|range| range.low < 0) => {
                let computed = || format!("(is int {right} < 0 ? is int 0 - {right} : is int {right})");
                let size = constants[1].map_or_else(computed, |divisor| divisor.abs().to_string());
                match constants[0] {
                    Some(value @ ..0) => format!("is int 0 - is int {} % {size}", -value),
                    Some(value) => format!("is int {value} % {size}"),
                    None => {
                        format!("is int {left} < 0 ? is int 0 - (is int 0 - {left}) % {size} : is int {left} % {size}")
                    }
                }
            }
            // Its test for overflow divides the least integer by a factor, and crashes on 0 and -1.
            Op::Mul => {
                let sides = [(&left, &right, ranges[0]), (&right, &left, ranges[1])];
                let special = |value| sides.iter().filter(move |side| side.2.contains(value));
                let zero = special(0).map(|(factor, ..)| format!("is int {factor} == 0 ? is int 0"));
                let negated =
                    special(-1).map(|(factor, other, _)| format!("is int {factor} + 1 == 0 ? is int 0 - {other}"));
                zero.chain(negated).rfold(format!("is int {left} * {right}"), |rest, case| format!("{case} : ({rest})"))
            }
            _ => format!("{left} {} {right}", op.symbol()),
        };
        Self::loose(text, None)
    }
}
