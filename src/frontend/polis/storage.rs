//! The variables that hold the tree of spaces and the tuples in it.
//!
//! A dead slot holds nothing and is nowhere, so equal trees are equal states.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::model::{GroundTuple, Instance, Kind, Shape, SpaceId, Specification};
use super::start::Start;
use super::syntax::Label;
use super::variants::Variants;
use crate::graph::{NodeSet, reachable};
use crate::ir::{
    BOOL, Bound, BoundId, Component, ComponentId, Expr, Multiset, Op, Pool, State, System, TypeId, VarId, Variable,
};
use crate::limits;
use crate::source::{Diagnostic, Fallible};

pub struct Storage {
    /// One for each space that can exist.
    pub spaces: IndexMap<SpaceId, Slots>,
    pub outside_ints: BoundId,
}

/// The instances of one space.
pub struct Slots {
    pub component: ComponentId,
    pub ty: TypeId,
    /// Nothing for a root that never ends.
    pub pool: Option<Pool>,
    pub bags: IndexMap<Shape, Bag>,
    /// Every instance that may be the parent of one.
    pub parents: Vec<Instance>,
    /// Which of those it is, from 1, if there are several.
    pub parent: Option<VarId>,
    /// For each space that may end around one, whether a slot is inside a slot of that space at any depth. It
    /// follows from the parents, and spares guards a walk up the tree.
    pub inside: IndexMap<SpaceId, VarId>,
}

pub enum Bag {
    /// Every live instance has so many copies, as is usual for program tuples.
    Fixed(i64),
    /// A key is the slot, then the fields.
    Counted(Multiset),
}

pub struct Allocation<'a> {
    pub model: &'a Specification,
    pub start: &'a Start,
    pub variants: &'a Variants,
    pub integers: TypeId,
    /// How many equal tuples one space may hold.
    pub copies: i64,
}

impl Allocation<'_> {
    pub fn storage(&self, system: &mut System) -> Fallible<Storage> {
        let (model, copies) = (self.model, self.copies);
        let (low, high) = (model.ints.low, model.ints.high);
        let outside_ints = system.add_bound(Bound {
            assumption: format!("tuples hold integers in {low}..{high}"),
            reached: format!("a tuple gets an integer outside {low}..{high}"),
            remedy: "if that is as designed, declare a wider range with `ints LOW..HIGH;`".into(),
        });
        let crowded = system.add_bound(Bound {
            assumption: format!("a space holds at most {copies} equal tuples (COPIES)"),
            reached: format!("a space holds more than {copies} equal tuples"),
            remedy: format!("if that is as designed, allow more with `--set COPIES={}`", 2 * copies),
        });
        let types: IndexMap<SpaceId, TypeId> = (self.variants.contents.iter().positions(|possible| possible.exists))
            .map(|space| {
                let names = self.instances(space).map(|instance| model.show_instance(instance)).collect();
                (space, system.add_enum(format!("{} slot", model.space_name(space)), 1, names))
            })
            .collect();
        let mortal: IndexSet<SpaceId> =
            self.variants.all.iter().filter(|it| it.placement.is_invariant).map(|it| it.placement.space).collect();
        let mut spaces = IndexMap::new();
        for (&space, &ty) in &types {
            let name = &model.spaces[space].name;
            let component = system.add_component(Component::new(&name.text, name.span, vec![ty]));
            let pool = (space != model.root || mortal.contains(&space)).then(|| self.pool(space, component, system));
            let parents = self.variants.contents[space].parents.iter().flat_map(|&it| self.instances(it)).collect_vec();
            let parent = (parents.len() > 1).then(|| self.parent(space, ty, &parents, system));
            let mut inside = IndexMap::new();
            for outer in self.ancestors(space).into_iter().filter(|outer| mortal.contains(outer)) {
                inside.insert(outer, self.inside([space, outer], [ty, types[&outer]], system)?);
            }
            let bags = self.bags(space, component, crowded, system);
            parent.iter().chain(inside.values()).for_each(|&variable| system[variable].owner = Some(component));
            spaces.insert(space, Slots { component, ty, pool, bags, parents, parent, inside });
        }
        Ok(Storage { spaces, outside_ints })
    }

    /// There is one even at a limit of none, since no checker has empty arrays.
    fn instances(&self, space: SpaceId) -> impl Iterator<Item = Instance> + use<> {
        (1..=self.model.spaces[space].limit.max(self.start.counts[space]).max(1))
            .map(move |slot| Instance { space, slot })
    }

    fn ancestors(&self, space: SpaceId) -> NodeSet<SpaceId> {
        let parents = |space: SpaceId| self.variants.contents[space].parents.iter().copied();
        reachable(parents(space), parents)
    }

    fn variable(&self, space: SpaceId, member: &str, dims: Vec<TypeId>, ty: TypeId) -> Variable {
        let name = &self.model.spaces[space].name;
        Variable::new(format!("{}.{member}", name.text), dims, ty, name.span)
    }

    fn pool(&self, space: SpaceId, component: ComponentId, system: &mut System) -> Pool {
        let (name, limit) = (&self.model.spaces[space].name, self.model.spaces[space].limit);
        let exhausted = system.add_bound(Bound {
            assumption: format!("at most {limit} of `{}` live at once", name.text),
            reached: format!("more than {limit} of `{}` would live at once", name.text),
            remedy: format!("if that is as designed, allow more with `space {} limit {}`", name.text, limit + 1),
        });
        Pool::new(system, component, self.start.counts[space] as usize, exhausted)
    }

    fn parent(&self, space: SpaceId, ty: TypeId, parents: &[Instance], system: &mut System) -> VarId {
        let names = ["none".into()].into_iter().chain(parents.iter().map(|&parent| self.model.show_instance(parent)));
        let places = system.add_enum(format!("{} parent", self.model.space_name(space)), 0, names.collect());
        let initial = self.start.nodes.iter().filter(|node| node.instance.space == space).map(|node| {
            let parent = self.start.ancestors(node).next();
            parents.iter().position(|&known| Some(known) == parent).map_or(0, |at| at as i64 + 1)
        });
        system.add_variable(self.variable(space, "parent", vec![ty], places).initially(initial.collect()))
    }

    fn inside(&self, [space, outer]: [SpaceId; 2], dims: [TypeId; 2], system: &mut System) -> Fallible<VarId> {
        let taken = system.variables.iter().filter(|it| !it.is_counter()).map(|it| system.product_size(&it.dims));
        if taken.sum::<usize>().saturating_add(system.product_size(&dims)) > limits::CELLS {
            let message = format!("the tree of spaces would take more than {} values", limits::CELLS);
            return Err(Diagnostic::error("too-large", message)
                .at(self.model.spaces[space].name.span)
                .help("use lower limits"));
        }
        let mut initial = vec![0; system.product_size(&dims)];
        for node in self.start.nodes.iter().filter(|node| node.instance.space == space) {
            let around = self.start.ancestors(node).filter(|ancestor| ancestor.space == outer);
            around
                .filter_map(|it| system.position(&dims, &[node.instance.slot, it.slot]))
                .for_each(|at| initial[at] = 1);
        }
        let member = format!("inside {}", self.model.space_name(outer));
        Ok(system.add_variable(self.variable(space, &member, dims.into(), BOOL).initially(initial)))
    }

    fn bags(&self, space: SpaceId, owner: ComponentId, crowded: BoundId, system: &mut System) -> IndexMap<Shape, Bag> {
        let (definition, ty) = (&self.model.spaces[space], system[owner].keys[0]);
        let defined = definition.tuples.iter().map(|fact| &fact.shape).counts();
        let nodes = self.start.nodes.iter().filter(|node| node.instance.space == space);
        let keyed = nodes.flat_map(|node| {
            node.tuples.iter().map(|fact| (&fact.shape, [&[node.instance.slot], &fact.values[..]].concat()))
        });
        let mut initial = keyed.into_group_map();
        let mut names = IndexSet::new();
        let mut bag = |shape: &Shape, varies: bool| {
            if !varies && shape.kinds().is_empty() {
                return Bag::Fixed(defined.get(shape).map_or(0, |&copies| copies as i64));
            }
            let tag = match shape {
                Shape::Data(tag, _) | Shape::Program(Label::Id(tag), _) => tag,
                Shape::Program(Label::Invariant, _) => "invariant",
            };
            let stem = format!("{}.{tag}", definition.name.text);
            let mut spellings = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem} {number}")));
            let name = spellings.find(|name| names.insert(name.clone())).unwrap_or(stem.clone());
            let field = |(kind, number): (&Kind, usize)| {
                (
                    format!("field{number}"),
                    if *kind == Kind::Int { self.integers } else { self.model.constants.text_type },
                )
            };
            let fields =
                [("space".into(), ty)].into_iter().chain(shape.kinds().iter().zip(1..).map(field)).collect_vec();
            let keys: Vec<Vec<i64>> = initial.get_mut(shape).map(std::mem::take).unwrap_or_default();
            let most = keys.iter().counts().into_values().fold(self.copies, |most, copies| most.max(copies as i64));
            let set = Multiset::new(system, &name, &fields, (most, Some(crowded)), keys, definition.name.span);
            system[set.counts].owner = Some(owner);
            Bag::Counted(set)
        };
        self.variants.contents[space]
            .shapes
            .iter()
            .map(|(shape, &varies)| (shape.clone(), bag(shape, varies)))
            .collect()
    }
}

impl Slots {
    pub fn is_live(&self, slot: &Expr) -> Expr {
        self.pool.map_or(Expr::TRUE, |pool| pool.is_live(slot.clone()))
    }

    pub fn multisets(&self) -> impl Iterator<Item = (&Shape, &Multiset)> {
        self.bags.iter().filter_map(|(shape, bag)| if let Bag::Counted(set) = bag { Some((shape, set)) } else { None })
    }

    /// How many copies of a tuple a live instance holds.
    pub fn count(&self, system: &System, slot: &Expr, shape: &Shape, values: &[Expr]) -> Expr {
        match self.bags.get(shape) {
            Some(Bag::Fixed(copies)) => Expr::Int(*copies),
            Some(Bag::Counted(set)) => {
                let is_storable = |(value, &ty): (&Expr, &TypeId)| {
                    value.as_constant().is_none_or(|value| system[ty].range().contains(value))
                };
                let fits = values.iter().zip(&system[set.slot_of].dims[1..]).all(is_storable);
                if fits { set.count(&key(slot, values)) } else { Expr::Int(0) }
            }
            None => Expr::Int(0),
        }
    }

    /// The value of [`Self::parent`] for a slot of a space.
    pub fn parent_code(&self, space: SpaceId, slot: &Expr) -> Expr {
        let before = self.parents.iter().position(|parent| parent.space == space).unwrap_or(0);
        slot.clone().with(Op::Add, before as i64)
    }

    /// Every tuple that some instance may hold, in a finished system.
    pub fn possible(&self, system: &System) -> Vec<GroundTuple> {
        let facts = self.bags.iter().flat_map(|(shape, bag)| {
            let values = match bag {
                Bag::Fixed(copies) => Vec::from_iter((*copies > 0).then(Vec::new)),
                Bag::Counted(set) => set.keys(system).map(|key| key[1..].to_vec()).unique().collect(),
            };
            values.into_iter().map(|values| GroundTuple { shape: shape.clone(), values })
        });
        facts.collect()
    }
}

pub fn key(slot: &Expr, values: &[Expr]) -> Vec<Expr> {
    std::iter::once(slot).chain(values).cloned().collect()
}

impl Storage {
    /// The live instances, each with its parent.
    pub fn tree(&self, system: &System, state: &State) -> Vec<(Instance, Option<Instance>)> {
        let mut tree = Vec::new();
        for (&space, slots) in &self.spaces {
            let is_live = |slot: &i64| slots.pool.is_none_or(|pool| state.get(system, pool.live, &[*slot]) != 0);
            tree.extend(system[slots.ty].values().filter(is_live).map(|slot| {
                let code = slots.parent.map_or(1, |parent| state.get(system, parent, &[slot]));
                (Instance { space, slot }, slots.parents.get((code as usize).wrapping_sub(1)).copied())
            }));
        }
        tree
    }

    /// The tuple that a cell counts, and where.
    pub fn tuple_at(&self, system: &System, variable: VarId, indices: &[i64]) -> Option<(Instance, GroundTuple)> {
        self.spaces.iter().find_map(|(&space, slots)| {
            let (shape, set) = slots.multisets().find(|(_, set)| set.counts == variable)?;
            let key = set.fields.iter().map(|&field| system[field].get(indices)).collect_vec();
            Some((Instance { space, slot: key[0] }, GroundTuple { shape: shape.clone(), values: key[1..].to_vec() }))
        })
    }

    /// The tuples of a live instance, each with its number of copies.
    pub fn contents(&self, system: &System, state: &State, instance: Instance) -> Vec<(GroundTuple, i64)> {
        let mut contents = Vec::new();
        for (shape, bag) in &self.spaces[&instance.space].bags {
            let fact = |values: &[i64]| GroundTuple { shape: shape.clone(), values: values.to_vec() };
            match bag {
                Bag::Fixed(copies) => contents.push((fact(&[]), *copies)),
                Bag::Counted(set) => {
                    let own = set.contents(system, state).into_iter().filter(|(key, _)| key[0] == instance.slot);
                    contents.extend(own.map(|(key, copies)| (fact(&key[1..]), copies)));
                }
            }
        }
        contents
    }
}
