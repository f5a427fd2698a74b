//! Writes a checkpoint: lay out its files from a verb's decisions, then fill them.

mod component;
mod contents;
mod draft;
mod execute;
mod index;
mod report;
mod sequence;
mod stack;
mod step;

pub use execute::Plan;
pub use report::{Action, Outcome, Report, TensorReport};

pub(crate) use draft::{Draft, Entries, Entry};
pub(crate) use report::lossy;
pub(crate) use step::Step;
