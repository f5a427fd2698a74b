//! Checks what a [`Quantizer`] has been told, and fills in the defaults.

use super::codec::{Chooser, Codec};
use super::{Quantizer, ScaleRule, Scheme, TensorScale};
use crate::{Cast, Error, Overflow, Rounding};

/// What a [`Quantizer`] has been told, checked and with its defaults filled in: all that another
/// implementation, such as a GPU kernel, needs to give the same bits.
///
/// ```
/// use narrowcast::{Quantizer, ScaleRule, Scheme, TensorScale};
///
/// let settings = Quantizer::new(Scheme::NVFP4).largest_magnitude(2688.0).settings()?;
/// assert_eq!(settings.scale_rule, ScaleRule::Max);
/// assert_eq!(settings.tensor_scale, Some(TensorScale::Multiplier(1.0)));
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct QuantizerSettings {
    /// The block format.
    pub scheme: Scheme,
    /// How a block's scale is chosen.
    pub scale_rule: ScaleRule,
    /// How the quotient of a value and its step becomes an element. It always saturates.
    pub cast: Cast,
    /// `None` if the scheme has none, or if the values must still decide it.
    pub tensor_scale: Option<TensorScale>,
    /// The tensor's largest magnitude, if it was given.
    pub largest_magnitude: Option<f32>,
    /// The smallest scale, rounded up to a positive value of the scales' type.
    pub smallest_scale: f32,
}

impl Quantizer {
    /// The settings as they take effect.
    ///
    /// # Errors
    ///
    /// If one does not fit the scheme.
    pub fn settings(&self) -> Result<QuantizerSettings, Error> {
        let Chooser { codec, rule, smallest_scale, .. } = self.chooser.map_err(Error::invalid)?;
        let has_tensor_scale = self.scheme.has_tensor_scale() && !self.needs_tensor_scale();
        Ok(QuantizerSettings {
            scheme: self.scheme,
            scale_rule: rule,
            cast: self.cast,
            tensor_scale: has_tensor_scale.then_some(codec.tensor_scale),
            largest_magnitude: self.largest_magnitude,
            smallest_scale,
        })
    }

    /// With `chooser` brought up to date.
    pub(super) const fn settled(self) -> Self {
        Self { chooser: self.settle(), ..self }
    }

    const fn settle(&self) -> Result<Chooser, &'static str> {
        const fn is_magnitude(value: f32) -> bool {
            value.is_finite() && value >= 0.0
        }
        if !is_magnitude(self.smallest_scale)
            || matches!(self.largest_magnitude, Some(largest) if !is_magnitude(largest))
        {
            return Err("a smallest scale or largest magnitude must be finite and not negative");
        }
        let mut rules = self.scheme.scale_rules();
        if rules.is_empty() {
            return Err("a scheme with zero points only decodes");
        }
        let rule = loop {
            match (rules, self.rule) {
                ([rule, rest @ ..], Some(wanted)) if *rule as u8 != wanted as u8 => rules = rest,
                ([rule, ..], _) => break *rule,
                ([], _) => {
                    return Err(
                        "this scheme lacks that scale rule: MX has floor, even, rceil, ceil and search; nvfp4, \
                         int4 and affine have max and search; the rest have max. A search needs groups of up to 4096",
                    );
                }
            }
        };
        let tensor_scale = match (self.tensor_scale, self.largest_magnitude) {
            (Some(_), _) if !self.scheme.has_tensor_scale() => {
                return Err("only NVFP4 has a tensor scale");
            }
            (Some(given), _) if !given.suits_every_scale() => {
                return Err("the tensor scale must give every block scale a positive, finite step");
            }
            (None, Some(largest)) => Some(TensorScale::multiplier_for(largest)),
            (given, _) => given,
        };
        let up = Cast::new().overflow(Overflow::Saturate).rounding(Rounding::TowardPositive);
        let smallest_code =
            self.scheme.scale().encode((self.smallest_scale as f64).max(f64::MIN_POSITIVE), up);
        Ok(Chooser {
            codec: Codec::new(self.scheme, tensor_scale),
            rule,
            smallest_scale: self.scheme.scale().decode(smallest_code) as f32,
            smallest_code: smallest_code as i32,
        })
    }
}
