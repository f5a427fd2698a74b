//! The steps of one panel, and how a loop finds those of each quad.

use arrayvec::ArrayVec;
use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::block::codec::{Codec, Pairs};
use crate::block::panel::{MAX_BLOCKS, Panel};
use crate::simd::dispatch_any;
use crate::simd::lanes::*;

/// One number for each block of a panel, and some padding.
pub(super) type PerBlock = ArrayVec<f32, { MAX_BLOCKS + MAX_QUAD }>;

#[derive(Default)]
pub(super) struct Steps {
    pub steps: PerBlock,
    /// Only for encoding.
    pub reciprocals: PerBlock,
    /// Only if the scheme has them.
    pub offsets: PerBlock,
}

impl Steps {
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.steps.clear();
        self.reciprocals.clear();
        self.offsets.clear();
    }

    /// [`Spacing::of_quad`] looks at four numbers, some of which may lie past the last block.
    #[inline(always)]
    pub(super) fn pad(&mut self) {
        for numbers in [&mut self.steps, &mut self.reciprocals, &mut self.offsets] {
            numbers.try_extend_from_slice(&[1.0; 4]).expect("there is room for padding");
        }
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn push<S: Simd>(numbers: &mut PerBlock, vector: S::f32s) {
    numbers.try_extend_from_slice(vector.as_slice()).expect("a panel has no more blocks");
}

/// Replaces `steps` by those of `scales`, times `unit`. Returns whether all are finite, and any
/// offsets too, so that no value is NaN, whose bits differ between processors.
#[inline]
pub(super) fn read_steps(
    level: Level,
    codec: &Codec,
    scales: &[u8],
    unit: f32,
    steps: &mut Steps,
) -> bool {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn read<S: Simd>(simd: S, codec: Codec, scales: &[u8], unit: f32, steps: &mut Steps) -> bool {
        let scaling = codec.scheme.scaling;
        let mut largest = splat(simd, 0);
        let mut start = 0;
        steps.clear();
        while start < scales.len() {
            let mut vector;
            if codec.scheme.offset().is_some() {
                let offsets;
                [vector, offsets] = Pairs::load(simd, scaling.float(), &scales[start..])
                    .values(simd, scaling.float());
                push::<S>(&mut steps.offsets, offsets);
                largest = largest.max(offsets.bitcast::<Lanes<S>>() & F32_MAGNITUDE);
            } else {
                vector = codec.steps(simd, scaling.load(simd, &scales[start..]));
            }
            if unit != 1.0 {
                vector *= unit;
            }
            push::<S>(&mut steps.steps, vector);
            largest = largest.max(vector.bitcast::<Lanes<S>>() & F32_MAGNITUDE);
            start += S::f32s::LEN * codec.scheme.bytes_per_block();
        }
        steps.pad();
        largest.simd_lt(F32_EXPONENT).all_true()
    }
    dispatch_any!(level, simd => read(simd, *codec, scales, unit, steps))
}

/// The steps to divide by. A block of zeros gets 1: any step gives it the same codes, and its own is
/// so small that it would not be [usual](is_usual).
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn usable_steps<S: Simd>(
    simd: S,
    codec: &Codec,
    maxima: S::f32s,
    codes: Lanes<S>,
) -> S::f32s {
    maxima
        .bitcast::<Lanes<S>>()
        .simd_eq(0)
        .select(S::f32s::splat(simd, 1.0), codec.steps(simd, codes))
}

/// Whether a block's step and values are so far from the ends of `f32` that the express loops are
/// exact for it.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn is_usual<S: Simd>(maxima: S::f32s, steps: S::f32s) -> S::mask32s {
    let steps: Lanes<S> = steps.bitcast();
    steps.simd_gt(power_of_two(-60))
        & steps.max(maxima.bitcast::<Lanes<S>>()).simd_lt(power_of_two(60))
}

/// How a panel's steps lie along its rows.
#[derive(Clone, Copy)]
pub(super) enum Spacing {
    /// One for each 2^`shift` elements, which is at least a quad, so a quad has one step.
    Long { shift: u32 },
    /// The same, where that is less than a quad but at least a vector, so a vector has one step.
    Short { shift: u32 },
    /// One for each element.
    Columns,
}

impl Spacing {
    pub(super) const ONE_BLOCK: Self = Self::Long { shift: usize::BITS - 1 };

    /// `None` if the blocks' width fits none of these. They can then be swept only one at a time.
    #[inline]
    pub(super) fn of(panel: &Panel) -> Option<Self> {
        match panel.block_width {
            _ if panel.blocks == 1 => Some(Self::ONE_BLOCK),
            1 => Some(Self::Columns),
            width if !width.is_power_of_two() => None,
            width @ MAX_QUAD.. => Some(Self::Long { shift: width.ilog2() }),
            width @ MAX_LANES.. => Some(Self::Short { shift: width.ilog2() }),
            _ => None,
        }
    }

    /// The index of the step for the element in `column`.
    #[inline(always)]
    pub(super) fn index(self, column: usize) -> usize {
        match self {
            Self::Long { shift } | Self::Short { shift } => column >> shift,
            Self::Columns => column,
        }
    }

    /// Those of `numbers` that belong to the quad which starts at `column`.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn of_quad<S: Simd>(self, simd: S, numbers: &[f32], column: usize) -> [S::f32s; 4] {
        let lanes = S::f32s::LEN;
        match self {
            Self::Long { shift } => [S::f32s::splat(simd, numbers[column >> shift]); 4],
            Self::Short { shift } => {
                let near = &numbers[column >> shift..][..4];
                each!(i => S::f32s::splat(simd, near[(i * lanes) >> shift & 3]))
            }
            Self::Columns => {
                let own = &numbers[column..][..4 * lanes];
                each!(i => S::f32s::from_slice(simd, &own[i * lanes..][..lanes]))
            }
        }
    }
}
