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
    /// Whether it had a claim and searched for cycles.
    pub sought_cycles: bool,
    /// Nothing for a number of more than eight digits, which `pan` rounds.
    pub states: Option<u64>,
    pub transitions: Option<u64>,
}

/// The errors that our models are built to give. Any other shows that the model or `pan` has gone wrong.
const EXPECTED: [&str; 4] = [
    "assertion violated 0 ",
    "assertion violated  !(faulted)",
    "assertion violated  !(bound_reached)",
    "acceptance cycle",
];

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
    let count = |label: &str| lines().find_map(|line| line.split_once(label))?.0.parse().ok();
    (is_consistent || ending == Ending::OutOfMemory).then(|| Report {
        ending,
        errors,
        halted: messages.iter().any(|message| message.contains("faulted") || message.contains("bound_reached")),
        sought_cycles: lines().any(|line| line.starts_with("acceptance   cycles") && line.contains("\t+"))
            && lines().any(|line| line.starts_with("never claim") && line.contains("\t+")),
        states: count(" states, stored"),
        transitions: count(" transitions (= "),
    })
}

/// How many runs end properly and how many in a deadlock, as a model for counting prints them.
pub fn ends(text: &str) -> Option<(u64, u64)> {
    let (proper, dead) = text.lines().find_map(|line| line.strip_prefix("@@ ends "))?.split_once(' ')?;
    proper.parse().ok().zip(dead.parse().ok())
}
