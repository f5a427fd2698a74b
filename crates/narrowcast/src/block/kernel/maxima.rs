//! The largest magnitudes of blocks.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::ranking::{Largest, Ranking, values_of};
use crate::simd::lanes::*;
use crate::simd::wide::Wide;
use crate::simd::{dispatch_any, isa};

/// One value for each 32-bit lane of magnitudes.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn to_singles<S: Simd, W: Wide>(simd: S, magnitudes: Lanes<S>) -> S::f32s {
    values_of::<S, W>(simd, Largest::tops::<S, W>(magnitudes))
}

/// Raises `largest` to the magnitudes of `codes`, lane by lane.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn raise<S: Simd, W: Wide>(largest: Lanes<S>, codes: Lanes<S>) -> Lanes<S> {
    Largest::better::<S, W>(largest, Largest::keys::<S, W>(codes))
}

/// The largest magnitudes of the codes in `bytes`, lane by lane.
#[cfg_attr(not(unoptimised), inline(always))]
fn largest_by_lane<S: Simd, W: Wide>(simd: S, bytes: &[u8]) -> Lanes<S> {
    /// A run this long is read from memory.
    const LONG: usize = 1 << 16;
    let mut largest = splat(simd, 0);
    let (lines, mut rest) = bytes.as_chunks::<256>();
    for line in lines {
        if bytes.len() >= LONG {
            isa::read_ahead(line);
        }
        for index in 0..line.len() / S::u8s::LEN {
            largest = raise::<S, W>(largest, load(simd, line, index));
        }
    }
    while !rest.is_empty() {
        largest = raise::<S, W>(largest, isa::load_partial(simd, rest).bitcast());
        rest = rest.get(S::u8s::LEN..).unwrap_or_default();
    }
    largest
}

/// Rows of values that lie `stride` elements apart.
pub(super) struct Rectangle<'a> {
    pub values: &'a [u8],
    pub height: usize,
    pub width: usize,
    pub stride: usize,
    /// In elements, to the same place in the next panel.
    pub ahead: usize,
}

impl Rectangle<'_> {
    #[inline(always)]
    pub(super) fn row<W: Wide>(&self, row: usize) -> &[u8] {
        &self.values[row * self.stride * W::BYTES..][..self.width * W::BYTES]
    }

    /// Whether [`Ranking::of_regular_blocks`] takes it: a whole bundle in one row, each block of
    /// which is whole vectors.
    #[inline(always)]
    pub(super) fn is_regular<S: Simd, W: Wide>(&self, block_width: usize) -> bool {
        self.height == 1
            && self.width == S::f32s::LEN * block_width
            && (block_width * W::BYTES).is_multiple_of(S::u8s::LEN)
    }

    /// The maxima of its blocks, at most one for each lane. Any other lanes have zeros, or magnitudes
    /// from the same blocks.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn block_maxima<S: Simd, W: Wide>(&self, simd: S, block_width: usize) -> S::f32s {
        if self.is_regular::<S, W>(block_width) {
            let maxima =
                Largest::of_regular_blocks::<S, W>(simd, self.values, block_width * W::BYTES);
            return to_singles::<S, W>(simd, maxima);
        }
        let mut parts = [splat(simd, 0); MAX_LANES];
        let mut count = 0;
        for row in 0..self.height {
            let mut rest = self.row::<W>(row);
            if self.height > 1 {
                // The encoder asks for the rest. Memory would be idle during this loop.
                isa::prefetch_to_l2(&rest[..rest.len() / 4], self.ahead * W::BYTES);
            }
            count = 0;
            while !rest.is_empty() {
                let (block, after) = rest.split_at(rest.len().min(block_width * W::BYTES));
                parts[count] =
                    Largest::better::<S, W>(parts[count], largest_by_lane::<S, W>(simd, block));
                rest = after;
                count += 1;
            }
        }
        for _ in 0..S::f32s::LEN.ilog2() {
            count = count.div_ceil(2);
            for index in 0..count {
                parts[index] = Largest::merge::<S, W>(simd, parts[2 * index], parts[2 * index + 1]);
            }
        }
        to_singles::<S, W>(simd, parts[0])
    }

    /// The maxima of its columns, at most one for each lane, and zeros after them.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn column_maxima<S: Simd, W: Wide>(&self, simd: S) -> S::f32s {
        let mut maxima = splat(simd, 0);
        for row in 0..self.height {
            let row = self.row::<W>(row);
            let values = match row.len() < S::f32s::LEN * W::BYTES {
                true => W::vector(simd, isa::load_partial(simd, row).as_slice()),
                false => W::vector(simd, row),
            };
            maxima = maxima.max(values & F32_MAGNITUDE);
        }
        floats::<S>(maxima)
    }
}

/// The largest magnitude of all `values`, as the bits of an `f32`.
#[inline(never)]
pub(in crate::block) fn largest_bits<W: Wide>(level: Level, values: &[u8]) -> u32 {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn largest<S: Simd, W: Wide>(simd: S, values: &[u8]) -> u32 {
        to_singles::<S, W>(simd, largest_by_lane::<S, W>(simd, values))
            .bitcast::<Lanes<S>>()
            .reduce_max() as u32
    }
    dispatch_any!(level, simd => largest::<_, W>(simd, values))
}
