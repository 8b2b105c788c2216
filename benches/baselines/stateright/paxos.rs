//! `fixtures/obgg/paxos.obgg` for Stateright, with the same states. Arguments: acceptors, proposers, threads.

use stateright::{Checker, Model, Property};

const MOST: usize = 4;

/// The first field is the receiver, unless that is the learner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Message {
    Prepare { acceptor: u8, ballot: u8 },
    Promise { proposer: u8, voted: u8, vote: u8 },
    Accept { acceptor: u8, ballot: u8, value: u8 },
    Accepted { ballot: u8, value: u8 },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
struct Acceptor {
    promised: u8,
    voted: u8,
    vote: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
struct Proposer {
    started: bool,
    promises: u8,
    highest: u8,
    value: u8,
}

/// Proposers and votes are indexed by ballot, from 1.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
struct State {
    acceptors: [Acceptor; MOST],
    proposers: [Proposer; MOST],
    votes: [u8; MOST],
    chosen: u8,
    /// Sorted.
    network: Vec<Message>,
}

#[derive(Clone, Debug, PartialEq)]
enum Action {
    Begin(u8),
    Deliver(usize),
}

struct Paxos {
    acceptors: u8,
    proposers: u8,
}

impl Paxos {
    fn is_quorum(&self, votes: u8) -> bool {
        2 * votes > self.acceptors
    }

    fn deliver(&self, state: &mut State, message: Message) {
        match message {
            Message::Prepare { acceptor, ballot } => {
                let own = &mut state.acceptors[usize::from(acceptor)];
                if ballot > own.promised {
                    own.promised = ballot;
                    state.network.push(Message::Promise { proposer: ballot, voted: own.voted, vote: own.vote });
                }
            }
            Message::Promise { proposer: ballot, voted, vote } => {
                let own = &mut state.proposers[usize::from(ballot)];
                if self.is_quorum(own.promises) {
                    return;
                }
                own.promises += 1;
                if voted > own.highest {
                    (own.highest, own.value) = (voted, vote);
                }
                if self.is_quorum(own.promises) {
                    let value = if own.highest == 0 { ballot } else { own.value };
                    state.network.extend((0..self.acceptors).map(|acceptor| Message::Accept { acceptor, ballot, value }));
                }
            }
            Message::Accept { acceptor, ballot, value } => {
                let own = &mut state.acceptors[usize::from(acceptor)];
                if ballot >= own.promised {
                    *own = Acceptor { promised: ballot, voted: ballot, vote: value };
                    state.network.push(Message::Accepted { ballot, value });
                }
            }
            Message::Accepted { ballot, value } => {
                state.votes[usize::from(ballot)] += 1;
                state.chosen |= u8::from(self.is_quorum(state.votes[usize::from(ballot)])) << value;
            }
        }
    }
}

impl Model for Paxos {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let network = &state.network;
        actions.extend((1..=self.proposers).filter(|&it| !state.proposers[usize::from(it)].started).map(Action::Begin));
        actions.extend((0..network.len()).filter(|&at| at == 0 || network[at] != network[at - 1]).map(Action::Deliver));
    }

    fn next_state(&self, before: &State, action: Action) -> Option<State> {
        let mut state = before.clone();
        match action {
            Action::Begin(ballot) => {
                state.proposers[usize::from(ballot)].started = true;
                state.network.extend((0..self.acceptors).map(|acceptor| Message::Prepare { acceptor, ballot }));
            }
            Action::Deliver(at) => {
                let message = state.network.remove(at);
                self.deliver(&mut state, message);
            }
        }
        state.network.sort_unstable();
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("agreement", |_, state: &State| state.chosen.count_ones() <= 1)]
    }
}

fn main() {
    let number = |at: usize| -> u8 { std::env::args().nth(at).and_then(|word| word.parse().ok()).expect("three numbers") };
    let checker = Paxos { acceptors: number(1), proposers: number(2) }.checker().threads(number(3).into());
    let checked = checker.spawn_dfs().join();
    checked.assert_properties();
    println!("{} states, and agreement holds", checked.unique_state_count());
}
