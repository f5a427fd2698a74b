//! The express loops: the common conversions, for the values that ordinary data has.
//!
//! Each reads and writes packed codes directly, and stops at a NaN, an infinity and some overflows,
//! which it leaves to the general loops. That saves it about half of their instructions.

mod decode;
mod encode;

use super::general::{Sign, Unchanged};
use super::run::{Encode, FromConstants, Loop, Run, convert_quads};
use super::{Constants, Side};
use crate::format::{IntFormat, Kind};
use crate::simd::decode::Decode;
use crate::simd::decode_narrow::{FullBytes, Nibbles, SignedBytes, SubBytes};
use crate::simd::dispatch_express;
use crate::simd::round::{Prefix, Signed16, UpperHalf};
use crate::simd::wide::{Brain, Half, Single};
use crate::simd::width::{Bits16, Bits32};
use crate::{Element, Rounding};
use decode::{Scaled, widen_bytes};
pub(super) use encode::Range;
use encode::*;

#[derive(Clone, Copy)]
pub(super) struct Express {
    /// The encoder, for the test of which pairs have which loop.
    #[cfg(test)]
    pub name: &'static str,
    /// It may stop at any quad. The level must [have express loops](crate::simd::has_express_loops).
    pub run: Loop,
}

macro_rules! express {
    ($decoder:ty => $encoder:ty) => {
        express!(stringify!($encoder), run_express::<$decoder, $encoder>)
    };
    ($name:expr, $run:expr) => {
        Some(Express {
            #[cfg(test)]
            name: $name,
            run: $run,
        })
    };
}

impl Express {
    #[inline]
    pub(super) const fn select(
        constants: &Constants,
        source: Side,
        target: Side,
        mode: Rounding,
        counting: bool,
    ) -> Option<Self> {
        let nearest = matches!(mode, Rounding::TiesToEven);
        match (source.element, source.stride_bits()) {
            _ if counting && !nearest => None,
            (Element::F32, _) if !nearest => in_other_modes(constants, target),
            (Element::F32, _) if matches!(target.element, Element::TF32) => {
                express!(Single => WholeCodes<Prefix<13, 13>, Bits32, Nearest>)
            }
            (Element::F32, _) => to_nearest::<Single>(constants, target, counting),
            (Element::BF16, _) if nearest => to_nearest::<Brain>(constants, target, counting),
            (Element::F16, _) if nearest => to_nearest::<Half>(constants, target, counting),
            (Element::I8, _) => widening::<SignedBytes>(target, nearest),
            (_, 4) if constants.nibbles.is_some() => widening::<Nibbles>(target, nearest),
            (_, 8) if constants.to_target.is_some() => express!("widen_bytes", widen_bytes::<2>),
            _ if constants.as_halves.is_none() => None,
            (_, 6) => widening::<Scaled<SubBytes<6>>>(target, nearest),
            _ if !matches!(target.element, Element::F32) => None,
            (from, 8) if from.bits() == 8 => express!(Scaled<FullBytes> => Unchanged),
            (_, 8) => express!(Scaled<SubBytes<8>> => Unchanged),
            _ => None,
        }
    }
}

const fn to_nearest<D: Decode + FromConstants>(
    constants: &Constants,
    target: Side,
    counting: bool,
) -> Option<Express> {
    let is_plain = !counting && matches!(constants.finish.sign, Sign::Bit);
    match (target.element, target.element.0, target.stride_bits()) {
        (Element::BF16, ..) => express!(D => WholeCodes<UpperHalf, Bits16, Nearest>),
        (Element::F16, ..) => express!(D => NativeHalves),
        (Element::F8E8M0FNU, ..) => express!(D => Exponents),
        (_, Kind::Int(IntFormat { signed: true, .. }), 8) => express!(D => Integers<8>),
        (_, Kind::Int(IntFormat { signed: true, .. }), 4) => express!(D => Integers<4>),
        _ if !is_narrow_float(constants) => None,
        (.., 8) if is_plain => express!(D => PlainFloats<8>),
        (.., 6) if is_plain => express!(D => PlainFloats<6>),
        (.., 4) if is_plain => express!(D => PlainFloats<4>),
        (.., 8) => express!(D => Floats<Nearest, 8>),
        (.., 6) => express!(D => Floats<Nearest, 6>),
        (.., 4) => express!(D => Floats<Nearest, 4>),
        _ => None,
    }
}

#[inline]
const fn in_other_modes(constants: &Constants, target: Side) -> Option<Express> {
    match (target.element, constants.anchors, target.stride_bits()) {
        (Element::BF16, ..) => express!(Single => WholeCodes<UpperHalf, Bits16, OtherModes>),
        (Element::F16, ..) => express!(Single => WholeCodes<Signed16, Bits16, OtherModes>),
        (_, Some(anchors), _) if !is_narrow_float(constants) || !anchors.has_fixed_point() => None,
        (_, Some(_), 8) => express!(Single => Floats<OtherModes, 8>),
        (_, Some(_), 6) => express!(Single => Floats<OtherModes, 6>),
        (_, Some(_), 4) => express!(Single => Floats<OtherModes, 4>),
        _ => None,
    }
}

/// From codes of up to eight bits, all of whose values a bf16 holds.
const fn widening<D: Decode + FromConstants>(target: Side, nearest: bool) -> Option<Express> {
    match target.element {
        Element::F32 => express!(D => Unchanged),
        Element::BF16 => express!(D => UpperHalves),
        Element::F16 if nearest => express!(D => NativeHalves),
        _ => None,
    }
}

/// Whether the target is a float, and a byte holds a magnitude past its largest.
const fn is_narrow_float(constants: &Constants) -> bool {
    let fits = matches!(constants.to.format(), Some(format) if format.bits() <= 8 && format.largest_magnitude() < 0xFF);
    fits && constants.anchors.is_some()
}

#[inline(never)]
fn run_express<D: Decode + FromConstants, E: Encode>(constants: &Constants, run: Run<'_>) -> usize {
    dispatch_express!(run.level, simd => convert_quads::<_, D, E>(simd, constants, run))
}
