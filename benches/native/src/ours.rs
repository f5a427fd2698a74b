//! narrowcast's bulk calls.

use bytemuck::{cast_slice, cast_slice_mut};
use narrowcast::*;

use crate::{Contender, Work};

const ROW_LENGTH: usize = 4096;

/// Above the largest magnitude of the data.
const LARGEST: f32 = 6.0;

pub(crate) fn contender(words: &[&str]) -> Option<Contender> {
    Some(match *words {
        ["convert", threads, from, to, mode, packing] => {
            let (from, to, packed) = (from.parse().ok()?, to.parse().ok()?, packing == "packed");
            let cast = Cast::new().rounding(mode.parse().ok()?);
            let convert = if threads == "1" { Converter::convert } else { Converter::par_convert };
            let converter =
                Converter::between(from, to, cast).packed_source(packed).packed_target(packed);
            Box::new(move |Work { source, target, count, .. }| {
                convert(&converter, source, target, *count).unwrap()
            })
        }
        // The scalar routine, which the other outputs are checked against.
        ["definition", from, to, mode] => {
            let (from, to): (Element, Element) = (from.parse().ok()?, to.parse().ok()?);
            let cast = Cast::new().rounding(mode.parse().ok()?);
            Box::new(move |Work { source, target, .. }| {
                for ((source, target), index) in
                    source.chunks(from.bytes()).zip(target.chunks_mut(to.bytes())).zip(0..)
                {
                    let code =
                        source.iter().rev().fold(0, |code, &byte| code << 8 | u64::from(byte));
                    let result = to.encode(from.decode(code), cast.at(index));
                    target.copy_from_slice(&result.to_le_bytes()[..to.bytes()]);
                }
            })
        }
        ["quantize", threads, scheme, variant] => {
            let (scheme, parallel): (Scheme, _) = (scheme.parse().ok()?, threads != "1");
            let mut quantizer = Quantizer::new(scheme);
            if scheme.has_tensor_scale() && variant != "unscaled" {
                quantizer = quantizer.largest_magnitude(LARGEST);
            }
            if variant == "search" {
                quantizer = quantizer.scale_rule(ScaleRule::Search);
            }
            Box::new(move |Work { source, target, scales, .. }| {
                let quantize =
                    if parallel { Quantizer::par_quantize_into } else { Quantizer::quantize_into };
                quantize(&quantizer, cast_slice::<_, f32>(source), ROW_LENGTH, target, scales)
                    .unwrap();
            })
        }
        ["dequantize", threads, scheme, to] => {
            let dequantize = if to == "float32" { dequantize::<f32> } else { dequantize::<BF16> };
            let (scheme, parallel) = (scheme.parse().ok()?, threads != "1");
            Box::new(move |work| dequantize(scheme, parallel, work))
        }
        _ => return None,
    })
}

fn dequantize<T: Scalar + bytemuck::Pod>(scheme: Scheme, parallel: bool, work: &mut Work<'_>) {
    let tensor_scale = scheme.has_tensor_scale().then(|| TensorScale::multiplier_for(LARGEST));
    let layout = scheme.layout(work.count, ROW_LENGTH).unwrap();
    let view = QuantizedView::new(layout, work.source, work.scales, tensor_scale).unwrap();
    let values: &mut [T] = cast_slice_mut(work.target);
    if parallel { view.par_dequantize_into(values) } else { view.dequantize_into(values) }
}
