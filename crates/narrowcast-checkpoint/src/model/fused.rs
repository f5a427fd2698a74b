//! The layers that vLLM joins into one, which then has one scheme and one tensor scale.

use super::Selection;
use super::names::layer_of_expert;

struct Fusion {
    /// Below their common parent, in the order in which they are joined.
    members: &'static [&'static str],
    /// The members that tell this fusion from a later one. It applies only if all are there.
    signs: &'static [&'static str],
    /// What one family or another calls the joined layer.
    names: &'static [&'static str],
}

const fn always(members: &'static [&'static str], names: &'static [&'static str]) -> Fusion {
    Fusion { members, signs: &[], names }
}

const fn together(members: &'static [&'static str], names: &'static [&'static str]) -> Fusion {
    Fusion { members, signs: members, names }
}

/// The first that applies counts. To join too many costs little, so families that differ in one
/// small member share a row.
const FUSIONS: [Fusion; 17] = [
    // Delta attention: Kimi, GLM, Ling and OLMo.
    Fusion {
        members: &["q_proj", "k_proj", "v_proj", "b_proj", "f_a_proj", "g_a_proj", "g_proj"],
        signs: &["q_proj", "b_proj"],
        names: &["in_proj_qkvgfab", "in_proj_qkvbfg_a", "in_proj_qkvg", "qkvb_proj", "qkv_proj"],
    },
    always(&["q_proj", "k_proj", "v_proj", "indexer.index_qk_proj"], &["qkv_proj"]),
    together(&["wk", "weights_proj"], &["wk_weights_proj"]),
    always(&["wq", "wk", "wv"], &["qkv_proj"]),
    always(&["query", "key", "value", "key_value"], &["qkv_proj"]),
    always(&["query_net", "key_net", "value_net"], &["qkv_proj", "kv_proj"]),
    always(&["wq_du", "wk_dv", "wv_dv", "wr_du"], &["qkvr"]),
    // Latent attention, with and without a gate.
    together(
        &["q_a_proj", "kv_a_proj_with_mqa", "g_proj"],
        &["fused_qkv_a_g_proj", "fused_qkv_a_proj"],
    ),
    together(&["q_a_proj", "kv_a_proj_with_mqa"], &["fused_qkv_a_proj"]),
    together(&["wq_a", "wkv_a_with_mqa"], &["fused_qkv_a_proj"]),
    together(&["wq_a", "wkv"], &["fused_wqa_wkv"]),
    // Qwen's gated delta networks, and its embeddings for each layer.
    always(&["in_proj_qkv", "in_proj_z"], &["in_proj_qkvz"]),
    always(&["in_proj_b", "in_proj_a"], &["in_proj_ba"]),
    always(&["ple.key_proj", "ple.value_proj"], &["kv_proj"]),
    // Feed-forward networks.
    always(&["gate_proj", "up_proj"], &["gate_up_proj"]),
    always(&["w1", "w3"], &["gate_up_proj", "w13"]),
    always(&["c_fc_0", "c_fc_1"], &["gate_up_proj"]),
];

/// The fusion that a weight belongs to, and the common parent with its dot.
fn fusion_of<'a>(selection: &Selection, name: &'a str) -> Option<(&'static Fusion, &'a str)> {
    let module = name.strip_suffix(".weight")?;
    FUSIONS.iter().find_map(|fusion| {
        let parent = fusion.members.iter().find_map(|member| parent_of(module, member))?;
        let is_there = |sign| selection.choices.contains_key(&*format!("{parent}{sign}.weight"));
        fusion.signs.iter().all(is_there).then_some((fusion, parent))
    })
}

fn parent_of<'a>(module: &'a str, member: &str) -> Option<&'a str> {
    module.strip_suffix(member).filter(|parent| parent.is_empty() || parent.ends_with('.'))
}

/// The same for the members of a fused group, and different for any other tensor.
pub(crate) fn fused_group(selection: &Selection, name: &str) -> String {
    let fusion = fusion_of(selection, name);
    fusion.map_or(name.into(), |(fusion, parent)| format!("{parent}{}.weight", fusion.members[0]))
}

/// The same for the tensors that must all have one scheme, or none: a fused group, or all
/// the experts of a layer, which a loader stacks.
pub(crate) fn joint_group(selection: &Selection, name: &str) -> String {
    match layer_of_expert(name) {
        Some(layer) => format!("{layer}experts.*"),
        None => fused_group(selection, name),
    }
}

/// The last part of each name that vLLM may have for the layer that a weight is joined into.
pub(crate) fn fused_names(selection: &Selection, name: &str) -> &'static [&'static str] {
    fusion_of(selection, name).map_or(&[], |(fusion, _)| fusion.names)
}

/// Whether the rows of another layer follow a weight's own, once they are joined.
pub(crate) fn is_followed(selection: &Selection, name: &str) -> bool {
    fusion_of(selection, name).is_some_and(|(fusion, parent)| {
        let members = fusion.members.iter().map(|member| format!("{parent}{member}.weight"));
        let mut later = members.skip_while(|member| member != name).skip(1);
        later.any(|member| selection.choices.contains_key(&*member))
    })
}
