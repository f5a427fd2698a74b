//! The exact product. A sum in `f64` with a bound on its error decides nearly every rounding, and
//! the definition decides the rest.

use std::ops::Range;

use fearless_simd::prelude::*;
use narrowcast::Element;

use super::decode::decode;
use super::{COLUMNS, Kernel, ROWS, Tile};
use crate::Matrix;
use crate::definition::number::{Number, power_of_two};
use crate::definition::{self, exact};
use crate::plan::Plan;

pub(super) struct Exact;

pub(super) struct Panel<const WIDTH: usize> {
    values: Vec<[f64; WIDTH]>,
    /// Each row's values are multiples of two to this power.
    places: [i32; WIDTH],
    /// Whether sums of products could overflow or underflow in `f64`.
    is_extreme: bool,
}

impl Kernel for Exact {
    type Panel<const WIDTH: usize> = Panel<WIDTH>;

    fn pack<const WIDTH: usize>(_: &Plan, matrix: &Matrix, rows: Range<usize>) -> Panel<WIDTH> {
        const LIMIT: i32 = 450;
        let values = vec![[0.0; WIDTH]; matrix.columns];
        let mut panel = Panel { values, places: [LIMIT; WIDTH], is_extreme: false };
        for (lane, row) in rows.enumerate() {
            for (lanes, value) in panel.values.iter_mut().zip(row_values(matrix, row)) {
                lanes[lane] = value;
                let number = Number::exact(value);
                if number.significand != 0 {
                    panel.places[lane] = panel.places[lane].min(number.place);
                    panel.is_extreme |= number.place < -LIMIT || number.exponent > LIMIT;
                }
            }
        }
        panel
    }

    fn multiply<S: Simd>(
        simd: S,
        plan: &Plan,
        a: &Panel<ROWS>,
        b: &Panel<COLUMNS>,
        tile: &mut Tile,
    ) {
        let [sums, magnitudes] = simd.vectorize(
            #[inline(always)]
            || add_products(simd, a, b),
        );
        let to = plan.unit.accumulator();
        for (row, results) in tile.iter_mut().enumerate() {
            for (column, d) in results.iter_mut().enumerate() {
                let c = f64::from(*d);
                let estimate = Estimate {
                    sum: sums[row][column],
                    magnitude: magnitudes[row][column],
                    place: a.places[row] + b.places[column],
                    count: a.values.len(),
                };
                let decided = estimate.round(c, to).filter(|_| !(a.is_extreme || b.is_extreme));
                *d = decided.unwrap_or_else(|| {
                    let pairs = a.values.iter().zip(&b.values).map(|(a, b)| [a[row], b[column]]);
                    exact::dot(pairs, c, to) as f32
                });
            }
        }
    }
}

fn row_values(matrix: &Matrix, row: usize) -> Vec<f64> {
    let mut elements = vec![0.0; matrix.columns];
    if decode(matrix, matrix.element, [row, 0], &mut elements).is_none() {
        return matrix.exact_row(row);
    }
    // A scheme of floats has neither a codebook nor offsets.
    let [_, width] = matrix.block_shape();
    let mut values = Vec::with_capacity(elements.len());
    for block in elements.chunks(width) {
        let scale = matrix.scale(row, values.len()) * f64::from(matrix.tensor_scale());
        values.extend(block.iter().map(|&element| f64::from(element) * scale));
    }
    values
}

/// `Σ a × b` and `Σ |a × b|`.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    a: &Panel<ROWS>,
    b: &Panel<COLUMNS>,
) -> [[[f64; COLUMNS]; ROWS]; 2] {
    let mut tiles = [[[0.0; COLUMNS]; ROWS]; 2];
    for first in (0..COLUMNS).step_by(S::f64s::LEN) {
        let lanes = first..first + S::f64s::LEN;
        let mut sums = [S::f64s::splat(simd, 0.0); ROWS];
        let mut magnitudes = sums;
        for (a, b) in a.values.iter().zip(&b.values) {
            let b = S::f64s::from_slice(simd, &b[lanes.clone()]);
            for row in 0..ROWS {
                let a = S::f64s::splat(simd, a[row]);
                sums[row] = a.mul_add(b, sums[row]);
                magnitudes[row] = a.abs().mul_add(b.abs(), magnitudes[row]);
            }
        }
        for row in 0..ROWS {
            sums[row].store_slice(&mut tiles[0][row][lanes.clone()]);
            magnitudes[row].store_slice(&mut tiles[1][row][lanes.clone()]);
        }
    }
    tiles
}

/// A sum in `f64` of `count` products, which are multiples of 2^`place`.
struct Estimate {
    sum: f64,
    /// The sum of their magnitudes.
    magnitude: f64,
    place: i32,
    count: usize,
}

impl Estimate {
    /// The rounding of the true sum plus c, if everything within the error bound rounds alike.
    fn round(&self, c: f64, to: Element) -> Option<f32> {
        let round = |value: f64| match to {
            Element::F32 => value as f32,
            _ => definition::round(value, to) as f32,
        };
        let total = self.sum + c;
        // Ties are common among short formats, and only a sum without error can decide one.
        let is_exact = self.magnitude < power_of_two(self.place + 52)
            && total - c == self.sum
            && total - self.sum == c;
        if is_exact || !total.is_finite() {
            return Some(round(total));
        }
        let margin = f64::EPSILON * ((self.count + 2) as f64 * self.magnitude + 2.0 * total.abs());
        let (low, high) = (round(total - margin), round(total + margin));
        (low.to_bits() == high.to_bits()).then_some(high)
    }
}
