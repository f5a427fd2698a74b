//! AutoAWQ's GEMM layout. It has GPTQ's tensors, but `qweight` packs the outputs along its rows, and
//! the eight codes of a word are interleaved.

use std::sync::Arc;

use narrowcast::{Element, Scalar, U4};
use serde_json::Value;

use super::gptq::{TUNING, group, packed_layer, partners};
use super::keys::{Key, Keys, OTHERS};
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Offsets, Parts, Plane, Recode, Scaled};

const BITS: Key = Key::OneOf(&["4"]);
const FORMATS: Key = Key::OneOf(&["gemm"]);

pub(super) struct Awq;

impl Layout for Awq {
    fn name(&self) -> &'static str {
        "awq"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config.get("quant_method").map_or(config.get("w_bit").is_some(), |name| name == self.name())
    }

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.has_name_ending(".qweight")
    }

    fn keys(&self) -> Keys {
        &[
            ("bits", BITS),
            ("w_bit", BITS),
            ("group_size", Key::Any),
            ("q_group_size", Key::Any),
            ("zero_point", Key::Any),
            ("sym", Key::Any),
            ("method", Key::OneOf(&["awq"])),
            ("version", FORMATS),
            ("format", FORMATS),
            ("checkpoint_format", FORMATS),
            ("pack_dtype", Key::OneOf(&["int32"])),
            ("data_type", Key::OneOf(&["int"])),
            (OTHERS, Key::AnyOf(&TUNING)),
        ]
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        (config["backend"] == "llm-awq").then(|| "llm-awq's layout".into())
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        evidence.assemble(parts)
    }
}

fn parts(tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
    const ELEMENT: Element = U4::ELEMENT;
    // AutoAWQ divides the output of some models' activation functions by these.
    if tensor.module_and_last().1 == "scales"
        && evidence.sibling(tensor, "scales", "qweight").is_none()
    {
        return Err(evidence.unsupported_in(tensor, "AWQ's scaled activations"));
    }
    let Some([scales, zeros]) = partners(tensor, evidence)? else { return Ok(None) };
    let plane = |words| Plane::new(words, ELEMENT).recoded(Recode::Interleave).transposed();
    let size = ["group_size", "q_group_size"].iter().find_map(|key| evidence.config[key].as_i64());
    let parts = packed_layer(tensor, plane(tensor), scales, size.map(group).as_slice(), evidence)?;
    Ok(Some(Parts { offsets: Some(Offsets::ZeroPoints(plane(zeros))), ..parts }))
}
