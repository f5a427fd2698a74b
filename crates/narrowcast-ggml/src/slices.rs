//! Slices of a generic type as slices of a known one, so that the kernels are compiled only here.

use std::any::TypeId;
use std::ops::Range;
use std::slice;

use narrowcast::{BF16, BlockSource, F16, Scalar};

/// The values to quantize.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    F32(&'a [f32]),
    BF16(&'a [BF16]),
    F16(&'a [F16]),
}

impl<'a> Source<'a> {
    pub(crate) fn new<T: BlockSource>(values: &'a [T]) -> Self {
        let source = as_type(values).map(Self::F32);
        let source = source.or_else(|| as_type(values).map(Self::BF16));
        source.or_else(|| as_type(values).map(Self::F16)).expect("these are all the block sources")
    }

    pub(crate) fn bytes(self, range: Range<usize>) -> &'a [u8] {
        match self {
            Self::F32(values) => bytemuck::cast_slice(&values[range]),
            Self::BF16(values) => bytemuck::cast_slice(&values[range]),
            Self::F16(values) => bytemuck::cast_slice(&values[range]),
        }
    }

    pub(crate) fn len(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::BF16(values) => values.len(),
            Self::F16(values) => values.len(),
        }
    }
}

/// The same slice, if `T` is `U`.
fn as_type<T: Scalar, U: Scalar>(values: &[T]) -> Option<&[U]> {
    if TypeId::of::<T>() != TypeId::of::<U>() {
        return None;
    }
    // SAFETY: `T` is `U`.
    Some(unsafe { slice::from_raw_parts(values.as_ptr().cast(), values.len()) })
}

/// The same slice, if `T` is `f32`.
pub(crate) fn as_f32_mut<T: Scalar>(values: &mut [T]) -> Option<&mut [f32]> {
    if TypeId::of::<T>() != TypeId::of::<f32>() {
        return None;
    }
    // SAFETY: `T` is `f32`.
    Some(unsafe { slice::from_raw_parts_mut(values.as_mut_ptr().cast(), values.len()) })
}
