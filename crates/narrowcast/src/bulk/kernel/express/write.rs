//! Encoders of finite values. Only ties-to-even counts what was lost.

use core::marker::PhantomData;

use fearless_simd::prelude::*;

use crate::bulk::kernel::finish::{Finish, Sign};
use crate::bulk::kernel::lanes::*;
use crate::bulk::kernel::round::{Anchored, Grid, Prefix};
use crate::bulk::kernel::width::{Bits8, Bits16, Width};
use crate::bulk::kernel::{Encode, State, isa};
use crate::format::{IntFormat, Loss};
use crate::{Element, Format, Rounding};

/// The values that an encoder serves, and those that it rounds to zero. All are bits of an `f32`.
#[derive(Clone, Copy)]
pub(super) struct Range {
    /// Clears a value's sign, unless the target has none.
    mask: i32,
    highest: u32,
    half_the_smallest: i32,
}

impl Range {
    /// With `clamps`, the encoder serves finite values beyond the target's range too.
    pub(super) fn new(target: Element, clamps: bool) -> Self {
        let smallest = target.decode(1 << target.format().map_or(0, Format::padding_bits)).abs();
        Self {
            mask: if target.is_signed() { F32_MAGNITUDE } else { -1 },
            highest: if clamps { f32::MAX } else { target.largest() as f32 }.to_bits(),
            half_the_smallest: ((smallest / 2.0) as f32).to_bits() as i32,
        }
    }

    #[inline(always)]
    fn holds<S: Simd>(&self, values: Block<S>) -> bool {
        let [a, b, c, d] = each!(i => (values[i] & self.mask).cast_unsigned());
        a.max(b).max(c.max(d)).max(self.highest).simd_eq(self.highest).all_true()
    }

    #[inline(always)]
    fn count_underflows<S: Simd>(&self, values: Block<S>, state: &mut State<S>) {
        // Adding `i32::MAX` keeps the order of all magnitudes but zero, which becomes the greatest.
        let bound = self.half_the_smallest.wrapping_add(i32::MIN);
        let [a, b, c, d] =
            each!(i => ((values[i] & self.mask) + i32::MAX).simd_lt(bound).to_vector());
        state.underflows -= a + b + c + d;
    }
}

/// A rounding mode, which may be known when the loop is compiled.
pub(super) trait Mode: Copy {
    const NEAREST: bool;
    /// Whether the loop is only for a target with a zero of each sign, and counts nothing.
    const PLAIN: bool = false;

    fn get(self) -> Rounding;
}

#[derive(Clone, Copy)]
pub(super) struct TiesToEven<const PLAIN: bool>;

impl<const PLAIN: bool> Mode for TiesToEven<PLAIN> {
    const NEAREST: bool = true;
    const PLAIN: bool = PLAIN;

    #[inline(always)]
    fn get(self) -> Rounding {
        Rounding::TiesToEven
    }
}

impl Mode for Rounding {
    const NEAREST: bool = false;

    #[inline(always)]
    fn get(self) -> Rounding {
        self
    }
}

/// Stores a block's codes `BITS` apart. They come in the order of [`Bits8::pack`].
#[inline(always)]
fn store<S: Simd, const BITS: usize>(simd: S, codes: S::i8s, state: &State<S>, target: &mut [u8]) {
    let length = S::u8s::LEN / 8 * BITS;
    if BITS == 6 && !length.is_multiple_of(16) {
        // These are no whole vectors, so they cannot go around the cache.
        isa::prefetch(target, 1024);
    }
    let packed = isa::pack_bits::<S, BITS>(simd, Bits8::in_order(simd, codes));
    state.writer.write_bytes(simd, &packed.as_slice()[..length], target);
}

/// A float of up to eight bits.
#[derive(Clone, Copy)]
pub(super) struct Minifloat {
    range: Range,
    grid: Anchored,
    largest: u8,
    /// What any magnitude beyond the largest becomes.
    limit: u8,
    sign_mask: u8,
    /// Added to a magnitude, this sets the top bit if the code can have a sign.
    sign_carry: u8,
}

impl Minifloat {
    pub(super) fn new(target: Element, grid: Anchored, finish: &Finish) -> Self {
        Self {
            range: Range::new(target, finish.limit[0] == finish.limit[1]),
            grid,
            largest: finish.largest[0] as u8,
            limit: finish.limit[0] as u8,
            sign_mask: finish.sign_mask as u8,
            sign_carry: if finish.sign == Sign::BitUnlessZero { 0x7F } else { 0x80 },
        }
    }

    pub(super) fn has_both_zeros(&self) -> bool {
        self.range.mask == F32_MAGNITUDE && self.sign_carry == 0x80
    }
}

/// [`Minifloat`] codes, `BITS` apart.
#[derive(Clone, Copy)]
pub(super) struct Minifloats<M, const BITS: usize>(pub Minifloat, pub M);

impl<M: Mode, const BITS: usize> Encode for Minifloats<M, BITS> {
    const BITS: usize = BITS;

    #[inline(always)]
    fn serves<S: Simd>(&self, _: S, values: Block<S>) -> bool {
        if !M::PLAIN {
            return self.0.range.holds::<S>(values);
        }
        let [a, b, c, d] = each!(i => values[i] & F32_MAGNITUDE);
        !a.max(b).max(c.max(d)).simd_gt(F32_EXPONENT - 1).any_true()
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]) {
        let Self(Minifloat { range, grid, largest, limit, sign_mask, sign_carry }, mode) = *self;
        let magnitudes = each!(i => values[i] & if M::PLAIN { F32_MAGNITUDE } else { range.mask });
        let on_grid = if M::NEAREST {
            grid.nearest_bytes(simd, magnitudes)
        } else {
            Bits8::pack_unsigned(
                simd,
                grid.fixed_point(simd, values, magnitudes, mode.get(), &mut state.noise),
                0,
            )
        }
        .cast_unsigned();
        let mut signs = isa::pack_signs(simd, values);
        if !M::PLAIN {
            signs &= on_grid.saturating_add(sign_carry).cast_signed();
        }
        let signs = signs.simd_lt(0).to_vector();
        let codes = on_grid.min(limit) | signs.cast_unsigned() & sign_mask;
        store::<S, BITS>(simd, codes.cast_signed(), state, target);
        if M::NEAREST && !M::PLAIN && state.counting {
            state.losses.record(Loss::Overflow, count(on_grid.simd_gt(largest)));
            range.count_underflows(values, state);
        }
    }
}

/// Signed integers of up to eight bits, `BITS` apart, ties to even.
#[derive(Clone, Copy)]
pub(super) struct Integers<const BITS: usize>(pub Range, pub IntFormat);

impl<const BITS: usize> Encode for Integers<BITS> {
    const BITS: usize = BITS;

    #[inline(always)]
    fn serves<S: Simd>(&self, _: S, values: Block<S>) -> bool {
        self.0.holds::<S>(values)
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]) {
        /// Its last place is 1, on both sides of it.
        const ANCHOR: f32 = (3 << (F32_MANTISSA_BITS - 1)) as f32;
        // The bits of a sum grow with the value. A negative sum would wrap, so there is a floor.
        let [a, b, c, d] = each!(i => {
            let sum = floats::<S>(values[i]).max(-ANCHOR) + ANCHOR;
            sum.bitcast::<Lanes<S>>() - ANCHOR.to_bits() as i32
        });
        let (low, high) = (isa::pack_32(simd, a, b), isa::pack_32(simd, c, d));
        let largest = self.1.largest_magnitude(false) as i8;
        let codes = isa::pack_16(simd, low, high).min(largest).max(!largest);
        store::<S, BITS>(simd, codes & (largest << 1 | 1), state, target);
        if state.counting {
            let (lowest, largest) = (i16::from(!largest), i16::from(largest));
            let beyond = isa::pack_16(
                simd,
                (low.simd_gt(largest) | low.simd_lt(lowest)).to_vector(),
                (high.simd_gt(largest) | high.simd_lt(lowest)).to_vector(),
            );
            state.losses.record(Loss::Overflow, count(beyond.simd_lt(0)));
            self.0.count_underflows(values, state);
        }
    }
}

/// f16, bf16 or tf32, on a grid that rounds values with their signs.
#[derive(Clone, Copy)]
pub(super) struct WholeCodes<G, W, M> {
    range: Range,
    grid: G,
    mode: M,
    width: PhantomData<W>,
}

impl<G, W, M> WholeCodes<G, W, M> {
    pub(super) fn new(range: Range, grid: G, mode: M) -> Self {
        Self { range, grid, mode, width: PhantomData }
    }
}

impl<G: Grid, W: Width, M: Mode> Encode for WholeCodes<G, W, M> {
    const BITS: usize = 8 * W::BYTES;

    #[inline(always)]
    fn serves<S: Simd>(&self, _: S, values: Block<S>) -> bool {
        self.range.holds::<S>(values)
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]) {
        let codes = self.grid.round(values, values, self.mode.get(), &mut state.noise);
        each!(part => if part < W::BYTES {
            state.writer.write(simd, W::in_order(simd, W::pack(simd, codes, part)), target, part);
        });
        if M::NEAREST && state.counting {
            self.range.count_underflows(values, state);
        }
    }
}

/// `f16` by the processor's own instruction, ties to even.
#[derive(Clone, Copy)]
pub(super) struct NativeHalves {
    pub range: Range,
    /// Whether the range holds every value that the decoder can give.
    pub always_in_range: bool,
}

impl Encode for NativeHalves {
    const BITS: usize = 16;

    #[inline(always)]
    fn serves<S: Simd>(&self, simd: S, values: Block<S>) -> bool {
        isa::has_f16(simd) && (self.always_in_range || self.range.holds::<S>(values))
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]) {
        let [low, high] = isa::encode_f16(simd, values).expect("`serves` found the instruction");
        state.writer.write(simd, low.to_bytes(), target, 0);
        state.writer.write(simd, high.to_bytes(), target, 1);
        if state.counting {
            self.range.count_underflows(values, state);
        }
    }
}

/// bf16 from values that it holds exactly, as it does all that the decoders of one byte give.
#[derive(Clone, Copy)]
pub(super) struct UpperHalves;

impl Encode for UpperHalves {
    const BITS: usize = 16;

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]) {
        let codes = each!(i => values[i] >> 16);
        for part in 0..2 {
            let halves = Bits16::in_order(simd, Bits16::pack(simd, codes, part));
            state.writer.write(simd, halves, target, part);
        }
    }
}

/// e8m0 from normal values in range, to nearest.
#[derive(Clone, Copy)]
pub(super) struct Exponents;

impl Encode for Exponents {
    const BITS: usize = 8;

    #[inline(always)]
    fn serves<S: Simd>(&self, _: S, [a, b, c, d]: Block<S>) -> bool {
        let too_low = a.min(b).min(c.min(d)).simd_lt(power_of_two(Format::F32.min_exponent()));
        let too_high = a.max(b).max(c.max(d)).simd_gt(power_of_two(Format::F32.max_exponent()));
        !(too_low | too_high).any_true()
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]) {
        // The lower neighbour's significand is 1, which is odd, so both ties modes go up.
        let codes = Prefix::<F32_MANTISSA_BITS, 0>.round(
            values,
            values,
            Rounding::TiesToAway,
            &mut state.noise,
        );
        store::<S, 8>(simd, Bits8::pack_unsigned(simd, codes, 0), state, target);
    }
}
