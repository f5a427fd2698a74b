//! Some rows of an operand, decoded for a unit.

use std::array;
use std::ops::Range;

use super::Window;
use super::decode::decode;
use crate::definition::number::{Number, power_of_two};
use crate::plan::Plan;
use crate::unit::GROUP;
use crate::{Algorithm, Matrix};

/// The exponent of zero. Its sum with any other is below every real one, and fits an `i16`.
pub(super) const NO_EXPONENT: i32 = -8192;

/// Each array has one lane for each row, and each list starts at the window. k is padded with zeros to
/// whole blocks. Where a unit takes a block in two halves, each half is gathered.
pub(super) struct Panel<const WIDTH: usize> {
    /// For each k, without scales.
    pub values: Vec<[f32; WIDTH]>,
    /// For each two k, as the halves of a lane. So one addition gives those of two products.
    pub exponents: Vec<[u32; WIDTH]>,
    /// Bounds on the exponents of the values that are not zero.
    pub exponent_range: [i32; 2],
    /// For each [`GROUP`] of k, if the unit applies scales.
    pub block_scales: Vec<BlockScales<WIDTH>>,
    /// For each segment of the window.
    pub part_scales: Vec<[f32; WIDTH]>,
    pub row_scales: [f32; WIDTH],
}

pub(super) struct BlockScales<const WIDTH: usize> {
    pub significands: [f32; WIDTH],
    pub exponents: [i32; WIDTH],
}

impl<const WIDTH: usize> Panel<WIDTH> {
    pub(super) fn new(plan: &Plan, matrix: &Matrix, rows: Range<usize>, window: &Window) -> Self {
        let least = plan.seen_as(matrix).format().expect("a unit takes only floats").min_exponent();
        let values = values(plan, matrix, rows.clone(), window.k.clone(), least);
        let (exponents, exponent_range) = exponents(&values, least);

        let scales_of = |scale: &dyn Fn(usize) -> f32| {
            array::from_fn(|lane| if lane < rows.len() { scale(rows.start + lane) } else { 1.0 })
        };
        let starts = window.segments.iter().map(|segment| segment.k.start);
        let part_scales = starts.map(|k| scales_of(&|row| matrix.part_scale(row, k))).collect();
        let has_scales = !window.segments.is_empty();
        let row_scales = scales_of(&|row| if has_scales { matrix.row_scale(row) } else { 1.0 });
        let block_scales =
            block_scales(matrix, rows, window.k.start..window.k.start + values.len());
        Self { values, exponents, exponent_range, block_scales, part_scales, row_scales }
    }
}

fn values<const WIDTH: usize>(
    plan: &Plan,
    matrix: &Matrix,
    rows: Range<usize>,
    k: Range<usize>,
    least_exponent: i32,
) -> Vec<[f32; WIDTH]> {
    let length = plan.arithmetic().length;
    let mut values = vec![[0.0; WIDTH]; k.len().next_multiple_of(length)];
    // Pieces of k keep the transposition within the first cache.
    let mut decoded = [0.0; 256];
    for (index, values) in values[..k.len()].chunks_mut(decoded.len()).enumerate() {
        for (lane, row) in rows.clone().enumerate() {
            let start = [row, k.start + index * decoded.len()];
            decode(matrix, matrix.input(), start, &mut decoded[..values.len()])
                .expect("a unit takes this type");
            values.iter_mut().zip(&decoded).for_each(|(lanes, &value)| lanes[lane] = value);
        }
    }
    match plan.unit.algorithm() {
        Algorithm::Split => gather_halves(&mut values, length, 2),
        Algorithm::StagedPairs => gather_halves(&mut values, length, 1),
        Algorithm::Tree => {
            let smallest = 2_f32.powi(least_exponent);
            for value in values.as_flattened_mut() {
                *value = if value.abs() < smallest { 0.0 } else { *value };
            }
        }
        _ => {}
    }
    values
}

/// In each block of `length`, moves every other run of `run` to the first half.
fn gather_halves<T: Copy>(items: &mut [T], length: usize, run: usize) {
    let mut original = Vec::new();
    for block in items.chunks_mut(length) {
        original.clear();
        original.extend_from_slice(block);
        for (index, items) in original.chunks(run).enumerate() {
            block[index % 2 * length / 2 + index / 2 * run..][..run].copy_from_slice(items);
        }
    }
}

fn exponents<const WIDTH: usize>(
    values: &[[f32; WIDTH]],
    least: i32,
) -> (Vec<[u32; WIDTH]>, [i32; 2]) {
    let exponent = |value: f32| {
        let leading = (value.abs().to_bits() >> 23) as i16 - 127;
        if value == 0.0 { NO_EXPONENT as i16 } else { leading.max(least as i16) }
    };
    let pair = |[first, second]: &[[f32; WIDTH]; 2]| {
        array::from_fn(|lane| bytemuck::cast([exponent(first[lane]), exponent(second[lane])]))
    };
    let pairs: Vec<[u32; WIDTH]> = values.as_chunks().0.iter().map(pair).collect();
    let all = bytemuck::cast_slice::<u32, i16>(pairs.as_flattened()).iter().copied();
    let real =
        all.clone().map(|exponent| if exponent == NO_EXPONENT as i16 { 0 } else { exponent });
    let range = [real.fold(0, i16::min), all.fold(0, i16::max)].map(i32::from);
    (pairs, range)
}

fn block_scales<const WIDTH: usize>(
    matrix: &Matrix,
    rows: Range<usize>,
    padded_k: Range<usize>,
) -> Vec<BlockScales<WIDTH>> {
    let Some(scale) = matrix.block_scale() else { return Vec::new() };
    let group = |k| {
        let mut scales = BlockScales { significands: [1.0; WIDTH], exponents: [0; WIDTH] };
        for (lane, row) in rows.clone().enumerate().filter(|_| k < matrix.columns) {
            let number = Number::of(scale.element, matrix.scale(row, k).abs());
            scales.significands[lane] = (number.value / power_of_two(number.exponent)) as f32;
            scales.exponents[lane] =
                if number.value == 0.0 { NO_EXPONENT } else { number.exponent };
        }
        scales
    };
    padded_k.step_by(GROUP).map(group).collect()
}
