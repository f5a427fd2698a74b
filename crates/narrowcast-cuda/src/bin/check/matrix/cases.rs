//! Seeded products that reach the edges of a matrix unit: subnormal operands and results, NaN,
//! infinities, overflow, cancellation, signed zeros, ties, and terms just above and below the cut.

use narrowcast::{Cast, Element, Format};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

/// Row-major codes. The rows of both a and b run along k.
pub(crate) struct Case {
    pub a: Vec<u64>,
    pub b: Vec<u64>,
    pub c: Vec<u64>,
}

/// What the rows of both operands share, so that their large terms meet.
struct Theme {
    /// How far each column's exponent lies below the largest.
    drops: Vec<i32>,
    /// The chance of NaN or an infinity.
    special: f64,
}

impl Case {
    pub(crate) fn new(types: [Element; 3], [m, n, k]: [usize; 3], rng: &mut SmallRng) -> Self {
        let [a, b, c] = types.map(|element| element.format().expect("units take floats"));
        if k > 2 && rng.random_ratio(1, 6) {
            return Self::ladder([a, b, c], [m, n, k], rng);
        }
        let exponent = choose_exponent(a, b, c, rng);
        let lowest = lowest_exponent(a).max(exponent - b.max_exponent());
        let a_exponent =
            rng.random_range(lowest..=a.max_exponent().min(exponent - lowest_exponent(b)));

        let spread = pick([0, 1, 3, 8, 13, 13, 20], rng);
        let share_dropped = pick([0.3, 0.8, 0.95], rng);
        let mut drop =
            || rng.random_range(spread / 2..=spread) * i32::from(rng.random_bool(share_dropped));
        let drops = (0..k).map(|_| drop()).collect();
        let theme =
            Theme { drops, special: pick([0.0, 0.0, 0.0, 0.0, 0.4], rng) / k.max(1) as f64 };

        let a_codes: Vec<_> = (0..m).flat_map(|_| row(a, a_exponent, &theme, rng)).collect();
        let b_codes: Vec<_> =
            (0..n).flat_map(|_| row(b, exponent - a_exponent, &theme, rng)).collect();
        let a_values: Vec<_> = a_codes.iter().map(|&code| a.decode(code)).collect();
        let b_values: Vec<_> = b_codes.iter().map(|&code| b.decode(code)).collect();
        let addend = |index: usize| {
            let (row, column) = (&a_values[index / n * k..][..k], &b_values[index % n * k..][..k]);
            addend(c, exponent, row.iter().zip(column).map(|(a, b)| a * b).sum(), rng)
        };
        let c = (0..m * n).map(addend).collect();
        Self { a: a_codes, b: b_codes, c }
    }

    /// Three powers of two: a large one, half its last bit, and a tiny one that decides the rounding
    /// if the unit keeps it. At the bottom of the accumulator, that shows the least exponent.
    fn ladder([a, b, c]: [Format; 3], [m, n, k]: [usize; 3], rng: &mut SmallRng) -> Self {
        let top = pick([12, lowest_exponent(c), lowest_exponent(c) - 1], rng);
        let tie = c.mantissa_bits() as i32 + 1;
        let third = if k > 4 { pick([2, 4], rng) } else { 2 };
        let mut rows = |format: Format, count: usize, top: i32, tie: i32| {
            let mut values = vec![0.0; count * k];
            for row in values.chunks_mut(k) {
                row[0] = pick([1.0, 1.0, 1.0, 0.0], rng) * 2_f64.powi(top);
                row[1] = pick([1.0, 0.0], rng) * 2_f64.powi(top - tie);
                row[third] = pick([1.0, -1.0], rng) * 2_f64.powi(top - rng.random_range(2..20));
            }
            values.into_iter().map(|value| format.encode(value, Cast::new())).collect()
        };
        let (a, b) = (rows(a, m, top / 2, tie / 2), rows(b, n, top - top / 2, tie - tie / 2));
        let mut addend = || c.encode(pick([0.0, 0.0, 1.0], rng) * 2_f64.powi(top), Cast::new());
        Self { a, b, c: (0..m * n).map(|_| addend()).collect() }
    }
}

fn pick<T: Copy, const N: usize>(choices: [T; N], rng: &mut SmallRng) -> T {
    *choices.choose(rng).expect("there are choices")
}

fn lowest_exponent(format: Format) -> i32 {
    format.min_exponent() - format.mantissa_bits() as i32
}

/// That of the largest products.
fn choose_exponent(a: Format, b: Format, c: Format, rng: &mut SmallRng) -> i32 {
    let lowest = lowest_exponent(a) + lowest_exponent(b);
    let highest = a.max_exponent() + b.max_exponent();
    let exponent = match rng.random_range(0..8) {
        0 | 1 => rng.random_range(-4..=4),
        2 => c.max_exponent() + rng.random_range(-5..=2),
        3 => lowest_exponent(c) + rng.random_range(-4..=3),
        4 => rng.random_range(lowest_exponent(c)..=c.min_exponent() + 2),
        5 => a.min_exponent() + b.min_exponent() + rng.random_range(-2..=12),
        _ => rng.random_range(lowest..=highest),
    };
    exponent.clamp(lowest, highest)
}

fn row(format: Format, exponent: i32, theme: &Theme, rng: &mut SmallRng) -> Vec<u64> {
    let zeros = pick([0.0, 0.0, 0.0, 0.1, 0.5, 0.8, 0.9, 0.98], rng);
    let negatives = pick([0.0, 0.5, 0.5, 1.0], rng);
    let jitter = pick([0, 0, 1, 3], rng);
    let fraction_style = rng.random_range(0..6);
    let mut values = Vec::new();
    for drop in &theme.drops {
        let magnitude = if rng.random_bool(theme.special) {
            pick([f64::INFINITY, f64::INFINITY, f64::NAN], rng)
        } else if rng.random_bool(zeros) {
            0.0
        } else {
            let exponent = exponent - drop - rng.random_range(0..=jitter);
            number(format, exponent, fraction_style, rng)
        };
        values.push(if rng.random_bool(negatives) { -magnitude } else { magnitude });
    }
    // A row that repeats its elements cancels against one that repeats them negated.
    if rng.random_ratio(1, 3) {
        let (sign, distance) = (pick([1.0, -1.0], rng), pick([1, 1, 1, 2, 4, 8], rng));
        for k in (0..values.len()).filter(|k| k & distance != 0) {
            if rng.random_ratio(9, 10) {
                values[k] = sign * values[k - distance];
            }
        }
    }
    // The bits that tf32 ignores. They turn an infinity into a NaN of `f32`.
    let padding = pick([0, (1 << format.padding_bits()) - 1], rng);
    let encode = |value| format.encode(value, Cast::new()) | rng.random::<u64>() & padding;
    values.into_iter().map(encode).collect()
}

/// A finite magnitude that is not zero, with this exponent or the nearest that the format has.
fn number(format: Format, exponent: i32, fraction_style: u32, rng: &mut SmallRng) -> f64 {
    let steps = 1_u32 << format.mantissa_bits();
    let fraction = match fraction_style {
        0 | 1 => 0,
        2 => steps - 1,
        3 => 1 << rng.random_range(0..format.mantissa_bits()),
        _ => rng.random_range(0..steps),
    };
    let exponent = exponent.clamp(lowest_exponent(format), format.max_exponent());
    let largest = format.limits().max();
    (f64::from(steps + fraction) / f64::from(steps) * 2_f64.powi(exponent)).min(largest)
}

/// The code of a c for products that sum to about `sum`.
fn addend(format: Format, exponent: i32, sum: f64, rng: &mut SmallRng) -> u64 {
    let (sign, fraction_style) = (pick([1.0, -1.0], rng), rng.random_range(1..8));
    let exponent = match rng.random_range(0..32) {
        0..8 => return format.encode(0.0 * sign, Cast::new()),
        8 => return format.encode(pick([f64::INFINITY, f64::NAN], rng) * sign, Cast::new()),
        9..14 => return format.encode(-sum, Cast::new()) ^ pick([0, 0, 1, 2, 7, 0x1FF], rng),
        14 => format.max_exponent(),
        15 | 16 => rng.random_range(lowest_exponent(format)..=format.min_exponent()),
        17..25 => exponent + rng.random_range(-3..=5),
        _ => exponent + rng.random_range(-30..=30),
    };
    format.encode(number(format, exponent, fraction_style, rng) * sign, Cast::new())
}
