//! Rounds vectors of `f32` magnitudes to a target's magnitudes.
//!
//! Any value past the target's range comes out above its largest magnitude, and NaN as garbage.

use fearless_simd::prelude::*;

use super::isa;
use super::lanes::*;
use crate::format::Anchors;
use crate::format::noise::{self, Key};
use crate::{Cast, Rounding};

/// [`noise::sample`] for consecutive indices.
pub(crate) struct Noise<S: Simd> {
    counters: S::u32s,
    salt: u32,
}

impl<S: Simd> Noise<S> {
    #[inline(always)]
    pub(crate) fn new(simd: S, cast: Cast) -> Self {
        let Key { counter, salt } = match cast.rounding {
            Rounding::Stochastic { seed } => Key::new(seed, cast.index),
            _ => Key { counter: 0, salt: 0 },
        };
        let offsets = S::u32s::from_fn(simd, |lane| noise::STRIDE.wrapping_mul(lane as u32));
        Self { counters: offsets + counter, salt }
    }

    #[inline(always)]
    fn next(&mut self) -> Lanes<S> {
        let [first, second] = noise::ROUNDS;
        let counters = self.counters;
        self.counters += noise::STRIDE.wrapping_mul(S::u32s::LEN as u32);
        let mixed = (counters ^ counters >> first.0) * first.1 + self.salt;
        (((mixed ^ mixed >> second.0) * second.1) >> (32 - noise::BITS)).cast_signed()
    }
}

/// The values that a target holds, as something to round to.
pub(crate) trait Grid: Copy {
    /// The target's code for each magnitude. `values` are the `magnitudes` with their signs, which
    /// the directed modes need.
    fn round<S: Simd>(
        self,
        values: Quad<S>,
        magnitudes: Quad<S>,
        mode: Rounding,
        noise: &mut Noise<S>,
    ) -> Quad<S>;
}

/// All ones in each lane that a directed mode rounds away from zero, otherwise 0.
#[cfg_attr(not(unoptimised), inline(always))]
fn rounds_away<S: Simd>(values: Lanes<S>, mode: Rounding) -> Lanes<S> {
    let if_positive = -i32::from(mode == Rounding::TowardPositive);
    let if_negative = -i32::from(mode == Rounding::TowardNegative);
    (values >> 31) & (if_positive ^ if_negative) ^ if_positive
}

/// Rounding by [`Anchors`], in lanes.
impl Anchors {
    /// Ties to even, as [`Bits8`](super::width::Bits8) would pack the result, for a float of up
    /// to eight bits. No magnitude is NaN.
    ///
    /// Here the anchor's upper half is a bare exponent field, so one multiply-add of a sum's two
    /// halves lines them up as the target's fields. The anchor's lower half takes off the bias. An
    /// anchor that overflows gives infinity, which comes out large like the others.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn nearest_bytes<S: Simd>(self, simd: S, magnitudes: Quad<S>) -> S::i8s {
        let spare_bits = self.dropped_bits - 16;
        let bias = (self.smallest_normal - power_of_two(0) + self.factor()) >> self.dropped_bits;
        let factor = f32::from_bits((self.factor() | -bias & 0xFFFF) as u32);
        let weights: S::i16s = splat(simd, 1 << 16 | 1 << spare_bits).bitcast();
        let [a, b, c, d] = each!(i => {
            // The product is exact, so it does not matter whether this fuses.
            let sum = floats::<S>(self.binade::<S>(magnitudes[i])).mul_add(factor, floats::<S>(magnitudes[i]));
            sum.bitcast::<S::i16s>().pairwise_dot_product(weights)
        });
        let (low, high) = (isa::pack_32_signed(simd, a, b), isa::pack_32_signed(simd, c, d));
        isa::pack_16_unsigned(simd, low >> spare_bits, high >> spare_bits)
    }

    /// Whether [`fixed_point`](Self::fixed_point) can round to this grid: the scaled values fit a lane.
    pub(crate) const fn has_fixed_point(self) -> bool {
        F32_MANTISSA_BITS - self.dropped_bits + noise::BITS < 31
            && self.smallest_normal <= power_of_two(0)
    }

    /// Like [`Grid::round`], for few mantissa bits, in any mode but ties-to-even.
    ///
    /// A magnitude, counted in steps from the start of its binade, is an integer with
    /// [`noise::BITS`] bits of fraction. It goes up if that fraction exceeds the mode's threshold.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn fixed_point<S: Simd>(
        self,
        simd: S,
        values: Quad<S>,
        magnitudes: Quad<S>,
        mode: Rounding,
        noise: &mut Noise<S>,
    ) -> Quad<S> {
        const NEVER: i32 = (1 << noise::BITS) - 1;
        let scaling = power_of_two((F32_MANTISSA_BITS - self.dropped_bits + noise::BITS) as i32)
            - self.smallest_normal;
        let floor: S::u16s = splat(simd, self.smallest_normal).bitcast();
        let binades: Quad<S> = each!(i => (magnitudes[i] & F32_EXPONENT).bitcast::<S::u16s>().saturating_sub(floor).bitcast());
        let steps: Quad<S> = each!(i => floats::<S>(magnitudes[i] - binades[i] + scaling).to_int());
        // Only a value below 2^-BITS steps loses bits, and this keeps it from looking like zero.
        let sticky = each!(i => steps[i].max(magnitudes[i].min(1)));
        let shortfalls = match mode {
            Rounding::Stochastic { .. } => each!(i => noise.next() - steps[i]),
            Rounding::TiesToEven => unreachable!("this mode goes to `nearest_bytes`"),
            Rounding::TiesToAway => each!(i => splat(simd, NEVER / 2) - steps[i]),
            Rounding::TowardZero => each!(i => splat(simd, NEVER) - steps[i]),
            Rounding::TowardPositive => each!(i => (values[i] >> 31 & NEVER) - sticky[i]),
            Rounding::TowardNegative => each!(i => (!(values[i] >> 31) & NEVER) - sticky[i]),
            Rounding::ToOdd => {
                each!(i => (steps[i] << (31 - noise::BITS) >> 31 & NEVER) - sticky[i])
            }
        };
        each!(i => (binades[i] >> self.dropped_bits) - (shortfalls[i] >> noise::BITS))
    }

    /// The start of a value's binade, or the smallest normal number if that is more.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn binade<S: Simd>(self, value: Lanes<S>) -> Lanes<S> {
        (value & F32_EXPONENT).max(self.smallest_normal)
    }

    /// See [`coded_offset`](Self::coded_offset).
    #[cfg_attr(not(unoptimised), inline(always))]
    fn coded_anchor<S: Simd>(self, magnitude: Lanes<S>) -> Lanes<S> {
        let binade = self.binade::<S>(magnitude);
        binade + (binade >> self.dropped_bits) + self.coded_offset()
    }

    /// The code of a magnitude in range, ties to even.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn nearest_code<S: Simd>(self, magnitude: S::f32s) -> Lanes<S> {
        add::<S>(self.coded_anchor::<S>(magnitude.bitcast()), magnitude.bitcast()) & F32_MANTISSA
    }

    /// The value of [`nearest_code`](Self::nearest_code).
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn nearest_value<S: Simd>(self, magnitude: S::f32s) -> S::f32s {
        let binade = floats::<S>(self.binade::<S>(magnitude.bitcast()));
        let factor = f32::from_bits(self.factor() as u32);
        binade.mul_add(-factor, binade.mul_add(factor, magnitude))
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
fn add<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> Lanes<S> {
    (floats::<S>(a) + floats::<S>(b)).bitcast()
}

#[cfg_attr(not(unoptimised), inline(always))]
fn subtract<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> Lanes<S> {
    (floats::<S>(a) - floats::<S>(b)).bitcast()
}

/// `anchor + magnitude` rounded toward zero, and all ones where that is inexact.
#[cfg_attr(not(unoptimised), inline(always))]
fn add_truncating<S: Simd>(anchor: Lanes<S>, magnitude: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let sum = add::<S>(anchor, magnitude);
    let nearest = subtract::<S>(sum, anchor);
    (sum + nearest.simd_gt(magnitude).to_vector(), !nearest.simd_eq(magnitude).to_vector())
}

impl Grid for Anchors {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn round<S: Simd>(
        self,
        values: Quad<S>,
        magnitudes: Quad<S>,
        mode: Rounding,
        noise: &mut Noise<S>,
    ) -> Quad<S> {
        let magnitudes = each!(i => magnitudes[i].min(self.ceiling));
        let anchors = each!(i => self.coded_anchor::<S>(magnitudes[i]));
        let sums = match mode {
            Rounding::TiesToEven => each!(i => add::<S>(anchors[i], magnitudes[i])),
            // The lowest bit lifts a tie, and moves nothing else across one.
            Rounding::TiesToAway => each!(i => add::<S>(anchors[i], magnitudes[i] | 1)),
            Rounding::TowardZero => each!(i => add_truncating::<S>(anchors[i], magnitudes[i]).0),
            Rounding::TowardPositive | Rounding::TowardNegative => each!(i => {
                let (sum, inexact) = add_truncating::<S>(anchors[i], magnitudes[i]);
                sum - (inexact & rounds_away::<S>(values[i], mode))
            }),
            Rounding::ToOdd => each!(i => {
                let (sum, inexact) = add_truncating::<S>(anchors[i], magnitudes[i]);
                sum | inexact & 1
            }),
            Rounding::Stochastic { .. } => each!(i => {
                let (sum, _) = add_truncating::<S>(anchors[i], magnitudes[i]);
                let remainder = subtract::<S>(magnitudes[i], subtract::<S>(sum, anchors[i]));
                // The sample is below the fraction's leading bits exactly when the remainder
                // exceeds `sample + 1` units of 2^-BITS steps, less one `f32` step.
                let units: Lanes<S> = (noise.next() + 1).to_float::<S::f32s>().bitcast();
                let to_unit = power_of_two((F32_MANTISSA_BITS + noise::BITS) as i32);
                let threshold = units + (anchors[i] & F32_EXPONENT) - (to_unit + 1);
                sum - remainder.simd_gt(threshold).to_vector()
            }),
        };
        each!(i => sums[i] & F32_MANTISSA)
    }
}

/// An anchored float of 16 bits. Like a [`Prefix`], it takes values in range with their signs,
/// and gives whole codes, sign-extended.
#[derive(Clone, Copy)]
pub(crate) struct Signed16(pub Anchors);

impl Grid for Signed16 {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn round<S: Simd>(
        self,
        values: Quad<S>,
        _: Quad<S>,
        mode: Rounding,
        noise: &mut Noise<S>,
    ) -> Quad<S> {
        let on_grid = self.0.round(values, each!(i => values[i] & F32_MAGNITUDE), mode, noise);
        each!(i => on_grid[i] | values[i] >> 31 << 15)
    }
}

/// A target that is an `f32` less its `DROPPED` lowest bits, rounded by an integer addition.
/// Its magnitudes come out shifted left by `PADDING`. Given a value in range with its sign, in
/// place of the magnitude, the code comes out whole and sign-extended.
#[derive(Clone, Copy)]
pub(crate) struct Prefix<const DROPPED: u32, const PADDING: u32>;

impl<const DROPPED: u32, const PADDING: u32> Prefix<DROPPED, PADDING> {
    /// Its leading bits are the nearest code, ties to even.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn nearest_sum<S: Simd>(value: Lanes<S>) -> Lanes<S> {
        value + (value >> DROPPED & 1) + ((1 << (DROPPED - 1)) - 1)
    }
}

/// bf16's grid.
pub(crate) type UpperHalf = Prefix<16, 0>;

impl<const DROPPED: u32, const PADDING: u32> Grid for Prefix<DROPPED, PADDING> {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn round<S: Simd>(
        self,
        values: Quad<S>,
        magnitudes: Quad<S>,
        mode: Rounding,
        noise: &mut Noise<S>,
    ) -> Quad<S> {
        let (half, all) = (1 << (DROPPED - 1), (1 << DROPPED) - 1);
        let sums = match mode {
            Rounding::TiesToEven => each!(i => Self::nearest_sum::<S>(magnitudes[i])),
            Rounding::TiesToAway => each!(i => magnitudes[i] + half),
            Rounding::TowardZero | Rounding::TowardPositive | Rounding::TowardNegative => {
                each!(i => magnitudes[i] + (rounds_away::<S>(values[i], mode) & all))
            }
            Rounding::ToOdd => each!(i => magnitudes[i] | ((magnitudes[i] & all) + all)),
            Rounding::Stochastic { .. } => {
                each!(i => magnitudes[i] + all - (noise.next() >> (noise::BITS - DROPPED)))
            }
        };
        each!(i => sums[i] >> DROPPED << PADDING)
    }
}

/// e8m0: the exponent field of an `f32`, extended down to 2^-127.
#[derive(Clone, Copy)]
pub(crate) struct PowersOfTwo;

impl Grid for PowersOfTwo {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn round<S: Simd>(
        self,
        values: Quad<S>,
        magnitudes: Quad<S>,
        mode: Rounding,
        noise: &mut Noise<S>,
    ) -> Quad<S> {
        // The lower neighbour's significand is always 1, which is odd.
        let mode = match mode {
            Rounding::TiesToEven => Rounding::TiesToAway,
            Rounding::ToOdd => Rounding::TowardZero,
            other => other,
        };
        // The `f32` subnormals from 2^-127 up are rewritten as if exponent field 0 were normal, and
        // smaller ones become zero.
        let normalized = each!(i => {
            let below_normal = (magnitudes[i] - (1 << F32_MANTISSA_BITS)).min(0);
            (magnitudes[i] + below_normal).max(0)
        });
        Prefix::<F32_MANTISSA_BITS, 0>.round(values, normalized, mode, noise)
    }
}
