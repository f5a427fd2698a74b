//! Where an output may be written, and how it appears there whole or not at all.

mod access;
mod destination;
mod hidden;
mod place;
mod staging;

pub use destination::Output;

pub(crate) use destination::Destination;
pub(crate) use staging::{Staging, replace_file, reserve};
