//! The fast product: the definition's steps in SIMD lanes, with one result in each lane.
//!
//! Both operands are decoded once into *panels*, which hold a few rows side by side for each k.
//! A panel of a and one of b give a *tile* of results.
//!
//! ```text
//! for each slab of b:                 pack its panels
//!     for each band of a, in parallel:    pack its panels
//!         for each panel of b, and each of a:
//!             compute the tile, through all of k
//! ```

mod amd;
mod blocks;
mod decode;
mod exact;
mod lanes;
mod nvidia;
mod panel;
mod products;
#[cfg(test)]
mod tests;

use std::ops::Range;

use fearless_simd::{Level, Simd};
use rayon::prelude::*;

use crate::accumulator::NAN;
use crate::plan::{Plan, cut};
use crate::{Chip, Matrix};

/// The rows of a tile. Their sums are independent, which hides the latency of each.
const ROWS: usize = 4;
/// The columns of a tile: the lanes of the widest vector.
const COLUMNS: usize = 16;
/// The elements of b that are packed at once. This bounds the memory.
const SLAB_ELEMENTS: usize = 1 << 22;
/// The most rows of a that take turns with a panel of b, while that is in the cache.
const BAND_ROWS: usize = 32;

type Tile = [[f32; COLUMNS]; ROWS];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Threads {
    One,
    All,
}

trait Kernel {
    type Panel<const WIDTH: usize>: Send + Sync;

    /// Rows that are missing from a full panel are zeros.
    fn pack<const WIDTH: usize>(
        plan: &Plan,
        matrix: &Matrix,
        rows: Range<usize>,
    ) -> Self::Panel<WIDTH>;

    /// The tile holds c at first.
    fn multiply<S: Simd>(
        simd: S,
        plan: &Plan,
        a: &Self::Panel<ROWS>,
        b: &Self::Panel<COLUMNS>,
        tile: &mut Tile,
    );
}

pub(crate) fn best_level() -> Level {
    let level = Level::new();
    // fearless_simd's own switch, which is how AVX2 is timed on a processor with AVX-512.
    #[cfg(all(target_arch = "x86_64", disable_dispatch_avx512))]
    let level = level.as_avx2().map_or(level, Level::Avx2);
    level
}

/// `d` holds c at first, and is not empty.
pub(crate) fn multiply(plan: &Plan, level: Level, threads: Threads, d: &mut [f32]) {
    match plan.unit.chip {
        Chip::Exact => multiply_with::<exact::Exact>(plan, level, threads, d),
        _ => multiply_with::<blocks::Blocks>(plan, level, threads, d),
    }
}

fn multiply_with<K: Kernel>(plan: &Plan, level: Level, threads: Threads, d: &mut [f32]) {
    let [columns, depth] = plan.b.shape();
    let slab_columns = (SLAB_ELEMENTS / depth.max(1)).max(1).next_multiple_of(COLUMNS);
    let bands = if threads == Threads::One { 1 } else { 4 * rayon::current_num_threads() };
    let band_rows = plan.a.rows.div_ceil(bands).next_multiple_of(ROWS).min(BAND_ROWS);
    for slab in cut(0..columns, slab_columns) {
        let pack = |columns: Range<usize>| (K::pack(plan, &plan.b, columns.clone()), columns);
        let pieces: Vec<_> = cut(slab, COLUMNS).collect();
        let panels: Vec<_> = match threads {
            Threads::One => pieces.into_iter().map(pack).collect(),
            Threads::All => pieces.into_par_iter().map(pack).collect(),
        };
        let band = |(index, d)| multiply_band::<K>(plan, level, index * band_rows, &panels, d);
        match threads {
            Threads::One => d.chunks_mut(band_rows * columns).enumerate().for_each(band),
            Threads::All => d.par_chunks_mut(band_rows * columns).enumerate().for_each(band),
        }
    }
}

fn multiply_band<K: Kernel>(
    plan: &Plan,
    level: Level,
    first_row: usize,
    b_panels: &[(K::Panel<COLUMNS>, Range<usize>)],
    d: &mut [f32],
) {
    let width = plan.b.rows;
    let rows = first_row..first_row + d.len() / width;
    let a_panels: Vec<_> = cut(rows, ROWS).map(|rows| K::pack(plan, &plan.a, rows)).collect();
    for (b, columns) in b_panels {
        for (a, d) in a_panels.iter().zip(d.chunks_mut(ROWS * width)) {
            let mut tile = [[0.0; COLUMNS]; ROWS];
            for (tile_row, c) in tile.iter_mut().zip(d.chunks(width)) {
                tile_row[..columns.len()].copy_from_slice(&c[columns.clone()]);
            }
            multiply_tile::<K>(plan, level, a, b, &mut tile);
            for (tile_row, d) in tile.iter().zip(d.chunks_mut(width)) {
                for (d, &result) in d[columns.clone()].iter_mut().zip(tile_row) {
                    *d = if result.is_nan() { NAN } else { result };
                }
            }
        }
    }
}

/// On x86-64 it leaves out SSE4.2, which few processors stop at, to build faster.
fn multiply_tile<K: Kernel>(
    plan: &Plan,
    level: Level,
    a: &K::Panel<ROWS>,
    b: &K::Panel<COLUMNS>,
    tile: &mut Tile,
) {
    #[cfg(target_arch = "x86_64")]
    match level {
        Level::Avx512(simd) => K::multiply(simd, plan, a, b, tile),
        Level::Avx2(simd) => K::multiply(simd, plan, a, b, tile),
        _ => K::multiply(level.as_sse2().expect("SSE2 is part of x86-64"), plan, a, b, tile),
    }
    #[cfg(not(target_arch = "x86_64"))]
    fearless_simd::dispatch!(level, simd => K::multiply(simd, plan, a, b, tile));
}
