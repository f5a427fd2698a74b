//! The block types, one file for each family: their rows of traits, and their layouts.
//!
//! The candidates of each search were picked one at a time, each the one that most lowered the
//! error that the earlier ones left. The first is the plain choice, without a search.

mod bits;
pub(crate) mod fp4;
pub(crate) mod iq4;
pub(crate) mod k;
pub(crate) mod legacy;
