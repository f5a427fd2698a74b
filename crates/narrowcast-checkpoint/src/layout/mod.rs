//! The ways in which checkpoints store quantized weights.
//!
//! A layout is one file that implements [`Layout`], listed in [`LAYOUTS`]. What it does not
//! account for stops the job: a key of the config, or a tensor that could scale another.

mod awq;
mod bitsandbytes;
mod block_fp8;
mod comfyui;
mod compressed_tensors;
mod configs;
mod evidence;
mod fbgemm;
mod gpt_oss;
mod gptq;
mod keys;
mod mistral;
mod mlx;
mod modelopt;
mod mxfp8;
mod neighbours;
mod part_names;
mod recognise;
mod scale_shapes;
mod store;
mod unsupported;

use std::sync::Arc;

use serde_json::Value;

pub(crate) use comfyui::{ComfyUi, marks_the_layout};
pub(crate) use compressed_tensors::{
    CompressedTensorsStore, OUTSIDE_THE_LAYERS, declares_mx_activations,
};
pub(crate) use configs::{
    CONFIG_KEY, remove_config_but_for, remove_quantization_config, remove_stale_config,
};
pub(crate) use mlx::Mlx;
pub(crate) use part_names::{is_incomplete, serves_activations};
pub(crate) use recognise::{Model, Part};
pub(crate) use store::{Encoding, Store, divisor, multiplier};

use evidence::Evidence;
use keys::Keys;

use crate::container::{Checkpoint, Tensor};
use crate::error::Result;
use crate::values::Scaled;

trait Layout: Sync {
    fn name(&self) -> &'static str;

    /// Whether a quantization config names this layout.
    fn is_declared(&self, config: &Value) -> bool;

    /// Whether the tensors give this layout away, whatever any config says.
    fn is_shown(&self, _evidence: &Evidence<'_>) -> bool {
        false
    }

    /// The keys that its config may have, besides those that are harmless in any layout.
    fn keys(&self) -> Keys;

    /// The name of what a config asks for beyond what [`weights`](Self::weights) handles.
    fn unread_feature(&self, _config: &Value) -> Option<String> {
        None
    }

    /// Every quantized weight.
    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>>;

    /// Whether a tensor is the layout's own, though no weight needs it.
    fn is_auxiliary(&self, _tensor: &Tensor, _evidence: &Evidence<'_>) -> bool {
        false
    }

    /// Whether its loader takes narrow floats without scales at face value.
    fn has_unscaled_floats(&self) -> bool {
        false
    }
}

/// Where two share a sign, the more particular comes first.
const LAYOUTS: [&dyn Layout; 12] = [
    &ComfyUi,
    &gptq::Gptq,
    &awq::Awq,
    &bitsandbytes::BitsAndBytes,
    &Mlx,
    &modelopt::ModelOpt,
    &mistral::Mistral,
    &block_fp8::BlockFp8,
    &mxfp8::MxFp8,
    &fbgemm::Fbgemm,
    &gpt_oss::GptOss,
    &compressed_tensors::CompressedTensors,
];

/// The layout that a config names, if that accounts for all of it.
fn declared_layout(checkpoint: &Checkpoint, config: &Value) -> Result<&'static dyn Layout> {
    let refuse = |what: String| Err(unsupported::refusal(checkpoint, what));
    let declared = LAYOUTS.into_iter().find(|layout| layout.is_declared(config));
    let Some(layout) = declared else { return refuse(unsupported::method_name(config)) };
    if let Some(feature) = layout.unread_feature(config) {
        return refuse(feature);
    }
    match keys::find_unexplained(config, layout.keys()) {
        Some(member) => refuse(format!("a variant of {} ({member})", layout.name())),
        None => Ok(layout),
    }
}
