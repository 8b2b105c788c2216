//! Decision trees: the outcome of a term for every value of the slots that it reads.

use itertools::Itertools;

use super::evaluate::{Need, evaluate};
use super::term::Term;
use super::value::Value;
use crate::limits;

#[derive(Clone, PartialEq)]
pub enum Tree<T> {
    Leaf(T),
    /// A slot, and a subtree for each set of its values.
    Test(usize, Vec<(Vec<usize>, Tree<T>)>),
}

/// The outcome of a condition.
#[derive(Clone, Copy, PartialEq)]
pub enum Truth {
    True,
    /// With whether that rests on a string which the model never names.
    False(bool),
    /// It gives no Boolean, at which engines stop.
    Fails(bool),
    Unknown,
}

/// The values of a slot, and whether [`Value::Other`] among them is a string that the model never names.
pub type ValuesOf<'a> = &'a dyn Fn(usize) -> (&'a [Value], bool);

impl Truth {
    pub fn of(value: Value, is_unnamed: bool) -> Self {
        match value {
            Value::Bool(true) => Self::True,
            Value::Bool(false) => Self::False(is_unnamed),
            Value::Unknown | Value::Other => Self::Unknown,
            _ => Self::Fails(is_unnamed),
        }
    }

    pub fn may_hold(&self) -> bool {
        matches!(self, Self::True | Self::Unknown)
    }

    pub fn may_be_false(&self) -> bool {
        matches!(self, Self::False(_) | Self::Unknown)
    }
}

struct Grower<'a, T> {
    term: &'a Term,
    values_of: ValuesOf<'a>,
    leaf: &'a mut dyn FnMut(Value, bool) -> T,
    chosen: Vec<(usize, usize)>,
    evaluations_left: usize,
}

impl<T: PartialEq> Grower<'_, T> {
    fn grow(&mut self) -> Option<Tree<T>> {
        self.evaluations_left = self.evaluations_left.checked_sub(1)?;
        let mut is_unnamed = false;
        let outcome = evaluate(self.term, &mut |slot| {
            let (values, has_strings) = (self.values_of)(slot);
            let value = &values[self.chosen.iter().find(|it| it.0 == slot).ok_or(Need(slot))?.1];
            is_unnamed |= *value == Value::Unmatched || has_strings && *value == Value::Other;
            Ok(if *value == Value::Unmatched { Value::Null } else { value.clone() })
        });
        let slot = match outcome {
            Ok(value) => return Some(Tree::Leaf((self.leaf)(value, is_unnamed))),
            Err(Need(slot)) => slot,
        };
        let mut branches = Vec::new();
        for value in 0..(self.values_of)(slot).0.len() {
            self.chosen.push((slot, value));
            branches.push((vec![value], self.grow()?));
            self.chosen.pop();
        }
        Some(Tree::merging(slot, branches))
    }
}

impl<T: PartialEq> Tree<T> {
    /// Nothing if the term has too many cases. `leaf` is told whether its value rests on an unnamed string.
    pub fn of<'a>(term: &'a Term, values_of: ValuesOf<'a>, leaf: &'a mut dyn FnMut(Value, bool) -> T) -> Option<Self> {
        let evaluations_left =
            (limits::EXPRESSION_WORK / term.size(limits::EXPRESSION_WORK)).min(limits::EXPRESSION_CASES);
        Grower { term, values_of, leaf, chosen: Vec::new(), evaluations_left }.grow()
    }

    /// A test with one branch for equal subtrees, or no test if all are equal.
    pub fn merging(slot: usize, branches: Vec<(Vec<usize>, Self)>) -> Self {
        let mut merged = Vec::<(Vec<usize>, Self)>::new();
        for (values, subtree) in branches {
            match merged.iter_mut().find(|branch| branch.1 == subtree) {
                Some(branch) => branch.0.extend(values),
                None => merged.push((values, subtree)),
            }
        }
        if merged.len() == 1 { merged.remove(0).1 } else { Self::Test(slot, merged) }
    }

    pub fn leaves(&self) -> Vec<&T> {
        match self {
            Self::Leaf(leaf) => vec![leaf],
            Self::Test(_, branches) => branches.iter().flat_map(|branch| branch.1.leaves()).collect(),
        }
    }

    pub fn has(&self, test: impl Fn(&T) -> bool) -> bool {
        self.leaves().into_iter().any(test)
    }

    pub fn slots(&self) -> Vec<usize> {
        match self {
            Self::Leaf(_) => Vec::new(),
            Self::Test(slot, branches) => {
                [*slot].into_iter().chain(branches.iter().flat_map(|branch| branch.1.slots())).unique().collect()
            }
        }
    }

    /// The slots that are tested on the way to a leaf, and that leaf if all of them have a value.
    pub fn follow(&self, value_of: &dyn Fn(usize) -> usize) -> (Vec<usize>, Option<&T>) {
        let (mut tree, mut tested) = (self, Vec::new());
        loop {
            let (slot, branches) = match tree {
                Self::Leaf(leaf) => return (tested, Some(leaf)),
                Self::Test(slot, branches) => (*slot, branches),
            };
            let Some(branch) = branches.iter().find(|it| it.0.contains(&value_of(slot))) else { return (tested, None) };
            tested.push(slot);
            tree = &branch.1;
        }
    }
}
