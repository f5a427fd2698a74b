use fearless_simd::Level;

use super::codec::{Chooser, Codec};
use super::importance::Importance;
use super::kernel::{NonFinite, Quantize, SourceLoops};
use super::{
    Block, BlockLayout, BlockSource, QuantizedView, ScaleRule, Scheme, TensorScale,
    largest_magnitude,
};
use crate::scalar::as_bytes;
use crate::simd::best_level;
use crate::simd::isa::Output;
use crate::{Cast, Error, Losses, Overflow, Rounding};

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
    pub(super) scheme: Scheme,
    pub(super) rule: Option<ScaleRule>,
    pub(super) cast: Cast,
    pub(super) tensor_scale: Option<TensorScale>,
    pub(super) largest_magnitude: Option<f32>,
    pub(super) smallest_scale: f32,
    /// What the settings above come to, or why they do not fit. Each setter works it out, so that no
    /// call has to.
    pub(super) chooser: Result<Chooser, &'static str>,
}

/// How one call runs.
pub(super) struct Execution<'a> {
    pub level: Level,
    pub output: Output,
    pub importance: Option<Importance<'a>>,
}

impl<'a> Execution<'a> {
    /// `layout` is that of the whole result, of which the call may write only a piece.
    #[inline]
    pub(super) fn new(layout: &BlockLayout, importance: Option<Importance<'a>>) -> Self {
        Self { level: best_level(), output: Output::new(layout.element_bytes()), importance }
    }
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
            chooser: Err(""),
        }
        .settled()
    }

    /// Sets the rule, which must be one of the scheme's [`scale_rules`](Scheme::scale_rules).
    #[must_use]
    pub const fn scale_rule(self, rule: ScaleRule) -> Self {
        Self { rule: Some(rule), ..self }.settled()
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
        Self { tensor_scale: Some(tensor_scale), ..self }.settled()
    }

    /// Gives the tensor's largest magnitude, in place of that of the values. With it, pieces of a
    /// tensor or several tensors get the same [`Block::Tensor`] scale, or the same tensor scale.
    #[must_use]
    pub const fn largest_magnitude(self, largest_magnitude: f32) -> Self {
        Self { largest_magnitude: Some(largest_magnitude), ..self }.settled()
    }

    /// Keeps every block's scale at or above this, for a reader that flushes subnormal ones.
    #[must_use]
    pub const fn smallest_scale(self, smallest_scale: f32) -> Self {
        Self { smallest_scale, ..self }.settled()
    }

    /// Quantizes rows of `row_length` values into buffers of the sizes that [`Scheme::layout`] gives.
    ///
    /// # Errors
    ///
    /// If a size is wrong, a setting does not fit the scheme, or a value is NaN or infinite. With
    /// e8m0 scales such a value is no error: its block gets scale `0xFF` and elements of zero, and
    /// decodes to NaN. With offsets, a block's range must be finite too. After an error the buffers
    /// may be partly written.
    #[inline(always)]
    pub fn quantize_into<'a, T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<QuantizedView<'a>, Error> {
        Ok(self.run_whole::<T, false>(None, values, row_length, elements, scales)?.0)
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
        self.run_whole::<T, true>(None, values, row_length, elements, scales)
    }

    #[inline(always)]
    pub(super) fn run_whole<'a, T: BlockSource, const COUNTING: bool>(
        &self,
        importance: Option<Importance<'_>>,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<(QuantizedView<'a>, Losses), Error> {
        let layout = self.scheme.layout(values.len(), row_length)?;
        let execution = Execution::new(&layout, importance);
        self.run::<T, COUNTING>(&execution, &layout, values, elements, scales)
    }

    /// Whether the values must decide the tensor scale.
    #[inline]
    pub(super) fn needs_tensor_scale(&self) -> bool {
        self.scheme.has_tensor_scale()
            && self.tensor_scale.is_none()
            && self.largest_magnitude.is_none()
    }

    /// Whether a scale depends on the whole tensor, and nothing has been given for it.
    #[cfg(feature = "rayon")]
    pub(super) fn needs_largest_magnitude(&self) -> bool {
        self.needs_tensor_scale()
            || self.scheme.block() == Block::Tensor && self.largest_magnitude.is_none()
    }

    /// `layout` is that of `values`.
    #[inline(always)]
    pub(super) fn run<'a, T: BlockSource, const COUNTING: bool>(
        &self,
        execution: &Execution<'_>,
        layout: &BlockLayout,
        values: &[T],
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<(QuantizedView<'a>, Losses), Error> {
        layout.check(elements, scales)?;
        let mut chooser = self.chooser.as_ref().map_err(|&reason| Error::invalid(reason))?;
        let with_tensor_scale;
        if self.needs_tensor_scale() {
            with_tensor_scale = find_tensor_scale(chooser, values)?;
            chooser = &with_tensor_scale;
        }
        let job = Quantize {
            level: execution.level,
            stores: execution.output.stores(),
            loops: const { &SourceLoops::select(T::ELEMENT, COUNTING) },
            layout,
            chooser,
            cast: self.cast,
            importance: execution.importance.as_ref(),
            shared_maximum: self.largest_magnitude.filter(|_| self.scheme.block() == Block::Tensor),
        };
        let losses = job
            .run(as_bytes(values), elements, scales)
            .map_err(|NonFinite| first_non_finite(values))?;
        let tensor_scale = self.scheme.has_tensor_scale().then_some(chooser.codec.tensor_scale);
        Ok((QuantizedView { layout: *layout, elements, scales, tensor_scale }, losses))
    }
}

#[inline(never)]
fn find_tensor_scale<T: BlockSource>(chooser: &Chooser, values: &[T]) -> Result<Chooser, Error> {
    let largest = largest_magnitude(values);
    if !largest.is_finite() {
        return Err(first_non_finite(values));
    }
    let codec = Codec { tensor_scale: TensorScale::multiplier_for(largest), ..chooser.codec };
    Ok(Chooser { codec, ..*chooser })
}

#[cold]
#[inline(never)]
fn first_non_finite<T: BlockSource>(values: &[T]) -> Error {
    let index = values.iter().position(|&value| !Cast::new().apply::<T, f32>(value).is_finite());
    index.map_or(Error::invalid("the range of a block is beyond float32"), Error::non_finite)
}
