//! Tests that run the `narrowcast` binary. The `safetensors` crate makes and reads their files.

mod cast;
mod damaged;
mod examine;
mod explore;
mod folders;
mod layouts;
mod output;
mod quantize;
mod support;
