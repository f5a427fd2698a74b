//! Prefetching, and stores that go around the cache.

#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;

use fearless_simd::prelude::*;

/// Asks for as many bytes as `current` has, `distance` bytes on.
#[inline(always)]
pub(in crate::bulk) fn prefetch(current: &[u8], distance: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..current.len().div_ceil(64) {
        // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(current.as_ptr().wrapping_add(distance + 64 * line).cast())
        };
    }
    let _ = (current, distance);
}

/// For a loop that reads on from `current`: asks for as many bytes, from further on.
///
/// Memory serves two distant streams faster than one. So while the loop reads one window in order,
/// this fetches the next window's two halves by turns.
#[inline(always)]
pub(crate) fn read_ahead(current: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    {
        const HALF: usize = 16 << 10;
        const WINDOW: usize = 2 * HALF;
        let offset = current.as_ptr().addr() % WINDOW;
        let first = current.as_ptr().wrapping_add(WINDOW - offset / 2);
        for line in 0..current.len().div_ceil(64) {
            let half = if current.len() > 64 { line % 2 } else { offset / 64 % 2 };
            let address = first.wrapping_add(half * HALF + line / 2 * 64);
            // SAFETY: as in `prefetch`.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) };
        }
    }
    let _ = current;
}

/// Stores whole vectors into one buffer, around the cache if asked to and able to.
pub(in crate::bulk::kernel) struct Writer {
    /// The buffer's alignment, up to 32, or 0 if the stores go through the cache.
    streaming_width: usize,
}

impl Writer {
    #[inline(always)]
    pub(in crate::bulk::kernel) fn new(buffer: &[u8], streaming: bool) -> Self {
        let alignment = 1 << buffer.as_ptr().addr().trailing_zeros().min(5);
        Self { streaming_width: if streaming { alignment } else { 0 } }
    }

    /// Stores the `index`th vector of `target`, which lies a whole number of vectors into the buffer.
    #[inline(always)]
    pub(in crate::bulk::kernel) fn write<S: Simd>(
        &self,
        simd: S,
        vector: S::u8s,
        target: &mut [u8],
        index: usize,
    ) {
        self.write_bytes(simd, vector.as_slice(), &mut target[index * S::u8s::LEN..]);
    }

    /// `target` lies a multiple of the length of `bytes` into the buffer.
    #[inline(always)]
    pub(in crate::bulk::kernel) fn write_bytes<S: Simd>(
        &self,
        simd: S,
        bytes: &[u8],
        target: &mut [u8],
    ) {
        let target = &mut target[..bytes.len()];
        #[cfg(target_arch = "x86_64")]
        if self.streaming_width >= 16
            && bytes.len().is_multiple_of(16)
            && simd.level().as_avx2().is_some()
        {
            if bytes.len().is_multiple_of(32) && self.streaming_width == 32 {
                for part in 0..bytes.len() / 32 {
                    let target = &mut target[32 * part..][..32];
                    debug_assert!(target.as_ptr().addr().is_multiple_of(32));
                    let bytes = bytemuck::pod_read_unaligned(&bytes[32 * part..][..32]);
                    // SAFETY: as below, for 32 bytes.
                    unsafe { _mm256_stream_si256(target.as_mut_ptr().cast(), bytes) };
                }
                return;
            }
            // Many allocators align no further than this.
            for part in 0..bytes.len() / 16 {
                let target = &mut target[16 * part..][..16];
                debug_assert!(target.as_ptr().addr().is_multiple_of(16));
                let bytes: __m128i = bytemuck::pod_read_unaligned(&bytes[16 * part..][..16]);
                // SAFETY: the CPU has AVX. `target` is 16 writable bytes at a multiple of 16 into a
                // buffer whose alignment `new` checked, and `Pass::streaming` promises a fence.
                // `_mm_stream_si128` would emit the SSE form, which stalls some CPUs amid AVX code.
                unsafe {
                    core::arch::asm!("vmovntdq [{}], {}", in(reg) target.as_mut_ptr(), in(xmm_reg) bytes, options(nostack, preserves_flags));
                }
            }
            return;
        }
        let _ = (simd, self.streaming_width);
        target.copy_from_slice(bytes);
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
