//! MXFP4 and NVFP4: e2m1 floats under scales of one byte.
//!
//! The levels are doubled, so each scale here is half of what its byte means elsewhere.

use narrowcast::F8E4M3FN;

use super::bits::Plane;
use crate::codec::{Codec, FloatGrid, Levels, Search};
use crate::layout::{Factor, Group, Layout};

/// The scales that it writes are normal floats, under which every level is finite.
pub(crate) const MXFP4: Codec = Codec::new::<Mx>(
    Levels::DoubledE2M1,
    Search::Byte {
        scales: FloatGrid {
            mantissa_bits: 0,
            smallest_normal: f32::MIN_POSITIVE,
            largest: (1_u128 << 124) as f32,
        },
        beyond: 12.0,
        count: 3,
    },
);

pub(crate) const NVFP4: Codec = Codec::new::<Nv>(
    Levels::DoubledE2M1,
    Search::Byte {
        scales: FloatGrid { mantissa_bits: 3, smallest_normal: 1.0 / 128.0, largest: 224.0 },
        beyond: 13.0,
        count: 9,
    },
);

/// The scale, in e8m0, and the codes.
struct Mx;

impl Mx {
    const CODES: Plane<4, 16> = Plane { at: 1, shift: 0 };
}

impl Layout for Mx {
    const BYTES: usize = 17;
    const GROUPS: usize = 1;
    const GROUP_LENGTH: usize = 32;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        block[0] = (groups[0].scale.unit.to_bits() >> 23) as u8 + 1;
        Self::CODES.write(codes, block);
    }

    /// 2^(byte - 128). In ggml 0xFF is no NaN.
    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        let bits = match u32::from(block[0]) {
            subnormal @ 0..2 => 1 << (21 + subnormal),
            normal => (normal - 1) << 23,
        };
        groups[0].scale = Factor::whole(f32::from_bits(bits));
        Self::CODES.read(block, codes);
    }
}

/// Four scales, in e4m3, and the codes.
struct Nv;

impl Nv {
    const CODES: Plane<4, 8> = Plane { at: 4, shift: 0 };

    /// ggml ignores the sign. It reads e4m3's NaN as zero, but with a sign as a number.
    const SCALES: [f32; 256] = {
        let mut scales = [0.0; 256];
        let mut byte = 0;
        while byte < 256 {
            scales[byte] = match byte as u8 {
                0x7F => 0.0,
                0xFF => 240.0,
                code => F8E4M3FN::from_bits(code & 0x7F).to_f32() / 2.0,
            };
            byte += 1;
        }
        scales
    };
}

impl Layout for Nv {
    const BYTES: usize = 36;
    const GROUPS: usize = 4;
    const GROUP_LENGTH: usize = 16;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        for (byte, group) in block.iter_mut().zip(groups) {
            *byte = F8E4M3FN::from_f32(2.0 * group.scale.unit).to_bits();
        }
        Self::CODES.write(codes, block);
    }

    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        for (&byte, group) in block.iter().zip(groups) {
            group.scale = Factor::whole(Self::SCALES[usize::from(byte)]);
        }
        Self::CODES.read(block, codes);
    }
}
