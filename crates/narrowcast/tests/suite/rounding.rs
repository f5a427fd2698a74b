//! Conversions against the oracle.

use narrowcast::{Cast, Element, Int, Overflow, Rounding, UInt};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::oracle::{self, Rule, Table};
use crate::types::{convert_codes, each_float};

fn check_bulk(from: Element, inputs: &[(u64, f64)], target: &Table) {
    let codes: Vec<u64> = inputs.iter().map(|&(code, _)| code).collect();
    for rule in Rule::all() {
        let (results, _) = convert_codes(from, target.element, rule.cast(), &codes);
        for (&(code, value), result) in inputs.iter().zip(results) {
            let to = target.element;
            assert!(
                target.accepts(value, rule, result),
                "{from:?} {code:#x} ({value:e}) to {to:?} under {rule:?} gave {result:#x}"
            );
        }
    }
}

/// Every tie and its neighbours: one by one from `f64`, and in bulk from `f64` and `f32`.
pub(crate) fn check_ties(target: &Table) {
    let inputs = target.hard_inputs();
    for rule in Rule::all() {
        for (i, &value) in inputs.iter().enumerate() {
            let code = target.element.encode(value, rule.cast().at(i as u64));
            let to = target.element;
            assert!(
                target.accepts(value, rule, code),
                "{value:e} to {to:?} under {rule:?}: {code:#x}"
            );
        }
    }
    let doubles: Vec<_> = inputs.iter().map(|&x| (x.to_bits(), x)).collect();
    check_bulk(Element::F64, &doubles, target);
    let singles = inputs.iter().map(|&x| (x as f32).copysign(1.0_f64.copysign(x) as f32));
    let singles: Vec<_> = singles.map(|x| (x.to_bits().into(), x.into())).collect();
    check_bulk(Element::F32, &singles, target);
}

/// Every code decodes to its value, one by one and in bulk.
pub(crate) fn check_decoding(source: &Table) {
    let codes: Vec<u64> = source.codes.iter().map(|&(code, _)| code).collect();
    let (doubles, _) = convert_codes(source.element, Element::F64, Cast::new(), &codes);
    for (&(code, value), double) in source.codes.iter().zip(doubles) {
        assert_eq!(source.element.decode(code).to_bits(), value.to_bits(), "{code:#x}");
        assert_eq!(double, value.to_bits(), "{code:#x}");
    }
}

#[test]
fn every_tie_and_its_neighbours() {
    oracle::built_in().par_iter().for_each(check_ties);
}

#[test]
fn every_code_decodes() {
    oracle::built_in().par_iter().for_each(check_decoding);
}

#[test]
fn every_code_to_every_type() {
    let tables = oracle::built_in();
    tables.par_iter().filter(|source| source.element.bits() <= 16).for_each(|source| {
        tables.iter().for_each(|target| check_bulk(source.element, &source.codes, target));
    });
}

#[test]
fn each_type_has_its_own_format() {
    macro_rules! check {
        ($type:ident) => {
            let table = oracle::float_table(Element::$type);
            for &(code, value) in &table.codes {
                let typed = $type::from_bits(code as _);
                assert_eq!(typed.to_f64().to_bits(), value.to_bits());
                assert_eq!(f64::from(typed.to_f32()).to_bits(), value.to_bits());
            }
            for x in table.hard_inputs().into_iter().filter(|x| !x.is_nan()) {
                assert_eq!(
                    u64::from($type::from_f64(x).to_bits()),
                    table.convert(x, Rule::DEFAULT)
                );
                let expected = table.convert((x as f32).into(), Rule::DEFAULT);
                assert_eq!(u64::from($type::from_f32(x as f32).to_bits()), expected);
            }
        };
    }
    each_float!(check);
    assert_eq!(Cast::new().apply::<f32, Int<3>>(-9.0).get(), -4);
    assert_eq!(Cast::new().apply::<f32, UInt<3>>(9.0).get(), 7);
}

/// Integers with a run of ones or zeros below a few leading bits, which is where ties lie.
fn wide_integers(rng: &mut SmallRng) -> Vec<u64> {
    let mut near_tie = || {
        let leading = rng.random::<u64>() >> rng.random_range(0..64);
        (leading << rng.random_range(0..=leading.leading_zeros().min(63)))
            .wrapping_add_signed(rng.random_range(-1..=1))
    };
    (0..20_000).map(|_| near_tie()).chain([0, u64::MAX, 1 << 63, 1 << 31]).collect()
}

#[test]
fn wide_integers_round_once() {
    let codes = wide_integers(&mut SmallRng::seed_from_u64(1));
    type Reading = fn(u64) -> i128;
    let readings: [(Element, Reading); 4] = [
        (Element::U64, |code| code.into()),
        (Element::I64, |code| (code as i64).into()),
        (Element::U32, |code| (code as u32).into()),
        (Element::I32, |code| (code as i32).into()),
    ];
    for target in oracle::built_in() {
        for ((from, read), rule) in
            readings.iter().flat_map(|r| Rule::deterministic().map(move |rule| (r, rule)))
        {
            let (results, _) = convert_codes(*from, target.element, rule.cast(), &codes);
            for (value, result) in codes.iter().map(|&code| read(code)).zip(results) {
                let compare = |point: f64| {
                    value.abs().cmp(&(point as i128)).then(0.0_f64.total_cmp(&point.fract()))
                };
                assert_eq!(
                    result,
                    target.convert_real(value < 0, compare, rule),
                    "{value} {rule:?}"
                );
            }
        }
    }
}

#[test]
fn wide_targets_agree_with_the_processor() {
    let mut rng = SmallRng::seed_from_u64(2);
    let nearest = Cast::new();
    for n in wide_integers(&mut rng) {
        assert_eq!(nearest.apply::<u64, f32>(n), n as f32);
        assert_eq!(nearest.apply::<i64, f64>(n as i64), n as i64 as f64);
        assert_eq!(nearest.apply::<u64, i64>(n), n.min(i64::MAX as u64) as i64);
        assert_eq!(
            nearest.apply::<i64, u32>(n as i64),
            (n as i64).clamp(0, u32::MAX.into()) as u32
        );

        let x = n as i64 as f64 / f64::from(1 << rng.random_range(0..4));
        for x in [x, 2.0 * x, f64::from_bits(rng.random())] {
            for (mode, rounded) in [
                (Rounding::TiesToEven, x.round_ties_even()),
                (Rounding::TiesToAway, x.round()),
                (Rounding::TowardZero, x.trunc()),
                (Rounding::TowardPositive, x.ceil()),
                (Rounding::TowardNegative, x.floor()),
            ] {
                let cast = nearest.rounding(mode);
                assert_eq!(cast.apply::<f64, i64>(x), rounded as i64);
                assert_eq!(cast.apply::<f64, u64>(x), rounded as u64);
                assert_eq!(cast.apply::<f64, i32>(x), rounded as i32);
                assert_eq!(cast.apply::<f64, u32>(x), rounded as u32);
            }
        }
    }
    let saturate = nearest.overflow(Overflow::Saturate);
    assert_eq!(saturate.apply::<f32, f64>(f32::NEG_INFINITY), f64::MIN);
}
