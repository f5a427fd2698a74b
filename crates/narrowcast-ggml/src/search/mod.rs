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

use fearless_simd::mask32x16;
use fearless_simd::prelude::*;

use crate::codec::{Factor, Group, LANES, Search};
use crate::kernel::lanes::{Lanes, covering_half};
use crate::kernel::vectorize;
pub(crate) use tile::Tile;

/// `None` if a value is not finite. Both slices have the length of a tile.
pub(crate) fn choose<S: Simd>(
    simd: S,
    tile: &mut Tile<S>,
    values: &[f32],
    importance: Option<&[f32]>,
) -> Option<Choice<S>> {
    let extent = tile.measure(simd, values)?;
    Some(match tile.codec.search {
        Search::Largest { level } => vectorize!(simd, {
            Choice::without_offset(Factors::whole(covering_half(extent.largest / level)))
        }),
        Search::Symmetric { targets, stored } => {
            tile.weigh(simd, extent.extreme, importance);
            symmetric::search(simd, tile, targets, stored)
        }
        Search::Affine { overshoots, stored } => {
            tile.weigh(simd, extent.largest, importance);
            affine::search(simd, tile, &extent, overshoots, stored)
        }
        Search::Byte { scales, beyond, count } => {
            tile.weigh(simd, extent.largest, importance);
            byte::search(simd, tile, scales, beyond, count)
        }
    })
}

/// A [`Group`] in each lane.
pub(crate) struct Choice<S: Simd> {
    pub scale: Factors<S>,
    pub offset: Factors<S>,
}

impl<S: Simd> Choice<S> {
    #[inline(always)]
    fn without_offset(scale: Factors<S>) -> Self {
        Self { scale, offset: Factors::whole(Lanes::splat(scale.unit.simd, 0.0)) }
    }

    #[inline(always)]
    pub(crate) fn store(&self, groups: &mut [Group; LANES]) {
        let scale_multiples: fearless_simd::i32x16<S> = self.scale.multiple.to_int();
        let offset_multiples: fearless_simd::i32x16<S> = self.offset.multiple.to_int();
        for (lane, group) in groups.iter_mut().enumerate() {
            *group = Group {
                scale: Factor {
                    unit: self.scale.unit[lane],
                    multiple: scale_multiples[lane] as i8,
                },
                offset: Factor {
                    unit: self.offset.unit[lane],
                    multiple: offset_multiples[lane] as i8,
                },
            };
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
    #[inline(always)]
    fn whole(unit: Lanes<S>) -> Self {
        Self { unit, multiple: Lanes::splat(unit.simd, 1.0) }
    }

    #[inline(always)]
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
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { error: Lanes::splat(simd, f32::INFINITY), offer: [Lanes::splat(simd, 0.0); N] }
    }

    #[inline(always)]
    fn consider(&mut self, error: Lanes<S>, offer: [Lanes<S>; N]) {
        let is_better: mask32x16<S> = error.simd_lt(self.error);
        self.error = is_better.select(error, self.error);
        for (best, offered) in self.offer.iter_mut().zip(offer) {
            *best = is_better.select(offered, *best);
        }
    }
}

/// Gives every lane the value of largest magnitude among those of its block.
#[inline(always)]
fn extreme_of_block<S: Simd>(mut lanes: Lanes<S>, groups_in_block: usize) -> Lanes<S> {
    for block in lanes.as_mut_slice().chunks_mut(groups_in_block) {
        let extreme = block.iter().fold(0.0_f32, |a, &b| if b.abs() > a.abs() { b } else { a });
        block.fill(extreme);
    }
    lanes
}
