//! The variables, records and channels of a PROMELA model, and the statements that give them their first values.

use itertools::Itertools;

use super::expression::{Printer, Scope};
use super::layout::{Place, storage, storage_of};
use crate::checker::names::comment;
use crate::checker::text::wrap;
use crate::ir::{BOOL, ComponentId, Multiset, State, TypeId, VarId};

#[derive(Default)]
pub struct Declarations {
    /// Paragraphs of lines.
    pub blocks: Vec<Vec<String>>,
    /// What no declaration can say.
    pub set_up: Vec<String>,
    /// The size of it all in a state, at most.
    pub bytes: usize,
}

struct Writer<'w, 'a> {
    printer: &'w mut Printer<'a>,
    initial: State,
    written: Declarations,
}

/// Takes a printer that has printed all code. With `is_local`, SPIN's reduction does not count a variable as shared.
pub fn declarations(printer: &mut Printer, is_local: bool) -> Declarations {
    let (system, prefix) = (printer.system, if is_local { "local " } else { "" });
    let mut writer = Writer { initial: system.initial_state(), printer, written: Declarations::default() };
    let kinds = system.variable_ids().filter_map(|it| writer.printer.messages(it)).map(|it| it.1).unique().join(", ");
    let mut blocks =
        Vec::from_iter((!kinds.is_empty()).then(|| vec![wrap(&format!("mtype = {{ {kinds} }};"), 0, "\n  ")]));
    blocks.extend(system.component_ids().map(|it| [writer.record(it), writer.channel(it)].concat()));
    let globals = system.variable_ids().filter_map(|id| match &writer.printer.layout.places[id.index()] {
        Place::Global(name) if writer.printer.used.contains(&id) => Some((id, name.clone())),
        _ => None,
    });
    let globals = globals.collect_vec().into_iter();
    blocks.push(globals.map(|(id, name)| format!("{prefix}{}", writer.variable(id, &name, 0))).collect());
    Declarations { blocks: blocks.into_iter().filter(|block| !block.is_empty()).collect(), ..writer.written }
}

impl Writer<'_, '_> {
    fn length(&self, dims: &[TypeId]) -> String {
        let size = self.printer.system.product_size(dims);
        if size > 1 { format!("[{size}]") } else { String::new() }
    }

    /// A variable without its first `keys` dimensions, which are those of its record.
    fn variable(&mut self, id: VarId, name: &str, keys: usize) -> String {
        let (system, printer) = (self.printer.system, &mut *self.printer);
        let (variable, values) = (&system[id], &self.initial.elements(system, id));
        let is_global = matches!(printer.layout.places[id.index()], Place::Global(_));
        let first = values.first().copied().unwrap_or(0);
        // A list can have no negative value.
        let start = if is_global && !values.iter().all_equal() && values.iter().all(|&value| value >= 0) {
            wrap(
                &format!("{{ {} }}", values.iter().map(|&it| printer.constant(variable.ty, it)).join(", ")),
                32,
                "\n    ",
            )
        } else {
            for (key, &value) in system.product(&variable.dims).zip(values).filter(|it| *it.1 != first) {
                let element = printer.element(id, &system.constants(&variable.dims, &key), &Scope::default());
                self.written.set_up.push(format!("{element} = {}", printer.constant(variable.ty, value)));
            }
            if first < 0 { first.to_string() } else { printer.constant(variable.ty, first) }
        };
        let (dims, (storage, width)) = (&variable.dims[keys..], storage_of(system, variable.ty));
        self.written.bytes += width * values.len() + 4 * system.product_size(&variable.dims[..keys]);
        let by = (!dims.is_empty()).then(|| format!("by {}", dims.iter().map(|&dim| &system[dim].name).join(", ")));
        let ty = Some(&system[variable.ty].name).filter(|&it| variable.ty != BOOL && *it != variable.name);
        let notes = comment(&ty.into_iter().chain(&by).join(", "));
        let notes = if notes.is_empty() { notes } else { format!("  /* {notes} */") };
        format!("{storage} {name}{} = {start};{notes}", self.length(dims))
    }

    fn record(&mut self, owner: ComponentId) -> Vec<String> {
        let (system, layout) = (self.printer.system, &self.printer.layout);
        let Some(record) = layout.records.get(&owner) else { return Vec::new() };
        let (opening, keys) = (format!("typedef {} {{", record.type_name), &system[owner].keys);
        let instances = format!("{} {}{};", record.type_name, record.name, self.length(keys));
        let fields = system.variable_ids().filter_map(|id| match &layout.places[id.index()] {
            Place::Field(of, name) if *of == owner => Some((id, name.clone())),
            _ => None,
        });
        let fields =
            fields.collect_vec().into_iter().map(|(id, name)| format!("  {}", self.variable(id, &name, keys.len())));
        [opening].into_iter().chain(fields).chain(["};".into(), instances]).collect()
    }

    fn channel(&mut self, receiver: ComponentId) -> Vec<String> {
        let system = self.printer.system;
        let Some(channel) = self.printer.layout.channels.get(&receiver) else { return Vec::new() };
        let (types, widths): (Vec<&str>, Vec<usize>) = channel.fields.iter().map(|&range| storage(range)).unzip();
        let (keys, message) = (&system[receiver].keys, widths.iter().copied().max().unwrap_or(1) * (widths.len() + 1));
        self.written.bytes += system.product_size(keys) * (24 + message * channel.capacity as usize);
        let (length, types) = (self.length(keys), ["mtype"].iter().chain(&types).join(", "));
        let line = format!("chan {}{length} = [{}] of {{ {types} }};", channel.name, channel.capacity);
        for set in system[receiver].messages.iter().filter_map(|&it| Multiset::counted_by(system, it)) {
            for (key, copies) in set.contents(system, &self.initial) {
                let message = system.constants(set.field_types(system), key).into_iter().map(Some).collect_vec();
                let send = self.printer.send(set.counts, &message, &Scope::default());
                self.written.set_up.extend((0..copies).filter_map(|_| send.clone()));
            }
        }
        vec![line]
    }
}
