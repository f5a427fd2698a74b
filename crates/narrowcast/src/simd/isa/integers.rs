//! Between `f32` and small integers.

use fearless_simd::prelude::*;

use super::avx_or;
use crate::format::Anchors;
use crate::simd::lanes::*;

/// Rounds ties to even. A magnitude beyond 2^22 gives an arbitrary one that is also beyond 2^22, with
/// the right sign. No value may be NaN.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn nearest_integers<S: Simd>(simd: S, values: S::f32s) -> Lanes<S> {
    const ANCHOR: f32 = Anchors::SIGNED_INTEGER;
    // x86 converts whatever is out of range to the lowest integer.
    let capped = values.min(ANCHOR);
    avx_or!(
        simd,
        |capped| _mm512_cvtps_epi32(_mm512_castsi512_ps(capped)),
        _mm256_cvtps_epi32(_mm256_castsi256_ps(capped)),
        // The bits of a sum grow with the value. A negative sum would wrap, so there is a floor.
        (values.max(-ANCHOR) + ANCHOR).bitcast::<Lanes<S>>() - ANCHOR.to_bits() as i32
    )
}

/// The unsigned bytes that `bytes` starts with, one to a lane.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn widen_bytes<S: Simd>(simd: S, bytes: &[u8]) -> Lanes<S> {
    let mut vector = S::u8s::splat(simd, 0);
    vector.as_mut_slice()[..S::f32s::LEN].copy_from_slice(&bytes[..S::f32s::LEN]);
    vector.widen().0.widen().0.cast_signed()
}
