/// A number outside any format: what a code means, and what rounding starts from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact {
    pub negative: bool,
    pub magnitude: Magnitude,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Magnitude {
    Zero,
    /// The top bit of `significand` is set, and is worth 2^`exponent`.
    Finite {
        significand: u64,
        exponent: i32,
    },
    Infinite,
    Nan,
}

impl Exact {
    #[inline(always)]
    pub(crate) const fn new(negative: bool, magnitude: Magnitude) -> Self {
        Self { negative, magnitude }
    }

    /// ±`integer` × 2^`scale`.
    #[inline(always)]
    pub(crate) const fn scaled(negative: bool, integer: u64, scale: i32) -> Self {
        if integer == 0 {
            return Self::new(negative, Magnitude::Zero);
        }
        let shift = integer.leading_zeros();
        let exponent = scale + 63 - shift as i32;
        Self::new(negative, Magnitude::Finite { significand: integer << shift, exponent })
    }

    /// Like [`scaled`](Self::scaled). The significand's lowest bit stands for all that do not fit.
    #[inline(always)]
    pub(crate) const fn scaled_wide(negative: bool, integer: u128, scale: i32) -> Self {
        let excess = 64_u32.saturating_sub(integer.leading_zeros());
        let sticky = integer.trailing_zeros() < excess;
        Self::scaled(negative, (integer >> excess) as u64 | sticky as u64, scale + excess as i32)
    }
}
