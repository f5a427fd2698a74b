//! All that can show how a checkpoint is quantized.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use super::unsupported;
use crate::container::{Checkpoint, JsonFile, Tensor};
use crate::error::{Error, Result};
use crate::io::Reader;
use crate::model::CONV1D_FAMILIES;
use crate::values::{Parts, Scaled};

/// The fix for tensors that only their config explains.
pub(super) const KEEP_CONFIG: &str = "Keep the checkpoint with its own config.json.";
/// The fix for a tensor whose partner is missing.
pub(super) const NAME_THE_FOLDER: &str = "Name the model's folder with all its shards.";

/// The last parts of the names of the transposed layers, in [`CONV1D_FAMILIES`].
const CONV1D_LAYERS: [&str; 4] = ["c_attn", "c_fc", "c_proj", "q_attn"];

/// A layer's description takes about a hundred bytes.
const LONGEST_DESCRIPTION: u64 = 1 << 16;

pub(super) struct Evidence<'a> {
    pub checkpoint: &'a Checkpoint,
    /// Null if there is none.
    pub config: Value,
    tensors: HashMap<&'a str, &'a Tensor>,
    has_conv1d_layers: bool,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(checkpoint: &'a Checkpoint) -> Self {
        let tensors = checkpoint.tensors().map(|tensor| (tensor.name(), tensor)).collect();
        let family = checkpoint.config_value::<String>(&["model_type"]);
        let has_conv1d_layers =
            family.is_some_and(|family| CONV1D_FAMILIES.split(' ').any(|listed| listed == family));
        Self { checkpoint, config: Value::Null, tensors, has_conv1d_layers }
    }

    pub(super) fn any(&self, test: impl Fn(&Tensor) -> bool) -> bool {
        self.checkpoint.tensors().any(test)
    }

    pub(super) fn has_name_ending(&self, end: &str) -> bool {
        self.any(|tensor| tensor.name().ends_with(end))
    }

    pub(super) fn get(&self, name: &str) -> Option<&'a Tensor> {
        self.tensors.get(name).copied()
    }

    /// The tensor whose name is `tensor`'s, with the end `from` replaced by `to`.
    pub(super) fn sibling(&self, tensor: &Tensor, from: &str, to: &str) -> Option<&'a Tensor> {
        self.get(&format!("{}{to}", tensor.name().strip_suffix(from)?))
    }

    /// Like [`sibling`](Self::sibling), for one that the layout cannot do without.
    pub(super) fn partner(&self, tensor: &Tensor, from: &str, to: &str) -> Result<&'a Tensor> {
        self.sibling(tensor, from, to).ok_or_else(|| {
            let cause =
                format!("the '{}' that goes with it is missing", to.trim_start_matches('.'));
            tensor.error(cause).fix(NAME_THE_FOLDER)
        })
    }

    /// The weights for which `parts` finds the parts, given the tensor that holds their codes.
    pub(super) fn assemble(
        &self,
        parts: impl Fn(&Tensor, &Self) -> Result<Option<Parts>>,
    ) -> Result<Vec<Arc<Scaled>>> {
        let found = self.checkpoint.tensors().filter_map(|tensor| parts(tensor, self).transpose());
        let assemble = |parts: Parts| {
            let weight = parts.assemble()?;
            match self.get(weight.info.name()) {
                Some(twin) if twin.name() != weight.elements().name() => {
                    Err(weight.elements().error("another tensor stands for the same weight"))
                }
                _ => Ok(Arc::new(weight)),
            }
        };
        found.map(|parts| assemble(parts?)).collect()
    }

    /// Whether a tensor is in one of GPT-2's Conv1D layers. Quantizers turn those into linear ones.
    pub(super) fn is_in_conv1d(&self, tensor: &Tensor) -> bool {
        self.has_conv1d_layers && CONV1D_LAYERS.contains(&layer_name(tensor))
    }

    pub(super) fn unsupported(&self, what: impl Display) -> Error {
        unsupported::refusal(self.checkpoint, what)
    }

    /// The same, with the tensor that shows it.
    pub(super) fn unsupported_in(&self, tensor: &Tensor, what: impl Display) -> Error {
        self.unsupported(format_args!("{what} (see '{}')", tensor.name()))
    }
}

/// The last part of the name of a tensor's module.
pub(super) fn layer_name(tensor: &Tensor) -> &str {
    tensor.name().rsplit('.').nth(1).unwrap_or_default()
}

/// The JSON object whose text is a tensor's bytes.
pub(super) fn read_description(tensor: &Tensor) -> Result<Value> {
    let malformed = || {
        let cause = format!("it is not a JSON object of at most {LONGEST_DESCRIPTION} bytes");
        tensor.error(cause).fix("It is probably damaged; download or write it again.")
    };
    if tensor.bytes() > LONGEST_DESCRIPTION {
        return Err(malformed());
    }
    let bytes = Reader::default().elements(tensor, 0..tensor.count())?.to_vec();
    let text = String::from_utf8(bytes).map_err(|_| malformed())?;
    JsonFile::parse(&tensor.file.path, text)
        .and_then(|file| file.tree(None))
        .map_err(|_| malformed())
}
