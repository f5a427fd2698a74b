//! The search for scales with offsets.
//!
//! ```text
//! for each pair of overshoots: fit the levels that put the group's least and greatest values there
//! if they are stored as f16s, as in Q4_1:
//!     round the best fit's scale and offset
//! if they are stored as multiples, as in Q4_K:
//!     scale unit, offset unit = the block's largest best scale and offset / the largest multiple
//!     for each fit, and the multiple on either side of its scale: round the best offset to a multiple
//!     take the two multiples of least error
//! ```

use arrayvec::ArrayVec;
use fearless_simd::prelude::*;

use super::choice::{Best, Choice, extreme_of_block};
use super::tile::Tile;
use super::trial::{Fit, MOST_TRIALS, trial};
use crate::codec::{FloatGrid, Levels, Stored};
use crate::simd::lanes::{Lanes, nearest_integer, scale_to_f16};
use crate::simd::vectorize;

/// The least range of a group, as a share of its size. An f16 offset is no finer.
const NARROWEST: f32 = 1.0 / 2048.0;

/// Adding these to a number, and rounding, gives the integers on either side of it. The first is a
/// little short of a half: otherwise an odd integer would make two ties, and both would round away from it.
const SIDES: [f32; 2] = [1.0 / 131_072.0 - 0.5, 0.5];

/// The error of one trial's levels under any scale and offset.
struct AffineFit<S: Simd> {
    /// Of values and levels less their means, which is the error under each scale's best offset.
    centred: Fit<S>,
    mean_value: Lanes<S>,
    mean_level: Lanes<S>,
}

impl<S: Simd> AffineFit<S> {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn best_offset(&self, scale: Lanes<S>) -> Lanes<S> {
        self.mean_value - scale * self.mean_level
    }

    /// The scale of least error, where the offset may not be above zero. If the best offset is, this
    /// is the least-squares scale through the origin.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn scale_without_positive_offset(&self, tile: &Tile<S>) -> Lanes<S> {
        let excess = self.best_offset(self.centred.scale).max(0.0);
        let pull = tile.total_weight * self.mean_level;
        self.centred.scale + pull * excess / (self.centred.curvature + pull * self.mean_level)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn error_at(&self, tile: &Tile<S>, scale: Lanes<S>, offset: Lanes<S>) -> Lanes<S> {
        let miss = offset - self.best_offset(scale);
        self.centred.error_at(scale) + tile.total_weight * miss * miss
    }
}

/// The tile has been divided by its largest magnitudes.
#[inline(never)]
pub(super) fn search<S: Simd>(
    simd: S,
    tile: &Tile<S>,
    overshoots: &[[f32; 2]],
    stored: Stored,
    choice: &mut Choice<S>,
) {
    let mut fits = ArrayVec::new();
    fit_each(simd, tile, overshoots, stored, &mut fits);
    vectorize!(simd, {
        // The best of the fits, before any rounding to what can be stored.
        let mut unrounded = Best::new(simd);
        let Stored::Multiple { bits } = stored else {
            for fit in &fits {
                let scale = fit.centred.scale;
                unrounded.consider(fit.centred.error, [scale, fit.best_offset(scale)]);
            }
            choice.scale.unit = scale_to_f16(unrounded.offer[0] * tile.size);
            choice.offset.unit = FloatGrid::F16.nearest(unrounded.offer[1] * tile.size);
            return;
        };

        // Offsets that are multiples of one unit share its sign, which in ggml's files is negative.
        let mut scales = ArrayVec::<_, MOST_TRIALS>::new();
        for fit in &fits {
            let scale = fit.scale_without_positive_offset(tile);
            let offset = fit.best_offset(scale).min(0.0);
            unrounded.consider(fit.error_at(tile, scale, offset), [scale, offset]);
            scales.push(scale);
        }
        let scale = unrounded.offer[0].max(0.0) * tile.size;
        let offset = unrounded.offer[1] * tile.size;
        let most = ((1 << bits) - 1) as f32;
        let groups = tile.codec.groups_in_block();
        choice.scale.unit = scale_to_f16(extreme_of_block(scale, groups) / most);
        choice.offset.unit = scale_to_f16(extreme_of_block(offset, groups) / most);
        let scale_step = tile.relative(choice.scale.unit);
        let offset_step = tile.relative(choice.offset.unit);
        let inverse_scale_step = scale_step.recip();
        let inverse_offset_step = offset_step.recip();
        let mut best = Best::new(simd);
        for (fit, &ideal) in fits.iter().zip(&scales) {
            // The multiples on both sides are tried: the farther wins where its offset rounds better.
            for side in SIDES {
                let scale_multiple = nearest_integer(ideal * inverse_scale_step + side, 0.0, most);
                let scale = scale_multiple * scale_step;
                let offset_multiple =
                    nearest_integer(fit.best_offset(scale) * inverse_offset_step, 0.0, most);
                let error = fit.error_at(tile, scale, offset_multiple * offset_step);
                best.consider(error, [scale_multiple, offset_multiple]);
            }
        }
        [choice.scale.multiple, choice.offset.multiple] = best.offer;
    });
}

#[inline(never)]
fn fit_each<S: Simd>(
    simd: S,
    tile: &Tile<S>,
    overshoots: &[[f32; 2]],
    stored: Stored,
    fits: &mut ArrayVec<AffineFit<S>, MOST_TRIALS>,
) {
    let Levels::Integers { highest, .. } = tile.codec.levels else {
        unreachable!("only integers have offsets")
    };
    let highest = f32::from(highest);
    // The tile lies within ±1, so 1 is no bound.
    let highest_offset = if matches!(stored, Stored::F16) { 1.0 } else { 0.0 };
    vectorize!(simd, {
        let least = (tile.extent.least * tile.inverse_size).min(highest_offset);
        let range = (tile.extent.greatest * tile.inverse_size - least).max(NARROWEST);
        let inverse_range = range.recip();

        // The fits wait for a loop of their own, in which their divisions overlap.
        let mut trials = ArrayVec::<_, MOST_TRIALS>::new();
        for &[below, above] in overshoots {
            let span = highest + below + above;
            let offset = least + range * (below / span);
            let sums = trial(
                tile,
                offset,
                inverse_range * span,
                #[inline(always)]
                |place| nearest_integer(place, 0.0, highest),
            );
            trials.push((span, offset, sums));
        }

        let inverse_weight = tile.total_weight.recip();
        let (mean_value, spread) = mean_and_spread(simd, tile, inverse_weight);
        for (span, offset, sums) in &trials {
            let inverse = inverse_range * *span;
            let mean_residual = sums.sum * inverse_weight;
            let mean_level = (mean_value - *offset) * inverse - mean_residual;
            let centred = Fit::new(
                tile,
                range * span.recip(),
                spread * inverse * inverse,
                sums.times_level - sums.sum * mean_level,
                sums.squared - sums.sum * mean_residual,
            );
            fits.push(AffineFit { centred, mean_value, mean_level });
        }
    });
}

/// The weighted mean, and Σ weight × (value - mean)².
#[cfg_attr(not(unoptimised), inline(always))]
fn mean_and_spread<S: Simd>(
    simd: S,
    tile: &Tile<S>,
    inverse_weight: Lanes<S>,
) -> (Lanes<S>, Lanes<S>) {
    let mut mean = Lanes::splat(simd, 0.0);
    for (values, weights) in tile.rows() {
        mean += Lanes::load_array_ref(simd, weights) * Lanes::load_array_ref(simd, values);
    }
    mean *= inverse_weight;
    let mut spread = Lanes::splat(simd, 0.0);
    for (values, weights) in tile.rows() {
        let deviation = Lanes::load_array_ref(simd, values) - mean;
        spread += Lanes::load_array_ref(simd, weights) * deviation * deviation;
    }
    (mean, spread)
}
