//! The instructions that convert between `f32` and `f16`.

#[cfg(target_arch = "aarch64")]
use core::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;

use fearless_simd::prelude::*;

use crate::bulk::kernel::lanes::{Block, Lanes, each};

/// Decodes a block of `f16` codes, if the instruction set can.
#[inline(always)]
pub(in crate::bulk::kernel) fn decode_f16<S: Simd>(simd: S, bytes: &[u8]) -> Option<Block<S>> {
    if !has_f16(simd) {
        return None;
    }
    let mut block = [Lanes::<S>::splat(simd, 0); 4];
    each!(i => {
        for group in 0..S::i32s::LEN / GROUP {
            let codes = &bytes[2 * (i * S::i32s::LEN + group * GROUP)..][..2 * GROUP];
            block[i].as_mut_slice().as_chunks_mut().0[group] = widen(simd, bytemuck::pod_read_unaligned(codes))?;
        }
    });
    Some(block)
}

/// The `f16` codes of a block, ties to even, if the instruction set can.
#[inline(always)]
pub(in crate::bulk::kernel) fn encode_f16<S: Simd>(
    simd: S,
    block: Block<S>,
) -> Option<[S::u16s; 2]> {
    if !has_f16(simd) {
        return None;
    }
    let mut halves = [S::u16s::splat(simd, 0); 2];
    each!(i => {
        let groups = S::i32s::LEN / GROUP;
        for group in 0..groups {
            let codes = narrow(simd, block[i].as_slice().as_chunks().0[group])?;
            halves[i / 2].as_mut_slice().as_chunks_mut().0[i % 2 * groups + group] = codes;
        }
    });
    Some(halves)
}

/// The elements that one instruction converts.
const GROUP: usize = if cfg!(target_arch = "x86_64") { 8 } else { 4 };

#[inline(always)]
pub(in crate::bulk::kernel) fn has_f16<S: Simd>(simd: S) -> bool {
    widen(simd, [0; GROUP]).is_some()
}

#[inline(always)]
fn widen<S: Simd>(simd: S, codes: [u16; GROUP]) -> Option<[i32; GROUP]> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        // SAFETY: the AVX2 level includes F16C.
        return Some(bytemuck::cast(unsafe { _mm256_cvtph_ps(bytemuck::cast(codes)) }));
    }
    #[cfg(target_arch = "aarch64")]
    if simd.level().as_neon().is_some() {
        // SAFETY: the level proves that the CPU has NEON, which includes this conversion.
        return Some(bytemuck::cast(unsafe {
            vcvt_f32_f16(vreinterpret_f16_u16(bytemuck::cast(codes)))
        }));
    }
    let _ = (simd, codes);
    None
}

#[inline(always)]
fn narrow<S: Simd>(simd: S, values: [i32; GROUP]) -> Option<[u16; GROUP]> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        // SAFETY: as in `widen`.
        return Some(bytemuck::cast(unsafe {
            _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(values))
        }));
    }
    #[cfg(target_arch = "aarch64")]
    if simd.level().as_neon().is_some() {
        // SAFETY: as in `widen`.
        return Some(bytemuck::cast(unsafe {
            vreinterpret_u16_f16(vcvt_f16_f32(bytemuck::cast(values)))
        }));
    }
    let _ = (simd, values);
    None
}
