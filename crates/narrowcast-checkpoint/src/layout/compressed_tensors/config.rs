//! The `quantization_config` that tells a loader what was done.

use indexmap::IndexMap;
use narrowcast::{Block, Element, Scheme};
use serde::Deserialize;
use serde_json::{Value, json};

use super::CompressedTensorsStore;
use super::modules::{ignored, targets};
use crate::container::Checkpoint;
use crate::layout::CONFIG_KEY;
use crate::model::Selection;

pub(super) fn describe(selection: &Selection, store: &CompressedTensorsStore) -> Value {
    let schemes = selection.schemes();
    let has_one_format = schemes.iter().all(|&scheme| format(scheme) == format(schemes[0]));
    let mut config = json!({
        "quant_method": "compressed-tensors",
        "format": if has_one_format { format(schemes[0]) } else { "mixed-precision" },
        "quantization_status": "compressed",
        "ignore": ignored(selection),
    });
    for (index, &scheme) in schemes.iter().enumerate() {
        // A name counts for more than a class, so the first group gets all that no other names.
        let targets =
            if index == 0 { json!(["Linear"]) } else { json!(targets(selection, scheme)) };
        let mut group =
            json!({ "targets": targets, "format": format(scheme), "weights": weights(scheme) });
        if let Some(activations) = activations(selection, scheme, store) {
            group["input_activations"] = activations;
        }
        config["config_groups"][format!("group_{index}")] = group;
    }
    // Whether serde_json keeps the order of keys depends on a feature that any crate can turn on.
    config.sort_all_objects();
    config
}

fn format(scheme: Scheme) -> &'static str {
    match scheme {
        Scheme::MXFP8 => "mxfp8-quantized",
        Scheme::MXFP4 => "mxfp4-pack-quantized",
        Scheme::NVFP4 => "nvfp4-pack-quantized",
        Scheme::INT8 => "int-quantized",
        _ if scheme.element().format().is_some() => "float-quantized",
        _ => "pack-quantized",
    }
}

fn weights(scheme: Scheme) -> Value {
    let mut arguments = match scheme.block() {
        Block::Group(size) => {
            let strategy = if scheme.has_tensor_scale() { "tensor_group" } else { "group" };
            json!({ "strategy": strategy, "group_size": size })
        }
        Block::Row => json!({ "strategy": "channel" }),
        Block::Tile { rows, columns } => {
            json!({ "strategy": "block", "block_structure": [rows, columns] })
        }
        _ => json!({ "strategy": "tensor" }),
    };
    match scheme.scale() {
        Element::F8E8M0FNU => arguments["scale_dtype"] = json!("torch.uint8"),
        Element::F8E4M3FN => arguments["scale_dtype"] = json!("torch.float8_e4m3fn"),
        _ => {}
    }
    arguments["type"] = json!(if scheme.element().format().is_some() { "float" } else { "int" });
    arguments["num_bits"] = json!(scheme.element().bits());
    arguments["symmetric"] = json!(true);
    arguments["dynamic"] = json!(false);
    arguments
}

/// Activations have the elements of the weights, under scales that the engine finds as it runs.
fn activations(
    selection: &Selection,
    scheme: Scheme,
    store: &CompressedTensorsStore,
) -> Option<Value> {
    let mut layers = selection.choices.values().filter(|choice| choice.scheme() == Some(scheme));
    let mut arguments = weights(scheme);
    arguments["dynamic"] = json!(true);
    let is_declared = match scheme.block() {
        Block::Group(_) if scheme.has_tensor_scale() => {
            // Only the block scales are dynamic.
            arguments["dynamic"] = json!("local");
            layers.all(|choice| choice.input_scale.is_some())
        }
        _ if scheme == Scheme::MXFP8 && store.declares_mxfp8_activations => true,
        Block::Group(_) => selection.activations && scheme.element().format().is_some(),
        Block::Row => {
            arguments["strategy"] = json!("token");
            true
        }
        Block::Tile { columns, .. } => {
            arguments.as_object_mut()?.remove("block_structure");
            arguments["strategy"] = json!("group");
            arguments["group_size"] = json!(columns);
            // With a row that the group does not divide, transformers fails in the forward pass.
            layers.all(|choice| choice.info().shape[1].is_multiple_of(columns as u64))
        }
        _ => true,
    };
    is_declared.then_some(arguments)
}

/// Whether a checkpoint's config has activations quantized in the groups of an MX scheme.
pub(crate) fn declares_mx_activations(checkpoint: &Checkpoint) -> bool {
    let groups = checkpoint.config_value::<IndexMap<String, Group>>(&[CONFIG_KEY, "config_groups"]);
    let mut activations =
        groups.into_iter().flatten().filter_map(|(_, group)| group.input_activations);
    activations
        .any(|arguments| arguments.group_size.map(Block::Group) == Some(Scheme::MXFP4.block()))
}

#[derive(Deserialize)]
struct Group {
    input_activations: Option<Arguments>,
}

#[derive(Deserialize)]
struct Arguments {
    group_size: Option<usize>,
}

/// In `config.json` or, without one, in the metadata of each file.
pub(super) fn record(checkpoint: &mut Checkpoint, config: &Value) {
    if let Some(file) = checkpoint.config_mut() {
        return file.set(&[CONFIG_KEY], config);
    }
    for shard in &mut checkpoint.shards {
        // Loaders that find metadata expect it to name the framework.
        let metadata =
            shard.metadata.get_or_insert_with(|| [("format".into(), "pt".into())].into());
        metadata.insert(CONFIG_KEY.into(), config.to_string());
    }
}
