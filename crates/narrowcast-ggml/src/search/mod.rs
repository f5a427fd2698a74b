//! Chooses each group's scale and offset, with one group in each lane, so that no sum leaves its lane.
//!
//! A *trial* rounds a group under one scale and offset. With those levels held, the error is a
//! quadratic in the scale and offset, and a few sums over the trial's residuals give all of it: a *fit*.
//! So one pass over the values finds the best scale for its levels, and also what each scale that can be
//! stored would cost. Rounding again under the stored scale can only lower that.

mod affine;
mod byte;
mod symmetric;
mod tile;
mod trial;

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use crate::codec::{Factor, Group, LANES, Search};
use crate::kernel::lanes::{Lanes, covering_half};
use crate::kernel::vectorize;
pub(crate) use tile::{NonFinite, Tile};

/// Sets the parts of `choice` that the type stores. Both slices have the length of a tile.
pub(crate) fn choose<S: Simd>(
    simd: S,
    tile: &mut Tile<S>,
    values: &[f32],
    importance: Option<&[f32]>,
    choice: &mut Choice<S>,
) -> Result<(), NonFinite> {
    tile.measure(simd, values)?;
    match tile.codec.search {
        Search::Largest { level } => {
            vectorize!(simd, choice.scale.unit = covering_half(tile.extent.largest / level));
        }
        Search::Symmetric { targets, stored } => {
            tile.weigh(simd, tile.extent.extreme, importance);
            symmetric::search(simd, tile, targets.tried(importance), stored, choice);
        }
        Search::Affine { overshoots, stored } => {
            tile.weigh(simd, tile.extent.largest, importance);
            affine::search(simd, tile, overshoots.tried(importance), stored, choice);
        }
        Search::Byte { scales, beyond, count } => {
            tile.weigh(simd, tile.extent.largest, importance);
            byte::search(simd, tile, scales, beyond, count, choice);
        }
    }
    Ok(())
}

/// A [`Group`] in each lane.
pub(crate) struct Choice<S: Simd> {
    pub scale: Factors<S>,
    pub offset: Factors<S>,
}

impl<S: Simd> Choice<S> {
    pub(crate) fn new(simd: S) -> Self {
        let zero = Factors { unit: Lanes::splat(simd, 0.0), multiple: Lanes::splat(simd, 1.0) };
        Self { scale: zero, offset: zero }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn store(&self, search: Search, groups: &mut [Group; LANES]) {
        for (group, scale) in groups.iter_mut().zip(self.scale.each()) {
            group.scale = scale;
        }
        if matches!(search, Search::Affine { .. }) {
            for (group, offset) in groups.iter_mut().zip(self.offset.each()) {
                group.offset = offset;
            }
        }
    }
}

/// A [`Factor`] in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Factors<S: Simd> {
    unit: Lanes<S>,
    multiple: Lanes<S>,
}

impl<S: Simd> Factors<S> {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn each(&self) -> impl Iterator<Item = Factor> {
        let multiples = self.multiple.to_int::<i32x16<S>>().to_array();
        let pairs = self.unit.as_array().iter().zip(multiples);
        pairs.map(|(&unit, multiple)| Factor { unit, multiple: multiple as i8 })
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn value(self) -> Lanes<S> {
        self.unit * self.multiple
    }
}

/// In each lane, the first of the offers with the least error.
struct Best<S: Simd, const N: usize> {
    error: Lanes<S>,
    offer: [Lanes<S>; N],
}

impl<S: Simd, const N: usize> Best<S, N> {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn new(simd: S) -> Self {
        Self { error: Lanes::splat(simd, f32::INFINITY), offer: [Lanes::splat(simd, 0.0); N] }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn consider(&mut self, error: Lanes<S>, offer: [Lanes<S>; N]) {
        let is_better = error.simd_lt(self.error);
        self.error = is_better.select(error, self.error);
        for (best, offered) in self.offer.iter_mut().zip(offer) {
            *best = is_better.select(offered, *best);
        }
    }
}

/// Gives every lane the value of largest magnitude among those of its block.
#[cfg_attr(not(unoptimised), inline(always))]
fn extreme_of_block<S: Simd>(mut lanes: Lanes<S>, groups_in_block: usize) -> Lanes<S> {
    for block in lanes.as_mut_slice().chunks_mut(groups_in_block) {
        let extreme = block.iter().fold(0.0_f32, |a, &b| if b.abs() > a.abs() { b } else { a });
        block.fill(extreme);
    }
    lanes
}
