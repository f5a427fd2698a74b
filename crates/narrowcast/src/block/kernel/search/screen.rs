//! Quick estimates of the errors, which settle a search when one candidate is clearly the best.
//!
//! An estimate multiplies by a reciprocal, fuses, and sums in any order. It may round a value beside
//! a tie the other way, but the distance to the grid is continuous there. Take a block of n values of
//! at most m, and let u = 2^-24 m. Zero must be on the grid, so that no distance exceeds m and no
//! decoded value 2m. A computed distance then differs from the true one by at most:
//!
//! | From | [Exact error](super::score) | Estimate |
//! |---|---|---|
//! | The wrong neighbour: 2u for each rounding of the quotient | 2u | 4u |
//! | Rounding `element × step`, where that is not fused | 2u | 2u |
//! | Rounding the difference | u | u |
//!
//! So the two distances are within 12u of each other, which the slack rounds up to 16u. Both sums are
//! within (n + 4) × 2^-24 of their true size. By the triangle inequality, the roots of the two errors
//! differ by less than
//!
//! ```text
//! slack = 2^-20 m √n + 2^-23 (n + 4) √estimate
//! ```
//!
//! A candidate whose root is below the runner-up's by twice the runner-up's slack must win: its own
//! slack is no greater, and a worse rival's root grows faster than its slack does.

use fearless_simd::prelude::*;

use super::columns::Columns;
use super::{Candidate, MAX_CANDIDATES};
use crate::block::codes::{CodeKind, CodeTraits, Codes};
use crate::format::Anchors;
use crate::simd::isa;
use crate::simd::lanes::*;
use crate::{Cast, Element, Overflow};

/// The winners, if every block has a clear one.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn clear_winners<S: Simd>(
    simd: S,
    codes: Codes,
    candidates: &[Candidate<S>],
    columns: &mut Columns<'_, S>,
    maxima: S::f32s,
) -> Option<Lanes<S>> {
    let infinity = S::f32s::splat(simd, f32::INFINITY);
    let is_zero = maxima.simd_eq(0.0);
    let [mut lowest, mut highest] = [infinity, maxima];
    for candidate in candidates {
        lowest = lowest.min(candidate.steps);
        highest = highest.max(candidate.steps);
    }
    // Within these bounds no sum overflows, and what underflows is far below the slack.
    let [tiny, huge] = [-30, 30].map(|exponent| f32::from_bits(power_of_two(exponent) as u32));
    let is_in_range =
        lowest.simd_gt(tiny) & highest.simd_lt(huge) & (is_zero | maxima.simd_gt(tiny));
    // `E2M1_BY_QUARTER` ends at a quotient of 8, and this leaves room for rounding. It decides only
    // how to estimate, and has no part in the slack.
    let fits_table = maxima.simd_lt(lowest * 7.99);
    if !(is_in_range & maxima.is_finite()).all_true() {
        return None;
    }
    let uses_table = codes == Codes::E2M1 && fits_table.all_true();
    let estimates = estimate(simd, codes.traits(), uses_table, candidates, columns);

    let mut winners = splat(simd, -1);
    let [mut least, mut runner_up] = [infinity; 2];
    for (candidate, estimates) in candidates.iter().zip(estimates) {
        // At the ends of the scales' range a candidate comes twice, and is no rival of itself.
        let rivals = candidate.codes.simd_eq(winners).select(infinity, estimates.max(least));
        runner_up = runner_up.min(rivals);
        winners = estimates.simd_lt(least).select(candidate.codes, winners);
        least = least.min(estimates);
    }

    let count = S::f32s::splat(simd, columns.block_width() as f32);
    let rival = runner_up.min(f32::MAX).sqrt();
    let slack = maxima * count.sqrt() * (8.0 * f32::EPSILON) + rival * (count + 4.0) * f32::EPSILON;
    (is_zero | (rival - least.sqrt()).simd_gt(slack + slack)).all_true().then_some(winners)
}

/// Entry `q` is the e2m1 nearest to all values between `q / 4` and `(q + 1) / 4`. No tie lies between.
/// Only AVX-512 can look it up.
const E2M1_BY_QUARTER: [f32; 32] = {
    let mut table = [0.0; 32];
    let mut quarter = 0;
    while quarter < table.len() {
        let middle = (quarter as f64 + 0.5) / 4.0;
        let code = Element::F4E2M1FN.encode(middle, Cast::new().overflow(Overflow::Saturate));
        table[quarter] = Element::F4E2M1FN.decode(code) as f32;
        quarter += 1;
    }
    table
};

/// For each candidate, the sums of the squared distances from the values to its grid.
#[cfg_attr(not(unoptimised), inline(always))]
fn estimate<S: Simd>(
    simd: S,
    codes: &CodeTraits,
    uses_table: bool,
    candidates: &[Candidate<S>],
    columns: &mut Columns<'_, S>,
) -> [S::f32s; MAX_CANDIDATES] {
    let &CodeTraits { kind, largest, .. } = codes;
    let zero = S::f32s::splat(simd, 0.0);
    let one = S::f32s::splat(simd, 1.0);
    let mut estimates = [zero; MAX_CANDIDATES];
    /// `$nearest` gives the element that is nearest to `$value` times `$reciprocals`.
    macro_rules! add_batches {
        ($batches:ident, |$value:ident, $reciprocals:ident| $nearest:expr) => {{
            // Each division starts a turn early, so that nothing waits for it.
            let mut next = one / candidates[0].steps;
            for (index, (candidate, estimate)) in candidates.iter().zip(&mut estimates).enumerate()
            {
                let $reciprocals = next;
                next = one / candidates.get(index + 1).unwrap_or(candidate).steps;
                let mut sums = [zero; 4];
                for batch in $batches {
                    for (index, &$value) in batch.iter().enumerate() {
                        let distance = candidate.steps.mul_sub($nearest, $value);
                        sums[index % 4] = distance.mul_add(distance, sums[index % 4]);
                    }
                }
                *estimate += (sums[0] + sums[1]) + (sums[2] + sums[3]);
            }
        }};
    }
    for part in 0..columns.parts() {
        let batches = columns.part(simd, part);
        match kind {
            _ if const { isa::has_look_ups::<S>() } && uses_table => {
                add_batches!(batches, |value, reciprocals| isa::look_up_product(
                    simd,
                    &E2M1_BY_QUARTER,
                    value,
                    reciprocals * 4.0
                ))
            }
            CodeKind::Float(format) => add_batches!(batches, |value, reciprocals| format
                .anchors
                .nearest_value::<S>((value * reciprocals).min(largest))),
            CodeKind::Integer(_) => add_batches!(batches, |value, reciprocals| {
                const ANCHOR: f32 = Anchors::SIGNED_INTEGER;
                value.mul_add(reciprocals, ANCHOR).max(ANCHOR - largest - 1.0).min(ANCHOR + largest)
                    - ANCHOR
            }),
        }
    }
    estimates
}
