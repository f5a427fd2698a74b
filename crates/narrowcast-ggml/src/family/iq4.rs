//! IQ4_NL and IQ4_XS: indices into sixteen uneven levels.

use std::array;

use super::bits::{Plane, read_f16, write_f16};
use super::candidates;
use super::legacy::Small;
use crate::codec::{Codec, Levels, Search, Stored};
use crate::layout::{Factor, Group, Layout};

/// Its bytes lie as those of Q4_0 do.
pub(crate) const IQ4_NL: Codec = Codec::new::<Small<4, 1>>(
    Levels::Uneven,
    Search::Symmetric { targets: candidates::UNEVEN, stored: Stored::F16 },
);

pub(crate) const IQ4_XS: Codec = Codec::new::<EightGroups>(
    Levels::Uneven,
    Search::Symmetric { targets: candidates::UNEVEN, stored: Stored::Multiple { bits: 6 } },
);

/// The unit; the scales plus 32, as their upper two bits and their lower four; and the codes.
struct EightGroups;

impl EightGroups {
    const SCALES_UPPER: Plane<2, 1> = Plane { at: 2, shift: 4 };
    const SCALES_LOWER: Plane<4, 1> = Plane { at: 4, shift: 0 };
    const CODES: Plane<4, 16> = Plane { at: 8, shift: 0 };
}

impl Layout for EightGroups {
    const BYTES: usize = 136;
    const GROUPS: usize = 8;
    const GROUP_LENGTH: usize = 32;

    #[inline(always)]
    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]) {
        write_f16(groups[0].scale.unit, block, 0);
        let scales: [u8; 8] = array::from_fn(|i| (groups[i].scale.multiple + 32) as u8);
        Self::SCALES_UPPER.write(&scales, block);
        Self::SCALES_LOWER.write(&scales, block);
        Self::CODES.write(codes, block);
    }

    #[inline(always)]
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]) {
        let unit = read_f16(block, 0);
        let mut scales = [0; 8];
        Self::SCALES_LOWER.read(block, &mut scales);
        Self::SCALES_UPPER.read(block, &mut scales);
        for (group, scale) in groups.iter_mut().zip(scales) {
            group.scale = Factor { unit, multiple: scale as i8 - 32 };
        }
        Self::CODES.read(block, codes);
    }
}
