//! Variables that remember under which path each value was assigned.

use std::cell::RefCell;

use super::{Flow, includes};
use crate::ir::Expr;

pub struct Variable<T> {
    /// The path on which it was made. Nothing else can reach it.
    born: Expr,
    history: RefCell<Vec<(Expr, T)>>,
}

impl<T: Clone> Variable<T> {
    pub fn new(flow: &Flow, initial: T) -> Self {
        Self { born: flow.path(), history: RefCell::new(vec![(Expr::TRUE, initial)]) }
    }

    pub fn set(&self, flow: &Flow, value: T) {
        let when = flow.path_since(&self.born);
        if when != Expr::FALSE {
            let mut history = self.history.borrow_mut();
            history.retain(|(earlier, _)| !includes(earlier, &when));
            history.push((when, value));
        }
    }

    /// The values that it may have now. The first whose condition holds is the one.
    pub fn possible(&self, flow: &Flow) -> Vec<(Expr, T)> {
        let mut possible = Vec::new();
        for (when, value) in self.history.borrow().iter().rev() {
            let open = flow.residual(when);
            possible.extend((open != Expr::FALSE).then(|| (open.clone(), value.clone())));
            if open == Expr::TRUE {
                break;
            }
        }
        possible
    }
}

/// A truth value that is false wherever it was not raised.
pub struct Flag(Variable<bool>);

impl Default for Flag {
    fn default() -> Self {
        Self(Variable { born: Expr::TRUE, history: RefCell::new(vec![(Expr::TRUE, false)]) })
    }
}

impl Flag {
    pub fn set(&self, flow: &Flow, value: bool) {
        if self.get(flow) != Expr::Bool(value) {
            self.0.set(flow, value);
        }
    }

    pub fn set_where(&self, flow: &Flow, condition: &Expr, value: bool) {
        let outer = flow.set_path(flow.path_where(condition));
        self.set(flow, value);
        flow.set_path(outer);
    }

    pub fn get(&self, flow: &Flow) -> Expr {
        let possible = self.0.possible(flow).into_iter();
        possible.rfold(Expr::FALSE, |rest, (when, value)| flow.choose(&when, Expr::Bool(value), rest))
    }
}
