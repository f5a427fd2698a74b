//! A float as its code.

macro_rules! members {
    ($name:ident, $storage:ident) => {
        /// Bits and bytes.
        impl $name {
            /// The value with this code. Bits that are not part of the format are cleared.
            #[inline]
            #[doc(alias = "bitcast")]
            pub const fn from_bits(bits: $storage) -> Self {
                Self(bits & Self::FORMAT.code_mask() as $storage)
            }

            /// The code.
            #[inline]
            #[doc(alias("raw", "storage"))]
            pub const fn to_bits(self) -> $storage {
                self.0
            }

            /// Whether this is a NaN.
            #[inline]
            pub const fn is_nan(self) -> bool {
                self.to_f32().is_nan()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                self.to_f32().fmt(f)
            }
        }
    };
}

pub(super) use members;
