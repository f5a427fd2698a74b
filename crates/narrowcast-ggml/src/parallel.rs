//! The same functions on the current rayon pool.

use narrowcast::{BlockSource, Scalar};
use rayon::prelude::*;

use crate::dequantize::dequantize_checked;
use crate::slices::Source;
use crate::{Error, Quantizer, Type};

/// Values in a task, which are whole tiles: from tens of microseconds of work to a millisecond.
const PIECE: usize = 1 << 16;

impl Quantizer<'_> {
    /// Like [`quantize_into`](Self::quantize_into), on the threads of the current rayon pool. Neither
    /// the bytes nor the error depend on their number.
    ///
    /// # Errors
    ///
    /// As for [`quantize_into`](Self::quantize_into).
    pub fn par_quantize_into<T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
        blocks: &mut [u8],
    ) -> Result<(), Error> {
        let encoder = self.encoder(values.len(), row_length, blocks.len())?;
        if values.len() <= PIECE {
            return encoder.run(Source::new(values), 0, blocks);
        }
        let pieces =
            values.par_chunks(PIECE).zip(blocks.par_chunks_mut(encoder.codec.bytes(PIECE)));
        let first_error = pieces.enumerate().find_map_first(|(piece, (values, blocks))| {
            encoder.run(Source::new(values), piece * PIECE, blocks).err()
        });
        first_error.map_or(Ok(()), Err)
    }
}

/// Like [`dequantize_into`](crate::dequantize_into), on the threads of the current rayon pool.
///
/// # Errors
///
/// As for [`dequantize_into`](crate::dequantize_into).
pub fn par_dequantize_into<T: Scalar>(
    from: Type,
    blocks: &[u8],
    values: &mut [T],
) -> Result<(), Error> {
    let codec = from.codec_for(values.len(), blocks.len())?;
    if values.len() <= PIECE {
        dequantize_checked(codec, blocks, values);
    } else {
        let pieces = blocks.par_chunks(codec.bytes(PIECE)).zip(values.par_chunks_mut(PIECE));
        pieces.for_each(|(blocks, values)| dequantize_checked(codec, blocks, values));
    }
    Ok(())
}
