//! How far a state is from one in which a condition holds, as a guide for a walk.

use crate::engine::code::{Evaluator, Value};
use crate::ir::Op;

/// 0 if the condition has the `wanted` truth. A comparison counts by how much it misses.
pub fn distance(evaluator: &Evaluator, condition: &Value, wanted: bool, state: &[u64]) -> u64 {
    let gap = |op: Op, left: i64, right: i64| {
        let excess = left.saturating_sub(right);
        match if wanted { op } else { op.negated().unwrap_or(op) } {
            Op::Lt => excess.saturating_add(1).max(0),
            Op::Le => excess.max(0),
            Op::Gt => 1i64.saturating_sub(excess).max(0),
            Op::Ge => excess.min(0),
            Op::Eq => excess,
            _ => (excess == 0).into(),
        }
        .unsigned_abs()
    };
    match condition {
        Value::Not(inner) => distance(evaluator, inner, !wanted, state),
        Value::All(parts) | Value::Any(parts) => {
            let distances = parts.iter().map(|part| distance(evaluator, part, wanted, state));
            if matches!(condition, Value::All(_)) == wanted {
                distances.fold(0, u64::saturating_add)
            } else {
                distances.min().unwrap_or(1)
            }
        }
        Value::CellWith(cell, op, constant) if op.is_comparison() => {
            gap(*op, evaluator.fields[*cell].get(state), *constant)
        }
        Value::Binary(op, both) if op.is_comparison() => {
            gap(*op, evaluator.evaluate(&both[0], state), evaluator.evaluate(&both[1], state))
        }
        _ => (evaluator.holds(condition, state) != wanted).into(),
    }
}
