//! The crate as its users call it.

mod against_ggml;
mod encoding;
mod promises;
mod refusals;
mod samples;
