//! What the portable vectors lack or do slowly. Everything here has a portable equivalent.

#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::lanes::{Block, Lanes};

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

/// Decodes a block of `f16` codes, if the instruction set can.
#[inline(always)]
pub(super) fn decode_f16<S: Simd>(simd: S, bytes: &[u8]) -> Option<Block<S>> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        let mut block = [Lanes::<S>::splat(simd, 0); 4];
        let mut codes = bytes[..2 * S::u8s::LEN].chunks_exact(16);
        for vector in &mut block {
            for (values, codes) in vector.as_mut_slice().chunks_exact_mut(8).zip(&mut codes) {
                // SAFETY: the AVX2 level includes F16C.
                let wide = unsafe { _mm256_cvtph_ps(bytemuck::pod_read_unaligned(codes)) };
                values.copy_from_slice(&bytemuck::cast::<__m256, [i32; 8]>(wide));
            }
        }
        return Some(block);
    }
    let _ = (simd, bytes);
    None
}

/// Asks for as many bytes as `current` has, `distance` bytes on.
#[inline(always)]
pub(in crate::bulk) fn prefetch(current: &[u8], distance: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..current.len()).step_by(64) {
        // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(current.as_ptr().wrapping_add(distance + line).cast())
        };
    }
    let _ = (current, distance);
}

/// Stores whole vectors into one buffer, around the cache if asked to and able to.
pub(super) struct Writer {
    streaming: bool,
}

impl Writer {
    #[inline(always)]
    pub(super) fn new(buffer: &[u8], streaming: bool) -> Self {
        Self { streaming: streaming && buffer.as_ptr().addr().is_multiple_of(16) }
    }

    /// Stores the `index`th vector of `target`, which lies a whole number of vectors into the buffer.
    #[inline(always)]
    pub(super) fn write<S: Simd>(&self, simd: S, vector: S::u8s, target: &mut [u8], index: usize) {
        let target = &mut target[index * S::u8s::LEN..][..S::u8s::LEN];
        #[cfg(target_arch = "x86_64")]
        if self.streaming && simd.level().as_avx2().is_some() {
            // Sixteen bytes at a time, because that is all the alignment that allocators give.
            for (bytes, target) in
                vector.as_slice().chunks_exact(16).zip(target.chunks_exact_mut(16))
            {
                debug_assert!(target.as_ptr().addr().is_multiple_of(16));
                let bytes: __m128i = bytemuck::pod_read_unaligned(bytes);
                // SAFETY: the CPU has AVX. `target` is 16 writable bytes at a multiple of 16 into a
                // buffer whose alignment `new` checked, and `Pass::streaming` promises a fence.
                // `_mm_stream_si128` would emit the SSE form, which stalls some CPUs amid AVX code.
                unsafe {
                    core::arch::asm!("vmovntdq [{}], {}", in(reg) target.as_mut_ptr(), in(xmm_reg) bytes, options(nostack, preserves_flags));
                }
            }
            return;
        }
        let _ = (simd, self.streaming);
        vector.store_slice(target);
    }
}

/// Orders streaming stores before all later accesses, as ordinary stores are.
pub(in crate::bulk) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        _mm_sfence();
    }
}
