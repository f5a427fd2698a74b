//! What the kernels of casts and of block formats share: lanes, rounding in lanes, and intrinsics.
//!
//! All of it is written once for every instruction set. A format arrives as a few constants.
//!
//! | Word | Meaning |
//! |---|---|
//! | Level | An instruction set: SSE2, AVX2, AVX-512 or NEON |
//! | Quad | Four vectors of 32-bit lanes: 16, 32 or 64 elements, whose 8-bit codes fill one vector |
//! | Halves | 16-bit lanes. A quad takes two vectors of them |
//! | Packed once, packed twice | The order in which narrowing leaves lanes: see `isa/shuffle.rs` |
//! | Anchor | A number whose addition makes the processor round: see `format/anchors.rs` |
//! | Express loop | A loop for ordinary values, which stops at others. SSE2 has none |

pub(crate) mod byte_lanes;
pub(crate) mod decode;
pub(crate) mod decode_narrow;
pub(crate) mod encode_narrow;
pub(crate) mod isa;
pub(crate) mod lanes;
pub(crate) mod round;
pub(crate) mod wide;
pub(crate) mod width;

use fearless_simd::Level;

#[inline]
pub(crate) fn best_level() -> Level {
    let level = Level::try_detect().unwrap_or(Level::baseline());
    // fearless_simd's own switch, which is how AVX2 is timed on a processor with AVX-512.
    #[cfg(all(target_arch = "x86_64", disable_dispatch_avx512))]
    let level = level.as_avx2().map_or(level, Level::Avx2);
    level
}

/// Whether the express loops are compiled for this instruction set.
#[inline]
pub(crate) fn has_express_loops(level: Level) -> bool {
    #[cfg(target_arch = "x86_64")]
    return level.as_avx2().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    return !level.is_fallback();
}

/// Like `dispatch!`, for a level that [has express loops](has_express_loops).
macro_rules! dispatch_express {
    ($level:expr, $simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match $level {
            fearless_simd::Level::Avx512($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            fearless_simd::Level::Avx2($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            _ => unreachable!("this instruction set has no express loops"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($level, $simd => $body);
        result
    }};
}
pub(crate) use dispatch_express;

/// Like `dispatch!`. On x86-64 it leaves out SSE4.2, which few processors stop at, to build faster.
macro_rules! dispatch_any {
    ($level:expr, $simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match $level {
            fearless_simd::Level::Avx512($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            fearless_simd::Level::Avx2($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            level => {
                let $simd = level.as_sse2().expect("SSE2 is part of x86-64");
                fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($level, $simd => $body);
        result
    }};
}
pub(crate) use dispatch_any;
