//! The fast product: the definition's steps in SIMD lanes, with one result in each lane.
//!
//! Both operands are decoded once into *panels*, which hold a few rows side by side for each k.
//! A panel of a and one of b give a *tile* of results. To bound the memory, only a *slab* of b's rows
//! and a *window* of k are decoded at a time. A *band* of a's rows is one task for a thread.
//!
//! ```text
//! for each slab of b's rows, and each window of k:    pack its panels
//!     for each band of a's rows, in parallel:         pack its panels
//!         for each panel of b, and each of a:
//!             advance the tile's sums through the window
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
mod threads;

use std::collections::VecDeque;
use std::ops::Range;

use fearless_simd::{Level, Simd};

use crate::accumulator::NAN;
use crate::plan::Plan;
use crate::promotion::{Segment, cut};
use crate::{Chip, Matrix};
pub(crate) use threads::Threads;

/// The rows of a tile. Their sums are independent, which hides the latency of each.
const ROWS: usize = 4;
/// The columns of a tile: the lanes of the widest vector.
const COLUMNS: usize = 16;
/// The most of k that is packed at once. It is a multiple of every unit's block. The unit tests
/// shorten it, so that small products cross several windows.
const WINDOW: usize = if cfg!(test) { 128 } else { 1 << 13 };
/// The elements of b that are packed at once. With the window, this bounds the memory.
const SLAB_ELEMENTS: usize = WINDOW << 9;
/// The most rows of a that take turns with a panel of b, while that is in the cache.
const BAND_ROWS: usize = 32;

type Tile = [[f32; COLUMNS]; ROWS];

/// Some of k.
struct Window {
    k: Range<usize>,
    /// Empty without a promotion.
    segments: Vec<Segment>,
}

/// One way to compute tiles: a chip's, or the exact one.
trait Kernel {
    type Panel<const WIDTH: usize>: Send + Sync;
    /// What a tile carries from one window to the next.
    type Sums: Send;

    /// Rows that are missing from a full panel are zeros.
    fn pack<const WIDTH: usize>(
        plan: &Plan,
        matrix: &Matrix,
        rows: Range<usize>,
        window: &Window,
    ) -> Self::Panel<WIDTH>;

    fn start(c: Tile) -> Self::Sums;

    fn advance<S: Simd>(
        simd: S,
        plan: &Plan,
        window: &Window,
        a: &Self::Panel<ROWS>,
        b: &Self::Panel<COLUMNS>,
        sums: &mut Self::Sums,
    );

    /// The result that lies at `in_tile` and at `in_d`.
    fn result(plan: &Plan, sums: &Self::Sums, in_tile: [usize; 2], in_d: [usize; 2]) -> f32;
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
    let slab_columns = (SLAB_ELEMENTS / depth.clamp(1, WINDOW)).next_multiple_of(COLUMNS);
    let band_rows = plan.a.rows.div_ceil(threads.tasks()).next_multiple_of(ROWS).min(BAND_ROWS);
    let band = |(index, d)| Band::<K> { first_row: index * band_rows, d, paused: VecDeque::new() };
    let mut bands: Vec<_> = d.chunks_mut(band_rows * columns).enumerate().map(band).collect();

    for slab in cut(0..columns, slab_columns) {
        let pieces: Vec<_> = cut(slab, COLUMNS).collect();
        for start in (0..depth.max(1)).step_by(WINDOW) {
            let k = start..depth.min(start + WINDOW);
            let segments = plan.promotion.map(|promotion| promotion.segments(k.clone()));
            let window = Window { k, segments: segments.unwrap_or_default() };
            let pack = |columns: &Range<usize>| {
                (K::pack(plan, &plan.b, columns.clone(), &window), columns.clone())
            };
            let panels = threads.map(&pieces, pack);
            threads.for_each(&mut bands, |band| band.advance(plan, level, &window, &panels));
        }
    }
}

/// Some whole rows of d.
struct Band<'a, K: Kernel> {
    first_row: usize,
    d: &'a mut [f32],
    /// The sums of the slab's tiles, in order, between two windows.
    paused: VecDeque<K::Sums>,
}

impl<K: Kernel> Band<'_, K> {
    fn advance(
        &mut self,
        plan: &Plan,
        level: Level,
        window: &Window,
        b_panels: &[(K::Panel<COLUMNS>, Range<usize>)],
    ) {
        let [width, depth] = plan.b.shape();
        let pack = |rows: Range<usize>| (K::pack(plan, &plan.a, rows.clone(), window), rows);
        let rows = self.first_row..self.first_row + self.d.len() / width;
        let a_panels: Vec<_> = cut(rows, ROWS).map(pack).collect();
        for (b, columns) in b_panels {
            for ((a, rows), d) in a_panels.iter().zip(self.d.chunks_mut(ROWS * width)) {
                let mut sums = if window.k.start == 0 {
                    let mut tile = [[0.0; COLUMNS]; ROWS];
                    for (tile_row, c) in tile.iter_mut().zip(d.chunks(width)) {
                        tile_row[..columns.len()].copy_from_slice(&c[columns.clone()]);
                    }
                    K::start(tile)
                } else {
                    self.paused.pop_front().expect("every window has the same tiles")
                };
                advance_tile::<K>(plan, level, window, a, b, &mut sums);
                if window.k.end < depth {
                    self.paused.push_back(sums);
                    continue;
                }
                for (row, d) in d.chunks_mut(width).enumerate() {
                    for (column, d) in d[columns.clone()].iter_mut().enumerate() {
                        let in_d = [rows.start + row, columns.start + column];
                        let result = K::result(plan, &sums, [row, column], in_d);
                        *d = if result.is_nan() { NAN } else { result };
                    }
                }
            }
        }
    }
}

/// On x86-64 it leaves out SSE4.2, which few processors stop at, to build faster.
fn advance_tile<K: Kernel>(
    plan: &Plan,
    level: Level,
    window: &Window,
    a: &K::Panel<ROWS>,
    b: &K::Panel<COLUMNS>,
    sums: &mut K::Sums,
) {
    #[cfg(target_arch = "x86_64")]
    match level {
        Level::Avx512(simd) => K::advance(simd, plan, window, a, b, sums),
        Level::Avx2(simd) => K::advance(simd, plan, window, a, b, sums),
        _ => {
            let simd = level.as_sse2().expect("SSE2 is part of x86-64");
            K::advance(simd, plan, window, a, b, sums);
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    fearless_simd::dispatch!(level, simd => K::advance(simd, plan, window, a, b, sums));
}
