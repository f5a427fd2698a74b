//! How far one set of values lies from another.

use std::ops::AddAssign;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f64x4};
use narrowcast::{BlockSource, Cast};
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// The error of some values against their originals. It does not depend on threads or processor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    /// The roots of the sums of squares, which stay in range where the squares would not.
    signal: f64,
    noise: f64,
    max_error: f64,
    non_finite: u64,
}

impl Accuracy {
    /// Total signal over total squared error, in decibels, over the pairs that are both finite.
    /// It is infinite where there is no error.
    pub fn sqnr_db(&self) -> f64 {
        if self.noise == 0.0 {
            f64::INFINITY
        } else {
            20.0 * (self.signal.log10() - self.noise.log10())
        }
    }

    /// The largest absolute difference in a pair that is both finite.
    pub fn max_error(&self) -> f64 {
        self.max_error
    }

    /// How many pairs differ where one side, or both, is infinite or NaN.
    pub fn non_finite(&self) -> u64 {
        self.non_finite
    }

    /// Whether no pair differs.
    pub fn is_exact(&self) -> bool {
        self.noise == 0.0 && self.non_finite == 0
    }

    /// Values measured at a time. They fit the L1 cache, and their sums keep six digits in `f32`.
    pub(crate) const TILE: usize = 2048;

    pub(crate) fn of_f32(originals: &[f32], results: &[f32]) -> Self {
        let tiles = originals.chunks(Self::TILE).zip(results.chunks(Self::TILE));
        let mut sum = Self::default();
        tiles.for_each(|(originals, results)| sum += Self::of_tile(originals, results));
        sum
    }

    /// Like [`of_f32`](Self::of_f32). It widens the originals a tile at a time.
    pub(crate) fn of_narrower<T: BlockSource>(originals: &[T], results: &[f32]) -> Self {
        let mut sum = Self::default();
        let mut tile = [0.0; Self::TILE];
        for (originals, results) in originals.chunks(Self::TILE).zip(results.chunks(Self::TILE)) {
            let widened = &mut tile[..originals.len()];
            narrowcast::convert(originals, widened, Cast::new());
            sum += Self::of_tile(widened, results);
        }
        sum
    }

    fn of_tile(originals: &[f32], results: &[f32]) -> Self {
        let sum = dispatch!(Level::new(), simd => match Self::in_f32(simd, originals, results) {
            Some(sum) => sum,
            None => Self::in_f64(simd, originals, results),
        });
        let (mut sum, rest) = if (sum.signal + sum.noise).is_finite() {
            (sum, originals.len() / 8 * 8)
        } else {
            (Self::default(), 0)
        };
        if rest < originals.len() {
            let pairs = originals[rest..].iter().zip(&results[rest..]);
            sum += Self::of_terms(pairs.map(|(&a, &b)| term(a.into(), b.into())));
        }
        sum
    }

    pub(crate) fn of_f64(originals: &[f64], results: &[f64]) -> Self {
        Self::of_terms(originals.iter().zip(results).map(|(&a, &b)| term(a, b)))
    }

    /// Each term is an original and the size of its error, which is not finite for a pair that is
    /// left out.
    pub(crate) fn of_terms(terms: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let finite = terms.clone().filter(|(_, error)| error.is_finite());
        let (largest, max_error) = finite
            .clone()
            .fold((0.0_f64, 0.0_f64), |(a, b), (x, error)| (a.max(x.abs()), b.max(error)));
        Self {
            signal: norm(largest, finite.clone().map(|(original, _)| original)),
            noise: norm(max_error, finite.map(|(_, error)| error)),
            max_error,
            non_finite: terms.filter(|(_, error)| !error.is_finite()).count() as u64,
        }
    }

    /// `None` where the squares may have left the range of `f32`. There are always eight partial
    /// sums, so that every instruction set adds in the same order.
    #[inline(always)]
    fn in_f32<S: Simd>(simd: S, originals: &[f32], results: &[f32]) -> Option<Self> {
        let [mut signal, mut noise, mut max_error] = [f32x8::splat(simd, 0.0); 3];
        for (originals, results) in originals.chunks_exact(8).zip(results.chunks_exact(8)) {
            let originals = f32x8::from_slice(simd, originals);
            let error = originals - f32x8::from_slice(simd, results);
            signal += originals * originals;
            noise += error * error;
            max_error = max_error.max(error.abs());
        }
        let [signal, noise] =
            [signal, noise].map(|sums| sums.iter().copied().map(f64::from).sum::<f64>());
        let (max_error, safe) = (f64::from(max_error.reduce_max()), 1e-30..f64::INFINITY);
        (safe.contains(&signal) && (safe.contains(&noise) || noise == 0.0 && max_error == 0.0))
            .then(|| Self { signal: signal.sqrt(), noise: noise.sqrt(), max_error, non_finite: 0 })
    }

    #[inline(always)]
    fn in_f64<S: Simd>(simd: S, originals: &[f32], results: &[f32]) -> Self {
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
            signal: (signal[0] + signal[1]).iter().sum::<f64>().sqrt(),
            noise: (noise[0] + noise[1]).iter().sum::<f64>().sqrt(),
            max_error: max_error[0].max(max_error[1]).reduce_max(),
            non_finite: 0,
        }
    }
}

/// Equal infinities and two NaNs count as nothing.
fn term(original: f64, result: f64) -> (f64, f64) {
    let both_special =
        !original.is_finite() && (original == result || original.is_nan() && result.is_nan());
    if both_special { (0.0, 0.0) } else { (original, (original - result).abs()) }
}

/// The root of the sum of the squares of `values`, the largest of which in size is `largest`.
fn norm(largest: f64, values: impl Iterator<Item = f64>) -> f64 {
    if largest == 0.0 {
        0.0
    } else {
        (largest * values.map(|value| (value / largest) * (value / largest)).sum::<f64>().sqrt())
            .min(f64::MAX)
    }
}

impl AddAssign for Accuracy {
    fn add_assign(&mut self, other: Self) {
        let combine = |a: f64, b: f64| norm(a.max(b), [a, b].into_iter());
        self.signal = combine(self.signal, other.signal);
        self.noise = combine(self.noise, other.noise);
        self.max_error = self.max_error.max(other.max_error);
        self.non_finite += other.non_finite;
    }
}

/// JSON has no infinity, so `sqnr_db` can be the string `inf` or `-inf`.
impl Serialize for Accuracy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Accuracy", 3)?;
        match self.sqnr_db() {
            sqnr if sqnr.is_finite() => fields.serialize_field("sqnr_db", &sqnr)?,
            infinite => fields.serialize_field("sqnr_db", &infinite.to_string())?,
        }
        fields.serialize_field("max_error", &self.max_error)?;
        fields.serialize_field("non_finite", &self.non_finite)?;
        fields.end()
    }
}
