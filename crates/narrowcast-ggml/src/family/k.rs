//! Q2_K to Q6_K: 256 integers, in groups whose scales and offsets are multiples of f16 units.
//!
//! ggml subtracts its offsets, so the unit of those is stored negated.

use std::array;

use super::bits::{Plane, read_f16, write_f16};
use super::candidates;
use crate::codec::{Codec, Levels, Search, Stored};
use crate::layout::{Factor, Group, Layout};

pub(crate) const Q2_K: Codec = Codec::new::<TwoBits>(
    Levels::unsigned(2),
    Search::Affine { overshoots: candidates::UNSIGNED_2, stored: Stored::Multiple { bits: 4 } },
);

pub(crate) const Q3_K: Codec = Codec::new::<ThreeBits>(
    Levels::signed(3),
    Search::Symmetric { targets: candidates::SIGNED_3, stored: Stored::Multiple { bits: 6 } },
);

pub(crate) const Q4_K: Codec = Codec::new::<EightGroups<4>>(
    Levels::unsigned(4),
    Search::Affine { overshoots: candidates::UNSIGNED_4, stored: Stored::Multiple { bits: 6 } },
);

pub(crate) const Q5_K: Codec = Codec::new::<EightGroups<5>>(
    Levels::unsigned(5),
    Search::Affine { overshoots: candidates::UNSIGNED_5, stored: Stored::Multiple { bits: 6 } },
);

/// The mixes keep it for the tensors that matter most, and its search has error to spare for them.
pub(crate) const Q6_K: Codec = Codec::new::<SixBits>(
    Levels::signed(6),
    Search::Symmetric { targets: candidates::SIGNED_6, stored: Stored::Multiple { bits: 8 } },
)
.emphasis(1.0);

/// A byte for each group, with the offset above the scale; the codes; and the two units.
struct TwoBits;

impl TwoBits {
    const CODES: Plane<2, 32> = Plane { at: 16, shift: 0 };
    const UNITS: usize = 80;
}

impl Layout for TwoBits {
    const BYTES: usize = 84;
    const GROUPS: usize = 16;
    const GROUP_LENGTH: usize = 16;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        for (byte, group) in block.iter_mut().zip(groups) {
            *byte = (group.offset.multiple as u8) << 4 | group.scale.multiple as u8;
        }
        Self::CODES.write(codes, block);
        write_units(groups[0], block, Self::UNITS);
    }

    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        let units = read_units(block, Self::UNITS);
        for (&byte, group) in block.iter().zip(groups) {
            *group = multiples_of(units, [byte & 15, byte >> 4]);
        }
        Self::CODES.read(block, codes);
    }
}

/// The codes' third bits and their lower two; the scales plus 32, in four bits and two; the unit.
struct ThreeBits;

impl ThreeBits {
    const UPPER: Plane<1, 32> = Plane { at: 0, shift: 2 };
    const LOWER: Plane<2, 32> = Plane { at: 32, shift: 0 };
    const SCALES_LOWER: Plane<4, 8> = Plane { at: 96, shift: 0 };
    const SCALES_UPPER: Plane<2, 4> = Plane { at: 104, shift: 4 };
    const UNIT: usize = 108;
}

impl Layout for ThreeBits {
    const BYTES: usize = 110;
    const GROUPS: usize = 16;
    const GROUP_LENGTH: usize = 16;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        Self::UPPER.write(codes, block);
        Self::LOWER.write(codes, block);
        let scales: [u8; 16] = array::from_fn(|i| (groups[i].scale.multiple + 32) as u8);
        Self::SCALES_LOWER.write(&scales, block);
        Self::SCALES_UPPER.write(&scales, block);
        write_f16(groups[0].scale.unit, block, Self::UNIT);
    }

    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        Self::LOWER.read(block, codes);
        Self::UPPER.read(block, codes);
        let mut scales = [0; 16];
        Self::SCALES_LOWER.read(block, &mut scales);
        Self::SCALES_UPPER.read(block, &mut scales);
        let unit = read_f16(block, Self::UNIT);
        for (group, scale) in groups.iter_mut().zip(scales) {
            group.scale = Factor { unit, multiple: scale as i8 - 32 };
        }
    }
}

/// The two units; twelve bytes of multiples; any fifth bits of the codes; and their lower four.
///
/// Of the twelve, four have the first four scales and four the first four offsets. Their spare bits
/// are the upper two of the last four scales and offsets, whose lower four share the bytes that remain.
struct EightGroups<const BITS: usize>;

impl<const BITS: usize> EightGroups<BITS> {
    const UPPER: Plane<1, 32> = Plane { at: 16, shift: 4 };
    const LOWER: Plane<4, 32> = Plane { at: Self::BYTES - 128, shift: 0 };
}

impl<const BITS: usize> Layout for EightGroups<BITS> {
    const BYTES: usize = 16 + 32 * BITS;
    const GROUPS: usize = 8;
    const GROUP_LENGTH: usize = 32;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        write_units(groups[0], block, 0);
        for i in 0..4 {
            let [early, late] = [groups[i], groups[i + 4]]
                .map(|group| [group.scale.multiple as u8, group.offset.multiple as u8]);
            block[4 + i] = early[0] | late[0] >> 4 << 6;
            block[8 + i] = early[1] | late[1] >> 4 << 6;
            block[12 + i] = late[0] & 15 | late[1] << 4;
        }
        Self::LOWER.write(codes, block);
        if BITS == 5 {
            Self::UPPER.write(codes, block);
        }
    }

    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        let units = read_units(block, 0);
        for i in 0..4 {
            let scale = block[4 + i];
            let offset = block[8 + i];
            let lower = block[12 + i];
            groups[i] = multiples_of(units, [scale & 63, offset & 63]);
            groups[i + 4] =
                multiples_of(units, [scale >> 6 << 4 | lower & 15, offset >> 6 << 4 | lower >> 4]);
        }
        Self::LOWER.read(block, codes);
        if BITS == 5 {
            Self::UPPER.read(block, codes);
        }
    }
}

/// The codes' lower four bits and their upper two; a signed byte for each scale; and the unit.
struct SixBits;

impl SixBits {
    const LOWER: Plane<4, 64> = Plane { at: 0, shift: 0 };
    const UPPER: Plane<2, 32> = Plane { at: 128, shift: 4 };
    const SCALES: usize = 192;
    const UNIT: usize = 208;
}

impl Layout for SixBits {
    const BYTES: usize = 210;
    const GROUPS: usize = 16;
    const GROUP_LENGTH: usize = 16;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        Self::LOWER.write(codes, block);
        Self::UPPER.write(codes, block);
        for (byte, group) in block[Self::SCALES..].iter_mut().zip(groups) {
            *byte = group.scale.multiple as u8;
        }
        write_f16(groups[0].scale.unit, block, Self::UNIT);
    }

    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        Self::LOWER.read(block, codes);
        Self::UPPER.read(block, codes);
        let unit = read_f16(block, Self::UNIT);
        for (&byte, group) in block[Self::SCALES..].iter().zip(groups) {
            group.scale = Factor { unit, multiple: byte as i8 };
        }
    }
}

#[inline(always)]
fn write_units(group: Group, block: &mut [u8], at: usize) {
    write_f16(group.scale.unit, block, at);
    write_f16(0.0 - group.offset.unit, block, at + 2);
}

/// The units of the scales and of the offsets.
#[inline(always)]
fn read_units(block: &[u8], at: usize) -> [f32; 2] {
    [read_f16(block, at), -read_f16(block, at + 2)]
}

#[inline(always)]
fn multiples_of(units: [f32; 2], multiples: [u8; 2]) -> Group {
    Group {
        scale: Factor { unit: units[0], multiple: multiples[0] as i8 },
        offset: Factor { unit: units[1], multiple: multiples[1] as i8 },
    }
}
