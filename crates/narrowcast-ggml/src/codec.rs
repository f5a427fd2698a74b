//! What describes a block type: its levels, its search, and its layout.

use crate::layout::{Fields, LANES, Layout, pack, unpack};

/// One row of traits. The kernels know a type only by this.
pub(crate) struct Codec {
    pub block_length: usize,
    pub block_bytes: usize,
    pub group_length: usize,
    pub levels: Levels,
    pub search: Search,
    /// Without importance, an error counts 1 + emphasis × (value / mean magnitude of its group)² times,
    /// since a model's outliers tend to meet its large activations.
    pub emphasis: f32,
    /// Writes the fields of as many blocks as there are bytes for, up to a tile.
    pub pack: fn(&Fields, &mut [u8]),
    pub unpack: fn(&[u8], &mut Fields),
}

impl Codec {
    pub(crate) const fn new<L: Layout>(levels: Levels, search: Search) -> Self {
        Self {
            block_length: L::GROUPS * L::GROUP_LENGTH,
            block_bytes: L::BYTES,
            group_length: L::GROUP_LENGTH,
            levels,
            search,
            emphasis: 0.2,
            pack: pack::<L>,
            unpack: unpack::<L>,
        }
    }

    pub(crate) const fn emphasis(self, emphasis: f32) -> Self {
        Self { emphasis, ..self }
    }

    pub(crate) const fn tile_length(&self) -> usize {
        LANES * self.group_length
    }

    pub(crate) const fn groups_in_block(&self) -> usize {
        self.block_length / self.group_length
    }

    /// The size of `count` values, which are whole blocks.
    pub(crate) const fn bytes(&self, count: usize) -> usize {
        count / self.block_length * self.block_bytes
    }
}

/// What the codes stand for.
#[derive(Clone, Copy)]
pub(crate) enum Levels {
    /// A code is its level plus `zero`, modulo 256.
    Integers { lowest: i8, highest: i8, zero: u8 },
    /// Those of [`Self::UNEVEN`].
    Uneven,
    /// Those of [`Self::DOUBLED_E2M1`].
    DoubledE2M1,
}

impl Levels {
    /// IQ4's levels, which lie closer where weights are more common.
    pub(crate) const UNEVEN: [i8; 16] =
        [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
    /// ggml doubles e2m1 to make it whole, and halves the scales. It has no negative zero.
    pub(crate) const DOUBLED_E2M1: [i8; 16] =
        [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

    pub(crate) const fn unsigned(bits: u32) -> Self {
        Self::Integers { lowest: 0, highest: (1 << bits) - 1, zero: 0 }
    }

    /// With one more level below zero than above it.
    pub(crate) const fn signed(bits: u32) -> Self {
        let half = 1 << (bits - 1);
        Self::Integers { lowest: -half, highest: half - 1, zero: half as u8 }
    }
}

/// How scales and offsets are chosen, which depends on how they are stored.
#[derive(Clone, Copy)]
pub(crate) enum Search {
    /// No search: an f16 scale puts the largest magnitude at `level`.
    Largest { level: f32 },
    /// Scales of either sign, without offsets. Each of `targets` is a place among the levels at
    /// which to try the value of largest magnitude.
    Symmetric { targets: Candidates<f32>, stored: Stored },
    /// Scales and offsets. Each of `overshoots` says how far below the lowest level to try the least
    /// value, and how far above the highest level the greatest.
    Affine { overshoots: Candidates<[f32; 2]>, stored: Stored },
    /// Scales of one byte, which are few enough to try in turn. The first is the largest that takes
    /// the largest magnitude to `beyond` or further.
    Byte { scales: FloatGrid, beyond: f32, count: usize },
}

/// What a search tries, with one trial for each.
#[derive(Clone, Copy)]
pub(crate) struct Candidates<T: 'static> {
    pub all: &'static [T],
    /// How many of them to try when all columns count alike. Importance puts the best scale further afield.
    pub without_importance: usize,
}

impl<T> Candidates<T> {
    /// Those that a call with this importance tries.
    pub(crate) fn tried(self, importance: Option<&[f32]>) -> &'static [T] {
        if importance.is_some() { self.all } else { &self.all[..self.without_importance] }
    }
}

/// How a group's scale or offset is stored.
#[derive(Clone, Copy)]
pub(crate) enum Stored {
    /// As an f16.
    F16,
    /// As a multiple, of so many bits, of the block's f16 unit.
    Multiple { bits: u32 },
}

/// The positive values of a float format.
#[derive(Clone, Copy)]
pub(crate) struct FloatGrid {
    pub mantissa_bits: u32,
    pub smallest_normal: f32,
    pub largest: f32,
}

impl FloatGrid {
    pub(crate) const F16: Self =
        Self { mantissa_bits: 10, smallest_normal: 1.0 / 16384.0, largest: 65504.0 };

    pub(crate) const fn smallest(self) -> f32 {
        self.smallest_normal / (1 << self.mantissa_bits) as f32
    }
}
