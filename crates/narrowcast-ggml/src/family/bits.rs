//! The bit fields that blocks are made of.

use narrowcast::F16;

use crate::codec::FloatGrid;

/// From the exponent of an f16 to that of an `f32`.
const REBIAS: u32 = 127 - 15;

#[inline(always)]
pub(super) fn read_f16(block: &[u8], at: usize) -> f32 {
    let code = u16::from_le_bytes([block[at], block[at + 1]]);
    if F16::from_bits(code).is_normal() {
        // Widening with the sign leaves it in place, and three copies of it to clear.
        f32::from_bits(((i32::from(code as i16) << 13) as u32 & 0x8FFF_FFFF) + (REBIAS << 23))
    } else {
        F16::from_bits(code).to_f32()
    }
}

/// `value` is a finite f16 already, which spares the work of rounding.
#[inline(always)]
pub(super) fn write_f16(value: f32, block: &mut [u8], at: usize) {
    let magnitude = if value.abs() < FloatGrid::F16.smallest_normal {
        (value.abs() / FloatGrid::F16.smallest()) as u32
    } else {
        (value.abs().to_bits() >> 13) - (REBIAS << 10)
    };
    let code = (value.to_bits() >> 16 & 0x8000 | magnitude) as u16;
    block[at..at + 2].copy_from_slice(&code.to_le_bytes());
}

/// `BITS` bits of each code, from bit `shift` up, in the bytes of a block from `at` on.
///
/// `RUN` codes in a row take the lowest bits of `RUN` bytes, the next `RUN` codes take the bits above
/// those, and so on until the bytes are full. So one shift and one mask unpack a vector of codes.
#[derive(Clone, Copy)]
pub(super) struct Plane<const BITS: usize, const RUN: usize> {
    pub at: usize,
    pub shift: usize,
}

impl<const BITS: usize, const RUN: usize> Plane<BITS, RUN> {
    const MASK: u8 = (1 << BITS) - 1;
    const CODES_IN_BYTE: usize = 8 / BITS;

    #[inline(always)]
    pub(super) fn write(self, codes: &[u8], block: &mut [u8]) {
        let (runs, _) =
            block[self.at..][..codes.len() / Self::CODES_IN_BYTE].as_chunks_mut::<RUN>();
        for (run, codes) in runs.iter_mut().zip(codes.chunks_exact(RUN * Self::CODES_IN_BYTE)) {
            let mut bytes = [0; RUN];
            for (place, codes) in codes.as_chunks::<RUN>().0.iter().enumerate() {
                for i in 0..RUN {
                    bytes[i] |= (codes[i] >> self.shift & Self::MASK) << (place * BITS);
                }
            }
            *run = bytes;
        }
    }

    /// The plane of the lowest bits must be read first: it clears the others.
    #[inline(always)]
    pub(super) fn read(self, block: &[u8], codes: &mut [u8]) {
        let (runs, _) = block[self.at..][..codes.len() / Self::CODES_IN_BYTE].as_chunks::<RUN>();
        for (&bytes, codes) in runs.iter().zip(codes.chunks_exact_mut(RUN * Self::CODES_IN_BYTE)) {
            for (place, codes) in codes.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
                for i in 0..RUN {
                    let lower = if self.shift == 0 { 0 } else { codes[i] };
                    codes[i] = lower | (bytes[i] >> (place * BITS) & Self::MASK) << self.shift;
                }
            }
        }
    }
}
