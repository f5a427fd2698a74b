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
}
