//! ```text
//! for each pair of overshoots: fit the levels that put the group's least and greatest values there
//! f16s:      round the best fit's scale and offset
//! multiples: let the block's largest scale and offset set the units, and take the multiples of least error in any fit
//! ```

use fearless_simd::prelude::*;

use super::tile::{Extent, MOST_FITS};
use super::trial::{squared_levels, trial};
use super::{Best, Choice, Factors, Tile, extreme_of_block};
use crate::codec::{FloatGrid, Levels, Stored};
use crate::kernel::lanes::{Lanes, covering_half, nearest_integer};
use crate::kernel::vectorize;

/// The least range of a group, as a share of its size. An f16 offset is no finer.
const NARROWEST: f32 = 1.0 / 2048.0;

/// What the fits of a tile share.
struct Fitter<'a, S: Simd> {
    tile: &'a Tile<S>,
    highest: f32,
    inverse_weight: Lanes<S>,
    mean: Lanes<S>,
    /// Σ weight × (value - mean)².
    spread: Lanes<S>,
}

/// The error of one set of levels under any scale and offset.
#[derive(Clone, Copy)]
struct Fit<S: Simd> {
    /// The scale of least error, when the offset is the best for it.
    scale: Lanes<S>,
    error: Lanes<S>,
    curvature: Lanes<S>,
    mean_level: Lanes<S>,
}

impl<S: Simd> Fitter<'_, S> {
    #[inline(never)]
    fn fit(&self, simd: S, scale: Lanes<S>, offset: Lanes<S>) -> Fit<S> {
        vectorize!(simd, {
            let inverse = scale.recip();
            let sums = trial(
                self.tile,
                offset,
                inverse,
                #[inline(always)]
                |place| nearest_integer(place, 0.0, self.highest),
            );
            // About their means, levels and residuals fit a scale as if there were no offset.
            let mean_residual = sums.sum * self.inverse_weight;
            let mean_level = (self.mean - offset) * inverse - mean_residual;
            let times_level = sums.times_level - sums.sum * mean_level;
            let squared = sums.squared - sums.sum * mean_residual;
            let squared_places = self.spread * inverse * inverse;
            let curvature = squared_levels(self.tile, squared_places, times_level, squared);
            let growth = times_level / curvature;
            Fit {
                scale: scale + scale * growth,
                error: (squared - growth * times_level) * scale * scale,
                curvature,
                mean_level,
            }
        })
    }

    /// The offset of least error under `scale`.
    #[inline(always)]
    fn offset(&self, fit: &Fit<S>, scale: Lanes<S>) -> Lanes<S> {
        self.mean - scale * fit.mean_level
    }

    #[inline(always)]
    fn error_at(&self, fit: &Fit<S>, scale: Lanes<S>, offset: Lanes<S>) -> Lanes<S> {
        let scale_miss = scale - fit.scale;
        let offset_miss = offset - self.offset(fit, scale);
        fit.error
            + fit.curvature * scale_miss * scale_miss
            + self.tile.total_weight * offset_miss * offset_miss
    }
}

#[inline(never)]
pub(super) fn search<S: Simd>(
    simd: S,
    tile: &Tile<S>,
    extent: &Extent<S>,
    overshoots: &[[f32; 2]],
    stored: Stored,
) -> Choice<S> {
    let Levels::Integers { highest, .. } = tile.codec.levels else {
        unreachable!("only integers have offsets")
    };
    vectorize!(simd, {
        let inverse_weight = tile.total_weight.recip();
        let mean = tile.moment * inverse_weight;
        let mut spread = Lanes::splat(simd, 0.0);
        for (values, weights) in tile.rows() {
            let deviation = Lanes::load_array_ref(simd, values) - mean;
            spread += Lanes::load_array_ref(simd, weights) * deviation * deviation;
        }
        let fitter = Fitter { tile, highest: highest.into(), inverse_weight, mean, spread };

        // Offsets that are multiples of one unit share its sign.
        let highest_offset = if matches!(stored, Stored::Half) { 1.0 } else { 0.0 };
        let least = (extent.least * tile.inverse_size).min(highest_offset);
        let range = (extent.greatest * tile.inverse_size - least).max(NARROWEST);
        let mut fits = arrayvec::ArrayVec::<_, MOST_FITS>::new();
        let mut free = Best::new(simd);
        for &[below, above] in overshoots {
            let scale = range * (1.0 / (fitter.highest + below + above));
            let fit = fitter.fit(simd, scale, least + scale * below);
            let offset = fitter.offset(&fit, fit.scale).min(highest_offset);
            free.consider(fitter.error_at(&fit, fit.scale, offset), [fit.scale, offset]);
            fits.push(fit);
        }
        let scale = free.offer[0] * tile.size;
        let offset = free.offer[1] * tile.size;
        let Stored::Multiple { bits } = stored else {
            return Choice {
                scale: Factors::whole(covering_half(scale)),
                offset: Factors::whole(FloatGrid::F16.nearest(offset)),
            };
        };

        let most = ((1 << bits) - 1) as f32;
        let groups = tile.codec.groups_in_block();
        let scale_unit = covering_half(extreme_of_block(scale.max(0.0), groups) / most);
        let offset_unit = covering_half(extreme_of_block(offset, groups) / most);
        let scale_step = tile.relative(scale_unit);
        let offset_step = tile.relative(offset_unit);
        let inverse_scale_step = scale_step.recip();
        let inverse_offset_step = offset_step.recip();
        let mut best = Best::new(simd);
        for fit in &fits {
            for side in [-0.5, 0.5] {
                let scale_multiple =
                    nearest_integer(fit.scale * inverse_scale_step + side, 0.0, most);
                let scale = scale_multiple * scale_step;
                let offset_multiple =
                    nearest_integer(fitter.offset(fit, scale) * inverse_offset_step, 0.0, most);
                let error = fitter.error_at(fit, scale, offset_multiple * offset_step);
                best.consider(error, [scale_multiple, offset_multiple]);
            }
        }
        Choice {
            scale: Factors { unit: scale_unit, multiple: best.offer[0] },
            offset: Factors { unit: offset_unit, multiple: best.offer[1] },
        }
    })
}
