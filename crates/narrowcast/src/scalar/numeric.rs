use super::{Scalar, from_code};
use crate::Limits;
use crate::format::map_limits;

/// The limits of every [`Scalar`] type, as Composable Kernel's `numeric<T>` gives them.
///
/// They are methods of one constant, so that they clash with neither `i8::min` nor `f32::MIN`.
///
/// ```
/// use narrowcast::{F4E2M1FN, I4, Numeric};
///
/// fn span<T: Numeric + Into<f64>>() -> f64 {
///     T::LIMITS.max().into() - T::LIMITS.lowest().into()
/// }
/// assert_eq!((span::<F4E2M1FN>(), span::<I4>()), (12.0, 15.0));
/// assert_eq!(F4E2M1FN::LIMITS.infinity(), None);
/// ```
#[doc(alias("numeric", "numeric_limits"))]
pub trait Numeric: Scalar {
    /// The twelve limits.
    const LIMITS: Limits<Self>;
}

impl<T: Scalar> Numeric for T {
    const LIMITS: Limits<Self> = map_limits!(T::ELEMENT.limit_codes(), |code| from_code(code));
}
