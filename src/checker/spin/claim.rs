//! Formulas as `ltl` blocks, and as never claims from our own automata where SPIN cannot take the formula.

use indexmap::IndexMap;
use itertools::Itertools;

use super::expression::Printer;
use crate::checker::size::Sizes;
use crate::checker::text::wrap;
use crate::ir::{BOOL, Expr, Formula, LocalId, Multiset, System};
use crate::passes::buchi::{Automaton, TooLarge};

/// Stands for the fairness monitor's bit, which is no variable of the system.
const FAIR: LocalId = LocalId(u32::MAX);
/// SPIN's own translation takes minutes for a few more temporal operators than this.
const MOST_OPERATORS: usize = 4;
/// Its parser fails on formulas of some thousand characters.
const MOST_OPERATIONS: u64 = 60;
const LONGEST: usize = 600;

/// Accepts the fair runs that satisfy a formula.
pub struct ClaimAutomaton {
    automaton: Automaton,
    pub needs_monitor: bool,
}

impl ClaimAutomaton {
    pub fn new(formula: &Formula, has_fairness: bool) -> Result<Self, TooLarge> {
        let plain = Automaton::of(formula)?;
        // Every finite run has a fair continuation, so fairness matters only where a cycle is accepted.
        let needs_cycle = plain.states.iter().positions(|state| state.accepting).any(|it| Some(it) != plain.satisfied);
        if !(has_fairness && needs_cycle) {
            return Ok(Self { automaton: plain, needs_monitor: false });
        }
        let is_fair = Formula::atom(Expr::Local(FAIR), "fair").eventually().always();
        Ok(Self { automaton: Automaton::of(&formula.clone().and(is_fair))?, needs_monitor: true })
    }

    /// The body of the claim. `named` gives each long condition the name of a macro.
    pub fn lines(&self, printer: &mut Printer, named: &mut IndexMap<String, String>) -> Vec<String> {
        let Automaton { propositions, states, satisfied } = &self.automaton;
        if states.is_empty() {
            return vec!["  false  /* no run can be like this */".into()];
        }
        let propositions = propositions.iter().map(|it| literals(it, printer, named)).collect_vec();
        let label = |state: usize| format!("{}_S{state}", if states[state].accepting { "accept" } else { "T0" });
        let mut lines = Vec::new();
        for (number, state) in states.iter().enumerate().filter(|it| Some(it.0) != *satisfied) {
            lines.extend([format!("{}:", label(number)), "  do".into()]);
            // pan tries the options in order, and those that lead to acceptance give shorter runs.
            let edges = state
                .edges
                .iter()
                .sorted_by_key(|edge| (!states[edge.target].accepting, edge.target == number, edge.target));
            for (target, edges) in &edges.chunk_by(|edge| edge.target) {
                let literal = |&(index, value): &(usize, bool)| &propositions[index][usize::from(value)];
                let cases = edges.map(|edge| edge.literals.iter().map(literal).join(" && ")).collect_vec();
                let condition = if cases.iter().any(String::is_empty) { "true".into() } else { cases.join(" || ") };
                let condition = wrap(&condition, 5, "\n     ");
                lines.push(if Some(target) == *satisfied {
                    format!("  :: atomic {{ {condition} -> assert(false) }}")
                } else {
                    format!("  :: {condition} -> goto {}", label(target))
                });
            }
            lines.push("  od;".into());
        }
        lines
    }
}

/// The texts for a proposition being false and being true.
fn literals(proposition: &Expr, printer: &mut Printer, named: &mut IndexMap<String, String>) -> [String; 2] {
    let fair = printer.atom("fair_round".into());
    let mut text = printer.condition(&proposition.substitute(&[FAIR], &[fair]));
    if text.len() > 48 {
        text = named.entry(text).or_insert_with(|| printer.names.issue("condition")).clone();
    }
    [format!("!{text}"), text]
}

/// Whether a condition is printed without `(c -> a : b)`, which the parser of `ltl` does not know.
fn is_plain(system: &System, printer: &Printer, condition: &Expr) -> bool {
    let are_plain = |parts: &[Expr]| parts.iter().all(|part| is_plain(system, printer, part));
    match condition {
        Expr::Ite(parts) => parts[1..] == [Expr::Int(1), Expr::Int(0)] && are_plain(&parts[..1]),
        Expr::Read(counts, slot) if printer.messages(*counts).is_some() => Multiset::counted_by(system, *counts)
            .and_then(|set| set.key_at(system, &slot[0]))
            .is_none_or(|key| are_plain(&key)),
        Expr::Lookup(table, key) => system[*table].ty == BOOL && key.len() == 1 && are_plain(key),
        Expr::Call(definition, arguments) => {
            are_plain(arguments) && is_plain(system, printer, &printer.grounder.expr(&system[*definition].body))
        }
        _ => !condition.is_about_steps() && are_plain(condition.children()),
    }
}

/// The formula for an `ltl` block, if SPIN can take it: for a model without a set-up step, and for one with it.
pub fn ltl(formula: &Formula, is_fair: bool, printer: &mut Printer) -> Option<[String; 2]> {
    let (system, atoms) =
        (printer.system, formula.atoms().into_iter().map(|it| printer.grounder.expr(it)).collect_vec());
    let mut sizes = Sizes::new(system);
    let is_small = operators(formula) + if is_fair { 2 } else { 0 } <= MOST_OPERATORS
        && atoms.iter().map(|atom| sizes.of(atom)).fold(0, u64::saturating_add) <= MOST_OPERATIONS;
    if !(is_small && atoms.iter().all(|atom| is_plain(system, printer, atom))) {
        return None;
    }
    let premise = if is_fair { "([] <> fair_round) -> " } else { "" };
    let texts = [false, true].map(|skips_first| format!("{premise}{}", temporal(formula, skips_first, printer)));
    (texts[1].len() <= LONGEST).then_some(texts)
}

/// Debian's build has no `X`.
fn operators(formula: &Formula) -> usize {
    let own = match formula {
        Formula::Atom(_) | Formula::And(_) | Formula::Or(_) => 0,
        Formula::Until(_) | Formula::Release(_) => 1,
        Formula::Next(_) | Formula::On(..) => MOST_OPERATORS + 1,
    };
    own + formula.children().iter().map(operators).sum::<usize>()
}

/// With `skips_first`, it is judged from the second state, which is the first in which `set_up` holds.
fn temporal(formula: &Formula, skips_first: bool, printer: &mut Printer) -> String {
    let mut operand = |part: &Formula, connective: &str| match temporal(part, false, printer) {
        text if skips_first => format!("(set_up {connective} {text})"),
        text => text,
    };
    match formula {
        Formula::Atom(_) if skips_first => format!("(!set_up U {})", operand(formula, "&&")),
        Formula::Atom(atom) => grouped(printer.condition(&atom.condition)),
        Formula::Until(parts) if parts[0].is(true) => format!("<> {}", operand(&parts[1], "&&")),
        Formula::Release(parts) if parts[0].is(false) => format!("[] {}", operand(&parts[1], "->")),
        Formula::Until(parts) => {
            format!("({} U {})", grouped(operand(&parts[0], "->")), grouped(operand(&parts[1], "&&")))
        }
        Formula::Release(parts) => {
            format!("({} V {})", grouped(operand(&parts[0], "&&")), grouped(operand(&parts[1], "->")))
        }
        _ => {
            let mut parts = formula.children().iter().map(|part| grouped(temporal(part, skips_first, printer)));
            format!("({})", parts.join(if matches!(formula, Formula::And(_)) { " && " } else { " || " }))
        }
    }
}

fn grouped(text: String) -> String {
    if text.starts_with('(') { text } else { format!("({text})") }
}
