//! The crate as its users call it.

mod against_ggml;
mod encoding;
mod refusals;
mod samples;
