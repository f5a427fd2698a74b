use narrowcast::{Cast, Scalar, convert};

use crate::codec::Codec;
use crate::kernel::decode;
use crate::simd::best_isa;
use crate::slices::as_f32_mut;
use crate::{Error, Type};

/// Decodes whole blocks, which need no alignment.
///
/// An `f32` has the bits that ggml gives, except for the sign and payload of a NaN. Any other type
/// is that `f32`, converted with [`Cast::new`].
///
/// # Errors
///
/// If the type has no codec, or the blocks do not hold exactly as many values as there is room for.
pub fn dequantize_into<T: Scalar>(
    from: Type,
    blocks: &[u8],
    values: &mut [T],
) -> Result<(), Error> {
    dequantize_checked(from.codec_for(values.len(), blocks.len())?, blocks, values);
    Ok(())
}

pub(crate) fn dequantize_checked<T: Scalar>(codec: &Codec, blocks: &[u8], values: &mut [T]) {
    /// Whole blocks of any type, which stay in the L1 cache until they are converted.
    const PIECE: usize = 2048;

    let isa = best_isa();
    if let Some(values) = as_f32_mut(values) {
        return decode(isa, codec, blocks, values);
    }
    let mut wide = [0.0; PIECE];
    for (blocks, values) in blocks.chunks(codec.bytes(PIECE)).zip(values.chunks_mut(PIECE)) {
        let wide = &mut wide[..values.len()];
        decode(isa, codec, blocks, wide);
        convert(wide, values, Cast::new());
    }
}
