//! The decoders that multiply or divide: by a block format's steps, or by a constant.

use fearless_simd::prelude::*;

use crate::bulk::kernel::lanes::*;
use crate::bulk::kernel::{Decode, decode};

/// One step for each 2^`shift` elements.
#[derive(Clone, Copy)]
pub(crate) struct Steps<'a> {
    /// For each block, where `table` has its step. One-byte scales thus need no decoding.
    pub codes: &'a [u8],
    pub table: &'a [f32; 256],
    /// Whether `table` has the steps' exact reciprocals instead. Only for dividing.
    pub inverted: bool,
    pub shift: u32,
    /// The elements of the first block that lie before the run.
    pub skipped: usize,
}

impl Steps<'_> {
    /// Whether each 32 elements of the run share a step.
    pub(super) fn are_long(&self) -> bool {
        self.shift >= 5 && self.skipped.is_multiple_of(32)
    }

    /// Whether each 16 elements of the run have their own, as in NVFP4.
    pub(super) fn are_short(&self) -> bool {
        self.shift == 4 && self.skipped == 0
    }

    /// The step of each vector of a block. The steps are `SHORT`, or else long.
    #[inline(always)]
    fn of_block<S: Simd, const SHORT: bool>(&self, position: usize) -> [f32; 4] {
        if SHORT {
            let codes = &self.codes[position / 16..][..block_len::<S>() / 16];
            each!(i => self.table[usize::from(codes[i * S::f32s::LEN / 16])])
        } else {
            each!(i => {
                let first = self.skipped + position + i * S::f32s::LEN / 32 * 32;
                self.table[usize::from(self.codes[first >> self.shift])]
            })
        }
    }
}

/// Reads `f32` values and divides them.
#[derive(Clone, Copy)]
pub(super) struct Divided<'a, const SHORT: bool>(pub Steps<'a>);

impl<const SHORT: bool> Decode for Divided<'_, SHORT> {
    const BITS: usize = 32;
    const DIVIDES: bool = true;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> Block<S> {
        let values = decode::Single.decode(simd, source, position);
        let steps = self.0.of_block::<S, SHORT>(position);
        if self.0.inverted {
            each!(i => (floats::<S>(values[i]) * steps[i]).bitcast())
        } else {
            each!(i => (floats::<S>(values[i]) / steps[i]).bitcast())
        }
    }
}

/// A decoder of finite values, which are still to be multiplied by a power of two.
pub(super) trait Units: Decode {
    /// At least 1 for the elements of a block format, so a step times this is exact or infinite.
    #[inline(always)]
    fn unit(&self) -> f32 {
        1.0
    }
}

/// The values themselves.
#[derive(Clone, Copy)]
pub(super) struct Unscaled<D>(pub D);

impl<D: Units> Decode for Unscaled<D> {
    const BITS: usize = D::BITS;

    #[inline(always)]
    fn serves<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> bool {
        self.0.serves(simd, source, position)
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> Block<S> {
        let units = self.0.decode(simd, source, position);
        each!(i => (floats::<S>(units[i]) * self.0.unit()).bitcast())
    }
}

/// The values times their steps. Finite steps make no NaN, whose bits differ between processors.
#[derive(Clone, Copy)]
pub(super) struct Multiplied<'a, D, const SHORT: bool>(pub D, pub Steps<'a>);

impl<D: Units, const SHORT: bool> Decode for Multiplied<'_, D, SHORT> {
    const BITS: usize = D::BITS;

    #[inline(always)]
    fn serves<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> bool {
        let steps = self.1.of_block::<S, SHORT>(position);
        let [a, b, c, d] = each!(i => (steps[i] * self.0.unit()).is_finite());
        a && b && c && d && self.0.serves(simd, source, position)
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> Block<S> {
        let units = self.0.decode(simd, source, position);
        let steps = self.1.of_block::<S, SHORT>(position);
        each!(i => (floats::<S>(units[i]) * (steps[i] * self.0.unit())).bitcast())
    }
}
