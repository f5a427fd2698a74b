//! The fields of blocks, and the trait that moves them to and from their bytes.

/// The groups in a tile, and so the lanes of a vector.
pub(crate) const LANES: usize = 16;
pub(crate) const LONGEST_GROUP: usize = 32;
pub(crate) const LONGEST_TILE: usize = LANES * LONGEST_GROUP;

/// A scale or an offset.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    pub unit: f32,
    pub multiple: i8,
}

impl Factor {
    /// A factor that is stored by itself.
    pub(crate) const fn whole(unit: f32) -> Self {
        Self { unit, multiple: 1 }
    }

    /// The product is exact.
    #[inline(always)]
    pub(crate) fn value(self) -> f32 {
        self.unit * f32::from(self.multiple)
    }
}

/// What a group's values share.
#[derive(Clone, Copy)]
pub(crate) struct Group {
    pub scale: Factor,
    pub offset: Factor,
}

/// The contents of a tile's blocks, out of their bit fields.
#[repr(C, align(64))]
pub(crate) struct Fields {
    pub codes: [u8; LONGEST_TILE],
    pub groups: [Group; LANES],
}

impl Fields {
    /// The offset of a type without offsets is -0, the one number whose addition changes no zero.
    pub(crate) const EMPTY: Self = Self {
        codes: [0; LONGEST_TILE],
        groups: [Group { scale: Factor::whole(0.0), offset: Factor::whole(-0.0) }; LANES],
    };
}

/// Where a block keeps its fields.
pub(crate) trait Layout {
    const BYTES: usize;
    const GROUPS: usize;
    const GROUP_LENGTH: usize;

    fn write(groups: &[Group], codes: &[u8], block: &mut [u8]);
    fn read(block: &[u8], groups: &mut [Group], codes: &mut [u8]);
}

pub(crate) fn pack<L: Layout>(fields: &Fields, blocks: &mut [u8]) {
    let groups = fields.groups.chunks_exact(L::GROUPS);
    let codes = fields.codes.chunks_exact(L::GROUPS * L::GROUP_LENGTH);
    for ((block, groups), codes) in blocks.chunks_exact_mut(L::BYTES).zip(groups).zip(codes) {
        L::write(groups, codes, block);
    }
}

pub(crate) fn unpack<L: Layout>(blocks: &[u8], fields: &mut Fields) {
    let groups = fields.groups.chunks_exact_mut(L::GROUPS);
    let codes = fields.codes.chunks_exact_mut(L::GROUPS * L::GROUP_LENGTH);
    for ((block, groups), codes) in blocks.chunks_exact(L::BYTES).zip(groups).zip(codes) {
        L::read(block, groups, codes);
    }
}
