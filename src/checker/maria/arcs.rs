//! The arcs and the gate of one transition.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::markings::{several, structure};
use super::places::Holding;
use super::printer::{Printer, Scope};
use crate::checker::text::wrap;
use crate::ir::{ComponentId, DefinitionId, Expr, LocalId, Multiset, Op, System, VarId};
use crate::passes::fold::{Change, Folded, next_value, next_values};

#[derive(Default)]
pub struct Arcs {
    /// For each place, the tokens.
    pub taken: IndexMap<String, Vec<String>>,
    pub put: IndexMap<String, Vec<String>>,
    pub gate: String,
    /// The parameters to which the tokens of a multiset give a value.
    pub bound: FxHashSet<LocalId>,
    /// The collections with which it does what arcs cannot, such as test that a token is absent.
    pub inexpressible: Vec<VarId>,
}

/// Tokens that a gate asks for.
struct Need {
    variable: VarId,
    key: Vec<Expr>,
    copies: i64,
}

impl Arcs {
    pub fn add(&mut self, place: &str, taken: impl IntoIterator<Item = String>, put: impl IntoIterator<Item = String>) {
        taken.into_iter().for_each(|token| self.taken.entry(place.to_owned()).or_default().push(token));
        put.into_iter().for_each(|token| self.put.entry(place.to_owned()).or_default().push(token));
    }

    pub fn sides(&self) -> Vec<(&str, &IndexMap<String, Vec<String>>)> {
        vec![("in", &self.taken), ("out", &self.put)]
    }

    /// It takes `step` if the condition beside it holds.
    pub fn new(printer: &mut Printer, scope: &Scope, gate: &Expr, step: Option<(&Folded, &Expr)>) -> Self {
        let (mut arcs, folded) = (Self::default(), step.map(|step| step.0));
        let (needs, tests): (Vec<Need>, Vec<Expr>) =
            gate.conjuncts().iter().map(|it| need(printer, it).ok_or(it.clone())).partition_result();
        (printer.reads, printer.single_rows) = (IndexSet::new(), single_rows(printer, scope, &tests, folded));
        arcs.gate = wrap(&printer.condition(&Expr::all(tests), scope), 11, "\n  ");
        arcs.tokens(printer, scope, needs, folded.map_or(&[], |it| &it.changes));
        let completes = printer.condition(step.map_or(&Expr::FALSE, |step| step.1), scope);
        let mut values = FxHashMap::default();
        for writes in folded.iter().flat_map(|it| it.writes.chunk_by(|left, right| left.variable == right.variable)) {
            let (system, id) = (printer.system, writes[0].variable);
            let Holding::Column(table) = printer.holding(id) else {
                let (token, ty, old) = (
                    printer.updated(id, &writes.iter().collect_vec(), scope),
                    printer.place_type(id),
                    printer.variable(id, &[]),
                );
                let token =
                    if completes == "true" { token } else { format!("({completes}) ? is {ty} ({token}) : {old}") };
                values.insert((id, Vec::new()), wrap(&token, old.len() + 14, "\n        "));
                continue;
            };
            let cells = match printer.single_rows.iter().find(|it| it.0 == table) {
                Some((_, key)) => Vec::from_iter(next_value(writes, key).map(|value| (key.clone(), value))),
                None => (next_values(system, writes).into_iter())
                    .map(|(cell, value)| (system.constants(&system[id].dims, &system.cell_owner(cell).1), value))
                    .collect(),
            };
            for (key, value) in cells {
                values.insert(
                    (id, key.clone()),
                    printer.fitted(&printer.grounder.expr(&value), Some(system[id].ty), scope),
                );
                printer.reads.insert((id, key));
            }
        }
        arcs.values(printer, scope, &values);
        arcs
    }

    /// Takes each token that was read, and puts it back with its new `values`.
    fn values(&mut self, printer: &mut Printer, scope: &Scope, values: &FxHashMap<(VarId, Vec<Expr>), String>) {
        let (system, mut rows) = (printer.system, FxHashSet::default());
        for (id, key) in printer.reads.clone().into_iter().sorted_by_key(|read| (read.0, Expr::constants(&read.1))) {
            let old_and_new = |printer: &mut Printer, id: VarId| {
                let old = printer.variable(id, &key);
                (old.clone(), values.get(&(id, key.clone())).cloned().unwrap_or(old))
            };
            match printer.holding(id) {
                Holding::Tokens => self.inexpressible.push(id),
                Holding::Value => {
                    let (old, new) = old_and_new(printer, id);
                    self.add(&printer.place(id), [old], [new]);
                }
                Holding::Column(table) if rows.insert((table, key.clone())) => {
                    let keys = key
                        .iter()
                        .zip(&system[table].keys)
                        .map(|(it, &ty)| printer.fitted(it, Some(ty), scope))
                        .collect_vec();
                    let columns = printer.places.tables[&table].clone().into_iter().map(|it| old_and_new(printer, it));
                    let (old, new): (Vec<String>, Vec<String>) = columns.unzip();
                    let [old, new] =
                        [old, new].map(|it| [wrap(&structure([keys.clone(), it].concat()), 20, "\n      ")]);
                    self.add(&printer.place(id), old, new);
                }
                Holding::Column(_) => {}
            }
        }
    }

    fn tokens(&mut self, printer: &mut Printer, scope: &Scope, needs: Vec<Need>, changes: &[Change]) {
        let (system, mut kept) = (printer.system, Vec::<Need>::new());
        for need in needs {
            let may_be_equal = |other: &&mut Need| {
                let differs =
                    |(left, right): (&Expr, &Expr)| system.range(&left.clone().equals(right.clone())).high == 0;
                other.variable == need.variable && !other.key.iter().zip(&need.key).any(differs)
            };
            match kept.iter_mut().find(may_be_equal) {
                Some(same) if same.key == need.key => same.copies = same.copies.max(need.copies),
                Some(_) => self.inexpressible.push(need.variable),
                None => kept.push(need),
            }
        }
        let token = |printer: &mut Printer, variable: VarId, key: &[Expr]| {
            let fields = key.iter().zip(printer.fields(variable));
            structure(fields.map(|(it, field)| printer.fitted(&printer.grounder.expr(it), Some(field.1), scope)))
        };
        for need in &kept {
            self.add(
                &printer.place(need.variable),
                [several(need.copies, token(printer, need.variable, &need.key))],
                None,
            );
            let is_bound = |(value, (_, ty)): (&Expr, (String, _))| {
                if let Expr::Local(it) = *value { (system[it].ty == ty).then_some(it) } else { None }
            };
            self.bound.extend(need.key.iter().zip(printer.fields(need.variable)).filter_map(is_bound));
        }
        let (mut added, mut raised) = (Vec::new(), FxHashSet::default());
        for Change { variable, key, amount, when } in changes {
            let need = kept.iter_mut().find(|it| it.variable == *variable && it.key == *key && *when == Expr::TRUE);
            match (amount.as_constant(), need) {
                // Only the marking after the step is checked against the bound, so it must be the highest.
                (Some(amount @ ..=0), Some(need)) if need.copies >= -amount && !raised.contains(variable) => {
                    need.copies += amount
                }
                (Some(amount @ 1..), _) => {
                    let token = token(printer, *variable, key);
                    raised.insert(*variable);
                    match printer.condition(when, scope).as_str() {
                        "true" => added.push((*variable, several(amount, token))),
                        "false" => {}
                        when => {
                            added.push((*variable, wrap(&format!("(({when}) ? {amount} : 0)#{token}"), 20, "\n      ")))
                        }
                    }
                }
                _ => self.inexpressible.push(*variable),
            }
        }
        let left = kept
            .iter()
            .filter(|it| it.copies > 0)
            .map(|it| (it.variable, several(it.copies, token(printer, it.variable, &it.key))));
        for (variable, token) in left.collect_vec().into_iter().chain(added) {
            self.add(&printer.place(variable), None, [token]);
        }
    }
}

/// An arc is looked at before the gate, so its token can have only constants and parameters that fit.
fn need(printer: &Printer, conjunct: &Expr) -> Option<Need> {
    let Expr::Binary(op @ (Op::Gt | Op::Ge), operands) = conjunct else { return None };
    let ([Expr::Read(variable, slot), least], system) = (&**operands, printer.system) else { return None };
    let copies = Some(least.as_constant()? + i64::from(*op == Op::Gt))
        .filter(|&it| it > 0 && printer.holding(*variable) == Holding::Tokens)?;
    let Some(set) = Multiset::counted_by(system, *variable) else {
        return Some(Need { variable: *variable, key: Vec::new(), copies });
    };
    let key = set.key_at(system, &slot[0])?;
    let fits = key.iter().zip(set.field_types(system)).all(|(value, &ty)| {
        (value.as_constant().is_some() || matches!(value, Expr::Local(_)))
            && system.range(value).within(system[ty].range())
    });
    fits.then_some(Need { variable: *variable, key, copies })
}

/// The tables in which a transition uses only the row whose key is some of its parameters.
fn single_rows(
    printer: &Printer,
    scope: &Scope,
    tests: &[Expr],
    step: Option<&Folded>,
) -> Vec<(ComponentId, Vec<Expr>)> {
    fn visit(
        system: &System,
        term: &Expr,
        seen: &mut FxHashSet<DefinitionId>,
        uses: &mut IndexSet<(VarId, Vec<Expr>)>,
    ) {
        term.visit(&mut |part| match part {
            Expr::Read(variable, indices) => _ = uses.insert((*variable, indices.to_vec())),
            Expr::Call(definition, _) if seen.insert(*definition) => {
                visit(system, &system[*definition].body, seen, uses)
            }
            _ => {}
        });
    }
    let (system, writes) =
        (printer.system, step.filter(|_| !printer.places.tables.is_empty()).into_iter().flat_map(|it| &it.writes));
    let (mut uses, mut seen) =
        (writes.clone().map(|it| (it.variable, it.indices.clone())).collect(), FxHashSet::default());
    let changes = step.into_iter().flat_map(|it| &it.changes).flat_map(|it| it.key.iter().chain([&it.when]));
    let terms = writes.flat_map(|it| it.indices.iter().chain([&it.value, &it.when])).chain(changes).chain(tests);
    terms.for_each(|term| visit(system, term, &mut seen, &mut uses));
    let single = |&table: &ComponentId| {
        let key = uses
            .iter()
            .filter(|it| printer.holding(it.0) == Holding::Column(table))
            .map(|it| &it.1)
            .all_equal_value()
            .ok()?;
        let fits = |(index, &ty): (&Expr, &_)| matches!(index, Expr::Local(it) if scope.contains_key(it) && system[*it].ty == ty);
        key.iter().zip(&system[table].keys).all(fits).then(|| (table, key.clone()))
    };
    printer.places.tables.keys().filter_map(single).collect()
}
