//! The facts about a model that the mixes' rules ask for.

use crate::container::gguf::Metadata;
use crate::error::Result;

/// What a model's metadata says that bears on the choice of types. What it lacks is empty or zero.
pub(crate) struct Architecture {
    pub(super) name: String,
    pub(super) layers: u64,
    pub(super) experts: u64,
    /// Of the first layer, where layers differ.
    heads: u64,
    key_value_heads: u64,
}

impl Architecture {
    pub(crate) fn read(metadata: &Metadata) -> Result<Self> {
        let name = metadata.text("general.architecture")?.unwrap_or_default();
        let integer = |key: &str| metadata.integer(&format!("{name}.{key}"));
        let heads = integer("attention.head_count")?.unwrap_or(0);
        Ok(Self {
            layers: integer("block_count")?.unwrap_or(0),
            experts: integer("expert_count")?.unwrap_or(0),
            heads,
            key_value_heads: integer("attention.head_count_kv")?.unwrap_or(heads),
            name,
        })
    }

    /// Whether the rules, which go by llama.cpp's names for tensors, can be expected to apply.
    pub(crate) fn is_language_model(&self) -> bool {
        self.layers > 0
    }

    pub(super) fn is_falcon(&self) -> bool {
        self.name == "falcon"
    }

    /// Mixtral has eight, and attention is a small part of it.
    pub(super) fn has_eight_experts(&self) -> bool {
        self.experts == 8
    }

    /// Whether four or more heads share their values, which makes those cheap to widen.
    pub(super) fn shares_values(&self) -> bool {
        self.heads.checked_div(self.key_value_heads).is_some_and(|sharers| sharers >= 4)
    }

    /// Whether llama.cpp classes it as a model of 70 billion parameters.
    pub(super) fn is_70b(&self) -> bool {
        match (&*self.name, self.layers) {
            ("llama" | "llama-embed", 80) => {
                !self.has_eight_experts() && self.heads != self.key_value_heads
            }
            ("qwen2" | "deci" | "olmo", 80) | ("jais2", 68) => true,
            _ => false,
        }
    }
}
