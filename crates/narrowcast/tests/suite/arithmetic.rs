//! Arithmetic against exact integer arithmetic.

use std::cmp::Ordering;

use narrowcast::{BF16, Element, F16, Rounding};
use num_bigint::BigInt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::oracle::{self, Rule, Table};
use crate::types::each_float;

/// Every value here is a whole multiple of 2^-SCALE.
const SCALE: i32 = 400;

fn scaled(value: f64) -> BigInt {
    let (field, mantissa) = ((value.to_bits() >> 52 & 0x7FF) as i32, value.to_bits() % (1 << 52));
    let magnitude = if field == 0 {
        BigInt::ZERO
    } else {
        BigInt::from(mantissa | 1 << 52) << (field - 1075 + SCALE)
    };
    if value < 0.0 { -magnitude } else { magnitude }
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    MulAdd(f64, f64, f64),
    Mul(f64, f64),
    Div(f64, f64),
    Sqrt(f64),
}

impl Operation {
    /// The processor's `f64` result, and on which side of it the exact result lies.
    fn locate(self) -> (f64, Ordering) {
        let near = match self {
            Self::MulAdd(a, b, c) => a.mul_add(b, c),
            Self::Mul(a, b) => a * b,
            Self::Div(a, b) => a / b,
            Self::Sqrt(a) => a.sqrt(),
        };
        if !near.is_finite() || near == 0.0 {
            return (if near.is_nan() { f64::NAN } else { near }, Ordering::Equal);
        }
        let (left, right) = match self {
            Self::MulAdd(a, b, c) => {
                (scaled(a) * scaled(b) + (scaled(c) << SCALE), scaled(near) << SCALE)
            }
            Self::Mul(a, b) => (scaled(a) * scaled(b), scaled(near) << SCALE),
            Self::Div(a, b) => (scaled(a) << SCALE, scaled(near) * scaled(b)),
            Self::Sqrt(a) => (scaled(a) << SCALE, scaled(near) * scaled(near)),
        };
        (near, left.magnitude().cmp(right.magnitude()))
    }

    fn check(self, table: &Table, result: impl Fn(Rule) -> u64) {
        let (near, side) = self.locate();
        for rule in Rule::deterministic() {
            let expected = match self {
                // Terms that cancel give -0 in this one mode, and the processor ran in another.
                Self::MulAdd(a, b, c) if near == 0.0 && rule.0 == Rounding::TowardNegative => {
                    table.convert(-(-a).mul_add(b, -c), rule)
                }
                _ if side.is_eq() => table.convert(near, rule),
                _ => table.convert_real(
                    near < 0.0,
                    |point| near.abs().total_cmp(&point).then(side),
                    rule,
                ),
            };
            assert_eq!(result(rule), expected, "{self:?} in {} under {rule:?}", table.element);
        }
    }
}

/// All pairs of a format of up to 8 bits. Of a wider one: all pairs of edges, and random pairs,
/// half of them close in size.
fn pairs(table: &Table, rng: &mut SmallRng) -> Vec<[u64; 2]> {
    let codes: Vec<u64> = table.codes.iter().map(|&(code, _)| code).collect();
    let square = |codes: &[u64]| {
        codes.iter().flat_map(|&a| codes.iter().map(move |&b| [a, b])).collect::<Vec<_>>()
    };
    if codes.len() <= 256 {
        return square(&codes);
    }
    let limits = table.element.limit_codes().named().filter_map(|(_, code)| code);
    let edges: Vec<_> =
        limits.flat_map(|code| [code, code ^ 1 << (table.element.bits() - 1)]).collect();
    let random = (0..40_000).map(|_| {
        let first = rng.random_range(0..codes.len());
        let distance = rng.random_range(0..codes.len()) >> (7 * rng.random_range(0..2));
        [codes[first], codes[(first + distance) % codes.len()]]
    });
    random.chain(square(&edges)).collect()
}

#[test]
fn every_operation_in_every_deterministic_mode() {
    let mut checks: Vec<fn()> = Vec::new();
    macro_rules! check {
        ($type:ident) => {
            checks.push(|| {
                let mut rng = SmallRng::seed_from_u64(1);
                let table = &oracle::float_table(Element::$type);
                let code = |value: $type| u64::from(value.to_bits());
                for pair in pairs(table, &mut rng) {
                    let [a, b] = pair.map(|code| $type::from_bits(code as _));
                    // An addend near minus the product exposes a second rounding.
                    let c = if rng.random() {
                        -(a * b)
                    } else {
                        $type::from_bits(table.codes.choose(&mut rng).unwrap().0 as _)
                    };
                    let [x, y, z] = [a, b, c].map($type::to_f64);
                    Operation::MulAdd(x, 1.0, y)
                        .check(table, |rule| code(a.add_with(b, rule.cast())));
                    Operation::MulAdd(x, 1.0, -y)
                        .check(table, |rule| code(a.sub_with(b, rule.cast())));
                    Operation::Mul(x, y).check(table, |rule| code(a.mul_with(b, rule.cast())));
                    Operation::Div(x, y).check(table, |rule| code(a.div_with(b, rule.cast())));
                    Operation::MulAdd(x, y, z)
                        .check(table, |rule| code(a.mul_add_with(b, c, rule.cast())));

                    // Rounding twice is harmless for these, under ties-to-even.
                    let nearest = |value: f64| {
                        table.convert(if value.is_nan() { f64::NAN } else { value }, Rule::DEFAULT)
                    };
                    let operators = [a + b, a - b, a * b, a / b, a % b].map(code);
                    assert_eq!(
                        operators,
                        [x + y, x - y, x * y, x / y, x % y].map(nearest),
                        "{x} and {y}"
                    );
                }
                for &(bits, x) in table.codes.iter().step_by(table.codes.len() / 70_000 + 1) {
                    Operation::Sqrt(x).check(table, |rule| {
                        code($type::from_bits(bits as _).sqrt_with(rule.cast()))
                    });
                }
            });
        };
    }
    each_float!(check);
    rayon::scope(|scope| checks.into_iter().for_each(|check| scope.spawn(move |_| check())));
}

#[test]
fn mul_add_rounds_once() {
    let [a, b, c] = [0x3AA0, 0xD260, 0x0012].map(F16::from_bits);
    assert_eq!(a.mul_add(b, c).to_bits(), 0xD147);
}

#[test]
fn stochastic_arithmetic_is_unbiased() {
    let [one, two, three] = [1, 2, 3].map(BF16::from_i32);
    let mean = |result: &dyn Fn(narrowcast::Cast) -> BF16| {
        let cast = narrowcast::Cast::new().rounding(Rounding::Stochastic { seed: 1 });
        (0..100_000).map(|i| result(cast.at(i)).to_f64()).sum::<f64>() / 100_000.0
    };
    // A step is at most 2^-7, so five standard deviations of the mean are 6.2e-5.
    assert!((mean(&|cast| one.div_with(three, cast)) - 1.0 / 3.0).abs() < 6.2e-5);
    assert!((mean(&|cast| two.sqrt_with(cast)) - 2_f64.sqrt()).abs() < 6.2e-5);
    assert!(
        (mean(&|cast| one.add_with(BF16::from_f32(0.5_f32.powi(10)), cast))
            - 1.0
            - 0.5_f64.powi(10))
        .abs()
            < 6.2e-5
    );
}

#[test]
fn sums_and_products_are_wide() {
    assert_eq!([BF16::ONE; 1000].iter().sum::<BF16>().to_f32(), 1000.0);
    assert_eq!([F16::MAX, F16::MAX, F16::ZERO].into_iter().product::<F16>(), F16::ZERO);
    let mut value = F16::from_i32(7);
    value += F16::ONE;
    value *= &F16::from_i32(3);
    value %= F16::from_i32(5);
    assert_eq!(value.to_f32(), 4.0);
}
