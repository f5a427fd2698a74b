//! The innermost loop: one pass over a tile, under one scale and offset for each group.

use fearless_simd::prelude::*;

use super::tile::Tile;
use crate::simd::lanes::Lanes;

pub(super) const MOST_TRIALS: usize = 24;

/// Weighted sums over the residuals, each of which is a value's place less its level.
///
/// Sums of values and levels would give the same fit, but as a small difference of large numbers.
pub(super) struct Residuals<S: Simd> {
    pub sum: Lanes<S>,
    pub times_level: Lanes<S>,
    pub squared: Lanes<S>,
}

/// An offset of zero, and a sum that the caller does not read, cost nothing.
#[cfg_attr(not(unoptimised), inline(always))]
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

/// The error of one trial's levels, as a parabola in the scale.
#[derive(Clone, Copy)]
pub(super) struct Fit<S: Simd> {
    /// The scale of least error.
    pub scale: Lanes<S>,
    pub error: Lanes<S>,
    /// Σ weight × level².
    pub curvature: Lanes<S>,
}

impl<S: Simd> Fit<S> {
    /// From the scale that was tried, Σ weight × place², and two sums of the [`Residuals`].
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn new(
        tile: &Tile<S>,
        scale: Lanes<S>,
        squared_places: Lanes<S>,
        times_level: Lanes<S>,
        squared: Lanes<S>,
    ) -> Self {
        // A place is a level plus a residual. The margin outweighs the rounding of this difference, so
        // that it is positive, and no scale seems to have less error than it has.
        let margin = (squared_places + tile.total_weight) * (1.0 / 65536.0);
        let curvature = (squared_places - (times_level + times_level + squared)).max(0.0) + margin;
        let growth = times_level / curvature;
        Self {
            scale: scale + scale * growth,
            error: (squared - growth * times_level) * scale * scale,
            curvature,
        }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn error_at(&self, scale: Lanes<S>) -> Lanes<S> {
        let miss = scale - self.scale;
        self.error + self.curvature * miss * miss
    }
}
