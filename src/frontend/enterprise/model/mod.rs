//! From a draft to the IR: domains, arrays for the tables, actions, and the derived properties.

mod action;
mod derived;
pub mod domains;
mod environment;
mod facts;
mod flows;
pub mod layout;
pub mod mentions;
pub mod scope;
mod shape;
pub mod sizer;
pub mod slice;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::action::Lowering;
use self::domains::{Domains, Group};
use self::environment::Phases;
use self::layout::Layout;
use super::draft::{Act, Argument, Concern, Draft, Limit, Role, Transaction};
use super::extract::Application;
use crate::frontend::Reader;
use crate::ir::{Action, Bound, BoundId, FlagId, LocalId, NoteId, Range, Stmt, System, TypeId, VarId};
use crate::source::{Fallible, Span};

/// What it takes to read a run of the system in the application's terms.
pub struct Model {
    pub layout: Layout,
    /// One for each action.
    pub calls: Vec<Signature>,
    /// The system again, with a note for every Java statement. Checkers never see it, so their models stay lean.
    pub narrated: System,
    pub remarks: FxHashMap<NoteId, Remark>,
    pub flags: IndexMap<Concern, FlagId>,
    pub phase: Option<(VarId, TypeId)>,
}

pub struct Signature {
    pub name: String,
    pub callee: (String, String),
    pub arguments: Vec<(String, Argument)>,
    /// The input behind each parameter of the action, and its name.
    pub inputs: Vec<(LocalId, String)>,
}

pub struct Remark {
    pub role: Role,
    pub text: String,
    /// The note has two numbers for each: whether it is null, and its value.
    pub values: Vec<(String, Format)>,
}

pub enum Format {
    Bool,
    Number,
    Group(usize),
    Text(String),
    /// Worth showing only if it is null.
    OnlyNull,
}

/// The flags, bounds and notes of one system.
#[derive(Default)]
pub struct Catalogue {
    flags: IndexMap<Concern, FlagId>,
    limits: FxHashMap<Limit, BoundId>,
    ranges: FxHashMap<usize, BoundId>,
    remarks: FxHashMap<NoteId, Remark>,
}

impl Catalogue {
    fn range_bound(&mut self, system: &mut System, id: usize, group: &Group) -> BoundId {
        let (Range { low, high }, name) = (group.range(), &group.name);
        let bound = || Bound {
            assumption: format!("`{name}` stays within {low}..{high}"),
            reached: format!("a value of `{name}` leaves {low}..{high}"),
            remedy: format!(
                "raise the top with `--set {}={}`, or give the domain a `range` with `clip = true` to leave such calls out",
                group.setting.0,
                (2 * high).max(high + 1)
            ),
        };
        *self.ranges.entry(id).or_insert_with(|| system.add_bound(bound()))
    }

    fn add_limits(&mut self, system: &mut System, app: &Application, draft: &Draft) {
        for limit in
            draft.steps().filter_map(|step| if let Act::Bound(limit) = step.act { Some(limit) } else { None }).unique()
        {
            let (what, name, most) = match limit {
                Limit::Iterations => ("a loop repeats", "ITERATIONS", app.iterations),
                Limit::Recursion => ("a method calls itself", "RECURSION", app.recursion),
            };
            let bound = Bound {
                assumption: format!("{what} at most {most} times"),
                reached: format!("{what} more than {most} times"),
                remedy: format!("raise it with `--set {name}={}`", 2 * most),
            };
            self.limits.insert(limit, system.add_bound(bound));
        }
    }
}

/// A name that a property can spell: `lines[0].quantity` becomes `lines_0_quantity`.
pub fn identifier(name: &str) -> String {
    name.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|part| !part.is_empty()).join("_")
}

/// Whether a call of it is a step of the system. One that only reads is checked, but changes nothing.
pub type IsStep<'a> = &'a dyn Fn(&Transaction) -> bool;

pub fn build(
    reader: &mut Reader,
    (name, origin): (String, Span),
    app: &Application,
    draft: &Draft,
    domains: Domains,
    is_step: IsStep,
) -> Fallible<(System, Model)> {
    let mut system = System::new(name, origin);
    let layout = Layout::new(&mut system, draft, app.schema, domains);
    let phases = Phases::new(&mut system, app.settings)?;
    let flags = derived::flagged_properties(reader, &mut system, app, draft);
    let mut narrated = system.clone();
    let mut remarks = FxHashMap::default();
    for (system, narrating) in [(&mut system, false), (&mut narrated, true)] {
        let mut catalogue = Catalogue { flags: flags.clone(), ..Catalogue::default() };
        catalogue.add_limits(system, app, draft);
        for transaction in &draft.transactions {
            let (params, guard, mut effect) =
                Lowering::new(system, draft, &layout, &mut catalogue).lower(transaction, narrating);
            effect.extend(phases.advance(transaction));
            effect.extend((!is_step(transaction)).then(|| Stmt::abort(transaction.span)));
            let guard = phases.allow(&transaction.name).and(guard);
            system.add_action(Action::new(&transaction.name, transaction.span, params, guard, effect));
        }
        remarks = catalogue.remarks;
    }
    derived::environment_properties(&mut system, app.settings, &layout, draft, is_step);
    environment::add_fairness(&mut system, app.settings);
    let signature = |transaction: &Transaction| {
        let live = transaction.inputs.iter().filter(|input| layout.domains.live.temps.contains(input));
        Signature {
            name: transaction.name.clone(),
            callee: transaction.callee.clone(),
            arguments: transaction.arguments.clone(),
            inputs: live.map(|&input| (input, draft.temp(input).name.clone())).collect(),
        }
    };
    let calls = draft.transactions.iter().map(signature).collect();
    Ok((system, Model { layout, calls, narrated, remarks, flags, phase: phases.variable }))
}
