//! The largest magnitude of a run of floats. Magnitudes are ordered as their bits are, NaN last.

use bytemuck::cast_slice;
use fearless_simd::{Level, dispatch};

use super::BlockSource;
use crate::bulk::best_level;
use crate::scalar::as_bytes;
use crate::{BF16, Element, F16};

/// The largest absolute value: 0 if there are no values, and NaN if any is NaN.
#[doc(alias = "amax")]
pub fn largest_magnitude<T: BlockSource>(values: &[T]) -> f32 {
    f32::from_bits(largest_bits(best_level(), T::ELEMENT, as_bytes(values)))
}

/// [`largest_magnitude`] as the bits of an `f32`. The `element` is that of a [`BlockSource`].
pub(super) fn largest_bits(level: Level, element: Element, bytes: &[u8]) -> u32 {
    let mut largest = [0.0];
    raise_maxima(level, element, bytes, bytes.len().max(1), &mut largest);
    largest[0].to_bits()
}

/// Raises each of `maxima` to the largest magnitude in the next `width` bytes of `row`.
pub(super) fn raise_maxima(
    level: Level,
    element: Element,
    row: &[u8],
    width: usize,
    maxima: &mut [f32],
) {
    macro_rules! raise {
        ($bits:ident, $widen:expr) => {
            dispatch!(level, _ => for (bytes, maximum) in row.chunks(width).zip(maxima) {
                let mut largest = 0;
                for code in cast_slice::<u8, $bits>(bytes) {
                    largest = largest.max(code & $bits::MAX);
                }
                let largest: f32 = $widen(largest);
                *maximum = f32::from_bits(maximum.to_bits().max(largest.to_bits()));
            })
        };
    }
    match element {
        Element::BF16 => raise!(i16, |code| BF16::from_bits(code as u16).to_f32()),
        Element::F16 => raise!(i16, |code| F16::from_bits(code as u16).to_f32()),
        _ => raise!(i32, |code| crate::Cast::new().apply(f32::from_bits(code as u32))),
    }
}
