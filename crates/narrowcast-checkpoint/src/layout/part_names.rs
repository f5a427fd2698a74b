//! The names that give a tensor away as a part of a quantized layer, in any layout.

use narrowcast::Element;

use crate::container::TensorInfo;

/// Last parts of the names of tensors that serve quantized activations and caches, or describe a
/// packed weight. Nothing needs them once the weights are plain.
const AUXILIARY: [&str; 16] = [
    "input_scale",
    "input_scale_ub",
    "qscale_act",
    "input_global_scale",
    "input_zero_point",
    "output_scale",
    "output_zero_point",
    "activation_scale",
    "q_scale",
    "k_scale",
    "v_scale",
    "kv_scale",
    "prob_scale",
    "k_zero_point",
    "v_zero_point",
    "weight_shape",
];

/// How the last parts of the names of the scales of activations and caches start.
const ACTIVATION_SCALES: [&str; 10] = [
    "input_",
    "output_",
    "activation_",
    "qscale_act",
    "scale_input",
    "q_",
    "k_",
    "v_",
    "kv_",
    "prob_",
];

/// Whether an auxiliary tensor serves activations or a cache, and not a weight.
pub(crate) fn serves_activations(auxiliary: &TensorInfo) -> bool {
    let (_, last) = auxiliary.module_and_last();
    ACTIVATION_SCALES.iter().any(|start| last.starts_with(start))
        || stack_of_input_scale(last).is_some()
}

/// Whether a tensor is one of [`AUXILIARY`]. A model can have a real parameter called `k_scale` too,
/// so a vector of such a name is not, and under `keeps_scalars` neither is a scalar.
pub(super) fn is_auxiliary(tensor: &TensorInfo, keeps_scalars: bool) -> bool {
    let (_, last) = tensor.module_and_last();
    let is_unmistakable =
        last.starts_with("input_") || ["weight_shape", "qscale_act"].contains(&last);
    AUXILIARY.contains(&last) && (is_unmistakable || !keeps_scalars && tensor.matrix()[1] <= 1)
}

/// A stack of experts has no module of its own: `experts.up_input_scale` serves `experts.up`.
pub(super) fn stack_of_input_scale(name: &str) -> Option<&str> {
    ["_activation_scale", "_input_scale"].iter().find_map(|end| name.strip_suffix(end))
}

/// Whether a tensor looks like a part of a quantized weight. Without a partner, it is read as plain
/// values only if the config ignores its module.
pub(crate) fn is_incomplete(tensor: &TensorInfo) -> bool {
    let (_, last) = tensor.module_and_last();
    let is_narrow = tensor.dtype.element().is_some_and(|element| element.bits() <= 8);
    let is_narrow_float = is_narrow && tensor.float_element().is_some();
    let holds_codes = is_narrow || tensor.dtype.element() == Some(Element::U32);
    is_named_as_a_part(tensor)
        || tensor.shape.len() > 1 && (is_narrow_float || holds_codes && last == "weight")
}

pub(super) fn is_named_as_a_part(tensor: &TensorInfo) -> bool {
    let (_, last) = tensor.module_and_last();
    ["weight_packed", "weight_scale", "weight_scale_2", "weight_global_scale", "qscale_weight"]
        .contains(&last)
        || last.ends_with("_scale_inv")
        || tensor.dtype.element() == Some(Element::U8)
            && (last.ends_with("_blocks") || last.ends_with("_scales"))
}
