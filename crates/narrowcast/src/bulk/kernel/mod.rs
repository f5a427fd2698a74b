//! The SIMD kernels, written once for every instruction set and generic over the format.
//!
//! A kernel is one loop over *blocks* of four vectors, made of three parts:
//!
//! 1. a [`Decode`] reads codes as `f32` values, exactly;
//! 2. an [`Encode`] rounds those to the target's codes;
//! 3. a [`Store`] narrows and writes them.
//!
//! The common pairs are compiled as one loop. The rest decode into a [`Tile`] and encode from
//! there, which keeps the number of loops at N + N, not N × N.

mod decode;
mod edges;
mod encode;
mod isa;
mod lanes;
mod round;
mod select;
mod store;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Losses;
use crate::Cast;
use decode::Decode;
use encode::{Encode, State};
use lanes::block_len;
pub(super) use select::Kernel;
use store::Store;

/// How far ahead of the loop to ask for source bytes.
const PREFETCH_BYTES: usize = 2048;

/// Scratch space that stays in the L1 cache.
#[repr(align(64))]
pub(super) struct Tile([u8; Self::ELEMENTS * 4]);

impl Tile {
    /// How many elements of up to four bytes it holds: a multiple of every block length.
    pub(super) const ELEMENTS: usize = 1024;

    pub(super) fn new() -> Self {
        Self([0; _])
    }

    pub(super) fn first(&mut self, bytes: usize) -> &mut [u8] {
        &mut self.0[..bytes]
    }
}

/// What differs between two runs of one kernel.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub level: Level,
    /// Its index must not cross a multiple of 2^32 during the run.
    pub cast: Cast,
    pub streaming: bool,
}

/// A run over two buffers with the same number of elements, waiting for its three parts.
struct Run<'a> {
    pass: Pass,
    source: &'a [u8],
    target: &'a mut [u8],
    losses: &'a mut Losses,
}

impl Run<'_> {
    /// Converts the whole blocks, and returns how many elements they hold.
    #[inline(never)]
    fn with<D: Decode, E: Encode, W: Store>(self, decoder: D, encoder: E, store: W) -> usize {
        dispatch!(self.pass.level, simd => self.convert_blocks(simd, decoder, encoder, store))
    }

    #[inline(always)]
    fn convert_blocks<S: Simd, D: Decode, E: Encode, W: Store>(
        self,
        simd: S,
        decoder: D,
        encoder: E,
        store: W,
    ) -> usize {
        let len = block_len::<S>();
        let mut state = State::new(simd, self.pass.cast);
        let writer = isa::Writer::new(self.target, self.pass.streaming);
        let sources = self.source.chunks_exact(len * D::BYTES);
        let done = sources.len() * len;
        for (source, target) in sources.zip(self.target.chunks_exact_mut(len * W::BYTES)) {
            for line in (0..len * D::BYTES).step_by(64) {
                isa::prefetch(source.as_ptr().wrapping_add(PREFETCH_BYTES + line));
            }
            let codes = encoder.encode(simd, decoder.decode(simd, source), &mut state);
            store.store(simd, codes, target, &writer);
        }
        *self.losses += state.losses();
        done
    }
}
