use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;

use super::elementwise::map_in_place;
use super::layout::Segment;
use super::steps::{StepReader, StepTable};
use super::{BlockLayout, TILE, TensorScale};
use crate::bulk::{Stage, best_level};
use crate::scalar::as_bytes_mut;
use crate::{Cast, Element, Error, Losses, Scalar};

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
        self.decode(best_level(), T::ELEMENT, self.layout.count(), as_bytes_mut(values));
    }

    /// `total` counts the whole output, of which this may be a piece.
    pub(super) fn decode(&self, level: Level, to: Element, total: usize, target: &mut [u8]) {
        let (layout, count) = (self.layout, self.layout.count());
        let stage = |from, to| Stage::new(level, from, to, Cast::new()).unpacked_target();
        let element = layout.scheme().element();
        let reader = StepReader::new(level, layout.scheme(), self.tensor_scale);
        let (mut table, express) = (StepTable::new(&reader), stage(element, to).last(total));
        // Most tensors never need these.
        let mut by_tile = None;

        layout.traverse(0..count, |range, stretch| {
            let source = &self.elements[layout.byte_of(range.start)..];
            let target = &mut target[range.start * to.bytes()..];
            if let Some(stretch) = stretch {
                let (steps, losses) =
                    (table.steps(&reader, self.scales, stretch), &mut Losses::default());
                return express.run_scaled(0, stretch.count, source, steps, target, losses);
            }
            let (widen, finish, scratch) = by_tile.get_or_insert_with(|| {
                (stage(element, Element::F32), stage(Element::F32, to).last(total), [0.0; TILE])
            });
            widen.run(0, range.len(), source, cast_slice_mut(scratch));
            self.multiply_segments(level, &reader, range.clone(), scratch);
            finish.run(0, range.len(), cast_slice(scratch), target);
            range.len()
        });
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
