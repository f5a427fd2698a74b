use fearless_simd::Level;

use super::encode::Encoder;
use super::scales::Chooser;
use super::{Block, BlockLayout, QuantizedView, ScaleRule, Scheme, TensorScale, largest_magnitude};
use crate::bulk::best_level;
use crate::scalar::as_bytes;
use crate::{BF16, Cast, Error, F16, Losses, Overflow, Rounding, Scalar};

/// A type that can be quantized: `f32`, [`BF16`] or [`F16`], all of whose values an `f32` holds.
pub trait BlockSource: Scalar {}

impl BlockSource for f32 {}
impl BlockSource for BF16 {}
impl BlockSource for F16 {}

/// What a [`Quantizer`] has been told, checked and with its defaults filled in. The CUDA crate
/// needs this to give the same bits.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct QuantizerSettings {
    /// The block format.
    pub scheme: Scheme,
    /// How a block's scale is chosen.
    pub scale_rule: ScaleRule,
    /// How a quotient becomes an element.
    pub cast: Cast,
    /// `None` if the scheme has none, or if the values must still decide it.
    pub tensor_scale: Option<TensorScale>,
    /// The smallest scale, which is a positive value of the scales' type.
    pub smallest_scale: f32,
}

/// Quantizes tensors to a block format.
///
/// Block arithmetic is in `f32`, as other implementations have it. A block's *step* is its scale as
/// stored, under the [`TensorScale`] if there is one. An element is the `f32` quotient of a value
/// and the step, rounded by the mode, saturating. A scale is never zero.
///
/// ```
/// use narrowcast::{Quantizer, ScaleRule, Scheme};
///
/// let weights: Vec<f32> = (0..4 * 64).map(|i| (i as f32).sin()).collect();
/// let quantized = Quantizer::new(Scheme::NVFP4).scale_rule(ScaleRule::Search).quantize(&weights, 64)?;
/// assert_eq!((quantized.elements().len(), quantized.scales().len()), (128, 16));
///
/// let mut restored = vec![0.0_f32; weights.len()];
/// quantized.dequantize_into(&mut restored);
/// assert!(weights.iter().zip(&restored).all(|(a, b)| (a - b).abs() < 0.2));
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Quantizer {
    scheme: Scheme,
    rule: Option<ScaleRule>,
    cast: Cast,
    tensor_scale: Option<TensorScale>,
    largest_magnitude: Option<f32>,
    smallest_scale: f32,
}

impl Quantizer {
    /// With the scheme's default scale rule, and elements rounded ties to even.
    pub const fn new(scheme: Scheme) -> Self {
        let cast = Cast::new().overflow(Overflow::Saturate);
        Self {
            scheme,
            rule: None,
            cast,
            tensor_scale: None,
            largest_magnitude: None,
            smallest_scale: 0.0,
        }
    }

    /// Sets the rule, which must be one of the scheme's [`scale_rules`](Scheme::scale_rules).
    #[must_use]
    pub const fn scale_rule(self, rule: ScaleRule) -> Self {
        Self { rule: Some(rule), ..self }
    }

    /// Sets how elements round. Scales do not depend on it.
    #[must_use]
    pub const fn rounding(self, rounding: Rounding) -> Self {
        Self { cast: self.cast.rounding(rounding), ..self }
    }

    /// Adds to the index of the first element, as [`Cast::at`] does.
    #[must_use]
    pub const fn at(self, index: u64) -> Self {
        Self { cast: self.cast.at(index), ..self }
    }

    /// Sets NVFP4's tensor scale. Otherwise it is [`TensorScale::multiplier_for`] the largest
    /// magnitude, which takes one more pass over the values.
    #[must_use]
    pub const fn tensor_scale(self, tensor_scale: TensorScale) -> Self {
        Self { tensor_scale: Some(tensor_scale), ..self }
    }

    /// Gives the tensor's largest magnitude, in place of that of the values. With it, pieces of a
    /// tensor or several tensors get the same [`Block::Tensor`] scale, or the same tensor scale.
    #[must_use]
    pub const fn largest_magnitude(self, largest_magnitude: f32) -> Self {
        Self { largest_magnitude: Some(largest_magnitude), ..self }
    }

    /// Keeps every block's scale at or above this, for a reader that flushes subnormal ones.
    #[must_use]
    pub const fn smallest_scale(self, smallest_scale: f32) -> Self {
        Self { smallest_scale, ..self }
    }

    /// The settings as they take effect.
    ///
    /// # Errors
    ///
    /// If one does not fit the scheme.
    #[doc(hidden)]
    pub fn settings(&self) -> Result<QuantizerSettings, Error> {
        let (scheme, scale_rule) = (self.scheme, self.checked_rule()?);
        let tensor_scale = match (scheme.has_tensor_scale(), self.tensor_scale) {
            (false, None) => None,
            (false, Some(_)) => return Err(Error::invalid("only NVFP4 has a tensor scale")),
            (true, Some(given)) => Some(given.check()?),
            (true, None) => self.largest_magnitude.map(TensorScale::multiplier_for),
        };
        let up = Cast::new().overflow(Overflow::Saturate).rounding(Rounding::TowardPositive);
        let code = scheme.scale().encode(f64::from(self.smallest_scale).max(f64::MIN_POSITIVE), up);
        let smallest_scale = scheme.scale().decode(code) as f32;
        Ok(QuantizerSettings { scheme, scale_rule, cast: self.cast, tensor_scale, smallest_scale })
    }

    /// Quantizes rows of `row_length` values into buffers of the sizes that [`Scheme::layout`] gives.
    ///
    /// # Errors
    ///
    /// If a size is wrong, a setting does not fit the scheme, or a value is NaN or infinite. With
    /// e8m0 scales such a value is no error: its block gets scale `0xFF` and elements of zero, and
    /// decodes to NaN. After an error the buffers may be partly written.
    pub fn quantize_into<'a, T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<QuantizedView<'a>, Error> {
        Ok(self.run(best_level(), false, values, row_length, elements, scales)?.0)
    }

    /// Like [`quantize_into`](Self::quantize_into), and counts the elements that saturated or fell
    /// to zero.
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
        self.run(best_level(), true, values, row_length, elements, scales)
    }

    /// Whether a scale depends on the whole tensor, and nothing has been given for it.
    #[cfg(feature = "rayon")]
    pub(super) fn needs_largest_magnitude(&self) -> bool {
        let needs_tensor_scale = self.scheme.has_tensor_scale() && self.tensor_scale.is_none();
        self.largest_magnitude.is_none()
            && (needs_tensor_scale || self.scheme.block() == Block::Tensor)
    }

    pub(super) fn layout(&self, count: usize, row_length: usize) -> Result<BlockLayout, Error> {
        self.scheme.layout(count, row_length)
    }

    pub(super) fn run<'a, T: BlockSource>(
        &self,
        level: Level,
        counting: bool,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<(QuantizedView<'a>, Losses), Error> {
        let layout = self.layout(values.len(), row_length)?;
        layout.check(elements, scales)?;
        let mut settings = self.settings()?;
        let find_non_finite =
            || values.iter().position(|&value| !Cast::new().apply::<T, f32>(value).is_finite());
        let non_finite = || Error::non_finite(find_non_finite().unwrap_or_default());

        if self.scheme.has_tensor_scale() && settings.tensor_scale.is_none() {
            let largest = Some(largest_magnitude(values)).filter(|largest| largest.is_finite());
            settings.tensor_scale =
                Some(TensorScale::multiplier_for(largest.ok_or_else(non_finite)?));
        }
        let chooser = Chooser::new(level, settings);
        let shared = self.largest_magnitude.filter(|_| self.scheme.block() == Block::Tensor);
        let mut encoder = Encoder::new(
            level,
            layout,
            chooser,
            (T::ELEMENT, as_bytes(values)),
            self.cast,
            counting,
        );
        let losses = encoder.run(shared, elements, scales).map_err(|_| non_finite())?;
        Ok((QuantizedView::new(layout, elements, scales, settings.tensor_scale)?, losses))
    }

    fn checked_rule(&self) -> Result<ScaleRule, Error> {
        let rules = self.scheme.scale_rules();
        let is_magnitude = |value: f32| value.is_finite() && value >= 0.0;
        match self.rule.unwrap_or(rules[0]) {
            _ if !is_magnitude(self.smallest_scale)
                || !self.largest_magnitude.is_none_or(is_magnitude) =>
            {
                Err(Error::invalid(
                    "a smallest scale or largest magnitude must be finite and not negative",
                ))
            }
            rule if rules.contains(&rule) => Ok(rule),
            _ => Err(Error::invalid(
                "this scheme lacks that scale rule: MX has floor, even, rceil, ceil and search; nvfp4, and \
                 int4 in groups of up to 4096, have max and search; fp8 has max",
            )),
        }
    }
}
