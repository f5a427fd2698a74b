//! The products, against results from outside this crate.

mod recordings;
mod support;
