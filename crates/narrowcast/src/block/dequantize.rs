use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;

use super::elementwise::map_in_place;
use super::layout::Segment;
use super::scales::StepReader;
use super::{BlockLayout, PerBlock, TILE, TensorScale};
use crate::bulk::{Stage, Steps, Tile, best_level};
use crate::scalar::as_bytes_mut;
use crate::{Cast, Element, Error, Scalar};

const QUIET_NAN: f32 = <f32 as crate::Numeric>::LIMITS.quiet_nan().unwrap();

/// A quantized tensor in borrowed buffers.
///
/// ```
/// use narrowcast::{BF16, QuantizedView, Scheme};
///
/// // The e2m1 codes of 1, 6, -0.5 and 0, under the scale 2^3.
/// let view = QuantizedView::new(Scheme::MXFP4.layout(4, 4)?, &[0x72, 0x09], &[0x82], None)?;
/// let mut values = [BF16::ZERO; 4];
/// view.dequantize_into(&mut values);
/// assert_eq!(values.map(BF16::to_f32), [8.0, 48.0, -4.0, 0.0]);
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuantizedView<'a> {
    pub(super) layout: BlockLayout,
    pub(super) elements: &'a [u8],
    pub(super) scales: &'a [u8],
    pub(super) tensor_scale: Option<TensorScale>,
}

impl<'a> QuantizedView<'a> {
    /// Views buffers that were quantized elsewhere.
    ///
    /// # Errors
    ///
    /// If a buffer's length is not the layout's, or there is a tensor scale without
    /// [`Scheme::has_tensor_scale`](crate::Scheme::has_tensor_scale), or the reverse.
    pub fn new(
        layout: BlockLayout,
        elements: &'a [u8],
        scales: &'a [u8],
        tensor_scale: Option<TensorScale>,
    ) -> Result<Self, Error> {
        layout.check(elements, scales)?;
        if tensor_scale.is_some() != layout.scheme().has_tensor_scale() {
            return Err(Error::invalid(
                "NVFP4 needs a tensor scale, and no other scheme takes one",
            ));
        }
        Ok(Self { layout, elements, scales, tensor_scale })
    }

    /// The scheme and the shape.
    pub const fn layout(&self) -> BlockLayout {
        self.layout
    }

    /// The packed codes of the elements.
    pub const fn elements(&self) -> &'a [u8] {
        self.elements
    }

    /// The little-endian codes of the scales.
    pub const fn scales(&self) -> &'a [u8] {
        self.scales
    }

    /// The scale over all the blocks, which only NVFP4 has.
    pub const fn tensor_scale(&self) -> Option<TensorScale> {
        self.tensor_scale
    }

    /// Multiplies each element by its step in `f32`, and converts that with the default [`Cast`].
    /// Any NaN is positive.
    ///
    /// # Panics
    ///
    /// If `values` has another length than the tensor.
    #[track_caller]
    pub fn dequantize_into<T: Scalar>(&self, values: &mut [T]) {
        assert_eq!(values.len(), self.layout.count(), "the tensor and the slice differ in length");
        self.decode(best_level(), T::ELEMENT, as_bytes_mut(values));
    }

    pub(super) fn decode(&self, level: Level, to: Element, target: &mut [u8]) {
        let (layout, count) = (self.layout, self.layout.count());
        let (direct, length) = (to == Element::F32, layout.block_columns);
        let reader = StepReader::new(level, layout.scheme(), self.tensor_scale);
        let widen = Stage::new(level, layout.scheme().element(), Element::F32, Cast::new());
        let widen_into_target =
            Stage::new(level, layout.scheme().element(), Element::F32, Cast::new()).last(count);
        let finish = Stage::new(level, Element::F32, to, Cast::new()).unpacked_target().last(count);

        let (mut codes, mut scratch) = (Tile::new(), [0.0_f32; TILE]);
        let mut steps: PerBlock = [0.0; _];
        for (tile, target) in layout.tiles().zip(target.chunks_mut(TILE * to.bytes())) {
            let source = &self.elements[layout.byte_of(tile.start)..];
            let fused = layout.is_regular() && {
                reader.read(self.scales, tile.start / length, &mut steps[..tile.len() / length]);
                let steps = Steps { values: &steps, shift: length.ilog2() };
                let (stage, values) = if direct {
                    (&widen_into_target, &mut *target)
                } else {
                    (&widen, cast_slice_mut(&mut scratch))
                };
                stage.run_scaled(0, tile.len(), source, steps, values, &mut codes).is_some()
            };
            if !fused {
                widen.run(0, tile.len(), source, cast_slice_mut(&mut scratch));
                self.multiply_segments(level, &reader, tile.clone(), &mut scratch);
            }
            if !(fused && direct) {
                finish.run(0, tile.len(), cast_slice(&scratch), target);
            }
        }
    }

    fn multiply_segments(
        &self,
        level: Level,
        reader: &StepReader,
        tile: Range<usize>,
        values: &mut [f32],
    ) {
        for Segment { block, elements } in self.layout.segments(tile.clone()) {
            let step = reader.read_one(self.scales, block);
            let values = &mut values[elements.start - tile.start..elements.end - tile.start];
            map_in_place(level, values, move |value| {
                if (value * step).is_nan() { QUIET_NAN } else { value * step }
            });
        }
    }
}
