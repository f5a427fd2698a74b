//! The tensors of a GGUF file: in ggml's blocks, or with scales in another tensor, or both.
//!
//! llama.cpp multiplies `X.weight` by `X.scale` if there is one, whatever the weight's type. That is
//! where NVFP4 keeps its tensor scale, or one for each expert.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::cast_slice;
use narrowcast::{Cast, Element, Scheme};
use narrowcast_ggml::{Type, dequantize_into};

use super::{Blocks, Input, Values, View, fits_f32};
use crate::container::{Checkpoint, Tensor, TensorInfo};
use crate::error::Result;
use crate::io::{Reader, Window};

const SIZED: &str = "the buffers were sized for the window";

pub(crate) struct Ggml {
    pub tensor: Tensor,
    /// In `f32`: one for the whole tensor, or one for each of its matrices.
    pub scales: Option<Tensor>,
}

impl Ggml {
    /// One for each tensor of a GGUF checkpoint, in order, but none for a weight's scales.
    pub(crate) fn pair_up(checkpoint: &Checkpoint) -> Vec<Option<Self>> {
        let by_name: HashMap<_, _> =
            checkpoint.tensors().map(|tensor| (tensor.name(), tensor)).collect();
        let sibling = |tensor: &Tensor, own: &str, other: &str| {
            let module = tensor.name().strip_suffix(own)?;
            by_name.get(&*format!("{module}{other}")).copied()
        };
        let pair = |tensor: &Tensor| {
            if sibling(tensor, ".scale", ".weight").is_some_and(|weight| can_scale(tensor, weight))
            {
                return None;
            }
            let scales = sibling(tensor, ".weight", ".scale");
            let scales = scales.filter(|scales| can_scale(scales, tensor)).cloned();
            Some(Self { tensor: tensor.clone(), scales })
        };
        checkpoint.tensors().map(pair).collect()
    }

    pub(crate) fn into_values(self) -> Values {
        if self.scales.is_some() {
            Values::View(Arc::new(self))
        } else {
            Values::plain(&self.tensor)
        }
    }
}

/// Gemma's router has a vector of such a name, which scales its input.
fn can_scale(scales: &Tensor, weight: &Tensor) -> bool {
    let fits = match *weight.shape() {
        [_, _] => scales.count() == 1,
        [experts, _, _] => scales.count() == 1 || scales.count() == experts,
        _ => false,
    };
    fits && scales.ggml_type() == Some(Type::F32) && weight.float_element().is_some_and(fits_f32)
}

impl Tensor {
    /// Fails for a type that is listed and copied, but not decoded.
    pub(crate) fn check_decodable(&self) -> Result<()> {
        match self.blocks {
            Some(stored) if !stored.has_codec() => Err(self
                .error(format_args!("its type, {stored}, is not decoded"))
                .fix("Use the model in another type, or decode it first: llama-quantize --allow-requantize IN OUT f16")),
            _ => Ok(()),
        }
    }
}

impl View for Ggml {
    fn info(&self) -> &TensorInfo {
        &self.tensor
    }

    fn stored(&self) -> &Tensor {
        &self.tensor
    }

    fn plain_element(&self) -> Option<Element> {
        None
    }

    fn read(&self, window: &Window, input: &mut Input, values: &mut [f32]) -> Result<()> {
        match self.tensor.blocks {
            Some(stored) => self.decode(stored, window, input, values)?,
            None => Values::plain(&self.tensor).read(window, Cast::new(), input, values)?,
        }
        self.apply_scales(window, &mut input.reader, values)
    }

    fn block_scheme(&self) -> Option<Scheme> {
        None
    }

    fn read_blocks<'a>(&self, _: &Window, _: &'a mut Input) -> Result<Blocks<'a>> {
        unreachable!("ggml's blocks are not the library's")
    }
}

impl Ggml {
    fn decode(
        &self,
        stored: Type,
        window: &Window,
        input: &mut Input,
        values: &mut [f32],
    ) -> Result<()> {
        self.tensor.check_decodable()?;
        let length = stored.block_length();
        let blocks = window.in_blocks([1, length as u64]);
        let bytes = blocks.in_bytes(8 * stored.block_bytes() as u32);
        let row_bytes = self.tensor.bytes_of(self.tensor.matrix()[1]);
        input.reader.gather(&self.tensor, row_bytes, &bytes, &mut input.elements)?;
        if blocks.count() * length == values.len() {
            dequantize_into(stored, &input.elements, values).expect(SIZED);
            return Ok(());
        }

        // The window was cut to suit another tensor, so it starts or ends within a block.
        let skipped = (window.columns.start % length as u64) as usize;
        let mut whole = vec![0.0; blocks.width() * length];
        let rows = input.elements.chunks(bytes.width()).zip(values.chunks_mut(window.width()));
        for (row, values) in rows {
            dequantize_into(stored, row, &mut whole).expect(SIZED);
            values.copy_from_slice(&whole[skipped..][..values.len()]);
        }
        Ok(())
    }

    fn apply_scales(&self, window: &Window, reader: &mut Reader, values: &mut [f32]) -> Result<()> {
        let Some(scales) = &self.scales else { return Ok(()) };
        let height = self.tensor.matrix()[0] / scales.count();
        let matrices = window.in_blocks([height, 1]).rows;
        let factors: &[f32] = cast_slice(reader.elements(scales, matrices.clone())?);
        for (row, values) in window.rows.clone().zip(values.chunks_mut(window.width())) {
            let factor = factors[(row / height - matrices.start) as usize];
            values.iter_mut().for_each(|value| *value *= factor);
        }
        Ok(())
    }
}
