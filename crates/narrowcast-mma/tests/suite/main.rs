//! The products, against results from outside this crate.

mod operands;
mod promises;
mod recordings;
mod support;
