//! The innermost loop: one pass over a tile, under one scale and offset for each group.

use fearless_simd::prelude::*;

use super::Tile;
use crate::kernel::lanes::Lanes;

/// Weighted sums over the residuals, each of which is a value's place less its level.
///
/// Sums of values and levels would give the same fit, but as a small difference of large numbers.
pub(super) struct Residuals<S: Simd> {
    pub sum: Lanes<S>,
    pub times_level: Lanes<S>,
    pub squared: Lanes<S>,
}

/// An offset of zero, and a sum that the caller does not read, cost nothing.
#[inline(always)]
pub(super) fn trial<S: Simd>(
    tile: &Tile<S>,
    offset: Lanes<S>,
    inverse_scale: Lanes<S>,
    level: impl Fn(Lanes<S>) -> Lanes<S>,
) -> Residuals<S> {
    let simd = tile.size.simd;
    let zero = Lanes::splat(simd, 0.0);
    let mut sums = Residuals { sum: zero, times_level: zero, squared: zero };
    for (values, weights) in tile.rows() {
        let place = (Lanes::load_array_ref(simd, values) - offset) * inverse_scale;
        let level = level(place);
        let residual = place - level;
        let weighted = Lanes::load_array_ref(simd, weights) * residual;
        sums.sum += weighted;
        sums.times_level += weighted * level;
        sums.squared += weighted * residual;
    }
    sums
}

/// Σ weight × level², from Σ weight × place² and the sums of the residuals.
///
/// A little is added, which outweighs the rounding of this difference. So the result is positive, and
/// no fit claims less error than it has.
#[inline(always)]
pub(super) fn squared_levels<S: Simd>(
    tile: &Tile<S>,
    squared_places: Lanes<S>,
    times_level: Lanes<S>,
    squared: Lanes<S>,
) -> Lanes<S> {
    let margin = (squared_places + tile.total_weight) * (1.0 / 65536.0);
    (squared_places - (times_level + times_level + squared)).max(0.0) + margin
}
