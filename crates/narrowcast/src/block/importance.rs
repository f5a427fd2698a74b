//! The columns' weights, as a search reads them.

/// A kernel may take several rows for one long row, so it finds a weight by the value's index.
#[derive(Clone, Copy)]
pub(super) struct Importance<'a> {
    /// One for each column of the tensor.
    pub weights: &'a [f32],
    /// The index in the tensor of the kernel's first value.
    pub first: usize,
}

impl<'a> Importance<'a> {
    /// The weights from that of the kernel's `index`th value on.
    #[inline]
    pub(super) fn rest_of_row(self, index: usize) -> &'a [f32] {
        &self.weights[(self.first + index) % self.weights.len()..]
    }
}
