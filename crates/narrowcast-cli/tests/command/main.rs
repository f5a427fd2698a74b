//! Tests that run the `narrowcast` binary. The `safetensors` crate makes and reads their files.

mod cast;
mod damaged;
mod explore;
mod folders;
mod output;
mod support;
