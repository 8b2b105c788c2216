//! What the atoms of a property mean: tuples, the names of rules, and the contexts around them.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::Architecture;
use super::context::{InstanceTracker, Markers};
use super::evaluate::{equal, kind_of};
use super::model::{Field, Form, Instance, RuleId, Shape, SpaceId, find};
use super::ranges::Ranges;
use super::storage::Bag;
use super::syntax::{Label, is_wildcard};
use crate::ir::{BOOL, Expr, Fairness, Formula, Op, Quantifier, Strength, System, Trigger};
use crate::limits;
use crate::property::{self, Bindings, HowMany, Logic, Member, Name, Scope, Term, TermKind, Value};
use crate::source::{Diagnostic, Fallible, Span};

pub struct Atoms<'a> {
    pub system: &'a mut System,
    pub architecture: &'a Architecture,
    /// The contexts around the current term, from the outside.
    contexts: Vec<(Instance, Markers)>,
    /// The texts of the model, and then those that only properties have.
    texts: IndexSet<String>,
    pub ranges: Ranges,
    /// Each tuple that a property asks for, with its space and every form that it was given.
    pub asked: IndexMap<Span, (SpaceId, Vec<Form>)>,
}

impl<'a> Atoms<'a> {
    pub fn new(system: &'a mut System, architecture: &'a Architecture) -> Self {
        let texts = architecture.model.constants.texts.clone();
        Self { system, architecture, contexts: Vec::new(), texts, ranges: Ranges::default(), asked: IndexMap::new() }
    }

    /// The instance in which a tuple is looked up.
    fn here(&self) -> Instance {
        self.contexts.last().map_or(Instance { space: self.architecture.model.root, slot: 1 }, |context| context.0)
    }

    /// A term that stands for a value, where a text is no tuple.
    fn field_value(&mut self, term: &Term, bound: &Bindings) -> Fallible<Value> {
        let (constants, text_type) = (&self.architecture.model.constants, self.architecture.model.constants.text_type);
        match &term.kind {
            TermKind::Text(text) => {
                let number = self.texts.insert_full(text.clone()).0 as i64;
                Ok(Value::named(text_type, self.system.constant(text_type, number)))
            }
            TermKind::Name(name) if bound.get(&name.text).is_none() && !constants.params.contains_key(&name.text) => {
                let help = format!(
                    "bind it with `forall {0}:`, write `_` for any value, or `\"{0}\"` for the text",
                    name.text
                );
                Err(Diagnostic::error("unbound", format!("nothing binds `{}`", name.text)).at(name.span).help(help))
            }
            _ => property::value(self, term, bound),
        }
    }

    fn field(&mut self, term: &Term, bound: &Bindings) -> Fallible<Field> {
        if is_wildcard(term) {
            return Ok(Field::Variable(0));
        }
        let value = self.field_value(term, bound)?;
        let varying = || Diagnostic::error("type", format!("`{}` is not a constant", term.text())).at(term.span);
        Ok(Field::Constant(kind_of(&value, term)?, value.expr.as_constant().ok_or_else(varying)?))
    }

    /// A tag without quotes must be one that the model has, or a typo would pass for a tuple.
    fn tag(&self, term: &Term) -> Fallible<String> {
        let model = &self.architecture.model;
        let shapes = self.architecture.variants.contents.iter().flat_map(|possible| possible.shapes.keys());
        let mut tags = shapes.filter_map(|shape| match shape {
            Shape::Data(tag, _) | Shape::Program(Label::Id(tag), _) => Some(tag),
            Shape::Program(..) => None,
        });
        match &term.kind {
            TermKind::Text(tag) => Ok(tag.clone()),
            TermKind::Name(name) if tags.clone().contains(&name.text) => Ok(name.text.clone()),
            TermKind::Name(name) => {
                let known = model.rules.keys().chain(tags.by_ref()).chain(model.constants.params.keys()).unique();
                Err(Diagnostic::unknown("rule, tag or parameter", &name.text, known).at(name.span))
            }
            _ => Err(Diagnostic::error("type", "a tuple starts with a tag").at(term.span)),
        }
    }

    fn form(&mut self, term: &Term, bound: &Bindings) -> Fallible<Form> {
        let items = if let TermKind::Tuple(items) = &term.kind { &items[..] } else { std::slice::from_ref(term) };
        match (&items[0].kind, &items[1..]) {
            (TermKind::Labelled(parts), []) if let Some(rule) = parts[1].as_name() => {
                let label = match parts[0].as_name().map(|name| name.text.as_str()) {
                    Some("_") => None,
                    Some("invariant") => Some(Label::Invariant),
                    _ => Some(Label::Id(self.tag(&parts[0])?)),
                };
                let rule = (rule.text != "_").then(|| find(&self.architecture.model.rules, "rule", rule));
                Ok(Form::Program(label, rule.transpose()?))
            }
            (_, fields) => {
                let tag = self.tag(&items[0])?;
                Ok(Form::Data(tag, fields.iter().map(|field| self.field(field, bound)).try_collect()?))
            }
        }
    }

    fn tuple(&mut self, term: &Term, bound: &Bindings) -> Fallible<Expr> {
        let (form, here) = (self.form(term, bound)?, self.here());
        let slots = &self.architecture.storage.spaces[&here.space];
        let slot = Expr::Symbol(slots.ty, here.slot);
        let fields = form.fields().iter().map(|field| match *field {
            Field::Constant(kind, value) => Some(self.architecture.model.constants.constant(kind, value)),
            Field::Variable(_) => None,
        });
        let fields = fields.collect_vec();
        let given = fields.iter().flatten().cloned().collect_vec();
        let mut found = Vec::new();
        for (shape, bag) in slots.bags.iter().filter(|(shape, _)| form.fits(shape)) {
            found.push(match bag {
                Bag::Counted(set) if given.len() < fields.len() => {
                    let number = |field: &Option<Expr>| field.as_ref().and_then(Expr::as_constant).map(Expr::Int);
                    let pattern = [Some(slot.clone())].into_iter().chain(fields.iter().map(number)).collect_vec();
                    set.total(self.system, &pattern).with(Op::Gt, 0)
                }
                Bag::Counted(_) => slots.count(self.system, &slot, shape, &given).with(Op::Gt, 0),
                Bag::Fixed(copies) => Expr::Bool(*copies > 0).and(slots.is_live(&slot)),
            });
        }
        self.asked.entry(term.span).or_insert((here.space, Vec::new())).1.push(form);
        let seen = self.contexts.last().map_or(Expr::TRUE, |context| Expr::Local(context.1.tuples));
        Ok(seen.and(Expr::any(found)))
    }

    /// The rule has just fired: in the instance of the context if there is one, and with values that pass the tests.
    fn event(&mut self, term: &Term, rule: RuleId, bound: &Bindings) -> Fallible<Expr> {
        let (architecture, context) = (self.architecture, self.contexts.last().copied());
        let model = &architecture.model;
        let mut triggers = Vec::new();
        for (firing, variant) in architecture.firings_of(rule) {
            let mut conditions = vec![context.map_or(Expr::TRUE, |(instance, _)| {
                Expr::Bool(instance.space == variant.placement.space)
                    .and(firing.site[0].clone().with(Op::Eq, instance.slot))
            })];
            let named = model.rules[rule].variables.iter().zip(&variant.variables);
            let inner = named.fold(bound.clone(), |inner, (name, &(local, kind))| match name {
                Some(name) => inner.with(name, model.constants.value(kind, Expr::Local(local))),
                None => inner,
            });
            for test in term.kind.children() {
                refuse_shadowing(test, &model.rules[rule].variables, bound)?;
                conditions.push(property::condition(self, test, &inner)?);
            }
            triggers.extend(
                Some(Expr::all(conditions))
                    .filter(|it| *it != Expr::FALSE)
                    .map(|it| Trigger::Action(firing.action, it)),
            );
        }
        if triggers.is_empty() {
            return Ok(Expr::FALSE);
        }
        Ok(match context {
            Some((instance, markers)) => {
                let name = format!("{} in {}", term.text(), model.show_instance(instance));
                Expr::Local(markers.events).and(self.system.event(name, triggers))
            }
            None => self.system.event(term.text(), triggers),
        })
    }

    /// For each slot, whether it is live and whether the formula then holds of its instance.
    fn each_instance(
        &mut self,
        body: &Term,
        space: SpaceId,
        logic: Logic,
        bound: &Bindings,
    ) -> Fallible<Vec<[Formula; 2]>> {
        let architecture = self.architecture;
        let Some(slots) = architecture.storage.spaces.get(&space) else { return Ok(Vec::new()) };
        let markers =
            Markers { tuples: self.system.add_local("tuples", BOOL), events: self.system.add_local("events", BOOL) };
        let may_end = !slots.inside.is_empty()
            || architecture.variants.all.iter().any(|it| it.placement.is_invariant && it.placement.space == space);
        let (mut each, mut size) = (Vec::new(), 0);
        for slot in self.system[slots.ty].values() {
            let instance = Instance { space, slot };
            self.contexts.push((instance, markers));
            let formula = property::formula(self, body, logic, bound);
            self.contexts.pop();
            let name = architecture.model.show_instance(instance);
            let is_live = Formula::atom(slots.is_live(&Expr::Symbol(slots.ty, slot)), format!("{name} exists"));
            let holds = InstanceTracker { markers, name, is_live: is_live.clone(), may_end }.follow(&formula?);
            size += holds.size();
            refuse_size(size, body)?;
            each.push([is_live, holds]);
        }
        Ok(each)
    }
}

fn refuse_size(size: usize, term: &Term) -> Fallible<()> {
    if size <= limits::FORMULA_SIZE {
        return Ok(());
    }
    let message = format!("written out for each instance, this has more than {} operators", limits::FORMULA_SIZE);
    Err(Diagnostic::error("too-large", message).at(term.span).help("use a lower `limit`, or split it"))
}

fn refuse_shadowing(test: &Term, variables: &[Option<String>], bound: &Bindings) -> Fallible<()> {
    match test
        .as_name()
        .filter(|name| bound.get(&name.text).is_some() && variables.iter().flatten().contains(&name.text))
    {
        Some(name) => {
            let message = format!("`{}` is both a quantified variable and an identifier of the rule", name.text);
            Err(Diagnostic::error("ambiguous", message).at(name.span).help("give the quantified one another name"))
        }
        None => test.kind.children().iter().try_for_each(|part| refuse_shadowing(part, variables, bound)),
    }
}

impl Scope for Atoms<'_> {
    fn system(&mut self) -> &mut System {
        self.system
    }

    fn operand(&mut self, term: &Term, bound: &Bindings) -> Fallible<Value> {
        let model = &self.architecture.model;
        let condition = match &term.kind {
            TermKind::Name(name) if let Some(&value) = model.constants.params.get(&name.text) => {
                return Ok(Value::integer(Expr::Int(value)));
            }
            TermKind::Name(name) if let Some(rule) = model.rules.get_index_of(&name.text) => {
                self.event(term, rule, bound)
            }
            TermKind::Call(name, _) => self.event(term, find(&model.rules, "rule", name)?, bound),
            TermKind::Name(_) | TermKind::Text(_) | TermKind::Tuple(_) => self.tuple(term, bound),
            _ => {
                Err(Diagnostic::error("type", format!("`{}` is neither a tuple nor a rule", term.text())).at(term.span))
            }
        };
        condition.map(Value::boolean)
    }

    fn equality(&mut self, left: &Term, right: &Term, bound: &Bindings) -> Option<Fallible<Expr>> {
        let is_variable = |term: &Term| term.as_name().is_some_and(|name| bound.get(&name.text).is_some());
        (is_variable(left) || is_variable(right))
            .then(|| Ok(equal(self.field_value(left, bound)?, self.field_value(right, bound)?)))
    }

    fn members(&mut self, variable: &Name, domain: Option<&Name>, body: &Term) -> Fallible<Vec<Member>> {
        if let Some(domain) = domain {
            let help = format!(
                "write `{0} in LOW..HIGH`, or just `{0}` for the values of the fields in which it stands",
                variable.text
            );
            return Err(Diagnostic::error("type", format!("`{}` is not a range", domain.text))
                .at(domain.span)
                .help(help));
        }
        let (constants, space) = (&self.architecture.model.constants, self.here().space);
        let values = self.ranges.of(variable, body, space, self.architecture, self.system)?;
        let member =
            |(kind, value)| Member { value: constants.value(kind, constants.constant(kind, value)), live: Expr::TRUE };
        Ok(values.into_iter().map(member).collect())
    }

    fn within(
        &mut self,
        body: &Term,
        how_many: HowMany,
        context: &Name,
        logic: Logic,
        bound: &Bindings,
    ) -> Fallible<Formula> {
        let space = find(&self.architecture.model.spaces, "space", context)?;
        let each = self.each_instance(body, space, logic, bound)?.into_iter();
        if how_many == HowMany::All {
            return Ok(Formula::all(each.map(|[is_live, holds]| is_live.implies(holds))));
        }
        let each = each.map(|[is_live, holds]| is_live.and(holds)).collect_vec();
        if how_many == HowMany::Some {
            return Ok(Formula::any(each));
        }
        if let Some(conditions) = each.iter().map(|it| it.as_condition().cloned()).collect::<Option<Vec<_>>>() {
            let text = format!("({}) in one {}", body.text(), context.text);
            return Ok(Formula::atom(Quantifier::Count.combine(conditions).with(Op::Eq, 1), text));
        }
        refuse_size(each.len() * each.iter().map(Formula::size).sum::<usize>(), body)?;
        let only =
            |one: usize| Formula::all(each.iter().cloned().zip(0..).map(|(it, at)| if at == one { it } else { !it }));
        Ok(Formula::any((0..each.len()).map(only)))
    }

    fn fairness(&mut self, strength: Strength, name: &Name) -> Fallible<Vec<Fairness>> {
        let firings = self.architecture.firings_of(find(&self.architecture.model.rules, "rule", name)?);
        let obligation =
            |action| Fairness { strength, actions: vec![action], by_params: self.system[action].params.len() };
        Ok(firings.map(|(firing, _)| obligation(firing.action)).collect())
    }
}
