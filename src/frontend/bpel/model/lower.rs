//! The analysed graph as a system: a variable for each cell that has more than one value, and an action for each step.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::analysis::{Analysis, Table};
use super::function::Function;
use super::graph::{Graph, Logged, Op, Step};
use super::store::{Kind, Node};
use super::term::Term;
use super::value::Value;
use crate::graph::{NodeSet, reachable};
use crate::ir::{Action, BOOL, BoundId, Expr, Failure, FlagId, NoteId, State, Stmt, System, TypeId, VarId, Variable};
use crate::source::Span;

/// A table with no more cases than this is written out as conditions.
const MOST_CASES: usize = 4;

/// How cells are kept in the system's variables.
pub struct Encoding {
    pub analysis: Analysis,
    variables: FxHashMap<Node, VarId>,
    /// The note that a step writes for each of its log entries, with the entry's index.
    pub log_note: NoteId,
    pub standard_fault: FlagId,
    /// Set by the steps that reach a bound, if there are any. They have no successor, so no state has it set.
    past_bound: Option<VarId>,
}

impl Encoding {
    pub fn value<'a>(&'a self, system: &System, state: &State, cell: Node) -> &'a Value {
        let position = self.variables.get(&cell).map_or(0, |&variable| state.get(system, variable, &[]));
        self.analysis.domains.get(&cell).map_or(&Value::Unset, |domain| &domain.values[position as usize])
    }

    pub fn cells(&self) -> impl Iterator<Item = (VarId, Node)> {
        self.variables.iter().map(|(&cell, &variable)| (variable, cell))
    }

    /// The analysis finds no values past a bound, so a condition that it found constant may still change there.
    /// Engines would trust a constant.
    pub fn doubt_constants(&self, system: &mut System) {
        let Some(past_bound) = self.past_bound.map(Expr::variable) else { return };
        for property in &mut system.properties {
            property.goal = property.goal.map_conditions(&mut |condition| match condition {
                Expr::Bool(true) => !past_bound.clone(),
                Expr::Bool(false) => past_bound.clone(),
                _ => condition.clone(),
            });
        }
    }

    fn is_at(&self, system: &System, cell: Node, position: u32) -> Expr {
        match self.variables.get(&cell) {
            Some(&variable) => Expr::variable(variable).equals(system.constant(system[variable].ty, position.into())),
            None => Expr::Bool(position == 0),
        }
    }

    /// The cell has one of the values that pass a test.
    pub fn is_among(&self, system: &System, cell: Node, test: impl Fn(&Value) -> bool) -> Expr {
        let values = self.analysis.domains.get(&cell).map_or(&[Value::Unset][..], |domain| &domain.values);
        let (passing, failing): (Vec<u32>, Vec<u32>) =
            (0..values.len() as u32).partition(|&at| test(&values[at as usize]));
        let any = |positions: &[u32]| Expr::any(positions.iter().map(|&at| self.is_at(system, cell, at)));
        if passing.len() <= failing.len() { any(&passing) } else { !any(&failing) }
    }

    pub fn is(&self, system: &System, cell: Node, value: &Value) -> Expr {
        let position = self.analysis.domains.get(&cell).and_then(|domain| domain.position(value));
        position.map_or(Expr::FALSE, |position| self.is_at(system, cell, position))
    }

    pub fn condition(&self, system: &mut System, term: &Term) -> Expr {
        let mut parts = || term.operands().iter().map(|part| self.condition(system, part)).collect_vec();
        match (term, term.operands()) {
            (Term::Apply(Function::And, _), _) => Expr::all(parts()),
            (Term::Apply(Function::Or, _), _) => Expr::any(parts()),
            (Term::Apply(Function::Not, _), _) => !Expr::all(parts()),
            (_, [Term::Cell(cell), Term::Const(value)]) => self.is(system, *cell, value),
            (_, [Term::Cell(left), Term::Cell(right)]) => {
                let values = self.analysis.domains[left].values.iter();
                Expr::any(values.map(|value| self.is(system, *left, value).and(self.is(system, *right, value))))
            }
            (Term::Table(table), _) => self.table(system, &self.analysis.tables[*table], ("holds", BOOL), |value| {
                Some((*value == Value::TRUE).into())
            }),
            _ => Expr::Bool(*term == Term::TRUE),
        }
    }

    fn assigned(&self, system: &mut System, cell: Node, variable: VarId, term: &Term) -> Expr {
        let (ty, position) =
            (system[variable].ty, |value: &Value| self.analysis.domains[&cell].position(value).map(i64::from));
        match term {
            Term::Table(table) => {
                self.table(system, &self.analysis.tables[*table], (&system[variable].name.clone(), ty), position)
            }
            Term::Apply(_, parts) => {
                let condition = self.condition(system, &parts[0]);
                Expr::ite(
                    condition,
                    self.assigned(system, cell, variable, &parts[1]),
                    self.assigned(system, cell, variable, &parts[2]),
                )
            }
            _ => system.constant(ty, term.as_constant().and_then(position).unwrap_or(0)),
        }
    }

    /// A row that is missing is never asked for, unless the table has a default.
    fn table(
        &self,
        system: &mut System,
        table: &Table,
        (name, ty): (&str, TypeId),
        encode: impl Fn(&Value) -> Option<i64>,
    ) -> Expr {
        let rows = table.rows.iter().filter_map(|(key, value)| Some((key, encode(value)?))).collect_vec();
        let commonest = rows.iter().map(|row| row.1).counts().into_iter().max_by_key(|&(value, count)| (count, -value));
        let default = table.default.as_ref().and_then(&encode).or(commonest.map(|it| it.0)).unwrap_or(0);
        let cases = rows.into_iter().filter(|row| row.1 != default).collect_vec();
        if cases.len() <= MOST_CASES {
            let matches =
                |key: &[u32]| Expr::all(table.cells.iter().zip(key).map(|(&cell, &at)| self.is_at(system, cell, at)));
            let case =
                |rest: Expr, (key, value): (&Vec<u32>, i64)| Expr::ite(matches(key), system.constant(ty, value), rest);
            return cases.into_iter().rfold(system.constant(ty, default), case);
        }
        let columns = table
            .cells
            .iter()
            .enumerate()
            .filter_map(|(at, cell)| Some((at, *self.variables.get(cell)?)))
            .collect_vec();
        let entries =
            cases.into_iter().map(|(key, value)| (columns.iter().map(|it| i64::from(key[it.0])).collect(), value));
        let id =
            system.add_table(format!("next {name}"), columns.iter().map(|it| system[it.1].ty).collect(), ty, default);
        system[id].entries = entries.collect::<BTreeMap<_, _>>();
        Expr::lookup(id, columns.iter().map(|it| Expr::variable(it.1)))
    }
}

/// The cells that something still reads, now that the steps and branches which never run are gone.
fn cells_in_use(graph: &Graph, analysis: &Analysis, observed: &[Node]) -> NodeSet<Node> {
    let cells_of = |term: &Term| {
        let mut cells = Vec::from_iter(term.cells());
        term.visit(&mut |part| {
            cells.extend(if let Term::Table(table) = part { &analysis.tables[*table].cells[..] } else { &[] })
        });
        cells
    };
    let shown = analysis.domains.keys().copied().filter(|&cell| graph.store[cell].declared);
    let (mut roots, mut sources) =
        (shown.chain(observed.iter().copied()).collect_vec(), FxHashMap::<Node, Vec<Node>>::default());
    for step in &graph.steps {
        roots.extend(step.conditions().into_iter().flat_map(cells_of).chain([step.from.cell]));
        Op::visit_all(&step.ops, &mut |op| {
            if let Op::Set(cell, term) = op {
                sources.entry(*cell).or_default().extend(cells_of(term));
            }
        });
    }
    reachable(roots, |cell| sources.remove(&cell).unwrap_or_default())
}

pub fn lower(graph: &Graph, analysis: Analysis, observed: &[Node], system: &mut System) -> Encoding {
    let (store, mut variables) = (&graph.store, FxHashMap::default());
    for cell in cells_in_use(graph, &analysis, observed).into_iter().sorted() {
        let (values, name) = (&analysis.domains[&cell].values, store.title(cell));
        let symbol = |value: &Value| {
            if store[cell].kind == Kind::Control && *value == Value::Unset { "none".into() } else { value.symbol() }
        };
        let ty = match values[..] {
            [_] => continue,
            [Value::Unset, Value::TRUE] => BOOL,
            _ => system.add_enum(&name, 0, values.iter().map(symbol).collect()),
        };
        let group = store.lineage(cell).last().map(|root| store[root].name.to_string()).unwrap_or_default();
        variables
            .insert(cell, system.add_variable(Variable::new(name, Vec::new(), ty, store[cell].origin).in_group(group)));
    }
    let (log_note, assumed) = (system.add_note("told"), system.add_note("assumed"));
    let mut has_bound = false;
    graph.steps.iter().for_each(|step| Op::visit_all(&step.ops, &mut |op| has_bound |= matches!(op, Op::Bound(_))));
    let past_bound =
        has_bound.then(|| system.add_variable(Variable::new("past a bound", Vec::new(), BOOL, system.origin)));
    let encoding =
        Encoding { analysis, variables, log_note, past_bound, standard_fault: system.add_flag("standard fault") };
    let mut lowering = Lowering {
        graph,
        encoding: &encoding,
        system,
        assumed,
        bounds: FxHashMap::default(),
        params: FxHashMap::default(),
    };
    graph.steps.iter().for_each(|step| lowering.action(step));
    encoding
}

struct Lowering<'a> {
    graph: &'a Graph,
    encoding: &'a Encoding,
    system: &'a mut System,
    assumed: NoteId,
    bounds: FxHashMap<usize, BoundId>,
    /// The value that the environment picks for a cell in this step.
    params: FxHashMap<Node, Expr>,
}

impl Lowering<'_> {
    fn action(&mut self, step: &Step) {
        let (encoding, mut params) = (self.encoding, Vec::new());
        let mut guard = vec![
            encoding.is(self.system, step.from.cell, &step.from.label),
            encoding.condition(self.system, &step.guard),
        ];
        for (cell, values) in step.choices() {
            let Some(&variable) = encoding.variables.get(&cell) else { continue };
            let ty = self.system[variable].ty;
            let param = self.system.add_local(self.system[variable].name.clone(), ty);
            let positions = values.iter().filter_map(|value| encoding.analysis.domains[&cell].position(value));
            guard.insert(
                0,
                Expr::any(positions.map(|at| Expr::Local(param).equals(self.system.constant(ty, at.into())))),
            );
            self.params.insert(cell, Expr::Local(param));
            params.push(param);
        }
        let effect = self.block(&step.ops, step.origin);
        self.system.add_action(Action::new(&step.name, step.origin, params, Expr::all(guard), effect));
    }

    fn block(&mut self, ops: &[Op], origin: Span) -> Vec<Stmt> {
        let (encoding, mut block) = (self.encoding, Vec::new());
        for op in ops {
            match op {
                Op::Set(cell, term) if let Some(&variable) = encoding.variables.get(cell) => {
                    block.push(Stmt::assign(
                        origin,
                        variable,
                        [],
                        encoding.assigned(self.system, *cell, variable, term),
                    ));
                }
                Op::Choose(cell, _) if let Some(&variable) = encoding.variables.get(cell) => {
                    block.push(Stmt::assign(origin, variable, [], self.params[cell].clone()));
                }
                Op::If(branch) => {
                    let condition = encoding.condition(self.system, &branch.condition);
                    block.push(Stmt::branch(
                        origin,
                        condition,
                        self.block(&branch.then, origin),
                        self.block(&branch.otherwise, origin),
                    ));
                }
                Op::Bound(bound) => {
                    let bound = *self
                        .bounds
                        .entry(*bound)
                        .or_insert_with(|| self.system.add_bound(self.graph.bounds[*bound].clone()));
                    block.extend(encoding.past_bound.map(|variable| Stmt::assign(origin, variable, [], Expr::TRUE)));
                    block.push(Stmt::check(origin, Expr::FALSE, Failure::Bound(bound)));
                }
                Op::Log(log_note) => {
                    if matches!(self.graph.log[*log_note].what, Logged::Assumed(_)) {
                        self.system.assumed_notes = vec![self.assumed];
                        block.push(Stmt::note(origin, self.assumed, []));
                    }
                    block.push(Stmt::note(origin, encoding.log_note, [Expr::Int(*log_note as i64)]));
                }
                Op::StandardFault => block.push(Stmt::flag(origin, encoding.standard_fault)),
                _ => {}
            }
        }
        block
    }
}
