//! A matrix unit, as data.

use narrowcast::Element;

use crate::names::named_enum;
use crate::{Chip, Instruction};

named_enum! {
    /// How a unit adds one block of products to its accumulator. These names are narrowcast's own.
    Algorithm {
        /// NVIDIA's. It truncates every term below the largest exponent, adds, and rounds once.
        Aligned = "aligned",
        /// FP8 widened to f16, in two aligned sums from zero, and then an IEEE addition. It has nothing
        /// to do with [`split_k`](crate::Matmul::split_k).
        Split = "split",
        /// An aligned sum whose terms are exact sums of 16 scaled FP4 products.
        Grouped = "grouped",
        /// The exact sum, rounded to nearest even.
        Exact = "exact",
        /// A tree of `f32` additions that flush subnormals.
        Tree = "tree",
        /// An aligned sum of the products, which joins the accumulator by rounding down.
        Staged = "staged",
        /// The same, with one aligned sum for even k and one for odd k.
        StagedPairs = "staged-pairs",
    }
}

named_enum! {
    /// What a model has been compared with.
    Evidence {
        /// This chip, in published recordings of ordinary values.
        Recorded = "recorded",
        /// The same for one block with c = 0. Any other c, and so any longer sum, is as for `peer`.
        RecordedFromZero = "recorded-from-zero",
        /// Another chip of this architecture.
        Architecture = "architecture",
        /// No hardware, but another model: mmasim 2.1.1.
        Peer = "peer",
        /// Rational arithmetic, for [`Chip::Exact`].
        Rational = "rational",
    }
}

/// Scales that an instruction applies itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BlockScale {
    pub element: Element,
    pub length: usize,
}

/// All that decides a unit's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Arithmetic {
    pub algorithm: Algorithm,
    /// The products in a block.
    pub length: usize,
    /// The bits that a term keeps below the largest exponent, where terms are aligned.
    pub alignment_bits: Option<i32>,
    /// The least that the largest exponent is taken to be.
    pub min_exponent: Option<i32>,
    /// The fraction bits of the result.
    pub result_bits: u32,
    pub accumulator: Element,
}

impl Arithmetic {
    /// The alignment bits of a unit that has them.
    #[inline(always)]
    pub(crate) fn kept_bits(&self) -> i32 {
        self.alignment_bits.expect("this algorithm aligns its terms")
    }

    #[inline(always)]
    pub(crate) fn is_f16(&self) -> bool {
        self.accumulator.bits() == 16
    }
}

/// The products that [`Algorithm::Grouped`] adds before it truncates.
pub(crate) const GROUP: usize = 16;

/// The model of one instruction of one chip, for some types.
///
/// ```
/// use narrowcast::Element;
/// use narrowcast_mma::{Chip, Unit};
///
/// let is_hopper_fp8 = |unit: &&Unit| unit.chip() == Chip::H100 && unit.inputs().contains(&Element::F8E5M2);
/// let newest = Unit::all().iter().find(is_hopper_fp8).unwrap();
/// assert_eq!((newest.products_per_step(), newest.alignment_bits()), (Some(32), Some(13)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    pub(crate) chip: Chip,
    pub(crate) instruction: Option<Instruction>,
    pub(crate) inputs: &'static [Element],
    pub(crate) scale: Option<BlockScale>,
    pub(crate) arithmetic: Arithmetic,
}

impl Unit {
    /// The chip.
    pub const fn chip(&self) -> Chip {
        self.chip
    }

    /// The instruction, which only [`Chip::Exact`] lacks.
    pub const fn instruction(&self) -> Option<Instruction> {
        self.instruction
    }

    /// The types of the operands, which may be mixed. It is empty for [`Chip::Exact`], which takes any.
    pub const fn inputs(&self) -> &'static [Element] {
        self.inputs
    }

    /// The type of the scales that the instruction applies, and how many elements share one.
    pub fn block_scale(&self) -> Option<(Element, usize)> {
        self.scale.map(|scale| (scale.element, scale.length))
    }

    /// `f32` or f16.
    pub const fn accumulator(&self) -> Element {
        self.arithmetic.accumulator
    }

    /// How a block is added.
    pub const fn algorithm(&self) -> Algorithm {
        self.arithmetic.algorithm
    }

    /// The length of a block: the products that are added to the accumulator at once. [`Chip::Exact`]
    /// adds them all.
    pub fn products_per_step(&self) -> Option<usize> {
        (self.chip != Chip::Exact).then_some(self.arithmetic.length)
    }

    /// The bits that a term keeps below the block's largest exponent, if the unit aligns its terms.
    pub fn alignment_bits(&self) -> Option<u32> {
        self.arithmetic.alignment_bits.map(i32::cast_unsigned)
    }

    /// The least exponent to which terms are aligned, if there is one.
    pub const fn min_exponent(&self) -> Option<i32> {
        self.arithmetic.min_exponent
    }

    /// The fraction bits of a result.
    pub const fn result_bits(&self) -> u32 {
        self.arithmetic.result_bits
    }
}
