//! The integers of one to eight bits.

use core::cmp::Ordering;
use core::fmt;

use super::Scalar;
use super::storage::Plain;
use crate::{Cast, Element};

/// A two's-complement integer of `N` bits, for `N` from 1 to 8, in the low bits of one byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Int<const N: u32>(u8);

/// An unsigned integer of `N` bits, for `N` from 1 to 8, in the low bits of one byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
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
            /// The width. Any use of a type whose `N` is not 1 to 8 fails to compile here.
            pub const BITS: u32 = {
                assert!(1 <= N && N <= 8, "the width N must be 1 to 8");
                N
            };
            /// Whether the type holds negative values.
            pub const SIGNED: bool = $primitive::MIN != 0;
            /// The bits of the byte that are in use.
            pub const MASK: u8 = u8::MAX >> (8 - Self::BITS);

            /// The value whose code is the low `N` bits of `bits`.
            #[inline]
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits & Self::MASK)
            }

            /// The code, whose upper bits are zero.
            #[inline]
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The value.
            #[inline]
            pub const fn get(self) -> $primitive {
                (self.0 << (8 - N)) as $primitive >> (8 - N)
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
        unsafe impl<const N: u32> Plain for $name<N> {}

        impl<const N: u32> Scalar for $name<N> {
            const ELEMENT: Element = Element::integer(Self::BITS, Self::SIGNED);
        }

        impl<const N: u32> Default for $name<N> {
            fn default() -> Self {
                Self::from_bits(0)
            }
        }

        impl<const N: u32> Ord for $name<N> {
            fn cmp(&self, other: &Self) -> Ordering {
                self.get().cmp(&other.get())
            }
        }

        impl<const N: u32> PartialOrd for $name<N> {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl<const N: u32> fmt::Debug for $name<N> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.get().fmt(f)
            }
        }
    };
}

integer!(Int, i8);
integer!(UInt, u8);
