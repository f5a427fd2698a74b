//! From a place among the levels to the nearest level, and to its code.

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, u8x16, u8x64};

use super::lanes::{INTEGER_ANCHOR, Lanes};
use crate::codec::{FloatGrid, Levels};

pub(crate) const DOUBLED_E2M1: FloatGrid =
    FloatGrid { mantissa_bits: 1, smallest_normal: 2.0, largest: 12.0 };

/// The entries at indices below 16.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn look_up<S: Simd>(table: &[i8; 16], indices: u8x64<S>) -> u8x64<S> {
    let table = u8x16::load_array(indices.simd, bytemuck::cast(*table));
    u8x64::block_splat(table).swizzle_dyn_within_blocks(indices)
}

/// The nearest uneven level or, within 4% of a step of a midpoint, perhaps the other neighbour. That
/// is good enough to rank scales by, and a third of the work of fifteen comparisons.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn near_uneven<S: Simd>(place: Lanes<S>) -> Lanes<S> {
    // A fit to the midpoints, which it takes to halves.
    let x = place.max(-127.0).min(113.0);
    let square = x * x;
    let even = square * -4.47e-6 + 7.887;
    let odd = x * ((square * 8.44e-11 - 2.753e-6) * square + 0.085_21);
    let index = even + odd + INTEGER_ANCHOR;
    let level: i32x16<S> = look_up(&Levels::UNEVEN, index.bitcast()).bitcast();
    (level << 24 >> 24).to_float()
}

#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn integer_level<S: Simd>(place: Lanes<S>, lowest: i8, highest: i8) -> i32x16<S> {
    let anchored = place.max(f32::from(lowest)).min(f32::from(highest)) + INTEGER_ANCHOR;
    anchored.bitcast::<i32x16<S>>() - INTEGER_ANCHOR.to_bits().cast_signed()
}

#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn uneven_code<S: Simd>(place: Lanes<S>) -> i32x16<S> {
    midpoints_below(place, &Levels::UNEVEN)
}

#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn e2m1_code<S: Simd>(place: Lanes<S>) -> i32x16<S> {
    let sign = place.simd_lt(-0.5).to_vector() & 8;
    midpoints_below(place.abs(), &Levels::DOUBLED_E2M1[..8]) | sign
}

#[cfg_attr(not(unoptimised), inline(always))]
fn midpoints_below<S: Simd>(place: Lanes<S>, levels: &[i8]) -> i32x16<S> {
    let mut count = i32x16::splat(place.simd, 0);
    for pair in levels.windows(2) {
        count -= place.simd_gt((f32::from(pair[0]) + f32::from(pair[1])) / 2.0).to_vector();
    }
    count
}
