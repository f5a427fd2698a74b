//! Stacks of experts, which hold one projection of all a layer's experts in one 3-D tensor, and
//! the linear layers that they stand for.

use std::collections::{HashMap, HashSet};

use super::names::is_tower;
use super::{Relation, Source};
use crate::container::{Checkpoint, TensorInfo};
use crate::error::{Error, Result};
use crate::values::{Cut, Values, slice};

/// Each piece takes over a kilobyte of memory, however few bytes of the file it has. A model with
/// 512 experts in each of 60 layers has 92,160.
const MOST_PIECES: u64 = 150_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Projection {
    Gate,
    Up,
    /// The gate's outputs, and then those of the up projection.
    GateAndUp,
    Down,
}

impl Projection {
    /// The linear layers that each of its matrices holds, by the names that llm-compressor gives them.
    fn pieces(self) -> &'static [&'static str] {
        match self {
            Self::Gate => &["gate_proj"],
            Self::Up => &["up_proj"],
            Self::GateAndUp => &["gate_proj", "up_proj"],
            Self::Down => &["down_proj"],
        }
    }
}

/// How the names of stacks end. Engines load Aria's and Inkling's only whole, so those are not here.
const STACKS: [(&str, Projection); 11] = [
    ("experts.gate_up_proj", Projection::GateAndUp),
    ("experts.gate_up_proj.weight", Projection::GateAndUp),
    ("experts.gate_proj", Projection::Gate),
    ("experts.up_proj", Projection::Up),
    ("experts.down_proj", Projection::Down),
    ("experts.down_proj.weight", Projection::Down),
    // Granite.
    ("block_sparse_moe.input_linear.weight", Projection::GateAndUp),
    ("block_sparse_moe.output_linear.weight", Projection::Down),
    // Step.
    ("moe.gate_proj.weight", Projection::Gate),
    ("moe.up_proj.weight", Projection::Up),
    ("moe.down_proj.weight", Projection::Down),
];

/// The module that holds a stack's experts once they are split, and the stack's projection.
fn recognise(info: &TensorInfo) -> Option<(String, Projection)> {
    if info.shape.len() != 3 || info.count() == 0 {
        return None;
    }
    STACKS.iter().find_map(|&(ending, projection)| {
        let prefix = info.name().strip_suffix(ending).filter(|prefix| prefix.ends_with('.'))?;
        let module = match ending.split_once('.')?.0 {
            "experts" => format!("{prefix}experts"),
            parent => format!("{prefix}{parent}.experts"),
        };
        Some((module, projection))
    })
}

/// Whether a tensor holds a matrix for each expert, whether or not it can be split.
pub(super) fn is_stack(info: &TensorInfo) -> bool {
    let mut words = info.name().split(['.', '_']);
    info.shape.len() == 3 && words.any(|word| word.to_ascii_lowercase().starts_with("expert"))
        || recognise(info).is_some()
}

/// The module that holds a layer's routed experts, if this tensor has a matrix of them all.
pub(crate) fn module_of_stack(info: &TensorInfo) -> Option<String> {
    let (layer, rest) = info.name().rsplit_once(".experts.").unzip();
    // DBRX joins its experts in two dimensions.
    let holds_all = info.shape.len() == 3 || rest.is_some_and(|rest| rest.starts_with("mlp."));
    let unsplit = || layer.filter(|_| holds_all).map(|layer| format!("{layer}.experts"));
    recognise(info).map(|(module, _)| module).or_else(unsplit)
}

/// Replaces stacks by the linear layers `experts.N.gate_proj`, `up_proj` and `down_proj`.
///
/// A layer's stacks stay if they have biases, as gpt-oss's do, or do not fit together.
pub(crate) fn split_experts(checkpoint: &Checkpoint, sources: Vec<Source>) -> Result<Vec<Source>> {
    let infos = || sources.iter().map(|source| source.values.info());
    let biased: HashSet<&str> = infos()
        .filter_map(|info| info.name().strip_suffix("bias")?.strip_suffix(['.', '_']))
        .collect();
    let mut layers = HashMap::<String, Layer<'_>>::new();
    for Source { values, .. } in &sources {
        let Some((module, projection)) = recognise(values.info()) else { continue };
        let layer = layers.entry(module).or_default();
        let name = values.info().name().trim_end_matches(".weight");
        layer.must_stay |= layer.stacks.insert(projection, values).is_some()
            || biased.contains(name)
            || name.split('.').any(is_tower)
            || !values.fit_f32();
    }

    let sizes = outer_sizes(checkpoint);
    let mut split = Vec::with_capacity(sources.len());
    let mut pieces = 0_u64;
    for source in &sources {
        let Source { ref values, origin, .. } = *source;
        let stack = recognise(values.info());
        let transposed = match &stack {
            Some((module, _)) => layers[module].is_transposed(&sizes)?,
            None => None,
        };
        let Some(((module, projection), transposed)) = stack.zip(transposed) else {
            split.push(source.clone());
            continue;
        };
        let shape = values.info().shape();
        let names = projection.pieces();
        pieces = pieces.saturating_add(shape[0].saturating_mul(names.len() as u64));
        if pieces > MOST_PIECES {
            let cause = format!("the model's stacks hold more than {MOST_PIECES} matrices");
            return Err(values.stored().error(cause).fix(LEAVE_WHOLE));
        }
        let height = shape[if transposed { 2 } else { 1 }] / names.len() as u64;
        for matrix in 0..shape[0] {
            for (index, name) in (0..).zip(names) {
                let cut = Cut { matrix, transposed, rows: index * height..(index + 1) * height };
                let values = slice(values, &format!("{module}.{matrix}.{name}.weight"), cut);
                split.push(Source { values, origin, relation: Relation::Part });
            }
        }
    }
    Ok(split)
}

const LEAVE_WHOLE: &str = "Use `engine` transformers, which leaves stacks as they are.";

/// The stacks of one layer.
#[derive(Default)]
struct Layer<'a> {
    stacks: HashMap<Projection, &'a Values>,
    must_stay: bool,
}

impl Layer<'_> {
    /// Whether a row of its matrices belongs to an input, where a linear layer's belongs to an
    /// output. One family may be published either way. `None` if the stacks are not to be split.
    fn is_transposed(&self, outer_sizes: &[u64]) -> Result<Option<bool>> {
        use Projection::{Down, Gate, GateAndUp, Up};

        let shape = |projection| self.stacks.get(&projection).map(|stack| stack.info().shape());
        let Some(&[experts, rows, columns]) = shape(Down).filter(|_| !self.must_stay) else {
            return Ok(None);
        };
        let mirrored: &[u64] = &[experts, columns, rows];
        match [GateAndUp, Gate, Up].map(shape) {
            // The joined stack is twice as long on the side of its outputs.
            [Some(&[count, height, width]), None, None] if count == experts => {
                let is_upright = height == columns.saturating_mul(2) && width == rows;
                let is_transposed = height == columns && width == rows.saturating_mul(2);
                Ok((is_upright || is_transposed).then_some(is_transposed))
            }
            [None, gate, Some(up)] if up == mirrored && gate.is_none_or(|gate| gate == up) => {
                match [rows, columns].map(|length| outer_sizes.contains(&length)) {
                    [upright, transposed] if upright != transposed => Ok(Some(transposed)),
                    _ => Err(self.ambiguity()),
                }
            }
            _ => Ok(None),
        }
    }

    fn ambiguity(&self) -> Error {
        let cause = "neither its shape nor the config's sizes tell its inputs from its outputs";
        self.stacks[&Projection::Down].stored().error(cause).fix(LEAVE_WHOLE)
    }
}

/// The lengths that the config gives an expert's input and output, at any of its levels.
fn outer_sizes(checkpoint: &Checkpoint) -> Vec<u64> {
    let Some(config) = checkpoint.config() else { return Vec::new() };
    let sizes = |key| {
        let members = config.search(&[key], |key| !is_tower(key), |_, _| true);
        members.iter().filter_map(|member| config.value(member)).collect::<Vec<u64>>()
    };
    // Some models project to a narrower space before their experts.
    let latent = sizes("moe_latent_size");
    if latent.is_empty() { sizes("hidden_size") } else { latent }
}
