//! The steps of a saved trace as moves of today's model, which may have gained steps and lost arguments since.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::ir::{ActionId, Interpreter, Move, Outcome, State, System};
use crate::lift::EarlierSteps;
use crate::trace_file::Step;

/// Where several actions have one name, or a value was not saved, this many interpretations are followed at once.
const MOST_CANDIDATES: usize = 128;
/// The most states that are reached by steps which a trace lacks, between two that it has.
const MOST_UNSAVED: usize = 2_000;

pub struct Candidate {
    pub moves: Vec<Move>,
    /// For each saved step, where its moves begin.
    pub starts: Vec<usize>,
}

/// For each state, the position of the one before it in the previous layer, and the moves from there.
type Layer = IndexMap<State, (usize, Vec<Move>)>;

pub fn arguments(system: &System, step: &Move) -> Vec<String> {
    let params = system[step.action].params.iter();
    params.zip(&step.args).map(|(&param, &value)| system.show_value(system[param].ty, value)).collect()
}

/// The moves that a step may mean, the likeliest first.
fn meanings(system: &System, namesakes: &[ActionId], earlier: &EarlierSteps, step: &Step) -> Vec<Move> {
    let own = namesakes.iter().enumerate().sorted_by_key(|it| it.0 != step.variant).map(|it| *it.1);
    let moves = |action| Interpreter(system).moves_of(action).collect_vec();
    // An action may have gained parameters at its end since the trace was saved.
    let fitting = own.flat_map(moves).filter(|call| arguments(system, call).starts_with(&step.arguments));
    let renamed = earlier.renamed.iter().filter(|it| it.0 == step.action).flat_map(|it| moves(it.1));
    fitting.chain(renamed).unique().collect()
}

/// The states of a layer, and those that unsaved steps lead to from any that `is_enough` does not accept.
fn extended(
    system: &System,
    unsaved: &[Move],
    from: &Layer,
    is_enough: &mut dyn FnMut(&State, usize, &[Move]) -> bool,
) -> Layer {
    let (mut found, mut next): (Layer, _) =
        (from.keys().enumerate().map(|(at, state)| (state.clone(), (at, Vec::new()))).collect(), 0);
    while let Some((state, (origin, path))) = found.get_index(next).map(|(state, way)| (state.clone(), way.clone())) {
        next += 1;
        if is_enough(&state, origin, &path) || found.len() > MOST_UNSAVED {
            continue;
        }
        for call in unsaved {
            if let Some(attempt) =
                Interpreter(system).attempt(&state, call).ok().filter(|it| it.outcome == Outcome::Done)
            {
                found.entry(attempt.state).or_insert_with(|| (origin, path.iter().chain([call]).cloned().collect()));
            }
        }
    }
    found
}

/// How many of the steps can be taken, and the ways to take them, the likeliest first.
pub fn candidates(system: &System, earlier: &EarlierSteps, steps: &[Step]) -> (usize, Vec<Candidate>) {
    let (interpreter, namesakes) =
        (Interpreter(system), system.action_ids().into_group_map_by(|&action| system[action].name.as_str()));
    let unsaved = earlier.unsaved.iter().flat_map(|&action| interpreter.moves_of(action)).collect_vec();
    let mut layers = vec![Layer::from([(system.initial_state(), (0, Vec::new()))])];
    for (at, step) in steps.iter().enumerate() {
        let calls = meanings(system, namesakes.get(step.action.as_str()).map_or(&[], Vec::as_slice), earlier, step);
        let may_end =
            |outcome: &Outcome| *outcome == Outcome::Done || (at + 1 == steps.len() && *outcome != Outcome::Refused);
        let mut next = Layer::new();
        extended(system, &unsaved, &layers[at], &mut |state, origin, path| {
            let attempts = calls.iter().filter_map(|call| Some((call, interpreter.attempt(state, call).ok()?)));
            let attempts = attempts.filter(|it| may_end(&it.1.outcome)).collect_vec();
            let is_possible = !attempts.is_empty();
            for (call, attempt) in attempts {
                if next.len() < MOST_CANDIDATES {
                    next.entry(attempt.state).or_insert_with(|| (origin, path.iter().chain([call]).cloned().collect()));
                }
            }
            is_possible || next.len() >= MOST_CANDIDATES
        });
        if next.is_empty() {
            break;
        }
        layers.push(next);
    }
    let taken = layers.len() - 1;
    layers.push(extended(system, &unsaved, &layers[taken], &mut |_, _, _| taken < steps.len()));
    let candidate = |last: usize| {
        let backwards = layers[1..]
            .iter()
            .rev()
            .scan(last, |at, layer| Some(&layer[std::mem::replace(at, layer[*at].0)].1))
            .collect_vec();
        let starts =
            backwards.iter().rev().scan(0, |start, moves| Some(std::mem::replace(start, *start + moves.len())));
        Candidate { starts: starts.collect(), moves: backwards.iter().rev().copied().flatten().cloned().collect() }
    };
    (taken, (0..layers[taken + 1].len().min(4 * MOST_CANDIDATES)).map(candidate).collect())
}
