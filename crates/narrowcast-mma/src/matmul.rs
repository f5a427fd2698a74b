//! The options of a product.

use crate::{Chip, Instruction};

/// How to multiply: `d = c + a × bᵀ`, with k ascending.
///
/// The types of the operands and of d choose the [`Unit`](crate::Unit). MX scales and NVFP4's block scales go
/// into the unit. So does c, as the accumulator of the first block, unless there is a promotion, a
/// split or a scale of another kind. Then the order is this, in `f32`:
///
/// ```text
/// d = c
/// for each of the split_k ranges:
///     sum = 0
///     for each part of promote_every products:
///         sum = fma(a's block scale × b's, the unit's result from zero, sum)
///     d = fma(a's row or tensor scale × b's, sum, d)
/// ```
///
/// A missing scale is 1, and a block that spans all of k counts as a row. NVFP4's tensor scale
/// counts as none if it is 1, and as its reciprocal in `f32` if it divides, even for
/// [`Chip::Exact`]. Every NaN result has all its bits set but the sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matmul {
    pub(crate) chip: Chip,
    pub(crate) instruction: Option<Instruction>,
    pub(crate) promote_every: Option<usize>,
    pub(crate) split_k: usize,
}

impl Matmul {
    /// Multiplies with the newest instruction of `chip` that takes the operands.
    pub const fn new(chip: Chip) -> Self {
        Self { chip, instruction: None, promote_every: None, split_k: 1 }
    }

    /// Uses this instruction.
    #[must_use]
    pub const fn instruction(self, instruction: Instruction) -> Self {
        Self { instruction: Some(instruction), ..self }
    }

    /// Restarts the unit from zero after this many products, a multiple of its
    /// [block](crate::Unit::products_per_step), and adds the parts in `f32`. With float scales along k, the
    /// default is the longest that divides their blocks. It changes nothing for [`Chip::Exact`].
    #[must_use]
    pub const fn promote_every(self, products: usize) -> Self {
        Self { promote_every: Some(products), ..self }
    }

    /// Cuts k into this many equal ranges of whole blocks, and adds their sums in order in `f32`.
    /// It changes nothing for [`Chip::Exact`].
    #[must_use]
    pub const fn split_k(self, ranges: usize) -> Self {
        Self { split_k: ranges, ..self }
    }
}
