//! Conversion of whole buffers.
//!
//! The public functions build a [`Job`]. It unpacks and packs where asked, hands the work to a
//! [`kernel`], and falls back on the scalar routine.

mod converter;
mod job;
mod kernel;
mod losses;
mod packing;
#[cfg(feature = "rayon")]
mod parallel;
mod slices;
mod stage;
#[cfg(test)]
pub(crate) mod tests;

pub use converter::Converter;
pub use losses::Losses;
#[cfg(feature = "rayon")]
pub use parallel::{par_convert, par_convert_counted};
pub use slices::{convert, convert_counted};

pub(crate) use job::best_level;
pub(crate) use kernel::Steps;
pub(crate) use kernel::isa::read_ahead;
pub(crate) use stage::Stage;

use job::{Job, Side};
use kernel::Kernel;
