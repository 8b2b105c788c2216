//! Parts of actions.

use itertools::iproduct;

use crate::ir::{Expr, LocalId, Stmt};

/// A guard and an effect, to be combined with others into an action. A list of fragments is a choice.
#[derive(Clone)]
pub struct Fragment {
    pub params: Vec<LocalId>,
    /// On tokens and messages.
    pub guard: Expr,
    /// On variables and parameters.
    pub test: Expr,
    /// For each slot, when the test has to wait until a value is chosen for it.
    pub needs: Vec<(usize, Expr)>,
    pub effect: Vec<Stmt>,
}

impl Fragment {
    pub fn new(guard: Expr, effect: Vec<Stmt>) -> Self {
        Self { params: Vec::new(), guard, test: Expr::TRUE, needs: Vec::new(), effect }
    }

    pub fn doing(effect: impl IntoIterator<Item = Stmt>) -> Self {
        Self::new(Expr::TRUE, effect.into_iter().collect())
    }

    pub fn given(guard: Expr) -> Self {
        Self::new(guard, Vec::new())
    }

    pub fn testing(test: Expr, needs: Vec<(usize, Expr)>) -> Self {
        Self { test, needs, ..Self::doing([]) }
    }

    /// The guards and tests of both are about the state before the step.
    pub fn then(mut self, next: Self) -> Self {
        self.params.extend(next.params);
        self.effect.extend(next.effect);
        self.needs.extend(next.needs.into_iter().map(|(slot, need)| (slot, self.test.clone().and(need))));
        Self { guard: self.guard.and(next.guard), test: self.test.and(next.test), ..self }
    }

    pub fn and(self, effect: impl IntoIterator<Item = Stmt>) -> Self {
        self.then(Self::doing(effect))
    }

    /// For what happens within another node's step, and cannot wait for a choice.
    pub fn at_once(self) -> Self {
        Self { test: Expr::TRUE, needs: Vec::new(), ..self }
    }
}

/// Each of the first, followed by each of the second.
pub fn chain(first: Vec<Fragment>, second: &[Fragment]) -> Vec<Fragment> {
    iproduct!(first, second).map(|(first, second)| first.then(second.clone())).collect()
}
