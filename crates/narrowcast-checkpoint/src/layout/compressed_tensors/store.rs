//! Writes weights in the layout.

use narrowcast::{Block, Element, I4, Scalar, TensorScale};

use super::config;
use crate::container::{Checkpoint, TensorInfo};
use crate::error::Result;
use crate::io::{Sink, Window};
use crate::layout::{Encoding, Store, divisor};
use crate::model::Selection;
use crate::values::Blocks;

pub(crate) struct CompressedTensorsStore {
    /// Whether mxfp8's activations are quantized even unasked.
    pub declares_mxfp8_activations: bool,
}

impl Store for CompressedTensorsStore {
    /// The codes, their scales, and then any tensor scales or the shape.
    fn tensors(&self, weight: &Encoding) -> Vec<TensorInfo> {
        let scheme = weight.scheme;
        let codes = match scheme.element() {
            I4::ELEMENT => weight.codes("weight_packed", Element::I32),
            Element::F4E2M1FN => weight.codes("weight_packed", Element::U8),
            element => weight.codes("weight", element),
        };
        let grid: &[u64] = if scheme.block() == Block::Tensor { &[1] } else { &weight.grid() };
        let scales = weight.tensor("weight_scale", weight.stored_scale(), grid);
        let float = |last| weight.tensor(last, Element::F32, &[1]);
        let extras = [
            (scheme.element() == I4::ELEMENT)
                .then(|| weight.tensor("weight_shape", Element::I64, &[2])),
            scheme.has_tensor_scale().then(|| float("weight_global_scale")),
            weight.input_scale.map(|_| float("input_global_scale")),
        ];
        [codes, scales].into_iter().chain(extras.into_iter().flatten()).collect()
    }

    fn write(
        &self,
        weight: &Encoding,
        window: &Window,
        blocks: Blocks<'_>,
        sink: &Sink<'_>,
    ) -> Result<()> {
        let is_int4 = weight.scheme.element() == I4::ELEMENT;
        if is_int4 {
            // Each code is stored with 8 added.
            blocks.elements.iter_mut().for_each(|byte| *byte ^= 0x88);
        }
        weight.write_codes(window, blocks.elements, sink)?;
        weight.write_scales(1, window, blocks.scales, sink)?;
        if !window.is_first() {
            return Ok(());
        }
        if is_int4 {
            return sink.write(2, 0, weight.info.matrix().map(u64::to_le_bytes).as_flattened());
        }
        let mut global_scales =
            (2..).zip(blocks.tensor_scale.into_iter().chain(weight.input_scale));
        global_scales
            .try_for_each(|(output, scale)| sink.write(output, 0, &divisor(scale).to_le_bytes()))
    }

    fn record(&self, checkpoint: &mut Checkpoint, selection: &Selection) {
        config::record(checkpoint, &config::describe(selection, self));
    }

    fn tensor_scale(&self, largest_magnitude: f32) -> Option<TensorScale> {
        Some(TensorScale::divisor_for(largest_magnitude))
    }
}
