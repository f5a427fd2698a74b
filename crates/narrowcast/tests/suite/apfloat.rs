//! A second opinion from rustc_apfloat, on the formats and modes that it has.

use narrowcast::{Cast, Element, Rounding};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::oracle;

pub(crate) const MODES: [(Rounding, Round); 5] = [
    (Rounding::TiesToEven, Round::NearestTiesToEven),
    (Rounding::TiesToAway, Round::NearestTiesToAway),
    (Rounding::TowardZero, Round::TowardZero),
    (Rounding::TowardPositive, Round::TowardPositive),
    (Rounding::TowardNegative, Round::TowardNegative),
];

fn check<F: Float>(element: Element, inputs: &[f64])
where
    Double: FloatConvert<F>,
{
    for &value in inputs.iter().filter(|value| !value.is_nan()) {
        for (mode, round) in MODES {
            // Mirrored, because apfloat 0.2.3 forgets the sign when a directed mode rounds an
            // e4m3fn magnitude up onto the NaN code.
            let round = if value.is_sign_negative() { -round } else { round };
            let magnitude: F =
                Double::from_bits(value.abs().to_bits().into()).convert_r(round, &mut false).value;
            let theirs = if value.is_sign_negative() { -magnitude } else { magnitude };
            let ours = element.encode(value, Cast::new().rounding(mode));
            assert_eq!(u128::from(ours), theirs.to_bits(), "{value:e} to {element:?}, {mode}");
        }
    }
}

#[test]
fn narrow_formats() {
    let inputs = |element| oracle::float_table(element).hard_inputs();
    check::<Half>(Element::F16, &inputs(Element::F16));
    check::<BFloat>(Element::BF16, &inputs(Element::BF16));
    check::<Float8E5M2>(Element::F8E5M2, &inputs(Element::F8E5M2));
    check::<Float8E4M3FN>(Element::F8E4M3FN, &inputs(Element::F8E4M3FN));
}

#[test]
fn f64_to_f32() {
    let mut rng = SmallRng::seed_from_u64(1);
    let random =
        (0..50_000).map(|_| f32::from_bits(rng.random::<u32>() >> rng.random_range(0..12)));
    let around_a_tie = |x: f32| {
        let tie = f64::from(x) + (f64::from(x) - f64::from(x.next_down())) / 2.0;
        [x.into(), tie, tie.next_up(), tie.next_down(), -tie, tie * 1e30, tie * 1e-30]
    };
    let inputs: Vec<f64> = random.chain([0.0, f32::MAX]).flat_map(around_a_tie).collect();
    check::<Single>(Element::F32, &inputs);
}
