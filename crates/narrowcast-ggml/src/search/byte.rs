//! Scales of one byte are too far apart for a fit to help. So each is tried as it is.

use fearless_simd::prelude::*;

use super::choice::{Best, Choice};
use super::tile::Tile;
use super::trial::trial;
use crate::codec::FloatGrid;
use crate::simd::lanes::Lanes;
use crate::simd::rounding::DOUBLED_E2M1;
use crate::simd::vectorize;

#[inline(never)]
pub(super) fn search<S: Simd>(
    simd: S,
    tile: &Tile<S>,
    scales: FloatGrid,
    beyond: f32,
    count: usize,
    choice: &mut Choice<S>,
) {
    vectorize!(simd, {
        let bound = (tile.size / beyond).max(scales.smallest()).min(scales.largest);
        let spacing = scales.spacing(bound);
        let mut scale = (bound / spacing).floor() * spacing;
        let mut best = Best::new(simd);
        for _ in 0..count {
            let relative = tile.relative(scale);
            let sums = trial(
                tile,
                Lanes::splat(simd, 0.0),
                relative.recip(),
                #[inline(always)]
                |place| DOUBLED_E2M1.nearest(place),
            );
            best.consider(sums.squared * relative * relative, [scale]);
            scale = (scale + scales.spacing(scale)).min(scales.largest);
        }
        [choice.scale.unit] = best.offer;
    });
}
