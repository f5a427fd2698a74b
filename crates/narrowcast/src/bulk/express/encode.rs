//! Encoders of finite values. Only ties-to-even counts what was lost.

use core::marker::PhantomData;

use fearless_simd::prelude::*;

use crate::bulk::Constants;
use crate::bulk::general::{Finish, Sign};
use crate::bulk::run::{Encode, FromConstants, SELECTED, State, from_constants};
use crate::format::{Anchors, IntFormat, Kind, Loss};
use crate::simd::encode_narrow::{EncodeNarrow, NarrowFloat, store_codes};
use crate::simd::isa;
use crate::simd::lanes::*;
use crate::simd::round::{Grid, Prefix, Signed16};
use crate::simd::wide::{Half, Wide};
use crate::simd::width::{Bits8, Bits16, Width};
use crate::{Cast, Element, Format, Rounding};

/// The values that an encoder accepts, and those that it rounds to zero. All are bits of an `f32`.
#[derive(Clone, Copy)]
pub(in crate::bulk) struct Range {
    /// Clears a value's sign, unless the target has none.
    mask: i32,
    /// The largest magnitude that is accepted.
    highest: u32,
    /// Magnitudes up to this round to zero.
    half_the_smallest: i32,
    /// Whether the source is so narrow that no finite value of it is too high.
    holds_the_source: bool,
}

impl Range {
    pub(in crate::bulk) const fn new(source: Element, target: Element, finish: &Finish) -> Self {
        // The encoders of up to eight bits deal with overflow themselves, unless the result depends on
        // the sign. The others must stop at it.
        let (smallest_code, handles_overflow) = match target.0 {
            Kind::Float(format) => (
                1 << format.padding_bits(),
                format.bits() <= 8 && finish.limit[0] == finish.limit[1],
            ),
            Kind::Int(_) => (1, true),
        };
        Self {
            mask: if target.is_signed() { F32_MAGNITUDE } else { -1 },
            highest: if handles_overflow { f32::MAX } else { target.largest() as f32 }.to_bits(),
            half_the_smallest: ((target.decode(smallest_code).abs() / 2.0) as f32).to_bits() as i32,
            holds_the_source: source.bits() <= 8 && source.largest() <= target.largest(),
        }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn holds<S: Simd>(&self, values: Quad<S>) -> bool {
        let [a, b, c, d] = each!(i => (values[i] & self.mask).cast_unsigned());
        a.max(b).max(c.max(d)).max(self.highest).simd_eq(self.highest).all_true()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn count_underflows<S: Simd>(&self, values: Quad<S>, state: &mut State<'_, S>) {
        // Adding `i32::MAX` keeps the order of all magnitudes but zero, which becomes the greatest.
        let bound = self.half_the_smallest.wrapping_add(i32::MIN);
        let [a, b, c, d] =
            each!(i => ((values[i] & self.mask) + i32::MAX).simd_lt(bound).to_vector());
        state.underflows -= a + b + c + d;
    }
}

/// The rounding modes that a loop is compiled for.
pub(super) trait Modes {
    const NEAREST: bool;
}

/// Ties to even.
pub(super) enum Nearest {}

impl Modes for Nearest {
    const NEAREST: bool = true;
}

/// Any but ties to even.
pub(super) enum OtherModes {}

impl Modes for OtherModes {
    const NEAREST: bool = false;
}

#[inline(always)]
fn narrow_float(constants: &Constants) -> NarrowFloat {
    NarrowFloat {
        anchors: constants.anchors.expect(SELECTED),
        largest: constants.finish.largest[0] as u8,
        limit: constants.finish.limit[0] as u8,
        sign_mask: constants.finish.sign_mask as u8,
    }
}

/// Floats of up to eight bits with a zero of each sign, `BITS` apart, ties to even. It counts nothing.
pub(super) struct PlainFloats<const BITS: usize>(NarrowFloat);

from_constants!(<const BITS: usize> for PlainFloats<BITS>, |constants, _| Self(narrow_float(constants)));

impl<const BITS: usize> Encode for PlainFloats<BITS> {
    const BITS: usize = BITS;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, _: S, values: Quad<S>) -> bool {
        let [a, b, c, d] = each!(i => values[i] & F32_MAGNITUDE);
        !a.max(b).max(c.max(d)).simd_gt(F32_EXPONENT - 1).any_true()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn encode<S: Simd>(
        &self,
        simd: S,
        values: Quad<S>,
        state: &mut State<'_, S>,
        target: &mut [u8],
    ) {
        store_codes::<S, BITS>(simd, self.0.nearest(simd, values).codes, state.stores, target);
    }
}

/// Any floats of up to eight bits, `BITS` apart.
pub(super) struct Floats<M, const BITS: usize> {
    format: NarrowFloat,
    range: Range,
    /// Added to a magnitude, this sets the top bit if the code can have a sign.
    sign_carry: u8,
    mode: Rounding,
    modes: PhantomData<M>,
}

impl<M, const BITS: usize> FromConstants for Floats<M, BITS> {
    #[inline(always)]
    fn new(constants: &Constants, cast: Cast) -> Self {
        Self {
            format: narrow_float(constants),
            range: constants.range,
            sign_carry: if constants.finish.sign == Sign::BitUnlessZero { 0x7F } else { 0x80 },
            mode: cast.rounding,
            modes: PhantomData,
        }
    }
}

impl<M: Modes, const BITS: usize> Encode for Floats<M, BITS> {
    const BITS: usize = BITS;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, _: S, values: Quad<S>) -> bool {
        self.range.holds::<S>(values)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn encode<S: Simd>(
        &self,
        simd: S,
        values: Quad<S>,
        state: &mut State<'_, S>,
        target: &mut [u8],
    ) {
        let anchors = self.format.anchors;
        let magnitudes = each!(i => values[i] & self.range.mask);
        let on_grid = if M::NEAREST {
            anchors.nearest_bytes(simd, magnitudes)
        } else {
            let on_grid =
                anchors.fixed_point(simd, values, magnitudes, self.mode, &mut state.noise);
            Bits8::pack_unsigned(simd, on_grid, 0)
        }
        .cast_unsigned();
        let signs =
            isa::pack_signs(simd, values) & on_grid.saturating_add(self.sign_carry).cast_signed();
        let narrowed = self.format.finish::<S>(on_grid, signs);
        store_codes::<S, BITS>(simd, narrowed.codes, state.stores, target);
        if M::NEAREST && state.counting {
            state.losses.record(Loss::Overflow, count(narrowed.overflowed));
            self.range.count_underflows(values, state);
        }
    }
}

/// Signed integers of up to eight bits, `BITS` apart, ties to even.
pub(super) struct Integers<const BITS: usize>(Range, IntFormat);

from_constants!(<const BITS: usize> for Integers<BITS>, |constants, _| Self(constants.range, constants.to.integer_format().expect(SELECTED)));

impl<const BITS: usize> Encode for Integers<BITS> {
    const BITS: usize = BITS;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, _: S, values: Quad<S>) -> bool {
        self.0.holds::<S>(values)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn encode<S: Simd>(
        &self,
        simd: S,
        values: Quad<S>,
        state: &mut State<'_, S>,
        target: &mut [u8],
    ) {
        let narrowed = self.1.nearest(simd, values);
        store_codes::<S, BITS>(simd, narrowed.codes, state.stores, target);
        if state.counting {
            state.losses.record(Loss::Overflow, count(narrowed.overflowed));
            self.0.count_underflows(values, state);
        }
    }
}

from_constants!(for Signed16, |_, _| Self(const { Anchors::of(Format::F16).unwrap() }));

/// f16, bf16 or tf32, on a grid that rounds values with their signs.
pub(super) struct WholeCodes<G, W, M> {
    range: Range,
    grid: G,
    mode: Rounding,
    kind: PhantomData<(W, M)>,
}

impl<G: FromConstants, W, M: Modes> FromConstants for WholeCodes<G, W, M> {
    #[inline(always)]
    fn new(constants: &Constants, cast: Cast) -> Self {
        let mode = if M::NEAREST { Rounding::TiesToEven } else { cast.rounding };
        Self { range: constants.range, grid: G::new(constants, cast), mode, kind: PhantomData }
    }
}

impl<G: Grid + FromConstants, W: Width, M: Modes> Encode for WholeCodes<G, W, M> {
    const BITS: usize = 8 * W::BYTES;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, _: S, values: Quad<S>) -> bool {
        self.range.holds::<S>(values)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn encode<S: Simd>(
        &self,
        simd: S,
        values: Quad<S>,
        state: &mut State<'_, S>,
        target: &mut [u8],
    ) {
        let codes = self.grid.round(values, values, self.mode, &mut state.noise);
        each!(part => if part < W::BYTES {
            let vector = W::in_order(simd, W::pack(simd, codes, part));
            state.stores.write(simd, [vector], &mut target[part * S::u8s::LEN..]);
        });
        if M::NEAREST && state.counting {
            self.range.count_underflows(values, state);
        }
    }
}

/// `f16` by the processor's own instruction, ties to even.
pub(super) struct NativeHalves(Range);

from_constants!(for NativeHalves, |constants, _| Self(constants.range));

impl Encode for NativeHalves {
    const BITS: usize = 16;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, simd: S, values: Quad<S>) -> bool {
        Half::can_store(simd) && (self.0.holds_the_source || self.0.holds::<S>(values))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn encode<S: Simd>(
        &self,
        simd: S,
        values: Quad<S>,
        state: &mut State<'_, S>,
        target: &mut [u8],
    ) {
        Half::store(simd, values, state.stores, target);
        if state.counting {
            self.0.count_underflows(values, state);
        }
    }
}

/// bf16 from values that it holds exactly.
pub(super) struct UpperHalves;

from_constants!(for UpperHalves, |_, _| Self);

impl Encode for UpperHalves {
    const BITS: usize = 16;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn encode<S: Simd>(
        &self,
        simd: S,
        values: Quad<S>,
        state: &mut State<'_, S>,
        target: &mut [u8],
    ) {
        state.stores.write(simd, Bits16::upper_halves(simd, values), target);
    }
}

/// e8m0 from normal values in range, to nearest.
pub(super) struct Exponents;

from_constants!(for Exponents, |_, _| Self);

impl Encode for Exponents {
    const BITS: usize = 8;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, _: S, [a, b, c, d]: Quad<S>) -> bool {
        let too_low = a.min(b).min(c.min(d)).simd_lt(power_of_two(Format::F32.min_exponent()));
        let too_high = a.max(b).max(c.max(d)).simd_gt(power_of_two(Format::F32.max_exponent()));
        !(too_low | too_high).any_true()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn encode<S: Simd>(
        &self,
        simd: S,
        values: Quad<S>,
        state: &mut State<'_, S>,
        target: &mut [u8],
    ) {
        // The lower neighbour's significand is 1, which is odd, so both ties modes go up.
        let codes = Prefix::<F32_MANTISSA_BITS, 0>.round(
            values,
            values,
            Rounding::TiesToAway,
            &mut state.noise,
        );
        store_codes::<S, 8>(simd, Bits8::pack_unsigned(simd, codes, 0), state.stores, target);
    }
}
