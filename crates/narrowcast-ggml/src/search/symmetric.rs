//! ```text
//! for each target: fit the levels that put the group's extreme value there
//! an f16 scale:    round the best fit's scale
//! a multiple:      let the block's extreme scale set the unit, and take the multiple of least error in any fit
//! ```

use fearless_simd::prelude::*;

use super::tile::MOST_FITS;
use super::trial::{squared_levels, trial};
use super::{Best, Choice, Factors, Tile, extreme_of_block};
use crate::codec::{Levels, Stored};
use crate::kernel::lanes::{Lanes, covering_half, nearest_integer};
use crate::kernel::rounding::near_uneven;
use crate::kernel::vectorize;

/// The error of one set of levels under any scale.
#[derive(Clone, Copy)]
struct Fit<S: Simd> {
    /// The scale of least error.
    scale: Lanes<S>,
    error: Lanes<S>,
    curvature: Lanes<S>,
}

impl<S: Simd> Fit<S> {
    #[inline(always)]
    fn error_at(&self, scale: Lanes<S>) -> Lanes<S> {
        let miss = scale - self.scale;
        self.error + self.curvature * miss * miss
    }
}

#[inline(never)]
fn fit<S: Simd>(simd: S, tile: &Tile<S>, scale: Lanes<S>) -> Fit<S> {
    vectorize!(simd, {
        let inverse = scale.recip();
        let offset = Lanes::splat(simd, 0.0);
        let sums = match tile.codec.levels {
            Levels::Integers { lowest, highest, .. } => trial(
                tile,
                offset,
                inverse,
                #[inline(always)]
                |place| nearest_integer(place, lowest.into(), highest.into()),
            ),
            _ => trial(tile, offset, inverse, near_uneven),
        };
        let squared_places = tile.energy * inverse * inverse;
        let curvature = squared_levels(tile, squared_places, sums.times_level, sums.squared);
        let growth = sums.times_level / curvature;
        Fit {
            scale: scale + scale * growth,
            error: (sums.squared - growth * sums.times_level) * scale * scale,
            curvature,
        }
    })
}

#[inline(never)]
pub(super) fn search<S: Simd>(
    simd: S,
    tile: &Tile<S>,
    targets: &[f32],
    stored: Stored,
) -> Choice<S> {
    vectorize!(simd, {
        let mut fits = arrayvec::ArrayVec::<_, MOST_FITS>::new();
        let mut free = Best::new(simd);
        for &target in targets {
            let fit = fit(simd, tile, Lanes::splat(simd, 1.0 / target));
            free.consider(fit.error, [fit.scale]);
            fits.push(fit);
        }
        let scale = free.offer[0] * tile.size;
        let Stored::Multiple { bits } = stored else {
            return Choice::without_offset(Factors::whole(covering_half(scale)));
        };

        let lowest = -((1 << (bits - 1)) as f32);
        let unit = covering_half(extreme_of_block(scale, tile.codec.groups_in_block()) / lowest);
        let step = tile.relative(unit);
        let inverse_step = step.recip();
        let mut best = Best::new(simd);
        for fit in &fits {
            let multiple = nearest_integer(fit.scale * inverse_step, lowest, -lowest - 1.0);
            best.consider(fit.error_at(multiple * step), [multiple]);
        }
        Choice::without_offset(Factors { unit, multiple: best.offer[0] })
    })
}
