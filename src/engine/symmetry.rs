//! Symmetry reduction: of all the states that differ by a permutation of interchangeable values, one is stored.
//!
//! Each such value gets a signature of the cells that mention it, and sorting by those gives the permutation. Only
//! values that tie are tried in every order.

use std::sync::OnceLock;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::expand::Overflow;
use super::layout::Layout;
use crate::graph::reachable;
use crate::ir::{Expr, Move, Multiset, Range, System, TypeId, VarId};
use crate::passes::invariance::{exchangeable, is_invariant};

/// Each permutation that is used gets a table, so types are left out past this many, or this many entries in all.
const MOST_PERMUTATIONS: usize = 50_000;
const MOST_ENTRIES: usize = 20_000_000;
/// No more values fit in [`MOST_PERMUTATIONS`].
const MOST_POINTS: usize = 32;
/// No more values of one type do.
const MOST_VALUES: usize = 8;

/// The values of all permuted types are numbered together, as points. This has the image of each point.
type Permutation = [u8; MOST_POINTS];

/// The permuted values of a type.
#[derive(Clone, Copy)]
struct Points {
    ty: TypeId,
    first: usize,
    count: usize,
    low: i64,
}

impl Points {
    #[inline]
    fn of(self, value: i64) -> Option<usize> {
        usize::try_from(value - self.low).ok().filter(|&at| at < self.count).map(|at| self.first + at)
    }

    #[inline]
    fn image(self, permutation: &Permutation, value: i64) -> i64 {
        self.of(value).map_or(value, |point| self.low + i64::from(permutation[point]) - self.first as i64)
    }
}

/// A cell that a permutation may move or change.
struct Cell {
    index: usize,
    initial: i64,
    /// The same for cells that differ only in their points.
    class: u64,
    /// Those among its indices, or in the key that it counts.
    points: Vec<u8>,
    held: Option<Points>,
}

pub struct Symmetry {
    types: Vec<Points>,
    cells: Vec<Cell>,
    by_points: FxHashMap<(u64, Vec<u8>), usize>,
    /// Those of the variables and their keys.
    stored_types: FxHashSet<TypeId>,
    /// For each permutation by its rank, where each of `cells` goes.
    targets: Vec<OnceLock<Vec<u32>>>,
    /// No cell relates two points, so values with one signature can be exchanged.
    is_separable: bool,
    /// Some watched condition may hold in an image of a state and not in the state.
    pub needs_images: bool,
    pub names: Vec<String>,
}

fn identity() -> Permutation {
    std::array::from_fn(|point| point as u8)
}

fn transposition(first: usize, second: usize) -> Permutation {
    let mut permutation = identity();
    permutation.swap(first, second);
    permutation
}

#[inline]
fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (word ^ word >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// The types of what tells the cells of a variable apart: its indices, or the fields of a multiset.
fn key_types(system: &System, variable: VarId) -> &[TypeId] {
    Multiset::counted_by(system, variable).map_or(&system[variable].dims, |set| set.field_types(system))
}

impl Symmetry {
    /// Nothing if no type is symmetric. One whose values the initial state tells apart is left out.
    pub fn of(system: &System, watched: &[Expr]) -> Option<Self> {
        let symmetry = Self::choose(system, |ty| system[ty].range())?;
        let mut pairs = watched.iter().cartesian_product(&symmetry.types);
        Some(Self { needs_images: !pairs.all(|(it, points)| is_invariant(system, it, points.ty)), ..symmetry })
    }

    /// Permutes, of each type, the longest range of values that neither a condition nor the initial state tells apart.
    pub fn keeping(system: &System, conditions: &[&Expr]) -> Option<Self> {
        let initial = system.initial_values();
        let longest = |ty: TypeId| {
            let pair = |low: i64| Self::over(system, &[(ty, Range { low, high: low + 1 })]);
            let values = system[ty].values().take(MOST_POINTS.min(system[ty].size()) - 1);
            let mut is_free =
                values.map(|low| pair(low).image(&transposition(0, 1), &initial) == initial).collect_vec();
            for condition in conditions {
                is_free.iter_mut().zip(exchangeable(system, condition, ty)).for_each(|(all, own)| *all &= own);
            }
            let runs = (0..is_free.len()).map(|at| (is_free[at..].iter().take_while(|&&it| it).count(), at));
            let (length, low) =
                runs.max().map_or((0, 0), |(length, at)| (length.min(MOST_VALUES - 1), system[ty].low + at as i64));
            Range { low, high: low + length as i64 }
        };
        Self::choose(system, longest).map(|symmetry| Self { needs_images: false, ..symmetry })
    }

    fn choose(system: &System, values: impl Fn(TypeId) -> Range) -> Option<Self> {
        let bases = (0..system.types.len() as u32)
            .map(TypeId)
            .filter(|&ty| system[ty].symmetric == Some(ty) && system[ty].size() > 1);
        let (most, mut count, mut chosen) =
            (MOST_PERMUTATIONS.min(MOST_ENTRIES / system.cell_count().max(1)), 1usize, Vec::new());
        let initial = system.initial_values();
        for (ty, range) in bases.map(|ty| (ty, values(ty))).filter(|it| it.1.low < it.1.high) {
            let more = (1..=(range.high - range.low + 1) as usize).try_fold(count, usize::checked_mul);
            let keeps_initial = |_: &usize| {
                let alone = Self::over(system, &[(ty, range)]);
                !alone.cells.is_empty() && alone.generators().all(|it| alone.image(&it, &initial) == initial)
            };
            if let Some(more) = more.filter(|&more| more <= most).filter(keeps_initial) {
                count = more;
                chosen.push((ty, range));
            }
        }
        (!chosen.is_empty()).then(|| Self::over(system, &chosen))
    }

    fn over(system: &System, chosen: &[(TypeId, Range)]) -> Self {
        let mut types: Vec<Points> = Vec::new();
        for &(ty, Range { low, high }) in chosen {
            let first = types.last().map_or(0, |last| last.first + last.count);
            types.push(Points { ty, first, count: (high - low + 1) as usize, low });
        }
        let kind = |ty: TypeId| types.iter().copied().find(|points| system[ty].symmetric == Some(points.ty));
        let (initial, mut cells, mut classes) = (system.initial_values(), Vec::new(), FxHashMap::default());
        for variable in system.variable_ids() {
            let (kinds, held) =
                (key_types(system, variable).iter().map(|&ty| kind(ty)).collect_vec(), kind(system[variable].ty));
            let keys: Vec<(Vec<i64>, usize)> = match Multiset::counted_by(system, variable) {
                _ if held.is_none() && kinds.iter().all(Option::is_none) => continue,
                Some(set) => set.keys(system).map(<[i64]>::to_vec).zip(system.cells(variable).skip(1)).collect(),
                None => system.product(&system[variable].dims).zip(system.cells(variable)).collect(),
            };
            for (key, index) in keys {
                let points =
                    key.iter().zip(&kinds).map(|(&value, kind)| kind.and_then(|kind| kind.of(value))).collect_vec();
                let fixed =
                    key.iter().zip(&points).map(|(&value, point)| point.is_none().then_some(value)).collect_vec();
                let next = mix(classes.len() as u64 + 1);
                let class = *classes.entry((variable, fixed)).or_insert(next);
                let points = points.into_iter().flatten().map(|point| point as u8).collect();
                cells.push(Cell { index, initial: initial[index], class, points, held });
            }
        }
        let permutations = types.iter().flat_map(|points| 1..=points.count).product();
        Self {
            by_points: cells.iter().map(|cell| ((cell.class, cell.points.clone()), cell.index)).collect(),
            stored_types: system
                .variable_ids()
                .flat_map(|it| key_types(system, it).iter().copied().chain([system[it].ty]))
                .collect(),
            targets: std::iter::repeat_with(OnceLock::new).take(permutations).collect(),
            is_separable: cells.iter().all(|cell| cell.points.len() + usize::from(cell.held.is_some()) <= 1),
            needs_images: true,
            names: chosen.iter().map(|&(ty, _)| system[ty].name.clone()).collect(),
            types,
            cells,
        }
    }

    /// A move's action, and its arguments up to the first that a permutation may change. That includes one of a type
    /// that no state holds: a link's sender stands for objects of several types, and changes with them.
    pub fn fixed_part(&self, system: &System, call: &Move) -> Vec<i64> {
        let is_permuted = |ty: TypeId, value: i64| {
            !self.stored_types.contains(&ty)
                || system.multisets.iter().any(|set| set.slots == ty)
                || self.types.iter().any(|it| system[ty].symmetric == Some(it.ty) && it.of(value).is_some())
        };
        let arguments = system[call.action].params.iter().zip(&call.args);
        let fixed = arguments.map_while(|(&param, &value)| (!is_permuted(system[param].ty, value)).then_some(value));
        [i64::from(call.action.0)].into_iter().chain(fixed).collect()
    }

    fn generators(&self) -> impl Iterator<Item = Permutation> {
        self.types.iter().flat_map(|it| it.first + 1..it.first + it.count).map(|point| transposition(point - 1, point))
    }

    fn targets(&self, permutation: &Permutation) -> &[u32] {
        let mut rank = 0;
        for points in &self.types {
            let images = &permutation[points.first..][..points.count];
            for (at, image) in images.iter().enumerate() {
                rank = rank * (points.count - at) + images[at..].iter().filter(|&later| later < image).count();
            }
        }
        // A key whose image has no counter never occurs, so its cell may go nowhere.
        let target = |cell: &Cell| {
            let points = cell.points.iter().map(|&point| permutation[usize::from(point)]).collect();
            self.by_points.get(&(cell.class, points)).map_or(u32::MAX, |&index| index as u32)
        };
        self.targets[rank].get_or_init(|| self.cells.iter().map(target).collect())
    }

    fn image(&self, permutation: &Permutation, values: &[i64]) -> Vec<i64> {
        let mut image = values.to_vec();
        self.cells.iter().for_each(|cell| image[cell.index] = 0);
        for (cell, &target) in self.cells.iter().zip(self.targets(permutation)).filter(|it| *it.1 != u32::MAX) {
            image[target as usize] =
                cell.held.map_or(values[cell.index], |held| held.image(permutation, values[cell.index]));
        }
        image
    }

    /// Writes an image over a state that has the initial values in the `changed` cells. Every image has them in the rest.
    fn write(
        &self,
        permutation: &Permutation,
        changed: &[(usize, i64)],
        layout: &Layout,
        state: &mut [u64],
    ) -> Result<(), Overflow> {
        let targets = self.targets(permutation);
        changed.iter().try_for_each(|&(at, value)| {
            let (target, value) =
                (targets[at] as usize, self.cells[at].held.map_or(value, |held| held.image(permutation, value)));
            let fits = layout.fields.get(target).is_some_and(|field| field.set(state, value));
            if fits { Ok(()) } else { Err(Overflow(target.min(layout.fields.len() - 1))) }
        })
    }

    /// Replaces a state by the one image that stands for all. `changed` is room to work in.
    pub fn canonicalise(
        &self,
        layout: &Layout,
        state: &mut [u64],
        changed: &mut Vec<(usize, i64)>,
    ) -> Result<(), Overflow> {
        let mut signatures = [0u64; MOST_POINTS];
        changed.clear();
        for (at, cell) in self.cells.iter().enumerate() {
            let field = layout.fields[cell.index];
            let value = field.get(state);
            if value == cell.initial {
                continue;
            }
            _ = field.set(state, cell.initial);
            changed.push((at, value));
            let held = cell.held.and_then(|held| held.of(value));
            let is_own = held.is_some_and(|held| cell.points.contains(&(held as u8)));
            let mut hash = cell.class ^ held.map_or(value as u64, |_| 1 << 62 | u64::from(is_own));
            for point in cell.points.iter().map(|&point| usize::from(point)).chain(held) {
                hash = mix(hash);
                signatures[point] = signatures[point].wrapping_add(hash);
            }
        }
        let (mut order, mut ties) = (identity(), Vec::new());
        for points in &self.types {
            let sorted = &mut order[points.first..][..points.count];
            sorted.sort_unstable_by_key(|&point| signatures[usize::from(point)]);
            let mut first = points.first;
            for tie in sorted.chunk_by(|&a, &b| signatures[usize::from(a)] == signatures[usize::from(b)]) {
                if !self.is_separable && tie.len() > 1 && !self.are_exchangeable(tie, changed, layout, state)? {
                    ties.push(first..first + tie.len());
                }
                first += tie.len();
            }
        }
        if ties.is_empty() {
            return self.write(&inverse(&order), changed, layout, state);
        }
        let sorted = order;
        let orders = ties.iter().map(|tie| sorted[tie.clone()].iter().copied().permutations(tie.len()));
        let mut least: Option<Vec<u64>> = None;
        for choice in orders.multi_cartesian_product() {
            ties.iter().zip(choice).for_each(|(tie, points)| order[tie.clone()].copy_from_slice(&points));
            let mut image = state.to_vec();
            self.write(&inverse(&order), changed, layout, &mut image)?;
            least = least.filter(|least| *least <= image).or(Some(image));
        }
        least.into_iter().for_each(|least| state.copy_from_slice(&least));
        Ok(())
    }

    /// Whether every order of some points gives the same state.
    fn are_exchangeable(
        &self,
        points: &[u8],
        changed: &[(usize, i64)],
        layout: &Layout,
        rest: &[u64],
    ) -> Result<bool, Overflow> {
        let image = |permutation: Permutation| {
            let mut image = rest.to_vec();
            self.write(&permutation, changed, layout, &mut image).map(|()| image)
        };
        let own = image(identity())?;
        for pair in points.windows(2) {
            if image(transposition(pair[0].into(), pair[1].into()))? != own {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Each different image of a state, itself first.
    pub fn images(&self, layout: &Layout, state: &[u64]) -> Vec<Result<Vec<u64>, Overflow>> {
        let orbit = reachable([layout.values(state).collect_vec()], |values| {
            self.generators().map(|permutation| self.image(&permutation, &values)).collect_vec()
        });
        let pack = |values: Vec<i64>| {
            let mut image = state.to_vec();
            let overflow =
                self.cells.iter().find(|cell| !layout.fields[cell.index].set(&mut image, values[cell.index]));
            overflow.map_or(Ok(image), |cell| Err(Overflow(cell.index)))
        };
        orbit.into_iter().map(pack).collect()
    }
}

/// The permutation that puts the points in this order.
#[inline]
fn inverse(order: &Permutation) -> Permutation {
    let mut permutation = [0; MOST_POINTS];
    order.iter().enumerate().for_each(|(place, &point)| permutation[usize::from(point)] = place as u8);
    permutation
}
