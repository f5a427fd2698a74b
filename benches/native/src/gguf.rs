//! GGUF's block types.

use bytemuck::{cast_slice, cast_slice_mut};
use narrowcast_ggml::{Quantizer, Type, dequantize_into};

use crate::{Contender, Work};

/// The count is the row length. In place of scales, a quantizer may be given the importance.
pub(crate) fn contender(verb: &str, name: &str) -> Option<Contender> {
    let blocks: Type = name.parse().ok()?;
    match verb {
        "quantize" => Some(Box::new(move |Work { source, target, scales, count }| {
            let plain = Quantizer::new(blocks);
            let quantizer =
                if scales.is_empty() { plain } else { plain.importance(cast_slice(scales)) };
            quantizer.quantize_into::<f32>(cast_slice(source), *count, target).unwrap();
        })),
        "dequantize" => Some(Box::new(move |Work { source, target, .. }| {
            dequantize_into::<f32>(blocks, source, cast_slice_mut(target)).unwrap();
        })),
        _ => None,
    }
}
