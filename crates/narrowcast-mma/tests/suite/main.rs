//! The products, against results from outside this crate.

mod operands;
mod recordings;
mod support;
