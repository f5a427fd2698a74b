//! A tile as the searches see it: transposed, divided by its groups' sizes, and weighted. Row `i`
//! has value `i` of each of the sixteen groups.

use fearless_simd::prelude::*;

use crate::codec::Codec;
use crate::simd::lanes::Lanes;
use crate::simd::transpose::{Rows, transpose};
use crate::simd::vectorize;

/// The least importance, as a share of the group's greatest. It makes every sum of weights positive.
const LEAST_IMPORTANCE: f32 = 1.0 / (1 << 24) as f32;

pub(crate) struct Tile<S: Simd> {
    pub(super) codec: &'static Codec,
    values: Rows,
    weights: Rows,
    /// Of the values as they were.
    pub(super) extent: Extent<S>,
    /// What the values were divided by, so that they lie within ±1 and no sum can overflow.
    pub(super) size: Lanes<S>,
    /// Finite, even where the size is zero.
    pub(super) inverse_size: Lanes<S>,
    /// Σ weight × value².
    pub(super) energy: Lanes<S>,
    /// Σ weight.
    pub(super) total_weight: Lanes<S>,
}

pub(super) struct Extent<S: Simd> {
    pub least: Lanes<S>,
    pub greatest: Lanes<S>,
    /// The largest magnitude.
    pub largest: Lanes<S>,
    /// The same, with its value's sign.
    pub extreme: Lanes<S>,
    /// The sum of the magnitudes. It may overflow, which only turns emphasis off.
    pub total: Lanes<S>,
}

/// A value is NaN or infinite.
pub(crate) struct NonFinite;

impl<S: Simd> Tile<S> {
    pub(crate) fn new(simd: S, codec: &'static Codec) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            codec,
            values: Rows::ZERO,
            weights: Rows::ZERO,
            extent: Extent {
                least: zero,
                greatest: zero,
                largest: zero,
                extreme: zero,
                total: zero,
            },
            size: zero,
            inverse_size: zero,
            energy: zero,
            total_weight: zero,
        }
    }

    /// The rows of values and of their weights.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn rows(&self) -> impl Iterator<Item = (&[f32; 16], &[f32; 16])> {
        self.values.0[..self.codec.group_length].iter().zip(&self.weights.0)
    }

    /// Transposes the values, and finds their [`Extent`].
    #[inline(never)]
    pub(super) fn measure(&mut self, simd: S, values: &[f32]) -> Result<(), NonFinite> {
        transpose(simd, values, &mut self.values);
        vectorize!(simd, {
            let mut least = Lanes::splat(simd, f32::INFINITY);
            let mut greatest = -least;
            let mut total = Lanes::splat(simd, 0.0);
            for row in &self.values.0[..self.codec.group_length] {
                let values = Lanes::load_array_ref(simd, row);
                least = least.min(values);
                greatest = greatest.max(values);
                total += values.abs();
            }
            let largest = greatest.abs().max(least.abs());
            let extreme = greatest.simd_gt(-least).select(largest, -largest);
            self.extent = Extent { least, greatest, largest, extreme, total };
            if total.is_finite().all_true() || values.iter().all(|value| value.is_finite()) {
                Ok(())
            } else {
                Err(NonFinite)
            }
        })
    }

    /// Divides the values by `size`, and gives each its weight.
    #[inline(never)]
    pub(super) fn weigh(&mut self, simd: S, size: Lanes<S>, importance: Option<&[f32]>) {
        if let Some(importance) = importance {
            transpose(simd, importance, &mut self.weights);
        }
        vectorize!(simd, {
            let length = self.codec.group_length;
            self.size = size;
            self.inverse_size = size.abs().max(f32::MIN_POSITIVE).copysign(size).recip();
            if importance.is_some() {
                let mut greatest = Lanes::splat(simd, f32::MIN_POSITIVE);
                for row in &self.weights.0[..length] {
                    greatest = greatest.max(Lanes::load_array_ref(simd, row));
                }
                let inverse = greatest.recip();
                // A little emphasis remains, for the activations that calibration did not see.
                self.divide_and_weigh(
                    #[inline(always)]
                    |square, importance| {
                        (importance * inverse).max(LEAST_IMPORTANCE) * (square + 1.0)
                    },
                );
            } else {
                let total = (self.extent.total * self.inverse_size.abs()).max(1.0);
                let emphasis = Lanes::splat(simd, self.codec.emphasis * (length * length) as f32)
                    / (total * total);
                self.divide_and_weigh(
                    #[inline(always)]
                    |square, _| square * emphasis + 1.0,
                );
            }
        });
    }

    /// `weight` takes the square of a divided value, and what its row of weights holds so far.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn divide_and_weigh(&mut self, weight: impl Fn(Lanes<S>, Lanes<S>) -> Lanes<S>) {
        let simd = self.size.simd;
        let inverse_size = self.inverse_size;
        let mut energy = Lanes::splat(simd, 0.0);
        let mut total_weight = Lanes::splat(simd, 0.0);
        for (values, weights) in
            self.values.0[..self.codec.group_length].iter_mut().zip(&mut self.weights.0)
        {
            let value = Lanes::load_array_ref(simd, values) * inverse_size;
            let square = value * value;
            let weight = weight(square, Lanes::load_array_ref(simd, weights));
            value.store_array(values);
            weight.store_array(weights);
            energy += weight * square;
            total_weight += weight;
        }
        self.energy = energy;
        self.total_weight = total_weight;
    }

    /// A scale or a unit as the divided values see it. Beyond these bounds it is as good as zero or as
    /// infinite, and within them no error overflows.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn relative(&self, scale: Lanes<S>) -> Lanes<S> {
        const BOUND: f32 = (1 << 24) as f32;
        let scale = scale * self.inverse_size;
        scale.abs().max(1.0 / BOUND).min(BOUND).copysign(scale)
    }
}
