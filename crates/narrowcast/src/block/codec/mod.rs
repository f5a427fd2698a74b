//! The kinds of scale. Each has a file that chooses scales and decodes them, one block to a lane.
//!
//! A block's *step* is what its elements are multiplied by: its scale as stored, under the tensor
//! scale or the elements' unit if there is one.

mod affine;
mod float;
mod power_of_two;
mod two_level;

use fearless_simd::prelude::*;

pub(super) use affine::{Pairs, Ranges};
pub(super) use float::FloatScale;

use super::codes::CodeTraits;
use super::{ScaleRule, Scheme, TensorScale};
use crate::Element;
use crate::simd::isa;
use crate::simd::lanes::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scaling {
    /// An e8m0, as in MX.
    PowerOfTwo,
    /// An e4m3fn under one `f32` for the tensor, as in NVFP4.
    TwoLevel,
    Float(FloatScale),
}

impl Scaling {
    pub(super) const ALL: [Self; 5] = [
        Self::PowerOfTwo,
        Self::TwoLevel,
        Self::Float(FloatScale::F32),
        Self::Float(FloatScale::BF16),
        Self::Float(FloatScale::F16),
    ];

    /// The type that a block's scale is stored in.
    #[inline]
    pub(super) const fn element(self) -> Element {
        match self {
            Self::PowerOfTwo => Element::F8E8M0FNU,
            Self::TwoLevel => Element::F8E4M3FN,
            Self::Float(FloatScale::F32) => Element::F32,
            Self::Float(FloatScale::BF16) => Element::BF16,
            Self::Float(FloatScale::F16) => Element::F16,
        }
    }

    #[inline]
    pub(super) const fn bytes(self) -> usize {
        match self {
            Self::PowerOfTwo | Self::TwoLevel => 1,
            Self::Float(FloatScale::BF16 | FloatScale::F16) => 2,
            Self::Float(FloatScale::F32) => 4,
        }
    }

    /// For a scheme with offsets, whose scales are always floats.
    #[inline]
    pub(super) const fn float(self) -> FloatScale {
        let Self::Float(float) = self else { panic!("only float scales have offsets") };
        float
    }

    /// Whether a scale can say that its block has a NaN or an infinity.
    #[inline]
    pub(super) const fn marks_non_finite_blocks(self) -> bool {
        matches!(self, Self::PowerOfTwo)
    }

    /// Whether every step is a power of two, so that its reciprocal is exact.
    #[inline]
    pub(super) const fn is_power_of_two(self) -> bool {
        matches!(self, Self::PowerOfTwo)
    }

    /// How many scales a search tries after that of the default rule.
    #[inline]
    pub(super) const fn candidates(self, codes: &CodeTraits) -> usize {
        match self {
            Self::PowerOfTwo => power_of_two::NEIGHBOURS.len(),
            Self::TwoLevel => two_level::NEIGHBOURS.len(),
            Self::Float(_) => codes.search_divisors.len(),
        }
    }

    /// The reciprocals of usual steps.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn reciprocals<S: Simd>(self, simd: S, steps: S::f32s) -> S::f32s {
        if self.is_power_of_two() {
            floats::<S>(splat(simd, 2 * power_of_two(0)) - steps.bitcast::<Lanes<S>>())
        } else {
            S::f32s::splat(simd, 1.0) / steps
        }
    }

    /// The codes that `scales` starts with, one to a lane, and padding if they run out.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn load<S: Simd>(self, simd: S, scales: &[u8]) -> Lanes<S> {
        let bytes = isa::load_partial(simd, scales);
        let codes = match self.bytes() {
            1 => bytes.widen().0.widen().0.cast_signed(),
            2 => bytes.bitcast::<S::u16s>().widen().0.cast_signed(),
            _ => bytes.bitcast(),
        };
        if self != Self::PowerOfTwo {
            return codes;
        }
        // Padding of zeros would stand for 2^-127 here, a subnormal that is slow to multiply by.
        let lanes = Lanes::<S>::from_fn(
            simd,
            #[inline(always)]
            |lane| lane as i32,
        );
        lanes
            .simd_lt(scales.len().min(MAX_LANES) as i32)
            .select(codes, splat(simd, power_of_two::ONE))
    }

    /// Stores as many of `codes` as `scales` has room for.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn store<S: Simd>(self, simd: S, codes: Lanes<S>, scales: &mut [u8]) {
        #[cfg_attr(not(unoptimised), inline(always))]
        fn store<S: Simd, const BYTES: usize>(simd: S, vector: S::u8s, scales: &mut [u8]) {
            match scales.get_mut(..BYTES * S::f32s::LEN) {
                Some(scales) => scales.copy_from_slice(&vector.as_slice()[..BYTES * S::f32s::LEN]),
                None => isa::store_partial(simd, vector, scales),
            }
        }
        let halves = codes.narrow(codes);
        match self.bytes() {
            1 => store::<S, 1>(simd, halves.narrow(halves).to_bytes(), scales),
            2 => store::<S, 2>(simd, halves.to_bytes(), scales),
            _ => store::<S, 4>(simd, codes.to_bytes(), scales),
        }
    }
}

/// Decodes the scales of one tensor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Codec {
    pub scheme: Scheme,
    /// Read only if the scheme has one.
    pub tensor_scale: TensorScale,
}

impl Codec {
    #[inline]
    pub(super) const fn new(scheme: Scheme, tensor_scale: Option<TensorScale>) -> Self {
        let tensor_scale = match tensor_scale {
            Some(tensor_scale) => tensor_scale,
            None => TensorScale::Multiplier(1.0),
        };
        Self { scheme, tensor_scale }
    }

    /// The step of any code.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn steps<S: Simd>(&self, simd: S, codes: Lanes<S>) -> S::f32s {
        match self.scheme.scaling {
            Scaling::PowerOfTwo => power_of_two::steps(simd, self.scheme.codes.traits(), codes),
            Scaling::TwoLevel => two_level::steps(simd, self.tensor_scale, codes),
            Scaling::Float(scale) => scale.steps(simd, codes),
        }
    }
}

/// Chooses the scales of one tensor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chooser {
    pub codec: Codec,
    pub rule: ScaleRule,
    /// A positive value of the scales' type, and its code.
    pub smallest_scale: f32,
    pub smallest_code: i32,
}

impl Chooser {
    /// The codes for blocks with these largest magnitudes. For a search, those that it starts from.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn choose<S: Simd>(&self, simd: S, maxima: S::f32s) -> Lanes<S> {
        let codes = self.codec.scheme.codes.traits();
        match self.codec.scheme.scaling {
            Scaling::PowerOfTwo => power_of_two::choose(simd, self, maxima),
            Scaling::TwoLevel => two_level::encode::<S>(self, maxima / codes.max_divisor),
            Scaling::Float(scale) => scale.encode::<S>(self, maxima / codes.max_divisor),
        }
    }

    /// The `index`th codes that a search tries after `default`.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn candidate<S: Simd>(
        &self,
        index: usize,
        maxima: S::f32s,
        default: Lanes<S>,
    ) -> Lanes<S> {
        let (offset, largest_code) = match self.codec.scheme.scaling {
            Scaling::PowerOfTwo => (power_of_two::NEIGHBOURS[index], power_of_two::LARGEST_CODE),
            Scaling::TwoLevel => (two_level::NEIGHBOURS[index], two_level::LARGEST_CODE),
            Scaling::Float(scale) => {
                let divisor = self.codec.scheme.codes.traits().search_divisors[index];
                return scale.encode::<S>(self, maxima / divisor);
            }
        };
        (default + offset).max(self.smallest_code).min(largest_code)
    }
}
