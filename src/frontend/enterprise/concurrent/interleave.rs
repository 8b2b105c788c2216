//! From a system with one action for each call to one in which clients run those calls statement by statement.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::client::{Call, Client, IDLE, Writer};
use super::footprint::Footprint;
use super::script::{Item, Script, guarded};
use super::serial::{self, Orders};
use super::server::Database;
use super::session::Session;
use super::storage::Storage;
use crate::frontend::enterprise::draft::{Act, Concern, Draft, Slot, Transaction};
use crate::frontend::enterprise::isolation::{Concurrency, Ending, Level, Operation};
use crate::frontend::enterprise::model::Model;
use crate::frontend::enterprise::sql::Timing;
use crate::ir::{
    Action, ActionId, Bound, BoundId, Expr, FlagId, Goal, NoteId, Op, Property, Stmt, StmtKind, System, VarId,
};

const NO_RACE: &str = "no_race";
pub const NO_DEADLOCK: &str = "no_lock_deadlock";

/// Why no deadlock in the model is no proof.
pub const APPROXIMATE: &str = "no deadlock was found, but the locks of a range or a scan depend on MySQL's plan; \
                               `tracelift inspect` shows the statements, and an index for `=` makes them exact";

pub fn has_approximate_locks(system: &System) -> bool {
    system.properties.iter().any(|it| it.caveat.as_deref() == Some(APPROXIMATE))
}

/// The standard properties, with what they mean.
pub const STANDARD: [(&str, &str); 2] = [
    (NO_RACE, "calls that run at once leave the tables as some order of them does"),
    (NO_DEADLOCK, "calls never wait for each other's locks"),
];

/// Who calls what.
pub enum Calls {
    /// For each client, its transaction.
    Named(Vec<usize>),
    /// Any sequence of the transactions that are steps, as this tells, and then any that can conflict at once.
    AfterAnySequence(Vec<bool>),
}

/// What an action stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// A whole call, before the clients begin.
    Alone,
    Start {
        client: usize,
        transaction: usize,
    },
    Statement {
        client: usize,
    },
    /// One of the steps of the serial orders.
    Serial(usize),
}

/// What it takes to read a run.
pub struct Schedule {
    pub concurrency: Concurrency,
    pub activities: Vec<Activity>,
    /// The clients of the system that the engines get.
    pub checked: Vec<Client>,
    /// Those of the narrated system, like all that follows.
    pub clients: Vec<Client>,
    pub orders: Option<Orders>,
    /// For each note of a client, its connection and the level of its transaction.
    pub contexts: FxHashMap<NoteId, (usize, Option<Level>)>,
    /// For each transaction, the domain of its result.
    pub result_groups: Vec<Option<usize>>,
}

impl Schedule {
    /// For each client of the system that the engines get: its counter, and where it is within a statement.
    pub fn control(&self) -> Vec<[VarId; 4]> {
        self.checked.iter().map(|it| [it.counter, it.is_blocked, it.piece, it.ending]).collect()
    }

    /// The client that an action moves, if any.
    pub fn client_of(&self, action: ActionId) -> Option<usize> {
        match self.activities[action.index()] {
            Activity::Start { client, .. } | Activity::Statement { client } => Some(client),
            _ => None,
        }
    }

    /// The transaction whose inputs are the parameters of an action.
    pub fn transaction_of(&self, action: ActionId) -> Option<usize> {
        if let Activity::Start { transaction, .. } = self.activities[action.index()] { Some(transaction) } else { None }
    }
}

/// Rewrites a system and its narrated twin. The actions that they had keep their numbers.
pub fn interleave(
    system: &mut System,
    model: &mut Model,
    draft: &Draft,
    concurrency: &Concurrency,
    calls: &Calls,
) -> Schedule {
    let mut narrated = std::mem::replace(&mut model.narrated, System::new("", system.origin));
    let rewrite =
        |system: &mut System, narrates| Rewriter { model, draft, concurrency, calls, narrates }.rewrite(system);
    let schedule = Schedule { checked: rewrite(system, false).clients, ..rewrite(&mut narrated, true) };
    model.narrated = narrated;
    schedule
}

struct Rewriter<'m> {
    model: &'m Model,
    draft: &'m Draft,
    concurrency: &'m Concurrency,
    calls: &'m Calls,
    narrates: bool,
}

impl Rewriter<'_> {
    /// A write that the database refuses because of another call is no violation.
    fn counts(&self, flag: FlagId) -> bool {
        let is_refusal = |it: &Concern| matches!(it, Concern::Rule(rule) if self.model.layout.schema.rules[*rule].timing != Timing::Stated);
        !self.concurrency.overlap || !self.model.flags.iter().any(|it| *it.1 == flag && is_refusal(it.0))
    }

    fn choices(&self, footprints: &[Footprint]) -> Vec<Vec<usize>> {
        match self.calls {
            Calls::Named(transactions) => transactions.iter().map(|&it| vec![it]).collect(),
            Calls::AfterAnySequence(_) => {
                vec![footprints.iter().positions(Footprint::is_active).collect(); self.concurrency.clients]
            }
        }
    }

    fn rewrite(&self, system: &mut System) -> Schedule {
        let (model, whole) = (self.model, system.actions.clone());
        let footprints = self.draft.transactions.iter().map(|it| Footprint::of(self.draft, it)).collect_vec();
        let choices = self.choices(&footprints);
        let is_kept = |it: &Stmt| !matches!(it.kind, StmtKind::Flag(flag) if !self.counts(flag));
        let scripts = whole.iter().map(|action| Script::of(action, model, &is_kept)).collect_vec();
        let of_client = |client: usize| choices[client].iter().map(|&it| (it, &scripts[it])).collect_vec();
        let database = self.database(system, &(0..choices.len()).map(of_client).collect_vec());
        let clients = (0..choices.len())
            .map(|at| Client::new(system, &database.storage, (at, choices.len()), &of_client(at)))
            .collect_vec();
        let clocks = self.draft.clock_columns();
        let is_compared = |slot| !matches!(slot, Slot::Value(id) | Slot::Null(id) if clocks.contains(&id));
        let orders = self.concurrency.overlap.then(|| Orders::new(system, &database, &is_compared));
        let mut calls = Vec::new();
        for (client, transactions) in choices.iter().enumerate() {
            let mut start = IDLE + 1;
            for &at in transactions {
                calls.push((
                    client,
                    Call::new(system, &database.storage, client, start, (at, &whole[at], &scripts[at])),
                ));
                start += scripts[at].segments.len() as i64 - 1;
            }
        }
        let ([race, deadlock], uncertain) = self.declare(system);
        for (at, action) in system.actions.iter_mut().enumerate() {
            let (is_made, is_step) =
                if let Calls::AfterAnySequence(steps) = self.calls { (true, steps[at]) } else { (false, true) };
            action.effect = serial::as_one_step(action, model);
            action.effect.extend((!is_step).then(|| Stmt::abort(action.origin)));
            action.guard = Expr::all([Expr::Bool(is_made), clients[0].is_at(IDLE), action.guard.clone()]);
        }
        system.fairness.clear();
        let mut activities = vec![Activity::Alone; whole.len()];
        // Such statements go first, as their order among the others makes no difference. A story only follows a run.
        let mut is_independent = vec![Expr::FALSE; clients.len()];
        for (client, call) in calls.iter().filter(|_| !self.narrates && self.concurrency.overlap) {
            let (client, clients) = (*client, &clients[..]);
            let writer =
                Writer { system, database: &database, clients, client, call, deadlock, uncertain, narrates: false };
            let cases =
                writer.independent().into_iter().map(|(counter, when)| clients[client].is_at(counter).and(when));
            is_independent[client] = is_independent[client].clone().or(Expr::any(cases));
        }
        for (client, condition) in is_independent.iter_mut().enumerate().filter(|it| *it.1 != Expr::FALSE) {
            *condition = Expr::call(
                system.define(format!("client{}_is_independent", client + 1), Vec::new(), condition.clone()),
                [],
            );
        }
        for (client, call) in &calls {
            let writer = Writer {
                system,
                database: &database,
                clients: &clients,
                client: *client,
                call,
                deadlock,
                uncertain,
                narrates: self.narrates,
            };
            let statements =
                (1..call.script.segments.len()).map(|segment| self.statement(&writer, segment, &is_independent));
            let actions = [self.start(&writer, &footprints)].into_iter().chain(statements).collect_vec();
            activities.push(Activity::Start { client: *client, transaction: call.transaction });
            activities.extend(vec![Activity::Statement { client: *client }; actions.len() - 1]);
            system.actions.extend(actions);
        }
        let have_returned =
            Expr::all(clients.iter().map(|it| Expr::variable(it.ending).with(Op::Eq, Ending::Committed as i64)));
        let has_written = Expr::any(clients.iter().map(|it| Expr::variable(it.has_written)));
        for (orders, (at, order)) in
            orders.iter().flat_map(|it| it.steps.iter().enumerate().map(move |step| (it, step)))
        {
            for (client, call) in calls.iter().filter(|it| order.last() == Some(&it.0)) {
                let (origin, is_open) = (call.action.origin, !Expr::variable(orders.is_matched));
                let mut effect = orders.effect(system, (&database, model), &clients, at, call);
                effect.extend(guarded(
                    &Expr::Bool(at + 1 == orders.steps.len()).and(is_open),
                    vec![Stmt::flag(origin, race)],
                ));
                let is_called = Expr::variable(clients[*client].call).with(Op::Eq, call.transaction as i64 + 1);
                let guard = Expr::all([
                    have_returned.clone(),
                    has_written.clone(),
                    Expr::variable(orders.counter).with(Op::Eq, at as i64),
                    is_called,
                ]);
                system.add_action(Action::new(
                    format!("serial{}_{}", at + 1, call.action.name),
                    origin,
                    Vec::new(),
                    guard,
                    effect,
                ));
                activities.push(Activity::Serial(at));
            }
        }
        system.ends_properly = Expr::all(clients.iter().map(|it| it.is_at(it.done)));
        let context = |it: &Item| {
            if let StmtKind::Note(note, _) = it.statement.kind { Some((note, (it.connection, it.level))) } else { None }
        };
        let contexts = scripts.iter().flat_map(Script::items).filter_map(context).collect();
        let result_groups = self.draft.transactions.iter().map(|it| self.result_group(it)).collect();
        Schedule {
            concurrency: self.concurrency.clone(),
            activities,
            checked: Vec::new(),
            clients,
            orders,
            contexts,
            result_groups,
        }
    }

    fn result_group(&self, transaction: &Transaction) -> Option<usize> {
        transaction.steps.iter().find_map(|step| match &step.act {
            Act::Operate(Operation::Return, operands) if let Expr::Local(result) = &operands[1].1 => {
                self.model.layout.domains.of_temp.get(result).copied()
            }
            _ => None,
        })
    }

    fn database(&self, system: &mut System, scripts: &[Vec<(usize, &Script)>]) -> Database<'_> {
        let (layout, server) = (&self.model.layout, self.concurrency.server);
        let slots: FxHashMap<_, _> = layout.variables.iter().map(|it| (*it.1, *it.0)).collect();
        let all = scripts.iter().flatten().flat_map(|it| it.1.items());
        let assigned =
            all.filter_map(
                |it| if let StmtKind::Assign(variable, ..) = it.statement.kind { Some(variable) } else { None },
            );
        let written = assigned.filter(|it| slots.contains_key(it)).sorted().dedup().collect();
        let (storage, mut sessions) = (Storage { layout, slots, written, origin: system.origin }, Vec::new());
        let operations = || scripts.iter().flatten().flat_map(|it| it.1.items()).filter_map(|it| it.operation);
        let searched = operations().filter_map(|it| match *it {
            Operation::LockEntry(table, column, _) => Some((table, column)),
            _ => None,
        });
        let is_changed =
            |&(table, column): &(usize, usize)| operations().contains(&Operation::ChangeEntry(table, column));
        let contested = searched.unique().filter(is_changed).collect_vec();
        for (client, own) in scripts.iter().enumerate() {
            let items = own.iter().flat_map(|it| it.1.items()).collect_vec();
            for connection in items.iter().map(|it| it.connection).sorted().dedup() {
                let items = items.iter().copied().filter(|it| it.connection == connection).collect_vec();
                sessions.push(Session::new(system, &storage, server, (client, connection), &items, &contested));
            }
        }
        let first = storage.copies(system, "first", storage.written.clone());
        Database { server, storage, sessions, first, clients: scripts.len() }
    }

    fn declare(&self, system: &mut System) -> ([FlagId; 2], BoundId) {
        if let Calls::Named(_) = self.calls {
            system.properties.retain(|it| matches!(it.goal, Goal::NeverFlagged(flag) if self.counts(flag)));
        }
        let flags = STANDARD.map(|(name, text)| {
            let flag = system.add_flag(name);
            let mut property = Property::new(name, text, system.origin, Goal::NeverFlagged(flag));
            property.caveat = (name == NO_DEADLOCK && self.draft.has_approximate_locks).then(|| APPROXIMATE.into());

            system.properties.extend(self.concurrency.overlap.then_some(property));
            flag
        });
        let uncertain = Bound {
            assumption: "a call that the database cancels ends there".into(),
            reached: "the database cancels a call that catches the exception and has another transaction".into(),
            remedy: "check the method that is tried again by itself, with `--entry`".into(),
        };
        (flags, system.add_bound(uncertain))
    }

    /// Clients begin in their order. They are alike, so a later one makes no call that comes earlier in the list.
    fn start(&self, writer: &Writer, footprints: &[Footprint]) -> Action {
        let Writer { system, database, clients, client, call, .. } = *writer;
        let (storage, own, whole) = (&database.storage, &clients[client], call.action);
        let mut guard = own.is_at(IDLE).and(whole.guard.clone());
        if let Some(earlier) = clients[..client].last() {
            let fits = |other: usize| match self.calls {
                Calls::Named(_) => true,
                _ => {
                    other <= call.transaction
                        && (clients.len() > 2 || footprints[other].conflicts_with(&footprints[call.transaction]))
                }
            };
            let calls = (0..footprints.len())
                .filter(|&it| fits(it))
                .map(|it| Expr::variable(earlier.call).with(Op::Eq, it as i64 + 1));
            guard = guard.and(Expr::any(calls));
        }
        let mut effect =
            storage.copy_all(system, database.first.iter().filter(|_| client == 0).map(|it| (*it.1, *it.0)));
        effect.extend(whole.params.iter().map(|param| storage.set(call.registers[param], &[], Expr::Local(*param))));
        effect.push(storage.set(own.call, &[], Expr::Int(call.transaction as i64 + 1)));
        effect.extend(writer.effect(0));
        Action::new(format!("client{}_{}", client + 1, whole.name), whole.origin, whole.params.clone(), guard, effect)
    }

    fn statement(&self, writer: &Writer, segment: usize, is_independent: &[Expr]) -> Action {
        let Writer { clients, client, call, .. } = *writer;
        let mut guard = writer.guard(segment).and(Expr::all(clients.last().map(|last| !last.is_at(IDLE))));
        let (earlier, later) =
            (Expr::any(is_independent[..client].to_vec()), Expr::any(is_independent[client + 1..].to_vec()));
        guard = guard.and(
            Expr::variable(clients[client].is_blocked).or((!earlier).and(is_independent[client].clone().or(!later))),
        );
        if !self.concurrency.overlap {
            let others = clients.iter().enumerate().filter(|it| it.0 != client);
            guard = guard.and(Expr::all(others.map(|(_, other)| other.is_at(IDLE + 1).or(other.is_at(other.done)))));
        }
        let origin = call.script.segments[segment][0].first().map_or(call.action.origin, |it| it.statement.origin);
        Action::new(
            format!("client{}_{}_{segment}", client + 1, call.action.name),
            origin,
            Vec::new(),
            guard,
            writer.effect(segment),
        )
    }
}
