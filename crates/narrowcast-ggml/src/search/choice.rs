//! What a search arrives at, and the steps that the searches share on the way.

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use crate::codec::Search;
use crate::layout::{Factor, Group, LANES};
use crate::simd::lanes::Lanes;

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
    pub(super) unit: Lanes<S>,
    pub(super) multiple: Lanes<S>,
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
pub(super) struct Best<S: Simd, const N: usize> {
    error: Lanes<S>,
    pub offer: [Lanes<S>; N],
}

impl<S: Simd, const N: usize> Best<S, N> {
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn new(simd: S) -> Self {
        Self { error: Lanes::splat(simd, f32::INFINITY), offer: [Lanes::splat(simd, 0.0); N] }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn consider(&mut self, error: Lanes<S>, offer: [Lanes<S>; N]) {
        let is_better = error.simd_lt(self.error);
        self.error = is_better.select(error, self.error);
        for (best, offered) in self.offer.iter_mut().zip(offer) {
            *best = is_better.select(offered, *best);
        }
    }
}

/// Gives every lane the value of largest magnitude among those of its block.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn extreme_of_block<S: Simd>(mut lanes: Lanes<S>, groups_in_block: usize) -> Lanes<S> {
    for block in lanes.as_mut_slice().chunks_mut(groups_in_block) {
        let extreme = block.iter().fold(0.0_f32, |a, &b| if b.abs() > a.abs() { b } else { a });
        block.fill(extreme);
    }
    lanes
}
