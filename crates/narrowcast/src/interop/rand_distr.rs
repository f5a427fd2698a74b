//! Random floats. Each is drawn as an `f64`, and rounded so that it stays within its interval.

use rand::Rng;
use rand::distr::uniform::{Error, SampleBorrow, SampleUniform, UniformFloat, UniformSampler};
use rand::distr::{Distribution, Open01, OpenClosed01, StandardUniform};
use rand_distr::{Exp1, StandardNormal};

use crate::*;

fn rounded<T: Scalar>(value: f64, mode: Rounding) -> T {
    Cast::new().rounding(mode).overflow(Overflow::Saturate).apply(value)
}

/// What `Uniform` samples a float of this crate with. Users cannot name it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler<T> {
    wide: UniformFloat<f64>,
    /// The upper end, if it is excluded.
    excluded: Option<T>,
}

impl<T: Scalar> UniformSampler for Sampler<T> {
    type X = T;

    fn new<L: SampleBorrow<T>, H: SampleBorrow<T>>(low: L, high: H) -> Result<Self, Error> {
        let [low, high] = [*low.borrow(), *high.borrow()];
        let [start, end] = [low, high].map(|end| Cast::new().apply::<T, f64>(end));
        Ok(Self { wide: UniformFloat::new(start, end)?, excluded: Some(high) })
    }

    fn new_inclusive<L: SampleBorrow<T>, H: SampleBorrow<T>>(
        low: L,
        high: H,
    ) -> Result<Self, Error> {
        let [start, end] =
            [low.borrow(), high.borrow()].map(|&end| Cast::new().apply::<T, f64>(end));
        Ok(Self { wide: UniformFloat::new_inclusive(start, end)?, excluded: None })
    }

    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> T {
        let Some(excluded) = self.excluded else {
            return rounded(self.wide.sample(rng), Rounding::TiesToEven);
        };
        loop {
            // The `f64` itself can round up to the end.
            let value = rounded(self.wide.sample(rng), Rounding::TowardNegative);
            if value < excluded {
                return value;
            }
        }
    }
}

macro_rules! distributions {
    ($($name:ident)*) => {$(
        distributions!($name: StandardUniform TowardZero, OpenClosed01 TowardPositive,
            StandardNormal TiesToEven, Exp1 TiesToEven);

        impl Distribution<$name> for Open01 {
            fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> $name {
                loop {
                    let value: $name = rng.random();
                    if value != $name::ZERO {
                        return value;
                    }
                }
            }
        }

        impl SampleUniform for $name {
            type Sampler = Sampler<Self>;
        }
    )*};
    ($name:ident: $($distribution:ident $mode:ident),*) => {$(
        impl Distribution<$name> for $distribution {
            #[inline]
            fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> $name {
                rounded(Distribution::<f64>::sample(self, rng), Rounding::$mode)
            }
        }
    )*};
}

distributions!(F16 BF16 TF32 F8E3M4 F8E4M3 F8E4M3B11FNUZ F8E4M3FN F8E4M3FNUZ F8E5M2 F8E5M2FNUZ);
distributions!(F6E2M3FN F6E3M2FN F4E2M1FN);
