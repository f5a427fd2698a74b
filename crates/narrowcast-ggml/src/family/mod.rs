//! The block types, one file for each family: their rows of traits, and their layouts.

mod bits;
mod candidates;
pub(crate) mod fp4;
pub(crate) mod iq4;
pub(crate) mod k;
pub(crate) mod legacy;
