//! Tests of the public API. They share one binary, because linking is most of their build time.

mod apfloat;
mod bulk;
mod custom_formats;
mod every_f32;
mod known_cases;
mod oracle;
mod rounding;
mod stochastic;
mod types;
