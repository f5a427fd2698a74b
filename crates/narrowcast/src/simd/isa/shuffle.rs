//! Moves lanes about.
//!
//! To *pack* is x86's word for narrowing two vectors into one. It works within each 128 bits, so it
//! leaves the lanes out of order. With AVX2, for a quad of vectors `a`, `b`, `c` and `d`:
//!
//! ```text
//! packed once, to 16 bits    a0-3 b0-3 a4-7 b4-7                        `order_halves` undoes it
//! packed twice, to bytes     a0-3 b0-3 c0-3 d0-3 a4-7 b4-7 c4-7 d4-7    `order_bytes` undoes it
//! ```
//!
//! Loops keep that order for as long as they can, so that a quad needs only one permutation. Where
//! vectors have 128 bits, the lanes are in order throughout.

use fearless_simd::prelude::*;

use super::{avx_or, avx2_or};
use crate::simd::lanes::{Lanes, Quad};

/// Narrows with signed saturation, which keeps each lane's sign, and whether it is zero.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn pack_32_signed<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> S::i16s {
    avx_or!(simd, |a, b| _mm512_packs_epi32(a, b), _mm256_packs_epi32(a, b), a.saturating_narrow(b))
}

/// Narrows non-negative lanes with unsigned saturation.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn pack_32_unsigned<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> S::i16s {
    avx_or!(
        simd,
        |a, b| _mm512_packus_epi32(a, b),
        _mm256_packus_epi32(a, b),
        a.cast_unsigned().saturating_narrow(b.cast_unsigned()).cast_signed()
    )
}

/// Like [`pack_32_signed`], from 16 bits to 8.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn pack_16_signed<S: Simd>(simd: S, a: S::i16s, b: S::i16s) -> S::i8s {
    avx_or!(simd, |a, b| _mm512_packs_epi16(a, b), _mm256_packs_epi16(a, b), a.saturating_narrow(b))
}

/// Narrows non-negative lanes with unsigned saturation.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn pack_16_unsigned<S: Simd>(simd: S, a: S::i16s, b: S::i16s) -> S::i8s {
    avx_or!(
        simd,
        |a, b| _mm512_packus_epi16(a, b),
        _mm256_packus_epi16(a, b),
        a.cast_unsigned().saturating_narrow(b.cast_unsigned()).cast_signed()
    )
}

/// Bytes with the signs of a quad's values, in the order of lanes that were packed twice.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn pack_signs<S: Simd>(simd: S, [a, b, c, d]: Quad<S>) -> S::i8s {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn top_halves<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> S::i8s {
        a.bitcast::<S::i16s>().unzip_high(b.bitcast::<S::i16s>()).bitcast()
    }
    avx_or!(
        simd,
        |a, b, c, d| _mm512_packs_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d)),
        _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)),
        top_halves::<S>(a, b).unzip_high(top_halves::<S>(c, d))
    )
}

/// The lower and the upper halves of the lanes, in the order of lanes that were packed once.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn split_halves<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> [S::u16s; 2] {
    let (a, b): (S::u16s, S::u16s) = (a.bitcast(), b.bitcast());
    let lower_first = [0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15];
    let lower_first = S::u8s::block_splat(fearless_simd::u8x16::load_array(simd, lower_first));
    let (c, d) =
        (a.swizzle_dyn_within_blocks(lower_first), b.swizzle_dyn_within_blocks(lower_first));
    [
        avx_or!(
            simd,
            |c, d| _mm512_unpacklo_epi64(c, d),
            _mm256_unpacklo_epi64(c, d),
            a.unzip_low(b)
        ),
        avx_or!(
            simd,
            |c, d| _mm512_unpackhi_epi64(c, d),
            _mm256_unpackhi_epi64(c, d),
            a.unzip_high(b)
        ),
    ]
}

/// Restores the order of lanes that were packed once.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn order_halves<S: Simd>(simd: S, lanes: S::i16s) -> S::u8s {
    avx_or!(
        simd,
        |lanes| _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), lanes),
        _mm256_permute4x64_epi64::<0b11_01_10_00>(lanes),
        lanes.to_bytes()
    )
}

/// Restores the order of lanes that were packed twice.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn order_bytes<S: Simd>(simd: S, lanes: S::i8s) -> S::u8s {
    avx_or!(
        simd,
        |lanes| _mm512_permutexvar_epi32(
            _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
            lanes
        ),
        _mm256_permutevar8x32_epi32(lanes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
        lanes.to_bytes()
    )
}

/// Puts bytes into the order from which [`zip_bytes`] gives lanes in order.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn scatter_for_halves<S: Simd>(simd: S, bytes: S::u8s) -> S::u8s {
    avx_or!(
        simd,
        |bytes| _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), bytes),
        _mm256_permute4x64_epi64::<0b11_01_10_00>(bytes),
        bytes
    )
}

/// 16-bit lanes, from their lower and their upper bytes.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn zip_bytes<S: Simd>(simd: S, low: S::u8s, high: S::u8s) -> [S::u8s; 2] {
    [
        avx_or!(
            simd,
            |low, high| _mm512_unpacklo_epi8(low, high),
            _mm256_unpacklo_epi8(low, high),
            low.zip_low(high)
        ),
        avx_or!(
            simd,
            |low, high| _mm512_unpackhi_epi8(low, high),
            _mm256_unpackhi_epi8(low, high),
            low.zip_high(high)
        ),
    ]
}

/// Puts bytes into the order from which [`join_bytes`] gives lanes in order.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn scatter_bytes<S: Simd>(simd: S, bytes: S::u8s) -> S::u8s {
    avx_or!(
        simd,
        |bytes| _mm512_permutexvar_epi32(
            _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
            bytes
        ),
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7)),
        bytes
    )
}

/// 32-bit lanes, from their lower and their upper halves.
#[cfg_attr(not(unoptimised), inline(always))]
fn zip_halves<S: Simd>(simd: S, low: S::u8s, high: S::u8s) -> [Lanes<S>; 2] {
    let (low, high): (S::u16s, S::u16s) = (low.bitcast(), high.bitcast());
    [
        avx_or!(
            simd,
            |low, high| _mm512_unpacklo_epi16(low, high),
            _mm256_unpacklo_epi16(low, high),
            low.zip_low(high).bitcast()
        ),
        avx_or!(
            simd,
            |low, high| _mm512_unpackhi_epi16(low, high),
            _mm256_unpackhi_epi16(low, high),
            low.zip_high(high).bitcast()
        ),
    ]
}

/// Lanes whose top byte comes from `high` and whose next comes from `low`, above two zeros.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn join_bytes<S: Simd>(simd: S, low: S::u8s, high: S::u8s) -> Quad<S> {
    let zero = S::u8s::splat(simd, 0);
    let [first, second] = zip_bytes(simd, low, high);
    let ([a, b], [c, d]) = (zip_halves(simd, zero, first), zip_halves(simd, zero, second));
    [a, b, c, d]
}

/// Lanes from all their bytes, lowest first. Like [`join_bytes`], it undoes the order of two packs.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn join_four_bytes<S: Simd>(simd: S, [a, b, c, d]: [S::u8s; 4]) -> Quad<S> {
    let (low, high) = (zip_bytes(simd, a, b), zip_bytes(simd, c, d));
    let ([a, b], [c, d]) = (zip_halves(simd, low[0], high[0]), zip_halves(simd, low[1], high[1]));
    [a, b, c, d]
}

/// The even and the odd lanes of `a` and then `b`, in an order that [`order_unzipped`] restores.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn unzip<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> [Lanes<S>; 2] {
    [
        avx2_or!(
            simd,
            |a, b| _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(
                _mm256_castsi256_ps(a),
                _mm256_castsi256_ps(b)
            )),
            a.unzip_low(b)
        ),
        avx2_or!(
            simd,
            |a, b| _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(
                _mm256_castsi256_ps(a),
                _mm256_castsi256_ps(b)
            )),
            a.unzip_high(b)
        ),
    ]
}

/// Restores the order of lanes after [`unzip`].
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn order_unzipped<S: Simd>(simd: S, lanes: Lanes<S>) -> Lanes<S> {
    avx2_or!(simd, |lanes| _mm256_permute4x64_epi64::<0b11_01_10_00>(lanes), lanes)
}
