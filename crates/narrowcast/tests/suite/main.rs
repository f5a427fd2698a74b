//! Tests of the public API. They share one binary, because linking is most of their build time.

mod apfloat;
mod arithmetic;
mod blocks;
mod bulk;
mod custom_formats;
mod data_types;
mod every_f32;
mod every_pair;
mod floats;
mod integers;
mod interop;
mod known_cases;
mod layers;
mod oracle;
mod packed;
mod released_blocks;
mod released_traits;
mod rounding;
mod stochastic;
mod text;
mod types;
