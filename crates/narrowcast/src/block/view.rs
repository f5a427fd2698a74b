use core::ops::Range;

use fearless_simd::Level;

use super::kernel::{Dequantize, TargetLoops};
use super::{BlockLayout, TensorScale};
use crate::scalar::as_bytes_mut;
use crate::simd::best_level;
use crate::simd::isa::Output;
use crate::{Error, Scalar};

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
    /// [`Scheme::has_tensor_scale`](crate::Scheme::has_tensor_scale), or the reverse; or if
    /// that is NaN, or makes every step infinite. Steps of zero are allowed, because other
    /// libraries write them for a tensor of zeros.
    #[inline]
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
        if tensor_scale.is_some_and(|tensor_scale| !tensor_scale.is_readable()) {
            return Err(Error::invalid("the tensor scale is NaN, or makes every step infinite"));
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

    /// The little-endian codes of the scales, each followed by that of any offset.
    pub const fn scales(&self) -> &'a [u8] {
        self.scales
    }

    /// The scale over all the blocks, which only NVFP4 has.
    pub const fn tensor_scale(&self) -> Option<TensorScale> {
        self.tensor_scale
    }

    /// Some of the rows, as a tensor of their own. It copies nothing, and is cheap enough to call for
    /// each row of a matrix-vector product.
    ///
    /// ```
    /// use narrowcast::{Quantizer, Scheme};
    ///
    /// let values: Vec<f32> = (0..4 * 32).map(|i| (i / 32) as f32).collect();
    /// let quantized = Quantizer::new(Scheme::MXFP4).quantize(&values, 32)?;
    /// assert_eq!(quantized.view().rows(3..4)?.dequantize::<f32>(), [3.0; 32]);
    /// # Ok::<(), narrowcast::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the tensor lacks those rows, or they start within a byte of the elements, or they start
    /// within a tile and reach into the next.
    #[inline(always)]
    pub fn rows(&self, rows: Range<usize>) -> Result<Self, Error> {
        let piece = self.layout.rows(rows)?;
        let elements = &self.elements[piece.elements];
        Ok(Self { layout: piece.layout, elements, scales: &self.scales[piece.scales], ..*self })
    }

    /// Multiplies each element by its step in `f32`, with any [`Offset`](crate::Offset), and converts
    /// that with the default [`Cast`](crate::Cast). Any NaN is positive.
    ///
    /// # Panics
    ///
    /// If `values` has another length than the tensor.
    #[inline]
    #[track_caller]
    pub fn dequantize_into<T: Scalar>(&self, values: &mut [T]) {
        assert!(values.len() == self.layout.count(), "the tensor and the slice differ in length");
        self.decode(best_level(), &Output::new(size_of_val(values)), values);
    }

    #[inline]
    pub(super) fn decode<T: Scalar>(&self, level: Level, output: &Output, values: &mut [T]) {
        let loops = const { &TargetLoops::select(T::ELEMENT) };
        Dequantize { level, stores: output.stores(), loops, view: self }.run(as_bytes_mut(values));
    }
}
