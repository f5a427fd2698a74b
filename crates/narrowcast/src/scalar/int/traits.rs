//! Order, text, and conversion to and from the primitives.

use core::cmp::Ordering;
use core::fmt;
use core::num::IntErrorKind;
use core::str::FromStr;

use super::{Int, UInt};
use crate::Error;

const OUT_OF_RANGE: Error = Error::invalid("the integer is out of range for this width");

macro_rules! print {
    ($name:ident, $part:ident: $($trait:ident)*) => {$(
        impl<const N: u32> fmt::$trait for $name<N> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$trait::fmt(&self.$part(), f)
            }
        }
    )*};
}

macro_rules! try_from {
    ($name:ident: $($primitive:ident)*) => {$(
        impl<const N: u32> TryFrom<$primitive> for $name<N> {
            type Error = Error;

            #[inline]
            fn try_from(value: $primitive) -> Result<Self, Error> {
                i32::try_from(value).ok().and_then(Self::checked_from_i32).ok_or(OUT_OF_RANGE)
            }
        }
    )*};
}

macro_rules! traits {
    ($name:ident, fits $($wider:ident)*) => {
        impl<const N: u32> Default for $name<N> {
            #[inline]
            fn default() -> Self {
                Self::from_bits(0)
            }
        }

        impl<const N: u32> Ord for $name<N> {
            #[inline]
            fn cmp(&self, other: &Self) -> Ordering {
                self.get().cmp(&other.get())
            }
        }

        impl<const N: u32> PartialOrd for $name<N> {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        print!($name, get: Display Debug);
        print!($name, to_bits: Binary Octal LowerHex UpperHex);

        impl<const N: u32> FromStr for $name<N> {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let value = text.parse::<i32>().map_err(|error| match error.kind() {
                    IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => OUT_OF_RANGE,
                    _ => Error::invalid("not a decimal integer"),
                })?;
                value.try_into()
            }
        }

        try_from!($name: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

        $(impl<const N: u32> From<$name<N>> for $wider {
            #[inline]
            fn from(value: $name<N>) -> Self {
                value.get().into()
            }
        })*

        // SAFETY: all zero bits are the value 0.
        unsafe impl<const N: u32> bytemuck::Zeroable for $name<N> {}

        // SAFETY: a transparent wrapper of `u8`.
        unsafe impl<const N: u32> bytemuck::NoUninit for $name<N> {}

        // SAFETY: `Bits` is the wrapped type.
        unsafe impl<const N: u32> bytemuck::CheckedBitPattern for $name<N> {
            type Bits = u8;

            #[inline]
            fn is_valid_bit_pattern(bits: &u8) -> bool {
                bits & !Self::MASK == 0
            }
        }
    };
}

traits!(Int, fits i8 i16 i32 i64 i128 isize f32 f64);
traits!(UInt, fits u8 u16 u32 u64 u128 usize i16 i32 i64 i128 isize f32 f64);
