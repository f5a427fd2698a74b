//! Tells the configs that narrowcast writes from those of other writers, which add keys.

use serde_json::Value;

use super::CompressedTensors;
use crate::layout::Layout;

/// Whether a config has just the form that `quantize` and `repack` write.
pub(in crate::layout) fn is_own(config: &Value) -> bool {
    let keys = ["config_groups", "format", "ignore", "quant_method", "quantization_status"];
    let Some(groups) = config["config_groups"].as_object() else { return false };
    let is_own_group = |index| {
        let group = &config["config_groups"][format!("group_{index}")];
        has_keys(group, &["format", "targets", "weights"], &["input_activations"])
            && (config["format"] == group["format"] || config["format"] == "mixed-precision")
            && has_own_arguments(&group["weights"])
            && group["weights"]["dynamic"] == false
            && group.get("input_activations").is_none_or(has_own_arguments)
    };
    has_keys(config, &keys, &[])
        && CompressedTensors.is_declared(config)
        && config["quantization_status"] == "compressed"
        && config["ignore"][0] == "lm_head"
        && !groups.is_empty()
        && (0..groups.len()).all(is_own_group)
}

fn has_own_arguments(arguments: &Value) -> bool {
    let required = ["dynamic", "num_bits", "strategy", "symmetric", "type"];
    has_keys(arguments, &required, &["block_structure", "group_size", "scale_dtype"])
        && arguments["symmetric"] == true
}

/// Whether an object has values for all of `required` and some of `optional`, and nothing else.
fn has_keys(object: &Value, required: &[&str], optional: &[&str]) -> bool {
    let is_set = |key: &&&str| !object[**key].is_null();
    let count = required.len() + optional.iter().filter(is_set).count();
    required.iter().all(|key| is_set(&key))
        && object.as_object().is_some_and(|members| members.len() == count)
}
