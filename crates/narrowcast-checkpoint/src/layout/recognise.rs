//! Finds a checkpoint's layout, and gives each of its tensors a meaning in that.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use narrowcast::Element;
use serde_json::Value;

use super::neighbours::{self, Codes, find_stray_scale};
use super::part_names::{is_auxiliary, is_incomplete, is_named_as_a_part, stack_of_input_scale};
use super::{
    ComfyUi, Evidence, LAYOUTS, Layout, comfyui, compressed_tensors, configs, declared_layout,
    scale_shapes, unsupported,
};
use crate::container::{Checkpoint, Tensor, TensorInfo, names};
use crate::error::{Error, Result};
use crate::values::{Scaled, Values};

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
    /// `assume_unscaled`, the user vouches that there are no scales but those of a known layout.
    pub(crate) fn recognise(checkpoint: &'a Checkpoint, assume_unscaled: bool) -> Result<Self> {
        Self::explain(checkpoint, assume_unscaled).map_err(|error| {
            if assume_unscaled || Self::explain(checkpoint, true).is_err() {
                return error;
            }
            error.further_fix(
                "If you know that this scales no tensor, as in a file that narrowcast wrote, add `assume_unscaled`.",
            )
        })
    }

    /// Whether the checkpoint is read only with `assume_unscaled`.
    pub(crate) fn is_ambiguous(checkpoint: &'a Checkpoint) -> bool {
        Self::explain(checkpoint, false).is_err() && Self::explain(checkpoint, true).is_ok()
    }

    fn explain(checkpoint: &'a Checkpoint, assume_unscaled: bool) -> Result<Self> {
        let mut evidence = Evidence::new(checkpoint);
        let shown = LAYOUTS.into_iter().find(|layout| layout.is_shown(&evidence));
        evidence.config = configs::find(checkpoint, shown, assume_unscaled)?;
        if ComfyUi.is_shown(&evidence) {
            evidence.config = comfyui::config(&evidence)?;
        }
        unsupported::check(&evidence)?;
        let layout = match &evidence.config {
            Value::Null => shown,
            config => Some(declared_layout(checkpoint, config)?),
        };
        // In our own output every scale is known, so any other tensor is a parameter of the model,
        // whatever its name suggests.
        let is_own = compressed_tensors::is_own(&evidence.config);
        let model = match layout {
            Some(layout) => Self::pair(layout, &evidence, is_own, assume_unscaled)?,
            None => Self::plain(checkpoint),
        };
        model
            .plain_tensors()
            .try_for_each(|tensor| unsupported::check_unpaired(tensor, &evidence))?;
        if !is_own {
            model.check_other_shards(checkpoint)?;
        }
        if !is_own && !assume_unscaled {
            model.check_neighbours()?;
        }
        Ok(model)
    }

    fn pair(
        layout: &dyn Layout,
        evidence: &Evidence<'a>,
        is_own: bool,
        assume_unscaled: bool,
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
                || is_auxiliary(tensor, is_own || assume_unscaled)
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
        let dtype = names(Element::F32);
        let other_names = checkpoint.names_in_other_shards();
        let mut others: Vec<_> =
            other_names.iter().map(|name| TensorInfo::new(name, dtype, &[])).collect();
        if self.layout.is_some() {
            let names: HashSet<_> = other_names.iter().map(String::as_str).collect();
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

    fn plain(checkpoint: &'a Checkpoint) -> Self {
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
