//! NVFP4's second level of scale.

use crate::{Element, F8E4M3FN};

/// The one `f32` that stands over all the block scales of an NVFP4 tensor.
///
/// The two kinds round differently, so one is not merely the reciprocal of the other.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum TensorScale {
    /// A block's step is its scale times this, as in NVIDIA's ModelOpt.
    Multiplier(f32),
    /// A block's step is its scale over this, as in compressed-tensors.
    Divisor(f32),
}

/// The largest element times the largest scale.
const SPAN: f32 = (Element::F4E2M1FN.largest() * Element::F8E4M3FN.largest()) as f32;

impl TensorScale {
    /// The multiplier under which `largest_magnitude` takes the largest scale and element: itself
    /// over 6 × 448, but at least 2<sup>-126</sup>. It is 1 for a tensor of zeros.
    pub const fn multiplier_for(largest_magnitude: f32) -> Self {
        Self::Multiplier(if largest_magnitude == 0.0 {
            1.0
        } else {
            (largest_magnitude / SPAN).max(f32::MIN_POSITIVE)
        })
    }

    /// The like divisor: 6 × 448 over `largest_magnitude`, but at most 2<sup>126</sup>.
    pub const fn divisor_for(largest_magnitude: f32) -> Self {
        Self::Divisor(if largest_magnitude == 0.0 {
            1.0
        } else {
            (SPAN / largest_magnitude).min(1.0 / f32::MIN_POSITIVE)
        })
    }

    /// The number, of either kind.
    #[inline]
    pub const fn value(self) -> f32 {
        let (Self::Multiplier(value) | Self::Divisor(value)) = self;
        value
    }

    #[inline]
    pub(super) fn is_readable(self) -> bool {
        match self {
            Self::Multiplier(multiplier) => multiplier.is_finite(),
            Self::Divisor(divisor) => divisor.abs() > 0.0,
        }
    }

    /// Whether every block scale gives a step that values can be divided by.
    pub(super) const fn suits_every_scale(self) -> bool {
        let [smallest, largest] = [F8E4M3FN::from_bits(1).to_f32(), F8E4M3FN::MAX.to_f32()];
        match self {
            Self::Multiplier(multiplier) => {
                smallest * multiplier > 0.0 && (largest * multiplier).is_finite()
            }
            Self::Divisor(divisor) => smallest / divisor > 0.0 && (largest / divisor).is_finite(),
        }
    }
}
