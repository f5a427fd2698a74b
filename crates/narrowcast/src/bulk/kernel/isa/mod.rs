//! What the portable vectors lack or do slowly. Everything here has a portable equivalent.

#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::lanes::{Block, Lanes};

mod bits;
mod half;
mod memory;

pub(in crate::bulk) use bits::{pack_bits, unpack_bits};
pub(super) use half::{decode_f16, encode_f16, has_f16};
pub(super) use memory::Writer;
pub(crate) use memory::read_ahead;
pub(in crate::bulk) use memory::{fence, prefetch};

/// Evaluates to the value of `$body` if `$simd` is AVX2, and otherwise to that of `$portable`.
/// The operands are `__m256i` inside `$body`, which is unsafe only in needing AVX2.
macro_rules! avx2_or {
    ($simd:ident, |$($operand:ident),*| $body:expr, $portable:expr) => {'chosen: {
        #[cfg(target_arch = "x86_64")]
        if let Level::Avx2(_) = $simd.level() {
            $(let $operand: __m256i = bytemuck::pod_read_unaligned($operand.to_bytes().as_slice());)*
            // SAFETY: the level proves that the CPU has AVX2.
            let result: __m256i = unsafe { $body };
            break 'chosen S::u8s::from_slice($simd, bytemuck::bytes_of(&result)).bitcast();
        }
        let _ = $simd;
        break 'chosen $portable;
    }};
}
use avx2_or;

/// Like `dispatch!`, for a loop that returns the elements done. On x86-64 it does none without AVX2,
/// and uses AVX-512 only if `$widest`.
macro_rules! dispatch_express {
    ($level:expr, $widest:expr, $simd:ident => $loop:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let done = if const { $widest } && let Some($simd) = $level.as_avx512() {
            $simd.vectorize(#[inline(always)] || $loop)
        } else if let Some($simd) = $level.as_avx2() {
            $simd.vectorize(#[inline(always)] || $loop)
        } else {
            0
        };
        #[cfg(not(target_arch = "x86_64"))]
        let done = fearless_simd::dispatch!($level, $simd => $loop);
        done
    }};
}
pub(in crate::bulk) use dispatch_express;

// AVX2 packs and unpacks within each half of a vector. The functions below leave the lanes in
// that order, so that one permutation serves all the packs of a block.

/// Narrows with signed saturation.
#[inline(always)]
pub(super) fn pack_32<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> S::i16s {
    avx2_or!(simd, |a, b| _mm256_packs_epi32(a, b), a.saturating_narrow(b))
}

/// Narrows non-negative lanes with unsigned saturation.
#[inline(always)]
pub(super) fn pack_32_unsigned<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> S::i16s {
    avx2_or!(
        simd,
        |a, b| _mm256_packus_epi32(a, b),
        a.cast_unsigned().saturating_narrow(b.cast_unsigned()).cast_signed()
    )
}

/// Narrows with signed saturation.
#[inline(always)]
pub(super) fn pack_16<S: Simd>(simd: S, a: S::i16s, b: S::i16s) -> S::i8s {
    avx2_or!(simd, |a, b| _mm256_packs_epi16(a, b), a.saturating_narrow(b))
}

/// Narrows non-negative lanes with unsigned saturation.
#[inline(always)]
pub(super) fn pack_16_unsigned<S: Simd>(simd: S, a: S::i16s, b: S::i16s) -> S::i8s {
    avx2_or!(
        simd,
        |a, b| _mm256_packus_epi16(a, b),
        a.cast_unsigned().saturating_narrow(b.cast_unsigned()).cast_signed()
    )
}

/// Bytes with the signs of a block's values, in the order of lanes that were packed twice.
#[inline(always)]
pub(super) fn pack_signs<S: Simd>(simd: S, [a, b, c, d]: Block<S>) -> S::i8s {
    #[inline(always)]
    fn top_halves<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> S::i8s {
        a.bitcast::<S::i16s>().unzip_high(b.bitcast::<S::i16s>()).bitcast()
    }
    avx2_or!(
        simd,
        |a, b, c, d| _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)),
        top_halves::<S>(a, b).unzip_high(top_halves::<S>(c, d))
    )
}

/// Restores the order of lanes that were packed once.
#[inline(always)]
pub(super) fn order_halves<S: Simd>(simd: S, lanes: S::i16s) -> S::u8s {
    avx2_or!(simd, |lanes| _mm256_permute4x64_epi64::<0b11_01_10_00>(lanes), lanes.to_bytes())
}

/// Restores the order of lanes that were packed twice.
#[inline(always)]
pub(super) fn order_bytes<S: Simd>(simd: S, lanes: S::i8s) -> S::u8s {
    avx2_or!(
        simd,
        |lanes| _mm256_permutevar8x32_epi32(lanes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
        lanes.to_bytes()
    )
}

/// Puts bytes into the order that [`join_bytes`] expects.
#[inline(always)]
pub(super) fn scatter_bytes<S: Simd>(simd: S, bytes: S::u8s) -> S::u8s {
    avx2_or!(
        simd,
        |bytes| _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7)),
        bytes
    )
}

/// Lanes whose top byte comes from `high` and whose next comes from `low`, above two zeros.
#[inline(always)]
pub(super) fn join_bytes<S: Simd>(simd: S, low: S::u8s, high: S::u8s) -> Block<S> {
    let first: S::u16s =
        avx2_or!(simd, |low, high| _mm256_unpacklo_epi8(low, high), low.zip_low(high).bitcast());
    let second: S::u16s =
        avx2_or!(simd, |low, high| _mm256_unpackhi_epi8(low, high), low.zip_high(high).bitcast());
    let zero = S::u16s::splat(simd, 0);
    [
        avx2_or!(
            simd,
            |zero, first| _mm256_unpacklo_epi16(zero, first),
            zero.zip_low(first).bitcast()
        ),
        avx2_or!(
            simd,
            |zero, first| _mm256_unpackhi_epi16(zero, first),
            zero.zip_high(first).bitcast()
        ),
        avx2_or!(
            simd,
            |zero, second| _mm256_unpacklo_epi16(zero, second),
            zero.zip_low(second).bitcast()
        ),
        avx2_or!(
            simd,
            |zero, second| _mm256_unpackhi_epi16(zero, second),
            zero.zip_high(second).bitcast()
        ),
    ]
}
