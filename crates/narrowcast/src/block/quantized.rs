use alloc::vec;
use alloc::vec::Vec;

use super::{BlockLayout, BlockSource, QuantizedView, Quantizer, TensorScale};
use crate::{Error, Scalar};

/// A quantized tensor that owns its buffers. [`Quantizer`] has an example.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantized {
    layout: BlockLayout,
    elements: Vec<u8>,
    scales: Vec<u8>,
    tensor_scale: Option<TensorScale>,
}

impl Quantizer {
    /// Like [`quantize_into`](Self::quantize_into), into new buffers.
    ///
    /// # Errors
    ///
    /// As for [`quantize_into`](Self::quantize_into).
    pub fn quantize<T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
    ) -> Result<Quantized, Error> {
        let layout = self.layout(values.len(), row_length)?;
        let (mut elements, mut scales) =
            (vec![0; layout.element_bytes()], vec![0; layout.scale_bytes()]);
        let tensor_scale =
            self.quantize_into(values, row_length, &mut elements, &mut scales)?.tensor_scale;
        Ok(Quantized { layout, elements, scales, tensor_scale })
    }
}

impl Quantized {
    /// The same tensor, borrowed.
    pub fn view(&self) -> QuantizedView<'_> {
        QuantizedView {
            layout: self.layout,
            elements: &self.elements,
            scales: &self.scales,
            tensor_scale: self.tensor_scale,
        }
    }

    /// The scheme and the shape.
    pub const fn layout(&self) -> BlockLayout {
        self.layout
    }

    /// The packed codes of the elements.
    pub const fn elements(&self) -> &[u8] {
        self.elements.as_slice()
    }

    /// The little-endian codes of the scales.
    pub const fn scales(&self) -> &[u8] {
        self.scales.as_slice()
    }

    /// The scale over all the blocks, which only NVFP4 has.
    pub const fn tensor_scale(&self) -> Option<TensorScale> {
        self.tensor_scale
    }

    /// As [`QuantizedView::dequantize_into`].
    ///
    /// # Panics
    ///
    /// If `values` has another length than the tensor.
    #[track_caller]
    pub fn dequantize_into<T: Scalar>(&self, values: &mut [T]) {
        self.view().dequantize_into(values);
    }

    /// Like [`dequantize_into`](Self::dequantize_into), into a new vector.
    pub fn dequantize<T: Scalar>(&self) -> Vec<T> {
        self.view().dequantize()
    }
}

impl QuantizedView<'_> {
    /// Like [`dequantize_into`](Self::dequantize_into), into a new vector.
    pub fn dequantize<T: Scalar>(&self) -> Vec<T> {
        let mut values = vec![T::default(); self.layout.count()];
        self.dequantize_into(&mut values);
        values
    }
}
