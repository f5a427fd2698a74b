use crate::{BF16, F16, Scalar};

/// A type that can be quantized: `f32`, [`BF16`] or [`F16`], all of whose values an `f32` holds.
pub trait BlockSource: Scalar {}

impl BlockSource for f32 {}
impl BlockSource for BF16 {}
impl BlockSource for F16 {}
