//! Conversion of whole buffers.
//!
//! The public functions build a [`Job`]. It unpacks and packs where asked, hands whole vectors to
//! a [`kernel`], and finishes the tail with the scalar routine.

mod converter;
mod job;
mod kernel;
mod losses;
mod packing;
#[cfg(feature = "rayon")]
mod parallel;
mod slices;
#[cfg(test)]
mod tests;

pub use converter::Converter;
pub use losses::Losses;
#[cfg(feature = "rayon")]
pub use parallel::{par_convert, par_convert_counted};
pub use slices::{convert, convert_counted};

use job::{Job, Side};
use kernel::Kernel;
