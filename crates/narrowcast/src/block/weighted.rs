//! Searches in which some columns count for more than others.

use super::importance::Importance;
use super::{BlockSource, QuantizedView, Quantizer, ScaleRule};
use crate::{Error, Losses};

/// A [`Quantizer`] whose search multiplies each squared error by its column's weight.
///
/// ```
/// use narrowcast::{Quantizer, Scheme};
///
/// let row: Vec<f32> = (0..64).map(|i| (i as f32).sin()).collect();
/// let mut importance = [1.0; 64];
/// importance[5] = 1000.0;
///
/// let quantizer = Quantizer::new(Scheme::AFFINE3);
/// let plain = quantizer.quantize(&row, 64)?.dequantize::<f32>();
/// let weighted = quantizer.importance(&importance).quantize(&row, 64)?.dequantize::<f32>();
/// assert!((weighted[5] - row[5]).abs() < (plain[5] - row[5]).abs() / 4.0);
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct WeightedQuantizer<'w> {
    pub(super) quantizer: Quantizer,
    weights: &'w [f32],
}

impl Quantizer {
    /// Gives each column a weight, such as the mean square of the activations that it meets. The
    /// rule must be [`ScaleRule::Search`], which this makes the default. Call it after the other
    /// setters.
    #[must_use]
    pub const fn importance(self, weights: &[f32]) -> WeightedQuantizer<'_> {
        let quantizer = if self.rule.is_none() { self.scale_rule(ScaleRule::Search) } else { self };
        WeightedQuantizer { quantizer, weights }
    }
}

impl<'w> WeightedQuantizer<'w> {
    /// As [`Quantizer::quantize_into`].
    ///
    /// # Errors
    ///
    /// As for that. Also unless the rule is `search`, the scheme [has](crate::Scheme::scale_rules)
    /// that rule, and each column has one weight, finite and not negative.
    pub fn quantize_into<'a, T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<QuantizedView<'a>, Error> {
        let importance = Some(self.checked(row_length)?);
        Ok(self
            .quantizer
            .run_whole::<T, false>(importance, values, row_length, elements, scales)?
            .0)
    }

    /// As [`Quantizer::quantize_into_counted`].
    ///
    /// # Errors
    ///
    /// As for [`quantize_into`](Self::quantize_into).
    pub fn quantize_into_counted<'a, T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<(QuantizedView<'a>, Losses), Error> {
        let importance = Some(self.checked(row_length)?);
        self.quantizer.run_whole::<T, true>(importance, values, row_length, elements, scales)
    }

    pub(super) fn checked(&self, row_length: usize) -> Result<Importance<'w>, Error> {
        if !self.quantizer.scheme.scale_rules().contains(&ScaleRule::Search) {
            return Err(Error::invalid(
                "importance needs the scale rule search, which only MX, nvfp4, int4 and affine \
                 schemes have, in groups of up to 4096",
            ));
        }
        if self.quantizer.rule != Some(ScaleRule::Search) {
            return Err(Error::invalid("importance needs the scale rule search"));
        }
        Error::check_length("importance", row_length, self.weights.len())?;
        if !self.weights.iter().all(|weight| (0.0..f32::INFINITY).contains(weight)) {
            return Err(Error::invalid("each importance must be finite and not negative"));
        }
        Ok(Importance { weights: self.weights, first: 0 })
    }
}
