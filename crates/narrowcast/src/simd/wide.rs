//! `f32`, bf16 and f16: the types that users compute in. They need no constants.

use fearless_simd::prelude::*;

use super::decode::{Decode, SmallFloat};
use super::isa::{self, Stores};
use super::lanes::*;
use crate::Format;

/// One of those three, as a type parameter of a loop.
pub(crate) trait Wide: Copy + Default {
    const BYTES: usize;
    const IS_BF16: bool = false;

    /// The values that `source` starts with.
    fn vector<S: Simd>(simd: S, source: &[u8]) -> Lanes<S>;

    /// The values of codes that lie at the top of their lanes, above zeros.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn from_top<S: Simd>(_: S, codes: Lanes<S>) -> Lanes<S> {
        codes
    }

    /// Whether [`store`](Self::store) may be called.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn can_store<S: Simd>(_: S) -> bool {
        true
    }

    /// Converts by the default cast. No value may be NaN.
    fn store<S: Simd>(simd: S, values: Quad<S>, stores: Stores<'_>, target: &mut [u8]);
}

impl<W: Wide> Decode for W {
    const BITS: usize = 8 * W::BYTES;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        each!(i => W::vector(simd, &source[i * S::f32s::LEN * W::BYTES..]))
    }
}

/// `f32`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Single;

impl Wide for Single {
    const BYTES: usize = 4;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn vector<S: Simd>(simd: S, source: &[u8]) -> Lanes<S> {
        load(simd, source, 0)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn store<S: Simd>(simd: S, values: Quad<S>, stores: Stores<'_>, target: &mut [u8]) {
        stores.write(simd, each!(i => values[i].to_bytes()), target);
    }
}

/// bf16.
#[derive(Clone, Copy, Default)]
pub(crate) struct Brain;

impl Wide for Brain {
    const BYTES: usize = 2;
    const IS_BF16: bool = true;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn vector<S: Simd>(simd: S, source: &[u8]) -> Lanes<S> {
        isa::decode_bf16(simd, source)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn store<S: Simd>(simd: S, values: Quad<S>, stores: Stores<'_>, target: &mut [u8]) {
        let [a, b, c, d] = values;
        stores.write(
            simd,
            [Self::nearest(simd, a, b).to_bytes(), Self::nearest(simd, c, d).to_bytes()],
            target,
        );
    }
}

impl Brain {
    /// The codes of two vectors of values, ties to even. Those of NaNs are garbage.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn nearest<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> S::u16s {
        if const { isa::has_look_ups::<S>() } {
            // One look-up both splits and orders.
            let (a, b): (S::u16s, S::u16s) = (a.bitcast(), b.bitcast());
            let (lower, upper) = (a.unzip_low(b), a.unzip_high(b));
            return Self::rounds_up::<S>(lower, upper).select(upper + 1, upper);
        }
        let [lower, upper] = isa::split_halves(simd, a, b);
        let rounds_up = Self::rounds_up::<S>(lower, upper).to_vector();
        isa::order_halves(simd, upper.cast_signed() - rounds_up).bitcast()
    }

    /// An odd code lifts a tie above the middle, and moves nothing else across it.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn rounds_up<S: Simd>(lower: S::u16s, upper: S::u16s) -> S::mask16s {
        (lower | upper & 1).simd_gt(0x8000)
    }
}

/// f16.
#[derive(Clone, Copy, Default)]
pub(crate) struct Half;

impl Wide for Half {
    const BYTES: usize = 2;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn vector<S: Simd>(simd: S, source: &[u8]) -> Lanes<S> {
        if isa::has_f16(simd) {
            isa::decode_f16(simd, source)
        } else {
            Self::from_top(simd, Brain::vector(simd, source))
        }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn from_top<S: Simd>(simd: S, codes: Lanes<S>) -> Lanes<S> {
        const { SmallFloat::<2>::new(Format::F16) }.value(simd, codes)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn can_store<S: Simd>(simd: S) -> bool {
        isa::has_f16(simd)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn store<S: Simd>(simd: S, [a, b, c, d]: Quad<S>, stores: Stores<'_>, target: &mut [u8]) {
        stores.write(
            simd,
            [isa::encode_f16(simd, a, b).to_bytes(), isa::encode_f16(simd, c, d).to_bytes()],
            target,
        );
    }
}
