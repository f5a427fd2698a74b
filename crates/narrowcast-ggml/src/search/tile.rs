//! A tile as the searches see it: transposed, divided by its groups' sizes, and weighted.

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use crate::codec::Codec;
use crate::kernel::lanes::{Lanes, Rows, transpose};
use crate::kernel::vectorize;

/// The most fits that a search keeps.
pub(super) const MOST_FITS: usize = 64;

/// How much more the error of a group's largest value counts than that of a zero.
const EMPHASIS: f32 = 1.0;

/// The least importance, as a share of the group's greatest. It makes every sum of weights positive.
const LEAST_IMPORTANCE: f32 = 1.0 / (1 << 24) as f32;

pub(crate) struct Tile<S: Simd> {
    pub(super) codec: &'static Codec,
    values: Rows,
    weights: Rows,
    /// What the values were divided by, so that they lie within ±1 and no sum can overflow.
    pub(super) size: Lanes<S>,
    /// Finite, even where the size is zero.
    pub(super) inverse_size: Lanes<S>,
    /// Σ weight × value².
    pub(super) energy: Lanes<S>,
    /// Σ weight × value.
    pub(super) moment: Lanes<S>,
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
}

impl<S: Simd> Tile<S> {
    pub(crate) fn new(simd: S, codec: &'static Codec) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            codec,
            values: Rows::ZERO,
            weights: Rows::ZERO,
            size: zero,
            inverse_size: zero,
            energy: zero,
            moment: zero,
            total_weight: zero,
        }
    }

    /// The rows of values and of their weights.
    #[inline(always)]
    pub(super) fn rows(&self) -> impl Iterator<Item = (&[f32; 16], &[f32; 16])> {
        self.values.0[..self.codec.group_length].iter().zip(&self.weights.0)
    }

    /// Takes in the values. `None` if one is not finite.
    #[inline(never)]
    pub(super) fn measure(&mut self, simd: S, values: &[f32]) -> Option<Extent<S>> {
        transpose(simd, values, &mut self.values);
        vectorize!(simd, {
            let mut least = Lanes::splat(simd, f32::INFINITY);
            let mut greatest = -least;
            // As integers, magnitudes order NaN above infinity.
            let mut largest = i32x16::splat(simd, 0);
            for row in &self.values.0[..self.codec.group_length] {
                let values = Lanes::load_array_ref(simd, row);
                least = least.min(values);
                greatest = greatest.max(values);
                largest = largest.max(values.abs().bitcast::<i32x16<S>>());
            }
            let largest: Lanes<S> = largest.bitcast();
            let extreme = greatest.simd_gt(-least).select(largest, -largest);
            largest.is_finite().all_true().then_some(Extent { least, greatest, largest, extreme })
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
            let mut most_important = Lanes::splat(simd, f32::MIN_POSITIVE);
            if importance.is_some() {
                for row in &self.weights.0[..length] {
                    most_important = most_important.max(Lanes::load_array_ref(simd, row));
                }
            }
            let inverse_importance = most_important.recip();
            let inverse_size = size.abs().max(f32::MIN_POSITIVE).copysign(size).recip();

            let [mut energy, mut moment, mut total_weight] = [Lanes::splat(simd, 0.0); 3];
            for (values, weights) in self.values.0[..length].iter_mut().zip(&mut self.weights.0) {
                let value = Lanes::load_array_ref(simd, values) * inverse_size;
                let square = value * value;
                let mut weight = square * EMPHASIS + 1.0;
                if importance.is_some() {
                    let share = Lanes::load_array_ref(simd, weights) * inverse_importance;
                    weight *= share.max(LEAST_IMPORTANCE);
                }
                value.store_array(values);
                weight.store_array(weights);
                energy += weight * square;
                moment += weight * value;
                total_weight += weight;
            }
            self.size = size;
            self.inverse_size = inverse_size;
            self.energy = energy;
            self.moment = moment;
            self.total_weight = total_weight;
        });
    }

    /// A scale or a unit as the divided values see it. Beyond these bounds it is as good as zero or as
    /// infinite, and within them no error overflows.
    #[inline(always)]
    pub(super) fn relative(&self, scale: Lanes<S>) -> Lanes<S> {
        const BOUND: f32 = (1 << 24) as f32;
        let scale = scale * self.inverse_size;
        scale.abs().max(1.0 / BOUND).min(BOUND).copysign(scale)
    }
}
