//! What MARIA prints. Its exit code says nothing: Debian's build crashes at the end of every run.

use itertools::Itertools;

use super::identifiers::{FINDS, Identifiers, STAYS, decode_old};
use crate::answer::Trail;
use crate::checker::names::step_names;
use crate::ir::{Move, System};

/// Evaluated after a search, to prove that MARIA got that far.
pub const SENTINEL: &str = "777";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Firing {
    pub transition: String,
    binding: Vec<(String, i64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path {
    /// For each step, every transition that leads from its state to the next.
    pub steps: Vec<Vec<Firing>>,
    /// The number of each state, which only a path with a loop has.
    states: Vec<u64>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub paths: Vec<Path>,
    pub holds: bool,
    pub states_and_arcs: Option<(u64, u64)>,
    pub reached_sentinel: bool,
    /// A line that we do not know. A step that MARIA cannot evaluate is dropped with no more than such a line.
    pub complaint: Option<String>,
}

pub fn is_output(text: &str) -> bool {
    text.lines().any(|line| line.ends_with("state (") || summary(line).is_some())
}

/// `"m.pn": 8 states (1 bytes), 1 error, 14 arcs`.
fn summary(line: &str) -> Option<(u64, u64)> {
    let figures = line.strip_prefix('"')?.rsplit_once("\": ")?.1;
    let arcs = figures.strip_suffix(" arcs").or(figures.strip_suffix(" arc"))?.rsplit(' ').next()?;
    Some((figures.split_once(" state")?.0.parse().ok()?, arcs.parse().ok()?))
}

pub fn read(text: &str) -> Report {
    let (mut report, mut in_binding, mut is_new_step) = (Report::default(), false, true);
    for line in text.lines().map(str::trim_end) {
        let line = line.strip_prefix("(command line):").and_then(|rest| rest.split_once(':')).map_or(line, |it| it.1);
        let path = report.paths.last_mut();
        match (line, path) {
            ("fatally rejected state" | "counterexample path:", _) => report.paths.push(Path::default()),
            ("property holds", _) => report.holds = true,
            (SENTINEL | "no reachability graph", _) => report.reached_sentinel = true,
            ("<" | ">", Some(_)) => in_binding = line == "<",
            (_, Some(path)) if in_binding => {
                let firing = path.steps.last_mut().and_then(|step| step.last_mut());
                firing.into_iter().for_each(|firing| firing.binding.extend(variable(line)));
            }
            (_, Some(path))
                if let Some((name, target)) = line.strip_prefix("transition ").and_then(|it| it.split_once("->")) =>
            {
                path.steps.extend(std::mem::replace(&mut is_new_step, target == "state (").then(Vec::new));
                let firing = Firing { transition: name.to_owned(), binding: Vec::new() };
                path.steps.last_mut().into_iter().for_each(|step| step.push(firing.clone()));
            }
            (_, Some(path)) if let Some(label) = line.strip_suffix("state (") => {
                path.states.extend(label.trim_matches(['@', ':']).parse::<u64>());
                is_new_step = true;
            }
            ("" | "constructing counterexample", _) => {}
            (_, Some(_)) if line.starts_with([' ', ')']) || is_degree(line) => {}
            // What a shell says of the crash at the end.
            _ if report.reached_sentinel => {}
            _ if summary(line).is_some() => report.states_and_arcs = summary(line),
            _ => drop(report.complaint.get_or_insert_with(|| line.to_owned())),
        }
    }
    report
}

fn is_degree(line: &str) -> bool {
    ["predecessor", "successor"].iter().any(|word| line.trim_end_matches('s').ends_with(word))
}

/// ` client:1`.
fn variable(line: &str) -> Option<(String, i64)> {
    let (name, value) = line.trim_start().split_once(':')?;
    Some((name.to_owned(), value.parse().ok().or_else(|| value.parse::<bool>().ok().map(i64::from))?))
}

impl Path {
    pub fn last_transition(&self) -> &str {
        self.steps.last().and_then(|step| step.first()).map_or("", |firing| &firing.transition)
    }

    /// Up to a transition that starts with one of the `last` words.
    fn moves(&self, last: [&str; 2], decode: &dyn Fn(&Firing) -> Option<Move>) -> Result<Vec<Vec<Move>>, String> {
        let steps = self.steps.iter().take_while(|step| !last.iter().any(|it| step[0].transition.starts_with(it)));
        steps.map(|step| step.iter().map(|it| decode(it).ok_or(it.transition.clone())).collect()).collect()
    }

    /// Fails with the name of a transition that the system does not have.
    pub fn trail(&self, system: &System) -> Result<Trail, String> {
        let (identifiers, old) = (Identifiers::new(system), step_names(system));
        let steps = self.moves([FINDS, STAYS], &|it| identifiers.decode(&it.transition, &it.binding));
        let steps = steps.or_else(|unknown| {
            self.moves(["found_", "stay_halted"], &|it| decode_old(&old, &it.transition, &it.binding))
                .map_err(|_| unknown)
        })?;
        // The loop is not marked, and may start at any earlier visit of the last state.
        let is_start = |&at: &usize| self.states.get(at).is_some_and(|it| Some(it) == self.states.last());
        let bounds = (0..steps.len()).filter(is_start).chain([steps.len()]).collect_vec();
        let stem = steps[..bounds[0]].iter().map(|step| step[0].clone());
        let mut trail = Trail { moves: stem.collect(), loop_starts: Vec::new() };
        for cycle in bounds.windows(2).map(|pair| &steps[pair[0]..pair[1]]) {
            trail.loop_starts.push(trail.moves.len());
            // Fairness may need any of the transitions between two states, so a cycle goes round until all are taken.
            let rounds = cycle.iter().map(Vec::len).max().filter(|_| !system.fairness.is_empty()).unwrap_or(1);
            for round in 0..rounds {
                trail.moves.extend(cycle.iter().map(|step| step[round % step.len()].clone()));
            }
        }
        Ok(trail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_is_read_with_or_without_its_optional_parts() {
        assert_eq!(summary("\"m.pn\": 8 states (1 bytes), 14 arcs"), Some((8, 14)));
        assert_eq!(summary("\"m.pn\": 5 states (1..2 bytes), 1 error, 6 arcs"), Some((5, 6)));
        assert_eq!(summary("\"m.pn\": 1 states, 0 arcs"), Some((1, 0)));
    }

    #[test]
    fn a_dropped_step_is_a_complaint_though_the_summary_counts_no_error() {
        let text = "@1:\"a_go\":firing:\n<constraintViolation:\n  is t_b 7\n>\n\"m.pn\": 2 states, 1 arcs\n777\n";
        assert_eq!(read(text).complaint.as_deref(), Some("@1:\"a_go\":firing:"));
    }

    #[test]
    fn only_the_positive_line_says_that_a_property_holds() {
        for text in ["(command line):2:constructing counterexample\n", "true\n777\n", "m.pn:3:parse error\n777\n"] {
            assert!(!read(text).holds, "{text}");
        }
        assert!(read("(command line):2:could not translate the formula\n777\n").complaint.is_some());
        assert!(read("(command line):2:property holds\n").holds);
    }

    #[test]
    fn what_the_shell_says_after_the_end_is_no_complaint() {
        assert_eq!(read("\"m.pn\": 4 states, 6 arcs\nno reachability graph\nSegmentation fault\n").complaint, None);
    }

    #[test]
    fn parallel_transitions_are_one_step() {
        let text = "counterexample path:\n@0:state (\n v:\n  0\n)\n2 successors\ntransition a_x->@0\n<\n p1_i:true\n>\n\
                    transition a_y->@0\n<\n v:0\n>\n@0:state (\n)\n";
        let report = read(text);
        assert_eq!((report.complaint, report.paths[0].steps.len(), &report.paths[0].states), (None, 1, &vec![0, 0]));
        assert_eq!(report.paths[0].steps[0].iter().map(|it| it.binding.len()).collect::<Vec<_>>(), [1, 1]);
    }
}
