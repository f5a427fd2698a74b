use crate::{BF16, Element, F16, Scalar};

macro_rules! twins {
    ($($ours:ident = $theirs:ty),*) => {$(
        impl From<$theirs> for $ours {
            #[inline]
            fn from(value: $theirs) -> Self {
                Self::from_bits(value.to_bits())
            }
        }

        impl From<$ours> for $theirs {
            #[inline]
            fn from(value: $ours) -> Self {
                Self::from_bits(value.to_bits())
            }
        }

        // SAFETY: it is `Pod`, and two bytes long.
        unsafe impl crate::scalar::PlainData for $theirs {}

        impl crate::BlockSource for $theirs {}

        impl Scalar for $theirs {
            const ELEMENT: Element = Element::$ours;
        }
    )*};
}

twins!(F16 = half::f16, BF16 = half::bf16);
