//! mlx-lm reads most configs as transformers 4 wrote them. Where transformers 5 has moved a field,
//! it fails or, worse, takes a default: a Llama would run with the wrong `rope_theta`.

use serde_json::{Value, json};

use super::families::{OVERRIDE_THE_VOCABULARY, REQUIRED};
use crate::container::Checkpoint;
use crate::model::Families;

const TEXT: &str = "text_config";
const TIED: &str = "tie_word_embeddings";

/// What any family may read in place of `rope_parameters`.
const ROPE_FIELDS: [&str; 4] =
    ["rope_theta", "rope_local_base_freq", "rope_scaling", "partial_rotary_factor"];

/// Whether the head is the embedding, if the config says. Either of its levels may say so.
pub(super) fn is_tied(checkpoint: &Checkpoint) -> Option<bool> {
    let said = |keys| checkpoint.config_value::<bool>(keys);
    said(&[TIED]).max(said(&[TEXT, TIED]))
}

/// The fields that mlx-lm requires, and that no others give.
pub(super) fn lacking(checkpoint: &Checkpoint) -> Vec<&'static str> {
    let model = LanguageModel::of(checkpoint);
    let is_lacking = |field: &&str| !model.has(field) && model.derive(field).is_none();
    model.required().filter(is_lacking).collect()
}

/// Says again what the config says, in the fields that mlx-lm reads. Returns a note if that adds any.
pub(super) fn restate(checkpoint: &mut Checkpoint) -> Vec<String> {
    let edits = edits(checkpoint);
    if let Some(config) = checkpoint.config_mut()
        && !edits.is_empty()
    {
        edits.iter().for_each(|(keys, value)| config.set(keys, value));
        let fields: Vec<_> = edits.iter().map(|(keys, _)| keys.join(".")).collect();
        return vec![format!(
            "the config now has these as mlx-lm reads them: {}",
            fields.join(", ")
        )];
    }
    Vec::new()
}

/// Each field to set, by its chain of keys.
fn edits(checkpoint: &Checkpoint) -> Vec<(Vec<&'static str>, Value)> {
    let model = LanguageModel::of(checkpoint);
    let is_among = |families| model.families.first_among(families).is_some();
    let mut edits = Vec::new();
    for field in ROPE_FIELDS.into_iter().chain(model.required()).filter(|field| !model.has(field)) {
        let keys = [model.place, &[field]].concat();
        if edits.iter().all(|(earlier, _)| *earlier != keys) {
            edits.extend(model.derive(field).map(|value| (keys, value)));
        }
    }
    if model.place == [TEXT] {
        // transformers goes by the outer config, and mlx-lm by the inner. The tensors settle it.
        let has_head = checkpoint.tensors().any(|tensor| tensor.name().contains("lm_head."));
        let said = model.fields[TIED].as_bool();
        let is_a_copy = said == Some(true) && checkpoint.config_value(&[TIED]) != Some(false);
        if said != Some(!has_head) && !is_a_copy {
            edits.push((vec![TEXT, TIED], json!(!has_head)));
        }
        if is_among(OVERRIDE_THE_VOCABULARY)
            && checkpoint.config_value::<u64>(&["vocab_size"]).is_none()
            && let Some(size) = model.fields.get("vocab_size")
        {
            edits.push((vec!["vocab_size"], size.clone()));
        }
    }
    if is_among("granitemoehybrid")
        && let Some(kinds) = model.fields["layer_types"].as_array()
    {
        let old_name = |kind: &Value| match kind.as_str() {
            Some("full_attention") => json!("attention"),
            Some("linear_attention") => json!("mamba"),
            _ => kind.clone(),
        };
        let old: Vec<_> = kinds.iter().map(old_name).collect();
        edits.extend((old != *kinds).then(|| (vec!["layer_types"], old.into())));
    }
    edits
}

/// The part of a config that describes the language model.
struct LanguageModel {
    place: &'static [&'static str],
    fields: Value,
    families: Families,
}

impl LanguageModel {
    fn of(checkpoint: &Checkpoint) -> Self {
        let has_parts = checkpoint.config().is_some_and(|file| file.has_object(&[TEXT]));
        let place: &[&str] = if has_parts { &[TEXT] } else { &[] };
        let fields = checkpoint.config_value(place).unwrap_or_default();
        Self { place, fields, families: Families::of(checkpoint) }
    }

    fn has(&self, field: &str) -> bool {
        self.fields.get(field).is_some()
    }

    fn required(&self) -> impl Iterator<Item = &'static str> {
        let rows = REQUIRED.iter().filter(|(among, _)| self.families.first_among(among).is_some());
        rows.flat_map(|(_, fields)| fields.split_whitespace())
    }

    /// The value of a field, from the others.
    fn derive(&self, field: &str) -> Option<Value> {
        // Some families have these for each kind of layer.
        let parameters = &self.fields["rope_parameters"];
        let rope = parameters.get("full_attention").unwrap_or(parameters);
        let number = |field: &str| self.fields[field].as_u64();
        match field {
            "rope_theta" | "rotary_emb_base" => rope.get("rope_theta").cloned(),
            "rope_local_base_freq" => parameters["sliding_attention"].get("rope_theta").cloned(),
            "partial_rotary_factor" | "rotary_pct" => rope.get("partial_rotary_factor").cloned(),
            "rope_scaling" => match rope["rope_type"].as_str()? {
                "default" => Some(Value::Null),
                kind => {
                    let mut scaling = rope.clone();
                    scaling["type"] = json!(kind);
                    Some(scaling)
                }
            },
            "head_dim" => {
                number("hidden_size")?.checked_div(number("num_attention_heads")?).map(Value::from)
            }
            "block_dim" => number("hidden_size").map(Value::from),
            "hidden_size_per_layer_input" => Some(json!(0)),
            "n_ctx" => number("n_positions").map(Value::from),
            "num_experts" => number("num_local_experts").map(Value::from),
            _ => None,
        }
    }
}
