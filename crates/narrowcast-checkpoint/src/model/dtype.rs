//! The type in which a loader holds a model: the `dtype` of its config, at every level.

use std::cmp::Reverse;
use std::collections::HashSet;

use narrowcast::Element;

use crate::container::{Checkpoint, JsonFile, Member};

/// The types that a loader takes as a model's dtype.
pub(crate) const MODEL_TYPES: [Element; 4] =
    [Element::BF16, Element::F16, Element::F32, Element::F64];

/// The dtype that a loader sees in tensors of `element`, if it can hold a model in it.
fn as_model_type(element: Element) -> Option<Element> {
    let stored = if element == Element::TF32 { Element::F32 } else { element };
    MODEL_TYPES.contains(&stored).then_some(stored)
}

/// The dtypes of the model and of its parts, such as `thinker_config.text_config`.
fn dtypes(config: &JsonFile) -> Vec<Member> {
    let enter = |key: &str| !key.contains("quant");
    let models = config.search(&["model_type", "architectures"], enter, |_, _| true);
    let models: HashSet<_> = models.iter().map(|member| member.object).collect();
    let mut members =
        config.search(&["dtype", "torch_dtype"], enter, |_, text| text.starts_with('"'));
    // Any other is about something else, such as a router's logits, indices or a cache.
    members.retain(|member| {
        let is_a_parts = member.object_key.ends_with("_config") || models.contains(&member.object);
        member.depth == 0 || is_a_parts && model_type_of(config, member).is_some()
    });
    members
}

fn model_type_of(config: &JsonFile, member: &Member) -> Option<Element> {
    config.value::<String>(member)?.parse().ok().filter(|element| MODEL_TYPES.contains(element))
}

/// The config's outermost dtype.
fn declared_type(checkpoint: &Checkpoint) -> Option<Element> {
    let config = checkpoint.config()?;
    let mut members = dtypes(config);
    members.sort_by_key(|member| (member.depth, member.key, Reverse(member.position())));
    members.iter().find_map(|member| model_type_of(config, member))
}

/// The config's dtype, or else bfloat16.
pub(crate) fn model_type(checkpoint: &Checkpoint) -> Element {
    declared_type(checkpoint).unwrap_or(Element::BF16)
}

/// Whether a loader would hold all of the model in `element`. Without a dtype it goes by the tensors.
pub(crate) fn loads_as(checkpoint: &Checkpoint, element: Element) -> bool {
    let members = checkpoint.config().map(|config| (config, dtypes(config)));
    let mut stored = checkpoint.tensors().filter_map(|tensor| tensor.float_element());
    let parts_agree = members.iter().all(|(config, members)| {
        members.iter().all(|member| model_type_of(config, member) == Some(element))
    });
    let has_top = members.iter().flat_map(|(_, members)| members).any(|member| member.depth == 0);
    parts_agree && (has_top || stored.all(|stored| stored == element))
}

/// Like [`set_model_type`], and gives the config a dtype at the top if it has none.
pub(crate) fn require_model_type(checkpoint: &mut Checkpoint, element: Element) {
    set_model_type(checkpoint, element);
    add_top_dtype(checkpoint, element);
}

/// Records the model's type before its tensors become `to`, if they could then no longer show it.
/// Without a dtype transformers goes by the first wide float tensor, and fails if there is none.
pub(crate) fn preserve_model_type(checkpoint: &mut Checkpoint, to: Element) {
    let Some(config) = checkpoint.config() else { return };
    let is_for_transformers = checkpoint.config_value::<String>(&["model_type"]).is_some();
    let has_dtype_per_module = config.has_object(&["dtype"]) || config.has_object(&["torch_dtype"]);
    if !is_for_transformers || has_dtype_per_module || as_model_type(to).is_some() {
        return;
    }
    let first = (checkpoint.tensors())
        .filter_map(|tensor| Some((tensor.name(), tensor.float_element()?)))
        .filter(|(_, element)| MODEL_TYPES.contains(element))
        .min_by_key(|&(name, _)| name);
    let element = first.map_or_else(|| model_type(checkpoint), |(_, element)| element);
    add_top_dtype(checkpoint, element);
}

fn add_top_dtype(checkpoint: &mut Checkpoint, element: Element) {
    if let Some(config) = checkpoint.config_mut()
        && dtypes(config).iter().all(|member| member.depth > 0)
    {
        config.set(&["dtype"], &element.to_string());
    }
}

/// Replaces each dtype that the config has, unless transformers would fail to load `element`.
pub(crate) fn set_model_type(checkpoint: &mut Checkpoint, element: Element) {
    if let Some(config) = checkpoint.config_mut()
        && let Some(element) = as_model_type(element)
    {
        config.replace(&dtypes(config), &element.to_string());
    }
}
