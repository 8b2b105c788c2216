//! The variables that hold objects and their messages, and the statements that move a message.

use itertools::Itertools;

use super::graph::InitialGraph;
use super::schema::{Entity, Schema};
use super::syntax::Grammar;
use crate::ir::{
    BOOL, Bound, BoundId, Component, ComponentId, Expr, Multiset, NoteId, Op, Pool, Quantifier, Stmt, System, TypeId,
    VarId, Variable,
};
use crate::limits;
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
}

/// The messages of one kind. A key is the receiver, then the arguments.
pub struct Mailbox {
    pub pending: Multiset,
    /// Those of the pending messages that came from a duplication, and so are not duplicated again.
    pub copies: Option<Multiset>,
    pub sent: NoteId,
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
        let mut cells = 0usize;
        for (index, entity) in schema.entities.iter().enumerate() {
            let initial = graph.objects[index].len() as i64;
            let most = entity.limit.as_ref().filter(|_| entity.is_created_by_rules).map_or(initial, |limit| limit.0);
            let each = entity.attributes.values().map(|field| system.product_size(&field.dimensions)).sum::<usize>();
            cells = cells.saturating_add((each + 1).saturating_mul(most as usize));
            if cells > limits::CELLS {
                let message = format!("the objects would hold more than {} values", limits::CELLS);
                return Err(Diagnostic::error("too-large", message).at(entity.name.span).help("use fewer objects"));
            }
            let slots = name_slots(entity, &graph.object_names(index, schema), most, system);
            let mut waiting = vec![0; system[slots].size()];
            for pending in graph.messages.iter().filter(|pending| pending.entity == index) {
                waiting[pending.key[0] as usize - 1] += 1;
                if waiting[pending.key[0] as usize - 1] > buffer_size {
                    storage.overflows_at_start = storage.overflows_at_start.or(Some(pending.origin).zip(buffer));
                }
            }
            let room = waiting.iter().copied().fold(buffer_size, i64::max);
            let component = system.add_component(Component::new(&entity.name.text, entity.name.span, vec![slots]));
            let builder = Builder { entity, index, graph, component, slots, room };
            storage.entities.push(builder.objects(most, waiting, buffer, system));
        }
        Ok(storage)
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

/// An entity without objects still gets one slot, since no checker has empty arrays.
fn name_slots(entity: &Entity, given: &[Option<&str>], most: i64, system: &mut System) -> TypeId {
    let name = |slot: i64| match given.get(slot as usize - 1) {
        Some(Some(name)) => (*name).to_owned(),
        _ => format!("{}#{slot}", entity.name.text),
    };
    let names = (1..=most.max(1)).map(name).collect_vec();
    system[entity.reference].high = names.len() as i64;
    system[entity.reference].symbols = ["null".to_owned()].into_iter().chain(names.iter().cloned()).collect();
    system.add_enum(format!("{} object", entity.name.text), 1, names)
}

struct Builder<'a> {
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

    fn objects(&self, most: i64, waiting: Vec<i64>, buffer: Option<BoundId>, system: &mut System) -> Objects {
        let (entity, initial) = (self.entity, self.graph.objects[self.index].len());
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
        Objects { component, slots, initial: initial as i64, most, attributes, inbox, mailboxes, pool, crashed }
    }

    /// A slot is never used twice, so one that is free already holds what a new object starts with.
    fn attribute(&self, attribute: usize, system: &mut System) -> VarId {
        let field = &self.entity.attributes[attribute];
        let mut values =
            self.graph.objects[self.index].iter().flat_map(|object| object[attribute].clone()).collect_vec();
        values.resize(system[self.slots].size() * system.product_size(&field.dimensions), field.initial);
        system.add_variable(
            self.variable(&field.name.text, &field.dimensions, field.ty, field.name.span).initially(values),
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
        let arguments = message.arguments.iter().map(|argument| (argument.name.text.clone(), argument.ty));
        let fields = [("to".to_owned(), self.slots)].into_iter().chain(arguments).collect_vec();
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
    pub fn send(&self, message: usize, key: &[Expr], origin: Span) -> Vec<Stmt> {
        let mut block = vec![Stmt::note(origin, self.mailboxes[message].sent, key.to_vec())];
        let arrival = self.arrive(message, key, origin);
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

    /// A copy goes first. The original that stays can do all that the copy could, so no run is missed.
    pub fn take(&self, message: usize, key: &[Expr], origin: Span) -> Vec<Stmt> {
        let Mailbox { pending, copies, .. } = &self.mailboxes[message];
        let mut block = vec![pending.add(origin, key, -1)];
        block.extend(self.count(key, -1, origin));
        block.extend(
            copies.iter().map(|copies| Stmt::when(origin, copies.holds(key), vec![copies.add(origin, key, -1)])),
        );
        block
    }
}
