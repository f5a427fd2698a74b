//! The exact product. A sum in `f64` with a bound on its error decides nearly every rounding, and
//! the definition decides the rest.

use std::array;
use std::iter::zip;
use std::ops::Range;

use fearless_simd::prelude::*;
use narrowcast::Element;

use super::decode::decode;
use super::{COLUMNS, Kernel, ROWS, Tile, WINDOW, Window};
use crate::Matrix;
use crate::definition::exact;
use crate::definition::number::{self, Number, power_of_two};
use crate::plan::Plan;
use crate::promotion::cut;

pub(super) struct Exact;

pub(super) struct Panel<const WIDTH: usize> {
    values: Vec<[f64; WIDTH]>,
    /// Each row's values are multiples of two to this power.
    places: [i32; WIDTH],
    /// Whether sums of products could overflow or underflow in `f64`.
    is_extreme: bool,
}

pub(super) struct Sums {
    c: Tile,
    /// `Σ a × b`
    products: [[f64; COLUMNS]; ROWS],
    /// `Σ |a × b|`
    magnitudes: [[f64; COLUMNS]; ROWS],
    /// As in the panels, over all windows so far.
    a_places: [i32; ROWS],
    b_places: [i32; COLUMNS],
    is_extreme: bool,
}

/// Values with an exponent or a place beyond this are extreme.
const LIMIT: i32 = 450;

impl Kernel for Exact {
    type Panel<const WIDTH: usize> = Panel<WIDTH>;
    type Sums = Sums;

    fn pack<const WIDTH: usize>(
        _: &Plan,
        matrix: &Matrix,
        rows: Range<usize>,
        window: &Window,
    ) -> Panel<WIDTH> {
        let values = vec![[0.0; WIDTH]; window.k.len()];
        let mut panel = Panel { values, places: [LIMIT; WIDTH], is_extreme: false };
        for (lane, row) in rows.enumerate() {
            for (lanes, value) in
                panel.values.iter_mut().zip(row_values(matrix, row, window.k.clone()))
            {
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

    fn start(c: Tile) -> Sums {
        Sums {
            c,
            products: Default::default(),
            magnitudes: Default::default(),
            a_places: [LIMIT; ROWS],
            b_places: [LIMIT; COLUMNS],
            is_extreme: false,
        }
    }

    fn advance<S: Simd>(
        simd: S,
        _: &Plan,
        _: &Window,
        a: &Panel<ROWS>,
        b: &Panel<COLUMNS>,
        sums: &mut Sums,
    ) {
        simd.vectorize(
            #[inline(always)]
            || add_products(simd, a, b, sums),
        );
        sums.a_places = array::from_fn(|row| sums.a_places[row].min(a.places[row]));
        sums.b_places = array::from_fn(|column| sums.b_places[column].min(b.places[column]));
        sums.is_extreme |= a.is_extreme || b.is_extreme;
    }

    #[inline]
    fn result(plan: &Plan, sums: &Sums, [row, column]: [usize; 2], [i, j]: [usize; 2]) -> f32 {
        let c = f64::from(sums.c[row][column]);
        let to = plan.unit.accumulator();
        let estimate = Estimate {
            sum: sums.products[row][column],
            magnitude: sums.magnitudes[row][column],
            place: sums.a_places[row] + sums.b_places[column],
            count: plan.a.columns,
        };
        estimate.round(c, to).filter(|_| !sums.is_extreme).unwrap_or_else(|| {
            let pairs = cut(0..plan.a.columns, WINDOW).flat_map(|k| {
                zip(row_values(&plan.a, i, k.clone()), row_values(&plan.b, j, k))
                    .map(<[f64; 2]>::from)
            });
            exact::dot(pairs, c, to) as f32
        })
    }
}

fn row_values(matrix: &Matrix, row: usize, k: Range<usize>) -> Vec<f64> {
    let mut elements = vec![0.0; k.len()];
    if decode(matrix, matrix.element, [row, k.start], &mut elements).is_none() {
        return matrix.exact_row(row, k);
    }
    // A scheme of floats has neither a codebook nor offsets.
    let [_, width] = matrix.block_shape();
    let mut values = Vec::with_capacity(k.len());
    while values.len() < k.len() {
        let start = k.start + values.len();
        let scale = matrix.scale(row, start) * f64::from(matrix.tensor_scale());
        let block = elements[values.len()..].iter().take(width - start % width);
        values.extend(block.map(|&element| f64::from(element) * scale));
    }
    values
}

#[inline(always)]
fn add_products<S: Simd>(simd: S, a: &Panel<ROWS>, b: &Panel<COLUMNS>, sums: &mut Sums) {
    for first in (0..COLUMNS).step_by(S::f64s::LEN) {
        let lanes = first..first + S::f64s::LEN;
        let mut products = [S::f64s::splat(simd, 0.0); ROWS];
        let mut magnitudes = products;
        for row in 0..ROWS {
            products[row] = S::f64s::from_slice(simd, &sums.products[row][lanes.clone()]);
            magnitudes[row] = S::f64s::from_slice(simd, &sums.magnitudes[row][lanes.clone()]);
        }
        for (a, b) in a.values.iter().zip(&b.values) {
            let b = S::f64s::from_slice(simd, &b[lanes.clone()]);
            for row in 0..ROWS {
                let a = S::f64s::splat(simd, a[row]);
                products[row] = a.mul_add(b, products[row]);
                magnitudes[row] = a.abs().mul_add(b.abs(), magnitudes[row]);
            }
        }
        for row in 0..ROWS {
            products[row].store_slice(&mut sums.products[row][lanes.clone()]);
            magnitudes[row].store_slice(&mut sums.magnitudes[row][lanes.clone()]);
        }
    }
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
            _ => number::round(value, to) as f32,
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
