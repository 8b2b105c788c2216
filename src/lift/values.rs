//! Values along a run in words: why an invariant is false, and what `--show` asks for.

use itertools::Itertools;

use crate::ir::{
    Expr, Goal, Interpreter, Observation, Observed, Part, PartKind, Property, Quantifier, State, System, TypeId,
};
use crate::replay::Step;
use crate::source::Sources;
use crate::source::text::with_values;

/// How many objects are named, and how many lines are given.
const MOST_NAMED: usize = 6;
const MOST_LINES: usize = 12;

/// A state of a run, with the step that events refer to.
pub struct Moment<'a> {
    pub system: &'a System,
    pub state: &'a State,
    pub step: Option<&'a Step>,
}

impl Moment<'_> {
    /// Nothing if it divides by zero or misses an array.
    fn value(&self, expr: &Expr) -> Option<i64> {
        Interpreter(self.system).value(expr, self.state, self.step.map(|step| (&step.call, &step.log[..]))).ok()
    }

    pub fn holds(&self, condition: &Expr) -> Option<bool> {
        self.value(condition).map(|value| value != 0)
    }

    fn single(&self, expr: &Expr, ty: Option<TypeId>) -> Option<String> {
        let value = self.value(expr)?;
        Some(match ty {
            Some(ty) => self.system.show_value(ty, value),
            None if self.system.is_boolean(expr) => (value != 0).to_string(),
            None => value.to_string(),
        })
    }

    fn observed(&self, value: &Observed) -> Option<String> {
        match value {
            Observed::Single(expr, ty) => self.single(expr, *ty),
            Observed::Set(members) => {
                let holds: Vec<bool> = members.iter().map(|member| self.holds(&member.1)).collect::<Option<_>>()?;
                let names = members.iter().zip(holds).filter(|it| it.1).map(|(member, _)| self.system.show(&member.0));
                Some(format!("{{{}}}", names.format(", ")))
            }
            Observed::List(items) => {
                Some(format!("[{}]", items.iter().map(|it| self.observed(it)).collect::<Option<Vec<_>>>()?.join(", ")))
            }
        }
    }

    pub fn show(&self, observation: &Observation) -> String {
        match self.holds(&observation.undefined) {
            Some(false) => self.observed(&observation.value).unwrap_or_else(|| "undefined".into()),
            _ => "not tracked".into(),
        }
    }

    /// The values of those parts of an invariant that make it false here.
    pub fn why_false(&self, property: &Property, sources: &Sources) -> Vec<String> {
        // A front end may give a property another goal, which the parts then do not explain.
        let whole = match (&property.goal, &property.parts) {
            (Goal::Invariant(goal), Some(whole)) if goal.conjuncts().ends_with(whole.value.conjuncts()) => whole,
            _ => return Vec::new(),
        };
        let mut reasons = Reasons { moment: self, sources, bound: Vec::new(), lines: Vec::new() };
        if whole.kind != PartKind::Atom && self.holds(&whole.value) == Some(false) {
            reasons.explain(whole);
        }
        reasons.lines.into_iter().unique().take(MOST_LINES).collect()
    }
}

struct Reasons<'a> {
    moment: &'a Moment<'a>,
    sources: &'a Sources,
    /// The variables of the enclosing quantifiers.
    bound: Vec<(String, Expr)>,
    lines: Vec<String>,
}

impl Reasons<'_> {
    /// As it was written, with the values of quantified variables in their place.
    fn text(&self, part: &Part) -> String {
        let written = self.sources.text(part.span.file)[part.span.range()].split_whitespace().join(" ");
        with_values(&written, |word| Some(self.moment.system.show(&self.bound.iter().rfind(|it| it.0 == word)?.1)))
    }

    fn explain(&mut self, part: &Part) {
        let Some(shown) = self.moment.single(&part.value, part.ty).filter(|_| self.lines.len() < MOST_LINES) else {
            return;
        };
        let holds = self.moment.holds(&part.value) == Some(true);
        let deciding = |value: bool| part.parts.iter().find(|it| self.moment.holds(&it.value) == Some(value));
        let says = format!("`{}` is {shown}", self.text(part));
        match part.kind {
            PartKind::Quantified(quantifier) => self.quantified(part, quantifier, holds, &says),
            _ if part.value.as_constant().is_some() => {}
            PartKind::Junction(value)
                if value == holds
                    && let Some(first) = deciding(value) =>
            {
                self.explain(first)
            }
            PartKind::Implication if holds => self.lines.push(says + "."),
            _ if part.parts.iter().all(|it| it.value.as_constant().is_some()) => self.lines.push(says + "."),
            _ => part.parts.iter().for_each(|it| self.explain(it)),
        }
    }

    fn quantified(&mut self, part: &Part, quantifier: Quantifier, holds: bool, says: &str) {
        let mut found = Vec::new();
        self.instances(part, quantifier, &[], &mut found);
        let values = |values: &[(String, Expr)]| {
            values.iter().map(|(name, it)| format!("{name} = {}", self.moment.system.show(it))).join(", ")
        };
        let mut names = found.iter().take(MOST_NAMED).map(|instance| values(&instance.0)).join("; ");
        if found.len() > MOST_NAMED {
            names += &format!("; and {} more", found.len() - MOST_NAMED);
        }
        let Some((values, body)) = found.into_iter().next() else { return self.lines.push(format!("{says}.")) };
        self.lines.push(match quantifier {
            Quantifier::Forall if self.lines.is_empty() && !holds => format!("It fails for {names}."),
            Quantifier::Count | Quantifier::Sum => return self.lines.push(format!("{says}, from {names}.")),
            _ => format!("{says} for {names}."),
        });
        let outer = self.bound.len();
        self.bound.extend(values);
        self.explain(body);
        self.bound.truncate(outer);
    }

    /// Those that make a `forall` false, or add to another quantifier. Quantifiers of one kind in a row count as one.
    fn instances<'p>(
        &self,
        part: &'p Part,
        quantifier: Quantifier,
        outer: &[(String, Expr)],
        found: &mut Vec<(Vec<(String, Expr)>, &'p Part)>,
    ) {
        for instance in
            part.parts.iter().filter(|it| self.moment.holds(&it.value) == Some(quantifier != Quantifier::Forall))
        {
            let (PartKind::Instance(values), [body]) = (&instance.kind, &instance.parts[..]) else { continue };
            match body.kind {
                PartKind::Quantified(inner) if inner == quantifier => {
                    self.instances(body, quantifier, &[outer, values].concat(), found)
                }
                _ => found.push(([outer, values].concat(), body)),
            }
        }
    }
}
