//! Where each variable lives in a PROMELA model: on its own, in its component's record, or in a channel.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::reserved::for_c;
use crate::checker::Form;
use crate::checker::names::Names;
use crate::ir::{BOOL, ComponentId, Expr, Multiset, Range, Stmt, System, TypeId, VarId};
use crate::passes::capacity::MessageFlow;

/// SPIN's limit on processes, on channels and on the names of `mtype`, less the few that we add.
pub const MOST: usize = 250;

pub enum Place {
    Global(String),
    Field(ComponentId, String),
    /// The messages of one `mtype` in their receivers' channels.
    Messages(ComponentId, String),
    /// The length of those channels.
    Length(ComponentId),
}

pub struct Record {
    pub type_name: String,
    pub name: String,
}

pub struct Channel {
    pub name: String,
    pub capacity: i64,
    /// The values at each position after the `mtype`.
    pub fields: Vec<Range>,
}

#[derive(Default)]
pub struct Layout {
    pub places: Vec<Place>,
    pub proctypes: IndexMap<ComponentId, String>,
    pub records: IndexMap<ComponentId, Record>,
    pub channels: IndexMap<ComponentId, Channel>,
}

/// The narrowest type for a range, and its size in bytes.
pub fn storage(range: Range) -> (&'static str, usize) {
    match range {
        Range { low: 0.., high: ..=255 } => ("byte", 1),
        Range { low: -32768.., high: ..=32767 } => ("short", 2),
        _ => ("int", 4),
    }
}

pub fn storage_of(system: &System, ty: TypeId) -> (&'static str, usize) {
    if ty == BOOL { ("bool", 1) } else { storage(system[ty].range()) }
}

/// The components whose messages fit into channels, each with the room that it needs.
pub fn capacities(system: &System) -> IndexMap<ComponentId, i64> {
    let (flow, mut channels, mut kinds) = (MessageFlow::new(system), 0, 0);
    let capacity = |id: ComponentId| {
        let component = Some(&system[id]).filter(|it| !it.messages.is_empty())?;
        channels += system.product_size(&component.keys);
        kinds += component.messages.len();
        let bounded = component.inbox.map(|inbox| system[system[inbox].ty].high).filter(|&it| it <= MOST as i64);
        let most =
            (channels <= MOST && kinds <= MOST).then(|| flow.most_waiting(id, bounded.unwrap_or(MOST as i64)))?;
        Some((id, most.or(bounded)?.max(1)))
    };
    system.component_ids().filter_map(capacity).collect()
}

fn variables_read(system: &System) -> FxHashSet<VarId> {
    let mut exprs = system.definitions.iter().map(|definition| &definition.body).collect_vec();
    exprs.extend(system.properties.iter().flat_map(|property| property.goal.conditions()));
    for action in &system.actions {
        exprs.push(&action.guard);
        Stmt::visit_all(&action.effect, &mut |statement| exprs.extend(statement.expressions()));
    }
    let mut read = FxHashSet::default();
    for expr in exprs {
        expr.visit(&mut |part| read.extend(if let Expr::Read(variable, _) = part { Some(*variable) } else { None }));
    }
    read
}

impl Layout {
    pub fn new(system: &System, form: Form, capacities: &IndexMap<ComponentId, i64>, names: &mut Names) -> Self {
        let (mut layout, read) = (Self::default(), variables_read(system));
        let acting = system.actions.iter().filter_map(|action| action.owner).sorted().dedup().collect_vec();
        if form == Form::Structured
            && acting.iter().map(|&it| system.product_size(&system[it].keys)).sum::<usize>() <= MOST
        {
            layout.proctypes = acting.into_iter().map(|it| (it, names.issue(&for_c(&system[it].name)))).collect();
        }
        let owners = system
            .variables
            .iter()
            .filter_map(|it| it.owner)
            .filter(|_| form == Form::Structured)
            .unique()
            .collect_vec();
        let tables = owners.iter().filter(|&&it| system[it].is_table);
        let mut tables: FxHashMap<ComponentId, String> =
            tables.map(|&it| (it, names.issue(&for_c(&system[it].name)))).collect();
        for (&id, &capacity) in capacities {
            let sets = system[id].messages.iter().filter_map(|&it| Multiset::counted_by(system, it));
            let positions = sets.flat_map(|set| set.field_types(system)[1..].iter().enumerate()).into_group_map();
            let widest = |at| positions[&at].iter().map(|&&ty| system[ty].range()).fold(Range::only(0), Range::union);
            let (name, fields) = (names.issue(&format!("{} inbox", system[id].name)), (0..positions.len()).map(widest));
            layout.channels.insert(id, Channel { name, capacity, fields: fields.collect() });
        }
        let mut scopes = FxHashMap::<(ComponentId, bool), FxHashMap<String, usize>>::default();
        for id in system.variable_ids() {
            let (variable, member) = (&system[id], system.member_name(id));
            let place = match variable.owner.filter(|_| form == Form::Structured) {
                Some(owner) if capacities.contains_key(&owner) && system[owner].messages.contains(&id) => {
                    Place::Messages(
                        owner,
                        names.next_in_scope("mtype", member, scopes.entry((owner, true)).or_default()),
                    )
                }
                Some(owner) if capacities.contains_key(&owner) && system.is_inbox(id) => Place::Length(owner),
                Some(owner) if Multiset::counted_by(system, id).is_none() => {
                    layout
                        .records
                        .entry(owner)
                        .or_insert_with(|| record(&system[owner].name, tables.remove(&owner), names));
                    Place::Field(
                        owner,
                        names.next_in_scope("field", &for_c(member), scopes.entry((owner, false)).or_default()),
                    )
                }
                // Unless told otherwise, SPIN makes a variable that nothing reads a global of `pan.c`.
                _ if !read.contains(&id) && variable.dims.is_empty() => {
                    Place::Global(names.issue(&format!("{} unread", variable.name)))
                }
                _ => Place::Global(names.issue(&for_c(&variable.name))),
            };
            layout.places.push(place);
        }
        layout
    }
}

/// A table's array has the table's own name, which it is given before a type can take that.
fn record(owner: &str, table: Option<String>, names: &mut Names) -> Record {
    let type_name = names.issue(&format!("{owner} {}", if table.is_some() { "row" } else { "attributes" }));
    Record { type_name, name: table.unwrap_or_else(|| names.issue(&format!("{owner} state"))) }
}
