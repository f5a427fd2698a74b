//! The integers of one to eight bits.

mod arithmetic;
mod traits;

use super::storage::PlainData;
use super::{Numeric, Packable, Scalar};
use crate::{Cast, Element};

/// A two's-complement integer of `N` bits, for `N` from 1 to 8, in the low bits of one byte.
///
/// ```
/// use narrowcast::I4;
///
/// let minus_one = I4::new(-1).unwrap();
/// assert_eq!((minus_one.get(), minus_one.to_bits()), (-1, 0x0F));
/// assert_eq!(I4::new(8), None);
/// assert_eq!(I4::wrapping_from_i32(8), I4::MIN);
/// assert_eq!(I4::MAX.saturating_sub(minus_one), I4::MAX);
/// ```
///
/// No other width compiles:
///
/// ```compile_fail,E0080
/// narrowcast::Int::<9>::default();
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
#[doc(alias("integer_subbyte", "int4b_t", "int2b_t"))]
pub struct Int<const N: u32>(u8);

/// An unsigned integer of `N` bits, for `N` from 1 to 8, in the low bits of one byte.
///
/// ```
/// use narrowcast::{Cast, UInt};
///
/// let three_bits: UInt<3> = Cast::new().apply(9.7_f32);
/// assert_eq!(three_bits.get(), 7);
/// assert_eq!(three_bits.checked_add(UInt::MAX), None);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
#[doc(alias("integer_subbyte", "uint4b_t", "uint2b_t", "uint1b_t"))]
pub struct UInt<const N: u32>(u8);

/// -2 to 1.
pub type I2 = Int<2>;
/// -8 to 7.
pub type I4 = Int<4>;
/// 0 or 1.
pub type U1 = UInt<1>;
/// 0 to 3.
pub type U2 = UInt<2>;
/// 0 to 15.
pub type U4 = UInt<4>;

macro_rules! integer {
    ($name:ident, $primitive:ident) => {
        impl<const N: u32> $name<N> {
            /// The width.
            #[doc(alias = "kBits")]
            pub const BITS: u32 = {
                assert!(1 <= N && N <= 8, "the width N must be 1 to 8");
                N
            };
            /// Whether the type holds negative values.
            #[doc(alias = "kSigned")]
            pub const SIGNED: bool = $primitive::MIN != 0;
            /// The bits of the byte that are in use.
            #[doc(alias = "kMask")]
            pub const MASK: u8 = u8::MAX >> (8 - Self::BITS);
            /// The lowest value.
            pub const MIN: Self = Self::LIMITS.lowest();
            /// The largest value.
            pub const MAX: Self = Self::LIMITS.max();

            /// `value`, if it is in range.
            #[inline]
            pub const fn new(value: $primitive) -> Option<Self> {
                Self::checked_from_i32(value as i32)
            }

            /// The low `N` bits of `value`.
            #[inline]
            pub const fn wrapping_from_i32(value: i32) -> Self {
                Self::from_bits(value as u8)
            }

            /// The low `N` bits of `value`.
            #[inline]
            pub const fn wrapping_from_u32(value: u32) -> Self {
                Self::from_bits(value as u8)
            }

            /// The low `N` bits of the integer part of `value`. NaN and infinity give 0.
            #[inline]
            pub const fn wrapping_from_f64(value: f64) -> Self {
                Self::wrapping_from_i32((value % 256.0) as i32)
            }

            /// The nearest value in range.
            #[inline]
            pub const fn saturating_from_i32(value: i32) -> Self {
                match Self::checked_from_i32(value) {
                    Some(exact) => exact,
                    None if value < 0 => Self::MIN,
                    None => Self::MAX,
                }
            }

            #[inline]
            const fn checked_from_i32(value: i32) -> Option<Self> {
                let wrapped = Self::wrapping_from_i32(value);
                if wrapped.get() as i32 == value { Some(wrapped) } else { None }
            }

            /// The value whose code is the low `N` bits of `bits`.
            #[inline]
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits & Self::MASK)
            }

            /// The code, whose upper bits are zero.
            #[inline]
            #[doc(alias = "storage")]
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The value.
            #[inline]
            pub const fn get(self) -> $primitive {
                (self.0 << (8 - Self::BITS)) as $primitive >> (8 - Self::BITS)
            }

            /// The nearest value of another type, ties to even.
            #[inline]
            pub const fn cast<T: Scalar>(self) -> T {
                Cast::new().apply(self)
            }

            /// This value in another type, rounded once as `cast` says.
            #[inline]
            pub const fn cast_with<T: Scalar>(self, cast: Cast) -> T {
                cast.apply(self)
            }
        }

        // SAFETY: a transparent wrapper of `u8`.
        unsafe impl<const N: u32> PlainData for $name<N> {}

        impl<const N: u32> Scalar for $name<N> {
            const ELEMENT: Element = Element::integer(Self::BITS, Self::SIGNED);
        }

        impl<const N: u32> Packable for $name<N> {}
    };
}

integer!(Int, i8);
integer!(UInt, u8);
