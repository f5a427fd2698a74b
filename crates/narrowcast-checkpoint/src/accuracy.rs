//! How far one set of values lies from another.

use std::ops::AddAssign;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f64x4};
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// The error of some values against their originals. It does not depend on threads or processor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    signal: f64,
    noise: f64,
    max_error: f64,
    non_finite: u64,
}

impl Accuracy {
    /// Total signal over total squared error, in decibels, over the pairs that are both finite.
    /// It is infinite where there is no error.
    pub fn sqnr_db(&self) -> f64 {
        if self.noise == 0.0 { f64::INFINITY } else { 10.0 * (self.signal / self.noise).log10() }
    }

    /// The largest absolute difference in a pair that is both finite.
    pub fn max_error(&self) -> f64 {
        self.max_error
    }

    /// How many pairs differ where one side, or both, is infinite or NaN.
    pub fn non_finite(&self) -> u64 {
        self.non_finite
    }

    pub(crate) fn of_f32(originals: &[f32], results: &[f32]) -> Self {
        let whole = originals.len() / 8 * 8;
        let mut sum = dispatch!(Level::new(), simd => Self::of_vectors(simd, originals, results));
        let rest = if (sum.signal + sum.noise).is_finite() {
            whole
        } else {
            sum = Self::default();
            0
        };
        let widen = |values: &f32| f64::from(*values);
        sum += Self::of_pairs(
            originals[rest..].iter().map(widen).zip(results[rest..].iter().map(widen)),
        );
        sum
    }

    pub(crate) fn of_pairs(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut sum = Self::default();
        for (original, result) in pairs {
            if original.is_finite() && result.is_finite() {
                let error = (original - result).abs();
                sum += Self {
                    signal: original * original,
                    noise: error * error,
                    max_error: error,
                    non_finite: 0,
                };
            } else if original != result && !(original.is_nan() && result.is_nan()) {
                sum.non_finite += 1;
            }
        }
        sum
    }

    /// Always eight partial sums, so that every instruction set adds in the same order.
    #[inline(always)]
    fn of_vectors<S: Simd>(simd: S, originals: &[f32], results: &[f32]) -> Self {
        let zero = f64x4::splat(simd, 0.0);
        let (mut signal, mut noise, mut max_error) = ([zero; 2], [zero; 2], [zero; 2]);
        for (originals, results) in originals.chunks_exact(8).zip(results.chunks_exact(8)) {
            let originals: [_; 2] = f32x8::from_slice(simd, originals).widen().into();
            let results: [_; 2] = f32x8::from_slice(simd, results).widen().into();
            for half in 0..2 {
                let error = originals[half] - results[half];
                signal[half] += originals[half] * originals[half];
                noise[half] += error * error;
                max_error[half] = max_error[half].max(error.abs());
            }
        }
        Self {
            signal: (signal[0] + signal[1]).iter().sum(),
            noise: (noise[0] + noise[1]).iter().sum(),
            max_error: max_error[0].max(max_error[1]).reduce_max(),
            non_finite: 0,
        }
    }
}

impl AddAssign for Accuracy {
    fn add_assign(&mut self, other: Self) {
        self.signal += other.signal;
        self.noise += other.noise;
        self.max_error = self.max_error.max(other.max_error);
        self.non_finite += other.non_finite;
    }
}

/// JSON has no infinity, so `sqnr_db` is null there when it is not finite.
impl Serialize for Accuracy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Accuracy", 3)?;
        fields.serialize_field("sqnr_db", &self.sqnr_db())?;
        fields.serialize_field("max_error", &self.max_error)?;
        fields.serialize_field("non_finite", &self.non_finite)?;
        fields.end()
    }
}
