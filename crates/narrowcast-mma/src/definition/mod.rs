//! The definition: one result at a time, in integers. Every fast path must equal it bit for bit.
//!
//! An accumulator passes from block to block as an `f64`, which holds it exactly.

mod amd;
pub(crate) mod exact;
pub(crate) mod number;
mod nvidia;

use std::ops::Range;

use crate::accumulator::NAN;
use crate::plan::Plan;
use crate::promotion::{Promotion, cut};
use crate::unit::Arithmetic;
use crate::{Algorithm, Chip, Matrix};
use number::{Number, round};

/// `d` holds c at first, and is not empty.
pub(crate) fn multiply(plan: &Plan, d: &mut [f32]) {
    let columns: Vec<_> = (0..plan.b.rows).map(|j| decode_row(plan, &plan.b, j)).collect();
    for (i, results) in d.chunks_mut(plan.b.rows).enumerate() {
        let row = decode_row(plan, &plan.a, i);
        for (j, (d, column)) in results.iter_mut().zip(&columns).enumerate() {
            let dot = |k: Range<usize>, c| dot(plan, &row[k.clone()], &column[k], c);
            let result = match plan.promotion {
                None => dot(0..row.len(), *d),
                Some(promotion) => add_parts(plan, promotion, [i, j], *d, |k| dot(k, 0.0)),
            };
            *d = if result.is_nan() { NAN } else { result };
        }
    }
}

fn decode_row(plan: &Plan, matrix: &Matrix, row: usize) -> Vec<Number> {
    if plan.unit.chip == Chip::Exact {
        return matrix.exact_row(row, 0..matrix.columns).into_iter().map(Number::exact).collect();
    }
    let algorithm = plan.unit.algorithm();
    let seen_as = plan.seen_as(matrix);
    let decode = |k| {
        // Decoding tf32 ignores the low bits of an `f32`.
        let element = Number::of(seen_as, matrix.input().decode(matrix.code(row, k)));
        let Some(scale) = matrix.block_scale() else { return element };
        let scale = Number::of(scale.element, matrix.scale(row, k).abs());
        match algorithm {
            Algorithm::Grouped => Number { exponent: scale.exponent, ..element.times(scale) },
            _ => element.times(scale),
        }
    };
    (0..matrix.columns).map(decode).collect()
}

/// `c + Σ a[k] × b[k]`, in the unit alone.
fn dot(plan: &Plan, a: &[Number], b: &[Number], c: f32) -> f32 {
    let arithmetic = plan.arithmetic();
    let mut sum = f64::from(c);
    if plan.unit.chip == Chip::Exact {
        let pairs = a.iter().zip(b).map(|(a, b)| [a.value, b.value]);
        return exact::dot(pairs, sum, arithmetic.accumulator) as f32;
    }
    let mut products = Vec::new();
    for block in cut(0..a.len(), arithmetic.length) {
        products.clear();
        if arithmetic.algorithm == Algorithm::Tree {
            products.extend(block.map(|k| a[k].flushed().times(b[k].flushed())));
        } else {
            products.extend(block.map(|k| a[k].times(b[k])));
        }
        products.resize(arithmetic.length, Number::ZERO);
        sum = add_block(arithmetic, &products, Number::of(arithmetic.accumulator, sum));
    }
    sum as f32
}

fn add_block(arithmetic: Arithmetic, products: &[Number], c: Number) -> f64 {
    match arithmetic.algorithm {
        Algorithm::Aligned => nvidia::aligned(arithmetic, products, c),
        Algorithm::Split => nvidia::split(arithmetic, products, c),
        Algorithm::Grouped => nvidia::grouped(arithmetic, products, c),
        Algorithm::Exact => amd::exact(products, c),
        Algorithm::Tree => amd::tree(products, c),
        Algorithm::Staged | Algorithm::StagedPairs => amd::staged(arithmetic, products, c),
    }
}

/// What a kernel does outside the unit, for row `i` of a and row `j` of b.
fn add_parts(
    plan: &Plan,
    promotion: Promotion,
    [i, j]: [usize; 2],
    c: f32,
    dot: impl Fn(Range<usize>) -> f32,
) -> f32 {
    let mut total = c;
    for range in promotion.ranges() {
        let mut sum = 0.0;
        for part in promotion.parts(range) {
            let scale = plan.a.part_scale(i, part.start) * plan.b.part_scale(j, part.start);
            sum = scale.mul_add(dot(part), sum);
        }
        total = (plan.a.row_scale(i) * plan.b.row_scale(j)).mul_add(sum, total);
    }
    round(total.into(), plan.unit.accumulator()) as f32
}
