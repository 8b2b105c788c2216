//! The scripted client: when it sends its next message, and what becomes of one that nobody takes.

use super::emitter::Emitter;
use super::symbols::{Symbols, status};
use crate::frontend::bpel::model::graph::{LogEntry, Logged, Op, Step};
use crate::frontend::bpel::model::store::Node;
use crate::frontend::bpel::model::term::Term;

/// The client waits for no answer. A request whose instance has ended gets none.
pub fn is_free(symbols: &Symbols) -> Term {
    let scripted = symbols.slots.iter().filter(|slot| slot.line.is_some());
    Term::all(scripted.map(|slot| (!slot.status.holds(status::OPEN)).or(symbols.taker_is(slot, |it| it.end.is_set()))))
}

/// When nothing else can happen, the client's next message is lost, and the client goes on with the rest.
pub fn pass_over_lost_messages(out: &mut Emitter, position: Node, lines: usize) {
    if lines == 0 {
        return;
    }
    let (origin, mut cases) = (out.graph.store[out.outside].origin, Vec::new());
    for line in 0..lines {
        let mut ops = vec![Op::Set(position, Term::count(line + 1))];
        if let Some(slot) = out.symbols.slots.iter().find(|slot| slot.line == Some(line)) {
            let what = Logged::Scene(format!("nobody takes the client's message {}, `{}`", line + 1, slot.operation));
            let origin = out.graph.store[slot.status].origin;
            out.graph.log.push(LogEntry { process: slot.providers[0], origin, activity: None, what });
            ops.extend([Op::Log(out.graph.log.len() - 1), Op::Set(slot.status, Term::word(status::LOST))]);
        }
        cases.push((position.read().is(Term::count(line)), ops));
    }
    let goes_on = Term::any(out.graph.steps.iter().map(Step::is_enabled).chain(out.symbols.client_exhausted.clone()));
    let guard = Term::all([!position.read().is(Term::count(lines)), is_free(&out.symbols), !goes_on]);
    out.step_outside("nobody takes the client's message", origin, guard, Op::first_of(cases, Vec::new()));
}
