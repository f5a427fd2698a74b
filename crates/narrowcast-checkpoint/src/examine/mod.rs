//! The jobs that only read.

mod compare;
mod inspect;
mod statistics;

pub use compare::{Comparison, TensorComparison, compare};
pub use inspect::{InspectedTensor, Inspection, inspect, inspect_values};
pub use statistics::{Binade, Distribution, RangeFit, Statistics};
