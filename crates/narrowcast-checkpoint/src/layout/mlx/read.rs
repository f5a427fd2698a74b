//! Recognises the layout, and pairs its tensors.

use std::collections::BTreeSet;
use std::sync::Arc;

use narrowcast::{Block, Element, Scheme, TensorScale};
use serde_json::Value;

use super::Mlx;
use crate::container::Tensor;
use crate::error::Result;
use crate::layout::keys::{Key, Keys, OTHERS};
use crate::layout::{Evidence, Layout};
use crate::values::{Offsets, Parts, Plane, Scaled, TensorScales};

const WIDTHS: [u64; 7] = [1, 2, 3, 4, 5, 6, 8];
const GROUP_SIZES: [u64; 3] = [32, 64, 128];
const FLOAT_MODES: [Scheme; 3] = [Scheme::MXFP4, Scheme::MXFP8, Scheme::NVFP4];
const MODES: Key = Key::OneOf(&["affine", "mxfp4", "mxfp8", "nvfp4"]);

const LAYER_KEYS: Keys =
    &[("bits", Key::Any), ("group_size", Key::Any), ("mode", MODES), ("global_scale", Key::Any)];

impl Layout for Mlx {
    fn name(&self) -> &'static str {
        "mlx"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"].is_null() && config["bits"].is_u64() && config["group_size"].is_u64()
    }

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.any(|tensor| scales_of(tensor, evidence).is_some())
    }

    fn keys(&self) -> Keys {
        &[
            ("bits", Key::Any),
            ("group_size", Key::Any),
            ("mode", MODES),
            (OTHERS, Key::Layer(LAYER_KEYS)),
        ]
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        let overrides = evidence.config.as_object().into_iter().flatten();
        let renamed = overrides
            .filter(|(module, layer)| {
                layer.is_object() && evidence.get(&format!("{module}.scales")).is_none()
            })
            .filter_map(|(_, layer)| Affine::declared_by(layer))
            .filter(|affine| Affine::all().any(|known| known == *affine))
            .collect();
        evidence.assemble(|tensor, evidence| parts(tensor, evidence, &renamed))
    }
}

fn scales_of<'a>(tensor: &Tensor, evidence: &Evidence<'a>) -> Option<&'a Tensor> {
    tensor.dtype.element().filter(|&element| element == Element::U32)?;
    evidence.sibling(tensor, "weight", "scales")
}

/// The settings of the affine mode.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Affine {
    bits: u64,
    group_size: u64,
}

impl Affine {
    fn all() -> impl Iterator<Item = Self> {
        WIDTHS.into_iter().flat_map(|bits| GROUP_SIZES.map(|group_size| Self { bits, group_size }))
    }

    /// What a layer leaves open has MLX's default, and not the model's.
    fn declared_by(settings: &Value) -> Option<Self> {
        let is_affine = settings["mode"].as_str().is_none_or(|x| x.eq_ignore_ascii_case("affine"));
        (settings.is_object() && is_affine).then(|| Self {
            bits: settings["bits"].as_u64().unwrap_or(4),
            group_size: settings["group_size"].as_u64().unwrap_or(64),
        })
    }
}

/// `renamed` are the settings of layers that the config names as MLX does, and the file does not.
fn parts(
    tensor: &Tensor,
    evidence: &Evidence<'_>,
    renamed: &BTreeSet<Affine>,
) -> Result<Option<Parts>> {
    let Some(scales) = scales_of(tensor, evidence) else { return Ok(None) };
    let layer = &evidence.config[tensor.module_and_last().0];
    // The shapes show only the product of a group's length and the width of its codes.
    let fits = |bits: u64, group_size: u64| {
        let [words, groups] = [tensor, scales].map(|tensor| u128::from(tensor.matrix()[1]));
        u128::from(bits.saturating_mul(group_size)) * groups == 32 * words
    };
    let misfit = |fault: &str| {
        let cause = format!("its shape and that of its scales fit {fault} of MLX's settings");
        tensor.error(cause).fix("Keep the checkpoint with a config.json that names this layer.")
    };

    if scales.dtype.element() == Some(Element::U8) {
        let is_its_mode = |scheme: &Scheme| {
            let is_allowed = |mode: &str| mode.eq_ignore_ascii_case(&scheme.to_string());
            let Block::Group(size) = scheme.block() else { return false };
            fits(scheme.element().bits().into(), size as u64)
                && (!layer.is_object() || layer["mode"].as_str().is_some_and(is_allowed))
        };
        let scheme = FLOAT_MODES.into_iter().find(is_its_mode).ok_or_else(|| misfit("none"))?;
        let codes = Plane::new(tensor, scheme.element());
        let scales = Plane::new(scales, scheme.scale());
        // A global scale is the largest magnitude that a matrix had.
        let global_scale = match layer["global_scale"] == true {
            true => Some(evidence.partner(tensor, "weight", "global_scale")?),
            false => evidence.sibling(tensor, "weight", "global_scale"),
        };
        let multiplier = |largest| TensorScale::Multiplier(largest / (6.0 * 448.0));
        let tensor_scales = global_scale
            .map(|scales| TensorScales::Stored(scales.clone(), multiplier))
            .or(scheme.has_tensor_scale().then_some(TensorScales::One));
        let parts = Parts::new(tensor.name(), codes, scales, &[scheme.block()]);
        return Ok(Some(Parts { tensor_scales, ..parts }));
    }

    let fitting =
        |affine: &Affine| WIDTHS.contains(&affine.bits) && fits(affine.bits, affine.group_size);
    let candidates: BTreeSet<_> = if layer.is_object() {
        Affine::declared_by(layer).into_iter().filter(fitting).collect()
    } else {
        let usual = Affine::declared_by(&evidence.config);
        let declared: BTreeSet<_> = renamed.iter().copied().chain(usual).filter(fitting).collect();
        if declared.is_empty() { Affine::all().filter(fitting).collect() } else { declared }
    };
    let Affine { bits, group_size } = match Vec::from_iter(candidates)[..] {
        [affine] => affine,
        [] => return Err(misfit("none")),
        _ => return Err(misfit("several")),
    };
    let codes = Plane::new(tensor, Element::uint(bits as u32).expect("it has at most eight bits"));
    let offsets = Offsets::Added(Plane::of(evidence.partner(tensor, "weight", "biases")?)?);
    let block = Block::Group(group_size as usize);
    let parts = Parts::new(tensor.name(), codes, Plane::of(scales)?, &[block]);
    Ok(Some(Parts { offsets: Some(offsets), ..parts }))
}
