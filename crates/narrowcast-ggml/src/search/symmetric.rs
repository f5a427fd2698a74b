//! The search for scales without offsets.
//!
//! ```text
//! for each target: fit the levels that put the group's extreme value there
//! if the scale is stored as an f16, as in Q4_0:
//!     round the best fit's scale
//! if it is stored as a multiple, as in Q6_K:
//!     unit = the block's extreme best scale / the lowest multiple
//!     round each fit's scale to a multiple, and take that of least error
//! ```

use arrayvec::ArrayVec;
use fearless_simd::prelude::*;

use super::choice::{Best, Choice, Factors, extreme_of_block};
use super::tile::Tile;
use super::trial::{Fit, MOST_TRIALS, Residuals, trial};
use crate::codec::{Levels, Stored};
use crate::simd::lanes::{Lanes, nearest_integer, round, scale_to_f16};
use crate::simd::rounding::near_uneven;
use crate::simd::vectorize;

/// The tile has been divided by its extreme values, so a target is the inverse of a scale.
#[inline(never)]
pub(super) fn search<S: Simd>(
    simd: S,
    tile: &Tile<S>,
    targets: &[f32],
    stored: Stored,
    choice: &mut Choice<S>,
) {
    let mut trials = ArrayVec::new();
    run_trials(simd, tile, targets, &mut trials);
    vectorize!(simd, {
        let mut fits = ArrayVec::<_, MOST_TRIALS>::new();
        // The best of the fits, before any rounding to what can be stored.
        let mut unrounded = Best::new(simd);
        for (&target, sums) in targets.iter().zip(&trials) {
            let scale = Lanes::splat(simd, 1.0 / target);
            let squared_places = tile.energy * (target * target);
            let fit = Fit::new(tile, scale, squared_places, sums.times_level, sums.squared);
            unrounded.consider(fit.error, [fit.scale]);
            fits.push(fit);
        }
        let scale = unrounded.offer[0] * tile.size;
        let Stored::Multiple { bits } = stored else {
            choice.scale.unit = scale_to_f16(scale);
            return;
        };

        let lowest = -((1 << (bits - 1)) as f32);
        let unit = scale_to_f16(extreme_of_block(scale, tile.codec.groups_in_block()) / lowest);
        let step = tile.relative(unit);
        let inverse_step = step.recip();
        let mut best = Best::new(simd);
        for fit in &fits {
            let multiple = nearest_integer(fit.scale * inverse_step, lowest, -lowest - 1.0);
            best.consider(fit.error_at(multiple * step), [multiple]);
        }
        choice.scale = Factors { unit, multiple: best.offer[0] };
    });
}

#[inline(never)]
fn run_trials<S: Simd>(
    simd: S,
    tile: &Tile<S>,
    targets: &[f32],
    trials: &mut ArrayVec<Residuals<S>, MOST_TRIALS>,
) {
    vectorize!(simd, {
        let zero = Lanes::splat(simd, 0.0);
        for &target in targets {
            let inverse = Lanes::splat(simd, target);
            // No value lies further out than the target, give or take a rounding error. So most trials
            // can skip one bound, or both.
            let furthest_level = (target.abs() + 0.51) as i16;
            let sums = match tile.codec.levels {
                Levels::Integers { highest, .. } if furthest_level <= highest.into() => {
                    trial(tile, zero, inverse, round)
                }
                Levels::Integers { lowest, highest, .. } if -furthest_level >= lowest.into() => {
                    trial(
                        tile,
                        zero,
                        inverse,
                        #[inline(always)]
                        |place| round(place.min(f32::from(highest))),
                    )
                }
                Levels::Integers { lowest, highest, .. } => trial(
                    tile,
                    zero,
                    inverse,
                    #[inline(always)]
                    |place| nearest_integer(place, lowest.into(), highest.into()),
                ),
                Levels::Uneven => trial(tile, zero, inverse, near_uneven),
                Levels::DoubledE2M1 => unreachable!("e2m1 has scales of one byte"),
            };
            // Only an offset needs the plain sum.
            trials.push(Residuals { sum: zero, ..sums });
        }
    });
}
