//! The types of a result.

use narrowcast::{F16, Scalar};

/// NVIDIA's NaN. AMD does not specify its own, so every unit gives this one.
pub(crate) const NAN: f32 = f32::from_bits(0x7FFF_FFFF);

/// `f32` or [`F16`]: the type in which a unit accumulates. This trait is sealed.
pub trait Accumulator: Scalar + sealed::Widen {}

impl Accumulator for f32 {}
impl Accumulator for F16 {}

mod sealed {
    pub trait Widen: Sized {
        /// Lets `update` work on the values as `f32`. It leaves only values that `Self` holds.
        fn as_f32(values: &mut [Self], update: impl FnOnce(&mut [f32]));
    }
}

impl sealed::Widen for f32 {
    fn as_f32(values: &mut [Self], update: impl FnOnce(&mut [f32])) {
        update(values);
    }
}

impl sealed::Widen for F16 {
    fn as_f32(values: &mut [Self], update: impl FnOnce(&mut [f32])) {
        let mut wide: Vec<f32> = values.iter().map(|value| value.to_f32()).collect();
        update(&mut wide);
        for (value, wide) in values.iter_mut().zip(wide) {
            *value = if wide.is_nan() { F16::from_bits(0x7FFF) } else { F16::from_f32(wide) };
        }
    }
}
