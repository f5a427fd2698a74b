use super::codec::Scaling;
use super::{Block, Offset, Scheme};
use crate::named::text_by_name;

/// The longest block that a scale is searched for.
const LONGEST_SEARCHED_BLOCK: usize = 4096;

/// How a block's scale follows from its values.
///
/// The first four are for e8m0 scales. With the block's largest magnitude written
/// *m* · 2<sup>*e*</sup>, 1 ≤ *m* < 2, the scale's exponent is *e* minus the top exponent of the
/// elements, plus one where the rule says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScaleRule {
    /// Never plus one: the rule of the OCP MX specification.
    Floor,
    /// Plus one if *m* rounds to 2 at the elements' precision.
    Even,
    /// Plus one if the largest element would otherwise clip.
    Rceil,
    /// Plus one if *m* is more than 1.
    Ceil,
    /// For float scales: the largest magnitude over the largest element, or over 7.5 for int4 and 127.5
    /// for int8. With offsets, the codes span the block's range.
    Max,
    /// The candidate with the least squared error, which is never more than another rule's.
    Search,
}

impl ScaleRule {
    /// Every rule.
    pub const ALL: &[Self] =
        &[Self::Floor, Self::Even, Self::Rceil, Self::Ceil, Self::Max, Self::Search];

    /// The rule's name, such as `floor`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Floor => "floor",
            Self::Even => "even",
            Self::Rceil => "rceil",
            Self::Ceil => "ceil",
            Self::Max => "max",
            Self::Search => "search",
        }
    }
}

text_by_name!(ScaleRule, "unknown scale rule; choose floor, even, rceil, ceil, max or search");

impl Scheme {
    /// The rules that apply, the default first. [`Search`](ScaleRule::Search) needs a group of up
    /// to 4096 elements, and under float scales is defined only for int4 and with offsets. A scheme
    /// with zero points has no rule.
    pub const fn scale_rules(self) -> &'static [ScaleRule] {
        use ScaleRule::*;
        let has_search = matches!(self.block(), Block::Group(..=LONGEST_SEARCHED_BLOCK))
            && (self.offset().is_some() || self.scaling.candidates(self.codes.traits()) > 0);
        match self.scaling {
            _ if matches!(self.offset(), Some(Offset::ZeroPoint)) => &[],
            Scaling::PowerOfTwo if has_search => &[Floor, Even, Rceil, Ceil, Search],
            Scaling::PowerOfTwo => &[Floor, Even, Rceil, Ceil],
            Scaling::TwoLevel | Scaling::Float(_) if has_search => &[Max, Search],
            Scaling::TwoLevel | Scaling::Float(_) => &[Max],
        }
    }

    /// Whether the scales stand under a [`TensorScale`](crate::TensorScale), as in NVFP4.
    #[inline]
    pub const fn has_tensor_scale(self) -> bool {
        matches!(self.scaling, Scaling::TwoLevel)
    }
}
