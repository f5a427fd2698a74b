use crate::container::Checkpoint;
use crate::error::Result;
use crate::layout::{Model, Part};
use crate::values::{Ggml, Values};

/// How checkpoints are read, for callers of [`inspect`](super::inspect()),
/// [`compare`](super::compare()) and [`Weights`](crate::Weights) who need more than the
/// defaults.
#[derive(Clone, Debug, Default)]
pub struct ExamineOptions {
    pub(crate) unscaled: bool,
}

impl ExamineOptions {
    /// Refuses a tensor that could have scales of an unknown layout.
    pub fn new() -> Self {
        Self::default()
    }

    /// Vouches that there are no scales but those of a layout that is read. A narrow tensor without
    /// them is then taken at face value, whatever lies beside it.
    #[must_use]
    pub fn unscaled(mut self, unscaled: bool) -> Self {
        self.unscaled = unscaled;
        self
    }

    /// The layout's name, and the numbers of each tensor in order. Scales have none.
    pub(super) fn interpret(
        &self,
        checkpoint: &Checkpoint,
    ) -> Result<(&'static str, Vec<Option<Values>>)> {
        if checkpoint.is_gguf() {
            let pairs = Ggml::pair_up(checkpoint).into_iter();
            return Ok(("gguf", pairs.map(|pair| pair.map(Ggml::into_values)).collect()));
        }
        let model = Model::recognise(checkpoint, self.unscaled)?;
        Ok((model.layout.unwrap_or("plain"), model.parts().map(Part::values).collect()))
    }
}
