//! Reads what NuSMV 2.5 to 2.7 prints: verdicts, traces and counts.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::identifiers::{Identifiers, OLD_HALT, OLD_SELECTOR, SELECTOR, STOPPED, old_moves};
use crate::answer::Trail;
use crate::ir::{Move, System};

/// Our scripts echo this, and a name, before each check.
pub const CHECKING: &str = "checking";
/// And this at their end.
pub const FINISHED: &str = "finished";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The name that the script echoed.
    pub name: Option<String>,
    /// As NuSMV prints it again.
    pub formula: String,
    pub holds: bool,
    pub trace: Option<Trace>,
    /// Whether the script went on afterwards, so that nothing of it is cut off.
    pub is_whole: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The values of the inputs at each step, up to one that stops.
    pub steps: Vec<FxHashMap<String, String>>,
    pub loop_starts: Vec<usize>,
    /// Whether a step then faults or passes a bound.
    pub stops: bool,
}

impl Trace {
    /// Fails with a step that the model does not have.
    pub fn decode(&self, system: &System, identifiers: &Identifiers) -> Result<Trail, &str> {
        let old = OnceCell::new();
        let decode = |inputs| {
            let (is_old, selected) = selected(inputs);
            let step = if is_old {
                old.get_or_init(|| old_moves(system)).get(selected).cloned()
            } else {
                identifiers.decode(system, inputs)
            };
            step.ok_or(selected)
        };
        let moves: Vec<Move> = self.steps.iter().map(decode).collect::<Result<_, _>>()?;
        Ok(Trail { moves, loop_starts: if self.stops { Vec::new() } else { self.loop_starts.clone() } })
    }
}

/// Whether the step is from a file of release 0.1, and the value of its selector.
fn selected(inputs: &FxHashMap<String, String>) -> (bool, &str) {
    let own = inputs.get(SELECTOR);
    (own.is_none(), own.or(inputs.get(OLD_SELECTOR)).map_or("", String::as_str))
}

/// Version 2.7 indents traces, and the shell's prompt may stand before a line.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.trim_start_matches("NuSMV > ").trim())
}

fn verdict_start(line: &str) -> Option<&str> {
    line.strip_prefix("-- specification ").or_else(|| line.strip_prefix("-- invariant "))
}

pub fn has_verdict(text: &str) -> bool {
    lines(text).any(|line| verdict_start(line).is_some())
}

/// With no initial state or no fair run every formula is true, and NuSMV only warns.
pub fn is_vacuous(text: &str) -> bool {
    // Later warnings do not count: they are about the tableau of a formula that is always true.
    let mut at_start = lines(text).take_while(|line| verdict_start(line).is_none());
    at_start.any(|line| line.contains("is empty"))
        || lines(text).any(|line| line.contains("is empty") && !line.contains("initial states"))
}

pub fn reports(text: &str) -> Vec<Report> {
    let (mut reports, mut name): (Vec<Report>, Option<String>) = Default::default();
    let (mut lines, mut inputs, mut in_inputs, mut starts_loop) = (lines(text), FxHashMap::default(), false, false);
    while let Some(line) = lines.next() {
        if let Some(start) = verdict_start(line) {
            let verdict = verdict(std::iter::once(start).chain(&mut lines));
            reports.extend(verdict.map(|(formula, holds)| Report {
                name: name.take(),
                formula,
                holds,
                ..Report::default()
            }));
        } else if line == FINISHED || line.split_once(' ').is_some_and(|(word, _)| word == CHECKING) {
            name = line.split_once(' ').map(|(_, name)| name.to_owned());
            reports.last_mut().into_iter().for_each(|report| report.is_whole = true);
        } else if line.starts_with("-- Loop starts here") {
            starts_loop = true;
        } else if line.starts_with("-> Input: ") {
            in_inputs = true;
        } else if let Some((name, value)) = line.split_once(" = ") {
            // Unless told otherwise, NuSMV leaves out what has not changed.
            if in_inputs {
                inputs.insert(name.to_owned(), value.to_owned());
            } else if let Some(trace) = reports.last_mut().and_then(|report| report.trace.as_mut())
                && name == "stop"
                && STOPPED.contains(&value)
                && !std::mem::replace(&mut trace.stops, true)
            {
                trace.steps.pop();
            }
        } else if let Some(report) = reports.last_mut().filter(|_| line.starts_with("-> State: ")) {
            let is_first = line.ends_with(".1 <-");
            let trace =
                if is_first { report.trace.insert(Trace::default()) } else { report.trace.get_or_insert_default() };
            trace.stops |= !is_first && selected(&inputs) == (true, OLD_HALT);
            trace.steps.extend((!is_first && !trace.stops).then(|| inputs.clone()));
            trace.loop_starts.extend(std::mem::take(&mut starts_loop).then_some(trace.steps.len()));
            in_inputs = false;
        }
    }
    reports
}

/// A formula with a `case` takes several lines.
fn verdict<'a>(lines: impl Iterator<Item = &'a str>) -> Option<(String, bool)> {
    let mut formula = String::new();
    for line in lines {
        for (ending, holds) in [("is true", true), ("is false", false)] {
            if let Some(last) = line.strip_suffix(ending) {
                return Some((formula + last.trim_end(), holds));
            }
        }
        formula = formula + line + " ";
    }
    None
}

/// A count as it is printed, which is exact only if it parses as an integer: NuSMV rounds to six digits.
fn count_after<'a>(text: &'a str, labels: &[&str]) -> Option<&'a str> {
    lines(text).find_map(|line| labels.iter().find_map(|label| line.strip_prefix(label)))?.split_whitespace().next()
}

pub fn states(text: &str) -> Option<&str> {
    count_after(text, &["reachable states:"])
}

pub fn transitions(text: &str) -> Option<&str> {
    count_after(text, &["Fair state-input pairs:", "Fair transitions:"])
}
