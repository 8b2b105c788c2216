//! Who takes a message: which instance, and what happens if several activities wait for it. This is known only when
//! every process is built, so it is added to their steps then.

use std::ops::Range;

use itertools::Itertools;

use super::correlation::{self, Key};
use super::emitter::Emitter;
use crate::frontend::bpel::model::graph::{Graph, Op, Point, Step};
use crate::frontend::bpel::model::store::Node;
use crate::frontend::bpel::model::term::Term;

/// An activity that waits for an operation.
pub struct Listener {
    pub process: usize,
    /// Its partner link and operation.
    pub port: (String, String),
    pub point: Point,
    pub is_waiting: Term,
    pub creates: bool,
    pub sets: Vec<Node>,
    /// What an open partner's message must agree with; nothing for another sender.
    pub open_keys: Option<Vec<Key>>,
    /// One for each message of the port, in the same order for all its listeners.
    pub offers: Vec<Offer>,
    /// The deferred condition that another activity waits with the same correlation sets.
    pub conflict: usize,
    /// The deferred condition that is true in the steps in which the message fits another activity too. BPEL4WS
    /// has no such fault.
    pub ambiguity: Option<usize>,
    /// Marks a step that rests on values of a correlation set that are not tracked.
    pub assumed: Vec<Op>,
}

/// A message that a listener may take.
pub struct Offer {
    /// The index of the step that takes it.
    pub step: Option<usize>,
    pub is_there: Term,
    pub matches: Term,
}

#[derive(Default)]
pub struct Listeners {
    all: Vec<Listener>,
    /// The indices of each instance's steps.
    steps: Vec<Range<usize>>,
}

/// The test comes after the step's scene, and before anything that it reads has changed.
fn assume_when(step: &mut Step, condition: Term, listener: &Listener) {
    step.ops.splice(1..1, Op::when(condition, listener.assumed.clone()));
}

impl Listeners {
    pub fn add(&mut self, listener: Listener) {
        self.all.push(listener);
    }

    pub fn end_instance(&mut self, steps: Range<usize>) {
        self.steps.push(steps);
    }

    fn on<'l>(&'l self, process: usize, port: &'l (String, String)) -> impl Iterator<Item = &'l Listener> {
        self.all.iter().filter(move |it| it.process == process && it.port == *port)
    }

    /// The other listeners on its port that can wait at the same time.
    fn rivals<'l>(&'l self, own: &'l Listener) -> impl Iterator<Item = &'l Listener> {
        let is_concurrent = |other: &Listener| other.point == own.point || other.point.cell != own.point.cell;
        self.on(own.process, &own.port).filter(move |other| !std::ptr::eq(*other, own) && is_concurrent(other))
    }

    /// Whether a running instance has a claim to a message that could start another: it waits for the message, or
    /// its correlation selects it and it is still at work.
    fn claims(&self, out: &Emitter, process: usize, port: &(String, String), at: usize) -> Term {
        let listeners = self.on(process, port).collect_vec();
        let waits = listeners.iter().map(|it| it.is_waiting.clone().and(it.offers[at].matches.clone().surely()));
        let later = listeners.iter().filter(|it| !it.creates).map(|it| it.offers[at].matches.clone().possibly());
        let taking = listeners.iter().flat_map(|it| &it.offers).filter_map(|offer| offer.step).collect_vec();
        let work = self.steps[process].clone().filter(|step| !taking.contains(step));
        let is_busy = Term::any(work.map(|step| out.graph.steps[step].is_enabled()));
        out.symbols.instances[process].created.is_set().and(Term::any(waits).or(Term::any(later).and(is_busy)))
    }

    /// A message from a script or another process starts an instance only if no running one has a claim to it.
    pub fn choose_instances(&self, out: &mut Emitter) {
        let (mut changes, mut overflows) = (Vec::new(), Vec::new());
        for own in self.all.iter().filter(|it| it.open_keys.is_none()) {
            let instance = &out.symbols.instances[own.process];
            let family = out.symbols.instances.iter().positions(|it| it.member == instance.member).collect_vec();
            let others = family.iter().copied().filter(|&other| other != own.process).collect_vec();
            for (at, offer) in own.offers.iter().enumerate() {
                let Some(step) = offer.step else { continue };
                let is_claimed = |by: &[usize]| Term::any(by.iter().map(|&it| self.claims(out, it, &own.port, at)));
                if own.creates && family.last() == Some(&own.process) {
                    let guard = Term::all([offer.is_there.clone(), instance.created.is_set(), !is_claimed(&family)]);
                    overflows.push((step, guard, family.len(), instance.process.clone()));
                }
                if others.is_empty() {
                    continue;
                }
                let is_unsure = !offer.matches.clone().surely();
                changes.push(if own.creates {
                    let rivals = others.iter().flat_map(|&other| self.on(other, &own.port));
                    let may_fit = rivals.map(|it| it.is_waiting.clone().and(it.offers[at].matches.clone().possibly()));
                    let is_unsure = is_unsure.or(instance.created.is_unset().and(Term::any(may_fit)));
                    (own, step, instance.created.is_set().or(!is_claimed(&others)), is_unsure)
                } else {
                    (own, step, instance.created.is_set(), is_unsure)
                });
            }
        }
        for (own, step, guard, is_unsure) in changes {
            let step = &mut out.graph.steps[step];
            step.guard = step.guard.clone().and(guard);
            assume_when(step, is_unsure, own);
        }
        for (step, guard, most, name) in overflows {
            let ops = out.exceed("INSTANCES", most, &format!("instances of {name}"));
            out.step_outside(&format!("one more instance of {name}"), out.graph.steps[step].origin, guard, ops);
        }
    }

    pub fn find_conflicts(&self, graph: &mut Graph) {
        for own in &self.all {
            let same = self.rivals(own).filter(|other| other.sets == own.sets);
            graph.deferred[own.conflict] = Term::any(same.map(|other| other.is_waiting.clone()));
        }
    }

    /// Gives each step whose message may fit another activity a twin that raises `ambiguousReceive`. All other
    /// deferred conditions must be known.
    pub fn find_ambiguities(&self, graph: &mut Graph) {
        for own in &self.all {
            let Some(ambiguity) = own.ambiguity else { continue };
            for (at, step) in own.offers.iter().enumerate().filter_map(|(at, offer)| Some((at, offer.step?))) {
                let (mut must, mut can) = (Term::FALSE, Term::FALSE);
                for other in self.rivals(own).filter(|other| other.sets != own.sets) {
                    let fits = match own.open_keys.as_ref().zip(other.open_keys.as_ref()) {
                        Some((own, other)) => correlation::also_fits(own, other),
                        None => [other.offers[at].matches.clone(), other.offers[at].matches.clone()],
                    };
                    let [always, sometimes] = fits.map(|fits| other.is_waiting.clone().and(fits));
                    (must, can) = (must.or(always), can.or(sometimes));
                }
                if can == Term::FALSE {
                    continue;
                }
                let mut twin = graph.steps[step].clone();
                graph.steps[step].guard = twin.guard.clone().and(!must.surely());
                twin.name += " and it fits another activity";
                twin.guard = twin.guard.and(can.clone().possibly());
                assume_when(&mut twin, !can.surely(), own);
                graph.deferred[ambiguity] = Term::TRUE;
                twin.resolve(&graph.deferred);
                graph.deferred[ambiguity] = Term::FALSE;
                graph.steps.push(twin);
            }
        }
    }
}
