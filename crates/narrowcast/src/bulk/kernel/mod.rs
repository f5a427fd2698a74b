//! The SIMD kernels, written once for every instruction set and generic over the format.
//!
//! A kernel is one loop over *blocks* of four vectors. A [`Decode`] reads codes as `f32` values,
//! exactly, and an [`Encode`] writes those as the target's codes.
//!
//! The general loops of a [`Kernel`] serve every value. Unless one side is `f32`, they meet in a
//! [`Tile`], which keeps their number at N + N, not N × N. The [`express`] loops are shorter, and
//! stop at the first block that they do not serve.

mod decode;
mod express;
mod finish;
pub(super) mod isa;
mod lanes;
mod minifloat;
mod narrow;
mod round;
mod select;
mod widen;
mod width;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Losses;
use crate::Cast;
use crate::format::Loss;
pub(super) use express::Express;
pub(crate) use express::Steps;
use isa::Writer;
use lanes::{Block, Lanes, block_len, splat};
use round::Noise;
pub(super) use select::Kernel;

trait Decode: Copy {
    /// The space that one element takes.
    const BITS: usize;
    /// Whether every NaN comes out as the usual quiet one. Otherwise it has any payload.
    const USUAL_NAN: bool = false;
    /// Whether the values are quotients, which are never NaN and are saturated. The encoder is not
    /// asked whether it serves them, and the loop divides one turn ahead, so that the other steps
    /// do not queue up behind the divisions.
    const DIVIDES: bool = false;

    #[inline(always)]
    fn serves<S: Simd>(&self, _: S, _source: &[u8], _position: usize) -> bool {
        true
    }

    /// `position` counts the elements before `source` in this run.
    fn decode<S: Simd>(&self, simd: S, source: &[u8], position: usize) -> Block<S>;
}

trait Encode: Copy {
    /// The space that one element takes.
    const BITS: usize;
    /// How far ahead to ask for source bytes. A loop that outruns memory does better when it leaves
    /// more to the processor's own prefetcher.
    const PREFETCH_DISTANCE: usize = if Self::BITS >= 16 { 768 } else { 3072 };

    #[inline(always)]
    fn serves<S: Simd>(&self, _: S, _values: Block<S>) -> bool {
        true
    }

    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]);
}

/// What an encoder carries from one block to the next.
struct State<S: Simd> {
    noise: Noise<S>,
    writer: Writer,
    counting: bool,
    losses: Losses,
    /// More underflows, by lane. A run is too short to wrap one.
    underflows: Lanes<S>,
}

/// Scratch space that stays in the L1 cache.
#[repr(align(64))]
pub(super) struct Tile([u8; Self::BYTES]);

impl Tile {
    /// A whole number of blocks, for elements of any size.
    pub(super) const BYTES: usize = 4096;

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
    pub counting: bool,
    /// Whether to write around the cache. Then the caller must [`isa::fence`] afterwards.
    pub streaming: bool,
}

/// A run over two buffers, waiting for its two parts.
pub(super) struct Run<'a> {
    pub pass: Pass,
    pub count: usize,
    pub source: &'a [u8],
    pub target: &'a mut [u8],
    pub losses: &'a mut Losses,
}

impl Run<'_> {
    /// Converts whole blocks for as long as both parts serve them. Returns the elements done.
    #[inline(never)]
    fn with<D: Decode, E: Encode>(self, decoder: &D, encoder: &E) -> usize {
        dispatch!(self.pass.level, simd => self.convert_blocks(simd, *decoder, *encoder))
    }

    /// Like [`with`](Self::with), on the instruction sets that have express loops.
    #[inline(never)]
    fn express<D: Decode, E: Encode>(self, decoder: &D, encoder: &E) -> usize {
        // The decoders of narrower codes keep up with memory on AVX2, and shuffle at most 32 codes.
        isa::dispatch_express!(self.pass.level, D::BITS >= 16, simd => {
            self.convert_blocks(simd, *decoder, *encoder)
        })
    }

    #[inline(always)]
    fn convert_blocks<S: Simd, D: Decode, E: Encode>(
        self,
        simd: S,
        decoder: D,
        encoder: E,
    ) -> usize {
        let Self { pass, count, source, target, losses } = self;
        let len = block_len::<S>();
        let mut state = State {
            noise: Noise::new(simd, pass.cast),
            writer: Writer::new(target, pass.streaming),
            counting: pass.counting,
            losses: *losses,
            underflows: splat(simd, 0),
        };
        let (read, written) = (len / 8 * D::BITS, len / 8 * E::BITS);
        let sources = source[..count / len * read].chunks_exact(read);
        let mut targets = target[..count / len * written].chunks_exact_mut(written);
        let mut done = 0;
        if !D::DIVIDES {
            // A narrower source is not bound by reading, and a short one is likely in the cache.
            let from_memory = D::BITS >= 32 && count >= 1 << 17;
            for (source, target) in sources.zip(targets) {
                if from_memory {
                    isa::read_ahead(source);
                } else {
                    isa::prefetch(source, E::PREFETCH_DISTANCE);
                }
                let values = decoder.decode(simd, source, done);
                if !(decoder.serves(simd, source, done) && encoder.serves(simd, values)) {
                    break;
                }
                encoder.encode(simd, values, &mut state, target);
                done += len;
            }
        } else if let Some(last) = targets.next_back() {
            isa::read_ahead(&source[..read]);
            let mut values = decoder.decode(simd, &source[..read], 0);
            for (source, target) in source[read..].chunks_exact(read).zip(targets) {
                done += len;
                isa::read_ahead(source);
                let next = decoder.decode(simd, source, done);
                encoder.encode(simd, values, &mut state, target);
                values = next;
            }
            encoder.encode(simd, values, &mut state, last);
            done += len;
        }
        if pass.counting {
            *losses = state.losses;
            let underflows = state.underflows.as_slice().iter().map(|&lane| lane as u64);
            losses.record(Loss::Underflow, underflows.sum());
        }
        done
    }
}
