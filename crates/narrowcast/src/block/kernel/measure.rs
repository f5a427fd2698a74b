//! Finds the largest magnitude of each block of a panel, and from that its scale.
//!
//! ```text
//! for each bundle:
//!     maxima = the largest magnitude of each block, one to a lane
//!     store the scales that the rule gives the maxima
//!     keep their steps and reciprocals for the encoder, and note whether all are usual
//! ```

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::maxima::Rectangle;
use super::steps::{Steps, is_usual, push, usable_steps};
use crate::block::codec::{Chooser, Pairs, Ranges};
use crate::block::importance::Importance;
use crate::block::panel::Panel;
use crate::simd::dispatch_any;
use crate::simd::lanes::*;
use crate::simd::wide::Wide;

/// What a measuring loop is told.
pub(super) struct Measure<'a> {
    pub level: Level,
    pub chooser: &'a Chooser,
    pub panel: &'a Panel,
    /// From the panel's first element on.
    pub values: &'a [u8],
    /// Stands in for the largest magnitude of each finite block.
    pub shared_maximum: Option<f32>,
    pub importance: Option<Importance<'a>>,
}

/// Stores the panel's scales, and replaces the steps by the panel's.
pub(super) type MeasureLoop = fn(&Measure<'_>, &mut Steps, &mut [u8]) -> Verdict;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    /// Every block [is usual](is_usual).
    Usual,
    /// Some block is not, but every value is finite.
    Unusual,
    /// Some value, or its distance from its offset, is NaN or infinite.
    NonFinite,
}

/// Takes a panel's scales, a vector at a time.
pub(super) struct ScaleWriter<'a, S: Simd> {
    chooser: &'a Chooser,
    steps: &'a mut Steps,
    scales: &'a mut [u8],
    written: usize,
    is_usual: S::mask32s,
    highest_maximum: Lanes<S>,
}

impl<'a, S: Simd> ScaleWriter<'a, S> {
    #[inline(always)]
    pub(super) fn new(
        simd: S,
        chooser: &'a Chooser,
        steps: &'a mut Steps,
        scales: &'a mut [u8],
    ) -> Self {
        steps.clear();
        let is_usual = S::mask32s::splat(simd, true);
        Self { chooser, steps, scales, written: 0, is_usual, highest_maximum: splat(simd, 0) }
    }

    #[inline(always)]
    pub(super) fn write(&mut self, simd: S, maxima: S::f32s, codes: Lanes<S>) {
        let scaling = self.chooser.codec.scheme.scaling;
        scaling.store(simd, codes, self.scales.get_mut(self.written..).unwrap_or_default());
        self.written += S::f32s::LEN * scaling.bytes();
        self.record_steps(simd, maxima, codes);
    }

    #[inline(always)]
    pub(super) fn write_pairs(&mut self, simd: S, ranges: Ranges<S>, pairs: Pairs<S>) {
        let scheme = self.chooser.codec.scheme;
        let float = scheme.scaling.float();
        pairs.store(simd, float, self.scales.get_mut(self.written..).unwrap_or_default());
        self.written += S::f32s::LEN * scheme.bytes_per_block();
        let offsets = float.steps(simd, pairs.offsets);
        push::<S>(&mut self.steps.offsets, offsets);
        self.record_steps(simd, ranges.reach(offsets), pairs.scales);
    }

    /// `maxima` are the largest magnitudes that will be divided by the steps.
    #[inline(always)]
    fn record_steps(&mut self, simd: S, maxima: S::f32s, codes: Lanes<S>) {
        let scaling = self.chooser.codec.scheme.scaling;
        let steps = usable_steps(simd, &self.chooser.codec, maxima, codes);
        push::<S>(&mut self.steps.steps, steps);
        push::<S>(&mut self.steps.reciprocals, scaling.reciprocals(simd, steps));
        self.is_usual &= is_usual::<S>(maxima, steps);
        self.highest_maximum = self.highest_maximum.max(maxima.bitcast::<Lanes<S>>());
    }

    #[inline(always)]
    pub(super) fn finish(self) -> Verdict {
        self.steps.pad();
        if self.is_usual.all_true() {
            Verdict::Usual
        } else if self.highest_maximum.simd_lt(F32_EXPONENT).all_true() {
            Verdict::Unusual
        } else {
            Verdict::NonFinite
        }
    }
}

#[inline(never)]
pub(super) fn measure<W: Wide>(job: &Measure<'_>, steps: &mut Steps, scales: &mut [u8]) -> Verdict {
    dispatch_any!(job.level, simd => measure_bundles::<_, W>(simd, job, steps, scales))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn measure_bundles<S: Simd, W: Wide>(
    simd: S,
    job: &Measure<'_>,
    steps: &mut Steps,
    scales: &mut [u8],
) -> Verdict {
    let Panel { height, width, stride, ahead, block_width, .. } = *job.panel;
    let mut writer = ScaleWriter::new(simd, job.chooser, steps, scales);
    let mut left = 0;
    while left < width {
        let values = &job.values[left * W::BYTES..];
        let bundle = Rectangle {
            values,
            height,
            width: (width - left).min(S::f32s::LEN * block_width),
            stride,
            ahead,
        };
        left += bundle.width;
        let maxima = match block_width {
            1 => bundle.column_maxima::<S, W>(simd),
            _ => bundle.block_maxima::<S, W>(simd, block_width),
        };
        let basis = match job.shared_maximum {
            Some(shared) => maxima.is_finite().select(S::f32s::splat(simd, shared), maxima),
            None => maxima,
        };
        writer.write(simd, maxima, job.chooser.choose(simd, basis));
    }
    writer.finish()
}
