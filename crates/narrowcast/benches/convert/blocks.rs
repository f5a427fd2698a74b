//! The rows for block formats. The limit moves as many bytes as the elements alone.

use std::cell::RefCell;

use bytemuck::{cast_slice, cast_slice_mut};
use narrowcast::*;

use crate::race::{Contender, Track};

const ROW_LENGTH: usize = 4096;

pub(crate) fn race(track: &mut Track) {
    for &scheme in Scheme::ALL {
        // About the largest magnitude of the data.
        let tensor_scale = scheme.has_tensor_scale().then(|| TensorScale::multiplier_for(6.0));
        let default = Quantizer::new(scheme);
        let given = tensor_scale.map_or(default, |tensor_scale| default.tensor_scale(tensor_scale));
        let mut variants = vec![("", given)];
        if tensor_scale.is_some() {
            variants.push((", finding the tensor scale", default));
        }
        if scheme.scale_rules().contains(&ScaleRule::Search) && scheme.element().bits() == 4 {
            variants.push((", search", given.scale_rule(ScaleRule::Search)));
        }
        let scale_bytes = move |count| scheme.layout(count, ROW_LENGTH).unwrap().scale_bytes();
        for (variant, quantizer) in variants {
            let scales = RefCell::new(Vec::new());
            let ours = Contender::new("narrowcast", move |source, target, count| {
                let mut scales = scales.borrow_mut();
                scales.resize(scale_bytes(count), 0);
                quantizer
                    .quantize_into::<f32>(cast_slice(source), ROW_LENGTH, target, &mut scales)
                    .unwrap();
            });
            track.race(
                &format!("{scheme} quantize{variant}"),
                [Element::F32, scheme.element()],
                true,
                ours,
                Vec::new(),
            );
        }

        let one = scheme.scale().encode(1.0, Cast::new()).to_le_bytes()[..scheme.scale().bytes()]
            .to_vec();
        let scales = RefCell::new(Vec::new());
        let ours = Contender::new("narrowcast", move |source, target, count| {
            if scales.borrow().len() != scale_bytes(count) {
                scales.replace(one.repeat(scale_bytes(count) / one.len()));
            }
            let (layout, scales) = (scheme.layout(count, ROW_LENGTH).unwrap(), scales.borrow());
            QuantizedView::new(layout, source, &scales, tensor_scale)
                .unwrap()
                .dequantize_into::<f32>(cast_slice_mut(target));
        });
        track.race(
            &format!("{scheme} dequantize"),
            [scheme.element(), Element::F32],
            true,
            ours,
            Vec::new(),
        );
    }
}
