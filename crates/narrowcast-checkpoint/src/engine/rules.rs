//! The questions that every engine answers.

use std::collections::HashSet;

use narrowcast::{Block, Element, Offset, Scheme};

use crate::container::{Checkpoint, TensorInfo};
use crate::error::Result;
use crate::layout::Store;
use crate::model::{Role, Selection, Source};

/// The functions are called in the order in which they stand.
pub(crate) struct Rules {
    pub name: &'static str,
    pub layout: &'static dyn Store,
    /// Whether it takes no folder, so that shards must be joined.
    pub loads_one_file: bool,
    pub schemes: &'static [Scheme],
    /// The schemes under which it can quantize activations too.
    pub activations: &'static [Scheme],
    /// The lengths of a group that it loads, where a scheme leaves that open.
    pub group_sizes: GroupSizes,
    /// The least block scale of NVFP4 that its kernels read, or 0.
    pub smallest_block_scale: f32,
    /// The roles of the tensors that it loads quantized.
    pub roles: &'static [Role],

    /// Splits or joins the model's tensors into those that it loads. Keeps the order of origins.
    pub arrange: fn(&Checkpoint, Vec<Source>) -> Result<Vec<Source>>,
    /// A tensor's role, among tensors of these names.
    pub role: fn(&TensorInfo, &HashSet<&str>) -> Role,
    /// Leaves alone whatever else it would not load quantized.
    pub select: fn(&Checkpoint, &mut Selection),
    /// Whether it takes a weight of this shape in a scheme, given that any group divides the rows.
    pub fits: fn(&Selection, &TensorInfo, Scheme) -> bool,
    /// Gives one name to the tensors that must all have one scheme, or none.
    pub joint_group: fn(&Selection, &str) -> String,
    /// Gives one name to the tensors that share their one scale, in a scheme that has such.
    pub scale_group: fn(&Selection, &str) -> String,
    /// Refuses what it would load wrongly, or not at all.
    pub check: fn(&Checkpoint, &Selection) -> Result<()>,
    /// Makes any other change to the config that it needs, and returns notes for the user.
    pub prepare: fn(&mut Checkpoint, &Selection) -> Vec<String>,
}

pub(crate) struct GroupSizes {
    /// Unless the user says, the first of these that divides the rows of every layer. The last is
    /// the least, and the layers that it does not divide do not count.
    pub preferred: &'static [usize],
    pub allows: fn(usize) -> bool,
    /// What `allows` accepts, in words.
    pub description: &'static str,
}

impl Rules {
    /// Whether it loads a scheme whose float scales, if any, are `f32`.
    pub(crate) fn holds(&self, scheme: Scheme) -> bool {
        let is_variant = |named: &Scheme| {
            matches!(scheme.block(), Block::Group(size) if (self.group_sizes.allows)(size))
                && named.has_adjustable_group()
                && named.with_block(scheme.block()) == Ok(scheme)
        };
        self.schemes.contains(&scheme) || self.schemes.iter().any(is_variant)
    }

    /// The engine's scheme that has the codes and block scales of `stored`, if there is one.
    pub(crate) fn carrier_of(&self, stored: Scheme) -> Option<Scheme> {
        // A power of two is an `f32` too, and e4m3fn scales are nothing without their tensor scale.
        let widened = stored.with_scale(Element::F32).ok().filter(|_| !stored.has_tensor_scale());
        // A signed integer is an unsigned one with a zero point, and that is an offset.
        let is_integer = stored.element().format().is_none() && stored.codebook().is_none();
        let is_affine = |named: &&Scheme| {
            named.offset() == Some(Offset::Added)
                && named.element().bits() == stored.element().bits()
        };
        let affine = Scheme::ALL.iter().filter(|_| is_integer).find(is_affine);
        let affine = affine.and_then(|affine| affine.with_block(stored.block()).ok());
        [Some(stored), widened, affine].into_iter().flatten().find(|&scheme| self.holds(scheme))
    }
}
