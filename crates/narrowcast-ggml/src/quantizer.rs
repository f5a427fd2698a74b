use narrowcast::BlockSource;

use crate::Type;
use crate::error::Error;
use crate::kernel::Encoder;
use crate::simd::best_isa;
use crate::slices::Source;

/// Quantizes rows of values to one of ggml's block types.
///
/// A search chooses the scales and offsets that leave the least squared error, in which a group's
/// larger values count for more. Each value then takes the nearest level, and saturates beyond the
/// last, so every block is finite.
///
/// A block's bytes depend only on its own values and their importance. So a tensor can be quantized in
/// pieces, and a piece of a row is a shorter row.
///
/// ```
/// use narrowcast_ggml::{Quantizer, Type, dequantize_into};
///
/// let row: Vec<f32> = (0..32).map(|i| (i as f32).sin()).collect();
/// let mut importance = [1.0; 32];
/// importance[4] = 1000.0;
///
/// let error = |quantizer: Quantizer| {
///     let mut restored = [0.0_f32; 32];
///     dequantize_into(Type::Q4_0, &quantizer.quantize(&row, 32)?, &mut restored)?;
///     Ok::<_, narrowcast_ggml::Error>((restored[4] - row[4]).abs())
/// };
/// let plain = Quantizer::new(Type::Q4_0);
/// assert!(error(plain.importance(&importance))? < error(plain)? / 10.0);
/// # Ok::<(), narrowcast_ggml::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Quantizer<'w> {
    to: Type,
    importance: Option<&'w [f32]>,
}

impl<'w> Quantizer<'w> {
    /// With every column as important as the next.
    pub const fn new(to: Type) -> Self {
        Self { to, importance: None }
    }

    /// Gives each column a weight, which multiplies its squared errors: usually the mean square of the
    /// activations that it meets, as in llama.cpp's imatrix. Only ratios matter. [`Type::Q8_0`] has no
    /// search, and ignores them.
    #[must_use]
    pub const fn importance(self, weights: &[f32]) -> Quantizer<'_> {
        Quantizer { to: self.to, importance: Some(weights) }
    }

    /// Quantizes rows of `row_length` values into as many bytes as [`Type::bytes`] gives.
    ///
    /// # Errors
    ///
    /// If the type has no codec, a row is not whole blocks, a length is wrong, a weight is negative, or
    /// a weight or a value is NaN or infinite. After a bad value, `blocks` may be partly written.
    pub fn quantize_into<T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
        blocks: &mut [u8],
    ) -> Result<(), Error> {
        self.encoder(values.len(), row_length, blocks.len())?.run(Source::new(values), 0, blocks)
    }

    /// Like [`quantize_into`](Self::quantize_into), into a new vector.
    ///
    /// # Errors
    ///
    /// As for [`quantize_into`](Self::quantize_into).
    pub fn quantize<T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
    ) -> Result<Vec<u8>, Error> {
        let mut blocks = vec![0; self.to.codec()?.bytes(values.len())];
        self.quantize_into(values, row_length, &mut blocks)?;
        Ok(blocks)
    }

    /// Checks all but the values.
    pub(crate) fn encoder(
        &self,
        count: usize,
        row_length: usize,
        bytes: usize,
    ) -> Result<Encoder<'w>, Error> {
        self.to.codec()?;
        self.to.check_whole_blocks(row_length)?;
        if !count.is_multiple_of(row_length) {
            return Err(Error::new(format_args!(
                "{count} values are not whole rows of {row_length}"
            )));
        }
        let codec = self.to.codec_for(count, bytes)?;
        if let Some(weights) = self.importance {
            if weights.len() != row_length {
                return Err(Error::new(format_args!(
                    "the importance has length {}, but must have one weight for each of {row_length} columns",
                    weights.len()
                )));
            }
            let is_bad = |weight| !(0.0..f32::INFINITY).contains(weight);
            if let Some(column) = weights.iter().position(is_bad) {
                return Err(Error::new(format_args!(
                    "the importance of column {column} must be finite and not negative"
                )));
            }
        }
        Ok(Encoder { isa: best_isa(), codec, importance: self.importance })
    }
}
