//! Writes weights in the layout.

use narrowcast::{Block, Element, Scheme, TensorScale};
use serde_json::{Value, json};

use super::Mlx;
use crate::container::{Checkpoint, TensorInfo};
use crate::error::Result;
use crate::io::{Sink, Window};
use crate::layout::{CONFIG_KEY, Encoding, Store};
use crate::model::Selection;
use crate::values::Blocks;

impl Store for Mlx {
    fn tensors(&self, weight: &Encoding) -> Vec<TensorInfo> {
        let grid = weight.shape_with(weight.grid()[1]);
        let has_offsets = weight.scheme.offset().is_some();
        let scale = if has_offsets { weight.scheme.scale() } else { Element::U8 };
        let offsets = has_offsets.then(|| weight.tensor("biases", scale, &grid));
        let always = [weight.codes("weight", Element::U32), weight.tensor("scales", scale, &grid)];
        always.into_iter().chain(offsets).collect()
    }

    fn write(
        &self,
        weight: &Encoding,
        window: &Window,
        blocks: Blocks<'_>,
        sink: &Sink<'_>,
    ) -> Result<()> {
        weight.write_codes(window, blocks.elements, sink)?;
        if weight.scheme.offset().is_none() {
            return weight.write_scales(1, window, blocks.scales, sink);
        }
        let planes = match weight.scheme.scale().bytes() {
            2 => separate::<2>(blocks.scales),
            _ => separate::<4>(blocks.scales),
        };
        (1..).zip(planes).try_for_each(|(at, plane)| weight.write_scales(at, window, &plane, sink))
    }

    fn record(&self, checkpoint: &mut Checkpoint, selection: &Selection) {
        let usual = selection.schemes()[0];
        let mut config = describe(usual);
        for choice in selection.choices.values() {
            if let Some(scheme) = choice.scheme().filter(|&scheme| scheme != usual) {
                config[choice.source.module()] = describe(scheme);
            }
        }
        config.sort_all_objects();
        if let Some(file) = checkpoint.config_mut() {
            file.set(&[super::CONFIG_KEY], &config);
            // As mlx-lm writes it. With this key transformers refuses the model, and does not misread it.
            file.set(&[CONFIG_KEY], &config);
        }
    }

    fn tensor_scale(&self, _: f32) -> Option<TensorScale> {
        None
    }
}

/// The scales and the offsets, from pairs of numbers of `N` bytes.
fn separate<const N: usize>(pairs: &[u8]) -> [Vec<u8>; 2] {
    let (pairs, _) = pairs.as_chunks::<N>().0.as_chunks::<2>();
    [0, 1].map(|plane| pairs.iter().map(|pair| pair[plane]).collect::<Vec<_>>().into_flattened())
}

fn describe(scheme: Scheme) -> Value {
    let Block::Group(size) = scheme.block() else { unreachable!("MLX's schemes have groups") };
    let mode = if scheme.offset().is_some() { "affine".into() } else { scheme.to_string() };
    json!({ "group_size": size, "bits": scheme.element().bits(), "mode": mode })
}
