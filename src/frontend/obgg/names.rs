//! What a name means in each place where an expression may stand.

use super::data::{Data, Shape, tuples};
use super::graph::{InitialGraph, Slot, binding_key, constant_value};
use super::schema::{CASCADED, Field, Schema};
use super::storage::Storage;
use super::syntax::split_indices;
use crate::ir::{ActionId, Expr, Fairness, Formula, NoteId, Observed, Op, Strength, System, TypeId};
use crate::property::{
    Bindings, HowMany, Logic, Member, Name, Scope, Sort, Term, TermKind, Value, fairness_of_actions,
};
use crate::source::{Diagnostic, Fallible};

/// A rule as properties and traces name it. Its action's parameters are the receiver, the message's arguments, the
/// link of an ordered message, and its choices.
pub struct Rule {
    pub name: Name,
    pub action: ActionId,
    pub entity: usize,
    pub message: Option<usize>,
    /// What the rule calls the message's arguments.
    pub arguments: Vec<Local>,
    pub guard: Option<Term>,
    pub choice_parameters: usize,
    /// The note of each choice, the words before its value, and the value's type.
    pub choices: Vec<(NoteId, String, TypeId)>,
}

/// An argument, a `let`, a `var`, or the variable of a loop or a choice.
#[derive(Clone)]
pub struct Local {
    pub name: String,
    /// Nothing if its definition had an error.
    pub data: Option<Data>,
    /// That of a `var`, whose cells are locals of the IR.
    pub declaration: Option<Field>,
}

impl Local {
    pub fn new(name: &Name, data: impl Into<Option<Data>>) -> Self {
        Self { name: name.text.clone(), data: data.into(), declaration: None }
    }
}

/// What only a property can name.
pub struct PropertyNames<'a> {
    pub graph: &'a InitialGraph,
    pub storage: &'a Storage,
    pub rules: &'a [Rule],
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Declaration,
    Init(&'a InitialGraph),
    Rule(&'a Storage),
    Property(&'a PropertyNames<'a>),
}

pub struct Names<'a> {
    pub system: &'a mut System,
    pub schema: &'a Schema,
    pub place: Place<'a>,
    /// The entity and the object that `self` is.
    pub receiver: Option<(usize, Expr)>,
    /// Innermost last.
    pub locals: Vec<Local>,
    /// The functions that are being written out.
    pub calls: Vec<&'a Name>,
}

impl<'a> Names<'a> {
    pub fn new(system: &'a mut System, schema: &'a Schema, place: Place<'a>) -> Self {
        Self { system, schema, place, receiver: None, locals: Vec::new(), calls: Vec::new() }
    }

    /// The names of the same place, with another `self` and other locals.
    pub fn inside(&mut self, receiver: Option<(usize, Expr)>, locals: Vec<Local>) -> Names<'_> {
        Names { receiver, locals, calls: self.calls.clone(), ..Names::new(self.system, self.schema, self.place) }
    }

    pub fn typed(&mut self, term: &Term, wanted: Sort, bound: &Bindings) -> Fallible<Expr> {
        self.data(term, Some(wanted), bound)?.single(term)?.expect(wanted, term, self.system)
    }

    pub fn constant(&mut self, term: &Term, wanted: Sort) -> Fallible<i64> {
        let expr = self.typed(term, wanted, &Bindings::default())?;
        constant_value(&expr, term)
    }

    /// The cells of a constant for a field. If it `may_fill`, one value stands for every element of an array.
    pub fn constants_for(&mut self, field: &Field, term: &Term, may_fill: bool) -> Fallible<Vec<i64>> {
        let data = self.data(term, field.shape.hint(), &Bindings::default())?;
        let fills = may_fill && data.is_single() && !field.shape.is_set;
        let shape = if fills { Shape::single(field.shape.ty, field.shape.sort) } else { field.shape.clone() };
        let (cells, fits) = data.fit(&shape, term, self.system)?;
        let values = cells.iter().map(|cell| constant_value(cell, term)).collect::<Fallible<Vec<i64>>>()?;
        let message = match values.iter().find(|&&value| !self.system[shape.ty].range().contains(value)) {
            Some(value) => format!("{} {value}", field.out_of_range(self.system)),
            None if fits != Expr::TRUE => field.cannot_hold(term),
            None => return Ok(values.repeat(field.shape.size() / shape.size())),
        };
        let problem = Diagnostic::error("range", message).at(term.span).related(field.name.span, "declared here");
        Err(problem.help("widen the range, or change the value"))
    }

    /// The entity and the reference that a term stands for.
    pub fn object(&mut self, term: &Term, bound: &Bindings) -> Fallible<(usize, Expr)> {
        let named = term.as_name().filter(|name| bound.get(&name.text).is_none());
        let found = match named.and_then(|name| self.variable(name)) {
            Some(variable) => variable?,
            None => self.data(term, None, bound)?,
        };
        self.as_object(found.single(term)?, term)
    }

    pub fn as_object(&self, found: Value, term: &Term) -> Fallible<(usize, Expr)> {
        let problem = || Diagnostic::error("type", format!("`{}` is not an object", term.text())).at(term.span);
        Ok((self.schema.entity_of(found.sort).ok_or_else(problem)?, found.expr))
    }

    pub fn local(&self, name: &Name) -> Option<&Local> {
        self.locals.iter().rev().find(|local| local.name == name.text)
    }

    fn is_own_attribute(&self, name: &Name) -> bool {
        self.receiver.as_ref().is_some_and(|own| self.schema.entities[own.0].attributes.contains_key(&name.text))
    }

    fn graph(&self) -> Option<&'a InitialGraph> {
        match self.place {
            Place::Init(graph) => Some(graph),
            Place::Property(property_names) => Some(property_names.graph),
            Place::Declaration | Place::Rule(_) => None,
        }
    }

    /// Everything but rules and the values of enumerations.
    fn variable(&self, name: &Name) -> Option<Fallible<Data>> {
        if let Some(local) = self.local(name) {
            return Some(local.data.clone().ok_or_else(|| Diagnostic::error(CASCADED, "")));
        }
        let found = match (&self.receiver, name.text.as_str()) {
            (_, "null") => Some(Ok(Value { expr: Expr::Int(0), sort: Sort::Null })),
            (Some((entity, object)), "self") => {
                Some(Ok(Value::named(self.schema.entities[*entity].reference, object.clone())))
            }
            _ if self.is_own_attribute(name) => None,
            (_, text) => match self.graph().and_then(|graph| graph.binding(name, text)) {
                None => self.schema.parameters.get(text).map(|&value| Ok(Value::integer(Expr::Int(value)))),
                binding => binding,
            },
        };
        found.map(|value| value.map(Data::from))
    }

    /// The values of enumerations that a term may name.
    pub fn enum_values(&self, term: &Term, bound: &Bindings) -> Vec<Value> {
        let is_hidden = |name: &Name| {
            bound.get(&name.text).is_some() || self.is_own_attribute(name) || self.variable(name).is_some()
        };
        let Some(name) = term.as_name().filter(|name| !is_hidden(name)) else { return Vec::new() };
        let value_in = |&ty: &TypeId| {
            let at = self.system[ty].symbols.iter().position(|symbol| *symbol == name.text)?;
            Some(Value::named(ty, Expr::Symbol(ty, at as i64)))
        };
        self.schema.enumerations.values().filter_map(value_in).collect()
    }

    /// A name, an attribute, or an element of either.
    pub fn named(&mut self, term: &Term, bound: &Bindings) -> Fallible<Data> {
        let (base, indices) = split_indices(term);
        let is_indexable = |local: &Local| local.data.as_ref().is_none_or(|data| !data.is_single());
        let is_local =
            base.as_name().and_then(|name| self.local(name)).is_some_and(|it| indices.is_empty() || is_indexable(it));
        let whole = match &base.kind {
            TermKind::Name(name) if is_local => self.name(name, base, bound)?,
            TermKind::Field(owner, name) if let Some(called) = self.call_on(owner, name, bound)? => called,
            _ if let Some(slot) = self.slot(term, bound)? => return self.read(slot, term),
            TermKind::Name(name) if indices.is_empty() || self.function(name).is_some() => {
                self.name(name, base, bound)?
            }
            TermKind::Name(_) => return self.indexed_binding(term, bound).map(Data::from),
            _ => self.data(base, None, bound)?,
        };
        indices.into_iter().try_fold(whole, |array, index| self.element(&array, base, index, bound))
    }

    fn name(&mut self, name: &Name, term: &Term, bound: &Bindings) -> Fallible<Data> {
        if let Some(found) = self.variable(name).or_else(|| Some(self.event(name, None, bound)?.map(Data::from))) {
            return found;
        }
        let mut values = self.enum_values(term, bound);
        if values.len() > 1 {
            let problem = Diagnostic::error("ambiguous", format!("several enumerations have a `{}`", name.text));
            return Err(problem.at(name.span).help("assign or compare it directly, so that its type is known"));
        }
        match values.pop() {
            Some(value) => Ok(value.into()),
            None if self.function(name).is_some() => self.call(name, &[], None, bound),
            None => self.every(name).unwrap_or_else(|| Err(self.unknown(name))),
        }
    }

    /// A type as the set of its values. Of an entity, those are the objects that exist.
    fn every(&self, name: &Name) -> Option<Fallible<Data>> {
        let shape = self.schema.find_type(&name.text).filter(|shape| shape.axes.is_empty())?;
        let (members, entity) = (self.schema.values_of(&shape, self.system), self.schema.entity_of(shape.sort));
        Some(match (entity, self.place) {
            (None, _) => members.refuse_size(name.span).map(|members| Data::set(members, |_| Expr::TRUE)),
            (Some(entity), Place::Rule(storage) | Place::Property(&PropertyNames { storage, .. })) => {
                Ok(Data::set(members, |object| storage.entities[entity].is_live(object)))
            }
            (Some(entity), Place::Init(graph)) => {
                Ok(Data::set(members.up_to(graph.objects[entity].len() as i64), |_| Expr::TRUE))
            }
            (Some(_), Place::Declaration) => {
                let problem = Diagnostic::error("type", format!("there is no `{}` before `init`", name.text));
                Err(problem.at(name.span).help("set the attribute in `init`"))
            }
        })
    }

    /// The set that a name stands for. `near` is any term of its file.
    fn named_set(&mut self, name: &Name, near: &Term, bound: &Bindings) -> Fallible<Data> {
        let term = near.naming(name);
        let is_known = self.variable(name).is_some() || self.is_own_attribute(name) || self.function(name).is_some();
        if !is_known && self.schema.find_type(&name.text).is_none() {
            self.schema.entity_named(name)?;
        }
        let set = self.data(&term, None, bound)?;
        set.members(&term, self.system).map(|_| set)
    }

    pub fn unknown(&self, name: &Name) -> Diagnostic {
        if name.text == "self" {
            let problem = Diagnostic::error("unknown-name", "there is no `self` here").at(name.span);
            return problem.help("`self` is the receiver, in a rule and in `Rule(...)`");
        }
        let mut known: Vec<&str> = self.locals.iter().map(|local| local.name.as_str()).collect();
        if let Some((entity, _)) = self.receiver {
            known.extend(self.schema.entities[entity].attributes.keys().map(String::as_str));
        }
        known.extend(self.graph().into_iter().flat_map(InitialGraph::names));
        known.extend(self.schema.parameters.keys().chain(self.schema.definitions.keys()).map(String::as_str));
        known.extend(self.schema.enumerations.values().flat_map(|&ty| &self.system[ty].symbols).map(String::as_str));
        let kind = match self.place {
            Place::Declaration => "parameter or value",
            Place::Init(_) => "object, parameter or value",
            Place::Rule(_) => "attribute, argument or value",
            Place::Property(property_names) => {
                known.extend(property_names.rules.iter().map(|rule| rule.name.text.as_str()));
                "rule, object or value"
            }
        };
        let problem = self.schema.unknown(kind, name, known);
        match self.schema.entities.iter().find(|entity| entity.attributes.contains_key(&name.text)) {
            Some(owner) if self.graph().is_some() => {
                problem.help(format!("say of which `{}`, as in `object.{}`", owner.name.text, name.text))
            }
            _ => problem,
        }
    }

    /// The attribute or the part of one that `a`, `object.a` or `object.a[i]` is; nothing for any other term.
    pub fn slot(&mut self, term: &Term, bound: &Bindings) -> Fallible<Option<Slot>> {
        let (base, indices) = split_indices(term);
        let ((entity, object), name) = match (&base.kind, self.receiver.clone()) {
            (TermKind::Name(name), Some(own)) if self.is_own_attribute(name) => (own, name),
            (TermKind::Field(owner, name), _) => (self.owner(owner, term, bound)?, name),
            _ => return Ok(None),
        };
        let attribute = self.schema.attribute(entity, name)?;
        let indices = self.indices(&self.schema.entities[entity].attributes[attribute], &indices, term, bound)?;
        Ok(Some(Slot { entity, attribute, object, indices }))
    }

    /// The indices that `whole` gives a field. There may be fewer than it takes.
    pub fn indices(&mut self, field: &Field, indices: &[&Term], whole: &Term, bound: &Bindings) -> Fallible<Vec<Expr>> {
        let dimensions = field.shape.dimensions();
        if indices.len() > dimensions.len() {
            let member = if field.shape.is_set { "x in " } else { "" };
            let written = format!("{member}{}{}", field.name.text, "[...]".repeat(dimensions.len()));
            let problem = Diagnostic::error("type", format!("`{}` has the wrong number of indices", whole.text()));
            return Err(problem.at(whole.span).help(format!("write `{written}`")));
        }
        indices.iter().zip(dimensions).map(|(index, axis)| self.typed(index, axis.sort, bound)).collect()
    }

    pub fn owner(&mut self, owner: &Term, whole: &Term, bound: &Bindings) -> Fallible<(usize, Expr)> {
        if matches!(self.place, Place::Rule(_)) && owner.as_name().is_none_or(|name| name.text != "self") {
            let problem = Diagnostic::error("foreign", "a rule touches only the attributes of its own object");
            return Err(problem.at(whole.span).help(format!("send a message to `{}` instead", owner.text())));
        }
        self.object(owner, bound)
    }

    fn read(&self, slot: Slot, term: &Term) -> Fallible<Data> {
        let field = &self.schema.entities[slot.entity].attributes[slot.attribute];
        let shape = field.shape.indexed(slot.indices.len());
        let storage = match self.place {
            Place::Rule(storage) | Place::Property(&PropertyNames { storage, .. }) => storage,
            Place::Init(graph) => {
                let (object, cells) = graph.cells(&slot, field, term)?;
                let values = &graph.objects[slot.entity][object][slot.attribute][cells];
                return Ok(shape.with_cells(values.iter().map(|&value| self.system.constant(shape.ty, value))));
            }
            Place::Declaration => return Err(Diagnostic::error("type", "a constant is needed here").at(term.span)),
        };
        let variable = storage.entities[slot.entity].attributes[slot.attribute];
        Ok(shape.with_cells(tuples(&shape.axes).map(|rest| Expr::read(variable, slot.followed_by(rest)))))
    }

    /// `proc[3]`, as `init` named it.
    fn indexed_binding(&mut self, term: &Term, bound: &Bindings) -> Fallible<Value> {
        let (base, indices) = split_indices(term);
        let not_an_array = || Diagnostic::error("type", format!("`{}` is not an array", base.text())).at(base.span);
        let name = base.as_name().ok_or_else(not_an_array)?;
        let Some(graph) = self.graph().filter(|graph| graph.names().any(|known| known == name.text)) else {
            return Err(self.variable(name).map_or_else(|| self.unknown(name), |_| not_an_array()));
        };
        let indices = indices.iter().map(|index| crate::property::constant(self, index, bound));
        let key = binding_key(&name.text, &indices.collect::<Fallible<Vec<i64>>>()?);
        graph.binding(name, &key).unwrap_or_else(|| {
            let whole = Name { text: key, span: term.span, literal: true };
            let problem = self.schema.unknown("object", &whole, [""; 0]).help(graph.describe_family(&name.text));
            Err(problem)
        })
    }
}

impl Scope for Names<'_> {
    fn system(&mut self) -> &mut System {
        self.system
    }

    fn operand(&mut self, term: &Term, bound: &Bindings) -> Fallible<Value> {
        self.compound(term, None, bound)?.single(term)
    }

    fn comparison(&mut self, op: Op, operands: [&Term; 2], bound: &Bindings) -> Option<Fallible<Expr>> {
        Some(self.compare(op, operands, bound))
    }

    fn members(&mut self, variable: &Name, domain: Option<&Name>, body: &Term) -> Fallible<Vec<Member>> {
        let Some(domain) = domain else {
            let help = format!("write `{0} in LOW..HIGH` or `{0}: Entity`", variable.text);
            return Err(Diagnostic::error("type", format!("`{}` needs a range", variable.text))
                .at(variable.span)
                .help(help));
        };
        let set = match self.every(domain) {
            Some(set) => set?,
            None => self.named_set(domain, body, &Bindings::default())?,
        };
        let members = set.axes[0].constants().zip(set.cells).filter(|member| member.1 != Expr::FALSE);
        Ok(members.map(|(expr, live)| Member { value: Value { expr, sort: set.axes[0].sort }, live }).collect())
    }

    fn within(
        &mut self,
        member: &Term,
        how_many: HowMany,
        set: &Name,
        _: Logic,
        bound: &Bindings,
    ) -> Fallible<Formula> {
        if how_many != HowMany::Some {
            return Err(Diagnostic::error("type", "this kind of model has no contexts for `in`").at(set.span));
        }
        let text = format!("{} in {}", member.text(), set.text);
        let set = self.named_set(set, member, bound)?;
        Ok(Formula::atom(self.membership(member, &set, bound)?, text))
    }

    fn observed(&mut self, term: &Term) -> Option<Fallible<Observed>> {
        Some(self.data(term, None, &Bindings::default()).map(|data| data.observed()))
    }

    /// A fair rule is applied in the end, but owes nothing to each of its choices.
    fn fairness(&mut self, strength: Strength, name: &Name) -> Fallible<Vec<Fairness>> {
        let rules = if let Place::Property(names) = self.place { names.rules } else { &[] };
        let mut fairness = fairness_of_actions(self.system, strength, name)?;
        for obligation in &mut fairness {
            let rule = rules.iter().find(|rule| obligation.actions == [rule.action]);
            obligation.by_params -= rule.map_or(0, |rule| rule.choice_parameters);
        }
        Ok(fairness)
    }
}
