//! All that can show how a checkpoint is quantized.

use std::collections::HashMap;
use std::fmt::Display;

use serde_json::Value;

use super::unsupported;
use crate::container::{Checkpoint, Tensor};
use crate::error::Error;

pub(super) struct Evidence<'a> {
    pub checkpoint: &'a Checkpoint,
    /// Null if there is none.
    pub config: Value,
    tensors: HashMap<&'a str, &'a Tensor>,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(checkpoint: &'a Checkpoint, config: Value) -> Self {
        let tensors = checkpoint.tensors().map(|tensor| (tensor.name(), tensor)).collect();
        Self { checkpoint, config, tensors }
    }

    /// The tensor whose name is `tensor`'s, with the end `from` replaced by `to`.
    pub(super) fn sibling(&self, tensor: &Tensor, from: &str, to: &str) -> Option<&'a Tensor> {
        self.tensors.get(&*format!("{}{to}", tensor.name().strip_suffix(from)?)).copied()
    }

    pub(super) fn unsupported(&self, what: impl Display) -> Error {
        unsupported::refusal(self.checkpoint, what)
    }
}
