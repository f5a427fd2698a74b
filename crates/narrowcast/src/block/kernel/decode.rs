//! The express loop that dequantizes.
//!
//! ```text
//! for each row, for each quad:
//!     x = codes, widened to f32 in some unit
//!     round x × (step × unit) to the target, and store
//! ```

use fearless_simd::prelude::*;

use super::affine;
use super::sweep::{Context, ExpressLoop, Sweep, byte_of};
use crate::Losses;
use crate::block::codebook::Codebook;
use crate::block::codes::{CodeTraits, Codes};
use crate::block::panel::Panel;
use crate::simd::decode::Decode;
use crate::simd::decode_narrow::{FullBytes, Nibbles, SignedBytes, SubBytes};
use crate::simd::lanes::*;
use crate::simd::wide::Wide;
use crate::simd::{dispatch_express, isa};

pub(super) const fn select<W: Wide>(codes: Codes) -> ExpressLoop {
    match codes {
        Codes::E4M3 | Codes::E5M2 => decode::<FullBytes, W>,
        Codes::E2M3 | Codes::E3M2 => decode::<SubBytes<6>, W>,
        Codes::E2M1 | Codes::Int4 => decode::<Nibbles, W>,
        Codes::Int8 => decode::<SignedBytes, W>,
        Codes::NF4 => decode::<Codebook, W>,
        Codes::UInt2 | Codes::UInt3 | Codes::UInt4 | Codes::UInt5 | Codes::UInt6 | Codes::UInt8 => {
            affine::decode::<W>
        }
    }
}

/// What the steps that an express loop takes must be multiplied by. It is a power of two of at least
/// 1, so the product is exact or infinite.
#[inline]
pub(super) const fn unit(codes: &CodeTraits) -> f32 {
    match codes.as_halves {
        Some(halves) => halves.unit,
        None => 1.0,
    }
}

/// A decoder of a block's codes.
pub(super) trait DecodeCodes: Decode {
    fn new(codes: &CodeTraits) -> Self;
}

const SELECTED: &str = "the loop was selected for these codes";

impl DecodeCodes for FullBytes {
    #[inline(always)]
    fn new(codes: &CodeTraits) -> Self {
        Self(codes.as_halves.expect(SELECTED))
    }
}

impl DecodeCodes for SubBytes<6> {
    #[inline(always)]
    fn new(codes: &CodeTraits) -> Self {
        Self(codes.as_halves.expect(SELECTED))
    }
}

impl DecodeCodes for Nibbles {
    #[inline(always)]
    fn new(codes: &CodeTraits) -> Self {
        codes.nibbles.expect(SELECTED)
    }
}

impl DecodeCodes for Codebook {
    #[inline(always)]
    fn new(codes: &CodeTraits) -> Self {
        *codes.codebook.expect(SELECTED)
    }
}

impl DecodeCodes for SignedBytes {
    #[inline(always)]
    fn new(_: &CodeTraits) -> Self {
        Self
    }
}

#[inline(never)]
fn decode<D: DecodeCodes, W: Wide>(
    sweep: &Sweep<'_>,
    elements: &[u8],
    values: &mut [u8],
    _: Option<&mut Losses>,
) -> bool {
    dispatch_express!(sweep.context.level, simd => decode_rows::<_, D, W>(simd, sweep, elements, values))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn decode_rows<S: Simd, D: DecodeCodes, W: Wide>(
    simd: S,
    sweep: &Sweep<'_>,
    elements: &[u8],
    values: &mut [u8],
) -> bool {
    let Context { stores, codes, steps, .. } = sweep.context;
    let Panel { height, width, stride, .. } = sweep.panel;
    let spacing = sweep.spacing;
    if !W::can_store(simd) {
        return false;
    }
    let len = quad_len::<S>();
    let decoder = D::new(codes);
    // The rows of a tall panel need not lie end to end.
    let distance = if height == 1 { 4096 } else { byte_of(stride, D::BITS).max(4096) };
    for row in 0..height {
        let sources = elements[byte_of(row * stride, D::BITS)..].chunks_exact(len / 8 * D::BITS);
        let targets =
            values[row * stride * W::BYTES..][..width * W::BYTES].chunks_exact_mut(len * W::BYTES);
        for (index, (source, target)) in sources.zip(targets).enumerate() {
            isa::prefetch_to_l2(source, distance);
            if !decoder.accepts(simd, source) {
                return false;
            }
            let units = decoder.decode(simd, source);
            let steps = spacing.of_quad(simd, steps, index * len);
            W::store(
                simd,
                each!(i => (floats::<S>(units[i]) * steps[i]).bitcast()),
                stores,
                target,
            );
        }
    }
    true
}
