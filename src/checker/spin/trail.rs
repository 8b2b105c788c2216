//! Reads the steps that `pan -S` or `spin -t` print when they replay a trail.

use crate::answer::Trail;
use crate::ir::{ActionId, Move};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Replay {
    pub trail: Trail,
    /// The number of what was sought and found at its end.
    pub found: Option<usize>,
    pub claim: Option<String>,
}

/// Each replay that ran to its end. Fails with the offset of a step that is none of `steps`.
pub fn read(text: &str, steps: &[String]) -> Result<Vec<Replay>, usize> {
    let (mut replays, mut open, mut offset) = (Vec::<Replay>::new(), Replay::default(), 0);
    let is_from_pan = text.contains("global vars:");
    for whole in text.split_inclusive('\n') {
        let line = whole.trim();
        if let Some(number) = line.strip_prefix("@@ sighted ") {
            open.found = Some(number.parse().map_err(|_| offset)?);
        } else if let Some(step) = line.strip_prefix("@@ ").filter(|rest| !rest.starts_with("ends ")) {
            open.trail.moves.push(read_move(step, steps).ok_or(offset)?);
        } else if line.contains("<<<<<START OF CYCLE>>>>>") {
            open.trail.loop_starts.push(open.trail.moves.len());
        } else if line.starts_with("spin: trail ends after") {
            replays.push(std::mem::take(&mut open));
        } else if let Some((last, claim)) = replays.last_mut().zip(claim_in(line, is_from_pan)) {
            last.claim.get_or_insert(claim);
        }
        offset += whole.len();
    }
    Ok(replays)
}

/// `ReqRead(1, 3)`. A file of release 0.1 has the number of the action before that.
fn read_move(text: &str, steps: &[String]) -> Option<Move> {
    let (name, args) = match text.split_once('(') {
        Some((name, list)) => {
            (name, list.strip_suffix(')')?.split(", ").map(|arg| arg.parse().ok()).collect::<Option<_>>()?)
        }
        None => (text, Vec::new()),
    };
    let action = match name.split_once(' ') {
        Some((number, _)) => number.parse().ok()?,
        None => steps.iter().position(|step| step == name)? as u32,
    };
    Some(Move { action: ActionId(action), args })
}

/// The claim in a line of the final state: `9: proc - (served:1) ...` from SPIN, or from `pan` its first line.
fn claim_in(line: &str, is_from_pan: bool) -> Option<String> {
    let (number, name) = line.split_once("proc ")?.1.split_once('(')?;
    let is_claim = number.trim() == if is_from_pan { "0" } else { "-" };
    name.split([')', ':']).next().filter(|name| is_claim && !name.is_empty()).map(str::to_owned)
}
