//! What is wrong in a run: which elements do not fit, how that is usually mended, and the data that leads there.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::story::{choice, filled};
use crate::frontend::bpmn::analysis::Analysis;
use crate::frontend::bpmn::build::{Encoding, Incident, Lifecycle, Noted, Own};
use crate::frontend::bpmn::data::{Tree, Truth};
use crate::frontend::bpmn::graph::{Place, downstream, upstream};
use crate::frontend::bpmn::model::{Definitions, EventType, Gateway, Kind};
use crate::graph::reachable;
use crate::ir::{Expr, Interpreter, Property, State, System};
use crate::replay::{Run, Step};
use crate::source::Span;

/// The most values that are listed as leading to a fault.
const MOST_VALUES: usize = 8;

/// A sentence, with the node at which it is to be mended and how.
struct Fault {
    text: String,
    node: usize,
    repair: Option<String>,
}

struct Explainer<'a> {
    analysis: &'a Analysis,
    model: &'a Definitions,
    encoding: &'a Encoding,
    system: &'a System,
    run: &'a Run,
}

fn fault(node: usize, text: String, repair: impl Into<Option<String>>) -> Fault {
    Fault { text, node, repair: repair.into() }
}

/// The lines, and for a standard property the place that is to blame.
pub fn explain(
    analysis: &Analysis,
    encoding: &Encoding,
    system: &System,
    run: &Run,
    property: &Property,
) -> (Vec<String>, Option<Span>) {
    let own = Explainer { analysis, model: &analysis.model, encoding, system, run };
    let has_ended = Interpreter(system).holds(&Expr::Ended, run.last_state(), None).unwrap_or(false);
    let mut faults = match property.name.as_str() {
        "no_variable_race" => Vec::from_iter(own.race()),
        _ if let Some(incident) = own.incident() => vec![incident],
        "safe" | "proper_completion" => own.doubled(),
        name if has_ended || name == "option_to_complete" => own.stuck(has_ended),
        _ => own.doubled(),
    };
    faults.sort_by_key(|fault| fault.repair.is_none());
    let cause =
        faults.first().filter(|_| property.origin == system.origin).map(|fault| own.model.nodes[fault.node].origin);
    faults.extend(own.crowded_earlier());
    let values = run
        .steps
        .iter()
        .rev()
        .filter_map(|step| choice(encoding, step))
        .unique_by(|it| it.0)
        .map(|it| it.1)
        .collect_vec();
    let more = if values.len() > MOST_VALUES { "..., " } else { "" };
    let data = (!values.is_empty())
        .then(|| format!("The data that leads there: {more}{}.", values.iter().take(MOST_VALUES).rev().join(", ")));
    let repairs =
        faults.iter().filter_map(|fault| fault.repair.as_ref()).map(|repair| format!("Usual repair: {repair}."));
    (faults.iter().map(|fault| fault.text.clone()).chain(data).chain(repairs).unique().collect(), cause)
}

impl Explainer<'_> {
    fn title(&self, node: usize) -> String {
        self.model.nodes[node].title()
    }

    fn tokens_on(&self, flow: usize) -> i64 {
        self.run.last_state().get(self.system, self.encoding.tokens.flows[flow], &[])
    }

    fn holds(&self, condition: &Expr) -> bool {
        Interpreter(self.system).holds(condition, self.run.last_state(), None).unwrap_or(false)
    }

    /// The node of a step, and the events that fired within it.
    fn nodes_of(&self, step: &Step) -> Vec<usize> {
        let fired = self
            .encoding
            .notes
            .read(&step.log)
            .filter_map(|it| if let Noted::Lifecycle(Lifecycle::Completes, node) = it { Some(node) } else { None });
        self.encoding.steps[step.call.action.index()].node.into_iter().chain(fired).unique().collect()
    }

    fn conditions(&self, node: usize) -> impl Iterator<Item = &Tree<Truth>> {
        let variables = &self.analysis.variables;
        self.model.nodes[node]
            .outgoing
            .iter()
            .filter_map(|flow| variables.guards.get(flow))
            .chain(&variables.uses[node].condition)
    }

    /// The slots that the conditions of a node look at in a state.
    fn tested(&self, node: usize, state: &State) -> Vec<usize> {
        self.conditions(node)
            .flat_map(|tree| tree.follow(&|slot| self.encoding.store.code_in(self.system, state, slot)).0)
            .unique()
            .collect()
    }

    /// The nodes that have written a slot, the latest first.
    fn writers(&self, slot: usize) -> impl Iterator<Item = usize> {
        let writes = move |node: &usize| {
            self.analysis.variables.uses[*node].on_end.iter().flatten().any(|write| write.slot == slot)
        };
        self.run.steps.iter().rev().flat_map(|step| self.nodes_of(step)).filter(writes).unique()
    }

    fn incident(&self) -> Option<Fault> {
        let mut noted = self
            .run
            .steps
            .iter()
            .enumerate()
            .flat_map(|(at, step)| self.encoding.notes.read(&step.log).map(move |noted| (at, noted)));
        let (step, incident, at) =
            noted.find_map(
                |(step, noted)| if let Noted::Incident(kind, node) = noted { Some((step, kind, node)) } else { None },
            )?;
        let (model, store, title, state) = (self.model, &self.encoding.store, self.title(at), self.run.before(step));
        let describe = |slot: usize| {
            let value = store.value_in(self.system, state, slot)?;
            let decision = self
                .writers(slot)
                .next()
                .filter(|&it| model.nodes[it].mappings.decision.is_some() && value.to_string() == "null");
            Some(
                store.describe(slot, value)
                    + &decision
                        .map(|it| format!(", as the decision of the {} has no result", self.title(it)))
                        .unwrap_or_default(),
            )
        };
        let values = self.tested(at, state).into_iter().filter_map(describe).join(" and ");
        let when = if values.is_empty() { String::new() } else { format!(" when {values}") };
        let (text, repair) = match incident {
            Incident::NoFlow => (
                format!("No flow after the {title} can be taken{when}."),
                "mark one flow as the default, or add a condition for this case",
            ),
            Incident::NoBoolean => (
                format!("A condition after the {title} is neither true nor false{when}."),
                "test for null first, or give the variable a value",
            ),
            Incident::Uncaught => {
                let code = model.nodes[at].trigger(EventType::Error).map(|it| &it.subject).filter(|it| !it.is_empty());
                let error = code.map_or("the error".to_owned(), |code| format!("the error `{code}`"));
                (
                    format!("Nothing catches {error} of the {title}."),
                    "catch it with a boundary event or an event sub-process that has its code, or use a plain end event",
                )
            }
            Incident::HitPolicy => (
                format!("Several rules match in the decision of the {title}, where only one may."),
                "narrow the rules; `tracelift check` on the decision's file names them",
            ),
            Incident::LostMessage => {
                let receivers = model.nodes[at]
                    .sends
                    .iter()
                    .flat_map(|&flow| &model.messages[flow].receivers)
                    .map(|&it| self.title(it));
                let text = format!(
                    "The message of the {title} is lost, as the {} does not wait for it at that moment.",
                    receivers.unique().join(" or the ")
                );
                (text, "wait from before the message can come, with a boundary event or an event sub-process")
            }
        };
        Some(fault(at, text, repair.to_owned()))
    }

    fn race(&self) -> Option<Fault> {
        let (last, state) = (self.run.steps.last()?, self.run.before(self.run.steps.len() - 1));
        let at = self.encoding.steps[last.call.action.index()].node?;
        let is_raced = |slot: &usize| self.encoding.store.has_shadow_in(self.system, state, *slot);
        let read = self.tested(at, state).into_iter().find(is_raced)?;
        let sources = |slot: usize| {
            let writes = self.writers(slot).take(1).flat_map(|node| self.analysis.variables.uses[node].writes());
            writes.filter(move |write| write.slot == slot).flat_map(|write| write.reads())
        };
        let slot =
            reachable([read], sources).into_iter().find(|slot| self.analysis.rivals.contains_key(slot)).unwrap_or(read);
        let writers = match self.writers(slot).take(2).collect_vec()[..] {
            [later, earlier] if self.model.nodes[later].origin != self.model.nodes[earlier].origin => {
                format!("The {} and the {}", self.title(earlier), self.title(later))
            }
            [one, ..] => format!("Several instances of the {}", self.title(one)),
            [] => return None,
        };
        let name = &self.encoding.store.domains.slots[slot].name;
        let text =
            format!("{writers} write `{name}` in parallel, and the {} depends on which comes last.", self.title(at));
        Some(fault(at, text, "give each branch a variable of its own, and combine them after the join".to_owned()))
    }

    /// A run that goes on past two tokens on a flow may be shown for `safe` too.
    fn crowded_earlier(&self) -> Option<Fault> {
        let model = self.model;
        let crowded = |step: &Step| {
            filled(model, step).find(|&flow| {
                model.flows[flow].is_drawn() && step.after.get(self.system, self.encoding.tokens.flows[flow], &[]) > 1
            })
        };
        let (step, flow) = self.run.steps.iter().enumerate().find_map(|(at, step)| Some((at + 1, crowded(step)?)))?;
        let text = format!("After step {step} there are 2 tokens on {}.", model.flow_title(flow));
        (self.tokens_on(flow) < 2).then(|| fault(model.flows[flow].to, text, None))
    }

    fn doubled(&self) -> Vec<Fault> {
        let (model, state) = (self.model, self.run.last_state());
        let crowded = (0..model.flows.len()).filter(|&flow| model.flows[flow].is_drawn() && self.tokens_on(flow) > 1);
        let crowded = crowded.map(|flow| {
            (
                model.flows[flow].to,
                vec![flow],
                format!("There are {} tokens on {}.", self.tokens_on(flow), model.flow_title(flow)),
            )
        });
        let is_twice = |&node: &usize| {
            model.nodes[node].kind == Kind::End
                && self.encoding.tokens.variable(node, Own::Times).is_some_and(|it| state.get(self.system, it, &[]) > 1)
        };
        let twice = (0..model.nodes.len()).filter(is_twice).map(|end| {
            (end, model.nodes[end].incoming.clone(), format!("The {} has been reached twice.", self.title(end)))
        });
        crowded
            .chain(twice)
            .flat_map(|(node, flows, text)| self.why_doubled(node, &flows).into_iter().chain([fault(node, text, None)]))
            .collect()
    }

    /// The latest fork or non-interrupting event whose tokens both lead to these flows, and where they meet.
    fn why_doubled(&self, target: usize, flows: &[usize]) -> Option<Fault> {
        let model = self.model;
        let before: BTreeSet<Place> = flows.iter().flat_map(|&flow| upstream(model, flow, usize::MAX)).collect();
        let mut fired = Vec::new();
        self.run.steps.iter().rev().find_map(|step| {
            let leading = filled(model, step).filter(|&flow| before.contains(&Place::Flow(flow))).collect_vec();
            let (source, first) = (model.flows[*leading.first()?].from?, model.flows[leading[0]].to);
            let (node, title) = (&model.nodes[source], self.title(source));
            let other = match (leading.get(1), node.host()) {
                (Some(&flow), _) if flow == leading[0] => {
                    return Some(fault(source, format!("The {title} puts several tokens on one flow."), "take them with a `startQuantity` at once, or leave out its `completionQuantity`".to_owned()));
                }
                (Some(&flow), _) => model.flows[flow].to,
                (_, Some(_)) if node.is_non_interrupting() && fired.contains(&source) => {
                    return Some(fault(source, format!("The {title} does not interrupt, and fires more than once."), "if each firing is meant to run on its own, move its path into an event sub-process".to_owned()));
                }
                (_, Some(host)) if node.is_non_interrupting() => {
                    fired.push(source);
                    model.nodes[host].outgoing.iter().find(|&&flow| before.contains(&Place::Flow(flow))).map(|&flow| model.flows[flow].to)?
                }
                _ => return None,
            };
            let others = downstream(model, [other]);
            let meets = |at: &usize| others.contains(at) && model.nodes[*at].incoming.len() > 1 && (*at == target || before.contains(&Place::Node(*at)));
            let merge = downstream(model, [first]).into_iter().find(meets).unwrap_or(target);
            // A fork whose tokens a join has taken since is not to blame.
            if matches!(model.nodes[merge].kind, Kind::Gateway(Gateway::Parallel | Gateway::Inclusive)) && node.host().is_none() {
                return None;
            }
            let (merging, kind) = (self.title(merge), if node.kind == Kind::Gateway(Gateway::Parallel) || node.activity().is_some() { "a parallel" } else { "an inclusive" });
            Some(match (node.host(), &model.nodes[merge].kind) {
                (Some(host), _) => fault(
                    merge,
                    format!("The {title} does not interrupt the {}, and both their tokens go to the {merging}.", self.title(host)),
                    "give the path of the event an end of its own, or let it interrupt".to_owned(),
                ),
                (_, Kind::Gateway(_)) => fault(
                    merge,
                    format!("The {title} starts several branches, but the {merging} lets each through without waiting for the others."),
                    format!("make the {merging} {kind} gateway"),
                ),
                _ => fault(
                    merge,
                    format!("The {title} starts several branches, which meet in the {merging} without a join."),
                    format!("join them in {kind} gateway before the {merging}"),
                ),
            })
        })
    }

    fn stuck(&self, has_ended: bool) -> Vec<Fault> {
        let (model, tokens, mut faults) = (self.model, &self.encoding.tokens, Vec::new());
        for (at, node) in model.nodes.iter().enumerate() {
            let (full, empty): (Vec<usize>, Vec<usize>) =
                node.incoming.iter().partition(|&&flow| self.tokens_on(flow) > 0);
            let (is_running, title) = (self.holds(&tokens.is_active(at)), self.title(at));
            let waits = |what: &str, repair: &str| fault(at, format!("The {title} waits{what}."), repair.to_owned());
            match node.kind {
                _ if full.is_empty() && !is_running => {}
                Kind::Gateway(Gateway::Parallel) if !empty.is_empty() => {
                    faults.extend(empty.iter().map(|&flow| self.why_missing(at, flow, &full)))
                }
                // What is inside it is told.
                _ if is_running
                    && !node.bodies().is_empty()
                    && node.bodies().iter().any(|&body| self.holds(&tokens.busy[body])) => {}
                _ if !has_ended || node.throws() => {
                    faults.push(fault(
                        at,
                        format!("A token is {} the {title}.", if is_running { "in" } else { "in front of" }),
                        None,
                    ));
                }
                Kind::Gateway(Gateway::EventBased) => {
                    faults.push(waits(", and none of its events comes", "add a timer event to it"))
                }
                Kind::Gateway(Gateway::Inclusive) => {
                    faults.push(fault(at, format!("The {title} waits for a token that is stuck further up."), None))
                }
                _ if !node.receives.is_empty() => faults.push(waits(
                    " for a message that is never sent",
                    "send it on every path of the sender, or wait in an event-based gateway for each outcome",
                )),
                Kind::Catch if node.trigger(EventType::Conditional).is_some() => {
                    faults.push(waits(
                        " for a condition that stays false",
                        "set its variables in another branch, or add a timer beside it",
                    ));
                }
                Kind::Catch => faults.push(waits(
                    " for what was thrown too early, or is never thrown",
                    "wait before it can be thrown, or send a message, which is kept",
                )),
                _ => faults.push(fault(
                    at,
                    format!("A token is {} the {title}.", if is_running { "in" } else { "in front of" }),
                    None,
                )),
            }
        }
        for (&flow, _) in tokens
            .messages
            .iter()
            .sorted()
            .filter(|it| has_ended && self.run.last_state().get(self.system, *it.1, &[]) > 0)
        {
            let (from, to) = (model.messages[flow].senders[0], model.messages[flow].receivers[0]);
            let repair =
                faults.is_empty().then(|| "receive it on every path, or send it only where it is awaited".to_owned());
            faults.push(fault(
                to,
                format!("A message from the {} is never read by the {}.", self.title(from), self.title(to)),
                repair,
            ));
        }
        if let Some(first) = faults.first().filter(|_| !has_ended && faults.iter().all(|it| it.repair.is_none())) {
            faults.push(fault(
                first.node,
                "The run can go on from here, but never to an end.".into(),
                "give the loop that follows a way out that its data allows".to_owned(),
            ));
        }
        faults
    }

    fn why_missing(&self, join: usize, flow: usize, full: &[usize]) -> Fault {
        let (model, title, before) = (self.model, self.title(join), upstream(self.model, flow, join));
        let plainly = fault(join, format!("The {title} waits for a token on {}.", model.flow_title(flow)), None);
        if before.iter().any(|&place| self.holds(&self.encoding.tokens.is_held(place))) {
            return plainly;
        }
        let since = self.run.steps.iter().rposition(|step| self.nodes_of(step).contains(&join));
        let leads_there = |step: &Step| filled(model, step).any(|it| before.contains(&Place::Flow(it)));
        let diverts = |&node: &usize| match model.nodes[node].kind {
            Kind::Boundary { host: Some(host), interrupts: true } => before.contains(&Place::Node(host)),
            Kind::Gateway(_) | Kind::Start { .. } => {
                before.contains(&Place::Node(node)) && model.nodes[node].outgoing.len() > 1
            }
            _ => false,
        };
        let steps = self.run.steps[since.map_or(0, |at| at + 1)..]
            .iter()
            .rev()
            .filter(|step| filled(model, step).next().is_some());
        let split =
            steps.filter(|step| !leads_there(step)).find_map(|step| self.nodes_of(step).into_iter().find(diverts));
        let is_behind = model.flows[flow].from.is_some_and(|from| downstream(model, [join]).contains(&from));
        match split.map(|split| (split, self.title(split), &model.nodes[split].kind)) {
            Some((_, split, Kind::Boundary { .. })) => fault(
                join,
                format!("The {title} waits for a token that the {split} took away."),
                format!("lead the path of the event to the {title} too, or make that an inclusive gateway"),
            ),
            Some((at, split, kind)) => {
                let is_own_branch = full.iter().any(|&it| upstream(model, it, join).contains(&Place::Node(at)));
                let fitting =
                    if is_own_branch && matches!(kind, Kind::Gateway(Gateway::Exclusive | Gateway::EventBased)) {
                        "exclusive"
                    } else {
                        "inclusive"
                    };
                fault(
                    join,
                    format!("The {title} waits for a token that the {split} sent the other way."),
                    format!("make the {title} an {fitting} gateway"),
                )
            }
            None if let Some(doubled) = since.and_then(|_| self.why_doubled(join, &model.nodes[join].incoming)) => {
                doubled
            }
            None if is_behind => fault(
                join,
                format!("The {title} waits for a token from a loop that comes only after it."),
                "enter the loop through an exclusive gateway".to_owned(),
            ),
            None => Fault {
                repair: Some(format!("if only one of its branches runs, make the {title} an exclusive gateway")),
                ..plainly
            },
        }
    }
}
