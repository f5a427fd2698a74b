//! The SIMD kernels, written once for every instruction set and generic over the format.
//!
//! A kernel is one branch-free loop over *blocks* of four vectors. A [`Decode`] reads codes as
//! `f32` values, exactly, and an [`Encode`] writes those as the target's codes.
//!
//! The common pairs are compiled as one loop. The rest decode into a [`Tile`] and encode from
//! there, which keeps the number of loops at N + N, not N × N.

mod decode;
mod finish;
pub(super) mod isa;
mod lanes;
mod minifloat;
mod narrow;
mod round;
mod scaled;
mod select;
mod widen;
mod width;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Losses;
use crate::Cast;
use isa::Writer;
use lanes::{Block, block_len};
use round::Noise;
pub(crate) use scaled::Steps;
pub(super) use select::Kernel;

trait Decode: Copy {
    /// The size of one element.
    const BYTES: usize;
    /// Whether every NaN comes out as the usual quiet one. Otherwise it has any payload.
    const USUAL_NAN: bool;
    /// Whether a block takes so long to decode that the loop should start on it one turn early.
    const IS_SLOW: bool = false;
    /// How far ahead of the loop to ask for source bytes.
    const PREFETCH_DISTANCE: usize = 2048;

    /// `position` counts the elements before `source` in this run.
    fn decode<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> Block<S>;
}

trait Encode: Copy {
    /// The size of one element.
    const BYTES: usize;

    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]);
}

/// What an encoder carries from one block to the next.
struct State<S: Simd> {
    noise: Noise<S>,
    writer: Writer,
    counting: bool,
    losses: Losses,
}

/// Scratch space that stays in the L1 cache.
#[repr(align(64))]
pub(crate) struct Tile([u8; Self::BYTES]);

impl Tile {
    /// A whole number of blocks, for elements of any size.
    pub(super) const BYTES: usize = 4096;

    pub(crate) fn new() -> Self {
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
    pub counting: bool,
    /// Whether to write around the cache. Then the caller must [`isa::fence`] afterwards.
    pub streaming: bool,
}

/// A run over two buffers with the same number of elements, waiting for its two parts.
struct Run<'a> {
    pass: Pass,
    source: &'a [u8],
    target: &'a mut [u8],
    losses: &'a mut Losses,
}

impl Run<'_> {
    /// Converts the whole blocks, and returns how many elements they hold.
    #[inline(never)]
    fn with<D: Decode, E: Encode>(self, decoder: &D, encoder: &E) -> usize {
        dispatch!(self.pass.level, simd => self.convert_blocks(simd, *decoder, *encoder))
    }

    #[inline(always)]
    fn convert_blocks<S: Simd, D: Decode, E: Encode>(
        self,
        simd: S,
        decoder: D,
        encoder: E,
    ) -> usize {
        let Self { pass, source, target, losses } = self;
        let len = block_len::<S>();
        let mut state = State {
            noise: Noise::new(simd, pass.cast),
            writer: Writer::new(target, pass.streaming),
            counting: pass.counting,
            losses: *losses,
        };
        let mut sources = source.chunks_exact(len * D::BYTES).zip((0..).step_by(len));
        let mut targets = target.chunks_exact_mut(len * E::BYTES);
        let done = source.len() / (len * D::BYTES) * len;
        if !D::IS_SLOW {
            for ((source, position), target) in sources.zip(targets) {
                isa::prefetch(source, D::PREFETCH_DISTANCE);
                encoder.encode(simd, decoder.decode(simd, source, position), &mut state, target);
            }
        } else if let Some((first, _)) = sources.next() {
            isa::prefetch(first, D::PREFETCH_DISTANCE);
            let mut values = decoder.decode(simd, first, 0);
            for ((source, position), target) in sources.zip(&mut targets) {
                isa::prefetch(source, D::PREFETCH_DISTANCE);
                let next = decoder.decode(simd, source, position);
                encoder.encode(simd, values, &mut state, target);
                values = next;
            }
            encoder.encode(
                simd,
                values,
                &mut state,
                targets.next().expect("the buffers have as many blocks"),
            );
        }
        *losses = state.losses;
        done
    }
}
