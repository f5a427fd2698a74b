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

/// Evaluates to the value of `$body` if `$simd` is at the x86 `$level`, and else to `$otherwise`.
/// The operands are `$vector`s inside `$body`, which is unsafe only in needing that level.
macro_rules! level_or {
    ($level:ident, $vector:ty, $simd:ident, |$($operand:ident),*| $body:expr, $otherwise:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Level::$level(_) = $simd.level() {
                $(let $operand: $vector =
                    bytemuck::pod_read_unaligned($operand.to_bytes().as_slice());)*
                // SAFETY: the level proves that the CPU has its instructions.
                let result: $vector = unsafe { $body };
                break 'chosen S::u8s::from_slice($simd, bytemuck::bytes_of(&result)).bitcast();
            }
            let _ = $simd;
            break 'chosen $otherwise;
        }
    };
}
use level_or;

/// One expression for AVX2, and a portable one.
macro_rules! avx2_or {
    ($simd:ident, |$($operand:ident),*| $avx2:expr, $portable:expr) => {
        level_or!(Avx2, __m256i, $simd, |$($operand),*| $avx2, $portable)
    };
}
use avx2_or;

/// One expression for AVX-512, one for AVX2, and a portable one.
macro_rules! avx_or {
    ($simd:ident, |$($operand:ident),*| $avx512:expr, $avx2:expr, $portable:expr) => {
        level_or!(
            Avx512,
            __m512i,
            $simd,
            |$($operand),*| $avx512,
            avx2_or!($simd, |$($operand),*| $avx2, $portable)
        )
    };
}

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

// x86 packs and unpacks within each 128 bits of a vector. The functions below leave the lanes in
// that order, so that one permutation serves all the packs of a block.

/// Narrows with signed saturation.
#[inline(always)]
pub(super) fn pack_32<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> S::i16s {
    avx_or!(simd, |a, b| _mm512_packs_epi32(a, b), _mm256_packs_epi32(a, b), a.saturating_narrow(b))
}

/// Narrows non-negative lanes with unsigned saturation.
#[inline(always)]
pub(super) fn pack_32_unsigned<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> S::i16s {
    avx_or!(
        simd,
        |a, b| _mm512_packus_epi32(a, b),
        _mm256_packus_epi32(a, b),
        a.cast_unsigned().saturating_narrow(b.cast_unsigned()).cast_signed()
    )
}

/// Narrows with signed saturation.
#[inline(always)]
pub(super) fn pack_16<S: Simd>(simd: S, a: S::i16s, b: S::i16s) -> S::i8s {
    avx_or!(simd, |a, b| _mm512_packs_epi16(a, b), _mm256_packs_epi16(a, b), a.saturating_narrow(b))
}

/// Narrows non-negative lanes with unsigned saturation.
#[inline(always)]
pub(super) fn pack_16_unsigned<S: Simd>(simd: S, a: S::i16s, b: S::i16s) -> S::i8s {
    avx_or!(
        simd,
        |a, b| _mm512_packus_epi16(a, b),
        _mm256_packus_epi16(a, b),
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
    avx_or!(
        simd,
        |a, b, c, d| _mm512_packs_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d)),
        _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)),
        top_halves::<S>(a, b).unzip_high(top_halves::<S>(c, d))
    )
}

/// Restores the order of lanes that were packed once.
#[inline(always)]
pub(super) fn order_halves<S: Simd>(simd: S, lanes: S::i16s) -> S::u8s {
    avx_or!(
        simd,
        |lanes| _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), lanes),
        _mm256_permute4x64_epi64::<0b11_01_10_00>(lanes),
        lanes.to_bytes()
    )
}

/// Restores the order of lanes that were packed twice.
#[inline(always)]
pub(super) fn order_bytes<S: Simd>(simd: S, lanes: S::i8s) -> S::u8s {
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
