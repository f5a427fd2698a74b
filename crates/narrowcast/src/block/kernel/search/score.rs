//! The exact errors, which define the search.
//!
//! ```text
//! for each candidate, for each value i:
//!     element = round(value / step)
//!     sums[i mod 8] += (element × step - value)², times any weight
//! error = the eight sums, added as a balanced tree
//! ```
//!
//! No multiplication is fused with an addition.

use core::ops::Range;

use fearless_simd::prelude::*;

use super::Candidate;
use super::columns::{BATCH, Columns};
use super::weights::Weights;
use crate::Scheme;
use crate::block::codes::CodeKind;
use crate::block::importance::Importance;
use crate::format::Anchors;
use crate::simd::lanes::*;

/// The first codes with the least error. A block that is not finite has a NaN error, which nothing
/// betters. `indices` are those of the bundle's values.
#[inline(never)]
pub(super) fn winners<S: Simd>(
    simd: S,
    scheme: Scheme,
    candidates: &[Candidate<S>],
    columns: &mut Columns<'_, S>,
    importance: Option<Importance<'_>>,
    indices: Range<usize>,
) -> Lanes<S> {
    simd.vectorize(
        #[inline(always)]
        || {
            let mut weights = Weights::new(importance, indices, columns.block_width());
            let mut winners = candidates[0].codes;
            let mut least = S::f32s::splat(simd, 0.0);
            for (index, candidate) in candidates.iter().enumerate() {
                let weights = importance.is_some().then_some(&mut weights);
                let errors = errors(simd, scheme, columns, weights, candidate.steps);
                let better = errors.simd_lt(least);
                winners = better.select(candidate.codes, winners);
                least = if index == 0 { errors } else { better.select(errors, least) };
            }
            winners
        },
    )
}

#[cfg_attr(not(unoptimised), inline(always))]
fn errors<S: Simd>(
    simd: S,
    scheme: Scheme,
    columns: &mut Columns<'_, S>,
    mut weights: Option<&mut Weights<'_, S>>,
    steps: S::f32s,
) -> S::f32s {
    let codes = scheme.codes.traits();
    let reciprocals = S::f32s::splat(simd, 1.0) / steps;
    let multiplies =
        scheme.scaling.is_power_of_two() && reciprocals.simd_lt(f32::INFINITY).all_true();
    let mut sums = [S::f32s::splat(simd, 0.0); 8];
    for part in 0..columns.parts() {
        let weights = weights.as_mut().map(|weights| weights.part(simd, part).as_flattened());
        let eights = columns.part(simd, part).as_flattened().as_chunks::<{ BATCH / 2 }>().0;
        for (eight, values) in eights.iter().enumerate() {
            let mut elements = *values;
            if multiplies {
                elements.iter_mut().for_each(
                    #[inline(always)]
                    |value| *value *= reciprocals,
                );
            } else {
                elements.iter_mut().for_each(
                    #[inline(always)]
                    |value| *value /= steps,
                );
            }
            match codes.kind {
                CodeKind::Float(format) => {
                    for quotient in &mut elements {
                        *quotient = format.anchors.nearest_value::<S>(quotient.min(codes.largest));
                    }
                }
                CodeKind::Integer(_) => {
                    for quotient in &mut elements {
                        let clamped = quotient.max(-codes.largest - 1.0).min(codes.largest);
                        *quotient = clamped + Anchors::SIGNED_INTEGER - Anchors::SIGNED_INTEGER;
                    }
                }
            }
            for index in 0..sums.len() {
                let error = elements[index] * steps - values[index];
                sums[index] += match weights {
                    Some(weights) => weights[eight * sums.len() + index] * (error * error),
                    None => error * error,
                };
            }
        }
    }
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}
