//! The rule `search`: of a few candidates, the first scale with the least squared error.
//!
//! Each lane has one block, so an error is summed without leaving its lane.
//!
//! ```text
//! for each bundle:
//!     transpose the values into columns                               columns.rs
//!     candidates = the default rule's scale, and then others near it  Chooser::candidate
//!     estimate each candidate's error                                 screen.rs
//!     unless each block has a clear winner: score them all exactly    score.rs
//! ```
//!
//! Nothing is estimated with importance, under power-of-two scales, or where some step or non-zero
//! maximum of the bundle is outside 2^±30. [`affine`] searches for a scale with an offset.

mod affine;
mod columns;
mod score;
mod screen;
mod weights;

use arrayvec::ArrayVec;
use fearless_simd::prelude::*;

use super::measure::{Measure, ScaleWriter, Verdict};
use super::steps::{Steps, usable_steps};
use crate::block::codec::Chooser;
use crate::block::codes::CodeKind;
use crate::simd::dispatch_any;
use crate::simd::lanes::Lanes;
use crate::simd::wide::Wide;
pub(super) use affine::best_pairs;
use columns::{Bundle, Columns, Transpose};

/// The most scales that a search tries for a block.
const MAX_CANDIDATES: usize = 10;

/// Measures a panel that is one row high.
#[inline(never)]
pub(super) fn search<W: Wide>(job: &Measure<'_>, steps: &mut Steps, scales: &mut [u8]) -> Verdict {
    dispatch_any!(job.level, simd => search_with(simd, columns::transpose::<_, W>, W::BYTES, job, steps, scales))
}

/// Only the transposition is compiled for each type of values.
#[inline(never)]
fn search_with<S: Simd>(
    simd: S,
    transpose: Transpose<S>,
    value_bytes: usize,
    job: &Measure<'_>,
    steps: &mut Steps,
    scales: &mut [u8],
) -> Verdict {
    simd.vectorize(
        #[inline(always)]
        || {
            let chooser = job.chooser;
            let scheme = chooser.codec.scheme;
            let block_width = job.panel.block_width;
            // The error of a float is the same for either sign.
            let signed = matches!(scheme.codes.traits().kind, CodeKind::Integer(_));
            let mut columns = Columns::new(Bundle { values: &[], block_width, signed }, transpose);
            let mut writer = ScaleWriter::new(simd, chooser, steps, scales);
            let mut candidates = Candidates::new();
            let mut start = job.panel.start;
            for bundle in job.values[..job.panel.width * value_bytes]
                .chunks(S::f32s::LEN * block_width * value_bytes)
            {
                columns.start_bundle(bundle);
                let maxima = columns.maxima(simd);
                list_candidates(simd, chooser, maxima, &mut candidates);
                // Under powers of two, candidates often tie, and are few.
                let screens = !scheme.scaling.is_power_of_two() && job.importance.is_none();
                let indices = start..start + bundle.len() / value_bytes;
                start = indices.end;
                let winners = if screens
                    && let Some(winners) =
                        screen::clear_winners(simd, scheme.codes, &candidates, &mut columns, maxima)
                {
                    winners
                } else {
                    score::winners(simd, scheme, &candidates, &mut columns, job.importance, indices)
                };
                writer.write(simd, maxima, winners);
            }
            writer.finish()
        },
    )
}

/// One scale for each block.
#[derive(Clone, Copy)]
struct Candidate<S: Simd> {
    codes: Lanes<S>,
    steps: S::f32s,
}

type Candidates<S> = ArrayVec<Candidate<S>, MAX_CANDIDATES>;

/// The default rule's scales come first.
#[cfg_attr(not(unoptimised), inline(always))]
fn list_candidates<S: Simd>(
    simd: S,
    chooser: &Chooser,
    maxima: S::f32s,
    candidates: &mut Candidates<S>,
) {
    let scheme = chooser.codec.scheme;
    let default = chooser.choose(simd, maxima);
    candidates.clear();
    for index in 0..1 + scheme.scaling.candidates(scheme.codes.traits()) {
        let codes =
            if index == 0 { default } else { chooser.candidate::<S>(index - 1, maxima, default) };
        candidates
            .push(Candidate { codes, steps: usable_steps(simd, &chooser.codec, maxima, codes) });
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;
    use crate::bulk::tests::levels;
    use crate::scalar::as_bytes;
    use crate::simd::wide::Single;
    use crate::{Quantizer, Scheme};

    #[inline(always)]
    fn is_settled<S: Simd>(simd: S, chooser: &Chooser, values: &[f32], block_width: usize) -> bool {
        let codes = chooser.codec.scheme.codes;
        let signed = matches!(codes.traits().kind, CodeKind::Integer(_));
        let bundle =
            Bundle { values: as_bytes(&values[..S::f32s::LEN * block_width]), block_width, signed };
        let mut columns = Columns::new(bundle, columns::transpose::<S, Single>);
        let maxima = columns.maxima(simd);
        let mut candidates = Candidates::new();
        list_candidates(simd, chooser, maxima, &mut candidates);
        screen::clear_winners(simd, codes, &candidates, &mut columns, maxima).is_some()
    }

    /// The results would be the same if they settled none.
    #[test]
    fn estimates_settle_most_bundles() {
        let normal = SmallRng::seed_from_u64(1).sample_iter(StandardNormal);
        let values: Vec<f32> = normal.take(20 * 2048).collect();
        for (scheme, width) in [(Scheme::NVFP4, 16), (Scheme::INT4, 128)] {
            let chooser = Quantizer::new(scheme).chooser.unwrap();
            for level in levels() {
                let settled = values.chunks(2048).filter(|values| {
                    dispatch_any!(level, simd => is_settled(simd, &chooser, values, width))
                });
                let settled = settled.count();
                assert!(settled >= 18, "{settled} bundles of {scheme} at {level:?}");
            }
        }
    }
}
