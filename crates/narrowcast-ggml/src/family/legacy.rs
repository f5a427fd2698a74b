//! Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0: 32 integers, an f16 scale, and in some an f16 offset.

use super::bits::{Plane, read_f16, write_f16};
use super::candidates;
use crate::codec::{Codec, Levels, Search, Stored};
use crate::layout::{Factor, Group, Layout};

pub(crate) const Q4_0: Codec = Codec::new::<Small<4, 1>>(
    Levels::signed(4),
    Search::Symmetric { targets: candidates::SIGNED_4, stored: Stored::F16 },
);

pub(crate) const Q5_0: Codec = Codec::new::<Small<5, 1>>(
    Levels::signed(5),
    Search::Symmetric { targets: candidates::SIGNED_5, stored: Stored::F16 },
);

pub(crate) const Q4_1: Codec = Codec::new::<Small<4, 2>>(
    Levels::unsigned(4),
    Search::Affine { overshoots: candidates::UNSIGNED_4, stored: Stored::F16 },
);

pub(crate) const Q5_1: Codec = Codec::new::<Small<5, 2>>(
    Levels::unsigned(5),
    Search::Affine { overshoots: candidates::UNSIGNED_5, stored: Stored::F16 },
);

/// ggml never writes -128, and some of its dot products negate the codes.
pub(crate) const Q8_0: Codec = Codec::new::<Bytes>(
    Levels::Integers { lowest: -127, highest: 127, zero: 0 },
    Search::Largest { level: 127.0 },
);

/// The scale; the offset, if `F16S` is 2; any fifth bits; and the lower four bits.
pub(super) struct Small<const BITS: usize, const F16S: usize>;

impl<const BITS: usize, const F16S: usize> Small<BITS, F16S> {
    const FIFTH_BITS: usize = 2 * F16S;
    const NIBBLES: Plane<4, 16> = Plane { at: Self::BYTES - 16, shift: 0 };
}

impl<const BITS: usize, const F16S: usize> Layout for Small<BITS, F16S> {
    const BYTES: usize = 2 * F16S + 4 * BITS;
    const GROUPS: usize = 1;
    const GROUP_LENGTH: usize = 32;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        write_f16(groups[0].scale.unit, block, 0);
        if F16S == 2 {
            write_f16(groups[0].offset.unit, block, 2);
        }
        Self::NIBBLES.write(codes, block);
        if BITS == 5 {
            for (byte, &codes) in block[Self::FIFTH_BITS..].iter_mut().zip(codes.as_chunks().0) {
                *byte = gather_bits(u64::from_le_bytes(codes) >> 4);
            }
        }
    }

    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        groups[0].scale = Factor::whole(read_f16(block, 0));
        if F16S == 2 {
            groups[0].offset = Factor::whole(read_f16(block, 2));
        }
        Self::NIBBLES.read(block, codes);
        if BITS == 5 {
            for (&byte, codes) in block[Self::FIFTH_BITS..].iter().zip(codes.as_chunks_mut().0) {
                *codes = (u64::from_le_bytes(*codes) | spread_bits(byte) << 4).to_le_bytes();
            }
        }
    }
}

const LOWEST_BITS: u64 = 0x0101_0101_0101_0101;

/// The lowest bit of each byte. The product moves that of byte `i` to bit `56 + i`.
#[inline(always)]
fn gather_bits(bytes: u64) -> u8 {
    ((bytes & LOWEST_BITS).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

/// Undoes [`gather_bits`]. Byte `i` keeps bit `i` of a copy, which a sum carries to its top.
#[inline(always)]
fn spread_bits(bits: u8) -> u64 {
    let kept = (u64::from(bits) * LOWEST_BITS) & 0x8040_2010_0804_0201;
    (kept + 0x7F * LOWEST_BITS) >> 7 & LOWEST_BITS
}

/// The scale, and a byte for each code.
struct Bytes;

impl Layout for Bytes {
    const BYTES: usize = 34;
    const GROUPS: usize = 1;
    const GROUP_LENGTH: usize = 32;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        write_f16(groups[0].scale.unit, block, 0);
        block[2..].copy_from_slice(codes);
    }

    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        groups[0].scale = Factor::whole(read_f16(block, 0));
        codes.copy_from_slice(&block[2..]);
    }
}
