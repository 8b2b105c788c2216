//! Reads what `pan` prints about a search. Its exit code tells nothing, and neither does `errors: 0` alone.

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every state was visited.
    Complete,
    /// It stopped after as many errors as it was asked for.
    AtError,
    TooDeep,
    OutOfMemory,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Report {
    pub ending: Ending,
    pub errors: u64,
    /// Whether a step faulted or reached a bound.
    pub halted: bool,
    /// Whether it had a claim and searched for cycles, or the claim accepts no cycle.
    pub sought_cycles: bool,
    /// Nothing for a number of more than eight digits, which `pan` rounds.
    pub states: Option<u64>,
    pub transitions: Option<u64>,
}

/// The errors that our models are built to give. Any other shows that the model or `pan` has gone wrong.
const EXPECTED: [&str; 3] = ["assertion violated 0 ", "assertion violated  !(", "acceptance cycle"];

/// Nothing if the output is cut short or strange.
pub fn read(text: &str) -> Option<Report> {
    let lines = || text.lines().map(str::trim);
    let error = |line: &'_ str| {
        let (number, message) = line.strip_prefix("pan:")?.split_once(": ")?;
        number.parse::<u64>().ok().map(|_| message.to_owned())
    };
    let messages: Vec<String> = lines().filter_map(error).collect();
    let has = |marker: &str| text.contains(marker);
    let ending = if has("reached -DMEMLIM bound") || has("pan: out of memory") {
        Ending::OutOfMemory
    } else if has("max search depth too small") || has("depth limit reached") {
        Ending::TooDeep
    } else if messages.iter().any(|message| !EXPECTED.iter().any(|known| message.starts_with(known)))
        || !has("Full statespace search for:")
        || !has("pan: elapsed time")
    {
        return None;
    } else if has("Search not completed") {
        Ending::AtError
    } else {
        Ending::Complete
    };
    let errors = lines().find_map(|line| line.strip_prefix("State-vector")?.split_once("errors: ")?.1.parse().ok());
    let errors = errors.or((ending == Ending::OutOfMemory).then_some(0))?;
    let is_consistent = (errors == 0) == messages.is_empty() && (errors > 0 || ending != Ending::AtError);
    let count = |label: &str| lines().find_map(|line| line.split_once(label))?.0.parse::<u64>().ok();
    // A breadth-first search also stores the states inside `atomic`.
    let (stored, nominal) = (count(" states, stored"), count(" nominal states (stored-atomic)"));
    let inside_atomic = stored.zip(nominal).map_or(0, |(stored, nominal)| stored.saturating_sub(nominal));
    (is_consistent || ending == Ending::OutOfMemory).then(|| Report {
        ending,
        errors,
        halted: messages
            .iter()
            .any(|message| message.contains(" !(step_faulted)") || message.contains(" !(bound_reached)")),
        sought_cycles: (has("no accept labels are defined, so option -a has no effect")
            || lines().any(|line| line.starts_with("acceptance   cycles") && line.contains("\t+")))
            && lines().any(|line| line.starts_with("never claim") && line.contains("\t+")),
        states: stored.map(|stored| stored - inside_atomic),
        transitions: count(" transitions (= ").and_then(|all| all.checked_sub(inside_atomic)),
    })
}

/// How many runs end properly and how many in a deadlock, as a model for counting prints them.
pub fn ends(text: &str) -> Option<(u64, u64)> {
    let (proper, dead) = text.lines().find_map(|line| line.strip_prefix("@@ ends "))?.split_once(' ')?;
    proper.parse().ok().zip(dead.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(first: &str, cycles: char, errors: u8) -> String {
        format!(
            "{first}\nFull statespace search for:\n\tnever claim \t+ (p_1)\n\tacceptance   cycles \t{cycles}\n\
             State-vector 28 byte, depth reached 9, errors: {errors}\n 8 states, stored\n\npan: elapsed time 0 seconds\n"
        )
    }

    #[test]
    fn no_errors_is_not_enough_for_a_complete_search() {
        let ending = |first: &str, errors| read(&output(first, '+', errors)).map(|report| report.ending);
        assert_eq!(ending("", 0), Some(Ending::Complete));
        assert_eq!(ending("error: max search depth too small", 0), Some(Ending::TooDeep));
        assert_eq!(ending("pan:1: depth limit reached (at depth 9)", 1), Some(Ending::TooDeep));
        assert_eq!(ending("pan: reached -DMEMLIM bound\nWarning: Search not completed", 0), Some(Ending::OutOfMemory));
        assert_eq!(
            ending("pan:1: acceptance cycle (at depth 2)\nWarning: Search not completed", 1),
            Some(Ending::AtError)
        );
        assert_eq!(ending("Warning: Search not completed", 0), None);
    }

    #[test]
    fn errors_that_are_no_violation_are_strange() {
        for error in ["aborting", "block in d_step seq", "assertion violated - invalid array index"] {
            assert_eq!(read(&output(&format!("pan:1: {error}"), '+', 1)), None);
        }
    }

    #[test]
    fn output_that_is_cut_off_is_strange() {
        let whole = output("", '+', 0);
        (0..whole.find(" time").unwrap()).for_each(|length| assert_eq!(read(&whole[..length]), None));
    }

    #[test]
    fn a_claim_run_without_a_search_for_cycles_is_noticed() {
        assert!(read(&output("", '+', 0)).unwrap().sought_cycles);
        assert!(!read(&output("", '-', 0)).unwrap().sought_cycles);
    }
}
