//! The parts that block formats add: decoders that apply a step, and an encoder with less to do.

use fearless_simd::prelude::*;

use super::lanes::*;
use super::round::{Anchored, Grid};
use super::width::{Bits8, Width};
use super::{Decode, Encode, State, Tile, decode};
use crate::Format;

/// One step for each run of 2^`shift` elements, where `shift` is at least 4, in a run of at most
/// one tile of codes. No vector then straddles two steps.
#[derive(Clone, Copy)]
pub(crate) struct Steps<'a> {
    pub values: &'a [f32; Steps::MOST],
    pub shift: u32,
}

impl Steps<'_> {
    pub(crate) const MOST: usize = Tile::BYTES / 16;

    #[inline(always)]
    fn of_block<S: Simd>(&self, position: usize) -> [f32; 4] {
        // Rounding down to 16 shows the compiler which vectors share a step.
        each!(i => self.values[((position + i * S::f32s::LEN / 16 * 16) >> self.shift) % Self::MOST])
    }
}

/// Reads `f32` values and divides them.
#[derive(Clone, Copy)]
pub(super) struct Divided<'a>(pub Steps<'a>);

impl Decode for Divided<'_> {
    const BYTES: usize = 4;
    const USUAL_NAN: bool = false;
    const IS_SLOW: bool = true;
    /// Choosing the steps brought this tile into the cache, so the next one is fetched.
    const PREFETCH_DISTANCE: usize = Tile::BYTES * Self::BYTES;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> Block<S> {
        let values = decode::Single.decode(simd, source, position);
        let steps = self.0.of_block::<S>(position);
        each!(i => (floats::<S>(values[i]) / steps[i]).bitcast())
    }
}

/// Encodes values that are not NaN as bytes with a sign bit, ties to even and saturating.
#[derive(Clone, Copy)]
pub(super) struct Saturating {
    grid: Anchored,
    sign_mask: u32,
}

impl Saturating {
    pub(super) fn new(format: Format) -> Self {
        Self { grid: Anchored::saturating(format), sign_mask: format.sign_mask() as u32 }
    }
}

impl Encode for Saturating {
    const BYTES: usize = 1;

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, _: &mut State<S>, target: &mut [u8]) {
        let signs = Bits8::pack(simd, values, 0).simd_lt(0).to_vector()
            & Bits8::splat(simd, self.sign_mask);
        let magnitudes = each!(i => values[i] & F32_MAGNITUDE);
        let on_grid =
            self.grid.nearest_bytes(simd, magnitudes).expect("an anchored grid has this way");
        Bits8::in_order(simd, on_grid | signs).store_slice(target);
    }
}

/// Multiplies what another decoder reads.
#[derive(Clone, Copy)]
pub(super) struct Multiplied<'a, D>(pub D, pub Steps<'a>);

impl<D: Decode> Decode for Multiplied<'_, D> {
    const BYTES: usize = D::BYTES;
    const USUAL_NAN: bool = true;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> Block<S> {
        let values = self.0.decode(simd, source, position);
        let steps = self.1.of_block::<S>(position);
        each!(i => {
            let product = floats::<S>(values[i]) * steps[i];
            // Processors differ in the NaN that a product gives.
            product.is_nan().select(splat(simd, F32_QUIET_NAN), product.bitcast())
        })
    }
}
