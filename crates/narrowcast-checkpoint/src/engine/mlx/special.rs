//! The families whose loaders change more than names.

use super::arrange::Expert;
use crate::container::{Tensor, TensorInfo};
use crate::model::{Families, Relation, Source};
use crate::values::{Axis, Cut, Values, deinterleave, plus_one, slice};

pub(super) fn rewrite(families: &Families, sources: Vec<Source>) -> Vec<Source> {
    let each = |split: fn(&Source) -> Option<Vec<Source>>, sources: Vec<Source>| {
        let pieces = |source: Source| {
            let has_numbers = source.values.info().count() > 0 && source.values.fit_f32();
            has_numbers.then(|| split(&source)).flatten().unwrap_or_else(|| vec![source])
        };
        sources.into_iter().flat_map(pieces).collect()
    };
    let has_experts =
        sources.iter().any(|source| Expert::of(source.values.info().name()).is_some());
    let has_router = sources.iter().any(|source| source.values.info().name().contains(".router."));
    match families.first_among("gpt2 gpt_oss granitemoehybrid qwen3_next") {
        Some("gpt2") => each(gpt2, sources),
        Some("gpt_oss") => each(gpt_oss, sources),
        Some("granitemoehybrid") if !has_router => each(dense_granite, sources),
        Some("qwen3_next") if has_experts => qwen3_next(sources),
        _ => sources,
    }
}

/// Its linear layers are stored transposed. Under `model.`, the loader takes them as upright.
fn gpt2(source: &Source) -> Option<Vec<Source>> {
    let info = source.values.info();
    let name = info.name().trim_start_matches("transformer.");
    let (&[_, outputs], true) = (info.shape(), name.starts_with("h.")) else { return None };
    let module = format!("model.{}", name.strip_suffix(".weight")?);
    let cut = Cut { matrix: 0, transposed: true, rows: 0..outputs };
    let values = slice(&source.values, info.name(), cut);
    Some(vec![Source { values, origin: source.origin, relation: Relation::Renamed(module.into()) }])
}

/// Its stacks are transposed, and the outputs of the gate and of the up projection alternate.
fn gpt_oss(source: &Source) -> Option<Vec<Source>> {
    // Each expert takes memory, however few bytes of the file it has. The largest model has 128.
    const MOST_EXPERTS: u64 = 1024;
    let info = source.values.info();
    let (module, stack) = info.module_and_last();
    let pieces = match (stack, info.shape()) {
        ("gate_up_proj_bias", [_, outputs]) if outputs.is_multiple_of(2) => {
            let names = ["gate_proj", "up_proj"].map(|piece| format!("{module}.{piece}.bias"));
            deinterleave(&source.values, Axis::Columns, names).into()
        }
        ("down_proj_bias", &[experts, _]) => {
            let cut = Cut { matrix: 0, transposed: false, rows: 0..experts };
            vec![slice(&source.values, &format!("{module}.down_proj.bias"), cut)]
        }
        ("gate_up_proj" | "down_proj", &[experts @ ..=MOST_EXPERTS, _, outputs])
            if outputs.is_multiple_of(2) =>
        {
            // MXFP4 blocks are stored upright, and only so can they be carried over.
            let upright = source.values.untransposed();
            let expert = |matrix| {
                let name = |piece| format!("{module}.{matrix}.{piece}.weight");
                let cut = Cut { matrix, transposed: upright.is_none(), rows: 0..outputs };
                let whole = slice(upright.as_ref().unwrap_or(&source.values), &name(stack), cut);
                match stack {
                    "down_proj" => vec![whole],
                    _ => {
                        deinterleave(&whole, Axis::Rows, ["gate_proj", "up_proj"].map(name)).into()
                    }
                }
            };
            (0..experts).flat_map(expert).collect()
        }
        _ => return None,
    };
    let place = |values| Source { values, origin: source.origin, relation: Relation::Other };
    Some(pieces.into_iter().map(place).collect())
}

/// Without experts, mlx-lm's model has the usual three projections for its one MLP.
fn dense_granite(source: &Source) -> Option<Vec<Source>> {
    let info = source.values.info();
    let (layer, rest) = info.name().split_once(".shared_mlp.")?;
    let pieces: &[&str] = match rest {
        "input_linear.weight" => &["gate_proj", "up_proj"],
        "output_linear.weight" => &["down_proj"],
        _ => return None,
    };
    let &[rows, _] = info.shape() else { return None };
    let height = rows / pieces.len() as u64;
    let piece = |(index, piece): (u64, &&str)| {
        let cut = Cut { matrix: 0, transposed: false, rows: index * height..(index + 1) * height };
        let values = slice(&source.values, &format!("{layer}.mlp.{piece}.weight"), cut);
        Source { values, origin: source.origin, relation: Relation::Other }
    };
    rows.is_multiple_of(pieces.len() as u64).then(|| (0..).zip(pieces).map(piece).collect())
}

/// Its loader takes stacked experts as the sign that all its other work is done: that the layers
/// which predict further tokens are gone, the norms have their 1 added, and channels come last.
fn qwen3_next(mut sources: Vec<Source>) -> Vec<Source> {
    const NORMS: [&str; 5] =
        [".input_layernorm", ".post_attention_layernorm", "model.norm", ".q_norm", ".k_norm"];
    sources.retain(|source| !source.values.info().name().contains("mtp."));
    for source in &mut sources {
        let Values::Plain(tensor) = &source.values else { continue };
        let (module, "weight") = tensor.module_and_last() else { continue };
        source.values = match *tensor.shape() {
            [_] if NORMS.iter().any(|norm| module.ends_with(norm)) => plus_one(&source.values),
            [channels, 1, taps] if module.ends_with("conv1d") => {
                let info = TensorInfo::new(tensor.name(), tensor.dtype, &[channels, taps, 1]);
                Values::Plain(Tensor { info, ..tensor.clone() })
            }
            _ => continue,
        };
        source.relation = Relation::Other;
    }
    sources
}
