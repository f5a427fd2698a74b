use core::f64::consts::LOG2_E;

use super::{Cast, Element, Exact, Format, IntFormat, Kind};

macro_rules! limits {
    (
        always { $($(#[$doc:meta])* $always:ident,)* }
        optional { $($(#[$optional_doc:meta])* $optional:ident,)* }
    ) => {
        /// The twelve limits of a number type, as Composable Kernel's `numeric<T>` has them.
        ///
        /// [`Numeric::LIMITS`](crate::Numeric::LIMITS) gives them as values of the type,
        /// [`Format::limits`] as `f64`, and [`Element::limit_codes`] as codes.
        #[derive(Clone, Copy, Debug)]
        pub struct Limits<T> {
            $(pub(crate) $always: T,)*
            $(pub(crate) $optional: Option<T>,)*
        }

        impl<T: Copy> Limits<T> {
            $($(#[$doc])* pub const fn $always(self) -> T { self.$always })*
            $($(#[$optional_doc])* pub const fn $optional(self) -> Option<T> { self.$optional })*

            /// Each limit with the name of its method.
            pub fn named(self) -> impl Iterator<Item = (&'static str, Option<T>)> + Clone {
                [$((stringify!($always), Some(self.$always)),)* $((stringify!($optional), self.$optional),)*].into_iter()
            }
        }

    };
}

/// Applies an expression to each limit. A `const fn` cannot call a closure.
macro_rules! map_limits {
    ($limits:expr, |$limit:ident| $result:expr) => {
        map_limits!($limits, |$limit| $result; min lowest max epsilon round_error denorm_min log2e;
            infinity quiet_nan signaling_nan zero one)
    };
    ($limits:expr, |$limit:ident| $result:expr; $($always:ident)*; $($optional:ident)*) => {{
        let limits = $limits;
        Limits {
            $($always: { let $limit = limits.$always; $result },)*
            $($optional: match limits.$optional { Some($limit) => Some($result), None => None },)*
        }
    }};
}
pub(crate) use map_limits;

limits! {
    always {
        /// The smallest positive normal value of a float; the lowest value of an integer.
        min,
        /// The lowest finite value.
        lowest,
        /// The largest finite value.
        max,
        /// The distance from 1 to the next value; 0 for an integer.
        epsilon,
        /// The largest error of rounding to nearest, in steps: 0.5; 0 for an integer.
        round_error,
        /// The smallest positive value of a float; 0 for an integer.
        denorm_min,
        /// log<sub>2</sub>(e), rounded to nearest; 0 for an integer.
        log2e,
    }
    optional {
        /// Positive infinity.
        infinity,
        /// The usual quiet NaN.
        quiet_nan,
        /// A signalling NaN, which only IEEE-style formats have.
        signaling_nan,
        /// Zero, which e8m0 lacks.
        zero,
        /// One, which `Int<1>` lacks.
        one,
    }
}

const HALF: Exact = Exact::scaled(false, 1, -1);

impl Format {
    /// The limits as exact values.
    ///
    /// ```
    /// use narrowcast::Format;
    ///
    /// let limits = Format::F8E4M3FN.limits();
    /// assert_eq!((limits.max(), limits.epsilon(), limits.infinity()), (448.0, 0.125, None));
    /// ```
    pub const fn limits(self) -> Limits<f64> {
        let codes = self.limit_codes();
        Limits {
            // A custom format need not hold these two, and decoding would quiet the third.
            epsilon: f64::from_bits(Self::F64.encode_exact(self.epsilon())),
            round_error: f64::from_bits(Self::F64.encode_exact(HALF)),
            signaling_nan: match (codes.signaling_nan, Self::F64.limit_codes().signaling_nan) {
                (Some(_), Some(bits)) => Some(f64::from_bits(bits)),
                _ => None,
            },
            ..map_limits!(codes, |code| self.decode(code))
        }
    }

    const fn epsilon(self) -> Exact {
        let binade = if self.min_exponent() > 0 { self.min_exponent() } else { 0 };
        Exact::scaled(false, 1, binade - self.mantissa_bits() as i32)
    }

    const fn limit_codes(self) -> Limits<u64> {
        let one = self.encode(1.0, Cast::new());
        Limits {
            min: self.code(false, self.smallest_normal_magnitude()),
            lowest: if self.is_signed() { self.code(true, self.largest_magnitude()) } else { 0 },
            max: self.code(false, self.largest_magnitude()),
            epsilon: self.encode_exact(self.epsilon()),
            round_error: self.encode_exact(HALF),
            denorm_min: self.code(false, self.has_zero() as u64),
            log2e: self.encode(LOG2_E, Cast::new()),
            infinity: self.infinity_code(false),
            quiet_nan: self.nan_code(false),
            // The quiet bit clear, and the one below it set.
            signaling_nan: match (self.infinity_code(false), self.mantissa_bits()) {
                (Some(infinity), bits @ 2..) => Some(infinity | self.code(false, 1 << (bits - 2))),
                _ => None,
            },
            zero: if self.has_zero() { Some(0) } else { None },
            one: if self.decode(one) == 1.0 { Some(one) } else { None },
        }
    }
}

impl IntFormat {
    const fn limit_codes(self) -> Limits<u64> {
        let lowest = self.code(true, self.largest_magnitude(true));
        let max = self.largest_magnitude(false);
        Limits {
            min: lowest,
            lowest,
            max,
            epsilon: 0,
            round_error: 0,
            denorm_min: 0,
            log2e: 0,
            infinity: None,
            quiet_nan: None,
            signaling_nan: None,
            zero: Some(0),
            one: if max >= 1 { Some(1) } else { None },
        }
    }
}

impl Element {
    pub(crate) const fn largest(self) -> f64 {
        self.decode(match self.0 {
            Kind::Float(format) => format.code(false, format.largest_magnitude()),
            Kind::Int(integer) => integer.largest_magnitude(false),
        })
    }

    /// The code of each limit. Where a custom format cannot hold one, it is rounded.
    pub const fn limit_codes(self) -> Limits<u64> {
        match self.0 {
            Kind::Float(format) => format.limit_codes(),
            Kind::Int(integer) => integer.limit_codes(),
        }
    }
}
