//! The constants of floats, under the standard library's names.

macro_rules! mathematical {
    ($($constant:ident: $meaning:literal),*) => {$(
        #[doc = concat!($meaning, ", rounded to nearest.")]
        pub const $constant: Self = Self::from_f64(consts::$constant);
    )*};
}

macro_rules! members {
    ($name:ident) => {
        /// Constants. Each means what it does for `f32`; see also [`Numeric`].
        impl $name {
            /// The lowest finite value.
            pub const MIN: Self = Self::LIMITS.lowest();
            /// The largest finite value.
            pub const MAX: Self = Self::LIMITS.max();
            /// The smallest positive normal value.
            pub const MIN_POSITIVE: Self = Self::LIMITS.min();
            /// The distance from 1 to the next value.
            pub const EPSILON: Self = Self::LIMITS.epsilon();
            /// 1.
            pub const ONE: Self = Self::LIMITS.one().unwrap();

            /// The base of the exponent.
            pub const RADIX: u32 = 2;
            /// The number of significant bits.
            pub const MANTISSA_DIGITS: u32 = Self::FORMAT.mantissa_bits() + 1;
            /// How many decimal digits always survive a round trip.
            pub const DIGITS: u32 = 2_u32.pow(Self::FORMAT.mantissa_bits()).ilog10();
            /// One more than the exponent of [`MIN_POSITIVE`](Self::MIN_POSITIVE).
            pub const MIN_EXP: i32 = Self::FORMAT.min_exponent() + 1;
            /// One more than the exponent of [`MAX`](Self::MAX).
            pub const MAX_EXP: i32 = Self::FORMAT.max_exponent() + 1;
            /// The least power of ten in the normal range.
            pub const MIN_10_EXP: i32 = -(((1.0 / Self::MIN_POSITIVE.to_f64()) as u128).ilog10() as i32);
            /// The greatest power of ten in the normal range.
            pub const MAX_10_EXP: i32 = (Self::MAX.to_f64() as u128).ilog10() as i32;

            constants::mathematical! {
                E: "e", PI: "π", TAU: "2π", SQRT_2: "√2", FRAC_1_SQRT_2: "1/√2",
                FRAC_1_PI: "1/π", FRAC_2_PI: "2/π", FRAC_2_SQRT_PI: "2/√π",
                FRAC_PI_2: "π/2", FRAC_PI_3: "π/3", FRAC_PI_4: "π/4", FRAC_PI_6: "π/6", FRAC_PI_8: "π/8",
                LN_2: "ln 2", LN_10: "ln 10",
                LOG2_E: "log₂ e", LOG2_10: "log₂ 10", LOG10_E: "log₁₀ e", LOG10_2: "log₁₀ 2"
            }
        }
    };
}

/// Defines a macro that gives a type these constants, and does not compile for a format without
/// the `$property`.
macro_rules! group {
    ($group:ident if $property:ident { $($doc:literal $constant:ident = $value:expr;)* }) => {
        macro_rules! $group {
            ($name:ident, $storage:ident) => {
                const _: () = assert!($name::FORMAT.$property());

                impl $name {
                    $(#[doc = $doc] pub const $constant: Self = $value;)*
                }
            };
        }
        pub(super) use $group;
    };
}

group!(sign if is_signed {
    "-1." NEG_ONE = Self::ONE.with_sign(true);
});
group!(zero if has_zero {
    "Positive zero." ZERO = Self::from_bits(0);
    "The smallest positive value." MIN_POSITIVE_SUBNORMAL = Self::LIMITS.denorm_min();
    "The largest subnormal value." MAX_SUBNORMAL = Self::MIN_POSITIVE.next_down();
});
group!(negative_zero if has_negative_zero {
    "Negative zero." NEG_ZERO = Self::ZERO.with_sign(true);
});
group!(nan if has_nan {
    "The usual quiet NaN." NAN = Self::LIMITS.quiet_nan().unwrap();
});
group!(infinity if has_infinity {
    "Positive infinity." INFINITY = Self::LIMITS.infinity().unwrap();
    "Negative infinity." NEG_INFINITY = Self::INFINITY.with_sign(true);
});

pub(super) use {mathematical, members};
