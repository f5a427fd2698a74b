//! Accounts for each key of a quantization config, since an unknown one could change the decoding.

use serde_json::Value;

/// What a layout knows about the value of a key. Null is always as good as absent.
pub(super) enum Key {
    /// Decoding follows it, or does not depend on it.
    Any,
    /// Only these are decoded: strings in any letter case, numbers or booleans.
    OneOf(&'static [&'static str]),
    /// An object with these keys.
    Object(Keys),
    /// An object with the keys of the one that holds it.
    Same,
    /// An object of such objects, under any names.
    Each(Keys),
    /// Such an object, or a boolean that says whether a layer is quantized.
    Layer(Keys),
    /// For [`OTHERS`]: the keys that may have any value.
    AnyOf(&'static [&'static str]),
}

/// Stands for any key that is not listed before it.
pub(super) const OTHERS: &str = "*";

pub(super) type Keys = &'static [(&'static str, Key)];

/// In any layout these only name the writer, list the layers that have scales, or tell a loader
/// how to run the model.
const HARMLESS: [&str; 27] = [
    "quant_method",
    "producer",
    "provider",
    "version",
    "comment",
    "description",
    "targets",
    "ignore",
    "ignore_layers",
    "ignore_patterns",
    "ignored_layers",
    "ignored_modules",
    "exclude",
    "exclude_modules",
    "skip_modules",
    "modules_to_convert",
    "modules_to_not_convert",
    "packed_modules_mapping",
    "activation_scheme",
    "activation_scale_ub",
    "input_activations",
    "output_activations",
    "dequantize",
    "run_compressed",
    "use_optimized_inference",
    "dtype",
    "torch_dtype",
];

/// Whether a key asks for an extra, so that false is as good as absent. Any other, such as
/// `symmetric`, can be a property that decoding takes for granted.
fn is_switch(key: &str) -> bool {
    const VERBS: [&str; 10] =
        ["use", "has", "with", "enable", "apply", "swap", "skip", "keep", "load", "quantize"];
    const EXTRAS: [&str; 7] = [
        "zero_point",
        "pre_quant_scale",
        "asymmetric",
        "desc_act",
        "actorder",
        "dynamic",
        "lm_head",
    ];
    EXTRAS.contains(&key) || key.split_once('_').is_some_and(|(verb, _)| VERBS.contains(&verb))
}

fn is_harmless(key: &str, value: &Value) -> bool {
    // Writers record the options that they did not use, too.
    let is_unset = match value {
        Value::Bool(set) => !set && is_switch(key),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => false,
    };
    is_unset
        || key == "symmetric" && *value == true
        || HARMLESS.contains(&key)
        || key.starts_with("kv_cache")
        || key.starts_with("calib")
        || key.ends_with("_version")
}

/// The first member of `object` that `keys` do not account for, as `outer.inner = value`.
pub(super) fn find_unexplained(object: &Value, keys: Keys) -> Option<String> {
    let mut members = object.as_object()?.iter().filter(|(_, value)| !value.is_null());
    members.find_map(|(key, value)| {
        let within = |rest: String| format!("{key}.{rest}");
        match (keys.iter().find(|(known, _)| known == key || *known == OTHERS), value) {
            (Some((_, Key::Any)), _) | (Some((_, Key::Layer(_))), Value::Bool(_)) => None,
            (Some((_, Key::OneOf(choices))), _) if is_one_of(value, choices) => None,
            (Some((_, Key::Object(keys) | Key::Layer(keys))), Value::Object(_)) => {
                find_unexplained(value, keys).map(within)
            }
            (Some((_, Key::Same)), Value::Object(_)) => find_unexplained(value, keys).map(within),
            (Some((_, Key::Each(keys))), Value::Object(members)) => members
                .iter()
                .find_map(|(name, each)| Some(format!("{name}.{}", find_unexplained(each, keys)?)))
                .map(within),
            (Some((_, Key::AnyOf(keys))), _) if keys.contains(&key.as_str()) => None,
            (None | Some((_, Key::Layer(_) | Key::AnyOf(_))), _) if is_harmless(key, value) => None,
            _ => Some(format!("{key} = {value}")),
        }
    })
}

fn is_one_of(value: &Value, choices: &[&str]) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    choices.iter().any(|choice| choice.eq_ignore_ascii_case(&text))
}
