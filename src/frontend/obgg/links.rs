//! Links that keep their order: a queue for each receiver and each sender.
//!
//! An ordered message waits in its mailbox like any other. The queues only say which one may be taken next.

use itertools::Itertools;

use super::Object;
use super::data::fill;
use super::graph::InitialGraph;
use super::schema::Schema;
use super::syntax::{Grammar, Statement, StatementKind};
use crate::ir::{Bound, BoundId, ComponentId, Expr, Failure, Op, State, Stmt, System, TypeId, VarId, Variable};
use crate::source::Span;

/// The links to the objects of one entity.
pub struct Links {
    /// One value for each object that may send on them, and for `init`.
    pub senders: TypeId,
    queues: Vec<Queues>,
    /// Which message is in a place of a queue: its index plus one, or zero for none.
    kinds: TypeId,
    is_ordered: Vec<bool>,
    capacity: i64,
    full: BoundId,
}

/// The queues from the objects of one entity, or from `init`. Each variable is indexed by receiver and sender.
struct Queues {
    sender: Option<usize>,
    /// The values of [`Links::senders`] are its slots plus this.
    offset: i64,
    count: i64,
    length: VarId,
    kinds: VarId,
    /// For each message, the cells of its arguments.
    arguments: Vec<Vec<VarId>>,
}

impl Queues {
    /// The variables that have a value for each place of a queue.
    fn contents(&self) -> impl Iterator<Item = VarId> {
        [self.kinds].into_iter().chain(self.arguments.iter().flatten().copied())
    }
}

/// The links of each entity, if it has an ordered message. `components` has each entity's own. A link holds
/// `capacity` messages, or all that `init` sends.
pub fn allocate(
    grammar: &Grammar,
    schema: &Schema,
    graph: &InitialGraph,
    capacity: i64,
    components: &[ComponentId],
    system: &mut System,
) -> Vec<Option<Links>> {
    let (slots, mut links) = (components.iter().map(|&it| system[it].keys[0]).collect_vec(), Vec::new());
    let full = system.add_bound(Bound {
        assumption: format!("at most {capacity} ordered messages are on their way from one object to another (LINK)"),
        reached: format!("more than {capacity} ordered messages are on their way from one object to another"),
        remedy: format!("if that is as designed, allow more with `--set LINK={}`", 2 * capacity),
    });
    for (index, entity) in schema.entities.iter().enumerate() {
        let is_ordered = entity.messages.values().map(|message| message.ordered).collect_vec();
        if !is_ordered.contains(&true) {
            links.push(None);
            continue;
        }
        let (receivers, owner) = (slots[index], components[index]);
        let initial = graph.messages.iter().filter(|pending| pending.entity == index && is_ordered[pending.message]);
        let initial = initial.into_group_map_by(|pending| pending.key[0]);
        let may_send = |&sender: &usize| {
            let mut sends = false;
            for rule in &grammar.entities[sender].rules {
                Statement::visit_all(&rule.body, &mut |statement| {
                    let StatementKind::Send(send) = &statement.kind else { return };
                    sends |= entity.messages.get(&send.message.text).is_some_and(|message| message.ordered);
                });
            }
            sends
        };
        let objects = (0..schema.entities.len()).filter(may_send).map(|at| (Some(at), slots[at], capacity));
        let mut groups = objects.collect_vec();
        if !initial.is_empty() || groups.is_empty() {
            let longest = initial.values().map(Vec::len).max().unwrap_or(1) as i64;
            groups.push((None, system.add_enum("origin", 1, vec!["init".into()]), longest));
        }
        let names = ["none".to_owned()].into_iter().chain(entity.messages.keys().cloned());
        let kinds = system.add_enum(format!("{} message", entity.name.text), 0, names.collect());
        let (mut queues, mut symbols) = (Vec::new(), Vec::new());
        for &(sender, slots, capacity) in &groups {
            let from = sender.map_or("init", |sender| &schema.entities[sender].name.text);
            let (places, lengths) = (system.integers(0, capacity - 1), system.integers(0, capacity));
            let mut variable = |part: &str, places: &[TypeId], ty: TypeId| {
                let (name, dims) =
                    (format!("{}.from {from} {part}", entity.name.text), [&[receivers, slots], places].concat());
                system.add_variable(Variable::new(name, dims, ty, entity.name.span).owned_by(owner))
            };
            let (length, kinds) = (variable("length", &[], lengths), variable("message", &[places], kinds));
            let arguments = entity.messages.values().map(|message| {
                let cells = message.cells(message.names()).into_iter().filter(|_| message.ordered);
                cells.map(|(cell, ty)| variable(&format!("{} {cell}", message.name.text), &[places], ty)).collect()
            });
            let arguments = arguments.collect();
            queues.push(Queues {
                sender,
                offset: symbols.len() as i64,
                count: system[slots].high,
                length,
                kinds,
                arguments,
            });
            symbols.extend(system[slots].symbols.iter().cloned());
        }
        for from_init in queues.iter().filter(|queues| queues.sender.is_none()) {
            for (&receiver, waiting) in &initial {
                set_initial(from_init.length, &[receiver, 1], waiting.len() as i64, system);
                for (pending, place) in waiting.iter().zip(0..) {
                    set_initial(from_init.kinds, &[receiver, 1, place], pending.message as i64 + 1, system);
                    for (&variable, &value) in from_init.arguments[pending.message].iter().zip(&pending.key[1..]) {
                        set_initial(variable, &[receiver, 1, place], value, system);
                    }
                }
            }
        }
        let senders = match groups[..] {
            [(_, slots, _)] => slots,
            _ => system.add_enum(format!("{} sender", entity.name.text), 1, symbols),
        };
        links.push(Some(Links { senders, queues, kinds, is_ordered, capacity, full }));
    }
    links
}

fn set_initial(variable: VarId, indices: &[i64], value: i64, system: &mut System) {
    let (low, position) = (system[system[variable].ty].low, system.position(&system[variable].dims, indices));
    let initial = &mut system[variable].initial;
    if let Some(position) = position {
        initial.resize(initial.len().max(position + 1), low);
        initial[position] = value;
    }
}

fn lowest(variable: VarId, system: &System) -> Expr {
    system.constant(system[variable].ty, system[system[variable].ty].low)
}

impl Links {
    pub fn carry(&self, message: usize) -> bool {
        self.is_ordered[message]
    }

    fn kind(&self, message: usize) -> Expr {
        Expr::Symbol(self.kinds, message as i64 + 1)
    }

    /// Each group of queues, with the condition that a value of `senders` is one of them, and its slot there.
    fn chosen(&self, link: &Expr) -> impl Iterator<Item = (&Queues, Expr, Expr)> {
        self.queues.iter().map(move |queues| {
            let ends = [(Op::Gt, queues.offset), (Op::Le, queues.offset + queues.count)];
            let tests = ends.into_iter().filter(|_| self.queues.len() > 1).map(|(op, end)| link.clone().with(op, end));
            (queues, Expr::all(tests), link.clone().with(Op::Sub, queues.offset))
        })
    }

    /// The object that a value of `senders` stands for; none for `init`.
    pub fn sender(&self, link: i64) -> Option<Object> {
        let queues = self.queues.iter().rfind(|queues| queues.offset < link)?;
        Some((queues.sender?, link - queues.offset))
    }

    /// Nothing for a message that is not ordered.
    pub fn append(&self, message: usize, key: &[Expr], (entity, sender): &(usize, Expr), origin: Span) -> Vec<Stmt> {
        let Some(queues) = self.queues.iter().find(|it| self.carry(message) && it.sender == Some(*entity)) else {
            return Vec::new();
        };
        let link = [key[0].clone(), sender.clone()];
        let length = Expr::read(queues.length, link.clone());
        let place = [&link[..], std::slice::from_ref(&length)].concat();
        let values = queues.arguments[message].iter().copied().zip(key[1..].iter().cloned());
        let mut block = vec![Stmt::check(origin, length.with(Op::Lt, self.capacity), Failure::Bound(self.full))];
        let cells = [(queues.kinds, self.kind(message))].into_iter().chain(values);
        block.extend(cells.map(|(variable, value)| Stmt::assign(origin, variable, place.clone(), value)));
        block.push(Stmt::add(origin, queues.length, link, 1));
        block
    }

    pub fn is_first(&self, message: usize, key: &[Expr], link: &Expr) -> Expr {
        Expr::any(self.chosen(link).map(|(queues, is_chosen, sender)| {
            let first = |variable: VarId| Expr::read(variable, [key[0].clone(), sender.clone(), Expr::Int(0)]);
            let arguments =
                queues.arguments[message].iter().zip(&key[1..]).map(|(&it, value)| first(it).equals(value.clone()));
            Expr::all([is_chosen, first(queues.kinds).equals(self.kind(message))].into_iter().chain(arguments))
        }))
    }

    /// Whether a pending message has no other before it, on some link.
    pub fn is_next(&self, message: usize, key: &[i64], state: &State, system: &System) -> bool {
        let is_first = |queues: &Queues, sender: i64| {
            let first = |variable: VarId| state.get(system, variable, &[key[0], sender, 0]);
            first(queues.kinds) == message as i64 + 1
                && queues.arguments[message].iter().map(|&it| first(it)).eq(key[1..].iter().copied())
        };
        !self.carry(message)
            || self.queues.iter().any(|queues| (1..=queues.count).any(|sender| is_first(queues, sender)))
    }

    /// The rest move up, and a free place has the lowest values, so that equal queues are equal states.
    pub fn remove_first(&self, receiver: &Expr, link: &Expr, origin: Span, system: &mut System) -> Vec<Stmt> {
        let mut whole = Vec::new();
        for (queues, is_chosen, sender) in self.chosen(link) {
            let at = |place: Expr| [receiver.clone(), sender.clone(), place];
            let last = system[system[queues.length].ty].high - 1;
            let mut block = vec![Stmt::add(origin, queues.length, [receiver.clone(), sender.clone()], -1)];
            if last > 0 {
                let places = system.integers(0, last - 1);
                let place = system.add_local("place", places);
                let next = |variable: VarId| Expr::read(variable, at(Expr::Local(place).with(Op::Add, 1)));
                let moves = queues.contents().map(|it| Stmt::assign(origin, it, at(Expr::Local(place)), next(it)));
                block.push(Stmt::each(origin, place, moves.collect()));
            }
            block.extend(queues.contents().map(|it| Stmt::assign(origin, it, at(Expr::Int(last)), lowest(it, system))));
            whole.extend(Stmt::if_any(origin, is_chosen, block));
        }
        whole
    }

    /// Empties every link to an object.
    pub fn clear(&self, receiver: &Expr, origin: Span, system: &mut System) -> Vec<Stmt> {
        let variables = self.queues.iter().flat_map(|queues| queues.contents().chain([queues.length]));
        variables.map(|it| fill(it, receiver, lowest(it, system), origin, system)).collect()
    }
}
