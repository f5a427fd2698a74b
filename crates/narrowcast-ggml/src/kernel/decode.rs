//! ```text
//! for each tile:
//!     take the codes, scales and offsets out of its blocks
//!     turn the codes into levels
//!     value = level × scale + offset
//! ```
//!
//! Each product is exact or, in Q6_K and IQ4_XS, the last operation. So it does not matter whether the
//! compiler of ggml fused its own.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use crate::codec::{Codec, Levels};
use crate::layout::Fields;
use crate::simd::rounding::look_up;
use crate::simd::{Isa, prefetch, vectorize, with_token};

/// In bytes: two of the longer tiles.
const PREFETCH_DISTANCE: usize = 4096;

/// `blocks` hold as many values as there is room for.
pub(crate) fn decode(isa: Isa, codec: &Codec, blocks: &[u8], values: &mut [f32]) {
    let mut fields = Fields::EMPTY;
    let tiles = blocks.chunks(codec.bytes(codec.tile_length()));
    for (blocks, values) in tiles.zip(values.chunks_mut(codec.tile_length())) {
        (codec.unpack)(blocks, &mut fields);
        with_token!(isa, simd => decode_tile(simd, codec, &mut fields, values));
    }
}

#[inline(never)]
fn decode_tile<S: Simd>(simd: S, codec: &Codec, fields: &mut Fields, values: &mut [f32]) {
    vectorize!(simd, {
        for bytes in fields.codes[..values.len().next_multiple_of(64)].as_chunks_mut::<64>().0 {
            let codes = u8x64::load_array_ref(simd, bytes);
            let levels = match codec.levels {
                Levels::Integers { zero, .. } => codes - zero,
                Levels::Uneven => look_up(&Levels::UNEVEN, codes),
                Levels::DoubledE2M1 => look_up(&Levels::DOUBLED_E2M1, codes),
            };
            levels.store_array(bytes);
        }
        match codec.group_length {
            16 => scale_levels::<16>(fields, values),
            _ => scale_levels::<32>(fields, values),
        }
    });
}

#[cfg_attr(not(unoptimised), inline(always))]
fn scale_levels<const LENGTH: usize>(fields: &Fields, values: &mut [f32]) {
    let groups = fields.groups.iter().zip(fields.codes.as_chunks::<LENGTH>().0);
    for (values, (group, &levels)) in values.as_chunks_mut::<LENGTH>().0.iter_mut().zip(groups) {
        prefetch(values, PREFETCH_DISTANCE);
        let scale = group.scale.value();
        let offset = group.offset.value();
        for i in 0..LENGTH {
            values[i] = f32::from(levels[i] as i8) * scale + offset;
        }
    }
}
