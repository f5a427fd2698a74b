//! The sizes that a target's codes come in.

use fearless_simd::prelude::*;

use super::isa;
use super::lanes::{Lanes, Quad, each, splat};

/// A quad narrows into `BYTES` vectors of codes, whose lanes are in an order of the instruction
/// set's choosing until [`in_order`](Self::in_order).
pub(crate) trait Width: Copy {
    const BYTES: usize;
    type Codes<S: Simd>: SimdInt<S, ByteVector = S::u8s>;

    /// The `part`th vector, with signed saturation: signs and zeros survive.
    fn pack<S: Simd>(simd: S, quad: Quad<S>, part: usize) -> Self::Codes<S>;

    /// The `part`th vector of a non-negative quad, with unsigned saturation.
    fn pack_unsigned<S: Simd>(simd: S, quad: Quad<S>, part: usize) -> Self::Codes<S>;

    fn in_order<S: Simd>(simd: S, codes: Self::Codes<S>) -> S::u8s;

    /// `code` fits a lane.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn splat<S: Simd>(simd: S, code: u32) -> Self::Codes<S> {
        let one_in_each_lane = u32::MAX / (u32::MAX >> (32 - 8 * Self::BYTES));
        splat(simd, (code * one_in_each_lane) as i32).bitcast()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Bits8;

impl Width for Bits8 {
    const BYTES: usize = 1;
    type Codes<S: Simd> = S::i8s;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn pack<S: Simd>(simd: S, quad: Quad<S>, _: usize) -> S::i8s {
        isa::pack_16_signed(simd, Bits16::pack(simd, quad, 0), Bits16::pack(simd, quad, 1))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn pack_unsigned<S: Simd>(simd: S, quad: Quad<S>, _: usize) -> S::i8s {
        isa::pack_16_unsigned(simd, Bits16::pack(simd, quad, 0), Bits16::pack(simd, quad, 1))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn in_order<S: Simd>(simd: S, codes: S::i8s) -> S::u8s {
        isa::order_bytes(simd, codes)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Bits16;

impl Bits16 {
    /// The upper half of each lane, in order.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn upper_halves<S: Simd>(simd: S, quad: Quad<S>) -> [S::u8s; 2] {
        let halves = each!(i => quad[i] >> 16);
        [
            Self::in_order(simd, Self::pack(simd, halves, 0)),
            Self::in_order(simd, Self::pack(simd, halves, 1)),
        ]
    }
}

impl Width for Bits16 {
    const BYTES: usize = 2;
    type Codes<S: Simd> = S::i16s;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn pack<S: Simd>(simd: S, quad: Quad<S>, part: usize) -> S::i16s {
        isa::pack_32_signed(simd, quad[2 * part], quad[2 * part + 1])
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn pack_unsigned<S: Simd>(simd: S, quad: Quad<S>, part: usize) -> S::i16s {
        isa::pack_32_unsigned(simd, quad[2 * part], quad[2 * part + 1])
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn in_order<S: Simd>(simd: S, codes: S::i16s) -> S::u8s {
        isa::order_halves(simd, codes)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Bits32;

impl Width for Bits32 {
    const BYTES: usize = 4;
    type Codes<S: Simd> = Lanes<S>;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn pack<S: Simd>(_: S, quad: Quad<S>, part: usize) -> Lanes<S> {
        quad[part]
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn pack_unsigned<S: Simd>(_: S, quad: Quad<S>, part: usize) -> Lanes<S> {
        quad[part]
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn in_order<S: Simd>(_: S, codes: Lanes<S>) -> S::u8s {
        codes.to_bytes()
    }
}
