//! Conversion of whole buffers.
//!
//! A pair of types selects its [`Loops`] once: when the program is compiled, if the types are known
//! then. A [`Job`] runs them over two buffers:
//!
//! ```text
//! until all is converted:
//!     the express loop, if the pair has one, runs until it meets a value that it does not accept
//!     the general loops, which accept every value, take the next few thousand
//! ```

mod converter;
mod express;
mod general;
mod job;
mod losses;
mod packing;
#[cfg(feature = "rayon")]
mod parallel;
mod plan;
mod run;
mod short;
mod slices;
#[cfg(test)]
pub(crate) mod tests;

pub use converter::Converter;
pub use losses::Losses;
#[cfg(feature = "rayon")]
pub use parallel::{par_convert, par_convert_counted};
pub use slices::{convert, convert_counted};

pub(crate) use job::Job;
pub(crate) use plan::{Constants, Loops, Plan, Plans, Side};
