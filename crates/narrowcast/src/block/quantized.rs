use alloc::vec;
use alloc::vec::Vec;

use super::importance::Importance;
use super::{BlockLayout, BlockSource, QuantizedView, Quantizer, TensorScale, WeightedQuantizer};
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
        self.quantize_with(None, values, row_length)
    }

    fn quantize_with<T: BlockSource>(
        &self,
        importance: Option<Importance<'_>>,
        values: &[T],
        row_length: usize,
    ) -> Result<Quantized, Error> {
        let layout = self.scheme.layout(values.len(), row_length)?;
        let mut elements = vec![0; layout.element_bytes()];
        let mut scales = vec![0; layout.scale_bytes()];
        let (view, _) =
            self.run_whole::<T, false>(importance, values, row_length, &mut elements, &mut scales)?;
        Ok(Quantized { tensor_scale: view.tensor_scale, layout, elements, scales })
    }
}

impl WeightedQuantizer<'_> {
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
        self.quantizer.quantize_with(Some(self.checked(row_length)?), values, row_length)
    }
}

impl Quantized {
    /// Takes buffers that were quantized elsewhere.
    ///
    /// # Errors
    ///
    /// As for [`QuantizedView::new`].
    pub fn new(
        layout: BlockLayout,
        elements: Vec<u8>,
        scales: Vec<u8>,
        tensor_scale: Option<TensorScale>,
    ) -> Result<Self, Error> {
        QuantizedView::new(layout, &elements, &scales, tensor_scale)?;
        Ok(Self { layout, elements, scales, tensor_scale })
    }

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

    /// The little-endian codes of the scales, each followed by that of any offset.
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
