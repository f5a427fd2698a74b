//! A tile of a chip's product: its blocks in order, and the sums outside the unit.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::panel::Panel;
use super::products::{Products, Sums};
use super::{COLUMNS, Kernel, ROWS, Tile, Window, amd, nvidia};
use crate::plan::Plan;
use crate::unit::Arithmetic;
use crate::{Algorithm, Matrix};

pub(super) struct Blocks;

impl Kernel for Blocks {
    type Panel<const WIDTH: usize> = Panel<WIDTH>;
    /// The totals, and under a promotion the sums of the present range and of the present part.
    type Sums = [Tile; 3];

    fn pack<const WIDTH: usize>(
        plan: &Plan,
        matrix: &Matrix,
        rows: Range<usize>,
        window: &Window,
    ) -> Panel<WIDTH> {
        Panel::new(plan, matrix, rows, window)
    }

    fn start(c: Tile) -> [Tile; 3] {
        [c, Tile::default(), Tile::default()]
    }

    fn advance<S: Simd>(
        simd: S,
        plan: &Plan,
        window: &Window,
        a: &Panel<ROWS>,
        b: &Panel<COLUMNS>,
        tiles: &mut [Tile; 3],
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                for index in 0..COLUMNS / S::f32s::LEN {
                    let products = Products::new(simd, a, b, index);
                    let mut sums = [[S::f32s::splat(simd, 0.0); ROWS]; 3];
                    for (sum, lanes) in sums.as_flattened_mut().iter_mut().zip(tiles.as_flattened())
                    {
                        *sum = products.columns(lanes);
                    }
                    add_window(plan, window, &products, &mut sums);
                    for (sum, lanes) in sums.as_flattened().iter().zip(tiles.as_flattened_mut()) {
                        sum.store_slice(&mut lanes[products.column(0)..][..S::f32s::LEN]);
                    }
                }
            },
        );
    }

    /// An f16 total is rounded later, when the whole result is narrowed.
    #[inline]
    fn result(_: &Plan, [totals, ..]: &[Tile; 3], [row, column]: [usize; 2], _: [usize; 2]) -> f32 {
        totals[row][column]
    }
}

#[inline(always)]
fn add_window<S: Simd>(
    plan: &Plan,
    window: &Window,
    products: &Products<S>,
    [totals, range, part]: &mut [Sums<S>; 3],
) {
    if plan.promotion.is_none() {
        return add_blocks(plan.arithmetic(), products, 0..window.k.len(), totals);
    }
    let zeros = [S::f32s::splat(products.simd, 0.0); ROWS];
    let scales = products.a.part_scales.iter().zip(&products.b.part_scales);
    for (segment, scales) in window.segments.iter().zip(scales) {
        let k = segment.k.start - window.k.start..segment.k.end - window.k.start;
        add_blocks(plan.arithmetic(), products, k, part);
        if segment.ends_part {
            add_scaled(products, scales, part, range);
            *part = zeros;
        }
        if segment.ends_range {
            add_scaled(products, (&products.a.row_scales, &products.b.row_scales), range, totals);
            *range = zeros;
        }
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
                    let products = *products;
                    let mut c = *sums;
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
