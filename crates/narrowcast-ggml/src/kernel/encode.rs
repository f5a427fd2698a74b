//! ```text
//! for each tile:
//!     widen its values to f32, and transpose them
//!     choose each group's scale and offset, as they will be stored
//!     give each value the code of the level nearest to (value - offset) / scale
//!     pack the codes, scales and offsets into blocks
//! ```

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, i32x16};

use super::lanes::{Lanes, reciprocal};
use super::rounding::{e2m1_code, integer_code, uneven_code};
use super::{vectorize, with_token};
use crate::codec::{Codec, Fields, LONGEST_TILE, Levels};
use crate::error::{Error, Fault};
use crate::search::{self, Choice, Tile};
use crate::slices::Source;

/// A call whose lengths and importance have been checked.
pub(crate) struct Encoder<'w> {
    pub level: Level,
    pub codec: &'static Codec,
    pub importance: Option<&'w [f32]>,
}

impl Encoder<'_> {
    /// `source` is whole blocks of the call's values, from index `first` on.
    pub(crate) fn run(&self, source: Source, first: usize, blocks: &mut [u8]) -> Result<(), Error> {
        with_token!(self.level, simd => self.run_at(simd, source, first, blocks))
    }

    fn run_at<S: Simd>(
        &self,
        simd: S,
        source: Source,
        first: usize,
        blocks: &mut [u8],
    ) -> Result<(), Error> {
        let codec = self.codec;
        let length = codec.tile_length();
        let mut wide = [0.0; LONGEST_TILE];
        let mut wrapped = [0.0; LONGEST_TILE];
        let mut tile = Tile::new(simd, codec);
        let mut fields = Fields::EMPTY;
        for (start, blocks) in (0..).step_by(length).zip(blocks.chunks_mut(codec.bytes(length))) {
            let range = start..source.len().min(start + length);
            let values = match source {
                Source::F32(values) if range.len() == length => &values[range],
                _ => widen(simd, source, range, &mut wide[..length]),
            };
            let importance =
                self.importance.map(|row| repeat(row, first + start, &mut wrapped[..length]));
            let Some(choice) = search::choose(simd, &mut tile, values, importance) else {
                let within = values.iter().take_while(|value| value.is_finite()).count();
                return Err(Error(Fault::NonFinite { index: first + start + within }));
            };
            assign_codes(simd, codec, &choice, values, &mut fields);
            (codec.pack)(&fields, blocks);
        }
        Ok(())
    }
}

/// Fills `wide`, with zeros after the values.
#[inline(never)]
fn widen<'a, S: Simd>(
    simd: S,
    source: Source,
    range: Range<usize>,
    wide: &'a mut [f32],
) -> &'a [f32] {
    vectorize!(simd, {
        let (used, padding) = wide.split_at_mut(range.len());
        padding.fill(0.0);
        match source {
            Source::F32(values) => used.copy_from_slice(&values[range]),
            Source::BF16(values) => {
                for (wide, value) in used.iter_mut().zip(&values[range]) {
                    *wide = f32::from_bits(u32::from(value.to_bits()) << 16);
                }
            }
            Source::F16(values) => {
                for (wide, value) in used.iter_mut().zip(&values[range]) {
                    *wide = value.to_f32();
                }
            }
        }
    });
    wide
}

/// As many weights as `buffer` holds, from `start` on in an endless repetition of `row`.
fn repeat<'a>(row: &'a [f32], start: usize, buffer: &'a mut [f32]) -> &'a [f32] {
    let mut rest = &row[start % row.len()..];
    if rest.len() >= buffer.len() {
        return &rest[..buffer.len()];
    }
    let mut filled = 0;
    while filled < buffer.len() {
        let count = rest.len().min(buffer.len() - filled);
        buffer[filled..][..count].copy_from_slice(&rest[..count]);
        filled += count;
        rest = row;
    }
    buffer
}

#[inline(never)]
fn assign_codes<S: Simd>(
    simd: S,
    codec: &Codec,
    choice: &Choice<S>,
    values: &[f32],
    fields: &mut Fields,
) {
    vectorize!(simd, {
        choice.store(&mut fields.groups);
        let places = Places {
            values,
            vectors_in_group: codec.group_length / 16,
            offsets: choice.offset.value(),
            reciprocals: reciprocal(choice.scale.value()),
        };
        let codes = &mut fields.codes;
        match codec.levels {
            Levels::Integers { lowest, highest, zero } => places.encode(
                codes,
                #[inline(always)]
                |place| integer_code(place, lowest, highest, zero),
            ),
            Levels::Uneven => places.encode(codes, uneven_code),
            Levels::DoubledE2M1 => places.encode(codes, e2m1_code),
        }
    });
}

/// Where a tile's values lie among the levels.
struct Places<'a, S: Simd> {
    values: &'a [f32],
    /// One or two.
    vectors_in_group: usize,
    offsets: Lanes<S>,
    reciprocals: Lanes<S>,
}

impl<S: Simd> Places<'_, S> {
    /// A code is the lowest byte of what `code` gives.
    #[inline(always)]
    fn encode(&self, codes: &mut [u8], code: impl Fn(Lanes<S>) -> i32x16<S> + Copy) {
        let (quads, _) = self.values.as_chunks::<16>().0.as_chunks::<4>();
        for (index, (quad, codes)) in quads.iter().zip(codes.as_chunks_mut::<64>().0).enumerate() {
            let mut wide = [i32x16::splat(self.offsets.simd, 0); 4];
            for i in 0..4 {
                let group = (4 * index + i) >> (self.vectors_in_group - 1);
                let values = Lanes::load_array_ref(self.offsets.simd, &quad[i]);
                wide[i] = code((values - self.offsets[group]) * self.reciprocals[group]);
            }
            let [a, b, c, d] = wide;
            a.narrow(b).narrow(c.narrow(d)).cast_unsigned().store_array(codes);
        }
    }
}
