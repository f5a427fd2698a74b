//! Short slices, where setting up a long loop would cost more than the work.
//!
//! These loops are compiled for one pair of types, and take nothing but the slices.
//!
//! ```text
//! for each chunk of 16: convert it in vectors between f32 and f16 or bf16, and otherwise one by one
//! convert the rest one by one
//! ```

use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::scalar::{as_bytes, as_bytes_mut};
use crate::simd::isa;
use crate::simd::lanes::*;
use crate::simd::wide::{Brain, Half, Wide};
use crate::{Cast, Element, F16, Overflow, Rounding, Scalar};

/// Elements are converted this many at a time, and the rest one by one.
const CHUNK: usize = 16;

/// Converts the slices, which are equally long, if they are short and the pair has a short loop.
/// Returns whether it did.
#[inline(always)]
pub(super) fn try_convert<S: Scalar, T: Scalar>(
    level: Level,
    source: &[S],
    target: &mut [T],
    cast: Cast,
) -> bool {
    if cast.rounding != Rounding::TiesToEven {
        return false;
    }
    match cast.overflow {
        Overflow::NonFinite => try_with_policy::<S, T, false>(level, source, target),
        Overflow::Saturate => try_with_policy::<S, T, true>(level, source, target),
    }
}

const fn nearest(saturate: bool) -> Cast {
    Cast::new().overflow(if saturate { Overflow::Saturate } else { Overflow::NonFinite })
}

#[inline(always)]
fn try_with_policy<S: Scalar, T: Scalar, const SATURATE: bool>(
    level: Level,
    source: &[S],
    target: &mut [T],
) -> bool {
    let longest = const {
        match (S::ELEMENT, T::ELEMENT) {
            (Element::F32, Element::F16 | Element::BF16)
            | (Element::F16 | Element::BF16, Element::F32)
                if !SATURATE =>
            {
                512
            }
            _ => MAX_QUAD - 1,
        }
    };
    if const { nearest(SATURATE).shortcut::<S, T>(0).is_none() } || source.len() > longest {
        return false;
    }
    run::<S, T, SATURATE>(level, source, target);
    true
}

#[inline(always)]
fn run<S: Scalar, T: Scalar, const SATURATE: bool>(level: Level, source: &[S], target: &mut [T]) {
    // A chunk is two vectors of AVX2, and AVX-512 would gain nothing.
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    match (level.as_avx2(), level.as_sse2()) {
        (Some(simd), _) => simd.vectorize(
            #[inline(always)]
            move || chunks::<_, S, T, SATURATE>(simd, source, target),
        ),
        (None, Some(simd)) => without_avx2::<_, S, T, SATURATE>(simd, source, target),
        (None, None) => one_by_one::<S, T, SATURATE>(source, target),
    }
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    fearless_simd::dispatch!(level, simd => chunks::<_, S, T, SATURATE>(simd, source, target));
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
#[inline(never)]
fn without_avx2<V: Simd, S: Scalar, T: Scalar, const SATURATE: bool>(
    simd: V,
    source: &[S],
    target: &mut [T],
) {
    chunks::<V, S, T, SATURATE>(simd, source, target);
}

#[cfg_attr(not(unoptimised), inline(always))]
fn chunks<V: Simd, S: Scalar, T: Scalar, const SATURATE: bool>(
    simd: V,
    source: &[S],
    target: &mut [T],
) {
    const { assert!(CHUNK.is_multiple_of(2 * V::f32s::LEN)) };
    let (source_chunks, source_rest) = source.as_chunks::<CHUNK>();
    let (target_chunks, target_rest) = target.as_chunks_mut::<CHUNK>();
    for (source, target) in source_chunks.iter().zip(target_chunks) {
        match (S::ELEMENT, T::ELEMENT) {
            (Element::F32, Element::F16) if isa::has_f16(simd) && !SATURATE => {
                narrow_to_f16(simd, as_bytes(source), as_bytes_mut(target))
            }
            (Element::F16, Element::F32) if isa::has_f16(simd) && !SATURATE => {
                widen_f16(simd, as_bytes(source), as_bytes_mut(target))
            }
            (Element::F32, Element::BF16) if !SATURATE => {
                narrow_to_bf16(simd, as_bytes(source), as_bytes_mut(target))
            }
            (Element::BF16, Element::F32) if !SATURATE => {
                widen_bf16(simd, as_bytes(source), as_bytes_mut(target))
            }
            _ => one_by_one::<S, T, SATURATE>(source, target),
        }
    }
    if !source_rest.is_empty() {
        one_by_one::<S, T, SATURATE>(source_rest, target_rest);
    }
}

/// The compiler vectorises this.
#[inline(always)]
fn one_by_one<S: Scalar, T: Scalar, const SATURATE: bool>(source: &[S], target: &mut [T]) {
    for (&value, result) in source.iter().zip(target) {
        *result = const { nearest(SATURATE) }.apply(value);
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
fn narrow_to_bf16<V: Simd>(simd: V, source: &[u8], target: &mut [u8]) {
    for (source, target) in
        source.chunks_exact(2 * V::u8s::LEN).zip(target.chunks_exact_mut(V::u8s::LEN))
    {
        let low = usual_if_nan(simd, load(simd, source, 0));
        let high = usual_if_nan(simd, load(simd, source, 1));
        Brain::nearest(simd, low, high).to_bytes().store_slice(target);
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
fn widen_bf16<V: Simd>(simd: V, source: &[u8], target: &mut [u8]) {
    for (source, target) in
        source.chunks_exact(V::u8s::LEN / 2).zip(target.chunks_exact_mut(V::u8s::LEN))
    {
        usual_if_nan(simd, Brain::vector(simd, source)).to_bytes().store_slice(target);
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
fn usual_if_nan<V: Simd>(_: V, values: Lanes<V>) -> Lanes<V> {
    floats::<V>(values).is_nan().select(values & F32_SIGN | F32_QUIET_NAN, values)
}

// The processor's NaNs are quiet, so the usual one is the least of its sign. A signed minimum then
// drops the payloads of the positive ones, and an unsigned minimum those of the negative ones.

#[cfg_attr(not(unoptimised), inline(always))]
fn narrow_to_f16<V: Simd>(simd: V, source: &[u8], target: &mut [u8]) {
    for (source, target) in
        source.chunks_exact(2 * V::u8s::LEN).zip(target.chunks_exact_mut(V::u8s::LEN))
    {
        let codes = isa::encode_f16(simd, load(simd, source, 0), load(simd, source, 1));
        let codes = codes.cast_signed().min(F16::NAN.to_bits() as i16).cast_unsigned();
        codes.min((-F16::NAN).to_bits()).to_bytes().store_slice(target);
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
fn widen_f16<V: Simd>(simd: V, source: &[u8], target: &mut [u8]) {
    for (source, target) in
        source.chunks_exact(V::u8s::LEN / 2).zip(target.chunks_exact_mut(V::u8s::LEN))
    {
        let values = Half::vector(simd, source).min(F32_QUIET_NAN).cast_unsigned();
        values.min((F32_QUIET_NAN | F32_SIGN) as u32).to_bytes().store_slice(target);
    }
}
