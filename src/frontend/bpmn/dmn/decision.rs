//! A decision, and its result as one term.

use std::sync::Arc;

use itertools::Itertools;

use crate::frontend::bpmn::data::{Dialect, Function, HitPolicy, Step, Term};
use crate::limits;
use crate::source::Span;

pub struct Decision {
    pub id: String,
    pub name: String,
    pub origin: Span,
    pub logic: Logic,
    /// The decisions that it needs, each under the names by which it may read their results.
    pub required: Vec<(Vec<Step>, Term)>,
}

pub enum Logic {
    Table(Table),
    Literal(Term),
}

pub struct Table {
    pub policy: HitPolicy,
    /// Each with its text.
    pub inputs: Vec<(Term, String)>,
    pub outputs: Vec<Arc<str>>,
    pub rules: Vec<Rule>,
    /// For each output, its value when no rule matches.
    pub defaults: Vec<Term>,
}

pub struct Rule {
    /// From 1, in the order of the file.
    pub number: usize,
    pub origin: Span,
    /// One for each input, about [`Term::Input`].
    pub tests: Vec<Term>,
    pub results: Vec<Term>,
}

/// The form in which a process gets the result.
#[derive(Clone, Copy)]
pub enum Mapping {
    /// As DMN defines it: a list only for several hits, and a context only for several outputs.
    Natural,
    Fixed {
        is_single: bool,
        has_names: bool,
    },
}

impl Mapping {
    /// Camunda 7's `mapDecisionResult`.
    pub fn named(name: &str) -> Self {
        Self::Fixed {
            is_single: name.starts_with("single"),
            has_names: !matches!(name, "singleEntry" | "collectEntries"),
        }
    }
}

impl Decision {
    pub fn title(&self) -> String {
        format!("decision \"{}\"", self.name)
    }

    pub fn outputs(&self) -> &[Arc<str>] {
        if let Logic::Table(table) = &self.logic { &table.outputs } else { &[] }
    }

    /// With the results of the decisions that it needs in place of their names.
    pub fn bind(&self, term: &Term) -> Term {
        let bound = term.replace(&mut |leaf| {
            let Term::Variable(steps) = leaf else { return None };
            self.required
                .iter()
                .find_map(|(name, result)| Some(result.clone().select_all(steps.strip_prefix(&name[..])?)))
        });
        if bound.size(limits::EXPRESSION_NODES) > limits::EXPRESSION_NODES { Term::UNKNOWN } else { bound }
    }

    pub fn result(&self, mapping: Mapping) -> Term {
        self.bind(&match &self.logic {
            Logic::Table(table) => {
                table.result(&table.inputs.iter().map(|input| input.0.clone()).collect_vec(), mapping)
            }
            Logic::Literal(term)
                if let Mapping::Natural | Mapping::Fixed { is_single: true, has_names: false } = mapping =>
            {
                term.clone()
            }
            Logic::Literal(_) => Term::UNKNOWN,
        })
    }
}

impl Rule {
    pub fn condition(&self, inputs: &[Term]) -> Term {
        let tests =
            self.tests.iter().zip(inputs).filter(|it| *it.0 != Term::TRUE).map(|(test, input)| test.about(input));
        Term::apply(Function::And(Dialect::Feel), tests)
    }
}

impl Table {
    pub fn has_single_hit(&self) -> bool {
        !matches!(self.policy, HitPolicy::Collect(_))
    }

    pub fn has_default(&self) -> bool {
        self.defaults.iter().any(|default| *default != Term::NULL)
    }

    pub fn result(&self, inputs: &[Term], mapping: Mapping) -> Term {
        let (is_single, has_names) = match mapping {
            Mapping::Natural => (self.policy != HitPolicy::Collect(None), self.outputs.len() > 1),
            Mapping::Fixed { is_single, has_names } => (is_single, has_names),
        };
        let named = |values: &[Term]| match values.first() {
            _ if has_names => Term::Apply(Function::Context(self.outputs.clone().into()), values.into()),
            first => first.cloned().unwrap_or(Term::NULL),
        };
        let aggregates = matches!(self.policy, HitPolicy::Collect(Some(_)));
        let row =
            |values: &[Term]| if aggregates { values.first().cloned().unwrap_or(Term::NULL) } else { named(values) };
        let rules = self.rules.iter().flat_map(|rule| [rule.condition(inputs), row(&rule.results)]);
        let default = if self.has_default() { row(&self.defaults) } else { Term::NULL };
        let table = Term::apply(Function::Table(self.policy, is_single && !aggregates), rules.chain([default]));
        match (aggregates, is_single) {
            (false, _) => table,
            (true, true) => named(&vec![table; self.outputs.len()]),
            (true, false) => Term::apply(Function::List, [named(&vec![table; self.outputs.len()])]),
        }
    }
}
