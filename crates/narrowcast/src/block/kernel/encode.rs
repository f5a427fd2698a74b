//! The express loop that quantizes.
//!
//! ```text
//! for each row, for each quad:
//!     x = values, widened to f32
//!     q = x / step                 without a division: see division.rs
//!     round q, pack, and store
//! ```

use fearless_simd::prelude::*;

use super::affine;
use super::division::divide;
use super::sweep::{Context, ExpressLoop, Sweep, byte_of};
use crate::block::codebook::Codebook;
use crate::block::codes::{CodeKind, CodeTraits, Codes};
use crate::block::panel::Panel;
use crate::format::{IntFormat, Loss};
use crate::simd::decode::Decode;
use crate::simd::encode_narrow::{
    EncodeNarrow, NarrowFloat, Narrowed, count_underflows, store_codes,
};
use crate::simd::lanes::*;
use crate::simd::round::Noise;
use crate::simd::wide::Wide;
use crate::simd::width::{Bits8, Width};
use crate::simd::{dispatch_express, isa};
use crate::{Losses, Rounding};

/// The loop for ties to even.
pub(super) const fn select_nearest<W: Wide>(codes: Codes, counting: bool) -> Option<ExpressLoop> {
    Some(match codes {
        Codes::E4M3 | Codes::E5M2 => encode::<W, NarrowFloat, 8>,
        Codes::E2M3 | Codes::E3M2 => encode::<W, NarrowFloat, 6>,
        Codes::E2M1 => encode::<W, NarrowFloat, 4>,
        Codes::Int8 => encode::<W, IntFormat, 8>,
        Codes::Int4 => encode::<W, IntFormat, 4>,
        _ if counting => return None,
        Codes::NF4 => encode::<W, Codebook, 4>,
        Codes::UInt2 | Codes::UInt3 | Codes::UInt4 | Codes::UInt5 | Codes::UInt6 | Codes::UInt8 => {
            affine::encode::<W>
        }
    })
}

/// The loop for the other modes. It does not count losses, and its elements' indices must not cross a
/// multiple of 2^32.
pub(super) const fn select_other_modes<W: Wide>(codes: Codes) -> Option<ExpressLoop> {
    match codes {
        Codes::E4M3 | Codes::E5M2 => Some(encode::<W, FloatInOtherModes, 8>),
        Codes::E2M3 | Codes::E3M2 => Some(encode::<W, FloatInOtherModes, 6>),
        Codes::E2M1 => Some(encode::<W, FloatInOtherModes, 4>),
        _ => None,
    }
}

/// Rounds quotients to codes.
trait Round {
    /// Whether it rounds to the nearest code, so that only the quotients beside a tie must be exact.
    /// Only such a loop is selected to count losses.
    const NEAREST: bool = true;

    fn new(codes: &CodeTraits, mode: Rounding) -> Self;

    fn round<S: Simd>(&self, simd: S, quotients: Quad<S>, noise: &mut Noise<S>) -> Narrowed<S>;
}

impl Round for NarrowFloat {
    #[inline(always)]
    fn new(codes: &CodeTraits, _: Rounding) -> Self {
        let CodeKind::Float(format) = codes.kind else { unreachable!("selected for floats") };
        format
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn round<S: Simd>(&self, simd: S, quotients: Quad<S>, _: &mut Noise<S>) -> Narrowed<S> {
        self.nearest(simd, quotients)
    }
}

impl Round for IntFormat {
    #[inline(always)]
    fn new(codes: &CodeTraits, _: Rounding) -> Self {
        let CodeKind::Integer(format) = codes.kind else { unreachable!("selected for integers") };
        format
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn round<S: Simd>(&self, simd: S, quotients: Quad<S>, _: &mut Noise<S>) -> Narrowed<S> {
        self.nearest(simd, quotients)
    }
}

impl Round for Codebook {
    #[inline(always)]
    fn new(codes: &CodeTraits, _: Rounding) -> Self {
        *codes.codebook.expect("selected for a codebook")
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn round<S: Simd>(&self, simd: S, quotients: Quad<S>, _: &mut Noise<S>) -> Narrowed<S> {
        let codes = self.nearest(simd, each!(i => floats::<S>(quotients[i])));
        let uncounted = S::mask8s::splat(simd, false);
        Narrowed { codes, overflowed: uncounted, is_zero: uncounted }
    }
}

/// Floats, in any mode but ties to even.
struct FloatInOtherModes(NarrowFloat, Rounding);

impl Round for FloatInOtherModes {
    const NEAREST: bool = false;

    #[inline(always)]
    fn new(codes: &CodeTraits, mode: Rounding) -> Self {
        Self(Round::new(codes, mode), mode)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn round<S: Simd>(&self, simd: S, quotients: Quad<S>, noise: &mut Noise<S>) -> Narrowed<S> {
        let Self(format, mode) = *self;
        let magnitudes = each!(i => quotients[i] & F32_MAGNITUDE);
        let on_grid = format.anchors.fixed_point(simd, quotients, magnitudes, mode, noise);
        format.finish(
            Bits8::pack_unsigned(simd, on_grid, 0).cast_unsigned(),
            isa::pack_signs(simd, quotients),
        )
    }
}

#[inline(never)]
fn encode<W: Wide, R: Round, const BITS: usize>(
    sweep: &Sweep<'_>,
    values: &[u8],
    elements: &mut [u8],
    losses: Option<&mut Losses>,
) -> bool {
    dispatch_express!(sweep.context.level, simd => encode_rows::<_, W, R, BITS>(simd, sweep, values, elements, losses));
    true
}

#[cfg_attr(not(unoptimised), inline(always))]
fn encode_rows<S: Simd, W: Wide, R: Round, const BITS: usize>(
    simd: S,
    sweep: &Sweep<'_>,
    values: &[u8],
    elements: &mut [u8],
    mut losses: Option<&mut Losses>,
) {
    let Context { stores, cast, codes, steps, reciprocals, reciprocals_are_exact, .. } =
        sweep.context;
    let Panel { start, height, width, stride, ahead, .. } = sweep.panel;
    let spacing = sweep.spacing;
    let len = quad_len::<S>();
    let rounder = R::new(codes, cast.rounding);
    for row in 0..height {
        let mut noise = Noise::new(simd, cast.at((start + row * stride) as u64));
        let sources =
            values[row * stride * W::BYTES..][..width * W::BYTES].chunks_exact(len * W::BYTES);
        let targets = elements[byte_of(row * stride, BITS)..].chunks_exact_mut(len / 8 * BITS);
        for (index, (source, target)) in sources.zip(targets).enumerate() {
            if height == 1 {
                isa::read_ahead(source);
            } else {
                isa::prefetch_to_l2(source, ahead * W::BYTES);
            }
            let values = W::default().decode(simd, source);
            let quotients = if reciprocals_are_exact {
                let reciprocals = spacing.of_quad(simd, reciprocals, index * len);
                each!(i => floats::<S>(values[i]) * reciprocals[i])
            } else if R::NEAREST {
                let reciprocals = spacing.of_quad(simd, reciprocals, index * len);
                let steps = spacing.of_quad(simd, steps, index * len);
                each!(i => divide(simd, floats::<S>(values[i]), steps[i], reciprocals[i]))
            } else {
                let steps = spacing.of_quad(simd, steps, index * len);
                each!(i => floats::<S>(values[i]) / steps[i])
            };
            let narrowed = rounder.round(simd, each!(i => quotients[i].bitcast()), &mut noise);
            store_codes::<S, BITS>(simd, narrowed.codes, stores, target);
            if R::NEAREST
                && let Some(losses) = &mut losses
            {
                losses.record(Loss::Overflow, count(narrowed.overflowed));
                losses.record(Loss::Underflow, count_underflows(simd, values, &narrowed));
            }
        }
    }
}
