//! What the searches and the kernels share: instruction sets, and arithmetic in lanes.
//!
//! Every vector has sixteen lanes, in as many registers as that takes, and all arithmetic is plain
//! IEEE, without fused or approximate operations. That is why every processor gives the same bytes.

pub(crate) mod lanes;
pub(crate) mod rounding;
pub(crate) mod transpose;

/// An instruction set. In this crate a *level* is what a code stands for.
pub(crate) type Isa = fearless_simd::Level;

pub(crate) fn best_isa() -> Isa {
    let isa = Isa::new();
    // fearless_simd's own switch, which is how AVX2 is timed on a processor with AVX-512.
    #[cfg(all(target_arch = "x86_64", disable_dispatch_avx512))]
    let isa = isa.as_avx2().map_or(isa, Isa::Avx2);
    isa
}

/// Asks for the memory that lies `distance` bytes after `values`. Tiles are read and written in bursts,
/// which the processor's own prefetcher does not keep ahead of.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T], distance: usize) {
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

/// Evaluates `$body` with the token of `$isa`. On x86-64 it leaves out SSE4.2, which few processors
/// stop at, to build faster.
macro_rules! with_token {
    ($isa:expr, $simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match $isa {
            fearless_simd::Level::Avx512($simd) => $body,
            fearless_simd::Level::Avx2($simd) => $body,
            other => {
                let $simd = other.as_sse2().expect("SSE2 is part of x86-64");
                $body
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($isa, $simd => $body);
        result
    }};
}
pub(crate) use with_token;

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
