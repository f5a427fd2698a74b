//! The SIMD loops that reduce each block of a tile to one number.
//!
//! They merge in eight lanes on every instruction set, because the order of a sum decides its result.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f32x16, i32x16};

use super::PerBlock;
use crate::Element;
use crate::bulk::read_ahead;

/// Blocks lie a multiple of this many elements apart, padded with zeros.
pub(super) const LANES: usize = 8;

pub(super) trait Fold: Copy {
    /// Whether this is the first loop to read the values.
    const READS_AHEAD: bool = false;

    /// What the `values` of the tile's `block`th block contribute.
    fn term<S: Simd>(&self, values: f32x16<S>, block: usize) -> f32x16<S>;

    /// Combines two contributions. Zero changes nothing.
    fn merge<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S>;

    /// What `pairs` of the `block`th block contribute, by lane.
    #[inline(always)]
    fn of_pairs<S: Simd>(&self, simd: S, pairs: &[[f32; 2 * LANES]], block: usize) -> f32x8<S> {
        // Either merge leaves its other operand exactly as it is, so the compiler drops the first.
        let mut part = f32x8::splat(simd, -0.0);
        for pair in pairs {
            let (low, high) = self.term(f32x16::from_slice(simd, pair), block).split();
            part = Self::merge(Self::merge(part, low), high);
        }
        part
    }
}

/// The largest magnitude. It compares bits, so that a NaN exceeds everything.
#[derive(Clone, Copy)]
pub(super) struct Largest;

impl Fold for Largest {
    const READS_AHEAD: bool = true;

    #[inline(always)]
    fn term<S: Simd>(&self, values: f32x16<S>, _: usize) -> f32x16<S> {
        values.abs()
    }

    #[inline(always)]
    fn merge<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S> {
        a.to_bits().cast_signed().max(b.to_bits().cast_signed()).bitcast()
    }

    /// A maximum is the same in any order, so this halves the vector only once.
    #[inline(always)]
    fn of_pairs<S: Simd>(&self, simd: S, pairs: &[[f32; 2 * LANES]], block: usize) -> f32x8<S> {
        let mut part = i32x16::splat(simd, 0);
        for pair in pairs {
            part =
                part.max(self.term(f32x16::from_slice(simd, pair), block).bitcast::<i32x16<S>>());
        }
        let (low, high) = part.split();
        low.max(high).bitcast()
    }
}

/// Rounds to a block's element type, ties to even and saturating, and keeps the result a float.
#[derive(Clone, Copy)]
pub(super) struct Nearest {
    lowest: f32,
    largest: f32,
    smallest_normal: f32,
    /// Added to the bits of a binade's start, gives a number whose last place is that binade's step,
    /// on both sides of it.
    lift: u32,
}

impl Nearest {
    pub(super) fn new(element: Element) -> Self {
        // An integer is a float whose every value is subnormal.
        let (smallest_normal, mantissa_bits) = element.format().map_or((256.0, 8), |format| {
            (format.decode(format.smallest_normal_magnitude()) as f32, format.mantissa_bits())
        });
        Self {
            lowest: -(element.largest() as f32) - f32::from(element.format().is_none()),
            largest: element.largest() as f32,
            smallest_normal,
            lift: (1.5 * (1 << (f32::MANTISSA_DIGITS - 1 - mantissa_bits)) as f32).to_bits()
                - 1_f32.to_bits(),
        }
    }
}

/// The squared error that each block would have with its step.
#[derive(Clone, Copy)]
pub(super) struct SquaredError<'a> {
    pub nearest: Nearest,
    pub steps: &'a PerBlock,
}

impl Fold for SquaredError<'_> {
    #[inline(always)]
    fn term<S: Simd>(&self, values: f32x16<S>, block: usize) -> f32x16<S> {
        let (Nearest { lowest, largest, smallest_normal, lift }, step) =
            (self.nearest, self.steps[block % self.steps.len()]);
        let quotient = (values / step).max(lowest).min(largest);
        let binade = (quotient.to_bits() & f32::INFINITY.to_bits()).max(smallest_normal.to_bits());
        let anchor = f32x16::from_bits(binade + lift);
        let error = (quotient + anchor - anchor) * step - values;
        error * error
    }

    #[inline(always)]
    fn merge<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S> {
        a + b
    }
}

/// Writes one result for each block of `stride` elements, and zeros up to a multiple of [`LANES`].
pub(super) fn fold_blocks<F: Fold>(
    level: Level,
    fold: F,
    values: &[f32],
    stride: usize,
    results: &mut PerBlock,
) {
    // The common lengths get loops of their own, which unroll.
    dispatch!(level, simd => match stride {
        16 => fold_groups(simd, fold, values, 16, results),
        32 => fold_groups(simd, fold, values, 32, results),
        _ => fold_groups(simd, fold, values, stride, results),
    });
}

#[inline(always)]
fn fold_groups<S: Simd, F: Fold>(
    simd: S,
    fold: F,
    values: &[f32],
    stride: usize,
    results: &mut PerBlock,
) {
    let (groups, _) = results.as_chunks_mut::<LANES>();
    let mut whole_groups = values.chunks_exact(stride * LANES);
    let mut groups = groups.iter_mut().zip((0..).step_by(LANES));
    for (values, (results, first)) in whole_groups.by_ref().zip(&mut groups) {
        if F::READS_AHEAD {
            // The encoder's loop asks for the rest. Memory would be idle during this one.
            read_ahead(bytemuck::cast_slice(&values[..values.len() / 4]));
        }
        let mut parts = [f32x8::splat(simd, 0.0); LANES];
        for (block, part) in parts.iter_mut().enumerate() {
            *part = fold_block(simd, fold, &values[block * stride..][..stride], first + block);
        }
        merge_lanes::<S, F>(parts).store_array(results);
    }
    if let Some((results, first)) = groups.next() {
        let mut parts = [f32x8::splat(simd, 0.0); LANES];
        for (block, (values, part)) in
            whole_groups.remainder().chunks_exact(stride).zip(&mut parts).enumerate()
        {
            *part = fold_block(simd, fold, values, first + block);
        }
        merge_lanes::<S, F>(parts).store_array(results);
    }
}

#[inline(always)]
fn fold_block<S: Simd, F: Fold>(simd: S, fold: F, values: &[f32], block: usize) -> f32x8<S> {
    let (pairs, odd) = values.as_chunks();
    let mut part = fold.of_pairs(simd, pairs, block);
    if !odd.is_empty() {
        let odd = f32x8::from_slice(simd, odd);
        part = F::merge(part, fold.term(odd.combine(odd), block).split().0);
    }
    part
}

/// Merges neighbouring lanes three times over, which leaves each part's result in its own lane.
#[inline(always)]
fn merge_lanes<S: Simd, F: Fold>([a, b, c, d, e, f, g, h]: [f32x8<S>; LANES]) -> f32x8<S> {
    let (first_low, first_high) =
        merge_pairs::<S, F>(merge_pairs::<S, F>(a, b), merge_pairs::<S, F>(c, d)).split();
    let (last_low, last_high) =
        merge_pairs::<S, F>(merge_pairs::<S, F>(e, f), merge_pairs::<S, F>(g, h)).split();
    F::merge(first_low.combine(last_low), first_high.combine(last_high))
}

/// Within each half of the vectors, where shuffles are cheap.
#[inline(always)]
fn merge_pairs<S: Simd, F: Fold>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S> {
    let ((a_low, a_high), (b_low, b_high)) = (a.split(), b.split());
    let even = a_low.unzip_low(b_low).combine(a_high.unzip_low(b_high));
    F::merge(even, a_low.unzip_high(b_low).combine(a_high.unzip_high(b_high)))
}
