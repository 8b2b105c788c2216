//! A decision table as a model: its inputs are chosen one by one, until it is known which rules match.

use indexmap::IndexSet;
use itertools::Itertools;

use super::decision::{Decision, Logic, Mapping, Table};
use crate::frontend::bpmn::data::{
    Choice, Dialect, Domains, Function, HitPolicy, Shape, Slot, Store, Term, Tree, Truth, Value, show_path,
};
use crate::frontend::{Design, Notation};
use crate::ir::{Action, Effect, Expr, Goal, Property, State, System};
use crate::lift::view::{ValueTable, View};
use crate::lift::{Scene, Story};
use crate::replay::Run;
use crate::source::{Sources, Span};

struct Lookup {
    title: String,
    store: Store,
    /// The number, the place and the condition of each rule.
    rules: Vec<(usize, Span, Tree<Truth>)>,
}

/// An input that is computed counts as a variable of its own, unless another decision gives it.
fn inputs(decision: &Decision, table: &Table) -> Vec<Term> {
    let input = |(term, text): &(Term, String)| match term {
        Term::Apply(typed, inner) if !matches!(inner[0], Term::Variable(_)) && decision.bind(term) == *term => {
            Term::apply(typed.clone(), [Term::variable(text)])
        }
        _ => term.clone(),
    };
    table.inputs.iter().map(input).collect()
}

/// Nothing for a decision that is no table.
pub fn design(decision: &Decision) -> Option<Design> {
    let Logic::Table(table) = &decision.logic else { return None };
    let (origin, inputs, mut paths) = (decision.origin, inputs(decision, table), IndexSet::new());
    let mut with_slots = |term: Term| {
        decision.bind(&term).replace(&mut |leaf| match leaf {
            Term::Variable(steps) => Some(Term::Slot(paths.insert_full(steps.clone()).0)),
            _ => None,
        })
    };
    let conditions = table.rules.iter().map(|rule| with_slots(rule.condition(&inputs))).collect_vec();
    let result = with_slots(table.result(&inputs, Mapping::Natural));
    let slots =
        paths.iter().map(|steps| Slot { name: show_path(steps), shape: Shape::of_step(steps.last()), counts_to: None });
    let mut domains = Domains::new(slots.collect(), &conditions.iter().collect_vec(), &[]);
    let matches = match table.has_single_hit() && !table.has_default() {
        true => domains.condition(&Term::apply(Function::Or(Dialect::Feel), conditions.clone())),
        false => Tree::Leaf(Truth::True),
    };
    let mut clash = |value, _| {
        if value == Value::Unknown { Truth::Unknown } else { Truth::of(Value::Bool(value == Value::Fails), false) }
    };
    let clashes = match table.policy {
        HitPolicy::Unique | HitPolicy::Any => domains.tree(&result, &mut clash).unwrap_or(Tree::Leaf(Truth::Unknown)),
        _ => Tree::Leaf(Truth::False(false)),
    };
    let rules = table.rules.iter().zip(&conditions).map(|(rule, it)| (rule.number, rule.origin, domains.condition(it)));
    let rules = rules.sorted_by_key(|rule| rule.0).collect();
    let initial =
        (0..paths.len()).map(|slot| domains.open(slot, &domains.slots[slot].shape.clone(), false)).collect_vec();

    let mut system = System::new(&decision.name, origin);
    let mut store = Store::new(domains, &mut system);
    initial.into_iter().enumerate().for_each(|(slot, open)| store.add(&mut system, slot, open, None, origin));
    let is_settled = store.holds(&matches, &|_| true);
    let later = store.needs(&clashes).into_iter().map(|(slot, need)| (slot, is_settled.clone().and(need)));
    for (slot, need) in store.needs(&matches).into_iter().chain(later) {
        let Choice(param, guard, effect) = store.choose(&mut system, slot, origin);
        let name = format!("choose {}", store.domains.slots[slot].name);
        system.add_action(Action::new(name, origin, vec![param], need.and(guard), effect));
    }
    let never = |name: &str, text: &str, tree: &Tree<Truth>, outcome: Truth| Property {
        caveat: tree
            .has(|it| *it == Truth::Unknown)
            .then(|| format!("the {} has entries that are not evaluated, or too many cases", decision.title())),
        ..Property::new(name, text, origin, Goal::Invariant(!store.holds(tree, &|it| *it == outcome)))
    };
    let unnamed = format!("no rule of the {} matches a string that the table does not name", decision.title());
    system.properties = vec![
        never("no_gap", "every input matches a rule, where one result is expected", &matches, Truth::False(false)),
        never("no_overlap", "no input matches rules that the hit policy forbids together", &clashes, Truth::True),
        Property {
            note: Some(unnamed),
            ..never("no_gap_for_other_strings", "", &matches, Truth::False(true)).advisory()
        },
    ];
    system.properties.retain(|it| !it.advisory || it.goal.conditions() != [&Expr::TRUE]);
    Some(Design { system, notation: Box::new(Lookup { title: decision.title(), store, rules }) })
}

impl Lookup {
    fn chosen<'a>(&'a self, system: &'a System, state: &'a State) -> impl Iterator<Item = (usize, &'a Value)> {
        self.store.slots().filter_map(|slot| Some((slot, self.store.value_in(system, state, slot)?)))
    }
}

impl Notation for Lookup {
    fn lift(&self, system: &System, _: &Sources, run: &Run, property: &Property) -> Story {
        let records =
            run.steps.iter().enumerate().flat_map(|(at, step)| step.log.iter().map(move |record| (at, record)));
        let scenes = records.filter_map(|(at, record)| match &record.effect {
            Effect::Noted(_, noted) if let [slot, code] = noted[..] => {
                let value = &self.store.domains.domain(slot as usize).values[code as usize];
                Some(Scene::new(at, self.store.describe(slot as usize, value), record.origin))
            }
            _ => None,
        });
        let (state, title) = (run.last_state(), &self.title);
        let outcome = |tree: &Tree<Truth>| tree.follow(&|slot| self.store.code_in(system, state, slot)).1.copied();
        let hits = self.rules.iter().filter(|rule| outcome(&rule.2) == Some(Truth::True)).collect_vec();
        let input = self.chosen(system, state).map(|(slot, value)| self.store.describe(slot, value)).join(" and ");
        let when = if input.is_empty() { "for any input".to_owned() } else { format!("when {input}") };
        let (cause, ending) = match property.name.as_str() {
            "no_gap" => (
                system.origin,
                vec![
                    format!("No rule of the {title} matches {when}."),
                    "Usual repair: widen the nearest rule, or add one for this input.".to_owned(),
                ],
            ),
            "no_overlap" => (
                hits.last().map_or(system.origin, |rule| rule.1),
                vec![
                    format!(
                        "Rules {} of the {title} match together {when}.",
                        hits.iter().map(|rule| rule.0).join(" and ")
                    ),
                    "Usual repair: narrow one of them, or choose the hit policy FIRST.".to_owned(),
                ],
            ),
            _ => return Story { scenes: scenes.collect(), ..Story::default() },
        };
        Story { scenes: scenes.collect(), ending, cause: Some(cause), ..Story::default() }
    }

    fn view(&self, system: &System, state: &State) -> View {
        let rows = self
            .chosen(system, state)
            .map(|(slot, value)| [self.store.domains.slots[slot].name.clone(), value.to_string()]);
        View::of([ValueTable::new("inputs", rows)])
    }
}
