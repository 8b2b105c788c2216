//! Folded terms and formulas as SMV text.
//!
//! NuSMV evaluates every operand, and refuses a file in which one may have no value. So each term here has a value
//! in every state, also where the conditions to its left would keep a program from asking for it.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::identifiers::Identifiers;
use super::modules::{MAIN, Modules};
use crate::ir::{ActionId, BOOL, Expr, LocalId, Op, State, System, TableId, TypeId};
use crate::passes::ground::Grounder;

/// The IR counts enumerations as integers, but SMV does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Boolean,
    Integer,
    Symbolic(TypeId),
}

pub struct Printer<'a> {
    pub system: &'a System,
    pub grounder: Grounder<'a>,
    pub initial: State,
    pub identifiers: Identifiers,
    pub modules: Modules,
    /// The module that is being written.
    pub scope: usize,
    /// The action that is being written, after which the definitions that folding has made are named.
    pub action: Option<ActionId>,
    /// For each module, how often its members have asked for each name.
    pub member_names: Vec<FxHashMap<String, usize>>,
    /// The locals that are inputs or keys of a module, each with its name and whether that is one of `main`.
    pub locals: FxHashMap<LocalId, (String, bool)>,
    /// The constants of enumerations that were printed.
    pub symbols: IndexSet<String>,
    /// For each action, the conditions under which it is enabled.
    pub enabled: FxHashMap<ActionId, Vec<String>>,
    definition_sorts: Vec<Sort>,
    /// How many definitions the system had before folding.
    own_definitions: usize,
}

/// Items with a separator, on several lines if they are many.
pub fn wrapped(items: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> String {
    const WIDTH: usize = 90;
    let (mut text, mut line_start) = (String::new(), 0);
    for item in items {
        if !text.is_empty() && text.len() - line_start + item.as_ref().len() > WIDTH {
            text += separator.trim_end();
            line_start = text.len();
            text += "\n      ";
        } else if !text.is_empty() {
            text += separator;
        }
        text += item.as_ref();
    }
    text
}

pub fn any_of(conditions: &[String]) -> String {
    if conditions.is_empty() { "FALSE".into() } else { wrapped(conditions, " | ") }
}

pub fn one_of(subject: &str, values: &[impl AsRef<str>]) -> String {
    match values {
        [only] => format!("{subject} = {}", only.as_ref()),
        _ => format!("{subject} in {{{}}}", wrapped(values, ", ")),
    }
}

pub fn case(branches: Vec<(String, String)>, otherwise: String) -> String {
    if branches.is_empty() {
        return otherwise;
    }
    let branches = branches.into_iter().chain([("TRUE".to_owned(), otherwise)]);
    format!("case {} esac", wrapped(branches.map(|(condition, value)| format!("{condition} : {value};")), " "))
}

impl<'a> Printer<'a> {
    pub fn new(system: &'a System, own_definitions: usize, identifiers: Identifiers, modules: Modules) -> Self {
        let mut printer = Self {
            system,
            grounder: Grounder::new(system).keeping_calls(),
            initial: system.initial_state(),
            identifiers,
            member_names: vec![FxHashMap::default(); modules.0.len()],
            modules,
            scope: MAIN,
            action: None,
            locals: FxHashMap::default(),
            symbols: IndexSet::new(),
            enabled: FxHashMap::default(),
            definition_sorts: Vec::new(),
            own_definitions,
        };
        for definition in &system.definitions {
            printer.definition_sorts.push(printer.sort(&definition.body).unwrap_or(Sort::Integer));
        }
        printer
    }

    pub fn sort_of(&self, ty: TypeId) -> Sort {
        match &self.system[ty] {
            _ if ty == BOOL => Sort::Boolean,
            values if values.size() > 0 && values.symbols.len() == values.size() => Sort::Symbolic(ty),
            _ => Sort::Integer,
        }
    }

    /// The type of a variable that takes these values, which are in order.
    pub fn declaration(&mut self, ty: TypeId, values: &[i64]) -> String {
        match (self.sort_of(ty), values) {
            (Sort::Boolean, _) => "boolean".into(),
            (Sort::Integer, [low, .., high]) if high - low < values.len() as i64 => format!("{low}..{high}"),
            (sort, _) => format!("{{{}}}", wrapped(values.iter().map(|&value| self.constant(value, sort)), ", ")),
        }
    }

    pub fn constant(&mut self, value: i64, sort: Sort) -> String {
        match sort {
            Sort::Boolean => if value == 0 { "FALSE" } else { "TRUE" }.into(),
            Sort::Integer => value.to_string(),
            Sort::Symbolic(ty) => {
                // Only a step that has already faulted has a value outside the type.
                let value = value.clamp(self.system[ty].low, self.system[ty].high);
                let symbol = self.identifiers.symbol(self.system[ty].symbol(value).unwrap_or_default(), value);
                self.symbols.insert(symbol.clone());
                symbol
            }
        }
    }

    pub fn condition(&mut self, term: &Expr) -> String {
        self.term(term, Sort::Boolean)
    }

    /// A condition that can stand beside `&`.
    pub fn clause(&mut self, term: &Expr) -> String {
        let text = self.condition(term);
        if matches!(term, Expr::And(_) | Expr::Or(_)) { format!("({text})") } else { text }
    }

    pub fn term(&mut self, term: &Expr, wanted: Sort) -> String {
        let text = match term {
            _ if let Some(value) = term.as_constant() => return self.constant(value, wanted),
            Expr::Read(variable, indices) => return self.read(*variable, indices, wanted),
            Expr::Lookup(table, key) => {
                let sort = self.sort_of(self.system[*table].ty);
                self.named(term, &self.system[*table].name, |printer| printer.lookup(*table, key, sort))
            }
            Expr::Ite(parts) if parts[1..] == [Expr::Int(1), Expr::Int(0)] && wanted == Sort::Integer => {
                return format!("toint({})", self.condition(&parts[0]));
            }
            Expr::Ite(_) => return self.choice(term, wanted),
            Expr::Call(id, arguments) => {
                let (definition, sort) = (&self.system[*id], self.definition_sorts[id.index()]);
                let action = self.action.filter(|_| id.index() >= self.own_definitions).map(|it| &self.system[it].name);
                let constants = arguments.iter().filter(|it| it.as_constant().is_some()).map(|it| self.system.show(it));
                let name = action.into_iter().chain([&definition.name]).cloned().chain(constants).join(" ");
                self.named(term, &name, |printer| {
                    printer
                        .term(&printer.grounder.expr(&definition.body.substitute(&definition.params, arguments)), sort)
                })
            }
            Expr::Local(local) if let Some((name, is_global)) = self.locals.get(local) => {
                if *is_global {
                    self.global(name)
                } else {
                    name.clone()
                }
            }
            Expr::Not(inner) => format!("!{}", self.operand(inner, Sort::Boolean)),
            Expr::And(items) => wrapped(items.iter().map(|item| self.clause(item)), " & "),
            Expr::Or(items) => wrapped(items.iter().map(|item| self.clause(item)), " | "),
            Expr::Binary(op, operands) => self.binary(*op, &operands[0], &operands[1]),
            Expr::Enabled(action) => format!("({})", any_of(self.enabled.get(action).map_or(&[], Vec::as_slice))),
            Expr::Ended => self.global("ended"),
            Expr::Beyond => self.global("stopped"),
            // Folding and observing leave no such term. NuSMV would refuse the file at this word.
            _ => "?".into(),
        };
        self.convert(text, self.sort(term).unwrap_or(Sort::Integer), wanted)
    }

    /// Nothing for a number, which can be written in any sort.
    fn sort(&self, term: &Expr) -> Option<Sort> {
        Some(match term {
            Expr::Int(_) | Expr::Symbol(..) => return None,
            Expr::Read(variable, _) => self.sort_of(self.system[*variable].ty),
            Expr::Lookup(table, _) => self.sort_of(self.system[*table].ty),
            Expr::Local(local) => self.sort_of(self.system[*local].ty),
            Expr::Call(definition, _) => self.definition_sorts[definition.index()],
            _ if self.system.is_boolean(term) => Sort::Boolean,
            Expr::Ite(parts) => self.common_sort(&parts[1], &parts[2]),
            _ => Sort::Integer,
        })
    }

    /// A sort that has the values of both terms.
    fn common_sort(&self, left: &Expr, right: &Expr) -> Sort {
        let named =
            |term: &Expr| if let Expr::Symbol(ty, _) = term { Some(self.sort_of(*ty)) } else { self.sort(term) };
        let fits = |term: &Expr, sort: Sort| match (self.sort(term), sort) {
            (None, Sort::Symbolic(ty)) => self.system.range(term).within(self.system[ty].range()),
            (own, _) => own.is_some_and(|own| self.is_part_of(own, sort)),
        };
        let mut candidates = [left, right].into_iter().filter_map(named);
        candidates.find(|&sort| fits(left, sort) && fits(right, sort)).unwrap_or(Sort::Integer)
    }

    fn is_part_of(&self, part: Sort, whole: Sort) -> bool {
        match (part, whole) {
            (Sort::Symbolic(part), Sort::Symbolic(whole)) if part != whole => self.system[part]
                .values()
                .all(|value| self.system[part].symbol(value) == self.system[whole].symbol(value)),
            _ => part == whole,
        }
    }

    pub fn convert(&mut self, text: String, own: Sort, wanted: Sort) -> String {
        let ty = match (own, wanted) {
            _ if self.is_part_of(own, wanted) => return text,
            (Sort::Boolean, _) | (_, Sort::Boolean) => BOOL,
            (Sort::Symbolic(ty), _) | (_, Sort::Symbolic(ty)) => ty,
            (Sort::Integer, Sort::Integer) => return text,
        };
        let (low, high) = (self.system[ty].low, self.system[ty].high);
        let branch = |value| (format!("({text}) = {}", self.constant(value, own)), self.constant(value, wanted));
        case((low..high).map(branch).collect(), self.constant(high, wanted))
    }

    fn operand(&mut self, term: &Expr, wanted: Sort) -> String {
        let text = self.term(term, wanted);
        let is_bracketed =
            ["case ", "toint("].iter().any(|it| text.starts_with(it)) && matches!(term, Expr::Ite(_) | Expr::Read(..));
        if is_bracketed || !text.contains([' ', '-', '!']) { text } else { format!("({text})") }
    }

    /// An operand of a comparison or of a sum.
    fn summand(&mut self, term: &Expr, wanted: Sort) -> String {
        match term {
            Expr::Binary(Op::Add, _) => self.term(term, wanted),
            _ => self.operand(term, wanted),
        }
    }

    fn binary(&mut self, op: Op, left: &Expr, right: &Expr) -> String {
        let sort = if matches!(op, Op::Eq | Op::Ne) { self.common_sort(left, right) } else { Sort::Integer };
        let [left, mut second] = [left, right].map(|term| match op.is_comparison() || op == Op::Add {
            true => self.summand(term, sort),
            false => self.operand(term, sort),
        });
        let range = self.system.range(right);
        if matches!(op, Op::Div | Op::Rem) && range.contains(0) {
            // NuSMV may divide by a 0 in a branch that cannot be taken, so a small divisor is listed without its 0.
            second = if range.high - range.low <= 16 {
                let values = (range.low..=range.high).filter(|value| !matches!(value, 0 | 1));
                case(values.map(|value| (format!("{second} = {value}"), value.to_string())).collect(), "1".into())
            } else {
                format!("case {second} = 0 : 1; TRUE : {second}; esac")
            };
        }
        let symbol = match op {
            Op::Eq => "=",
            Op::Rem => "mod",
            _ => op.symbol(),
        };
        format!("{left} {symbol} {second}")
    }

    fn choice(&mut self, mut term: &Expr, wanted: Sort) -> String {
        let mut branches = Vec::new();
        while let Expr::Ite(parts) = term {
            branches.push((self.condition(&parts[0]), self.term(&parts[1], wanted)));
            term = &parts[2];
        }
        case(branches, self.term(term, wanted))
    }

    /// The condition that the indices have these values. None if they never do.
    pub fn has_values(&mut self, indices: &[Expr], values: &[i64]) -> Option<String> {
        let pairs = || indices.iter().zip(values);
        pairs().all(|(index, &value)| self.system.range(index).contains(value)).then(|| {
            let constant = |index: &Expr, value: i64| match self.system.is_boolean(index) {
                true => Expr::Bool(value != 0),
                false => Expr::Int(value),
            };
            let same = Expr::all(pairs().map(|(index, &value)| index.clone().equals(constant(index, value))));
            self.condition(&same)
        })
    }

    fn lookup(&mut self, table: TableId, key: &[Expr], wanted: Sort) -> String {
        let table = &self.system[table];
        let mut keys_by_value: BTreeMap<i64, Vec<&[i64]>> = BTreeMap::new();
        for (entry, &value) in table.entries.iter().filter(|(_, value)| **value != table.default) {
            keys_by_value.entry(value).or_default().push(entry);
        }
        let branch =
            |(value, entries): (i64, Vec<&[i64]>)| Some((self.is_among(key, &entries)?, self.constant(value, wanted)));
        let branches: Vec<(String, String)> = keys_by_value.into_iter().filter_map(branch).collect();
        match &branches[..] {
            [(condition, _)] if wanted == Sort::Boolean && table.default == 0 => condition.clone(),
            _ => case(branches, self.constant(table.default, wanted)),
        }
    }

    fn is_among(&mut self, key: &[Expr], entries: &[&[i64]]) -> Option<String> {
        let [only] = key else {
            let matches: Vec<String> = entries.iter().filter_map(|entry| self.has_values(key, entry)).collect();
            return (!matches.is_empty()).then(|| any_of(&matches));
        };
        let (sort, range) = (self.sort(only).unwrap_or(Sort::Integer), self.system.range(only));
        let possible = entries.iter().filter(|entry| range.contains(entry[0]));
        let values: Vec<String> = possible.map(|entry| self.constant(entry[0], sort)).collect();
        (!values.is_empty()).then(|| one_of(&self.operand(only, sort), &values))
    }
}
