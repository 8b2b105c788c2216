//! The fields of a message from outside: what an option or the schema fixes, and which are absent together.

use itertools::Itertools;

use super::environment::Payload;
use super::field;
use super::shape::{Presence, Shape};
use super::store::{Node, Store};
use super::term::Term;
use super::value::Value;

/// What a field is, if an option or the schema fixes it.
pub fn fixed_value(shape: &Shape, payload: Option<&Payload>, path: &[String]) -> Option<Value> {
    if shape.rules_out_path(path) {
        return Some(Value::Absent);
    }
    let (payload, own) = (payload.filter(|_| !path.iter().any(|step| field::is_group(step)))?, shape.descend(path));
    let given = |below: &[String]| {
        payload.at(&path.iter().chain(below).map(|step| field::local(field::position(step).0)).collect_vec())
    };
    let value = match given(&[]) {
        Some(value) if value == Value::Absent || !own.is_complex() => value,
        // An element is there if something inside it is given.
        _ if own.leaves().iter().filter_map(|leaf| given(leaf)).any(|it| it != Value::Absent) => {
            Value::Other([].into())
        }
        _ => return None,
    };
    // One value is one element. An array is unknown.
    Some(if is_later(path) && value != Value::Unknown { Value::Absent } else { value })
}

/// Whether a path leads through an element that is not the first of its name.
pub fn is_later(path: &[String]) -> bool {
    path.iter().any(|step| field::position(step).1 > 1)
}

/// When a field must be absent: an element around it or before it is, or a group has taken another branch.
pub fn is_ruled_out(store: &mut Store, top: Node, shape: &Shape, path: &[String]) -> Term {
    let mut reasons = Vec::new();
    for (depth, step) in path.iter().enumerate() {
        let (parent, own) = (store.descend(top, &path[..depth]), shape.descend(&path[..=depth]));
        let mut sibling = |name: String| store.descend(parent, &[name]).read();
        let (first, position) = field::position(step);
        if position > 1 {
            reasons.push(sibling(field::nth(first, position - 1)).is(Term::ABSENT));
        }
        if own.presence == Presence::Optional && depth + 1 < path.len() {
            reasons.push(sibling(step.clone()).is(Term::ABSENT));
        }
        for branch in &own.branches {
            let taken = sibling(field::group(branch.group));
            reasons.push(!taken.clone().is(Term::count(branch.index)).or(taken.is(Term::UNKNOWN)));
        }
    }
    Term::any(reasons)
}
