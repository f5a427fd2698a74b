//! Which families of models a checkpoint's config names.

use super::Selection;
use super::names::is_tower;
use crate::container::Checkpoint;

/// The families in which transformers keeps some layers' weights as [inputs, outputs].
pub(crate) const CONV1D_FAMILIES: &str = "clvp decision_transformer gpt2 imagegpt openai-gpt";

/// The `model_type` of a model, and those of its parts but for the towers, which are left alone.
pub(crate) struct Families(Vec<String>);

impl Families {
    pub(crate) fn of(checkpoint: &Checkpoint) -> Self {
        let Some(config) = checkpoint.config() else { return Self(Vec::new()) };
        let mut members = config.search(&["model_type"], |key| !is_tower(key), |_, _| true);
        members.sort_by_key(|member| member.depth);
        Self(members.iter().filter_map(|member| config.value(member)).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first of them that is in a list, which is separated by white space.
    pub(crate) fn first_among(&self, families: &str) -> Option<&str> {
        let is_listed = |own: &&str| families.split_whitespace().any(|family| family == *own);
        self.0.iter().map(String::as_str).find(is_listed)
    }
}

pub(crate) fn is_for_diffusers(checkpoint: &Checkpoint) -> bool {
    checkpoint.config_value::<String>(&["_diffusers_version"]).is_some()
        || checkpoint.has_file_named("diffusion_pytorch_model")
}

/// Whether its linear layers are stored transposed, as GPT-2's are.
pub(crate) fn has_conv1d_layers(selection: &Selection) -> bool {
    selection.choices.iter().any(|(name, choice)| {
        name.ends_with("c_attn.weight") && matches!(*choice.info().shape(), [k, n] if n / 3 == k)
    })
}
