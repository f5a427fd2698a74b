//! Writes weights in the layout.

use narrowcast::{Block, Element, Scheme, TensorScale};
use serde_json::{Value, json};

use super::Mlx;
use crate::container::Container;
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
        let numbers = blocks.scales.chunks(weight.scheme.scale().bytes());
        (0..2).try_for_each(|plane| {
            let plane_bytes: Vec<u8> =
                numbers.clone().skip(plane).step_by(2).flatten().copied().collect();
            weight.write_scales(1 + plane, window, &plane_bytes, sink)
        })
    }

    fn record(&self, checkpoint: &mut Checkpoint, selection: &Selection) {
        let usual = selection.schemes()[0];
        let mut config = describe(usual);
        for (info, scheme) in selection.quantized().filter(|&(_, scheme)| scheme != usual) {
            config[info.module_and_last().0] = describe(scheme);
        }
        config.sort_all_objects();
        if let Container::Folder(folder) = &mut checkpoint.container
            && let Some(file) = &mut folder.config
        {
            file.set(&["quantization"], &config);
            file.set(&[CONFIG_KEY], &config);
        }
    }

    fn tensor_scale(&self, _: f32) -> Option<TensorScale> {
        None
    }
}

fn describe(scheme: Scheme) -> Value {
    let Block::Group(size) = scheme.block() else { unreachable!("MLX's schemes have groups") };
    let mode = if scheme.offset().is_some() { "affine".into() } else { scheme.to_string() };
    json!({ "group_size": size, "bits": scheme.element().bits(), "mode": mode })
}
