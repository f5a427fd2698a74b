//! The layers that a server joins into one.

use super::names::layer_of_expert;

/// Layers that a server joins into one, which then has one tensor scale and one scheme.
const FUSED: [&[&str]; 4] = [
    &["q_proj", "k_proj", "v_proj"],
    &["gate_proj", "up_proj"],
    &["w1", "w3"],
    &["q_a_proj", "kv_a_proj_with_mqa"],
];

/// The same for the tensors that must all have one scheme, or none: a fused group, or all
/// the experts of a layer, which a loader stacks.
pub(crate) fn joint_group(name: &str) -> String {
    layer_of_expert(name).map_or_else(|| fused_group(name), |layer| format!("{layer}experts.*"))
}

/// The same for the members of a fused group, and different for any other tensor.
pub(crate) fn fused_group(name: &str) -> String {
    let module = name.strip_suffix(".weight").unwrap_or("");
    let (parent, last) = module.split_at(module.rfind('.').map_or(0, |dot| dot + 1));
    FUSED
        .iter()
        .find(|group| group.contains(&last))
        .map_or(name.into(), |group| format!("{parent}{}.weight", group[0]))
}
