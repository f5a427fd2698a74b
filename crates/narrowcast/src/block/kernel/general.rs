//! Quantizes and dequantizes panels of any shape and any values, a tile of `f32` at a time.
//!
//! ```text
//! encode, for each tile:                      decode, for each tile:
//!     cast the values to f32                      cast the codes to f32
//!     subtract any offsets                        look them up in any codebook
//!     divide by the steps                         multiply by the steps, with any offsets
//!     cast to codes, or search a codebook         cast to the target
//! ```

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;

use super::steps::Steps;
use super::sweep::byte_of;
use crate::block::codes::Codes;
use crate::block::panel::Panel;
use crate::bulk::{Constants, Job, Loops, Plan, Side};
use crate::format::{Loss, low_mask};
use crate::simd::isa::Stores;
use crate::{Cast, Element, Losses, Numeric, Offset, Overflow, Rounding, Scheme};

/// This many values stay in the L1 cache.
const TILE: usize = 1024;

/// Every eighth element starts at a whole byte.
const ALIGNED: usize = 8;

/// The casts from quotients to one kind of codes.
#[derive(Clone, Copy)]
pub(super) struct NarrowingLoops {
    nearest: Loops,
    other_modes: Loops,
}

#[inline]
pub(super) const fn select_narrowing(codes: Codes, counting: bool) -> NarrowingLoops {
    let source = Side::unpacked(Element::F32);
    let target = Side::packed(codes.traits().element);
    let cast = Cast::new().overflow(Overflow::Saturate);
    NarrowingLoops {
        nearest: Plan::new(source, target, cast, counting).loops,
        other_modes: Plan::new(source, target, cast.rounding(Rounding::TowardZero), counting).loops,
    }
}

/// The cast from `source` to `f32`.
#[inline]
pub(super) const fn widening(source: Element) -> Plan {
    Plan::new(Side::packed(source), Side::unpacked(Element::F32), Cast::new(), false)
}

/// Cuts a panel into runs of up to a tile, each with the column that it starts at.
fn tiles(panel: &Panel) -> impl Iterator<Item = (Range<usize>, usize)> + use<> {
    let width = panel.width;
    panel.row_starts().flat_map(move |row| {
        (0..width)
            .step_by(TILE)
            .map(move |column| (row + column..row + width.min(column + TILE), column))
    })
}

/// Calls `apply` on each run of `values` that shares a step, with the index of its block. They start
/// at `column` of the panel.
#[inline(always)]
fn for_each_block(
    panel: &Panel,
    column: usize,
    mut values: &mut [f32],
    mut apply: impl FnMut(&mut [f32], usize),
) {
    let mut length = panel.block_width - column % panel.block_width;
    for index in column / panel.block_width..panel.blocks {
        let (block, rest) = values.split_at_mut(length.min(values.len()));
        apply(block, index);
        if rest.is_empty() {
            break;
        }
        values = rest;
        length = panel.block_width;
    }
}

pub(super) struct GeneralEncoder<'a> {
    level: Level,
    scheme: Scheme,
    widen: &'a Plan,
    narrow: Plan,
    cast: Cast,
    tile: [f32; TILE],
}

impl<'a> GeneralEncoder<'a> {
    pub(super) fn new(
        level: Level,
        scheme: Scheme,
        widen: &'a Plan,
        narrowing: &NarrowingLoops,
        cast: Cast,
    ) -> Self {
        let loops = if cast.rounding == Rounding::TiesToEven {
            narrowing.nearest
        } else {
            narrowing.other_modes
        };
        let constants = Constants::new(Element::F32, loops.target.element, cast);
        Self { level, scheme, widen, narrow: Plan { constants, loops }, cast, tile: [0.0; _] }
    }

    /// `values` and `elements` are those of the whole tensor.
    pub(super) fn encode(
        &mut self,
        panel: &Panel,
        steps: &Steps,
        values: &[u8],
        elements: &mut [u8],
    ) -> Losses {
        let mut losses = Losses::default();
        for (range, column) in tiles(panel) {
            let tile = &mut self.tile[..range.len()];
            let source = &values[self.widen.loops.source.bytes(range.start)..];
            Job::new(self.widen, self.level, Stores::CACHED).run(
                Cast::new(),
                tile.len(),
                source,
                cast_slice_mut(tile),
            );
            for_each_block(panel, column, tile, |block, index| match self.scheme.offset() {
                Some(_) => {
                    shift_and_divide(block, steps.offsets[index], steps.steps[index], &mut losses)
                }
                None => divide(block, steps.steps[index], &mut losses),
            });
            if let Some(codebook) = self.scheme.codes.traits().codebook {
                // A code is a whole number, which every mode then keeps.
                for (quotient, index) in tile.iter_mut().zip(range.clone()) {
                    let (code, loss) = codebook.round(*quotient, self.cast.at(index as u64));
                    losses.record(loss, 1);
                    *quotient = code as f32;
                }
            }
            losses += self.store(range, elements);
        }
        // Beside an offset, the code 0 is no zero.
        if self.scheme.offset().is_some() { losses.without_underflows() } else { losses }
    }

    /// Rounds the tile into `range` of the elements, and leaves their neighbours as they are.
    fn store(&self, range: Range<usize>, elements: &mut [u8]) -> Losses {
        let element = self.narrow.loops.target.element;
        let bits = element.bits() as usize;
        let unit = if bits == 8 { 1 } else { ALIGNED };
        let start = range.start.next_multiple_of(unit).min(range.end);
        let end = (range.end / unit * unit).max(start);
        let quotients = cast_slice(&self.tile[start - range.start..]);
        let job = Job::new(&self.narrow, self.level, Stores::CACHED);
        let mut losses = job.run(
            self.cast.at(start as u64),
            end - start,
            quotients,
            &mut elements[byte_of(start, bits)..],
        );
        for index in (range.start..start).chain(end..range.end) {
            let quotient = Element::F32.exact(self.tile[index - range.start].to_bits().into());
            let rounded = element.round(quotient, self.cast.at(index as u64));
            losses.record(rounded.loss, 1);
            let shift = index % ALIGNED * bits % 8;
            let bytes = &mut elements[byte_of(index, bits)..][..(shift + bits).div_ceil(8)];
            let [mask, code] =
                [low_mask(bits as u32), rounded.code].map(|field| (field << shift).to_le_bytes());
            for (index, byte) in bytes.iter_mut().enumerate() {
                *byte = *byte & !mask[index] | code[index];
            }
        }
        losses
    }
}

/// Records the losses that the quotients no longer show.
#[inline(always)]
fn divide(block: &mut [f32], step: f32, losses: &mut Losses) {
    if step.is_nan() {
        losses.record(Loss::Nan, block.len() as u64);
        return block.fill(0.0);
    }
    let mut vanished = 0;
    for value in block {
        let quotient = *value / step;
        vanished += u32::from((quotient == 0.0) & (*value != 0.0));
        *value = quotient;
    }
    losses.record(Loss::Underflow, vanished.into());
}

/// A value that the lowest code is nearest to has lost nothing, though it lie below the offset.
#[inline(always)]
fn shift_and_divide(block: &mut [f32], offset: f32, step: f32, losses: &mut Losses) {
    let mut clipped = 0;
    for value in block {
        let quotient = (*value - offset) / step;
        clipped += u32::from(quotient < -0.5);
        *value = if quotient > 0.0 { quotient } else { 0.0 };
    }
    losses.record(Loss::Overflow, clipped.into());
}

/// Replaces each value by `decode` of it. Processors differ in the NaNs that they make.
#[inline(always)]
fn decode_each(block: &mut [f32], decode: impl Fn(f32) -> f32) {
    const QUIET_NAN: f32 = f32::LIMITS.quiet_nan().unwrap();
    for value in block {
        let decoded = decode(*value);
        *value = if decoded.is_nan() { QUIET_NAN } else { decoded };
    }
}

pub(super) struct GeneralDecoder<'a> {
    scheme: Scheme,
    widen: Job<'a>,
    finish: Job<'a>,
    tile: [f32; ALIGNED + TILE],
}

impl<'a> GeneralDecoder<'a> {
    pub(super) fn new(
        level: Level,
        scheme: Scheme,
        widen: &'a Plan,
        finish: &'a Plan,
        stores: Stores<'a>,
    ) -> Self {
        Self {
            scheme,
            widen: Job::new(widen, level, Stores::CACHED),
            finish: Job::new(finish, level, stores),
            tile: [0.0; _],
        }
    }

    /// `elements` and `values` are those of the whole tensor.
    pub(super) fn decode(
        &mut self,
        panel: &Panel,
        steps: &Steps,
        elements: &[u8],
        values: &mut [u8],
    ) {
        for (range, column) in tiles(panel) {
            let skipped = range.start % ALIGNED;
            let tile = &mut self.tile[..skipped + range.len()];
            let source = &elements[self.widen.loops.source.bytes(range.start - skipped)..];
            self.widen.run(Cast::new(), tile.len(), source, cast_slice_mut(tile));
            let tile = &mut tile[skipped..];
            if let Some(codebook) = self.scheme.codes.traits().codebook {
                tile.iter_mut().for_each(|code| *code = codebook.value(*code as usize));
            }
            for_each_block(panel, column, tile, |block, index| {
                let step = steps.steps[index];
                match self.scheme.offset().map(|kind| (kind, steps.offsets[index])) {
                    None => decode_each(block, |element| element * step),
                    Some((Offset::Added, offset)) => {
                        decode_each(block, |code| code * step + offset)
                    }
                    Some((Offset::ZeroPoint, zero)) => {
                        decode_each(block, |code| (code - zero) * step)
                    }
                }
            });
            let target = &mut values[self.finish.loops.target.bytes(range.start)..];
            self.finish.run(Cast::new(), tile.len(), cast_slice(tile), target);
        }
    }
}
