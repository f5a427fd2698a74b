//! A tile of a chip's product: its blocks in order, and the sums outside the unit.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::panel::Panel;
use super::products::Products;
use super::{COLUMNS, Kernel, ROWS, Tile, amd, nvidia};
use crate::plan::Plan;
use crate::unit::Arithmetic;
use crate::{Algorithm, Matrix};

/// The accumulators of a vector of columns.
pub(super) type Sums<S> = [<S as Simd>::f32s; ROWS];

pub(super) struct Blocks;

impl Kernel for Blocks {
    type Panel<const WIDTH: usize> = Panel<WIDTH>;

    fn pack<const WIDTH: usize>(plan: &Plan, matrix: &Matrix, rows: Range<usize>) -> Panel<WIDTH> {
        Panel::new(plan, matrix, rows)
    }

    fn multiply<S: Simd>(
        simd: S,
        plan: &Plan,
        a: &Panel<ROWS>,
        b: &Panel<COLUMNS>,
        tile: &mut Tile,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                for index in 0..COLUMNS / S::f32s::LEN {
                    let products = Products::new(simd, a, b, index);
                    let mut sums = [S::f32s::splat(simd, 0.0); ROWS];
                    for row in 0..ROWS {
                        sums[row] = products.columns(&tile[row]);
                    }
                    add_all(plan, &products, &mut sums);
                    for row in 0..ROWS {
                        sums[row]
                            .store_slice(&mut tile[row][index * S::f32s::LEN..][..S::f32s::LEN]);
                    }
                }
            },
        );
    }
}

/// An f16 total is rounded later, when the whole result is narrowed.
#[inline(always)]
fn add_all<S: Simd>(plan: &Plan, products: &Products<S>, totals: &mut Sums<S>) {
    let Some(promotion) = plan.promotion else {
        return add_blocks(plan.arithmetic(), products, 0..plan.a.columns, totals);
    };
    let zeros = [S::f32s::splat(products.simd, 0.0); ROWS];
    let mut scales = products.a.part_scales.iter().zip(&products.b.part_scales);
    for range in promotion.ranges() {
        let mut sums = zeros;
        for (part, (a, b)) in promotion.parts(range).zip(&mut scales) {
            let mut results = zeros;
            add_blocks(plan.arithmetic(), products, part, &mut results);
            add_scaled(products, (a, b), &results, &mut sums);
        }
        add_scaled(products, (&products.a.row_scales, &products.b.row_scales), &sums, totals);
    }
}

#[inline(always)]
fn add_scaled<S: Simd>(
    products: &Products<S>,
    (a, b): (&[f32; ROWS], &[f32; COLUMNS]),
    terms: &Sums<S>,
    sums: &mut Sums<S>,
) {
    for row in 0..ROWS {
        let scale = products.columns::<S::f32s>(b) * a[row];
        sums[row] = scale.mul_add_precise(terms[row], sums[row]);
    }
}

/// Runs the unit over `k`, which starts at a block.
#[inline(never)]
fn add_blocks<S: Simd>(
    arithmetic: Arithmetic,
    products: &Products<S>,
    k: Range<usize>,
    sums: &mut Sums<S>,
) {
    /// Each algorithm's loop is a function of its own, with the registers to itself.
    macro_rules! each_block {
        ($add_block:path) => {
            products.simd.vectorize(
                #[inline(always)]
                || {
                    let (products, mut c) = (*products, *sums);
                    for start in k.step_by(arithmetic.length) {
                        c = $add_block(arithmetic, &products, start..start + arithmetic.length, c);
                    }
                    *sums = c;
                },
            )
        };
    }
    match arithmetic.algorithm {
        Algorithm::Aligned => each_block!(nvidia::aligned),
        Algorithm::Split => each_block!(nvidia::split),
        Algorithm::Grouped => each_block!(nvidia::grouped),
        Algorithm::Exact => each_block!(amd::exact),
        Algorithm::Tree => each_block!(amd::tree),
        Algorithm::Staged | Algorithm::StagedPairs => each_block!(amd::staged),
    }
}
