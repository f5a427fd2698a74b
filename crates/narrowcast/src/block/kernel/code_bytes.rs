//! A run of unsigned codes, one in each byte.
//!
//! The loops for schemes with offsets pass their codes through such a buffer. So only the two short
//! loops here are compiled for each width of code, and the others need not know the width.

use fearless_simd::prelude::*;

use crate::simd::encode_narrow::store_codes;
use crate::simd::isa::{self, Stores};
use crate::simd::lanes::*;

/// The most codes in a run.
pub(super) const LONGEST_RUN: usize = MAX_LANES * MAX_QUAD;

#[repr(align(64))]
pub(super) struct CodeBytes(pub [u8; LONGEST_RUN]);

/// Evaluates `$body` with the constant `$name` equal to `$bits`.
macro_rules! with_width {
    ($bits:expr, $name:ident => $body:expr) => {
        with_width!($bits, $name => $body, 2 3 4 5 6 8)
    };
    ($bits:expr, $name:ident => $body:expr, $($width:literal)*) => {
        match $bits {
            $($width => {
                const $name: usize = $width;
                $body
            })*
            _ => unreachable!("no unsigned codes have this width"),
        }
    };
}

/// Limits whole quads of codes to `bits`, and packs them. They are in the order of lanes that were
/// packed twice.
#[inline(never)]
pub(super) fn pack<S: Simd>(
    simd: S,
    bits: usize,
    run: &[u8],
    stores: Stores<'_>,
    elements: &mut [u8],
) {
    let len = quad_len::<S>();
    simd.vectorize(
        #[inline(always)]
        || {
            with_width!(bits, BITS => {
                let targets = elements[..run.len() / 8 * BITS].chunks_exact_mut(len / 8 * BITS);
                for (source, target) in run.chunks_exact(len).zip(targets) {
                    let codes = load::<S, S::u8s>(simd, source, 0).min(u8::MAX >> (8 - BITS));
                    store_codes::<S, BITS>(simd, codes.cast_signed(), stores, target);
                }
            })
        },
    );
}

/// Fills whole quads with the codes that `elements` start with.
#[inline(never)]
pub(super) fn unpack<S: Simd>(simd: S, bits: usize, elements: &[u8], run: &mut [u8]) {
    let len = quad_len::<S>();
    simd.vectorize(
        #[inline(always)]
        || {
            with_width!(bits, BITS => {
                let sources = elements[..run.len() / 8 * BITS].chunks_exact(len / 8 * BITS);
                for (source, target) in sources.zip(run.chunks_exact_mut(len)) {
                    isa::prefetch_to_l2(source, 4096);
                    let codes = match BITS {
                        8 => load(simd, source, 0),
                        _ => isa::unpack_bits::<S, BITS>(simd, source),
                    };
                    codes.store_slice(target);
                }
            })
        },
    );
}
