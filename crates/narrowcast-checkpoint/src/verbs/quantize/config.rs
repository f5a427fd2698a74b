//! The `quantization_config` that tells a loader what was done.

use std::collections::HashSet;

use indexmap::IndexSet;
use narrowcast::{Block, Scheme};
use serde_json::{Value, json};

use super::select::{
    EMBEDDING, NEVER_QUANTIZED, Selection, TOWER, is_in_layer, is_number, is_tower,
};
use crate::container::{Checkpoint, Container};
use crate::layout::{CONFIG_KEY, is_incomplete};

/// Modules that are surely embeddings, and so need no mention. Another name with "embed" in it may
/// be a linear layer.
const TABLES: [&str; 10] = [
    "embed_tokens",
    "embed_positions",
    "embed_in",
    "tok_embeddings",
    "word_embeddings",
    "position_embeddings",
    "token_type_embeddings",
    "wte",
    "wpe",
    "shared",
];

pub(super) fn describe(selection: &Selection) -> Value {
    let scheme = selection.scheme;
    let (format, scale_dtype) = match scheme {
        Scheme::MXFP8 => ("mxfp8-quantized", Some("torch.uint8")),
        Scheme::MXFP4 => ("mxfp4-pack-quantized", Some("torch.uint8")),
        Scheme::NVFP4 => ("nvfp4-pack-quantized", Some("torch.float8_e4m3fn")),
        _ if scheme.element().format().is_some() => ("float-quantized", None),
        _ => ("pack-quantized", None),
    };
    let (weights, activations) = match scheme.block() {
        Block::Group(size) => (
            json!({ "strategy": if scheme.has_tensor_scale() { "tensor_group" } else { "group" }, "group_size": size }),
            None,
        ),
        Block::Row => (json!({ "strategy": "channel" }), Some(json!({ "strategy": "token" }))),
        Block::Tile { rows, columns } => {
            // With a row that the group does not divide, transformers fails in the forward pass.
            let divides =
                selection.quantized().all(|info| info.shape[1].is_multiple_of(columns as u64));
            let activations =
                divides.then(|| json!({ "strategy": "group", "group_size": columns }));
            (json!({ "strategy": "block", "block_structure": [rows, columns] }), activations)
        }
        _ => (json!({ "strategy": "tensor" }), Some(json!({ "strategy": "tensor" }))),
    };
    let complete = |mut arguments: Value, dynamic: bool| {
        arguments["type"] =
            json!(if scheme.element().format().is_some() { "float" } else { "int" });
        arguments["num_bits"] = json!(scheme.element().bits());
        arguments["symmetric"] = json!(true);
        arguments["dynamic"] = json!(dynamic);
        arguments
    };
    let mut group =
        json!({ "targets": ["Linear"], "format": format, "weights": complete(weights, false) });
    if let Some(scale_dtype) = scale_dtype {
        group["weights"]["scale_dtype"] = json!(scale_dtype);
    }
    if let Some(activations) = activations {
        group["input_activations"] = complete(activations, true);
    }
    let mut config = json!({
        "quant_method": "compressed-tensors",
        "format": format,
        "quantization_status": "compressed",
        "ignore": ignored(selection),
        "config_groups": { "group_0": group },
    });
    // Whether serde_json keeps the order of keys depends on a feature that any crate can turn on.
    config.sort_all_objects();
    config
}

/// Every linear layer that is left alone. A loader takes one that is missing here for quantized.
///
/// It goes by its own names for modules, which need not be the checkpoint's: it adds and removes
/// prefixes, and has tied heads that no tensor shows. Patterns cover those cases.
fn ignored(selection: &Selection) -> IndexSet<String> {
    let quantized = || selection.quantized().map(|info| info.name().trim_end_matches(".weight"));
    let endings: HashSet<&str> = quantized().flat_map(endings_of).collect();
    let has_tower = selection.tensors.values().any(|(_, decision)| *decision == Err(TOWER));
    let is_standard = |name: &str| {
        name.starts_with("model.")
            || name.strip_prefix("lm_head.").is_some_and(|rest| !rest.contains('.'))
    };
    let is_plain_decoder = !has_tower
        && selection.tensors.keys().all(|name| is_standard(name))
        && quantized().all(|module| module.starts_with("model.layers."));

    let (mut names, mut patterns) = (IndexSet::from(["lm_head".to_owned()]), IndexSet::new());
    for (info, decision) in selection
        .tensors
        .values()
        .filter(|(info, decision)| decision.is_err() && info.shape.len() == 2)
    {
        let Some(module) = info.name().strip_suffix(".weight") else { continue };
        if *decision == Err(EMBEDDING)
            && module.rsplit('.').next().is_some_and(|last| TABLES.contains(&last))
        {
            continue;
        }
        names.insert(module.into());
        if module.ends_with("block_sparse_moe.gate") {
            patterns.insert(r"re:.*\.mlp\.(gate|router)$".into());
        }
        if *decision == Err(NEVER_QUANTIZED) {
            patterns.extend(endings_of(module).last().map(|last| format!(r"re:.*\.{last}$")));
        }
        // Whatever precedes the list of layers may be renamed.
        let starts_at_a_list = |ending: &&str| ending.split('.').nth(1).is_some_and(is_number);
        let ending = endings_of(module).find(starts_at_a_list).and_then(|shortest| {
            endings_of(module)
                .filter(|ending| ending.len() >= shortest.len() && !endings.contains(ending))
                .last()
        });
        if let Some(tower) = module.split('.').find(|part| is_tower(part)) {
            patterns.insert(all_within(tower));
        } else if let Some(ending) = ending.filter(|_| !is_plain_decoder && is_in_layer(module)) {
            patterns.insert(format!(r"re:(.*\.)?{}$", escape(ending)));
        }
    }
    if has_tower {
        // transformers' own names for towers, whatever a checkpoint calls them.
        patterns.extend(["vision_tower", "multi_modal_projector"].map(all_within));
    }
    patterns.extend(selection.families.renamed().map(|renamed| renamed.pattern.into()));
    if selection.layers_only && !is_plain_decoder {
        patterns.insert(r"re:(?!(.*\.)?\d+(\.|$))".into());
    }
    // Any narrow tensor is listed, to show that it has no scales.
    let narrow = selection.left_alone().filter(|info| is_incomplete(info));
    names.extend(narrow.map(|info| info.module_and_last().0.into()));
    names.extend(patterns);
    names
}

/// The pattern for a module of this name, at any depth, and for all that it holds.
fn all_within(module: &str) -> String {
    format!(r"re:(.*\.)?{}(\.|$)", escape(module))
}

/// `a.b.c`, `b.c` and `c`.
fn endings_of(module: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(module), |ending| Some(ending.split_once('.')?.1))
}

fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| (c.is_ascii_punctuation() && c != '_').then_some('\\').into_iter().chain([c]))
        .collect()
}

/// In `config.json` or, without one, in the metadata of each file.
pub(super) fn record(checkpoint: &mut Checkpoint, config: &Value) {
    if let Container::Folder(folder) = &mut checkpoint.container
        && let Some(file) = &mut folder.config
    {
        return file.set(&[CONFIG_KEY], config);
    }
    for shard in &mut checkpoint.shards {
        // Loaders that find metadata expect it to name the framework.
        let metadata =
            shard.metadata.get_or_insert_with(|| [("format".into(), "pt".into())].into());
        metadata.insert(CONFIG_KEY.into(), config.to_string());
    }
}
