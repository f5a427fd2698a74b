//! Statistics of stochastic rounding, observed through the public API. The seeds are fixed, so
//! the limits of 5 standard deviations cannot fail by chance from one run to the next.

use narrowcast::*;

use crate::oracle;
use crate::types::convert_codes;

fn stochastic(seed: u64) -> Cast {
    Cast::new().rounding(Rounding::Stochastic { seed })
}

/// The hash's 24 bits at one index: the least fraction that still rounds up, by bisection.
fn sample(seed: u64, index: u64) -> u32 {
    (0..24).rev().fold(0, |below, bit| {
        let fraction = f64::from(below | 1 << bit) / f64::from(1 << 24);
        let rounds_up = stochastic(seed).at(index).apply::<f64, u8>(fraction) == 1;
        if rounds_up { below } else { below | 1 << bit }
    })
}

const SAMPLES: u64 = 1 << 15;

/// Chi-squared over a 16 × 16 grid of pairs, in standard deviations from its mean.
fn dependence(pairs: impl Iterator<Item = (u32, u32)>) -> f64 {
    let mut cells = [0_u32; 256];
    pairs.for_each(|(a, b)| cells[(a % 16 * 16 + b % 16) as usize] += 1);
    let expected = f64::from(cells.iter().sum::<u32>()) / 256.0;
    let chi_squared: f64 =
        cells.iter().map(|&n| (f64::from(n) - expected).powi(2) / expected).sum();
    (chi_squared - 255.0).abs() / 510_f64.sqrt()
}

fn assert_independent(what: &str, pair: impl Fn(u64) -> (u32, u32)) {
    let score = dependence((0..SAMPLES).map(pair).map(|(a, b)| (a >> 20, b >> 20)));
    assert!(score < 5.0, "{what}: {score:.1} standard deviations");
}

#[test]
fn every_group_of_bits_is_uniform() {
    for seed in [0, 1, u64::MAX] {
        let samples: Vec<u32> = (0..SAMPLES).map(|index| sample(seed, index)).collect();
        for shift in [0, 4, 8, 12, 16] {
            let score = dependence(samples.iter().map(|s| (s >> shift, s >> (shift + 4))));
            assert!(score < 5.0, "seed {seed}, bits from {shift}: {score:.1}");
        }
    }
}

#[test]
fn neighbours_and_strides_are_independent() {
    for stride in (0..48).map(|power| 1 << power).chain([3, 5, 7, 576, 1000, 11008, 49152]) {
        assert_independent(&format!("lag {stride}"), |i| {
            let first = i / stride * 2 * stride + i % stride;
            (sample(0, first), sample(0, first + stride))
        });
        assert_independent(&format!("column {stride}"), |i| {
            (sample(0, 2 * i * stride), sample(0, (2 * i + 1) * stride))
        });
    }
}

#[test]
fn seeds_are_independent() {
    for other in (0..64).step_by(3).map(|bit| 1 << bit).chain([2, 3]) {
        assert_independent(&format!("seed {other}"), |i| (sample(0, i), sample(other, i)));
    }
    assert_independent("successive seeds", |seed| (sample(2 * seed, 7), sample(2 * seed + 1, 7)));
    assert_independent("seed for index", |i| (sample(0, i + 1), sample(1, i)));
    assert_independent("seed for upper index", |i| (sample(0, i + (1 << 32)), sample(1, i)));
}

#[test]
fn the_chance_of_going_up_is_the_discarded_fraction() {
    const TRIALS: usize = 1 << 19;
    for table in oracle::built_in_floats() {
        // The two smallest values, which are subnormal, and two in the middle of the range.
        for pair in [0, table.points.len() / 2].map(|i| &table.points[i..i + 2]) {
            for fraction in [0.5, 0.875, 0.5_f64.powi(13)] {
                let (low, high) = (pair[0].value, pair[1].value);
                let value = (low + fraction * (high - low)) as f32;
                let inputs = vec![value.to_bits().into(); TRIALS];
                let (codes, _) = convert_codes(Element::F32, table.element, stochastic(1), &inputs);
                let ups = codes.iter().filter(|&&code| table.element.decode(code) == high).count();
                let expected = TRIALS as f64 * fraction;
                let score = (ups as f64 - expected).abs() / (expected * (1.0 - fraction)).sqrt();
                assert!(score < 5.0, "{value:e} to {:?} went up {ups} times", table.element);
            }
        }
    }
}

/// These can never change: users' stored results depend on them. They come from a separate
/// implementation of the hash as docs/conversion.md defines it.
#[test]
fn stored_vectors() {
    for (seed, index, expected) in [
        (0x0, 0x0, 0xF8BFF0),
        (0x0, 0x1, 0x0A5959),
        (0x0, 0x2, 0x4D26FC),
        (0x1, 0x0, 0x3B45B9),
        (0x2A, 0xF4240, 0x2575BE),
        (0x2A, 0xFFFFFFFF, 0x1EE6FC),
        (0x2A, 0x100000000, 0x350A19),
        (0xFFFFFFFFFFFFFFFF, 0xFFFFFFFFFFFFFFFF, 0xC9D1C1),
        (0x123456789ABCDEF, 0xFEDCBA9876543210, 0x93F90A),
    ] {
        assert_eq!(sample(seed, index), expected, "seed {seed}, index {index}");
    }
}
