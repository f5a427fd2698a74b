//! The loops over tiles, which serve every type and are compiled once for each instruction set.
//!
//! Every vector has sixteen lanes, in as many registers as that takes, and all arithmetic is plain
//! IEEE, without fused or approximate operations. That is why every processor gives the same bytes.

mod decode;
mod encode;
pub(crate) mod lanes;
pub(crate) mod rounding;
pub(crate) mod transpose;

use fearless_simd::Level;

pub(crate) use decode::decode;
pub(crate) use encode::Encoder;

pub(crate) fn best_level() -> Level {
    let level = Level::new();
    // fearless_simd's own switch, which is how AVX2 is timed on a processor with AVX-512.
    #[cfg(all(target_arch = "x86_64", disable_dispatch_avx512))]
    let level = level.as_avx2().map_or(level, Level::Avx2);
    level
}

/// Asks for the memory that lies `distance` bytes after `values`. Tiles are read and written in bursts,
/// which the processor's own prefetcher does not keep ahead of.
#[inline(always)]
fn prefetch<T>(values: &[T], distance: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..size_of_val(values)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = values.as_ptr().cast::<i8>().wrapping_add(line + distance);
        // SAFETY: SSE is part of x86-64, and a prefetch of any address is harmless.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, distance);
}

/// Evaluates `$body` with the token of `$level`. On x86-64 it leaves out SSE4.2, which few processors
/// stop at, to build faster.
macro_rules! with_token {
    ($level:expr, $simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match $level {
            fearless_simd::Level::Avx512($simd) => $body,
            fearless_simd::Level::Avx2($simd) => $body,
            level => {
                let $simd = level.as_sse2().expect("SSE2 is part of x86-64");
                $body
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($level, $simd => $body);
        result
    }};
}
use with_token;

/// Compiles `$body` for the instruction set of `$simd`. The functions that start with it are not
/// inlined, which bounds both the time to build and the stack of an unoptimised build.
macro_rules! vectorize {
    ($simd:ident, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorize;
