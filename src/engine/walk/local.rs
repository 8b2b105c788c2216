//! CTL by depth-first searches that go only where the formula asks.
//!
//! They merely choose the states. The verdict comes from labelling those, as for any part of a graph.

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::distance::distance;
use super::stepper::Problem;
use super::visited::{Visited, needs_steps};
use super::walker::rank;
use crate::answer::{Answer, Budget, Undecided};
use crate::engine::code::{Compiler, Value};
use crate::engine::ctl;
use crate::engine::footprint::visit;
use crate::engine::labels::Labels;
use crate::engine::store::STOPPED;
use crate::ir::{Formula, Paths};
use crate::passes::ground::Grounder;

const LEAST_EFFORT: u64 = 30_000;

/// A formula with compiled atoms.
enum Claim {
    Atom {
        condition: Value,
        needs_steps: bool,
        size: u64,
    },
    All(Vec<Claim>),
    Any(Vec<Claim>),
    Next(Paths, Box<Claim>),
    /// With whether it is a release, for which a run may also go on for ever.
    Path(Paths, bool, Box<[Claim; 2]>),
}

impl Claim {
    fn of(formula: &Formula, grounder: &Grounder, compiler: &mut Compiler) -> Self {
        let mut all = |parts: &[Formula]| {
            parts.iter().sorted_by_key(|it| it.size()).map(|it| Self::of(it, grounder, compiler)).collect()
        };
        match formula {
            Formula::And(parts) => Self::All(all(parts)),
            Formula::Or(parts) => Self::Any(all(parts)),
            Formula::On(paths, path) if let Formula::Next(then) = &**path => {
                Self::Next(*paths, Box::new(Self::of(then, grounder, compiler)))
            }
            Formula::On(paths, path) if let Formula::Until(parts) | Formula::Release(parts) = &**path => Self::Path(
                *paths,
                matches!(**path, Formula::Release(_)),
                Box::new(parts.each_ref().map(|it| Self::of(it, grounder, compiler))),
            ),
            Formula::Atom(atom) => {
                let (condition, mut size) = (compiler.value(&grounder.expr(&atom.condition)), 0);
                visit(&condition, &mut |_| size += 1);
                Self::Atom { needs_steps: needs_steps(&condition), condition, size }
            }
            _ => Self::Any(Vec::new()),
        }
    }

    /// A condition that it helps to get near to.
    fn guide(&self) -> Option<&Value> {
        match self {
            Self::Atom { condition, .. } => {
                Some(condition).filter(|it| !matches!(it, Value::Constant(_) | Value::Ended))
            }
            Self::All(parts) | Self::Any(parts) => parts.iter().find_map(Self::guide),
            Self::Next(_, then) => then.guide(),
            Self::Path(_, _, parts) => parts[1].guide(),
        }
    }
}

pub struct LocalSearch<'a> {
    formula: &'a Formula,
    /// The formula and its negation.
    claims: [Claim; 2],
    rng: Rng,
}

impl<'a> LocalSearch<'a> {
    pub fn new(problem: &Problem, formula: &'a Formula) -> Self {
        let (grounder, mut compiler) = (Grounder::new(problem.system), Compiler::new(problem.system));
        let claims = [formula, &!formula.clone()].map(|it| Claim::of(it, &grounder, &mut compiler));
        Self { formula, claims, rng: Rng::with_seed(0) }
    }

    /// Each attempt has its own size, and its own way to order steps.
    pub fn search(&mut self, problem: &Problem, effort: u64, budget: &Budget) -> Result<Option<Answer>, Undecided> {
        let mut spent = 0;
        while spent < effort {
            let rng = &mut self.rng;
            let most_work =
                (LEAST_EFFORT << (2 * (rng.u32(..).trailing_zeros() / 2)).min(30)).min(effort.max(LEAST_EFFORT));
            let (visited, marks) = (Visited::new(problem), FxHashMap::default());
            let (nested, salt, is_guided) =
                (4 << (2 * rng.u32(..5)), (rng.u8(..4) > 0).then(|| rng.u64(..)), rng.bool());
            let mut attempt = Attempt {
                visited,
                marks,
                most_work,
                most_steps: problem.most_steps() / 4,
                nested,
                salt,
                is_guided,
                rng: rng.fork(),
                budget,
            };
            if attempt.proves(&self.claims[rng.usize(..2)], 0, usize::MAX) {
                attempt.visited.expand_all();
                if let Some(answer) = ctl::decide(&mut Labels::new(&attempt.visited, budget), self.formula)? {
                    return Ok(Some(answer));
                }
            }
            spent += attempt.visited.work + 200;
            budget.proceed()?;
        }
        Ok(None)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Proved,
    /// It may only have been given up.
    Failed,
    OnPath,
}

struct Attempt<'a> {
    visited: Visited<'a>,
    marks: FxHashMap<(*const Claim, u32), Mark>,
    most_work: u64,
    most_steps: usize,
    /// The states that a search inside another may expand.
    nested: usize,
    /// If steps have a fixed order, a run soon closes a cycle. If not, it goes further afield.
    salt: Option<u64>,
    is_guided: bool,
    rng: Rng,
    budget: &'a Budget,
}

impl Attempt<'_> {
    fn is_spent(&mut self) -> bool {
        if self.visited.bytes as u64 > self.budget.memory / 4
            || (self.rng.u8(..) == 0 && self.budget.proceed().is_err())
        {
            self.most_work = 0;
        }
        self.visited.work > self.most_work
    }

    fn proves(&mut self, claim: &Claim, node: u32, room: usize) -> bool {
        let mark = match claim {
            Claim::Atom { condition, needs_steps, size } => {
                self.visited.work += 1 + size / 4;
                return self.visited.holds(condition, *needs_steps, node);
            }
            Claim::All(parts) => return parts.iter().all(|part| self.proves(part, node, room)),
            Claim::Any(parts) => {
                let first = if room == usize::MAX && !parts.is_empty() { self.rng.usize(..parts.len()) } else { 0 };
                return parts[first..].iter().chain(&parts[..first]).any(|part| self.proves(part, node, room));
            }
            _ if let Some(&mark) = self.marks.get(&(std::ptr::from_ref(claim), node)) => mark,
            Claim::Next(paths, then) => {
                let mut edges = self.edges(node, claim, then.guide()).into_iter().rev();
                let holds = |edge| {
                    !self.is_spent()
                        && self
                            .visited
                            .follow(node, edge)
                            .is_some_and(|after| self.proves(then, after, room.min(4 * self.nested)))
                };
                if if *paths == Paths::All { edges.all(holds) } else { edges.any(holds) } {
                    Mark::Proved
                } else {
                    Mark::Failed
                }
            }
            Claim::Path(paths, is_release, parts) => self.search(claim, (*paths, *is_release, parts), node, room),
        };
        self.mark(claim, node, mark);
        mark == Mark::Proved
    }

    fn mark(&mut self, claim: &Claim, node: u32, mark: Mark) {
        self.visited.bytes += 40;
        self.marks.insert((claim, node), mark);
    }

    /// The places of a state's edges. The last is to be tried first: one that ends the search, if there is any.
    fn edges(&mut self, node: u32, claim: &Claim, guide: Option<&Value>) -> Vec<usize> {
        let edges = self.visited.expand(node).to_vec();
        let (stepper, guide) = (&self.visited.stepper, guide.filter(|_| self.is_guided));
        let key = |((target, instance), after): ((u32, u32), Option<&[u64]>)| {
            let is_known = target != STOPPED && self.marks.contains_key(&(std::ptr::from_ref(claim), target));
            let far =
                guide.zip(after).map_or(0, |(guide, after)| distance(&stepper.expander.evaluator, guide, true, after));
            (is_known, !far, self.salt.map_or_else(|| self.rng.u64(..), |salt| rank(salt, instance)))
        };
        let keys = edges.into_iter().zip(stepper.successors().map(|step| step.1)).map(key).collect_vec();
        self.visited.work += keys.len() as u64 * if guide.is_some() { 30 } else { 3 };
        (0..keys.len()).sorted_unstable_by_key(|&at| keys[at]).collect()
    }

    /// Depth first. One good end settles it for some path, and one bad end for all paths.
    fn search(
        &mut self,
        claim: &Claim,
        (paths, is_release, parts): (Paths, bool, &[Claim; 2]),
        start: u32,
        mut room: usize,
    ) -> Mark {
        let decisive = if paths == Paths::Some { Mark::Proved } else { Mark::Failed };
        let other = if paths == Paths::Some { Mark::Failed } else { Mark::Proved };
        let (mut path, mut finished, mut next) = (Vec::<(u32, Vec<usize>)>::new(), Vec::new(), Some(start));
        let outcome = loop {
            let end = match next.map(|node| (node, self.marks.get(&(std::ptr::from_ref(claim), node)).copied())) {
                Some((_, Some(Mark::OnPath))) if is_release => Mark::Proved,
                Some((_, Some(Mark::Proved))) => Mark::Proved,
                None | Some((_, Some(_))) => Mark::Failed,
                Some(_) if room == 0 || self.is_spent() => break Mark::Failed,
                Some((node, None)) => {
                    let mark = match self.proves(&parts[1], node, self.nested) {
                        holds if holds != is_release => {
                            if holds {
                                Mark::Proved
                            } else {
                                Mark::Failed
                            }
                        }
                        _ if self.proves(&parts[0], node, self.nested) == is_release => {
                            if is_release {
                                Mark::Proved
                            } else {
                                Mark::Failed
                            }
                        }
                        _ if path.len() > self.most_steps => Mark::Failed,
                        _ => Mark::OnPath,
                    };
                    self.mark(claim, node, mark);
                    if mark == Mark::OnPath {
                        path.push((node, self.edges(node, claim, parts[1].guide().filter(|_| paths == Paths::Some))));
                        room -= 1;
                    }
                    mark
                }
            };
            if end == decisive {
                break decisive;
            }
            while let Some((node, _)) = path.pop_if(|top| top.1.is_empty()) {
                self.mark(claim, node, other);
                finished.push(node);
            }
            let Some((node, edges)) = path.last_mut() else { break other };
            next = edges.pop().and_then(|edge| self.visited.follow(*node, edge));
        };
        // What was finished on the strength of a cycle shares the fate of the path.
        if outcome != other && is_release == (paths == Paths::All) {
            finished.into_iter().for_each(|node| _ = self.marks.remove(&(std::ptr::from_ref(claim), node)));
        }
        path.into_iter().for_each(|(node, _)| self.mark(claim, node, outcome));
        outcome
    }
}
