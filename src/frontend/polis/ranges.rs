//! The values of a quantifier without a range: those that the fields in which its variable stands can take.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::Architecture;
use super::model::{Kind, Shape, SpaceId, Specification};
use crate::graph::Worklist;
use crate::ir::{Interpreter, Outcome, System};
use crate::property::{Name, Term, TermKind};
use crate::source::{Diagnostic, Fallible, Span};

/// How much work, in guards tried and values copied, may go into finding which tuples really occur.
const EFFORT: usize = 20_000_000;

#[derive(Default)]
pub struct Ranges {
    /// The system with its tuples allocated, once a quantifier needs it.
    finished: Option<System>,
    found: IndexMap<(Span, SpaceId), Found>,
}

struct Found {
    variable: String,
    values: BTreeSet<(Kind, i64)>,
    /// Otherwise some of the values may never occur.
    is_exact: bool,
}

/// A field: the space, the tag, the number of fields, and which of them.
type Place<'t> = (SpaceId, &'t str, usize, usize);

impl Ranges {
    pub fn of(
        &mut self,
        variable: &Name,
        body: &Term,
        space: SpaceId,
        architecture: &Architecture,
        system: &System,
    ) -> Fallible<BTreeSet<(Kind, i64)>> {
        if let Some(found) = self.found.get(&(variable.span, space)) {
            return Ok(found.values.clone());
        }
        let places = places(&variable.text, body, space, &architecture.model);
        if places.is_empty() {
            let message = format!("`{}` is no field of a tuple, so it needs a range", variable.text);
            return Err(Diagnostic::error("type", message)
                .at(variable.span)
                .help(format!("write `{} in LOW..HIGH`", variable.text)));
        }
        let finished = match &mut self.finished {
            Some(finished) => finished,
            unset => unset.insert(finished(system)?),
        };
        let (values, is_exact) = occurring(finished, cells(&places, architecture, finished));
        self.found.insert(
            (variable.span, space),
            Found { variable: variable.text.clone(), values: values.clone(), is_exact },
        );
        Ok(values)
    }

    /// Where each variable is bound, and what it runs over.
    pub fn describe(&self, model: &Specification) -> Vec<(Span, String)> {
        let describe = |found: &Found| {
            let runs = found.values.iter().map(|&(kind, value)| (kind, value, value)).coalesce(|run, next| {
                if next.0 == Kind::Int && run.0 == Kind::Int && run.2 + 1 == next.1 {
                    Ok((run.0, run.1, next.2))
                } else {
                    Err((run, next))
                }
            });
            let runs = runs.map(
                |(kind, low, high)| if low == high { model.show_value(kind, low) } else { format!("{low}..{high}") },
            );
            let values = if found.values.is_empty() { "no values".into() } else { runs.format(", ").to_string() };
            let doubt = if found.is_exact { "" } else { ", of which some may never occur" };
            format!("`{}` runs over {values}{doubt}", found.variable)
        };
        self.found.iter().map(|((span, _), found)| (*span, describe(found))).collect()
    }
}

fn finished(system: &System) -> Fallible<System> {
    let mut copy = system.clone();
    copy.properties.clear();
    crate::passes::finish(&mut copy).map(|()| copy)
}

fn places<'t>(variable: &str, term: &'t Term, space: SpaceId, model: &Specification) -> Vec<Place<'t>> {
    match &term.kind {
        TermKind::Tuple(items) => {
            let (TermKind::Text(tag) | TermKind::Name(Name { text: tag, .. })) = &items[0].kind else {
                return Vec::new();
            };
            let own = items[1..].iter().positions(|field| field.as_name().is_some_and(|name| name.text == variable));
            own.map(|at| (space, tag.as_str(), items.len() - 1, at)).collect()
        }
        TermKind::Within(body, _, context) => {
            places(variable, body, model.spaces.get_index_of(&context.text).unwrap_or(space), model)
        }
        TermKind::Quantified(binder, _) if binder.variables.iter().any(|inner| inner.text == variable) => Vec::new(),
        kind => kind.children().iter().flat_map(|part| places(variable, part, space, model)).collect(),
    }
}

/// The counter of each tuple that has one of the fields, with that field's value.
fn cells(places: &[Place], architecture: &Architecture, system: &System) -> Vec<(usize, (Kind, i64))> {
    let mut cells = Vec::new();
    for &(space, tag, arity, at) in places.iter().unique() {
        for (shape, set) in architecture.storage.spaces.get(&space).into_iter().flat_map(|slots| slots.multisets()) {
            if matches!(shape, Shape::Data(own, kinds) if own == tag && kinds.len() == arity) {
                let entries = system[set.slot_of].entries.iter();
                cells.extend(entries.filter_map(|(key, &slot)| {
                    Some((system.cell(set.counts, &[slot])?, (shape.kinds()[at], key[at + 1])))
                }));
            }
        }
    }
    cells
}

/// The fixed point may allow tuples that no run has, and a value too many can change a verdict. So this searches until
/// each value is seen or no state is left. Failing that, it gives them all and says that they are not exact.
fn occurring(system: &System, mut unseen: Vec<(usize, (Kind, i64))>) -> (BTreeSet<(Kind, i64)>, bool) {
    let (interpreter, mut seen) = (Interpreter(system), BTreeSet::new());
    let moves = interpreter.moves().collect_vec();
    let (mut queue, mut effort, mut is_complete) = (Worklist::new([system.initial_state()]), 0, true);
    while let Some(state) = queue.pop().filter(|_| !unseen.is_empty()) {
        seen.extend(unseen.iter().filter(|(cell, _)| state[*cell] > 0).map(|(_, value)| *value));
        unseen.retain(|(_, value)| !seen.contains(value));
        for step in moves.iter().filter(|step| interpreter.guard_holds(&state, step).unwrap_or(true)) {
            effort += system.cell_count();
            match interpreter.attempt(&state, step) {
                Ok(next) if next.outcome == Outcome::Done && effort <= EFFORT => {
                    queue.push(next.state);
                }
                _ => is_complete = false,
            }
        }
        effort += 4 * moves.len();
        if effort > EFFORT {
            is_complete = false;
            break;
        }
    }
    let is_exact = is_complete || unseen.is_empty();
    seen.extend(unseen.into_iter().filter(|_| !is_exact).map(|(_, value)| value));
    (seen, is_exact)
}
