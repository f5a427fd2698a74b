//! Writes weights in the layout.

use narrowcast::{Block, Element, Scheme, TensorScale, swizzle, swizzled_bytes};

use super::ComfyUi;
use crate::container::{Checkpoint, TensorInfo};
use crate::error::Result;
use crate::io::{Sink, Window};
use crate::layout::{Encoding, Store, multiplier};
use crate::model::Selection;
use crate::values::{Blocks, SWIZZLE_TILE};

/// ComfyUI quantizes a layer's input too, unless it is told otherwise. It finds scales for that as
/// it goes, except under plain FP8, where it clips the input at 448.
fn layer_config(weight: &Encoding) -> &'static [u8] {
    match weight.scheme {
        Scheme::NVFP4 => br#"{"format": "nvfp4"}"#,
        Scheme::MXFP8 => br#"{"format": "mxfp8"}"#,
        _ if weight.activations => br#"{"format": "float8_e4m3fn"}"#,
        _ => br#"{"format": "float8_e4m3fn", "full_precision_matrix_mult": true}"#,
    }
}

fn padded_grid(weight: &Encoding) -> [u64; 2] {
    [0, 1].map(|axis| weight.grid()[axis].next_multiple_of(SWIZZLE_TILE[axis]))
}

impl Store for ComfyUi {
    fn tensors(&self, weight: &Encoding) -> Vec<TensorInfo> {
        let scheme = weight.scheme;
        let word = if scheme.element().bits() < 8 { Element::U8 } else { scheme.element() };
        let grid: &[u64] = if scheme.block() == Block::Tensor { &[] } else { &padded_grid(weight) };
        let always = [
            weight.codes("weight", word),
            weight.tensor("weight_scale", weight.stored_scale(), grid),
            weight.tensor("comfy_quant", Element::U8, &[layer_config(weight).len() as u64]),
        ];
        let float = |last| weight.tensor(last, Element::F32, &[]);
        let tensor_scale = scheme.has_tensor_scale().then(|| float("weight_scale_2"));
        let input_scale = weight.input_scale.map(|_| float("input_scale"));
        always.into_iter().chain(tensor_scale).chain(input_scale).collect()
    }

    fn write(
        &self,
        weight: &Encoding,
        window: &Window,
        blocks: Blocks<'_>,
        sink: &Sink<'_>,
    ) -> Result<()> {
        if weight.scheme.element().bits() < 8 {
            // The first element takes the high half of a byte.
            blocks.elements.iter_mut().for_each(|byte| *byte = byte.rotate_left(4));
        }
        weight.write_codes(window, blocks.elements, sink)?;
        if weight.scheme.block() == Block::Tensor {
            weight.write_scales(1, window, blocks.scales, sink)?;
        } else {
            // A window is whole rows of tiles, or a run of tiles in one row.
            let grid = window.in_blocks(weight.block());
            let shape = [grid.height(), grid.width()];
            let mut tiles = vec![0; swizzled_bytes(shape).expect("a window is small")];
            swizzle(blocks.scales, shape, &mut tiles).expect("both buffers have that shape");
            let start =
                grid.rows.start * padded_grid(weight)[1] + grid.columns.start * SWIZZLE_TILE[0];
            sink.write(1, start, &tiles)?;
        }
        if !window.is_first() {
            return Ok(());
        }
        sink.write(2, 0, layer_config(weight))?;
        let mut tensor_scales =
            (3..).zip(blocks.tensor_scale.into_iter().chain(weight.input_scale));
        tensor_scales
            .try_for_each(|(output, scale)| sink.write(output, 0, &multiplier(scale).to_le_bytes()))
    }

    /// Each layer has said all there is to say.
    fn record(&self, _: &mut Checkpoint, _: &Selection) {}

    fn tensor_scale(&self, largest_magnitude: f32) -> Option<TensorScale> {
        Some(TensorScale::multiplier_for(largest_magnitude))
    }

    fn scale_type(&self) -> Option<Element> {
        Some(Element::F32)
    }

    fn unit(&self, scheme: Scheme) -> [u64; 2] {
        match scheme.block() {
            Block::Group(size) => [SWIZZLE_TILE[0], SWIZZLE_TILE[1] * size as u64],
            _ => [1, 8],
        }
    }
}
