//! Tests that run the `narrowcast` binary. The `safetensors` crate makes and reads their files.

mod arrivals;
mod calibration;
mod cast;
mod damaged;
mod examine;
mod explore;
mod extremes;
mod faults;
mod folders;
mod gguf;
mod large;
mod layouts;
mod limits;
mod loaders;
mod mixes;
mod named_files;
mod output;
mod packed_layouts;
mod places;
mod promises;
mod quantize;
mod repack;
mod support;
mod unexplained;
mod weights;
