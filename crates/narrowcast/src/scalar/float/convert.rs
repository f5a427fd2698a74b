//! Conversions to and from a float.

macro_rules! constructors {
    ($($source:ident: $plain:ident, $with:ident;)*) => {$(
        #[doc = concat!("The nearest value to an `", stringify!($source), "`, ties to even.")]
        #[inline]
        #[doc(alias = "convert")]
        pub const fn $plain(value: $source) -> Self {
            Cast::new().apply(value)
        }

        #[doc = concat!("An `", stringify!($source), "`, rounded once as `cast` says.")]
        #[inline]
        pub const fn $with(value: $source, cast: Cast) -> Self {
            cast.apply(value)
        }
    )*};
}

macro_rules! members {
    ($name:ident) => {
        /// Conversion.
        impl $name {
            convert::constructors! {
                f32: from_f32, from_f32_with;
                f64: from_f64, from_f64_with;
                i32: from_i32, from_i32_with;
                u32: from_u32, from_u32_with;
                i64: from_i64, from_i64_with;
                u64: from_u64, from_u64_with;
            }

            /// The exact value.
            #[inline]
            pub const fn to_f32(self) -> f32 {
                self.cast()
            }

            /// The exact value.
            #[inline]
            pub const fn to_f64(self) -> f64 {
                self.cast()
            }

            /// The integer part, clamped to the range of `i32`. NaN gives 0.
            #[inline]
            pub const fn to_i32(self) -> i32 {
                self.to_f32() as i32
            }

            /// Whether this is not a zero. NaN gives `true`.
            #[inline]
            pub const fn to_bool(self) -> bool {
                self.to_f32() != 0.0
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

        /// Positive zero, or 1 in a format without zero.
        impl Default for $name {
            #[inline]
            fn default() -> Self {
                const { Self::from_u32(!Self::FORMAT.has_zero() as u32) }
            }
        }

        impl From<$name> for f32 {
            #[inline]
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            #[inline]
            fn from(value: $name) -> Self {
                value.to_f64()
            }
        }
    };
}

/// For a type that holds every 8-bit integer.
macro_rules! from_bytes {
    ($name:ident, $storage:ident) => {
        impl From<i8> for $name {
            #[inline]
            fn from(value: i8) -> Self {
                Cast::new().apply(value)
            }
        }

        impl From<u8> for $name {
            #[inline]
            fn from(value: u8) -> Self {
                Cast::new().apply(value)
            }
        }
    };
}

pub(super) use {constructors, from_bytes, members};
