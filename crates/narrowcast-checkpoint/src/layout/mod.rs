//! Recognises how a checkpoint is quantized, and pairs each weight with its scales.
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
mod scale_shapes;
mod store;
mod unsupported;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use narrowcast::Element;
use serde_json::Value;

pub(crate) use comfyui::{ComfyUi, marks_the_layout};
pub(crate) use compressed_tensors::{
    CompressedTensorsStore, OUTSIDE_THE_LAYERS, declares_mx_activations,
};
pub(crate) use configs::{
    CONFIG_KEY, remove_config_but_for, remove_quantization_config, remove_stale_config,
};
pub(crate) use mlx::Mlx;
pub(crate) use store::{Encoding, Store, divisor, multiplier};

use evidence::Evidence;
use keys::Keys;
use neighbours::{Codes, find_stray_scale};

use crate::container::{Checkpoint, Tensor, TensorInfo};
use crate::error::{Error, Result};
use crate::values::{Scaled, Values};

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

/// What one stored tensor is to the model.
pub(crate) enum Part<'a> {
    Plain(&'a Tensor),
    /// The elements of a quantized weight.
    Weight(Arc<Scaled>),
    /// A scale or the like, and the weight that needs it, if one does.
    Auxiliary(&'a Tensor, Option<Arc<Scaled>>),
}

impl Part<'_> {
    pub(crate) fn values(&self) -> Option<Values> {
        match self {
            Self::Plain(tensor) => Some(Values::plain(tensor)),
            Self::Weight(scaled) => Some(Values::Scaled(scaled.clone())),
            Self::Auxiliary(..) => None,
        }
    }
}

/// A checkpoint's tensors by what they mean.
pub(crate) struct Model<'a> {
    /// `None` if it is not quantized.
    pub layout: Option<&'static str>,
    /// One for each tensor, in order.
    parts: Vec<Part<'a>>,
}

impl<'a> Model<'a> {
    /// Fails for a checkpoint that is quantized in a way that would not decode correctly. With
    /// `unscaled`, the user vouches that there are no scales but those of a known layout.
    pub(crate) fn recognise(checkpoint: &'a Checkpoint, unscaled: bool) -> Result<Self> {
        Self::explain(checkpoint, unscaled).map_err(|error| {
            if unscaled || Self::explain(checkpoint, true).is_err() {
                return error;
            }
            error.further_fix(
                "If you know that this scales no tensor, as in a file that narrowcast wrote, add `unscaled`.",
            )
        })
    }

    /// Whether the checkpoint is read only with `unscaled`.
    pub(crate) fn is_ambiguous(checkpoint: &'a Checkpoint) -> bool {
        Self::explain(checkpoint, false).is_err() && Self::explain(checkpoint, true).is_ok()
    }

    fn explain(checkpoint: &'a Checkpoint, unscaled: bool) -> Result<Self> {
        let mut evidence = Evidence::new(checkpoint);
        let shown = LAYOUTS.into_iter().find(|layout| layout.is_shown(&evidence));
        evidence.config = configs::find(checkpoint, shown, unscaled)?;
        if ComfyUi.is_shown(&evidence) {
            evidence.config = comfyui::config(&evidence)?;
        }
        unsupported::check(&evidence)?;
        let layout = match &evidence.config {
            Value::Null => shown,
            config => Some(declared_layout(checkpoint, config)?),
        };
        // `quantize` copies a model's parameters, whatever their names.
        let is_own = compressed_tensors::is_own(&evidence.config);
        let model = match layout {
            Some(layout) => Self::pair(layout, &evidence, is_own, unscaled)?,
            None => Self::plain(checkpoint),
        };
        model
            .plain_tensors()
            .try_for_each(|tensor| unsupported::check_unpaired(tensor, &evidence))?;
        if !is_own {
            model.check_other_shards(checkpoint)?;
        }
        if !is_own && !unscaled {
            model.check_neighbours()?;
        }
        Ok(model)
    }

    fn pair(
        layout: &dyn Layout,
        evidence: &Evidence<'a>,
        is_own: bool,
        unscaled: bool,
    ) -> Result<Self> {
        let checkpoint = evidence.checkpoint;
        let mut weights = HashMap::new();
        let mut owners = HashMap::new();
        for weight in layout.weights(evidence)? {
            owners.extend(weight.scale_tensors().map(|scale| (scale.name.clone(), weight.clone())));
            weights.insert(weight.elements().name.clone(), weight);
        }
        let ignored = evidence.config["ignore"].as_array().into_iter().flatten();
        let ignored: HashSet<_> = ignored.filter_map(|module| module.as_str()).collect();
        let is_unscaled = |tensor: &Tensor| {
            let is_float_layer = tensor.float_element().is_some() && !is_named_as_a_part(tensor);
            layout.has_unscaled_floats() && is_float_layer
                || ignored.contains(tensor.module_and_last().0)
        };
        // A stack of experts has no module of its own: `experts.up` and `experts.up_input_scale`.
        let stack_served_by = |tensor: &Tensor| {
            let stack = stack_of_input_scale(tensor.name()).filter(|_| !is_own)?;
            weights.get(stack).or_else(|| weights.get(&*format!("{stack}_weight")))
        };
        let part = |tensor: &'a Tensor| {
            let (module, _) = tensor.module_and_last();
            if let Some(weight) = weights.get(tensor.name()) {
                Ok(Part::Weight(weight.clone()))
            } else if let Some(weight) = stack_served_by(tensor) {
                Ok(Part::Auxiliary(tensor, Some(weight.clone())))
            } else if owners.contains_key(tensor.name())
                || is_auxiliary(tensor, is_own || unscaled)
                || layout.is_auxiliary(tensor, evidence)
            {
                let owner = owners
                    .get(tensor.name())
                    .or_else(|| owners.get(&*format!("{module}.weight_scale")))
                    .or_else(|| weights.get(&*format!("{module}.weight")));
                Ok(Part::Auxiliary(tensor, owner.cloned()))
            } else if is_incomplete(tensor) && !is_unscaled(tensor) {
                unsupported::check_unpaired(tensor, evidence)?;
                Err(tensor
                    .error(format_args!(
                        "it belongs to a quantized weight, but {} finds no partner for it",
                        layout.name()
                    ))
                    .fix("Name the model's folder with all its shards; if you did, this variant of the layout is not read."))
            } else {
                Ok(Part::Plain(tensor))
            }
        };
        let parts = checkpoint.tensors().map(part).collect::<Result<_>>()?;
        Ok(Self { layout: Some(layout.name()), parts })
    }

    fn codes(&self) -> impl Iterator<Item = Codes<'_>> + Clone {
        self.parts.iter().filter_map(|part| match part {
            Part::Weight(weight) => Some(Codes { info: &weight.info, has_scales: true }),
            Part::Plain(tensor) if neighbours::could_hold_codes(tensor) => {
                Some(Codes { info: tensor, has_scales: false })
            }
            _ => None,
        })
    }

    /// A shard that is named by itself can lack the scales of its weights.
    fn check_other_shards(&self, checkpoint: &Checkpoint) -> Result<()> {
        if self.codes().next().is_none() {
            return Ok(());
        }
        // An index has only names, so each tensor is taken for what a scale would be.
        let dtype = crate::container::names(Element::F32);
        let names = checkpoint.names_in_other_shards();
        let mut others: Vec<_> =
            names.iter().map(|name| TensorInfo::new(name, dtype, &[])).collect();
        if self.layout.is_some() {
            let names: HashSet<_> = names.iter().map(String::as_str).collect();
            let serves_another = |name: &str| {
                name.rsplit_once("_scale").is_some_and(|(weight, _)| {
                    names.contains(weight) || names.contains(&*format!("{weight}_blocks"))
                })
            };
            others.retain(|other| {
                !is_auxiliary(other, false)
                    && stack_of_input_scale(other.name()).is_none()
                    && !serves_another(other.name())
            });
        }
        let Some((stray, codes)) = find_stray_scale(self.codes(), others.iter()) else {
            return Ok(());
        };
        let cause = format!("'{}', in another shard, could scale it", stray.name());
        Err(Error::in_tensor(&checkpoint.path, codes.name(), cause)
            .fix("Name the model's folder instead."))
    }

    fn plain_tensors(&self) -> impl Iterator<Item = &'a Tensor> {
        self.parts()
            .filter_map(|part| if let Part::Plain(tensor) = part { Some(*tensor) } else { None })
    }

    fn check_neighbours(&self) -> Result<()> {
        let others = || self.plain_tensors().map(|tensor| &tensor.info);
        let found = find_stray_scale(self.codes(), others())
            .or_else(|| scale_shapes::find_stray_scale(self.codes(), others()));
        let Some((stray, codes)) = found else { return Ok(()) };
        let stray = self
            .plain_tensors()
            .find(|tensor| tensor.name() == stray.name())
            .expect("it is one of these");
        let cause = format!("it could scale '{}', in an unknown layout", codes.name());
        Err(stray.error(cause).fix(unsupported::ADVICE))
    }

    pub(crate) fn plain(checkpoint: &'a Checkpoint) -> Self {
        Self { layout: None, parts: checkpoint.tensors().map(Part::Plain).collect() }
    }

    /// Fails unless there is a quantized weight to decode.
    pub(crate) fn require_weights(&self, checkpoint: &Checkpoint) -> Result<()> {
        if self.parts().any(|part| matches!(part, Part::Weight(_))) {
            return Ok(());
        }
        let Some(layout) = self.layout else {
            let cause = "it is not quantized: it has no scales and no quantization config";
            return Err(Error::in_file(&checkpoint.path, cause)
                .fix("To change the type of its tensors, use `narrowcast cast`."));
        };
        let cause =
            format!("it claims to be quantized ({layout}), but has no weight to dequantize");
        Err(Error::in_file(&checkpoint.path, cause).fix(
            "If its weights are plain, remove its quantization config, and use `narrowcast cast`.",
        ))
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part<'a>> {
        self.parts.iter()
    }
}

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

/// A model can have a real parameter of such a name. That is a vector, unless `keeps_scalars` says
/// that the checkpoint quantizes no outputs or caches.
fn is_auxiliary(tensor: &TensorInfo, keeps_scalars: bool) -> bool {
    let (_, last) = tensor.module_and_last();
    let is_unmistakable =
        last.starts_with("input_") || ["weight_shape", "qscale_act"].contains(&last);
    AUXILIARY.contains(&last) && (is_unmistakable || !keeps_scalars && tensor.matrix()[1] <= 1)
}

fn stack_of_input_scale(name: &str) -> Option<&str> {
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

fn is_named_as_a_part(tensor: &TensorInfo) -> bool {
    let (_, last) = tensor.module_and_last();
    ["weight_packed", "weight_scale", "weight_scale_2", "weight_global_scale", "qscale_weight"]
        .contains(&last)
        || last.ends_with("_scale_inv")
        || tensor.dtype.element() == Some(Element::U8)
            && (last.ends_with("_blocks") || last.ends_with("_scales"))
}
