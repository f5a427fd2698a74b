//! The options of the jobs that only read.

use crate::container::Checkpoint;
use crate::error::Result;
use crate::layout::{Model, Part};
use crate::values::{Ggml, Values};

/// How checkpoints are read, for callers of [`inspect`](super::inspect()),
/// [`compare`](super::compare()) and [`Weights`](crate::Weights) who need more than the
/// defaults.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub(crate) assume_unscaled: bool,
}

impl ReadOptions {
    /// Refuses a tensor that could have scales of an unknown layout.
    pub fn new() -> Self {
        Self::default()
    }

    /// Vouches that there are no scales but those of a layout that is read. A narrow tensor without
    /// them is then taken at face value, whatever lies beside it.
    #[must_use]
    pub fn assume_unscaled(mut self, assume_unscaled: bool) -> Self {
        self.assume_unscaled = assume_unscaled;
        self
    }

    /// The layout's name, and the numbers of each tensor in order. Scales have none.
    pub(super) fn interpret(
        &self,
        checkpoint: &Checkpoint,
    ) -> Result<(&'static str, Vec<Option<Values>>)> {
        if checkpoint.is_gguf() {
            let pairs = Ggml::pair_up(checkpoint).into_iter();
            let values: Vec<_> = pairs.map(|pair| pair.map(Ggml::into_values)).collect();
            let is_plain = values.iter().all(|values| matches!(values, Some(Values::Plain(_))));
            return Ok((if is_plain { "plain" } else { "gguf" }, values));
        }
        let model = Model::recognise(checkpoint, self.assume_unscaled)?;
        Ok((model.layout.unwrap_or("plain"), model.parts().map(Part::values).collect()))
    }
}
