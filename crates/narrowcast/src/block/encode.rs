//! Quantizes one tensor, tile by tile.

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;

use super::elementwise::map_in_place;
use super::fold::{LANES, Largest, fold_blocks};
use super::layout::{Segment, pieces};
use super::scales::Chooser;
use super::scheme::Family;
use super::{BlockLayout, PerBlock, TILE, largest_magnitude};
use crate::bulk::{Stage, Steps, Tile};
use crate::format::Loss;
use crate::{Cast, Element, Losses};

/// A value is NaN or infinite, and the scheme has no scale to say so.
pub(super) struct NonFinite;

/// The values to quantize.
struct Source<'a> {
    element: Element,
    bytes: &'a [u8],
    widen: Stage,
}

impl Source<'_> {
    fn copy(&self, range: Range<usize>, values: &mut [f32]) {
        self.widen.run(
            0,
            range.len(),
            &self.bytes[range.start * self.element.bytes()..],
            cast_slice_mut(values),
        );
    }

    /// Uses `scratch` only if the values are not `f32` already.
    fn view<'a>(&'a self, range: Range<usize>, scratch: &'a mut [f32; TILE]) -> &'a [f32] {
        if self.element == Element::F32 {
            return &cast_slice(self.bytes)[range];
        }
        self.copy(range.clone(), scratch);
        &scratch[..range.len()]
    }
}

pub(super) struct Encoder<'a> {
    level: Level,
    layout: BlockLayout,
    chooser: Chooser,
    source: Source<'a>,
    narrow: Stage,
    scratch: [f32; TILE],
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        level: Level,
        layout: BlockLayout,
        chooser: Chooser,
        (element, bytes): (Element, &'a [u8]),
        cast: Cast,
        counting: bool,
    ) -> Self {
        let source =
            Source { element, bytes, widen: Stage::new(level, element, Element::F32, Cast::new()) };
        let narrow =
            Stage::new(level, Element::F32, layout.scheme().element(), cast).counting(counting);
        Self { level, layout, chooser, source, narrow, scratch: [0.0; _] }
    }

    /// `shared` stands in for the largest magnitude of a block that is the whole tensor.
    pub(super) fn run(
        &mut self,
        shared: Option<f32>,
        elements: &mut [u8],
        scales: &mut [u8],
    ) -> Result<Losses, NonFinite> {
        let layout = self.layout;
        if layout.is_regular() && shared.is_none() {
            return self.run_fused(elements, scales);
        }
        if layout.block_rows == 1 && layout.block_columns <= TILE && shared.is_none() {
            self.choose_for_short_blocks(scales)?;
        } else {
            self.choose_for_long_blocks(shared, scales)?;
        }
        Ok(layout.tiles().map(|tile| self.encode_segments(tile, elements, scales)).sum())
    }

    fn run_fused(&mut self, elements: &mut [u8], scales: &mut [u8]) -> Result<Losses, NonFinite> {
        let (layout, length) = (self.layout, self.layout.block_columns);
        let (mut codes, mut losses) = (Tile::new(), Losses::default());
        let [mut maxima, mut steps]: [PerBlock; 2] = [[0.0; _]; 2];
        for tile in layout.tiles() {
            let (first, count) = (tile.start / length, tile.len() / length);
            let values = self.source.view(tile.clone(), &mut self.scratch);
            fold_blocks(self.level, Largest, values, length, &mut maxima);
            let finite = check_finite(&layout, &maxima[..count])?;
            self.chooser.choose(
                &maxima[..count],
                values,
                length,
                &mut scales[first * layout.scheme().scale().bytes()..],
            );

            self.chooser.reader.read(scales, first, &mut steps[..count]);
            let (steps, target) = (
                Steps { values: &steps, shift: length.ilog2() },
                &mut elements[layout.byte_of(tile.start)..],
            );
            let fused = finite.then(|| {
                self.narrow.run_scaled(
                    tile.start,
                    tile.len(),
                    cast_slice(values),
                    steps,
                    target,
                    &mut codes,
                )
            });
            losses +=
                fused.flatten().unwrap_or_else(|| self.encode_segments(tile, elements, scales));
        }
        Ok(losses)
    }

    /// Lines blocks up in the scratch tile, padded with zeros, which change no maximum or error.
    fn choose_for_short_blocks(&mut self, scales: &mut [u8]) -> Result<(), NonFinite> {
        let (layout, mut maxima): (_, PerBlock) = (self.layout, [0.0; _]);
        let stride = layout.block_columns.next_multiple_of(LANES);
        for blocks in pieces(0..layout.blocks(), (TILE / stride).min(maxima.len())) {
            let values = &mut self.scratch[..blocks.len() * stride];
            values.fill(0.0);
            for (range, values) in blocks
                .clone()
                .flat_map(|block| layout.rows_of(block))
                .zip(values.chunks_mut(stride))
            {
                self.source.copy(range, values);
            }
            fold_blocks(self.level, Largest, values, stride, &mut maxima);
            let maxima = &maxima[..blocks.len()];
            check_finite(&layout, maxima)?;
            self.chooser.choose(
                maxima,
                values,
                stride,
                &mut scales[blocks.start * layout.scheme().scale().bytes()..],
            );
        }
        Ok(())
    }

    /// No rule for these blocks reads the values themselves.
    fn choose_for_long_blocks(
        &mut self,
        shared: Option<f32>,
        scales: &mut [u8],
    ) -> Result<(), NonFinite> {
        let layout = self.layout;
        for (block, scale) in scales.chunks_mut(layout.scheme().scale().bytes()).enumerate() {
            let ranges = layout.rows_of(block).flat_map(|range| pieces(range, TILE));
            let bits = ranges
                .map(|range| {
                    largest_magnitude(self.source.view(range, &mut self.scratch)).to_bits()
                })
                .max();
            let own = f32::from_bits(bits.unwrap_or(0));
            let finite = check_finite(&layout, &[own])?;
            self.chooser.choose(&[shared.filter(|_| finite).unwrap_or(own)], &[], 0, scale);
        }
        Ok(())
    }

    fn encode_segments(
        &mut self,
        tile: Range<usize>,
        elements: &mut [u8],
        scales: &[u8],
    ) -> Losses {
        let (layout, mut losses) = (self.layout, Losses::default());
        self.source.copy(tile.clone(), &mut self.scratch);
        for Segment { block, elements } in layout.segments(tile.clone()) {
            let values = &mut self.scratch[elements.start - tile.start..elements.end - tile.start];
            let step = self.chooser.reader.read_one(scales, block);
            if step.is_nan() {
                losses.record(Loss::Nan, values.len() as u64);
                values.fill(0.0);
            } else {
                map_in_place(self.level, values, move |value| value / step);
            }
        }
        losses
            + self.narrow.run(
                tile.start,
                tile.len(),
                cast_slice(&self.scratch),
                &mut elements[layout.byte_of(tile.start)..],
            )
    }
}

/// Whether all of `maxima` are finite, unless the scheme needs them to be.
fn check_finite(layout: &BlockLayout, maxima: &[f32]) -> Result<bool, NonFinite> {
    let finite = largest_magnitude(maxima).is_finite();
    if finite || layout.scheme().family() == Family::Exponent { Ok(finite) } else { Err(NonFinite) }
}
