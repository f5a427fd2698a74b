//! What the portable vectors lack or do slowly. Everything here has a portable equivalent.

#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;

use fearless_simd::prelude::*;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Level, i32x8, u8x32};

use super::lanes::Block;
#[cfg(target_arch = "x86_64")]
use super::lanes::{Lanes, block_len, each};

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Stores whole vectors into one buffer, around the cache if asked to and able to.
pub(super) struct Writer {
    streaming: bool,
}

impl Writer {
    #[inline(always)]
    pub(super) fn new(buffer: &[u8], streaming: bool) -> Self {
        let aligned = buffer.as_ptr().addr().is_multiple_of(16);
        Self { streaming: cfg!(target_arch = "x86_64") && streaming && aligned }
    }

    /// `target` is as long as `vectors`, and lies a whole number of vectors into the buffer.
    /// Nothing may touch it again until this writer is dropped.
    #[inline(always)]
    pub(super) fn write<S: Simd, const N: usize>(&self, vectors: [S::u8s; N], target: &mut [u8]) {
        let targets = target[..N * S::u8s::LEN].chunks_exact_mut(S::u8s::LEN);
        if self.streaming {
            for (vector, target) in vectors.iter().zip(targets) {
                stream(vector.as_slice(), target);
            }
        } else {
            for (vector, target) in vectors.iter().zip(targets) {
                vector.store_slice(target);
            }
        }
    }
}

impl Drop for Writer {
    #[inline(always)]
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        if self.streaming {
            // SAFETY: SSE is part of x86-64.
            unsafe { _mm_sfence() };
        }
    }
}

/// Uses 16-byte stores, because that is all the alignment that allocators give.
#[inline(always)]
fn stream(bytes: &[u8], target: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    for (bytes, target) in bytes.chunks_exact(16).zip(target.chunks_exact_mut(16)) {
        debug_assert!(target.as_ptr().addr().is_multiple_of(16));
        // SAFETY: `target` is 16 writable bytes at a multiple of 16 from the start of a buffer
        // whose alignment `Writer::new` checked, and the writer fences before they are read.
        unsafe {
            _mm_stream_si128(target.as_mut_ptr().cast(), bytemuck::pod_read_unaligned(bytes))
        };
    }
    #[cfg(not(target_arch = "x86_64"))]
    target.copy_from_slice(bytes);
}

/// Narrows a block of codes below 256.
#[inline(always)]
pub(super) fn narrow_to_bytes<S: Simd>(simd: S, codes: Block<S>) -> S::u8s {
    #[cfg(target_arch = "x86_64")]
    if let Level::Avx2(avx2) = simd.level() {
        // AVX2 packs within each half of a vector. One permutation at the end serves all three.
        let [a, b, c, d]: [__m256i; 4] =
            each!(i => i32x8::from_slice(avx2, codes[i].as_slice()).into());
        // SAFETY: the token proves that the CPU has AVX2.
        let bytes: u8x32<_> = unsafe {
            let mixed = _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        }
        .simd_into(avx2);
        return S::u8s::from_slice(simd, bytes.as_slice());
    }
    let _ = simd;
    let low = codes[0].relaxed_narrow(codes[1]).cast_unsigned();
    low.relaxed_narrow(codes[2].relaxed_narrow(codes[3]).cast_unsigned())
}

/// Decodes a block of `f16` codes, if the instruction set can.
#[inline(always)]
pub(super) fn decode_f16<S: Simd>(simd: S, bytes: &[u8]) -> Option<Block<S>> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        let mut block = [Lanes::<S>::splat(simd, 0); 4];
        let mut codes = bytes[..2 * block_len::<S>()].chunks_exact(16);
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
