//! Puts each group of a tile in a lane.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8};

use super::vectorize;
use crate::layout::{LANES, LONGEST_GROUP};

/// Row `i` holds the `i`th value of each group.
#[repr(C, align(64))]
pub(crate) struct Rows(pub [[f32; LANES]; LONGEST_GROUP]);

impl Rows {
    pub(crate) const ZERO: Self = Self([[0.0; LANES]; LONGEST_GROUP]);
}

/// `values` are a whole tile.
#[inline(never)]
pub(crate) fn transpose<S: Simd>(simd: S, values: &[f32], rows: &mut Rows) {
    vectorize!(simd, {
        if values.len() == 16 * LANES {
            by_squares::<S, 16>(simd, values, rows);
        } else {
            by_squares::<S, 32>(simd, values, rows);
        }
    });
}

/// Two squares of four by four at a time, one in each half of a vector, which no shuffle has to leave.
#[cfg_attr(not(unoptimised), inline(always))]
fn by_squares<S: Simd, const LENGTH: usize>(simd: S, values: &[f32], rows: &mut Rows) {
    let groups = &values.as_chunks::<LENGTH>().0[..LANES];
    for (half, groups) in groups.as_chunks::<8>().0.iter().enumerate() {
        for (quad, rows) in rows.0[..LENGTH].as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let mut pairs = [f32x8::splat(simd, 0.0); 4];
            for i in 0..4 {
                let low = f32x4::from_slice(simd, &groups[i][4 * quad..][..4]);
                pairs[i] = low.combine(f32x4::from_slice(simd, &groups[i + 4][4 * quad..][..4]));
            }
            let [a, b, c, d] = pairs;
            let [ac_low, ac_high] = interleave_halves(simd, a, c);
            let [bd_low, bd_high] = interleave_halves(simd, b, d);
            let [first, second] = interleave_halves(simd, ac_low, bd_low);
            let [third, fourth] = interleave_halves(simd, ac_high, bd_high);
            for (row, lanes) in rows.iter_mut().zip([first, second, third, fourth]) {
                lanes.store_slice(&mut row[8 * half..][..8]);
            }
        }
    }
}

/// Interleaves each half of `a` with the same half of `b`.
#[cfg_attr(not(unoptimised), inline(always))]
fn interleave_halves<S: Simd>(simd: S, a: f32x8<S>, b: f32x8<S>) -> [f32x8<S>; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        use std::arch::x86_64::{_mm256_unpackhi_ps, _mm256_unpacklo_ps};

        use bytemuck::cast;

        fearless_simd::kernel!(
            #[inline(always)]
            fn unpack(avx2: Avx2, a: [f32; 8], b: [f32; 8]) -> [[f32; 8]; 2] {
                cast([_mm256_unpacklo_ps(cast(a), cast(b)), _mm256_unpackhi_ps(cast(a), cast(b))])
            }
        );
        let [low, high] = unpack(avx2, a.to_array(), b.to_array());
        return [f32x8::load_array(simd, low), f32x8::load_array(simd, high)];
    }
    let (a_first, a_second) = simd.split_f32x8(a);
    let (b_first, b_second) = simd.split_f32x8(b);
    let first = a_first.interleave(b_first);
    let second = a_second.interleave(b_second);
    [first.0.combine(second.0), first.1.combine(second.1)]
}
