//! CTL by labelling, on a graph or on decision diagrams, and the path that shows why a formula holds.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::answer::{Answer, Explanation, Trail, Undecided, When};
use crate::ir::{Defect, Expr, Formula, Paths};

/// The instances of some steps, and where they lead.
pub type Path<P> = (Vec<u32>, P);

/// Reachable states, and one more point, *beyond*, for what follows a fault or a bound or is not explored yet.
/// Every point has a successor. A result counts only if [`Self::proceed`] succeeds after it.
pub trait Structure {
    type Set;
    type Point;

    fn proceed(&self) -> Result<(), Undecided>;
    /// Whether no step leads beyond.
    fn is_whole(&self) -> bool;
    fn start(&self) -> Self::Point;
    fn is_beyond(&self, point: &Self::Point) -> bool;
    fn successors(&mut self, point: &Self::Point) -> Vec<(u32, Self::Point)>;

    /// It includes beyond only if the condition is the constant `true`.
    fn satisfying(&mut self, condition: &Expr) -> Result<Self::Set, Defect>;
    fn contains(&self, set: &Self::Set, point: &Self::Point) -> bool;
    fn is_reached(&self, set: &Self::Set) -> bool;
    fn complement(&mut self, set: &Self::Set) -> Self::Set;
    fn intersection(&mut self, first: &Self::Set, second: &Self::Set) -> Self::Set;
    fn union(&mut self, first: &Self::Set, second: &Self::Set) -> Self::Set;
    fn predecessors(&mut self, set: &Self::Set) -> Self::Set;
    fn until(&mut self, paths: Paths, meanwhile: &Self::Set, reached: &Self::Set) -> Self::Set;

    /// Is called once the verdict is known, before paths are asked for.
    fn begin_evidence(&mut self) {}
    /// `from` is in `through`, and not in `to`.
    fn path(&mut self, from: &Self::Point, through: &Self::Set, to: &Self::Set) -> Option<Path<Self::Point>>;
    /// A stem and a cycle. Every point of `inside` has a successor there.
    fn lasso(&mut self, from: &Self::Point, inside: &Self::Set) -> Option<[Vec<u32>; 2]>;
    fn trail(&self, instances: Vec<u32>, loop_start: Option<usize>) -> Trail;
}

/// Nothing if the verdict depends on what lies beyond.
pub fn decide<S: Structure>(structure: &mut S, formula: &Formula) -> Result<Option<Answer>, Undecided> {
    let (negation, is_whole, at) = (!formula.clone(), structure.is_whole(), structure.start());
    let mut labeller = Labeller { structure, labels: FxHashMap::default() };
    let holds = !labeller.holds_at_start(&negation)?;
    if holds && !is_whole && !labeller.holds_at_start(formula)? {
        return Ok(None);
    } else if holds && !has_path(formula) {
        return Ok(Some(Answer::decided(true, None)));
    }
    labeller.structure.begin_evidence();
    let mut evidence = Evidence { at, instances: Vec::new(), loop_start: None, reasons: Vec::new() };
    let shown = labeller.show(if holds { formula } else { &negation }, &mut evidence);
    Ok(Some(match shown {
        Err(why @ Undecided::Failed(_)) => return Err(why),
        Err(_) => Answer::decided(holds, None),
        Ok(()) => {
            let trail = structure.trail(evidence.instances, evidence.loop_start);
            Answer { explanation: evidence.reasons, ..Answer::decided(holds, Some(trail)) }
        }
    }))
}

struct Labeller<'a, S: Structure> {
    structure: &'a mut S,
    /// By the address of a formula, where it holds for certain, whatever lies beyond.
    labels: FxHashMap<*const Formula, Rc<S::Set>>,
}

/// A path from the initial state, and what is true at its end that no path can show.
struct Evidence<P> {
    at: P,
    instances: Vec<u32>,
    loop_start: Option<usize>,
    reasons: Vec<Explanation>,
}

impl<P> Evidence<P> {
    fn follow(&mut self, (instances, end): Path<P>) {
        self.instances.extend(instances);
        self.at = end;
    }
}

impl<S: Structure> Labeller<'_, S> {
    /// The outer operators are needed in one state only, which often spares their labels.
    fn holds_at_start(&mut self, formula: &Formula) -> Result<bool, Undecided> {
        let start = self.structure.start();
        let holds = match formula {
            Formula::And(parts) | Formula::Or(parts) => {
                let decisive = matches!(formula, Formula::Or(_));
                for part in parts.iter().sorted_by_key(|part| part.size()) {
                    if self.holds_at_start(part)? == decisive {
                        return Ok(decisive);
                    }
                }
                !decisive
            }
            Formula::On(paths, path) => match (paths, &**path) {
                (_, Formula::Next(then)) => {
                    let (then, after) = (self.label(then)?, self.structure.successors(&start));
                    let mut holds = after.iter().map(|step| self.structure.contains(&then, &step.1));
                    if *paths == Paths::All { holds.all(|it| it) } else { holds.any(|it| it) }
                }
                (Paths::Some, Formula::Until(parts)) if parts[0].is(true) => {
                    self.label(&parts[1]).map(|reached| self.structure.is_reached(&reached))?
                }
                (Paths::All, Formula::Release(parts)) if parts[0].is(false) => {
                    let broken = self.label(&parts[1]).map(|kept| self.structure.complement(&kept))?;
                    !self.structure.is_reached(&broken)
                }
                (_, Formula::Until(parts) | Formula::Release(parts)) => {
                    let decisive = matches!(**path, Formula::Until(_));
                    if self.holds_at_start(&parts[1])? == decisive {
                        decisive
                    } else if self.holds_at_start(&parts[0])? != decisive {
                        !decisive
                    } else {
                        self.is_labelled(formula, &start)?
                    }
                }
                _ => self.is_labelled(formula, &start)?,
            },
            _ => self.is_labelled(formula, &start)?,
        };
        self.structure.proceed().map(|()| holds)
    }

    fn is_labelled(&mut self, formula: &Formula, point: &S::Point) -> Result<bool, Undecided> {
        self.label(formula).map(|label| self.structure.contains(&label, point))
    }

    fn label(&mut self, formula: &Formula) -> Result<Rc<S::Set>, Undecided> {
        if let Some(known) = self.labels.get(&std::ptr::from_ref(formula)) {
            return Ok(Rc::clone(known));
        }
        let operands = if let Formula::On(_, path) = formula { path.children() } else { formula.children() };
        let parts: Vec<Rc<S::Set>> = operands.iter().map(|part| self.label(part)).try_collect()?;
        let (sets, misplaced) = (&mut *self.structure, || Defect(format!("`{formula}` is not CTL")));
        let label = match formula {
            Formula::Atom(atom) => Rc::new(sets.satisfying(&atom.condition)?),
            Formula::And(_) => {
                parts.into_iter().reduce(|a, b| Rc::new(sets.intersection(&a, &b))).ok_or_else(misplaced)?
            }
            Formula::Or(_) => parts.into_iter().reduce(|a, b| Rc::new(sets.union(&a, &b))).ok_or_else(misplaced)?,
            Formula::On(paths, path) => Rc::new(match (paths, &**path) {
                (Paths::Some, Formula::Next(_)) => sets.predecessors(&parts[0]),
                (Paths::All, Formula::Next(_)) => {
                    let others = sets.complement(&parts[0]);
                    let may_fail = sets.predecessors(&others);
                    sets.complement(&may_fail)
                }
                (_, Formula::Until(_)) => sets.until(*paths, &parts[0], &parts[1]),
                (_, Formula::Release(_)) => {
                    let (held, broken) = (sets.complement(&parts[0]), sets.complement(&parts[1]));
                    let fails = sets.until(if *paths == Paths::All { Paths::Some } else { Paths::All }, &held, &broken);
                    sets.complement(&fails)
                }
                _ => return Err(misplaced().into()),
            }),
            _ => return Err(misplaced().into()),
        };
        self.structure.proceed()?;
        self.labels.insert(formula, Rc::clone(&label));
        Ok(label)
    }

    fn holds(&mut self, formula: &Formula, evidence: &Evidence<S::Point>) -> Result<bool, Undecided> {
        if evidence.instances.is_empty() {
            self.holds_at_start(formula)
        } else {
            self.is_labelled(formula, &evidence.at)
        }
    }

    /// Extends the evidence, at whose end `claim` holds, as far as one path can show that.
    fn show(&mut self, claim: &Formula, evidence: &mut Evidence<S::Point>) -> Result<(), Undecided> {
        match claim {
            _ if self.structure.is_beyond(&evidence.at) || claim.is(true) => {}
            Formula::Or(parts) => {
                for part in parts {
                    if self.holds(part, evidence)? {
                        return self.show(part, evidence);
                    }
                }
            }
            Formula::And(parts) => return self.show_all(parts, evidence),
            Formula::On(Paths::Some, path) => return self.show_path(claim, path, evidence),
            _ => evidence.reasons.push(reason(claim)),
        }
        Ok(())
    }

    fn show_path(
        &mut self,
        claim: &Formula,
        path: &Formula,
        evidence: &mut Evidence<S::Point>,
    ) -> Result<(), Undecided> {
        let lost = || Undecided::Unsupported("no path was found".into());
        match path {
            Formula::Next(then) => {
                let (wanted, steps) = (self.label(then)?, self.structure.successors(&evidence.at));
                let step = steps.into_iter().find(|step| self.structure.contains(&wanted, &step.1)).ok_or_else(lost)?;
                evidence.follow((vec![step.0], step.1));
                self.show(then, evidence)
            }
            Formula::Until(parts) => {
                if !self.holds(&parts[1], evidence)? {
                    let (meanwhile, reached) = (self.label(&parts[0])?, self.label(&parts[1])?);
                    evidence.follow(self.structure.path(&evidence.at, &meanwhile, &reached).ok_or_else(lost)?);
                }
                self.show(&parts[1], evidence)
            }
            Formula::Release(parts) => {
                if self.holds(&parts[0], evidence)? {
                    return self.show_all(&parts[..], evidence);
                }
                let (released, kept, inside) = (self.label(&parts[0])?, self.label(&parts[1])?, self.label(claim)?);
                let released = self.structure.intersection(&released, &kept);
                let path = self.structure.path(&evidence.at, &inside, &released);
                self.structure.proceed()?;
                if let Some(path) = path {
                    evidence.follow(path);
                    return self.show_all(&parts[..], evidence);
                }
                let text = format!("`{}` holds for ever", parts[1]);
                evidence.reasons.push(Explanation { when: When::From(evidence.instances.len()), text });
                let [stem, cycle] = self.structure.lasso(&evidence.at, &inside).ok_or_else(lost)?;
                evidence.loop_start = Some(evidence.instances.len() + stem.len());
                evidence.instances.extend(stem.into_iter().chain(cycle));
                Ok(())
            }
            _ => Err(lost()),
        }
    }

    fn show_all(&mut self, claims: &[Formula], evidence: &mut Evidence<S::Point>) -> Result<(), Undecided> {
        let followed = claims.iter().position(has_path);
        let (steps, first_reason) = (evidence.instances.len(), evidence.reasons.len());
        for (_, claim) in claims.iter().enumerate().filter(|claim| Some(claim.0) != followed) {
            match has_path(claim) {
                true => evidence.reasons.push(reason(claim)),
                false => self.show(claim, evidence)?,
            }
        }
        let said = evidence.reasons.len();
        followed.map_or(Ok(()), |followed| self.show(&claims[followed], evidence))?;
        if evidence.instances.len() > steps {
            // The path has gone on, so the state that these are about is no longer its last.
            let reasons = evidence.reasons[first_reason..said].iter_mut();
            reasons
                .filter(|it| matches!(it.when, When::AtEnd | When::FromEnd))
                .for_each(|it| it.when = When::After(steps));
        }
        Ok(())
    }
}

/// Whether a path can show a part of the formula.
fn has_path(formula: &Formula) -> bool {
    match formula {
        Formula::On(paths, _) => *paths == Paths::Some,
        _ => formula.children().iter().any(has_path),
    }
}

/// Says that a formula holds in the last state.
fn reason(formula: &Formula) -> Explanation {
    let opposite = |part: &Formula| !part.clone();
    let (when, text) = match formula {
        Formula::Atom(atom) if atom.text.starts_with('!') => (When::AtEnd, format!("`{}` is false", opposite(formula))),
        Formula::On(Paths::All, path) => match &**path {
            Formula::Release(parts) if parts[0].is(false) => {
                (When::FromEnd, format!("no `{}` can follow", opposite(&parts[1])))
            }
            Formula::Release(parts) => (
                When::FromEnd,
                format!("no run reaches `{}` while `{}` lasts", opposite(&parts[1]), opposite(&parts[0])),
            ),
            Formula::Until(parts) if parts[0].is(true) => (When::FromEnd, format!("every run reaches `{}`", parts[1])),
            Formula::Next(then) => (When::FromEnd, format!("no single step leads to `{}`", opposite(then))),
            _ => (When::AtEnd, format!("`{formula}` is true")),
        },
        _ => (When::AtEnd, format!("`{formula}` is true")),
    };
    Explanation { when, text }
}
