//! The link between a Rust type and its codes.

use core::fmt::Debug;
use core::{mem, slice};

use crate::{Cast, Element};

/// A number type that converts to and from every other: the float types of this crate,
/// [`Int<N>`](crate::Int), [`UInt<N>`](crate::UInt), `f32`, `f64`, and the primitive integers
/// of up to 64 bits. This trait is sealed.
pub trait Scalar: PlainData + Debug + Default + PartialOrd + Send + Sync + 'static {
    /// The same type as a run-time value.
    const ELEMENT: Element;
}

/// A [`Scalar`] of 1 to 8 bits, which the packed containers can hold.
pub trait Packable: Scalar {}

impl Packable for i8 {}
impl Packable for u8 {}

pub(crate) use sealed::PlainData;

mod sealed {
    /// # Safety
    ///
    /// The type is 1, 2, 4 or 8 initialised bytes, and no bit pattern of it is undefined
    /// behaviour. (Spare bits are zero by convention; no `unsafe` code relies on that.)
    pub unsafe trait PlainData: Copy {}
}

macro_rules! primitives {
    ($($primitive:ty => $element:ident),*) => {$(
        // SAFETY: a primitive number has no padding and no invalid value.
        unsafe impl PlainData for $primitive {}

        impl Scalar for $primitive {
            const ELEMENT: Element = Element::$element;
        }
    )*};
}

primitives!(
    f32 => F32, f64 => F64,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64
);

impl Cast {
    /// Converts `value` to another scalar type, rounding once.
    ///
    /// ```
    /// use narrowcast::{BF16, Cast};
    ///
    /// const ROUNDED: BF16 = Cast::new().apply(259_i32);
    /// assert_eq!(ROUNDED.to_f32(), 260.0);
    /// assert_eq!(Cast::new().apply::<f32, i8>(200.0), 127);
    /// ```
    #[inline(always)]
    pub const fn apply<S: Scalar, T: Scalar>(self, value: S) -> T {
        let code = to_code(value);
        from_code(match self.shortcut::<S, T>(code) {
            Some(code) => code,
            None => T::ELEMENT.round(S::ELEMENT.exact(code), self).code,
        })
    }

    /// What `code` becomes, if there is a way without branches, which the compiler can vectorise.
    #[inline(always)]
    pub(crate) const fn shortcut<S: Scalar, T: Scalar>(self, code: u64) -> Option<u64> {
        match (S::ELEMENT.format(), T::ELEMENT.format()) {
            (Some(from), Some(to)) => from.convert_through_single(code, to, self),
            _ => None,
        }
    }
}

#[inline(always)]
pub(crate) const fn to_code<T: Scalar>(value: T) -> u64 {
    // SAFETY: `PlainData` types are fully initialised, and each arm reads exactly their size.
    unsafe {
        match size_of::<T>() {
            1 => mem::transmute_copy::<T, u8>(&value) as u64,
            2 => mem::transmute_copy::<T, u16>(&value) as u64,
            4 => mem::transmute_copy::<T, u32>(&value) as u64,
            _ => mem::transmute_copy::<T, u64>(&value),
        }
    }
}

/// The caller has cleared the spare bits of `code`.
#[inline(always)]
pub(crate) const fn from_code<T: Scalar>(code: u64) -> T {
    // SAFETY: `PlainData` types accept every bit pattern, and are no larger than a `u64`. The target
    // is little-endian, so the first bytes of `code` are its low ones.
    unsafe { mem::transmute_copy(&code) }
}

pub(crate) fn as_bytes<T: Scalar>(values: &[T]) -> &[u8] {
    // SAFETY: `PlainData` types are fully initialised, and the result covers the same memory.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// The caller writes only codes whose spare bits are zero.
pub(crate) fn as_bytes_mut<T: Scalar>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: as in `as_bytes`; and whatever is written, `PlainData` types accept it.
    unsafe { slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}
