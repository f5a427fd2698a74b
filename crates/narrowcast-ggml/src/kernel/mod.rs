//! The loops over tiles, which take any type and are compiled once for each instruction set.

mod decode;
mod encode;

pub(crate) use decode::decode;
pub(crate) use encode::Encoder;
