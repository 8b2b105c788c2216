//! What is asked of each call, or of each pair of calls, and the answers.

use itertools::Itertools;

use super::call::{Call, Meaning};
use super::circuit::{FALSE, NodeId, TRUE};
use super::pair;
use super::sat::Sat;
use super::search::{Found, Search, Witness};
use crate::frontend::enterprise::concurrent::{History, Schedule};
use crate::frontend::enterprise::draft::{Draft, Slot, Source, Transaction, Unknown};
use crate::frontend::enterprise::model::Model;
use crate::ir::{Effect, Goal, Interpreter, LocalId, Move, Outcome, State, System};
use crate::limits;
use crate::source::Span;

/// One entry point, or two that run at once, on a model of their own.
pub struct Part {
    /// `OrderService.ship`
    pub title: String,
    /// Its bounds are so tight that a call which cannot commit may only lack rows or items.
    pub is_cut_short: bool,
    /// The inputs that say whether an unknown value is null.
    nullness: Vec<LocalId>,
    /// It has the properties that bear on it. A single call is its one action.
    pub system: System,
    pub model: Model,
    pub schedule: Option<Schedule>,
    pub call: Call,
    pub questions: Vec<Question>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// A property of the part, by its position, is violated.
    Violation(usize),
    /// The call commits.
    Commit,
    Bound,
}

/// Whether something can happen.
pub struct Question {
    pub subject: Subject,
    pub site: Span,
    /// What the call does.
    pub happens: NodeId,
    /// That, from rows which satisfy the schema and the invariants.
    pub condition: NodeId,
    pub answer: Found,
    /// The changes after which it cannot.
    pub repairs: Vec<String>,
}

/// The places where properties may fail or bounds be reached, and what is taken for granted of the first rows.
fn places(call: &mut Call, system: &System) -> (Vec<(Subject, Span, NodeId)>, NodeId) {
    let (mut asked, mut given, site) = (Vec::new(), call.events.is_valid, system.actions[0].origin);
    for (at, property) in system.properties.iter().enumerate().filter(|(_, property)| !property.advisory) {
        match &property.goal {
            Goal::NeverFlagged(flag) => {
                let raised = call.events.flagged.iter().filter(|((own, _), _)| own == flag);
                asked.extend(raised.map(|(&(_, site), &happens)| (Subject::Violation(at), site, happens)));
            }
            Goal::Invariant(invariant)
                if let Some(at_first) = call.condition(system, &call.first.clone(), invariant) =>
            {
                given = call.circuit.and(given, at_first);
                for commit in call.events.commits.clone() {
                    let later = call.condition(system, &commit.cells, invariant).unwrap_or(TRUE);
                    let fails = if later == at_first { FALSE } else { call.circuit.not(later) };
                    asked.push((Subject::Violation(at), site, call.circuit.and(fails, commit.is_reached)));
                }
            }
            _ => {}
        }
    }
    asked.extend(call.events.bounded.iter().map(|&(reached, site)| (Subject::Bound, site, reached)));
    (asked, given)
}

impl Part {
    fn of(
        title: String,
        draft: &Draft,
        (system, model): (System, Model),
        mut call: Call,
        asked: Vec<(Subject, Span, NodeId)>,
        given: NodeId,
    ) -> Self {
        let ask = |(subject, site, happens)| {
            let condition = call.circuit.and(happens, given);
            Question { subject, site, happens, condition, answer: Found::Undecided, repairs: Vec::new() }
        };
        let questions = asked.into_iter().map(ask).collect();
        let inputs = model.calls.iter().flat_map(|it| &it.inputs).map(|it| it.0);
        let nullness =
            inputs.filter(|&it| matches!(draft.temp(it).source, Source::Unknown(Unknown::Nullness))).collect();
        Self {
            title,
            nullness,
            is_cut_short: draft.has_unknown_collection,
            system,
            model,
            schedule: None,
            call,
            questions,
        }
    }

    pub fn single(title: String, draft: &Draft, is_reduced: bool, system: System, model: Model) -> Self {
        let mut call = Call::of(&system, &model);
        let (mut asked, given) = places(&mut call, &system);
        let end = call.events.commits.last().filter(|_| draft.transactions.iter().any(Transaction::writes));
        let bounds = asked.partition_point(|it| it.0 != Subject::Bound);
        asked.splice(bounds..bounds, end.map(|end| (Subject::Commit, system.actions[0].origin, end.is_reached)));
        let mut part = Self::of(title, draft, (system, model), call, asked, given);
        part.is_cut_short |= is_reduced;
        let (mut search, mut solver) = (Search::new(&part.call.circuit), None);
        for question in &mut part.questions {
            question.answer = match search.find(question.condition, limits::SEARCH_NODES) {
                Found::Undecided => solver.get_or_insert_with(|| Sat::new(&part.call.circuit)).find(
                    question.condition,
                    limits::SAT_CONFLICTS,
                    &|_| true,
                ),
                found => found,
            };
        }
        part
    }

    /// Asks once for each property that `is_asked`, with the first call as the place. Nothing if it is too large.
    pub fn pair(
        title: String,
        draft: &Draft,
        built: (System, Model),
        schedule: Schedule,
        is_asked: &dyn Fn(&str) -> bool,
        effort: usize,
    ) -> Option<Self> {
        let mut call = pair::unroll(&built.0, &built.1, &schedule)?;
        let ((places, given), site) = (places(&mut call, &built.0), built.0.actions[0].origin);
        let named = built
            .0
            .properties
            .iter()
            .positions(|it| matches!(it.goal, Goal::NeverFlagged(_) | Goal::Invariant(_)) && is_asked(&it.name));
        let ask = |subject| {
            let own = places.iter().filter(|it| it.0 == subject && it.2 != FALSE);
            let site = own.clone().next().filter(|_| subject == Subject::Bound).map_or(site, |it| it.1);
            (subject, site, own.fold(FALSE, |any, it| call.circuit.or(any, it.2)))
        };
        let asked = named.map(Subject::Violation).chain([Subject::Bound]).map(ask).collect();
        let is_repair = schedule.concurrency.repair.is_some();
        let conflicts = (effort / call.circuit.size()).min(limits::SAT_CONFLICTS);
        let mut part = Self { schedule: Some(schedule), ..Self::of(title, draft, built, call, asked, given) };
        let (mut solver, meanings) = (Sat::new(&part.call.circuit), &part.call.meanings);
        let mut is_open = false;
        for question in &mut part.questions {
            // A bound matters only to what may hold.
            if question.subject == Subject::Bound && !is_open {
                question.answer = Found::Nothing;
                break;
            }
            let is_shown =
                |leaf: usize| !is_repair && question.subject != Subject::Bound && meanings[leaf] != Meaning::Turn;
            question.answer = solver.find(question.condition, conflicts, &is_shown);
            is_open |= !matches!(question.answer, Found::Witness(_));
            // A repair that is this hard to prove is not named.
            if is_repair && question.answer == Found::Undecided {
                break;
            }
        }
        Some(part)
    }

    /// The names of the properties that are violated, each with its question.
    pub fn violated(&self) -> Vec<(String, usize)> {
        let name = |(at, question): (usize, &Question)| match (question.subject, &question.answer) {
            (Subject::Violation(property), Found::Witness(_)) => {
                Some((self.system.properties[property].name.clone(), at))
            }
            _ => None,
        };
        self.questions.iter().enumerate().filter_map(name).collect()
    }

    /// What a larger model asks again is left to that.
    pub fn only_violations(mut self) -> Self {
        self.questions.retain(|it| it.subject != Subject::Bound && matches!(it.answer, Found::Witness(_)));
        self
    }

    /// Whether a property was shown to hold.
    pub fn holds(&self, name: &str) -> bool {
        let bears = |it: &&Question| match it.subject {
            Subject::Violation(property) => self.system.properties[property].name == name,
            _ => it.subject == Subject::Bound,
        };
        self.questions.iter().filter(bears).all(|it| it.answer == Found::Nothing)
    }

    pub fn is_decided(&self) -> bool {
        self.questions.iter().all(|it| it.answer != Found::Undecided)
    }

    /// Whether nothing that was asked can happen.
    pub fn is_clean(&self) -> bool {
        self.questions.iter().all(|it| it.answer == Found::Nothing)
    }

    /// The leaves on which it rests that something happens.
    pub fn reasons(&self, question: &Question, witness: &Witness) -> Vec<usize> {
        // That an unknown value is there goes without saying.
        let is_usual = |leaf: &usize| match self.call.meanings[*leaf] {
            Meaning::Argument { transaction, at, .. } => {
                self.nullness.contains(&self.model.calls[transaction].inputs[at].0) && !witness.contains(&(*leaf, 1))
            }
            _ => false,
        };
        let reasons = Search::new(&self.call.circuit).reasons(witness, question.happens);
        reasons.into_iter().filter(|leaf| !is_usual(leaf)).collect()
    }

    /// The database and the moves that a witness stands for. A leaf that it leaves open has its first value.
    pub fn situation(&self, witness: &Witness) -> (State, Vec<Move>) {
        let circuit = &self.call.circuit;
        let mut leaves = circuit.leaves.iter().map(|values| values.first().copied().unwrap_or(0)).collect_vec();
        witness.iter().for_each(|&(leaf, value)| leaves[leaf] = value);
        let values = circuit.evaluate(&leaves);
        let value = |node: &NodeId| values[*node as usize];
        let made = self.call.moves.iter().filter(|it| value(&it.0) != 0);
        let moves =
            made.map(|(_, action, arguments)| Move { action: *action, args: arguments.iter().map(value).collect() });
        (self.call.first.iter().map(value).collect(), moves.collect())
    }

    /// The same for a pair, as far as it takes to violate the property.
    pub fn history(&self, question: &Question, witness: &Witness) -> Option<History<'_>> {
        let (state, moves) = self.situation(witness);
        let count = self.replay(question, &state, &moves).unwrap_or(moves.len());
        Some(History::of(&self.model, self.schedule.as_ref()?, &state, &moves[..count]))
    }

    /// How many of the moves it takes to violate a property, by the interpreter that replays every trail.
    pub fn replay(&self, question: &Question, first: &State, moves: &[Move]) -> Option<usize> {
        let Subject::Violation(property) = question.subject else { return None };
        let (interpreter, mut state) = (Interpreter(&self.system), first.clone());
        for (at, call) in moves.iter().enumerate() {
            let attempt = interpreter.attempt(&state, call).ok()?;
            let shows = match &self.system.properties[property].goal {
                Goal::NeverFlagged(flag) => attempt.raises(*flag),
                Goal::Invariant(invariant) => {
                    let fails = |state: &_| interpreter.holds(invariant, state, None).is_ok_and(|holds| !holds);
                    let fails_at_commit = attempt.log.iter().any(|record| match &record.effect {
                        Effect::Wrote { variable, indices, after, .. } => {
                            self.system.cell(*variable, indices).map(|cell| state[cell] = *after).is_none()
                        }
                        Effect::Noted(note, _) => Some(*note) == self.model.marks.commit && fails(&state),
                        Effect::Flagged(_) => false,
                    });
                    fails_at_commit || attempt.outcome == Outcome::Done && fails(&attempt.state)
                }
                _ => false,
            };
            if shows || attempt.outcome != Outcome::Done {
                return shows.then_some(at + 1);
            }
            state = attempt.state;
        }
        None
    }

    /// 2 if it rests on an unknown value or a lock that is not followed, 1 if on a null in a given row, and else 0.
    pub fn doubt(&self, question: &Question, witness: &Witness) -> usize {
        // All columns are compared for a race, whether or not they have a part in it.
        if let Some(history) = self.schedule.as_ref().and_then(|_| self.history(question, witness)) {
            return 2 * usize::from(history.is_assumed());
        }
        let doubt = |leaf: usize| match &self.call.meanings[leaf] {
            Meaning::Argument { transaction, at, .. } => {
                2 * usize::from(self.model.calls[*transaction].unknown.contains(at))
            }
            Meaning::Cell(slot, _) => usize::from(matches!(slot, Slot::Null(_)) && witness.contains(&(leaf, 1))),
            Meaning::Turn => 0,
        };
        self.reasons(question, witness).into_iter().map(doubt).max().unwrap_or(0)
    }
}
