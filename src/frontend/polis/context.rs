//! Temporal formulas that follow one instance of a space, also past its end.
//!
//! No step both ends a space and creates one, so a run is seen with the slot dead before the slot is used again. The
//! formula is rewritten to change over at that state to a copy that no longer looks at the slot, which takes no
//! further state.

use crate::ir::{Expr, Formula, LocalId, Paths};

/// Locals that stand in the atoms of a formula, and say whether the instance can still be seen in its slot.
#[derive(Clone, Copy)]
pub struct Markers {
    pub tuples: LocalId,
    pub events: LocalId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Alive,
    /// The step that ended it is still its event.
    JustEnded,
    Gone,
}

pub struct InstanceTracker {
    pub markers: Markers,
    /// The instance's name.
    pub name: String,
    pub is_live: Formula,
    pub may_end: bool,
}

impl InstanceTracker {
    /// The formula for a state in which the instance is live.
    pub fn follow(&self, formula: &Formula) -> Formula {
        if self.may_end { self.alive(formula, None) } else { self.at(Phase::Alive, formula) }
    }

    fn alive(&self, formula: &Formula, paths: Option<Paths>) -> Formula {
        let (live, dead) = (|| self.is_live.clone(), || !self.is_live.clone());
        let inner = |part| self.alive(part, None);
        let ended = || self.just_ended(formula, paths);
        match formula {
            Formula::Atom(_) => self.at(Phase::Alive, formula),
            Formula::And(parts) => Formula::all(parts.iter().map(inner)),
            Formula::Or(parts) => Formula::any(parts.iter().map(inner)),
            Formula::On(paths, path) => self.alive(path, Some(*paths)),
            Formula::Next(next) => {
                on(paths, live().and(inner(next)).or(dead().and(self.just_ended(next, None))).next())
            }
            Formula::Until(parts) => {
                let goal = live().and(inner(&parts[1])).or(dead().and(ended()));
                on(paths, live().and(inner(&parts[0])).until(goal))
            }
            Formula::Release(parts) => {
                let kept = dead().or(inner(&parts[1])).and(live().or(ended()));
                on(paths, dead().or(inner(&parts[0])).release(kept))
            }
        }
    }

    fn just_ended(&self, formula: &Formula, paths: Option<Paths>) -> Formula {
        let gone = || self.at(Phase::Gone, &on(paths, formula.clone()));
        if !formula.atoms().iter().any(|atom| atom.contains(&|part| *part == Expr::Local(self.markers.events))) {
            return gone();
        }
        let (now, later) = (|part| self.just_ended(part, None), |formula: Formula| on(paths, formula.next()));
        match formula {
            Formula::Atom(_) => self.at(Phase::JustEnded, formula),
            Formula::And(parts) => Formula::all(parts.iter().map(now)),
            Formula::Or(parts) => Formula::any(parts.iter().map(now)),
            Formula::On(paths, path) => self.just_ended(path, Some(*paths)),
            Formula::Next(_) => gone(),
            Formula::Until(parts) => now(&parts[1]).or(now(&parts[0]).and(later(gone()))),
            Formula::Release(parts) => now(&parts[1]).and(now(&parts[0]).or(later(gone()))),
        }
    }

    /// The formula with every atom read at one phase. An operator on constants is worked out.
    fn at(&self, phase: Phase, formula: &Formula) -> Formula {
        let part = |part| self.at(phase, part);
        match formula {
            Formula::Atom(atom) => {
                let seen = [Expr::Bool(phase == Phase::Alive), Expr::Bool(phase != Phase::Gone)];
                match atom.condition.substitute(&[self.markers.tuples, self.markers.events], &seen) {
                    Expr::Bool(value) => Formula::constant(value),
                    condition if condition == atom.condition => formula.clone(),
                    condition if is_one_word_or_tuple(&atom.text) => {
                        Formula::atom(condition, format!("{} in {}", atom.text, self.name))
                    }
                    condition => Formula::atom(condition, format!("({}) in {}", atom.text, self.name)),
                }
            }
            Formula::And(parts) => Formula::all(parts.iter().map(part)),
            Formula::Or(parts) => Formula::any(parts.iter().map(part)),
            Formula::On(paths, path) => unless_constant(part(path), |path| path.on(*paths)),
            Formula::Next(next) => unless_constant(part(next), Formula::next),
            Formula::Until(parts) => unless_constant(part(&parts[1]), |goal| part(&parts[0]).until(goal)),
            Formula::Release(parts) => unless_constant(part(&parts[1]), |kept| part(&parts[0]).release(kept)),
        }
    }
}

fn on(paths: Option<Paths>, formula: Formula) -> Formula {
    paths.into_iter().fold(formula, Formula::on)
}

fn unless_constant(operand: Formula, operator: impl FnOnce(Formula) -> Formula) -> Formula {
    if operand.is(true) || operand.is(false) { operand } else { operator(operand) }
}

/// Whether a text needs no brackets before `in`.
fn is_one_word_or_tuple(text: &str) -> bool {
    let inside = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inside.map_or(!text.contains([' ', '!']), |inside| !inside.contains(['(', ')']))
}
