//! bf16 to MXFP4 without leaving 16-bit lanes.
//!
//! ```text
//! above  = |x| - step / 4, on the bits, saturating    dividing by a power of two is a subtraction
//! eighth = floor(above / 32) + ceil(above / 32)       even on a quarter of a binade, odd between two
//! code   = table[eighth]                              every tie of e2m1 lies on a quarter
//! ```

use fearless_simd::prelude::*;

use super::PerLane;
use crate::simd::isa;
use crate::simd::lanes::*;
use crate::{BF16, Cast, Element, Overflow, Scheme};

const FORMAT: Element = Scheme::MXFP4.element();
const WIDTH: usize = super::width_of(Scheme::MXFP4);

/// The first tie, 1/4, as the difference that multiplying by it makes to a bf16.
const TO_FIRST_TIE: u16 = BF16::ONE.to_bits() - BF16::from_f32(0.25).to_bits();
const QUARTER_BINADE: u16 = 1 << (BF16::FORMAT.mantissa_bits() - 2);

/// The code of each eighth of a binade from the first tie on. No rule gives a smaller scale than
/// `floor`, so quotients are below 8. That is five binades on, so the index is at most 40.
const CODES: [u8; 64] = {
    let mut codes = [0; 64];
    let mut eighth = 0;
    while eighth < codes.len() {
        let quotient =
            BF16::from_bits(BF16::from_f32(0.25).to_bits() + eighth as u16 * (QUARTER_BINADE / 2));
        codes[eighth] =
            FORMAT.encode(quotient.to_f64(), Cast::new().overflow(Overflow::Saturate)) as u8;
        eighth += 1;
    }
    codes
};

/// [`CODES`] as the sum of three tables of 16, each of which starts where the one before ends.
const RISES: [[u8; 16]; 3] = {
    let mut rises = [[0; 16]; 3];
    let mut index = 0;
    while index < 3 * 16 {
        let start = index / 16 * 15;
        rises[index / 16][index % 16] = CODES[start + index % 16] - CODES[start];
        index += 1;
    }
    rises
};

/// The codes of the bundle's `index`th quad, in order.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn encode_bf16<S: Simd>(
    simd: S,
    source: &[u8],
    first_ties: &PerLane,
    index: usize,
) -> S::u8s {
    let halves: [S::i16s; 2] = [load(simd, source, 0), load(simd, source, 1)];
    let first_ties = first_ties.of_halves(simd, index, WIDTH);
    let low = eighths::<S>(halves[0], first_ties[0]);
    let high = eighths::<S>(halves[1], first_ties[1]);
    let eighths = isa::pack_16_signed(simd, low, high).cast_unsigned();
    let mut magnitudes = S::u8s::splat(simd, 0);
    if S::u8s::LEN == CODES.len() {
        magnitudes = S::u8s::from_slice(simd, &CODES[..S::u8s::LEN]).swizzle_dyn(eighths);
    } else {
        for (part, rises) in RISES.into_iter().enumerate() {
            magnitudes += look_up_16(simd, &rises, eighths.saturating_sub(15 * part as u8).min(15));
        }
    }
    // Saturation leaves each sign in bit 7, and the shift moves it to bit 3. x86 cannot shift bytes,
    // so this shifts pairs of them, and the mask drops what crosses over.
    let signs: S::u16s = isa::pack_16_signed(simd, halves[0], halves[1]).bitcast();
    let codes = magnitudes | ((signs >> 4).to_bytes() & 8);
    // The lanes were packed once, from 16 bits.
    isa::order_halves(simd, codes.bitcast())
}

/// The indices into [`CODES`]. All below the first tie share its index, which is right because that
/// tie rounds to zero.
#[cfg_attr(not(unoptimised), inline(always))]
fn eighths<S: Simd>(values: S::i16s, first_tie: S::i16s) -> S::i16s {
    let above = (values & i16::MAX).cast_unsigned().saturating_sub(first_tie.cast_unsigned());
    let shift = QUARTER_BINADE.ilog2();
    ((above >> shift) + ((above + (QUARTER_BINADE - 1)) >> shift)).cast_signed()
}

/// Where the first tie lies under each usual step, as a bf16 in both halves of the lane.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn first_ties<S: Simd>(steps: S::f32s) -> S::f32s {
    super::in_both_halves::<S>((steps.bitcast::<Lanes<S>>() >> 16) - i32::from(TO_FIRST_TIE))
}
