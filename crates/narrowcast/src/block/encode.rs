//! Quantizes one tensor, tile by tile.

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;

use super::elementwise::map_in_place;
use super::fold::{LANES, Largest, fold_blocks};
use super::layout::{Segment, pieces};
use super::magnitude::{largest_bits, raise_maxima};
use super::scales::Chooser;
use super::scheme::Family;
use super::steps::StepTable;
use super::{BlockLayout, PerBlock, TILE};
use crate::bulk::Stage;
use crate::format::Loss;
use crate::{Cast, Element, Losses};

/// A value is NaN or infinite, and the scheme has no scale to say so.
pub(super) struct NonFinite;

/// The values to quantize.
struct Source<'a> {
    element: Element,
    is_f32: bool,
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

    /// Fills `scratch`, unless the values are `f32` already.
    fn widen(&self, range: Range<usize>, scratch: &mut [f32; TILE]) {
        if !self.is_f32 {
            self.copy(range, scratch);
        }
    }

    /// The values, after [`widen`](Self::widen).
    fn view<'a>(&'a self, range: Range<usize>, scratch: &'a [f32; TILE]) -> &'a [f32] {
        if self.is_f32 { &cast_slice(self.bytes)[range] } else { &scratch[..range.len()] }
    }
}

pub(super) struct Encoder<'a> {
    level: Level,
    layout: BlockLayout,
    chooser: Chooser,
    source: Source<'a>,
    table: StepTable,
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
        let source = Source {
            element,
            is_f32: element == Element::F32,
            bytes,
            widen: Stage::new(level, element, Element::F32, Cast::new()),
        };
        let narrow = Stage::new(level, Element::F32, layout.scheme().element(), cast);
        let (narrow, table) = (
            narrow.counting(counting).last(layout.count()),
            StepTable::of_divisors(&chooser.reader),
        );
        Self { level, layout, chooser, source, table, narrow, scratch: [0.0; _] }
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
            return self.run_regular(elements, scales);
        }
        // Bands of rows are encoded as soon as their scales are known, while still in the cache.
        let ([bands, across], size) = (layout.scale_shape(), layout.scheme().scale().bytes());
        let band = layout.block_rows * layout.row_length();
        let (mut losses, mut done, mut finite) = (Losses::default(), 0, true);
        for bands in pieces(0..bands, (TILE / band.max(1)).max(1)) {
            finite &= if layout.block_rows == 1 && layout.block_columns <= TILE && shared.is_none()
            {
                self.choose_for_short_blocks(bands.start * across..bands.end * across, scales)?
            } else {
                self.choose_for_long_blocks(bands.clone(), shared, scales)?
            };
            let end = if bands.end * band < layout.count() {
                bands.end * band / 16 * 16
            } else {
                layout.count()
            };
            for tile in pieces(done..end, TILE) {
                self.source.widen(tile.clone(), &mut self.scratch);
                losses +=
                    self.encode_tile(tile, finite, elements, &scales[..bands.end * across * size]);
            }
            done = end;
        }
        Ok(losses)
    }

    fn run_regular(&mut self, elements: &mut [u8], scales: &mut [u8]) -> Result<Losses, NonFinite> {
        let (layout, length) = (self.layout, self.layout.block_columns);
        let (mut maxima, mut losses): (PerBlock, _) = ([0.0; _], Losses::default());
        for tile in pieces(0..layout.count(), TILE) {
            self.source.widen(tile.clone(), &mut self.scratch);
            let values = self.source.view(tile.clone(), &self.scratch);
            fold_blocks(self.level, Largest, values, length, &mut maxima);
            let (first, maxima) =
                (tile.start >> length.ilog2(), &maxima[..tile.len() >> length.ilog2()]);
            let finite = self.check_finite(maxima)?;
            self.chooser.choose(maxima, values, length, first, scales);
            let chosen = &scales[..(first + maxima.len()) * layout.scheme().scale().bytes()];
            losses += self.encode_tile(tile, finite, elements, chosen);
        }
        Ok(losses)
    }

    /// Lines blocks up in the scratch tile, padded with zeros, which change no maximum or error.
    /// Returns whether all are finite.
    fn choose_for_short_blocks(
        &mut self,
        blocks: Range<usize>,
        scales: &mut [u8],
    ) -> Result<bool, NonFinite> {
        let (layout, mut maxima, mut finite): (_, PerBlock, _) = (self.layout, [0.0; _], true);
        let stride = layout.block_columns.next_multiple_of(LANES);
        for blocks in pieces(blocks, (TILE / stride).min(maxima.len())) {
            let values = &mut self.scratch[..blocks.len() * stride];
            values.fill(0.0);
            for (block, values) in blocks.clone().zip(values.chunks_mut(stride)) {
                self.source.copy(layout.elements_of(block), values);
            }
            fold_blocks(self.level, Largest, values, stride, &mut maxima);
            let (maxima, values) =
                (&maxima[..blocks.len()], &self.scratch[..blocks.len() * stride]);
            finite &= self.check_finite(maxima)?;
            self.chooser.choose(maxima, values, stride, blocks.start, scales);
        }
        Ok(finite)
    }

    /// No rule for these blocks reads the values themselves. Returns whether all are finite.
    fn choose_for_long_blocks(
        &self,
        bands: Range<usize>,
        shared: Option<f32>,
        scales: &mut [u8],
    ) -> Result<bool, NonFinite> {
        let (layout, Source { element, bytes, .. }) = (self.layout, &self.source);
        let (across, size) = (layout.scale_shape()[1], element.bytes());
        let row_bytes = layout.row_length() * size;
        let (mut buffer, mut finite): (PerBlock, _) = ([0.0; _], true);
        for band in bands {
            let rows = &bytes[band * layout.block_rows * row_bytes..];
            let rows = &rows[..rows.len().min(layout.block_rows * row_bytes)];
            // Blocks of whole rows are contiguous.
            let (row_bytes, width) = if across == 1 {
                (rows.len(), rows.len())
            } else {
                (row_bytes, layout.block_columns * size)
            };
            for columns in pieces(0..across, buffer.len()) {
                let maxima = &mut buffer[..columns.len()];
                maxima.fill(0.0);
                for row in rows.chunks(row_bytes) {
                    raise_maxima(
                        self.level,
                        *element,
                        &row[columns.start * width..],
                        width,
                        maxima,
                    );
                }
                finite &= self.check_finite(maxima)?;
                if let Some(shared) = shared.filter(|_| finite) {
                    maxima.fill(shared);
                }
                self.chooser.choose(maxima, &[], 0, band * across + columns.start, scales);
            }
        }
        Ok(finite)
    }

    /// The source has widened `tile` into the scratch tile. `scales` are those chosen so far.
    fn encode_tile(
        &mut self,
        tile: Range<usize>,
        finite: bool,
        elements: &mut [u8],
        scales: &[u8],
    ) -> Losses {
        let Self { level, layout, chooser, source, table, narrow, scratch } = self;
        let mut losses = Losses::default();
        layout.traverse(tile.clone(), |range, stretch| {
            let (target, offset) =
                (&mut elements[layout.byte_of(range.start)..], range.start - tile.start);
            if let Some(stretch) = stretch {
                let steps = table.steps(&chooser.reader, scales, stretch);
                let values = cast_slice(&source.view(tile.clone(), scratch)[offset..]);
                let count = if finite { stretch.count } else { 0 };
                return narrow.run_scaled(range.start, count, values, steps, target, &mut losses);
            }
            let values = &mut scratch[offset..][..range.len()];
            if source.is_f32 {
                source.copy(range.clone(), values);
            }
            for Segment { block, elements } in layout.segments(range.clone()) {
                let values = &mut values[elements.start - range.start..elements.end - range.start];
                let step = chooser.reader.read_one(scales, block);
                if step.is_nan() {
                    losses.record(Loss::Nan, values.len() as u64);
                    values.fill(0.0);
                } else {
                    map_in_place(*level, values, move |value| value / step);
                }
            }
            losses += narrow.run(range.start, range.len(), cast_slice(values), target);
            range.len()
        });
        losses
    }

    /// Whether all of `maxima` are finite, unless the scheme needs them to be.
    fn check_finite(&self, maxima: &[f32]) -> Result<bool, NonFinite> {
        let finite =
            largest_bits(self.level, Element::F32, cast_slice(maxima)) < f32::INFINITY.to_bits();
        if finite || self.layout.scheme().family() == Family::Exponent {
            Ok(finite)
        } else {
            Err(NonFinite)
        }
    }
}
