//! Lists and sets.

use itertools::Itertools;

use super::{Modelled, order};
use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::flow::without;
use crate::frontend::enterprise::interpreter::{Call, Items, Java, Kind, Mutability, Shape, Target, Value};
use crate::frontend::enterprise::java::{Class, Form, Type};
use crate::ir::{Expr, Op};
use crate::source::Fallible;

pub const HASH_ORDER: &str = "a set or a map gives its items in the order in which they were added";

/// For each item, whether it is there and equal to a value.
pub fn occurrences<'a>(
    java: &Java<'a>,
    items: &[(Expr, Value<'a>)],
    value: &Value<'a>,
    call: Call<'a, '_>,
) -> Fallible<Vec<Expr>> {
    let test = |(present, item): &(Expr, Value<'a>)| {
        let equal = java.flow.when(present, || java.equal(value, item, call.node))?;
        Ok(java.flow.compact(present.clone().and(equal.unwrap_or(Expr::FALSE))))
    };
    items.iter().map(test).collect()
}

/// The same for a collection that looks by hash code, which finds only itself of an object that has no `hashCode`.
pub fn hashed<'a>(
    java: &Java<'a>,
    items: &[(Expr, Value<'a>)],
    value: &Value<'a>,
    call: Call<'a, '_>,
) -> Fallible<Vec<Expr>> {
    let has_hash_code = |class: &Class| {
        class.form == Form::Record
            || class.annotations.has_any(&["Data", "Value", "EqualsAndHashCode"])
            || class.methods.iter().any(|method| method.name == "hashCode")
    };
    let lacks_it = |(_, target): &(Expr, Target)| {
        java.class_of(target).is_some_and(|class| !java.program.lineage(class).any(has_hash_code))
    };
    if !value.targets().iter().any(lacks_it) {
        return occurrences(java, items, value, call);
    }
    items
        .iter()
        .map(|(present, item)| Ok(java.flow.compact(present.clone().and(java.same(value, item, call.node)?))))
        .collect()
}

fn set_contains<'a>(java: &Java<'a>, items: &Items<'a>, value: &Value<'a>, call: Call<'a, '_>) -> Fallible<Expr> {
    Ok(java.flow.any(hashed(java, items, value, call)?))
}

fn contains<'a>(java: &Java<'a>, items: &[(Expr, Value<'a>)], value: &Value<'a>, call: Call<'a, '_>) -> Fallible<Expr> {
    Ok(java.flow.any(occurrences(java, items, value, call)?))
}

/// A new collection. A set leaves out what it has already.
pub fn collect<'a>(
    java: &Java<'a>,
    (items, tables): (Items<'a>, Vec<usize>),
    shape: Shape<'a>,
    mutability: Mutability,
    call: Call<'a, '_>,
) -> Fallible<Value<'a>> {
    let mut kept = Vec::new();
    for (present, item) in items {
        if mutability == Mutability::Immutable {
            java.flow.only_if(&present, || java.dereference(&item, "an item"))?;
        }
        let known = java
            .flow
            .when(&present.clone().and(Expr::Bool(shape == Shape::Set)), || set_contains(java, &kept, &item, call))?;
        kept.push((java.flow.compact(present.and(negate(&known.unwrap_or(Expr::FALSE)))), java.heap.boxed(item)));
    }
    if shape == Shape::Set {
        java.flow.assume(HASH_ORDER);
    }
    Ok(java.collection(shape, mutability, kept, tables))
}

pub fn function<'a>(java: &Java<'a>, class: &'a str, call: Call<'a, '_>) -> Modelled<'a> {
    let is_set = Type::named(class).is_set() || call.name == "singleton" || call.name.ends_with("Set");
    if class == "TreeSet" {
        let list = java.heap.new_list(Shape::Set, Mutability::Mutable, Vec::new());
        java.heap.list_mut(list).is_sorted = true;
        return match call.arguments {
            [] => Ok(Some(Value::of(Target::List(list)))),
            [source] if source.is_collection() => change(java, list, Shape::Set, call.to("addAll", call.arguments))
                .map(|_| Some(Value::of(Target::List(list)))),
            _ => Ok(None),
        };
    }
    let is_array = |value: &Value| matches!(value.target(), Some(Target::List(list)) if matches!(java.heap.list(*list).shape, Shape::Array(_)));
    let listed = || (call.arguments.iter().map(|value| (Expr::TRUE, value.clone())).collect(), Vec::new());
    let (contents, mutability) = match (call.name, call.arguments) {
        ("new", [source]) if source.kind().is_none() => (java.contents(source, "the collection")?, Mutability::Mutable),
        ("new", _) => (Default::default(), Mutability::Mutable),
        ("copyOf", [source]) => (
            java.contents(source, "the collection")?,
            if class == "EnumSet" { Mutability::Mutable } else { Mutability::Immutable },
        ),
        ("of", [array]) if is_array(array) => (java.contents(array, "the array")?, Mutability::Immutable),
        ("of", _) => (listed(), if class == "EnumSet" { Mutability::Mutable } else { Mutability::Immutable }),
        ("asList", [array]) if is_array(array) => (java.contents(array, "the array")?, Mutability::Shared),
        ("asList", _) => (listed(), Mutability::FixedSize),
        ("singleton" | "singletonList" | "emptyList" | "emptySet", _) => (listed(), Mutability::Unmodifiable),
        (name, [source]) if name.starts_with("unmodifiable") => {
            let shape = if is_set { Shape::Set } else { Shape::List };
            let view = |list| Ok(java.view(list, None, shape, Mutability::Unmodifiable));
            return java.each_list(source, "the collection", &view).map(Some);
        }
        ("sort" | "reverse", [list, rest @ ..]) => {
            return java.each_list(list, "the list", &|list| rearrange(java, list, rest.first(), call)).map(Some);
        }
        _ => return Ok(None),
    };
    let made = collect(java, contents, if is_set { Shape::Set } else { Shape::List }, mutability, call)?;
    if let ("EnumSet", Some(Target::List(list))) = (class, made.target()) {
        java.heap.list_mut(*list).is_by_ordinal = true;
    }
    Ok(Some(made))
}

/// Records a change of size where a condition holds. Gives that condition as the items of the list need it.
fn resize(java: &Java, list: usize, condition: &Expr) -> Expr {
    let here = java.flow.compact(java.flow.path_since(&java.heap.list(list).born).and(condition.clone()));
    java.heap.list_mut(list).modifications.extend((here != Expr::FALSE).then(|| here.clone()));
    java.heap.list_mut(list).last_change = Some(java.flow.site());
    here
}

/// Adds an item where a condition holds, and tells whether it was added.
pub fn add<'a>(java: &Java<'a>, list: usize, condition: &Expr, item: Value<'a>, call: Call<'a, '_>) -> Fallible<Expr> {
    let is_set = java.heap.list(list).shape == Shape::Set;
    if java.heap.list(list).is_lazy && !java.heap.list(list).defers_additions {
        java.flow.only_if(condition, || java.items(list).map(drop))?;
    }
    let known = java
        .flow
        .when(&condition.clone().and(Expr::Bool(is_set)), || set_contains(java, &java.items(list)?, &item, call))?;
    let added = java.flow.compact(condition.clone().and(negate(&known.unwrap_or(Expr::FALSE))));
    let item = (resize(java, list, &added), java.heap.boxed(item));
    java.heap.list_mut(list).items.push(item);
    if java.heap.list(list).is_sorted {
        let by = if is_set { Value::NULL } else { order::comparator("comparingByKey", []) };
        let items = java.items(list)?.into_iter().filter(|item| item.0 != Expr::FALSE).collect();
        refill(java, list, order::sorted(java, &items, &by, call)?);
    }
    Ok(added)
}

/// Removes each item whose condition holds, and tells whether there was one.
pub fn remove_where(java: &Java, list: usize, doomed: Vec<Expr>) -> Expr {
    for (at, condition) in doomed.iter().enumerate() {
        let present = java.heap.list(list).items[at].0.clone();
        // Where it is not there, it does not matter whether it is doomed.
        let beyond = without(condition, &present);
        resize(java, list, condition);
        let removed = java.flow.path_since(&java.heap.list(list).born).and(beyond);
        java.heap.list_mut(list).items[at].0 = java.flow.compact(present.and(negate(&removed)));
    }
    java.flow.any(doomed)
}

/// Puts other items in the place of all.
fn refill<'a>(java: &Java<'a>, list: usize, items: Items<'a>) {
    let here = java.flow.compact(java.flow.path_since(&java.heap.list(list).born));
    let old = std::mem::take(&mut java.heap.list_mut(list).items)
        .into_iter()
        .map(|(present, item)| (negate(&here).and(present), item));
    let all = old.chain(items.into_iter().map(|(present, item)| (here.clone().and(present), item)));
    // A lazy list keeps its first items, by which the host tells what was removed.
    let keeps_all = java.heap.list(list).is_lazy;
    let all = all
        .filter(|item| keeps_all || item.0 != Expr::FALSE)
        .map(|(present, item)| (java.flow.compact(present), item))
        .collect();
    java.heap.list_mut(list).items = all;
    java.heap.list_mut(list).rearrangements += 1;
}

fn rearrange<'a>(java: &Java<'a>, list: usize, by: Option<&Value<'a>>, call: Call<'a, '_>) -> Fallible<Value<'a>> {
    let items = java.items(list)?.into_iter().filter(|item| item.0 != Expr::FALSE).collect_vec();
    let swaps = java.flow.compare(Op::Gt, &java.size(&items), &Expr::Int(1));
    java.flow.only_if(&swaps.or(Expr::Bool(call.name == "sort")), || java.check_mutable(list, false))?;
    let arranged = match call.name {
        "reverse" => items.into_iter().rev().collect(),
        _ => order::sorted(java, &items, by.unwrap_or(&Value::NULL), call)?,
    };
    refill(java, list, arranged);
    if call.name == "sort" && java.heap.list(list).mutability == Mutability::Mutable {
        resize(java, list, &Expr::TRUE);
    }
    Ok(Value::NULL)
}

fn insert<'a>(java: &Java<'a>, list: usize, index: &Expr, item: &Value<'a>) -> Fallible<()> {
    let (flow, items, item) = (&java.flow, java.items(list)?, java.heap.boxed(item.clone()));
    let size = java.size(&items);
    java.raise_if(
        &flow.compare(Op::Lt, index, &Expr::Int(0)).or(flow.compare(Op::Gt, index, &size)),
        "IndexOutOfBoundsException",
    )?;
    let before = items.iter().enumerate().flat_map(|(at, old)| {
        [(old.0.clone().and(flow.equal(&java.size(&items[..at]), index)), item.clone()), old.clone()]
    });
    refill(java, list, before.chain([(flow.equal(&size, index), item.clone())]).collect());
    resize(java, list, &Expr::TRUE);
    Ok(())
}

pub fn method<'a>(java: &Java<'a>, list: usize, call: Call<'a, '_>) -> Modelled<'a> {
    let (shape, mutability) = (java.heap.list(list).shape, java.heap.list(list).mutability);
    if matches!(call.name, "add" | "addAll" | "remove" | "removeAll" | "retainAll" | "removeIf" | "clear") {
        // A list of a fixed size refuses only what would change that.
        let always_resizes = call.name == "add" || call.name == "remove" && call.arguments.iter().all(is_index);
        java.check_mutable(list, always_resizes || mutability != Mutability::FixedSize)?;
        return change(java, list, shape, call);
    }
    let (flow, items) = (&java.flow, java.items(list)?);
    if let ("contains" | "indexOf", [value], Mutability::Immutable) = (call.name, call.arguments, mutability) {
        java.dereference(value, "the argument")?;
    }
    let at = |index: &Expr| java.locate(list, index).map(|located| java.heap.first_of(located));
    let is_empty = || negate(&flow.any(items.iter().map(|item| item.0.clone())));
    Ok(Some(match (call.name, call.arguments) {
        ("size", []) => Value::int(java.size(&items)),
        ("isEmpty", []) => Value::boolean(is_empty()),
        ("contains", [value]) if shape == Shape::Set => Value::boolean(set_contains(java, &items, value, call)?),
        ("contains", [value]) => Value::boolean(contains(java, &items, value, call)?),
        ("containsAll", [others]) => {
            Value::boolean(includes(java, &items, &java.contents(others, "the collection")?.0, call)?)
        }
        ("indexOf", [value]) => {
            flow.rely_on_order(&java.heap.list(list).tables);
            let found = occurrences(java, &items, value, call)?.into_iter().enumerate();
            let positions = found.map(|(at, is_it)| (is_it, Value::int(java.size(&items[..at]))));
            java.heap.first_of(positions.chain([(Expr::TRUE, Value::int(Expr::Int(-1)))]).collect())
        }
        ("get", [index]) => at(&java.coerce(index.clone(), "int", "the index")?.expr())?,
        ("getFirst" | "getLast", []) => {
            java.raise_if(&is_empty(), "NoSuchElementException")?;
            flow.rely_on_order(&java.heap.list(list).tables);
            java.heap.first_of(if call.name == "getFirst" { items } else { items.into_iter().rev().collect() })
        }
        ("set", [index, value]) => {
            java.replace(list, &java.coerce(index.clone(), "int", "the index")?.expr(), java.heap.boxed(value.clone()))?
        }
        ("toArray", _) => java.collection(
            Shape::Array(""),
            Mutability::FixedSize,
            java.in_order(&Value::of(Target::List(list)), "the collection")?,
            Vec::new(),
        ),
        ("subList", [from, to]) => {
            let [from, to] = [
                java.coerce(from.clone(), "int", "the index")?.expr(),
                java.coerce(to.clone(), "int", "the index")?.expr(),
            ];
            let is_outside = [(&from, &Expr::Int(0)), (&to, &from), (&java.size(&items), &to)]
                .map(|(low, high)| flow.compare(Op::Lt, low, high));
            java.raise_if(&flow.any(is_outside), "IndexOutOfBoundsException")?;
            flow.rely_on_order(&java.heap.list(list).tables);
            let is_inside = |at: usize| {
                flow.compare(Op::Le, &from, &java.size(&items[..at])).and(flow.compare(
                    Op::Lt,
                    &java.size(&items[..at]),
                    &to,
                ))
            };
            let part = items
                .iter()
                .enumerate()
                .map(|(at, (present, item))| (flow.compact(present.clone().and(is_inside(at))), item.clone()));
            java.collection(Shape::List, Mutability::Shared, part.collect(), Vec::new())
        }
        ("sort", [by]) => rearrange(java, list, Some(by), call)?,
        ("forEach", [action]) => {
            let (effects, modifications) = (flow.effects(), java.modifications(list).len());
            for (present, item) in &java.items(java.ordered(list))? {
                flow.only_if(present, || java.apply(action, std::slice::from_ref(item)).map(drop))?;
                let modified = flow.any(java.modifications(list).split_off(modifications));
                java.raise_if(&modified, "ConcurrentModificationException")?;
            }
            flow.rely_on_order(
                &java.heap.list(list).tables
                    [..if flow.effects() == effects { 0 } else { java.heap.list(list).tables.len() }],
            );
            Value::NULL
        }
        ("equals", [other]) if !java.heap.list(list).is_lazy => java.either(&other.null, &|is_null| match is_null {
            true => Ok(Value::boolean(Expr::FALSE)),
            false => {
                java.each_list(&other.set(), "the other", &|other| equal(java, [list, other], call).map(Value::boolean))
            }
        })?,
        ("toString", []) => Value::new(Kind::Text, java.string_of(&Value::of(Target::List(list)), call.node)?),
        _ => return Ok(None),
    }))
}

fn includes<'a>(java: &Java<'a>, items: &Items<'a>, others: &Items<'a>, call: Call<'a, '_>) -> Fallible<Expr> {
    let each = others.iter().map(|(present, other)| {
        Ok(negate(present).or(java.flow.when(present, || contains(java, items, other, call))?.unwrap_or(Expr::TRUE)))
    });
    Ok(java.flow.compact(Expr::all(each.collect::<Fallible<Vec<_>>>()?)))
}

fn equal<'a>(java: &Java<'a>, lists: [usize; 2], call: Call<'a, '_>) -> Fallible<Expr> {
    let (flow, own, theirs) = (&java.flow, java.items(lists[0])?, java.items(lists[1])?);
    let mut parts = vec![flow.equal(&java.size(&own), &java.size(&theirs))];
    match lists.map(|list| java.heap.list(list).shape) {
        [Shape::Set, Shape::Set] => parts.push(includes(java, &own, &theirs, call)?),
        [Shape::List, Shape::List] => {
            for (a, b) in (0..own.len()).cartesian_product(0..theirs.len()) {
                let level = flow.equal(&java.size(&own[..a]), &java.size(&theirs[..b]));
                let paired = Expr::all([own[a].0.clone(), theirs[b].0.clone(), level]);
                parts.push(
                    negate(&paired).or(flow
                        .when(&paired, || java.equal(&own[a].1, &theirs[b].1, call.node))?
                        .unwrap_or(Expr::TRUE)),
                );
            }
        }
        _ => return Ok(Expr::Bool(lists[0] == lists[1])),
    }
    Ok(flow.compact(Expr::all(parts)))
}

fn is_index(value: &Value) -> bool {
    value.is_primitive() && value.kind().is_some_and(|kind| kind != Kind::Bool && kind.promoted(Kind::INT) == Kind::INT)
}

fn change<'a>(java: &Java<'a>, list: usize, shape: Shape, call: Call<'a, '_>) -> Modelled<'a> {
    let (flow, is_fixed) = (&java.flow, Expr::Bool(java.heap.list(list).mutability == Mutability::FixedSize));
    let satisfying = |test: &dyn Fn(&Value<'a>) -> Fallible<Expr>| {
        let each = |(present, item): (Expr, Value<'a>)| {
            let is_doomed = present.clone().and(flow.when(&present, || test(&item))?.unwrap_or(Expr::FALSE));
            java.raise_if(&is_fixed.clone().and(is_doomed.clone()), "UnsupportedOperationException").map(|()| is_doomed)
        };
        java.items(list)?.into_iter().map(each).collect::<Fallible<Vec<_>>>()
    };
    let mut removed = None;
    let doomed = match (call.name, call.arguments) {
        ("add", [item]) => return Ok(Some(Value::boolean(add(java, list, &Expr::TRUE, item.clone(), call)?))),
        ("add", [index, item]) => return insert(java, list, &index.expr(), item).map(|()| Some(Value::NULL)),
        ("addAll", [source]) => {
            let (more, tables) = java.contents(source, "the collection")?;
            java.raise_if(
                &is_fixed.clone().and(flow.any(more.iter().map(|it| it.0.clone()))),
                "UnsupportedOperationException",
            )?;
            // An `ArrayList` counts this as a change even if nothing is added.
            resize(java, list, &negate(&is_fixed).and(Expr::Bool(shape == Shape::List)));
            java.heap.list_mut(list).tables.extend(tables);
            let added: Vec<Expr> =
                more.into_iter().map(|(present, item)| add(java, list, &present, item, call)).try_collect()?;
            return Ok(Some(Value::boolean(flow.any(added))));
        }
        ("remove", [index]) if shape == Shape::List && is_index(index) => {
            let located = java.locate(list, &java.coerce(index.clone(), "int", "the index")?.expr())?;
            removed = Some(java.heap.first_of(located.clone()));
            located.into_iter().map(|item| item.0).collect()
        }
        ("remove", [value]) => {
            let find = if shape == Shape::Set { hashed } else { occurrences };
            let found = find(java, &java.items(list)?, value, call)?;
            (0..found.len()).map(|at| found[at].clone().and(negate(&flow.any(found[..at].to_vec())))).collect()
        }
        ("removeAll" | "retainAll", [others]) => {
            let others = java.contents(others, "the collection")?.0;
            satisfying(&|item| {
                contains(java, &others, item, call)
                    .map(|found| if call.name == "removeAll" { found } else { negate(&found) })
            })?
        }
        ("removeIf", [predicate]) => satisfying(&|item| {
            java.holds(&java.apply(predicate, std::slice::from_ref(item))?, "the result of the predicate")
        })?,
        ("clear", []) => satisfying(&|_| Ok(Expr::TRUE))?,
        _ => return Ok(None),
    };
    java.raise_if(&is_fixed.and(Expr::any(doomed.clone())), "UnsupportedOperationException")?;
    let any = remove_where(java, list, doomed);
    Ok(Some(removed.unwrap_or(Value::boolean(any))))
}
