//! The variables that hold objects and their messages, and the statements that move a message.

use itertools::Itertools;

use super::data::Axis;
use super::graph::InitialGraph;
use super::links::Links;
use super::schema::{Entity, Schema};
use super::syntax::Grammar;
use crate::ir::{
    BOOL, Bound, BoundId, Component, ComponentId, Expr, LocalId, Multiset, NoteId, Op, Pool, Quantifier, Stmt, System,
    TypeId, VarId, Variable,
};
use crate::limits;
use crate::property::Sort;
use crate::source::{Diagnostic, Fallible, Span};

pub struct Storage {
    pub entities: Vec<Objects>,
    /// The send at which `init` itself has passed the buffer's size.
    pub overflows_at_start: Option<(Span, BoundId)>,
}

/// The objects of one entity.
pub struct Objects {
    pub component: ComponentId,
    pub slots: TypeId,
    /// How many there are at the start.
    pub initial: i64,
    /// How many there may ever be.
    pub most: i64,
    pub attributes: Vec<VarId>,
    pub mailboxes: Vec<Mailbox>,
    /// How many messages wait at each object. It follows from the mailboxes, and spares each send a long sum.
    /// There is none if no buffer can fill.
    pub inbox: Option<VarId>,
    pub pool: Option<Pool>,
    pub crashed: Option<VarId>,
    /// If some of its messages are ordered.
    pub links: Option<Links>,
}

/// The messages of one kind. A key is the receiver, then the arguments.
pub struct Mailbox {
    pub pending: Multiset,
    /// Those of the pending messages that came from a duplication, and so are not duplicated again.
    pub copies: Option<Multiset>,
    pub sent: NoteId,
}

/// What a step does before the statements of its rule.
pub struct Receipt {
    pub params: Vec<LocalId>,
    /// The receiver, then the cells of the arguments.
    pub key: Vec<Expr>,
    pub guard: Expr,
    pub effect: Vec<Stmt>,
}

impl Storage {
    pub fn allocate(
        grammar: &Grammar,
        schema: &Schema,
        graph: &InitialGraph,
        buffer_size: i64,
        system: &mut System,
    ) -> Fallible<Self> {
        let can_fill = grammar.multiplies_messages() || graph.messages.len() as i64 > buffer_size;
        let buffer = can_fill.then(|| {
            system.add_bound(Bound {
                assumption: format!("at most {buffer_size} messages wait at one object (BUFFER)"),
                reached: format!("more than {buffer_size} messages wait at one object"),
                remedy: format!("if that is as designed, allow more with `--set BUFFER={}`", 2 * buffer_size),
            })
        });
        let mut storage = Self { entities: Vec::new(), overflows_at_start: None };
        let (mut cells, mut all_slots) = (0usize, Vec::new());
        for (index, entity) in schema.entities.iter().enumerate() {
            let each = entity.attributes.values().map(|field| field.shape.size()).sum::<usize>();
            cells = cells.saturating_add((each + 1).saturating_mul(entity.most as usize));
            if cells > limits::CELLS {
                let message = format!("the objects would hold more than {} values", limits::CELLS);
                return Err(Diagnostic::error("too-large", message).at(entity.name.span).help("use fewer objects"));
            }
            all_slots.push(name_slots(entity, &graph.object_names(index, schema), system));
        }
        for (index, (entity, &slots)) in schema.entities.iter().zip(&all_slots).enumerate() {
            let mut waiting = vec![0; system[slots].size()];
            for pending in graph.messages.iter().filter(|pending| pending.entity == index) {
                waiting[pending.key[0] as usize - 1] += 1;
                if waiting[pending.key[0] as usize - 1] > buffer_size {
                    storage.overflows_at_start = storage.overflows_at_start.or(Some(pending.origin).zip(buffer));
                }
            }
            let room = waiting.iter().copied().fold(buffer_size, i64::max);
            let component = system.add_component(Component::new(&entity.name.text, entity.name.span, vec![slots]));
            let builder = Builder { schema, entity, index, graph, component, all_slots: &all_slots, slots, room };
            storage.entities.push(builder.objects(waiting, buffer, system));
        }
        Ok(storage)
    }

    /// The type of a local that runs over an axis.
    pub fn type_of(&self, axis: Axis, schema: &Schema, system: &mut System) -> TypeId {
        index_type(axis, schema, &|entity| self.entities[entity].slots, system)
    }

    pub fn nothing_pending(&self, system: &mut System) -> Expr {
        Expr::all(self.entities.iter().map(|objects| {
            let object = system.add_local("object", objects.slots);
            match objects.inbox {
                Some(inbox) => Expr::quantified(
                    Quantifier::Forall,
                    object,
                    Expr::read(inbox, [Expr::Local(object)]).with(Op::Eq, 0),
                ),
                None => Expr::all(objects.mailboxes.iter().map(|mailbox| mailbox.pending.is_empty(system))),
            }
        }))
    }
}

fn index_type(axis: Axis, schema: &Schema, slots: &dyn Fn(usize) -> TypeId, system: &mut System) -> TypeId {
    match (axis.sort, schema.entity_of(axis.sort)) {
        (_, Some(entity)) if axis.range.low > 0 => slots(entity),
        (Sort::Named(ty), _) => ty,
        (Sort::Bool, _) => BOOL,
        _ => system.integers(axis.range.low, axis.range.high.max(axis.range.low)),
    }
}

fn name_slots(entity: &Entity, given: &[Option<&str>], system: &mut System) -> TypeId {
    let name = |slot: i64| match given.get(slot as usize - 1) {
        Some(Some(name)) => (*name).to_owned(),
        _ => format!("{}#{slot}", entity.name.text),
    };
    let names = (1..=entity.axis().range.high).map(name).collect_vec();
    system[entity.reference].high = names.len() as i64;
    system[entity.reference].symbols = ["null".to_owned()].into_iter().chain(names.iter().cloned()).collect();
    system.add_enum(format!("{} object", entity.name.text), 1, names)
}

struct Builder<'a> {
    schema: &'a Schema,
    /// Those of each entity.
    all_slots: &'a [TypeId],
    entity: &'a Entity,
    index: usize,
    graph: &'a InitialGraph,
    component: ComponentId,
    slots: TypeId,
    /// How many messages may wait at one object.
    room: i64,
}

impl Builder<'_> {
    fn qualified(&self, member: &str) -> String {
        format!("{}.{member}", self.entity.name.text)
    }

    fn variable(&self, member: &str, dimensions: &[TypeId], ty: TypeId, origin: Span) -> Variable {
        Variable::new(self.qualified(member), [&[self.slots], dimensions].concat(), ty, origin).owned_by(self.component)
    }

    fn objects(&self, waiting: Vec<i64>, buffer: Option<BoundId>, system: &mut System) -> Objects {
        let (entity, most, initial) = (self.entity, self.entity.most, self.graph.objects[self.index].len());
        let attributes = (0..entity.attributes.len()).map(|attribute| self.attribute(attribute, system)).collect();
        let pool = entity.is_created_by_rules.then(|| self.pool(most, initial, system));
        let crashed = entity.may_crash.map(|origin| system.add_variable(self.variable("crashed", &[], BOOL, origin)));
        let count = system.integers(0, self.room);
        let inbox = self.variable("inbox", &[], count, entity.name.span).initially(waiting).counting(buffer);
        let inbox = buffer.map(|_| system.add_variable(inbox));
        let mailboxes = (0..entity.messages.len()).map(|message| self.mailbox(message, system)).collect_vec();
        let (component, slots) = (self.component, self.slots);
        system[component].messages = mailboxes.iter().map(|mailbox| mailbox.pending.counts).collect();
        system[component].inbox = inbox;
        Objects {
            component,
            slots,
            initial: initial as i64,
            most,
            attributes,
            inbox,
            mailboxes,
            pool,
            crashed,
            links: None,
        }
    }

    /// A slot is never used twice, so one that is free already holds what a new object starts with.
    fn attribute(&self, attribute: usize, system: &mut System) -> VarId {
        let field = &self.entity.attributes[attribute];
        let mut values =
            self.graph.objects[self.index].iter().flat_map(|object| object[attribute].clone()).collect_vec();
        values.extend(field.initial.repeat(system[self.slots].size() - self.graph.objects[self.index].len()));
        let index = |&axis: &Axis| index_type(axis, self.schema, &|entity| self.all_slots[entity], system);
        let dimensions = field.shape.axes.iter().map(index).collect_vec();
        system.add_variable(
            self.variable(&field.name.text, &dimensions, field.shape.ty, field.name.span).initially(values),
        )
    }

    fn pool(&self, most: i64, initial: usize, system: &mut System) -> Pool {
        let name = &self.entity.name;
        let written = self.entity.limit.as_ref().map_or("", |limit| &limit.1);
        let exhausted = system.add_bound(Bound {
            assumption: format!("at most {most} objects of `{}` are ever created", name.text),
            reached: format!("more than {most} objects of `{}` are created", name.text),
            remedy: format!("if that is as designed, raise `limit {written}`"),
        });
        Pool::new(system, self.component, initial, exhausted)
    }

    fn mailbox(&self, index: usize, system: &mut System) -> Mailbox {
        let message = &self.entity.messages[index];
        let fields = [("to".to_owned(), self.slots)].into_iter().chain(message.cells(message.names())).collect_vec();
        let waiting =
            self.graph.messages.iter().filter(|pending| (pending.entity, pending.message) == (self.index, index));
        let mut multiset = |name: &str, initial| {
            let set =
                Multiset::new(system, &self.qualified(name), &fields, (self.room, None), initial, message.name.span);
            system[set.counts].owner = Some(self.component);
            set
        };
        Mailbox {
            pending: multiset(&message.name.text, waiting.map(|pending| pending.key.clone()).collect()),
            copies: message.duplicating.then(|| multiset(&format!("{} copies", message.name.text), Vec::new())),
            sent: system.add_note(format!("send {}", message.name.text)),
        }
    }
}

impl Objects {
    pub fn is_live(&self, object: Expr) -> Expr {
        match (self.pool, object.as_constant()) {
            (Some(pool), slot) if slot.is_none_or(|slot| slot > self.initial) => pool.is_live(object),
            _ => Expr::Bool(self.initial > 0),
        }
    }

    /// What is sent to an object that has crashed is discarded.
    pub fn send(&self, message: usize, key: &[Expr], sender: &(usize, Expr), origin: Span) -> Vec<Stmt> {
        let mut block = vec![Stmt::note(origin, self.mailboxes[message].sent, key.to_vec())];
        let mut arrival = self.arrive(message, key, origin);
        arrival.extend(self.links.iter().flat_map(|links| links.append(message, key, sender, origin)));
        match self.crashed {
            Some(crashed) => block.push(Stmt::when(origin, !Expr::read(crashed, [key[0].clone()]), arrival)),
            None => block.extend(arrival),
        }
        block
    }

    pub fn arrive(&self, message: usize, key: &[Expr], origin: Span) -> Vec<Stmt> {
        self.count(key, 1, origin).into_iter().chain([self.mailboxes[message].pending.add(origin, key, 1)]).collect()
    }

    fn count(&self, key: &[Expr], change: i64, origin: Span) -> Option<Stmt> {
        self.inbox.map(|inbox| Stmt::add(origin, inbox, [key[0].clone()], change))
    }

    /// How many messages wait at an object.
    pub fn waiting(&self, object: Expr, system: &mut System) -> Expr {
        match self.inbox {
            Some(inbox) => Expr::read(inbox, [object]),
            None => self.mailboxes.iter().fold(Expr::Int(0), |sum, mailbox| {
                Expr::binary(Op::Add, sum, mailbox.pending.total(system, &[Some(object.clone())]))
            }),
        }
    }

    /// The start of an action that takes a message, with a parameter for each of `fields`.
    pub fn receipt(&self, index: usize, fields: Vec<(String, TypeId)>, origin: Span, system: &mut System) -> Receipt {
        let mut params = vec![system.add_local("self", self.slots)];
        params.extend(fields.into_iter().map(|(name, ty)| system.add_local(name, ty)));
        let key = params.iter().copied().map(Expr::Local).collect_vec();
        let (mut guard, mut effect) = (self.mailboxes[index].pending.holds(&key), self.take(index, &key, origin));
        if let Some(links) = self.links.as_ref().filter(|links| links.carry(index)) {
            let link = system.add_local("link", links.senders);
            params.push(link);
            guard = guard.and(links.is_first(index, &key, &Expr::Local(link)));
            effect.extend(links.remove_first(&key[0], &Expr::Local(link), origin, system));
        }
        Receipt { params, key, guard, effect }
    }

    /// It exists and has not crashed.
    pub fn is_running(&self, object: &Expr) -> Expr {
        let has_crashed = self.crashed.map_or(Expr::FALSE, |crashed| Expr::read(crashed, [object.clone()]));
        self.is_live(object.clone()).and(!has_crashed)
    }

    /// A copy goes first. The original that stays can do all that the copy could, so no run is missed.
    fn take(&self, message: usize, key: &[Expr], origin: Span) -> Vec<Stmt> {
        let Mailbox { pending, copies, .. } = &self.mailboxes[message];
        let mut block = vec![pending.add(origin, key, -1)];
        block.extend(self.count(key, -1, origin));
        block.extend(
            copies.iter().map(|copies| Stmt::when(origin, copies.holds(key), vec![copies.add(origin, key, -1)])),
        );
        block
    }
}
