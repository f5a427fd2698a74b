//! The 4-bit layout of bitsandbytes. A weight is flattened, and `X.quant_state.bitsandbytes__nf4`
//! or `__fp4` holds JSON with its shape and its blocks.

use std::sync::Arc;

use narrowcast::{Block, Cast, Element, Scalar, Scheme, U4};
use serde_json::Value;

use super::evidence::{NAME_THE_FOLDER, read_description};
use super::keys::{Key, Keys, find_unexplained};
use super::{Evidence, Layout};
use crate::container::{MAX_RANK, Tensor};
use crate::error::Result;
use crate::io::Window;
use crate::values::{Codebook, Input, NestedScales, Parts, Plane, Recode, Scaled, Values};

const STATE: &str = ".quant_state.bitsandbytes__";

const STATE_KEYS: Keys = &[
    ("quant_type", Key::Any),
    ("shape", Key::Any),
    ("blocksize", Key::Any),
    ("nested_blocksize", Key::Any),
    ("nested_offset", Key::Any),
    ("nested_dtype", Key::OneOf(&["float32"])),
];

/// Its FP4 is not e2m1: the codes have another order, and the smallest value is far smaller.
const FP4: [f32; 16] = {
    let twelfths = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0];
    let mut values = [0.0; 16];
    let mut code = 1;
    while code < 8 {
        values[code] = twelfths[code] / 12.0;
        values[code + 8] = -values[code];
        code += 1;
    }
    values
};

pub(super) struct BitsAndBytes;

impl Layout for BitsAndBytes {
    fn name(&self) -> &'static str {
        "bitsandbytes"
    }

    fn is_declared(&self, config: &Value) -> bool {
        let has_switch = ["load_in_4bit", "load_in_8bit"].iter().any(|x| config.get(x).is_some());
        config.get("quant_method").map_or(has_switch, |name| name == self.name())
    }

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.any(|tensor| tensor.name().contains(STATE))
    }

    /// Each weight's own state counts, and not these.
    fn keys(&self) -> Keys {
        &[
            ("load_in_4bit", Key::Any),
            ("_load_in_4bit", Key::Any),
            ("_load_in_8bit", Key::OneOf(&["false"])),
            ("bnb_4bit_quant_type", Key::Any),
            ("bnb_4bit_use_double_quant", Key::Any),
            ("bnb_4bit_compute_dtype", Key::Any),
            ("bnb_4bit_quant_storage", Key::Any),
            ("llm_int8_threshold", Key::Any),
            ("llm_int8_skip_modules", Key::Any),
            ("llm_int8_has_fp16_weight", Key::Any),
            ("llm_int8_enable_fp32_cpu_offload", Key::Any),
        ]
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        (config["load_in_8bit"] == true).then(|| "bitsandbytes' 8-bit layout".into())
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        evidence.assemble(parts)
    }
}

/// Goes by a weight's state, because its codes can be stored in any type.
fn parts(description: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
    let Some((name, kind)) = description.name().rsplit_once(STATE) else { return Ok(None) };
    let partner = |end: &str| evidence.partner(description, &description.name()[name.len()..], end);
    let state = read_description(description)?;
    let unread = |what: &str| {
        evidence.unsupported_in(description, format_args!("a variant of bitsandbytes ({what})"))
    };
    if let Some(member) = find_unexplained(&state, STATE_KEYS) {
        return Err(unread(&member));
    }
    let (element, codebook, values) = match kind {
        _ if state["quant_type"] != kind => return Err(unread("its quant_type is not its name's")),
        "nf4" => (U4::ELEMENT, Codebook::NormalFloat, Scheme::NF4.codebook().unwrap_or_default()),
        "fp4" => (Element::F4E2M1FN, Codebook::Table(&FP4), &FP4[..]),
        other => return Err(unread(other)),
    };
    let table = partner(".quant_map")?;
    if !is_table(table, values)? {
        return Err(unread("another quant_map"));
    }

    let malformed = |key| description.error(format_args!("its {key} is missing or malformed"));
    let shape = serde_json::from_value::<Vec<u64>>(state["shape"].clone()).ok();
    let shape = shape.filter(|shape| (2..=MAX_RANK).contains(&shape.len()));
    let shape = shape.ok_or_else(|| malformed("shape of a matrix"))?;
    let size = |key| state[key].as_u64().filter(|&size| size > 0).ok_or_else(|| malformed(key));
    let block = size("blocksize")?;
    let count = shape.iter().fold(1, |count: u64, &length| count.saturating_mul(length));
    let tensor = evidence
        .get(name)
        .ok_or_else(|| description.error("its weight is missing").fix(NAME_THE_FOLDER))?;
    let scales = partner(".absmax")?;
    for (tensor, size, needed) in [
        (tensor, tensor.bytes(), count.div_ceil(2)),
        (scales, scales.count(), count.div_ceil(block)),
    ] {
        if size != needed {
            return Err(tensor.error(format_args!("its size does not fit the shape {shape:?}")));
        }
    }
    let nested_scales = match state["nested_blocksize"].is_null() {
        true if scales.float_element().is_some() => None,
        true => return Err(malformed("nested_blocksize")),
        false => Some(NestedScales {
            table: partner(".nested_quant_map")?.clone(),
            scales: partner(".nested_absmax")?.clone(),
            block: size("nested_blocksize")?,
            offset: state["nested_offset"].as_f64().ok_or_else(|| malformed("nested_offset"))?
                as f32,
        }),
    };

    // Blocks run through the whole tensor, and mostly end where its rows do.
    let is_flat = !shape[shape.len() - 1].is_multiple_of(block);
    let stored = if is_flat { vec![1, count] } else { shape.clone() };
    let mut grid = stored.clone();
    grid[stored.len() - 1] = stored[stored.len() - 1].div_ceil(block);
    let codes = Plane::new(tensor, element).shaped(stored).recoded(Recode::SwapNibbles);
    let scales = Plane::of(scales)?.shaped(grid);
    Ok(Some(Parts {
        codebook: Some(codebook),
        nested_scales,
        unflattened: is_flat.then_some(shape),
        transposed: evidence.is_in_conv1d(tensor),
        descriptions: vec![description.clone(), table.clone()],
        ..Parts::new(name, codes, scales, &[Block::Group(block as usize)])
    }))
}

/// bitsandbytes decodes by its own table, so the stored copy may have been rounded to bf16.
fn is_table(tensor: &Tensor, expected: &[f32]) -> Result<bool> {
    if tensor.shape() != [16] {
        return Ok(false);
    }
    let mut stored = [0.0_f32; 16];
    let all = Window { rows: 0..1, columns: 0..16 };
    Values::plain(tensor).read(&all, Cast::new(), &mut Input::default(), &mut stored)?;
    Ok(stored
        .iter()
        .zip(expected)
        .all(|(stored, value)| (stored - value).abs() <= value.abs() / 128.0))
}
