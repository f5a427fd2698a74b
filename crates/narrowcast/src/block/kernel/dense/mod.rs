//! One-pass loops for the named schemes of short blocks, where those lie end to end.
//!
//! Each but [`affine`] is compiled for its own scheme. A loop takes a *bundle* at a time: as many
//! blocks as a vector has 32-bit lanes. It works out later bundles' steps while it converts this
//! bundle's elements, so that the long chain of dependent instructions that leads to a step has other
//! work beside it. It needs no setting up, which also suits short calls.
//!
//! Quantizing stops at a bundle that is not usual, and dequantizing at one with a NaN or an infinity.
//! Either may leave a short tail. The caller gives the next [`DETOUR`] elements to the panels, and
//! then calls the loop again.

mod affine;
mod dequantize;
mod mxfp4;
mod mxfp8;
mod quantize;

use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::block::codec::{Chooser, Codec};
use crate::simd::has_express_loops;
use crate::simd::isa::Stores;
use crate::simd::lanes::*;
use crate::simd::wide::Wide;
use crate::{Block, BlockLayout, Offset, Scheme};

/// These return how many elements they converted.
pub(super) type QuantizeLoop =
    fn(Level, Stores<'_>, &Chooser, &mut Buffers<&[u8], &mut [u8]>) -> usize;
pub(super) type DequantizeLoop =
    fn(Level, Stores<'_>, &Codec, &mut Buffers<&mut [u8], &[u8]>) -> usize;

/// Whole blocks, on both sides.
pub(super) struct Buffers<V, Q> {
    pub values: V,
    pub elements: Q,
    pub scales: Q,
}

macro_rules! dense_schemes {
    ($($index:literal $scheme:ident),*) => {
        const SCHEMES: [Scheme; [$($index),*].len()] = [$(Scheme::$scheme),*];

        pub(super) const fn quantize_loops<W: Wide>() -> [QuantizeLoop; LOOPS] {
            [$(quantize::quantize::<W, $index>,)* affine::quantize::<W>]
        }

        pub(super) const fn dequantize_loops<W: Wide>() -> [DequantizeLoop; LOOPS] {
            [$(dequantize::select::<W, $index>(),)* affine::dequantize::<W>]
        }

        /// Which of the loops takes this tensor, if any.
        #[inline]
        pub(super) fn index(level: Level, layout: &BlockLayout) -> Option<usize> {
            let (index, width) = match layout.scheme() {
                $(Scheme::$scheme => ($index, const { block_width($index) }),)*
                other => match (other.offset(), other.block()) {
                    (Some(Offset::Added), Block::Group(affine::WIDTH)) => (LOOPS - 1, affine::WIDTH),
                    _ => return None,
                },
            };
            (layout.row_length & (width - 1) == 0 && has_express_loops(level)).then_some(index)
        }
    };
}

dense_schemes!(0 MXFP8, 1 MXFP8_E5M2, 2 MXFP6, 3 MXFP6_E3M2, 4 MXFP4, 5 MXINT8, 6 NVFP4, 7 INT4);

/// One for each of the schemes, and one for all that have offsets.
pub(super) const LOOPS: usize = SCHEMES.len() + 1;

/// How many elements the panels take over when a dense loop stops.
pub(super) const DETOUR: usize = 4096;

const fn block_width(index: usize) -> usize {
    width_of(SCHEMES[index])
}

const fn width_of(scheme: Scheme) -> usize {
    match scheme.block() {
        Block::Group(width) if width.is_power_of_two() && width >= MAX_LANES => width,
        _ => panic!("a vector must lie within one block"),
    }
}

/// The lower 16 bits of each lane, twice, for [`PerLane::of_halves`].
#[cfg_attr(not(unoptimised), inline(always))]
fn in_both_halves<S: Simd>(numbers: Lanes<S>) -> S::f32s {
    floats::<S>(numbers & 0xFFFF | numbers << 16)
}

/// One `f32` for each block of a bundle, or else one 16-bit number [twice](in_both_halves).
#[repr(align(64))]
struct PerLane([f32; MAX_LANES]);

impl PerLane {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn new<S: Simd>(vector: S::f32s) -> Self {
        let mut numbers = [0.0; MAX_LANES];
        vector.store_slice(&mut numbers[..S::f32s::LEN]);
        Self(numbers)
    }

    /// That of the block with the bundle's `element`th element, in every lane.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn at<S: Simd>(&self, simd: S, element: usize, block_width: usize) -> S::f32s {
        S::f32s::splat(simd, self.0[element / block_width % MAX_LANES])
    }

    /// Those for the bundle's `quad`th quad.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn of_quad<S: Simd>(&self, simd: S, quad: usize, block_width: usize) -> [S::f32s; 4] {
        each!(i => self.at(simd, (4 * quad + i) * S::f32s::LEN, block_width))
    }

    /// The same for a quad in two vectors of 16-bit lanes, each of which lies within a block.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn of_halves<S: Simd>(&self, simd: S, quad: usize, block_width: usize) -> [S::i16s; 2] {
        let first = quad * quad_len::<S>();
        [
            self.at(simd, first, block_width).bitcast(),
            self.at(simd, first + S::i16s::LEN, block_width).bitcast(),
        ]
    }
}
