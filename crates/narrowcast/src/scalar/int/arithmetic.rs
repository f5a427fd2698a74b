//! Arithmetic and bit operators. As with Rust's primitives, a method's name says what overflow does.

use core::ops;

use super::{Int, UInt};

macro_rules! operations {
    ($($doc:literal: $checked:ident, $wrapping:ident, $saturating:ident, ($self:ident $(, $other:ident)?) => $exact:expr;)*) => {$(
        #[doc = concat!("`", $doc, "`, or `None` if that is out of range.")]
        #[inline]
        #[must_use]
        pub const fn $checked($self $(, $other: Self)?) -> Option<Self> {
            Self::checked_from_i32($exact)
        }

        #[doc = concat!("The low `N` bits of `", $doc, "`.")]
        #[inline]
        #[must_use]
        pub const fn $wrapping($self $(, $other: Self)?) -> Self {
            Self::wrapping_from_i32($exact)
        }

        #[doc = concat!("The value in range that is nearest to `", $doc, "`.")]
        #[inline]
        #[must_use]
        pub const fn $saturating($self $(, $other: Self)?) -> Self {
            Self::saturating_from_i32($exact)
        }
    )*};
}

macro_rules! operator {
    ($name:ident, $trait:ident::$method:ident, $assign_trait:ident::$assign:ident,
        |$left:ident, $right:ident: $right_type:ty| $bits:expr) => {
        impl<const N: u32> ops::$trait<$right_type> for $name<N> {
            type Output = Self;

            #[inline]
            fn $method(self, $right: $right_type) -> Self {
                let $left = self;
                Self::from_bits($bits)
            }
        }

        impl<const N: u32> ops::$assign_trait<$right_type> for $name<N> {
            #[inline]
            fn $assign(&mut self, other: $right_type) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    };
}

macro_rules! arithmetic {
    ($($name:ident),*) => {$(
        /// Arithmetic. A shift by `N` or more moves every bit out, and does not panic.
        impl<const N: u32> $name<N> {
            operations! {
                "self + other": checked_add, wrapping_add, saturating_add, (self, other) => self.wide() + other.wide();
                "self - other": checked_sub, wrapping_sub, saturating_sub, (self, other) => self.wide() - other.wide();
                "self * other": checked_mul, wrapping_mul, saturating_mul, (self, other) => self.wide() * other.wide();
                "-self": checked_neg, wrapping_neg, saturating_neg, (self) => -self.wide();
            }

            #[inline]
            const fn wide(self) -> i32 {
                self.get() as i32
            }
        }

        operator!($name, BitAnd::bitand, BitAndAssign::bitand_assign, |a, b: Self| a.0 & b.0);
        operator!($name, BitOr::bitor, BitOrAssign::bitor_assign, |a, b: Self| a.0 | b.0);
        operator!($name, BitXor::bitxor, BitXorAssign::bitxor_assign, |a, b: Self| a.0 ^ b.0);
        operator!($name, Shl::shl, ShlAssign::shl_assign, |a, shift: u32| a.0.unbounded_shl(shift));
        operator!($name, Shr::shr, ShrAssign::shr_assign, |a, shift: u32| a.wide().unbounded_shr(shift) as u8);

        impl<const N: u32> ops::Not for $name<N> {
            type Output = Self;

            #[inline]
            fn not(self) -> Self {
                Self::from_bits(!self.0)
            }
        }
    )*};
}

arithmetic!(Int, UInt);
