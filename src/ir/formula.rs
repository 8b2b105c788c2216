//! Properties, temporal formulas and fairness.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::{ActionId, Expr, FlagId, Part};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Property {
    pub name: String,
    /// The formula as its author wrote it, or what a standard property means.
    pub text: String,
    pub origin: Span,
    pub goal: Goal,
    /// A violation is a warning, and the property is not listed among the results.
    pub advisory: bool,
    /// If every witness rests on an abstraction, that is a warning and the property still holds.
    pub tolerates_assumptions: bool,
    /// If this holds too, the property holds only because its premise is never true.
    pub vacuous_if: Option<Goal>,
    /// True where the property has no value. `finish` adds where it divides by zero or indexes out of range.
    pub undefined: Expr,
    /// Why the model may lack runs that bear on it. Only a verdict that a run shows then stands.
    pub caveat: Option<String>,
    /// Said beside its verdict; for an advisory property, its warning.
    pub note: Option<String>,
    /// For an advisory property that stands for one place where another fails.
    pub finding: Option<Finding>,
    /// For an invariant that the user wrote.
    pub parts: Option<Arc<Part>>,
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// The name of that other property.
    pub property: String,
    /// What it has in common with others of its kind.
    pub cause: String,
    /// Lower is worse.
    pub rank: usize,
    pub is_assumed: bool,
}

#[derive(Clone, Debug)]
pub enum Goal {
    Invariant(Expr),
    Reachable(Expr),
    /// Every target is reachable. A violation names those that are not.
    Cover(Vec<Target>),
    Ltl(Formula),
    Ctl(Formula),
    /// No reachable step faults.
    NoFault,
    /// No reachable step raises the flag, whether or not it then aborts.
    NeverFlagged(FlagId),
}

#[derive(Clone, Debug)]
pub struct Target {
    /// What to say if it cannot be reached: "activity `ship` can never run".
    pub missed: String,
    pub origin: Span,
    pub condition: Expr,
}

impl Property {
    pub fn new(name: impl Into<String>, text: impl Into<String>, origin: Span, goal: Goal) -> Self {
        let (name, text) = (name.into(), text.into());
        Self {
            name,
            text,
            origin,
            goal,
            advisory: false,
            tolerates_assumptions: false,
            vacuous_if: None,
            undefined: Expr::FALSE,
            caveat: None,
            note: None,
            finding: None,
            parts: None,
        }
    }

    pub fn advisory(self) -> Self {
        Self { advisory: true, ..self }
    }
}

impl Goal {
    pub fn map_conditions(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Self {
        match self {
            Self::Invariant(condition) => Self::Invariant(change(condition)),
            Self::Reachable(condition) => Self::Reachable(change(condition)),
            Self::Cover(targets) => Self::Cover(
                targets
                    .iter()
                    .map(|target| Target { condition: change(&target.condition), ..target.clone() })
                    .collect(),
            ),
            Self::Ltl(formula) => Self::Ltl(formula.map_atoms(change)),
            Self::Ctl(formula) => Self::Ctl(formula.map_atoms(change)),
            Self::NoFault | Self::NeverFlagged(_) => self.clone(),
        }
    }

    /// For a goal that a search for states decides, the conditions to search for.
    pub fn sought(&self) -> Vec<Expr> {
        match self {
            Self::Invariant(condition) => vec![!condition.clone()],
            Self::Reachable(_) | Self::Cover(_) => self.conditions().into_iter().cloned().collect(),
            _ => Vec::new(),
        }
    }

    pub fn conditions(&self) -> Vec<&Expr> {
        match self {
            Self::Invariant(condition) | Self::Reachable(condition) => vec![condition],
            Self::Cover(targets) => targets.iter().map(|target| &target.condition).collect(),
            Self::Ltl(formula) | Self::Ctl(formula) => formula.atoms(),
            Self::NoFault | Self::NeverFlagged(_) => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Weak,
    Strong,
}

/// One obligation for each value of the first `by_params` parameters, which all the actions share. An obligation
/// is enabled or taken when any instance with those values is.
#[derive(Clone, Debug)]
pub struct Fairness {
    pub strength: Strength,
    pub actions: Vec<ActionId>,
    pub by_params: usize,
}

/// A condition on one state, with the words that its author used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atom {
    pub condition: Expr,
    pub text: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Paths {
    All,
    Some,
}

/// LTL or CTL with negation pushed into the atoms. Each maximal part without a temporal operator is one atom.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    Atom(Atom),
    And(Vec<Formula>),
    Or(Vec<Formula>),
    Next(Box<Formula>),
    Until(Box<[Formula; 2]>),
    /// The second holds up to and including a state where the first does, or for ever.
    Release(Box<[Formula; 2]>),
    /// CTL: stands directly above each `Next`, `Until` and `Release`.
    On(Paths, Box<Formula>),
}

impl Formula {
    pub fn atom(condition: Expr, text: impl Into<Arc<str>>) -> Self {
        Self::Atom(Atom { condition, text: text.into() })
    }

    pub fn constant(value: bool) -> Self {
        Self::atom(Expr::Bool(value), value.to_string())
    }

    pub fn as_condition(&self) -> Option<&Expr> {
        match self {
            Self::Atom(atom) => Some(&atom.condition),
            _ => None,
        }
    }

    pub fn is(&self, value: bool) -> bool {
        self.as_condition() == Some(&Expr::Bool(value))
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::junction(true, parts.into_iter().collect())
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::junction(false, parts.into_iter().collect())
    }

    fn junction(conjunction: bool, parts: Vec<Self>) -> Self {
        let parts = parts.into_iter().flat_map(|part| match part {
            Self::And(inner) if conjunction => inner,
            Self::Or(inner) if !conjunction => inner,
            other => vec![other],
        });
        let (mut atoms, mut kept): (Vec<Self>, Vec<Self>) = parts.partition(|part| part.as_condition().is_some());
        atoms.retain(|atom| !atom.is(conjunction));
        if atoms.len() > 1 {
            let text = atoms.iter().map(|atom| atom.grouped()).join(if conjunction { " && " } else { " || " });
            let conditions = atoms.iter().filter_map(Self::as_condition).cloned();
            atoms = vec![Self::atom(if conjunction { Expr::all(conditions) } else { Expr::any(conditions) }, text)];
        }
        if let Some(atom) = atoms.pop() {
            if atom.is(!conjunction) {
                return atom;
            }
            kept.insert(0, atom);
        }
        match kept.len() {
            0 => Self::constant(conjunction),
            1 => kept.remove(0),
            _ if conjunction => Self::And(kept),
            _ => Self::Or(kept),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    pub fn implies(self, other: Self) -> Self {
        (!self).or(other)
    }

    pub fn next(self) -> Self {
        Self::Next(Box::new(self))
    }

    pub fn until(self, other: Self) -> Self {
        Self::Until(Box::new([self, other]))
    }

    pub fn release(self, other: Self) -> Self {
        Self::Release(Box::new([self, other]))
    }

    pub fn weak_until(self, other: Self) -> Self {
        other.clone().release(self.or(other))
    }

    pub fn eventually(self) -> Self {
        Self::constant(true).until(self)
    }

    pub fn always(self) -> Self {
        Self::constant(false).release(self)
    }

    /// `p.always().on(Paths::All)` is `AG p`.
    pub fn on(self, paths: Paths) -> Self {
        Self::On(paths, Box::new(self))
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Atom(_) => &[],
            Self::And(parts) | Self::Or(parts) => parts,
            Self::Next(inner) | Self::On(_, inner) => std::slice::from_ref(inner),
            Self::Until(parts) | Self::Release(parts) => &parts[..],
        }
    }

    pub fn atoms(&self) -> Vec<&Expr> {
        match self {
            Self::Atom(atom) => vec![&atom.condition],
            _ => self.children().iter().flat_map(Self::atoms).collect(),
        }
    }

    pub fn size(&self) -> usize {
        1 + self.children().iter().map(Self::size).sum::<usize>()
    }

    pub fn map_atoms(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Self {
        let mut map = |part: &Self| part.map_atoms(change);
        match self {
            Self::Atom(atom) => Self::atom(change(&atom.condition), Arc::clone(&atom.text)),
            Self::And(parts) => Self::all(parts.iter().map(map)),
            Self::Or(parts) => Self::any(parts.iter().map(map)),
            Self::Next(inner) => map(inner).next(),
            Self::Until(parts) => map(&parts[0]).until(map(&parts[1])),
            Self::Release(parts) => map(&parts[0]).release(map(&parts[1])),
            Self::On(paths, inner) => map(inner).on(*paths),
        }
    }

    /// The formula with every atom taken as `assumed` once a run is past a fault or a bound. With `false` it is
    /// an under-approximation, whose "holds" can be trusted; with `true` an over-approximation, whose "fails" can.
    pub fn beyond(&self, assumed: bool) -> Self {
        self.map_atoms(&mut |condition| match condition {
            Expr::Bool(_) => condition.clone(),
            _ => Expr::ite(Expr::Beyond, Expr::Bool(assumed), condition.clone()),
        })
    }

    /// The text, in parentheses unless it reads as one operand without them.
    fn grouped(&self) -> String {
        let text = self.to_string();
        let loose = match self {
            Self::Atom(_) => has_outer_space(&text),
            Self::And(_) | Self::Or(_) => true,
            Self::Until(parts) => !parts[0].is(true),
            Self::Release(parts) => !parts[0].is(false),
            Self::Next(_) | Self::On(..) => false,
        };
        if loose { format!("({text})") } else { text }
    }
}

fn has_outer_space(text: &str) -> bool {
    let mut depth = 0;
    text.chars().any(|c| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        c == ' ' && depth == 0
    })
}

impl std::ops::Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Atom(Atom { condition: Expr::Bool(value), ref text }) if **text == value.to_string() => {
                Self::constant(!value)
            }
            Self::Atom(ref atom) => {
                let text = match atom.text.strip_prefix('!') {
                    Some(positive) if !has_outer_space(positive) => positive.to_owned(),
                    _ => format!("!{}", self.grouped()),
                };
                Self::atom(!atom.condition.clone(), text)
            }
            Self::And(parts) => Self::any(parts.into_iter().map(Self::not)),
            Self::Or(parts) => Self::all(parts.into_iter().map(Self::not)),
            Self::Next(inner) => (!*inner).next(),
            Self::Until(parts) => Self::Release(Box::new(parts.map(Self::not))),
            Self::Release(parts) => Self::Until(Box::new(parts.map(Self::not))),
            Self::On(paths, inner) => (!*inner).on(if paths == Paths::All { Paths::Some } else { Paths::All }),
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Atom(atom) => write!(out, "{}", atom.text),
            Self::And(parts) => write!(out, "{}", parts.iter().map(Self::grouped).join(" && ")),
            Self::Or(parts) => write!(out, "{}", parts.iter().map(Self::grouped).join(" || ")),
            Self::Next(inner) => write!(out, "X {}", inner.grouped()),
            Self::Until(parts) if parts[0].is(true) => write!(out, "F {}", parts[1].grouped()),
            Self::Release(parts) if parts[0].is(false) => write!(out, "G {}", parts[1].grouped()),
            Self::Until(parts) => write!(out, "{} U {}", parts[0].grouped(), parts[1].grouped()),
            Self::Release(parts) => write!(out, "{} R {}", parts[0].grouped(), parts[1].grouped()),
            Self::On(paths, inner) => {
                let (letter, path) = (if *paths == Paths::All { 'A' } else { 'E' }, inner.to_string());
                if inner.grouped() == path { write!(out, "{letter}{path}") } else { write!(out, "{letter}[{path}]") }
            }
        }
    }
}
