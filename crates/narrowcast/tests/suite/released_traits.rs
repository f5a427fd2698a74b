//! The traits that 0.2 promises behind its features. The compiler is the test. Add lines, and never
//! change one.

#![cfg(all(feature = "arbitrary", feature = "rand_distr", feature = "zerocopy"))]

use arbitrary::Arbitrary;
use narrowcast::*;
use num_traits::AsPrimitive;
use rand::distr::uniform::SampleUniform;
use rand::distr::{Distribution, Open01, OpenClosed01, StandardUniform};
use rand_distr::{Exp1, StandardNormal};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const fn any_code<T: for<'a> Arbitrary<'a>>() {}

const fn float<T>()
where
    T: for<'a> Arbitrary<'a> + IntoBytes + Immutable + KnownLayout,
    T: num_traits::ToBytes + num_traits::FromBytes,
{
}

const fn converts<From: AsPrimitive<To>, To: Copy + 'static>() {}

const fn without_spare_bits<T: FromBytes>() {}

const fn signed<T: SampleUniform>()
where
    StandardUniform: Distribution<T>,
    Open01: Distribution<T>,
    OpenClosed01: Distribution<T>,
    StandardNormal: Distribution<T>,
    Exp1: Distribution<T>,
{
}

macro_rules! floats {
    ($($name:ident: $($more:ident)*;)*) => {
        $(float::<$name>(); $($more::<$name>();)*)*
        floats!(@pairs [$($name)*] $($name)*);
    };
    (@pairs $all:tt $($from:ident)*) => { $(floats!(@from $from $all);)* };
    (@from $from:ident [$($to:ident)*]) => { $(converts::<$from, $to>();)* };
}

const _: () = {
    floats! {
        F16: signed without_spare_bits;
        BF16: signed without_spare_bits;
        TF32: signed;
        F8E3M4: signed without_spare_bits;
        F8E4M3: signed without_spare_bits;
        F8E4M3B11FNUZ: signed without_spare_bits;
        F8E4M3FN: signed without_spare_bits;
        F8E4M3FNUZ: signed without_spare_bits;
        F8E5M2: signed without_spare_bits;
        F8E5M2FNUZ: signed without_spare_bits;
        F8E5M3FNU: without_spare_bits;
        F8E8M0FNU: without_spare_bits;
        F6E2M3FN: signed;
        F6E3M2FN: signed;
        F4E2M1FN: signed;
    }
    any_code::<Int<3>>();
    any_code::<UInt<5>>();
};
