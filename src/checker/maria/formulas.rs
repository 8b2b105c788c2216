//! Formulas for MARIA's command line, and the propositions about markings that they and `reject` use.

use itertools::Itertools;

use super::places::Holding;
use super::printer::{Printer, Read, Scope};
use crate::checker::names::comment;
use crate::checker::text::wrap;
use crate::ir::{ActionId, Expr, Formula, Multiset, VarId};

impl Printer<'_> {
    pub fn formula(&mut self, formula: &Formula, propositions: &mut Vec<String>) -> String {
        let mut parts = formula.children().iter().map(|part| self.formula(part, propositions)).collect_vec();
        parts.iter_mut().filter(|part| part.contains(' ')).for_each(|part| *part = format!("({part})"));
        match formula {
            Formula::Atom(atom) => self.proposition(&atom.condition, &atom.text, propositions),
            Formula::And(_) => parts.join(" && "),
            Formula::Or(_) => parts.join(" || "),
            Formula::Next(_) => format!("() {}", parts[0]),
            Formula::Until(operands) if operands[0].is(true) => format!("<> {}", parts[1]),
            Formula::Release(operands) if operands[0].is(false) => format!("[] {}", parts[1]),
            Formula::Until(_) => parts.join(" until "),
            Formula::Release(_) | Formula::On(..) => parts.join(" release "),
        }
    }

    fn proposition(&mut self, condition: &Expr, text: &str, propositions: &mut Vec<String>) -> String {
        let body = self.about_marking(condition);
        // MARIA would fold a constant into the formula, and decline what is left.
        if let Ok(holds) = body.parse() {
            return if holds { "alive" } else { "!alive" }.into();
        }
        let known = propositions.iter().find_map(|it| it.strip_suffix(&format!(": {body};"))?.rsplit_once("\nprop "));
        known.map(|known| known.1.to_owned()).unwrap_or_else(|| {
            let name = self.names.issue(&format!("q{}", propositions.len() + 1));
            propositions.push(format!("// {}\nprop {name}: {body};", comment(text)));
            name
        })
    }

    /// A condition sees a token only by filtering its place, so there is one filter for each that it reads.
    pub fn about_marking(&mut self, condition: &Expr) -> String {
        (self.reads, self.reads_halted, self.single_rows) = Default::default();
        self.is_in_proposition = true;
        let test = self.term(&self.grounded(condition), &Scope::default()).text;
        self.is_in_proposition = false;
        if test.parse::<bool>().is_ok() {
            return test;
        }
        let reads = self.reads.clone();
        let filter = |(variable, key): Read| match self.holding(variable) {
            Holding::Tokens => None,
            Holding::Value => Some((self.variable(variable, &key), self.place(variable), String::new())),
            Holding::Column(_) => {
                let row = self.row(variable, &key);
                Some((
                    row.clone(),
                    self.place(variable),
                    self.has_key(&row, variable, &key).map(|it| it + " &&").join(" "),
                ))
            }
        };
        let filters = reads.into_iter().filter_map(filter).unique().collect_vec();
        let halted = self.reads_halted.then(|| ("halted".into(), "halted".into(), String::new()));
        let filters = filters.into_iter().chain(halted).collect_vec();
        let mut opening = filters
            .iter()
            .map(|(name, place, test)| format!("cardinality (subset {name} {{ place {place} }} ({test}\n  "));
        format!("{}atom ({}){}", opening.join(""), wrap(&test, 8, "\n  "), ")) == 1".repeat(filters.len()))
    }

    /// Leaves whole the question whether a place is empty.
    fn grounded(&self, condition: &Expr) -> Expr {
        let has_tokens = |set: VarId| self.holding(set) == Holding::Tokens;
        match condition {
            Expr::Not(_) | Expr::And(_) | Expr::Or(_) => condition.map_children(|part| self.grounded(part)),
            _ if Multiset::emptied_in(condition).is_some_and(has_tokens) => condition.clone(),
            _ => self.grounder.expr(condition),
        }
    }

    /// The condition that some token enables one of the [`Self::takers`].
    pub fn can_take(&mut self, action: ActionId) -> String {
        let (set, guard) = self.takers[&action].clone();
        let fields = self.fields(set).into_iter().map(|(field, ty)| (format!("other.{field}"), Some(ty)));
        let scope = self.system[action].params.iter().copied().zip(fields).collect();
        match (self.condition(&guard, &scope), self.place(set)) {
            (test, place) if test == "true" => format!("cardinality (place {place}) > 0"),
            (test, _) if test == "false" => "cardinality (place halted) == 0".into(),
            (test, place) => format!("cardinality (subset other {{ place {place} }} (atom ({test}))) > 0"),
        }
    }

    fn row(&mut self, column: VarId, key: &[Expr]) -> String {
        let name =
            format!("{} {}", self.place(column), key.iter().map(|it| self.system.show(it).replace('-', "m")).join(" "));
        self.names.in_scope("row", [name]).remove(0)
    }

    fn has_key(&mut self, token: &str, variable: VarId, key: &[Expr]) -> std::vec::IntoIter<String> {
        let fields = self.fields(variable).into_iter().zip(key);
        let tests = fields.map(|((field, ty), value)| {
            format!("{token}.{field} == {}", self.fitted(value, Some(ty), &Scope::default()))
        });
        tests.collect_vec().into_iter()
    }

    /// What stands for a read inside those filters.
    pub fn looked_at(&mut self, (variable, key): &Read) -> String {
        let (variable, place) = (*variable, self.place(*variable));
        match self.holding(variable) {
            Holding::Value => self.variable(variable, key),
            Holding::Column(table) => {
                let at = key.len() + self.places.tables[&table].iter().take_while(|&&it| it != variable).count();
                format!("{}.{}", self.row(variable, key), self.fields(variable)[at].0)
            }
            Holding::Tokens if key.is_empty() => format!("is int cardinality (place {place})"),
            Holding::Tokens => {
                format!(
                    "is int cardinality (subset it {{ place {place} }} ({}))",
                    self.has_key("it", variable, key).join(" && ")
                )
            }
        }
    }

    /// The condition that a place has more equal tokens than the model allows.
    pub fn is_overfull(&self, variable: VarId) -> String {
        let (system, place) = (self.system, format!("place {}", self.place(variable)));
        let most = system[system[variable].ty].high;
        match Multiset::counted_by(system, variable) {
            None => format!("cardinality ({place}) > {most}"),
            Some(_) => format!(
                "cardinality (subset it {{ {place} }} (cardinality (subset other {{ {place} }} (other == it)) > {most})) > 0"
            ),
        }
    }
}
