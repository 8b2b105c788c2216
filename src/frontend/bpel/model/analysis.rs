//! Finds the values that each cell can have, and turns every computation on data into a table over them.
//!
//! A search of the graph's own states gives exact answers, and most processes are small enough for it. Where it is
//! cut short, the values are closed under every step without regard to order, which can only add some.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::agenda::Agenda;
use super::function::Function;
use super::graph::{Branch, Graph, Op, Point, Step};
use super::store::{Kind, Node, Store};
use super::term::Term;
use super::value::Value;

/// Cells that the search may copy and compare in all.
const SEARCH_WORK: usize = 4_000_000;
/// A table with more rows is not completed, and its missing rows are unknown.
const MOST_ROWS: usize = 1_500;

/// The values of a cell. The first is its initial one.
#[derive(Default)]
pub struct Domain {
    pub values: Vec<Value>,
    positions: BTreeMap<Value, u32>,
    /// The cell can have more values than are tracked.
    pub has_overflowed: bool,
}

pub struct Table {
    term: Term,
    pub cells: Vec<Node>,
    /// By the positions of the cells' values.
    pub rows: BTreeMap<Vec<u32>, Value>,
    /// The value of the rows that are missing, if any of those can be asked for.
    pub default: Option<Value>,
}

pub struct Analysis {
    pub domains: FxHashMap<Node, Domain>,
    pub tables: Vec<Table>,
}

impl Domain {
    pub fn position(&self, value: &Value) -> Option<u32> {
        self.positions.get(value).copied()
    }
}

/// Replaces each part of a term that computes on data by a table. Tests of control cells stay.
fn tabulated(term: &Term, is_condition: bool, tables: &mut Vec<Table>) -> Term {
    match term {
        Term::Const(_) => term.clone(),
        Term::Apply(Function::Same, operands)
            if is_condition && matches!(operands[..], [Term::Cell(_), Term::Cell(_) | Term::Const(_)]) =>
        {
            term.clone()
        }
        Term::Apply(function @ (Function::And | Function::Or | Function::Not), parts) if is_condition => {
            Term::apply(*function, parts.iter().map(|part| tabulated(part, true, tables)))
        }
        Term::Apply(Function::IfElse, parts) if !is_condition => {
            Term::apply(Function::IfElse, parts.iter().enumerate().map(|(at, part)| tabulated(part, at == 0, tables)))
        }
        _ => {
            tables.push(Table {
                term: term.clone(),
                cells: term.cells().into_iter().collect(),
                rows: BTreeMap::new(),
                default: None,
            });
            Term::Table(tables.len() - 1)
        }
    }
}

struct Analyser<'a> {
    store: &'a Store,
    most_values: usize,
    /// Each node's index among the cells.
    index: Vec<usize>,
    domains: Vec<Domain>,
    tables: Vec<Table>,
    agenda: Agenda,
}

pub fn analyse(graph: &mut Graph, cells: &[Node], most_values: usize) -> Analysis {
    let (mut tables, mut index) = (Vec::new(), vec![usize::MAX; graph.store.size()]);
    for step in &mut graph.steps {
        step.rewrite(|op| {
            vec![if let Op::Set(cell, term) = op { Op::Set(cell, tabulated(&term, false, &mut tables)) } else { op }]
        });
        step.guard = tabulated(&step.guard, true, &mut tables);
        Op::change_conditions(&mut step.ops, &mut |condition| tabulated(condition, true, &mut tables));
    }
    cells.iter().enumerate().for_each(|(at, cell)| index[cell.0] = at);
    let domains = cells.iter().map(|_| Domain::default()).collect();
    let mut analyser = Analyser { store: &graph.store, most_values, index, domains, tables, agenda: Agenda::default() };
    cells.iter().for_each(|&cell| _ = analyser.intern(cell, graph.store[cell].initial.clone()));
    let mut live = vec![false; graph.steps.len()];
    if !analyser.search(&graph.steps, &mut live) {
        analyser.close(&graph.steps, &mut live);
    }
    let Analyser { domains, tables, .. } = analyser;
    let steps = std::mem::take(&mut graph.steps).into_iter().zip(live).filter(|step| step.1);
    graph.steps = steps.map(|(step, _)| Step { ops: pruned(step.ops), ..step }).collect();
    Analysis { domains: cells.iter().copied().zip(domains).collect(), tables }
}

fn pruned(ops: Vec<Op>) -> Vec<Op> {
    let prune = |op: Op| match op {
        Op::If(branch) => match (branch.seen.each_ref().map(|seen| seen.get()), *branch) {
            ([true, true], Branch { condition, then, otherwise, .. }) => {
                Op::branch(condition, pruned(then), pruned(otherwise))
            }
            ([false, true], branch) => pruned(branch.then),
            ([true, false], branch) => pruned(branch.otherwise),
            ([false, false], _) => Vec::new(),
        },
        simple => vec![simple],
    };
    ops.into_iter().flat_map(prune).collect()
}

impl Analyser<'_> {
    fn domain(&self, cell: Node) -> &Domain {
        &self.domains[self.index[cell.0]]
    }

    /// The position of a value in a cell's domain, which grows if need be.
    fn intern(&mut self, cell: Node, value: Value) -> u32 {
        let domain = &mut self.domains[self.index[cell.0]];
        domain.position(&value).unwrap_or_else(|| {
            self.agenda.wake(cell, &value);
            domain.positions.insert(value.clone(), domain.values.len() as u32);
            domain.values.push(value);
            domain.values.len() as u32 - 1
        })
    }

    /// One row of a table, which is worked out once. A value for which the target has no more room is unknown.
    fn row(&mut self, table: usize, key: Vec<u32>, target: Option<Node>) -> Value {
        let Table { term, cells, rows, .. } = &self.tables[table];
        if let Some(known) = rows.get(&key) {
            return known.clone();
        }
        let mut value = term
            .evaluate(&|cell| self.domain(cell).values[key[cells.partition_point(|&it| it < cell)] as usize].clone());
        let is_computed = !matches!(term, Term::Cell(_));
        if let Some(cell) = target.filter(|&cell| is_computed && self.store[cell].kind == Kind::Data) {
            let domain = &mut self.domains[self.index[cell.0]];
            if domain.values.len() > self.most_values && domain.position(&value).is_none() && value != Value::Unknown {
                (domain.has_overflowed, value) = (true, Value::Unknown);
            }
        }
        self.tables[table].rows.insert(key, value.clone());
        value
    }

    fn value(&mut self, term: &Term, state: &[u32], target: Option<Node>) -> Value {
        match term {
            Term::Const(value) => value.clone(),
            Term::Cell(cell) => self.domain(*cell).values[state[self.index[cell.0]] as usize].clone(),
            Term::Table(table) => {
                let key = self.tables[*table].cells.iter().map(|cell| state[self.index[cell.0]]).collect();
                self.row(*table, key, target)
            }
            Term::Apply(Function::IfElse, parts) => {
                let chosen = if self.holds(&parts[0], state) { 1 } else { 2 };
                self.value(&parts[chosen], state, target)
            }
            _ => Value::Bool(self.holds(term, state)),
        }
    }

    fn holds(&mut self, term: &Term, state: &[u32]) -> bool {
        match term {
            Term::Apply(Function::And, parts) => parts.iter().all(|part| self.holds(part, state)),
            Term::Apply(Function::Or, parts) => parts.iter().any(|part| self.holds(part, state)),
            Term::Apply(Function::Not, inner) => !self.holds(&inner[0], state),
            Term::Apply(_, operands) => self.value(&operands[0], state, None) == self.value(&operands[1], state, None),
            _ => self.value(term, state, None) == Value::TRUE,
        }
    }

    /// Gives whether the operations ran to their end.
    fn run(&mut self, ops: &[Op], state: &mut [u32], chosen: &[(Node, &Value)]) -> bool {
        ops.iter().all(|op| {
            let (cell, value) = match op {
                Op::Set(cell, term) => (*cell, self.value(term, state, Some(*cell))),
                Op::Choose(cell, _) if let Some(choice) = chosen.iter().find(|it| it.0 == *cell) => {
                    (*cell, choice.1.clone())
                }
                Op::If(branch) => {
                    let holds = self.holds(&branch.condition, state);
                    branch.seen[usize::from(holds)].set(true);
                    return self.run(if holds { &branch.then } else { &branch.otherwise }, state, chosen);
                }
                _ => return !matches!(op, Op::Bound(_)),
            };
            state[self.index[cell.0]] = self.intern(cell, value);
            true
        })
    }

    /// Depth first, so that the values of whole runs are met early. Gives whether it saw every state.
    fn search(&mut self, steps: &[Step], live: &mut [bool]) -> bool {
        let mut leaving: BTreeMap<&Point, Vec<usize>> = BTreeMap::new();
        steps.iter().enumerate().for_each(|(at, step)| leaving.entry(&step.from).or_default().push(at));
        let threads: BTreeSet<Node> = leaving.keys().map(|point| point.cell).collect();
        let (mut pending, mut seen, mut work) = (vec![vec![0; self.domains.len()]], FxHashSet::default(), 0);
        while let Some(state) = pending.pop() {
            let points = threads.iter().map(|&cell| Point {
                cell,
                label: self.domain(cell).values[state[self.index[cell.0]] as usize].clone(),
            });
            let points = points.filter(|point| point.label != Value::Unset).collect_vec();
            for &at in points.iter().filter_map(|point| leaving.get(point)).flatten() {
                work += 20;
                if work > SEARCH_WORK {
                    return false;
                }
                if !self.holds(&steps[at].guard, &state) {
                    continue;
                }
                live[at] = true;
                let choices =
                    steps[at].choices().into_iter().map(|(cell, values)| values.iter().map(move |value| (cell, value)));
                for chosen in choices.multi_cartesian_product() {
                    let mut next = state.clone();
                    work += state.len() + 100;
                    if self.run(&steps[at].ops, &mut next, &chosen) && seen.insert(next.clone()) {
                        pending.push(next);
                    }
                }
            }
        }
        true
    }

    fn close(&mut self, steps: &[Step], live: &mut [bool]) {
        self.agenda = Agenda::new(steps.len());
        while let Some(at) = self.agenda.next_step() {
            if self.has_value(steps[at].from.cell, &steps[at].from.label) && self.may_be(&steps[at].guard)[1] {
                live[at] = true;
                self.spread(&steps[at].ops);
            }
        }
    }

    fn has_value(&mut self, cell: Node, value: &Value) -> bool {
        let is_there = self.domain(cell).position(value).is_some();
        if !is_there {
            self.agenda.wait(cell, Some(value));
        }
        is_there
    }

    fn spread(&mut self, ops: &[Op]) {
        self.agenda.spend(ops.len());
        for op in ops {
            let (cell, values) = match op {
                Op::Set(cell, term) => (*cell, self.values(term, Some(*cell))),
                Op::Choose(cell, values) => (*cell, values.clone()),
                Op::If(branch) => {
                    let possible = self.may_be(&branch.condition);
                    for (at, ops) in
                        [&branch.otherwise, &branch.then].into_iter().enumerate().filter(|it| possible[it.0])
                    {
                        branch.seen[at].set(true);
                        self.spread(ops);
                    }
                    continue;
                }
                _ => continue,
            };
            let most = self.store[cell].most;
            let fits = |value: &Value| {
                most.is_none_or(|most| value.as_integer().is_some_and(|it| (0..=most as i64).contains(&it)))
            };
            values.into_iter().filter(fits).for_each(|value| _ = self.intern(cell, value));
        }
    }

    fn values(&mut self, term: &Term, target: Option<Node>) -> Vec<Value> {
        match term {
            Term::Const(value) => vec![value.clone()],
            Term::Cell(cell) => {
                self.agenda.wait(*cell, None);
                self.agenda.spend(self.domain(*cell).values.len());
                self.domain(*cell).values.clone()
            }
            Term::Table(table) => {
                self.tables[*table].cells.iter().for_each(|&cell| self.agenda.wait(cell, None));
                self.agenda.spend(self.tables[*table].rows.len());
                let sizes = self.tables[*table].cells.iter().map(|&cell| self.domain(cell).values.len()).collect_vec();
                let rows = sizes.iter().fold(1usize, |rows, &size| rows.saturating_mul(size));
                if rows > MOST_ROWS && sizes.len() > 1 {
                    self.tables[*table].default = Some(self.tables[*table].term.evaluate(&|_| Value::Unknown));
                } else if rows > self.tables[*table].rows.len() {
                    for key in sizes.iter().map(|&size| 0..size as u32).multi_cartesian_product() {
                        let value = self.row(*table, key, target);
                        target.filter(|&cell| self.store[cell].kind == Kind::Data).map(|cell| self.intern(cell, value));
                    }
                }
                self.tables[*table].rows.values().chain(&self.tables[*table].default).cloned().collect()
            }
            _ => {
                let (possible, branches) = (self.may_be(&term.operands()[0]), term.operands()[1..].iter().rev());
                branches.zip(possible).filter(|it| it.1).flat_map(|it| self.values(it.0, target)).collect()
            }
        }
    }

    /// Whether a condition can be false, and whether it can be true.
    fn may_be(&mut self, term: &Term) -> [bool; 2] {
        match term {
            Term::Apply(junction @ (Function::And | Function::Or), parts) => {
                self.agenda.spend(parts.len());
                let parts = parts.iter().map(|part| self.may_be(part)).collect_vec();
                let decisive = usize::from(*junction == Function::Or);
                [0, 1].map(|it| {
                    if it == decisive { parts.iter().any(|part| part[it]) } else { parts.iter().all(|part| part[it]) }
                })
            }
            Term::Apply(Function::Not, inner) => {
                let [can_fail, can_hold] = self.may_be(&inner[0]);
                [can_hold, can_fail]
            }
            Term::Apply(_, operands) if let [Term::Cell(cell), Term::Const(value)] = &operands[..] => {
                let can_hold = self.has_value(*cell, value);
                let can_fail = self.domain(*cell).values.len() > usize::from(can_hold);
                if !can_fail {
                    self.agenda.wait(*cell, None);
                }
                [can_fail, can_hold]
            }
            Term::Apply(..) => [true, true],
            _ => {
                let values = self.values(term, None);
                [values.iter().any(|value| *value != Value::TRUE), values.contains(&Value::TRUE)]
            }
        }
    }
}
