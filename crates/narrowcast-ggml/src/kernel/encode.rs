//! ```text
//! for each tile:
//!     widen its values to f32, and transpose them
//!     choose each group's scale and offset, as they will be stored
//!     give each value the code of the level nearest to its place, (value - offset) / scale
//!     pack the codes, scales and offsets into blocks
//! ```

use std::ops::Range;

use fearless_simd::i32x16;
use fearless_simd::prelude::*;
use narrowcast::{Cast, convert};

use crate::codec::{Codec, Levels};
use crate::error::Error;
use crate::layout::{Fields, LONGEST_TILE};
use crate::search::{self, Choice, Tile};
use crate::simd::lanes::{Lanes, reciprocal};
use crate::simd::rounding::{e2m1_code, integer_level, uneven_code};
use crate::simd::{Isa, prefetch, vectorize, with_token};
use crate::slices::Source;

/// A call whose lengths and importance have been checked.
pub(crate) struct Encoder<'w> {
    pub isa: Isa,
    pub codec: &'static Codec,
    pub importance: Option<&'w [f32]>,
}

impl Encoder<'_> {
    /// `source` is whole blocks of the call's values, from index `first` on.
    pub(crate) fn run(&self, source: Source, first: usize, blocks: &mut [u8]) -> Result<(), Error> {
        with_token!(self.isa, simd => self.run_at(simd, source, first, blocks))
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
        let mut choice = Choice::new(simd);
        let mut fields = Fields::EMPTY;
        for (start, blocks) in (0..).step_by(length).zip(blocks.chunks_mut(codec.bytes(length))) {
            let range = start..source.len().min(start + length);
            // The next tile is fetched in halves, since a core tracks only so many misses.
            let bytes = source.bytes(range.clone());
            let (first_half, second_half) = bytes.split_at(bytes.len() / 2);
            let values = match source {
                Source::F32(values) if range.len() == length => &values[range],
                _ => widen(source, range, &mut wide[..length]),
            };
            let importance =
                self.importance.map(|row| repeat(row, first + start, &mut wrapped[..length]));
            prefetch(first_half, bytes.len());
            if search::choose(simd, &mut tile, values, importance, &mut choice).is_err() {
                let within = values.iter().take_while(|value| value.is_finite()).count();
                return Err(Error::non_finite(first + start + within));
            }
            prefetch(second_half, bytes.len());
            assign_codes(simd, codec, &choice, values, &mut fields);
            (codec.pack)(&fields, blocks);
        }
        Ok(())
    }
}

/// Fills `wide`, with zeros after the values.
fn widen<'a>(source: Source, range: Range<usize>, wide: &'a mut [f32]) -> &'a [f32] {
    let (used, padding) = wide.split_at_mut(range.len());
    padding.fill(0.0);
    match source {
        Source::F32(values) => used.copy_from_slice(&values[range]),
        Source::BF16(values) => convert(&values[range], used, Cast::new()),
        Source::F16(values) => convert(&values[range], used, Cast::new()),
    }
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
        choice.store(codec.search, &mut fields.groups);
        let places = Places::new(codec, choice, values);
        let codes = &mut fields.codes;
        match codec.levels {
            Levels::Integers { lowest, highest, zero } => places.encode(
                codes,
                zero,
                #[inline(always)]
                |place| integer_level(place, lowest, highest),
            ),
            Levels::Uneven => places.encode(codes, 0, uneven_code),
            Levels::DoubledE2M1 => places.encode(codes, 0, e2m1_code),
        }
    });
}

/// Where a tile's values lie among the levels.
struct Places<'a, S: Simd> {
    simd: S,
    values: &'a [f32],
    /// One for each sixteen values.
    offsets: [f32; LONGEST_TILE / 16],
    /// Those of the scales, likewise. A scale of zero has zero, which puts its values at place 0.
    reciprocals: [f32; LONGEST_TILE / 16],
}

impl<'a, S: Simd> Places<'a, S> {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn new(codec: &Codec, choice: &Choice<S>, values: &'a [f32]) -> Self {
        let offsets = choice.offset.value();
        let reciprocals = reciprocal(choice.scale.value());
        Self {
            simd: offsets.simd,
            values,
            offsets: Self::for_each_sixteen(codec, offsets),
            reciprocals: Self::for_each_sixteen(codec, reciprocals),
        }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn for_each_sixteen(codec: &Codec, groups: Lanes<S>) -> [f32; LONGEST_TILE / 16] {
        let (low, high) =
            if codec.group_length == 16 { (groups, groups) } else { groups.interleave(groups) };
        bytemuck::cast([low.to_array(), high.to_array()])
    }

    /// A code is `zero` plus what `round` gives, which fits a signed byte.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn encode(
        &self,
        codes: &mut [u8; LONGEST_TILE],
        zero: u8,
        round: impl Fn(Lanes<S>) -> i32x16<S>,
    ) {
        let (quads, _) = self.values.as_chunks::<16>().0.as_chunks::<4>();
        let factors =
            self.offsets.as_chunks::<4>().0.iter().zip(self.reciprocals.as_chunks::<4>().0);
        for ((quad, (offsets, reciprocals)), codes) in
            quads.iter().zip(factors).zip(codes.as_chunks_mut::<64>().0)
        {
            let mut wide = [i32x16::splat(self.simd, 0); 4];
            for i in 0..4 {
                wide[i] = round(
                    (Lanes::load_array_ref(self.simd, &quad[i]) - offsets[i]) * reciprocals[i],
                );
            }
            let [a, b, c, d] = wide;
            let narrow = a.saturating_narrow(b).saturating_narrow(c.saturating_narrow(d));
            (narrow.cast_unsigned() + zero).store_array(codes);
        }
    }
}
