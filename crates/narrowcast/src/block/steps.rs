//! Turns stored scales into steps.

use core::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::Level;

use super::elementwise::map_in_place;
use super::layout::Stretch;
use super::{Scheme, TensorScale};
use crate::bulk::{Stage, Steps};
use crate::{Cast, Element, Format};

const EVERY_BYTE: [u8; 256] = {
    let (mut bytes, mut byte) = ([0; 256], 0);
    while byte < 256 {
        bytes[byte] = byte as u8;
        byte += 1;
    }
    bytes
};

/// A step is what an element's value is multiplied by.
pub(super) struct StepReader {
    pub level: Level,
    scale: Element,
    pub scale_bytes: usize,
    decode: Stage,
    pub tensor_scale: Option<TensorScale>,
    unit: f32,
}

impl StepReader {
    pub(super) fn new(level: Level, scheme: Scheme, tensor_scale: Option<TensorScale>) -> Self {
        let decode = Stage::new(level, scheme.scale(), Element::F32, Cast::new());
        Self {
            level,
            scale: scheme.scale(),
            scale_bytes: scheme.scale().bytes(),
            decode,
            tensor_scale,
            unit: scheme.unit(),
        }
    }

    /// Fills `steps` from the blocks of `scales` that start with `first`.
    pub(super) fn read(&self, scales: &[u8], first: usize, steps: &mut [f32]) {
        self.decode.run(0, steps.len(), &scales[first * self.scale_bytes..], cast_slice_mut(steps));
        if let Some(tensor_scale) = self.tensor_scale {
            map_in_place(self.level, steps, move |scale| tensor_scale.step(scale));
        } else if self.unit != 1.0 {
            let unit = self.unit;
            map_in_place(self.level, steps, move |scale| scale * unit);
        }
    }

    /// For a block that comes alone.
    pub(super) fn read_one(&self, scales: &[u8], block: usize) -> f32 {
        let mut code = [0; 8];
        code[..self.scale_bytes]
            .copy_from_slice(&scales[block * self.scale_bytes..][..self.scale_bytes]);
        let scale = self.scale.decode(u64::from_le_bytes(code)) as f32;
        self.tensor_scale.map_or(scale * self.unit, |tensor_scale| tensor_scale.step(scale))
    }
}

/// The steps as the express loops take them.
pub(super) struct StepTable {
    /// The step of each one-byte scale, or else the steps of `blocks`.
    table: [f32; 256],
    inverted: bool,
    blocks: Range<usize>,
}

impl StepTable {
    pub(super) fn new(reader: &StepReader) -> Self {
        let mut table = [0.0; 256];
        if reader.scale_bytes == 1 {
            reader.read(&EVERY_BYTE, 0, &mut table);
        }
        Self { table, inverted: false, blocks: 0..0 }
    }

    /// For quantizing. The reciprocal of every e8m0 scale is exact, and multiplying is faster.
    pub(super) fn of_divisors(reader: &StepReader) -> Self {
        let mut steps = Self::new(reader);
        steps.inverted = reader.scale == Format::F8E8M0FNU.into() && reader.unit == 1.0;
        if steps.inverted {
            map_in_place(reader.level, &mut steps.table, f32::recip);
        }
        steps
    }

    /// Shortens `stretch` to the blocks that it has room for. `scales` may grow between calls, but
    /// not change.
    pub(super) fn steps<'a>(
        &'a mut self,
        reader: &StepReader,
        scales: &'a [u8],
        stretch: &mut Stretch,
    ) -> Steps<'a> {
        let Stretch { count, block, skipped, shift } = *stretch;
        let inverted = self.inverted;
        if reader.scale_bytes == 1 {
            return Steps { codes: &scales[block..], table: &self.table, inverted, shift, skipped };
        }
        let end = block + ((skipped + count - 1) >> shift) + 1;
        if block < self.blocks.start || end > self.blocks.end {
            self.blocks = block..(scales.len() / reader.scale_bytes).min(block + self.table.len());
            reader.read(scales, block, &mut self.table[..self.blocks.len()]);
        }
        if end > self.blocks.end {
            stretch.count = (self.blocks.len() << shift) - skipped;
        }
        Steps {
            codes: &EVERY_BYTE[block - self.blocks.start..],
            table: &self.table,
            inverted,
            shift,
            skipped,
        }
    }
}
