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
mod stage;
#[cfg(test)]
pub(crate) mod tests;

pub use converter::Converter;
pub use losses::Losses;
#[cfg(feature = "rayon")]
pub use parallel::{par_convert, par_convert_counted};
pub use slices::{convert, convert_counted};

pub(crate) use job::best_level;
pub(crate) use kernel::{Steps, Tile};
pub(crate) use stage::Stage;

use job::{Job, Side};
use kernel::Kernel;
