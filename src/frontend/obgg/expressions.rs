//! The expressions that the property language leaves to this front end: arrays, sets and functions.

use itertools::Itertools;

use super::data::{Axis, Data};
use super::names::{Local, Names, Place};
use super::syntax::Definition;
use crate::ir::{Expr, Op, PartKind, Range};
use crate::limits;
use crate::property::{Bindings, Infix, Name, Sort, Term, TermKind, Value, value};
use crate::source::{Diagnostic, Fallible, Span};

const BUILT_IN: [&str; 3] = ["min", "max", "size"];

/// A value may be copied into many places, so each operation counts the size of its result.
fn count_size(data: Data, span: Span, bound: &Bindings) -> Fallible<Data> {
    for cell in &data.cells {
        let mut size = 0;
        cell.visit(&mut |_| size += 1);
        bound.count_size(size, span)?;
    }
    Ok(data)
}

impl<'a> Names<'a> {
    /// The hint tells which enumeration is meant, if several have a value of one name.
    pub fn data(&mut self, term: &Term, hint: Option<Sort>, bound: &Bindings) -> Fallible<Data> {
        if let Some(known) = self.enum_values(term, bound).into_iter().find(|known| Some(known.sort) == hint) {
            return Ok(known.into());
        }
        let is_general = match &term.kind {
            TermKind::Name(name) => {
                bound.get(&name.text).is_some() || name.is_word("final") || name.is_word("deadlock")
            }
            TermKind::Infix(infix, _) => !matches!(infix, Infix::Value(Op::Add | Op::Sub | Op::Mul)),
            TermKind::Int(_) | TermKind::Bool(_) | TermKind::Prefix(..) | TermKind::Junction(..) => true,
            kind => matches!(kind, TermKind::Quantified(..) | TermKind::Within(..)),
        };
        if is_general || term.is_temporal() {
            return value(self, term, bound).map(Data::from);
        }
        let kind = if matches!(term.kind, TermKind::Infix(..) | TermKind::Conditional(_)) {
            PartKind::Operation
        } else {
            PartKind::Atom
        };
        let single = |data: &Data| data.is_single().then(|| Value { expr: data.cells[0].clone(), sort: data.sort });
        bound.record(term.span, kind, || self.compound(term, hint, bound), single)
    }

    pub fn compound(&mut self, term: &Term, hint: Option<Sort>, bound: &Bindings) -> Fallible<Data> {
        let data = match &term.kind {
            TermKind::Name(_) | TermKind::Field(..) | TermKind::Index(_) => self.named(term, bound)?,
            TermKind::Call(name, arguments) => self.call(name, arguments, hint, bound)?,
            TermKind::Set(items) => self.set(items, hint, bound)?,
            TermKind::List(items) => {
                let elements = self.alike(&items.iter().collect_vec(), hint, bound)?;
                let axis = Axis { sort: Sort::Int, range: Range { low: 1, high: items.len() as i64 } };
                let cells = elements.iter().flat_map(|element| element.cells.clone()).collect();
                Data { axes: [&[axis], &elements[0].axes[..]].concat(), cells, ..elements[0] }
            }
            TermKind::Conditional(parts) => {
                let test = self.typed(&parts[0], Sort::Bool, bound)?;
                let [then, otherwise] = self.pair([&parts[1], &parts[2]], hint, bound)?;
                then.zip(otherwise, |then, otherwise| Expr::ite(test.clone(), then, otherwise))
            }
            TermKind::Infix(Infix::In, operands) => {
                let set = self.data(&operands[1], None, bound)?;
                set.members(&operands[1], self.system)?;
                Value::boolean(self.membership(&operands[0], &set, bound)?).into()
            }
            TermKind::Infix(Infix::Value(op), operands) => return self.arithmetic(*op, operands, hint, bound),
            TermKind::New(..) => {
                let problem = Diagnostic::error("type", "`new` cannot stand here").at(term.span);
                return Err(problem.help("create the object in a statement of its own, as in `let x = new ...;`"));
            }
            _ => {
                return Err(Diagnostic::error("type", format!("`{}` means nothing in a graph grammar", term.text()))
                    .at(term.span));
            }
        };
        let is_plain = data.is_single() && matches!(data.cells[0], Expr::Read(..)) && self.calls.is_empty();
        if is_plain { Ok(data) } else { count_size(data, term.span, bound) }
    }

    /// Values of one kind. Those that name a value of an enumeration come last, since the others say of which.
    fn operands(&mut self, terms: &[&Term], mut hint: Option<Sort>, bound: &Bindings) -> Fallible<Vec<Data>> {
        let is_symbol = |term: &Term| {
            let items =
                if matches!(term.kind, TermKind::Set(_)) { term.kind.children() } else { std::slice::from_ref(term) };
            items.iter().any(|item| !self.enum_values(item, bound).is_empty())
        };
        let mut found = Vec::new();
        for at in (0..terms.len()).sorted_by_key(|&at| is_symbol(terms[at])) {
            let data = self.data(terms[at], hint, bound)?;
            hint = hint.or(Some(data.axes.last().filter(|_| data.is_set).map_or(data.sort, |members| members.sort)));
            found.push((at, data));
        }
        Ok(found.into_iter().sorted_by_key(|item| item.0).map(|item| item.1).collect())
    }

    fn alike(&mut self, terms: &[&Term], hint: Option<Sort>, bound: &Bindings) -> Fallible<Vec<Data>> {
        Data::alike(self.operands(terms, hint, bound)?.into_iter().zip(terms.iter().copied()).collect(), self.system)
    }

    fn pair(&mut self, terms: [&Term; 2], hint: Option<Sort>, bound: &Bindings) -> Fallible<[Data; 2]> {
        let mut both = self.alike(&terms, hint, bound)?;
        Ok([both.remove(0), both.remove(0)])
    }

    /// Two sets with the same possible members, or else two integers.
    fn sets_or_integers(&mut self, terms: [&Term; 2], hint: Option<Sort>, bound: &Bindings) -> Fallible<[Data; 2]> {
        let mut both = self.operands(&terms, hint, bound)?.into_iter().zip(terms).collect_vec();
        if both[0].0.is_set {
            both.iter().try_for_each(|(set, term)| set.members(term, self.system).map(drop))?;
        } else {
            for (data, term) in &mut both {
                data.clone().single(term)?.expect(Sort::Int, term, self.system)?;
            }
        }
        let mut both = Data::alike(both, self.system)?;
        Ok([both.remove(0), both.remove(0)])
    }

    fn arithmetic(&mut self, op: Op, operands: &[Term; 2], hint: Option<Sort>, bound: &Bindings) -> Fallible<Data> {
        let [left, right] = self.sets_or_integers(operands.each_ref(), hint, bound)?;
        let is_set = left.is_set;
        Ok(left.zip(right, |left, right| match op {
            _ if !is_set => Expr::binary(op, left, right),
            Op::Add => left.or(right),
            Op::Sub => left.and(!right),
            _ => left.and(right),
        }))
    }

    pub fn compare(&mut self, op: Op, terms: [&Term; 2], bound: &Bindings) -> Fallible<Expr> {
        let [left, right] =
            if op == Op::Eq { self.pair(terms, None, bound)? } else { self.sets_or_integers(terms, None, bound)? };
        if op == Op::Eq || !left.is_set {
            return Ok(Expr::all(left.zip(right, |left, right| Expr::binary(op, left, right)).cells));
        }
        let [small, large] = if matches!(op, Op::Le | Op::Lt) { [left, right] } else { [right, left] };
        let has_more = Expr::any(small.clone().zip(large.clone(), |small, large| large.and(!small)).cells);
        let is_subset = Expr::all(small.zip(large, Expr::implies).cells);
        Ok(if matches!(op, Op::Lt | Op::Gt) { is_subset.and(has_more) } else { is_subset })
    }

    pub fn membership(&mut self, member: &Term, set: &Data, bound: &Bindings) -> Fallible<Expr> {
        match set.axes[0].sort {
            Sort::Null => self.data(member, None, bound)?.single(member).map(|_| Expr::FALSE),
            sort => Ok(set.contains(&self.typed(member, sort, bound)?, self.system)),
        }
    }

    fn set(&mut self, items: &[Term], hint: Option<Sort>, bound: &Bindings) -> Fallible<Data> {
        let Some(first) = items.first() else { return Ok(Data::set(Axis::EMPTY, |_| Expr::FALSE)) };
        let values = self.alike(&items.iter().collect_vec(), hint, bound)?.into_iter().map(|item| item.single(first));
        let values: Vec<Value> = values.try_collect()?;
        if values[0].sort == Sort::Null {
            return Err(Diagnostic::error("type", "no set holds null").at(first.span).help("the empty set is `{}`"));
        }
        let range = values
            .iter()
            .map(|value| self.system.range(&value.expr))
            .fold(self.system.range(&values[0].expr), Range::union);
        let members = Axis { sort: values[0].sort, range }.refuse_size(first.span)?;
        bound.count_size(members.size().saturating_mul(values.len()), first.span)?;
        Ok(Data::set(members, |member| Expr::any(values.iter().map(|value| value.expr.clone().equals(member.clone())))))
    }

    /// An element of an array that is no attribute.
    pub fn element(&mut self, array: &Data, base: &Term, index: &Term, bound: &Bindings) -> Fallible<Data> {
        let Some(&axis) = array.axes[..array.axes.len() - usize::from(array.is_set)].first() else {
            let problem = Diagnostic::error("type", format!("`{}` has the wrong number of indices", base.text()));
            return Err(problem.at(index.span).help("only an array takes an index; of a set, ask `x in set`"));
        };
        let mut at = self.typed(index, axis.sort, bound)?;
        match axis.has(&at, self.system) {
            Expr::Bool(true) => {}
            Expr::Bool(false) if !matches!(self.place, Place::Rule(_)) => {
                return Err(Diagnostic::error("range", format!("`{}` has no such element", base.text())).at(index.span));
            }
            // The argument of a definition is checked against its type, also inside a guard or a property.
            _ => {
                let ty = self.system.integers(axis.range.low, axis.range.high);
                let param = self.system.add_local("index", ty);
                at = Expr::call(self.system.define(base.text(), vec![param], Expr::Local(param)), [at]);
            }
        }
        Ok(array.element(&at))
    }

    /// A function, and whether it is one of the receiver's entity.
    pub fn function(&self, name: &Name) -> Option<(&'a Definition, bool)> {
        let own = self.receiver.as_ref().and_then(|own| self.schema.entities[own.0].definitions.get(&name.text));
        own.or(self.schema.definitions.get(&name.text)).map(|definition| (definition, own.is_some()))
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        let own = self.receiver.iter().flat_map(|own| self.schema.entities[own.0].definitions.keys());
        own.chain(self.schema.definitions.keys()).map(String::as_str).chain(BUILT_IN)
    }

    pub fn call(&mut self, name: &Name, arguments: &[Term], hint: Option<Sort>, bound: &Bindings) -> Fallible<Data> {
        let is_rule =
            matches!(self.place, Place::Property(names) if names.rules.iter().any(|rule| rule.name.text == name.text));
        match (self.function(name), name.text.as_str(), arguments) {
            (Some((definition, is_own)), ..) if !is_rule || self.receiver.is_some() => {
                let arguments = arguments.iter().map(|argument| self.data(argument, None, bound)).try_collect()?;
                self.write_out(definition, name, self.receiver.clone().filter(|_| is_own), arguments, hint, bound)
            }
            (_, "size", [set]) if !is_rule => {
                let data = self.data(set, None, bound)?;
                data.members(set, self.system).map(|_| Value::integer(data.count()).into())
            }
            (_, "min" | "max", [first, rest @ ..]) if !is_rule && !rest.is_empty() => {
                let op = if name.text == "min" { Op::Le } else { Op::Ge };
                let mut best = self.typed(first, Sort::Int, bound)?;
                for other in rest {
                    let other = self.typed(other, Sort::Int, bound)?;
                    let better = Expr::ite(Expr::binary(op, best.clone(), other.clone()), best, other);
                    best = count_size(Value::integer(better).into(), name.span, bound)?.cells.remove(0);
                }
                Ok(Value::integer(best).into())
            }
            (_, word, _) if !is_rule && BUILT_IN.contains(&word) => {
                let problem = Diagnostic::error("arity", format!("`{word}` has the wrong number of arguments"));
                Err(problem.at(name.span).help("write `size(set)`, `min(a, b)` or `max(a, b)`"))
            }
            _ if let Place::Property(names) = self.place => self.atom(names, name, arguments, bound).map(Data::from),
            _ => Err(self.schema.unknown("function", name, self.function_names())),
        }
    }

    /// `object.name`, if that is a function of the object's entity.
    pub fn call_on(&mut self, owner: &Term, name: &Name, bound: &Bindings) -> Fallible<Option<Data>> {
        let entities = &self.schema.entities;
        if entities.iter().all(|entity| !entity.definitions.contains_key(&name.text)) {
            return Ok(None);
        }
        let receiver = self.owner(owner, owner, bound)?;
        let definition = entities[receiver.0].definitions.get(&name.text);
        definition
            .map(|definition| self.write_out(definition, name, Some(receiver), Vec::new(), None, bound))
            .transpose()
    }

    /// A function's body sees its arguments, and none of the caller's names.
    fn write_out(
        &mut self,
        definition: &'a Definition,
        call: &Name,
        receiver: Option<(usize, Expr)>,
        arguments: Vec<Data>,
        hint: Option<Sort>,
        bound: &Bindings,
    ) -> Fallible<Data> {
        let Definition { name, parameters, body } = definition;
        let refusal =
            |code, message: String| Diagnostic::error(code, message).at(call.span).related(name.span, "defined here");
        if arguments.len() != parameters.len() {
            let written = format!("write `{}({})`", name.text, parameters.iter().map(|it| &it.text).format(", "));
            return Err(refusal("arity", format!("`{}` has the wrong number of arguments", name.text)).help(written));
        } else if self.calls.iter().any(|outer| outer.span == name.span) {
            return Err(
                refusal("recursion", format!("`{}` calls itself", name.text)).help("use a quantifier or a loop")
            );
        } else if self.calls.len() == limits::FUNCTION_DEPTH {
            return Err(refusal("too-deep", format!("calls are nested more than {} deep", limits::FUNCTION_DEPTH)));
        }
        let locals = parameters.iter().zip(arguments).map(|(name, data)| Local::new(name, data));
        let mut inner = self.inside(receiver, locals.collect());
        inner.calls.push(name);
        inner.data(body, hint, &bound.emptied()).map_err(|problem| problem.related(call.span, "in this call"))
    }
}
