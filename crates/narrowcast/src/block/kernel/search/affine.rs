//! The search for a scale and an offset.
//!
//! ```text
//! for each trim:
//!     pair = the rule `max` on the block's range, less the trim
//!     three times: score the pair, then move it to the least-squares fit of the codes it gave
//! ```
//!
//! Every sum runs in the order of the values, with no fused multiply-add.

use core::ops::Range;

use fearless_simd::prelude::*;

use super::columns::{self, Bundle, Columns};
use super::weights::Weights;
use crate::block::codec::{Chooser, Pairs, Ranges};
use crate::block::kernel::measure::Measure;
use crate::format::Anchors;
use crate::simd::wide::Wide;

/// What is cut from the bottom and from the top of the range, in steps of the whole one.
const TRIMS: [[f32; 2]; 5] = [[0.0, 0.0], [0.25, 0.25], [0.5, 0.5], [0.5, 0.0], [0.0, 0.5]];
const PAIRS_FOR_EACH_TRIM: usize = 3;

/// The first pairs with the least error, for the bundle at these `columns` of a panel of one row.
#[inline(always)]
pub(in crate::block::kernel) fn best_pairs<S: Simd, W: Wide>(
    simd: S,
    job: &Measure<'_>,
    columns: Range<usize>,
    ranges: Ranges<S>,
) -> Pairs<S> {
    let values = &job.values[columns.start * W::BYTES..columns.end * W::BYTES];
    let bundle = Bundle { values, block_width: job.panel.block_width, signed: true };
    let indices = job.panel.start + columns.start..job.panel.start + columns.end;
    search(simd, job, bundle, columns::transpose::<S, W>, indices, ranges)
}

#[inline(never)]
fn search<S: Simd>(
    simd: S,
    job: &Measure<'_>,
    bundle: Bundle<'_>,
    transpose: columns::Transpose<S>,
    indices: Range<usize>,
    ranges: Ranges<S>,
) -> Pairs<S> {
    simd.vectorize(
        #[inline(always)]
        || {
            let chooser = job.chooser;
            let mut columns = Columns::new(bundle, transpose);
            let mut weights = Weights::new(job.importance, indices, bundle.block_width);
            let step =
                (ranges.highest - ranges.lowest) / chooser.codec.scheme.codes.traits().largest;
            let mut winners = Pairs::spanning(simd, chooser, ranges);
            let mut least = None;
            for [bottom, top] in TRIMS {
                let lowest = ranges.lowest + step * bottom;
                let highest = ranges.highest - step * top;
                let mut pairs = match least {
                    None => winners,
                    Some(_) => Pairs::spanning(simd, chooser, Ranges { lowest, highest }),
                };
                for _ in 0..PAIRS_FOR_EACH_TRIM {
                    let sums = Sums::of(simd, chooser, pairs, &mut columns, &mut weights);
                    let least = least.get_or_insert(sums.squared_error);
                    let is_better = sums.squared_error.simd_lt(*least);
                    *least = is_better.select(sums.squared_error, *least);
                    winners = select(is_better, pairs, winners);
                    pairs = sums.refit(simd, chooser, pairs);
                }
            }
            winners
        },
    )
}

#[cfg_attr(not(unoptimised), inline(always))]
fn select<S: Simd>(mask: S::mask32s, a: Pairs<S>, b: Pairs<S>) -> Pairs<S> {
    Pairs { scales: mask.select(a.scales, b.scales), offsets: mask.select(a.offsets, b.offsets) }
}

/// Weighted sums over each block. An error is a decoded value less its original.
struct Sums<S: Simd> {
    weight: S::f32s,
    code: S::f32s,
    squared_code: S::f32s,
    error: S::f32s,
    code_times_error: S::f32s,
    squared_error: S::f32s,
}

impl<S: Simd> Sums<S> {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn of(
        simd: S,
        chooser: &Chooser,
        pairs: Pairs<S>,
        columns: &mut Columns<'_, S>,
        weights: &mut Weights<'_, S>,
    ) -> Self {
        const ANCHOR: f32 = Anchors::SIGNED_INTEGER;
        let scheme = chooser.codec.scheme;
        let largest = scheme.codes.traits().largest;
        let [steps, offsets] = pairs.values(simd, scheme.scaling.float());
        let zero = S::f32s::splat(simd, 0.0);
        let mut sums = Self {
            weight: zero,
            code: zero,
            squared_code: zero,
            error: zero,
            code_times_error: zero,
            squared_error: zero,
        };
        for part in 0..columns.parts() {
            let values = columns.part(simd, part).as_flattened();
            for (&value, &weight) in values.iter().zip(weights.part(simd, part).as_flattened()) {
                // Padding lies at the offset, where no sum can overflow on its account.
                let value = weight.simd_eq(0.0).select(offsets, value);
                let code = ((value - offsets) / steps).max(0.0).min(largest) + ANCHOR - ANCHOR;
                let error = code * steps + offsets - value;
                let weighted_code = weight * code;
                sums.weight += weight;
                sums.code += weighted_code;
                sums.squared_code += weighted_code * code;
                sums.error += weight * error;
                sums.code_times_error += weighted_code * error;
                sums.squared_error += weight * (error * error);
            }
        }
        sums
    }

    /// Takes away the line that best explains the errors by the codes, if there is one. Fitting the
    /// values themselves would lose a small scale beside a large offset.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn refit(&self, simd: S, chooser: &Chooser, pairs: Pairs<S>) -> Pairs<S> {
        let float = chooser.codec.scheme.scaling.float();
        let slope = (self.weight * self.code_times_error - self.code * self.error)
            / (self.weight * self.squared_code - self.code * self.code);
        let intercept = (self.error - slope * self.code) / self.weight;
        let [steps, offsets] = pairs.values(simd, float);
        let [steps, offsets] = [steps - slope, offsets - intercept];
        let fitted = Pairs {
            scales: float.encode::<S>(chooser, steps),
            offsets: float.nearest::<S>(offsets),
        };
        select(steps.is_finite() & offsets.is_finite(), fitted, pairs)
    }
}
