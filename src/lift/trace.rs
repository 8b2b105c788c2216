//! A front end's story as a [`Trace`]: with its places worked out, and with why the run counts.

use std::sync::Arc;

use indexmap::IndexMap;

use super::values::Moment;
use super::{Notation, Scene, Story};
use crate::answer::{Explanation, describe_stop};
use crate::ir::{Goal, Interpreter, Property, Stop, System};
use crate::replay::{End, Run};
use crate::results::{Change, Detail, Message, Step, Trace, TraceKind};
use crate::source::Sources;

/// Turns the runs of one model into traces.
pub struct Lifter<'a> {
    pub system: &'a System,
    pub sources: &'a Sources,
    pub notation: &'a dyn Notation,
    /// The identity of the model.
    pub model: u64,
}

impl Lifter<'_> {
    pub fn trace(&self, property: &Property, kind: TraceKind, run: Run, explanation: &[Explanation]) -> Trace {
        let Story { participants, has_columns, outsiders, messages, mut opening, scenes, ending, repairs, cause } =
            self.notation.lift(self.system, self.sources, &run, property);
        let shown_before = |run_step: usize| scenes.partition_point(|scene| scene.step < run_step);
        let loop_start = match run.end {
            End::Loops(start) => Some(shown_before(start)),
            End::Idles => Some(scenes.len()),
            _ => None,
        };
        let mut conclusion = Vec::from_iter(how_it_ends(self, property, &run, loop_start, scenes.len()));
        conclusion.extend(what_it_shows(property, kind, &run, has_columns));
        if kind == TraceKind::CounterExample {
            let step = run.steps.last().filter(|_| run.end != End::Idles);
            conclusion.extend(Moment { step, ..self.moment(&run, run.steps.len()) }.why_false(property, self.sources));
        }
        conclusion.extend(explanation.iter().map(|line| sentence(&line.in_words(shown_before))));
        let assumed = scenes.iter().filter(|scene| scene.assumed.is_some()).count();
        conclusion
            .extend((assumed > 0).then(|| "The steps marked as assumed may be impossible in the real design.".into()));

        let mut messages: Vec<Message> = (messages.into_iter())
            .map(|message| Message {
                label: message.label,
                from: message.from,
                to: message.to,
                sent: None,
                taken: None,
            })
            .collect();
        for (at, scene) in scenes.iter().enumerate() {
            scene.sends.iter().for_each(|&message| messages[message].sent = Some(at));
            scene.receives.iter().for_each(|&message| messages[message].taken = Some(at));
        }
        messages.iter_mut().filter(|message| outsiders.contains(&message.to)).for_each(|it| it.taken = it.sent);
        let property = (kind != TraceKind::Simulation).then(|| property.name.clone());
        let mut steps: Vec<Step> = scenes.into_iter().map(|scene| step(scene, self.sources)).collect();
        self.show_values(&run, &mut opening, &mut steps);
        Trace {
            kind,
            participants,
            has_columns,
            repairs,
            messages,
            opening,
            steps,
            loop_start,
            ending,
            conclusion,
            cause: cause.map(|span| self.sources.locate(span)),
            run: Arc::new(run),
            property,
            model: self.model,
        }
    }

    /// The state after so many steps.
    fn moment<'r>(&'r self, run: &'r Run, steps: usize) -> Moment<'r> {
        Moment { system: self.system, state: run.before(steps), step: run.steps[..steps].last() }
    }

    /// A value after a step is the one that the next step finds, whatever bookkeeping lies between them.
    fn show_values(&self, run: &Run, opening: &mut Vec<String>, steps: &mut [Step]) {
        let next = |steps: &[Step], at: usize| steps.get(at).map_or(run.completed(), |step| step.run_step);
        for observation in &self.system.observations {
            let start = Moment { step: None, ..self.moment(run, next(steps, 0)) };
            opening.push(format!("At the start, {} = {}", observation.text, start.show(observation)));
            for at in 0..steps.len() {
                let (own, next) = (steps[at].run_step, next(steps, at + 1));
                if own < next {
                    let value = Moment { step: run.steps.get(own), ..self.moment(run, next) }.show(observation);
                    steps[at].values.insert(observation.text.clone(), value);
                }
            }
        }
    }

    /// For each invariant that a run breaks, where it first does and why.
    pub fn broken_invariants(&self, trace: &Trace) -> Vec<String> {
        let (run, mut lines) = (&*trace.run, Vec::new());
        for property in self.system.properties.iter().filter(|property| !property.advisory) {
            let Goal::Invariant(condition) = &property.goal else { continue };
            let is_broken = |(_, moment): &(usize, Moment)| {
                moment.holds(condition) == Some(false) && moment.holds(&property.undefined) == Some(false)
            };
            let Some((steps, moment)) = (0..=run.completed()).map(|at| (at, self.moment(run, at))).find(is_broken)
            else {
                continue;
            };
            lines.push(match trace.steps.partition_point(|step| step.run_step < steps) {
                0 => format!("The invariant `{}` is false at the start.", property.name),
                step => format!("Step {step} breaks the invariant `{}`.", property.name),
            });
            lines.extend(moment.why_false(property, self.sources));
        }
        lines
    }

    /// A run that is about no property.
    pub fn simulated(&self, run: Run) -> Trace {
        self.trace(&Property::new("", "", self.system.origin, Goal::NoFault), TraceKind::Simulation, run, &[])
    }
}

fn step(scene: Scene, sources: &Sources) -> Step {
    let mut changes = IndexMap::new();
    for super::Change { name, before, after, origin } in scene.changes {
        // Two rows of one table, say, may change under one name.
        let mut names = (1..).map(|number| if number == 1 { name.clone() } else { format!("{name} ({number})") });
        changes.insert(
            names.find(|name| !changes.contains_key(name)).unwrap_or_default(),
            Change { before, after, source: origin.map(|span| sources.locate(span)) },
        );
    }
    let details = scene.details.into_iter();
    Step {
        event: scene.event,
        source: sources.locate(scene.origin),
        changes,
        values: IndexMap::new(),
        actor: scene.actor,
        receives: scene.receives,
        sends: scene.sends,
        details: details.map(|(text, span)| Detail { text, source: span.map(|span| sources.locate(span)) }).collect(),
        assumed: scene.assumed,
        elements: scene.elements,
        near: scene.near,
        run_step: scene.step,
    }
}

fn how_it_ends(
    lifter: &Lifter,
    property: &Property,
    run: &Run,
    loop_start: Option<usize>,
    steps: usize,
) -> Option<String> {
    let system = lifter.system;
    let holds = |condition| Interpreter(system).holds(&condition, run.last_state(), None).unwrap_or(false);
    let fairly = match property.goal {
        _ if system.fairness.is_empty() => "",
        Goal::Ltl(_) => " The run is fair.",
        Goal::Ctl(_) => " CTL takes no account of fairness.",
        _ => "",
    };
    Some(match (&run.end, loop_start) {
        (End::Stopped(origin, stop), _) => {
            let what = if matches!(stop, Stop::Fault(..)) { "faults" } else { "reaches a bound" };
            format!(
                "The last step {what} at {}: {}.",
                lifter.sources.locate(*origin).brief(),
                describe_stop(system, stop)
            )
        }
        (End::Loops(_), Some(start)) if start == steps => {
            "From here it goes round for ever with no visible step.".into()
        }
        (End::Loops(_), Some(start)) if start + 1 == steps => format!("Step {steps} repeats for ever.{fairly}"),
        (End::Loops(_), Some(start)) => format!("Steps {} to {steps} repeat for ever.{fairly}", start + 1),
        (End::Flagged, _) => return None,
        _ if holds(system.is_deadlock()) => "The run is stuck here for ever.".into(),
        _ if holds(system.is_final()) => "The run has ended here.".into(),
        _ => return None,
    })
}

fn what_it_shows(property: &Property, kind: TraceKind, run: &Run, has_columns: bool) -> Option<String> {
    let name = &property.name;
    match (kind, &property.goal, &run.end) {
        (TraceKind::Witness, Goal::Reachable(_), _) => Some(format!("This state is one that `{name}` asks for.")),
        (TraceKind::CounterExample, Goal::Invariant(_), _) => Some(format!("In this state `{name}` is false.")),
        (TraceKind::CounterExample, Goal::NeverFlagged(_), _) if has_columns => {
            Some(format!("This run violates `{name}`."))
        }
        (TraceKind::CounterExample, Goal::NeverFlagged(_), _) => Some(format!("The last step violates `{name}`.")),
        (TraceKind::CounterExample, Goal::Ltl(_), End::Open) => {
            Some(format!("These steps violate `{name}`, whatever follows."))
        }
        (TraceKind::CounterExample, Goal::Ltl(_), _) => Some(format!("On this run `{name}` is false.")),
        _ => None,
    }
}

fn sentence(line: &str) -> String {
    let mut letters = line.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
