//! Decoders that apply the steps of a block format on the way.

use fearless_simd::prelude::*;

use super::lanes::*;
use super::{Decode, Tile, decode};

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
    fn of_vector<S: Simd>(&self, position: usize, vector: usize) -> f32 {
        self.values[((position + vector * S::f32s::LEN) >> self.shift) % Self::MOST]
    }
}

/// Reads `f32` values and divides them.
#[derive(Clone, Copy)]
pub(super) struct Divided<'a>(pub Steps<'a>);

impl Decode for Divided<'_> {
    const BYTES: usize = 4;
    const USUAL_NAN: bool = false;
    /// Choosing the steps brought this tile into the cache, so the next one is fetched.
    const PREFETCH_DISTANCE: usize = Tile::BYTES * Self::BYTES;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> Block<S> {
        let values = decode::Single.decode(simd, source, position);
        each!(i => (floats::<S>(values[i]) / self.0.of_vector::<S>(position, i)).bitcast())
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
        each!(i => {
            let product = floats::<S>(values[i]) * self.1.of_vector::<S>(position, i);
            // Processors differ in the NaN that a product gives.
            product.is_nan().select(splat(simd, F32_QUIET_NAN), product.bitcast())
        })
    }
}
