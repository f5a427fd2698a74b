//! A bundle of blocks, transposed: column `i` has the `i`th value of each block, one to a lane.

use arrayvec::ArrayVec;
use fearless_simd::prelude::*;

use crate::simd::isa;
use crate::simd::lanes::*;
use crate::simd::wide::Wide;

/// Columns come this many at a time. Zeros pad them, which change no error.
pub(super) const BATCH: usize = 16;

/// The most columns that are held at once. A longer block comes in several *parts*.
pub(super) const HELD: usize = 128;

pub(super) type Batches<S> = ArrayVec<[<S as Simd>::f32s; BATCH], { HELD / BATCH }>;

/// Fills the batches from the given column on.
pub(super) type Transpose<S> = fn(S, &Bundle<'_>, usize, &mut Batches<S>);

#[derive(Clone, Copy)]
pub(super) struct Bundle<'a> {
    /// The blocks, end to end. The last may be short.
    pub values: &'a [u8],
    pub block_width: usize,
    /// Whether the columns keep the values' signs.
    pub signed: bool,
}

pub(super) struct Columns<'a, S: Simd> {
    bundle: Bundle<'a>,
    transpose: Transpose<S>,
    batches: Batches<S>,
    /// Which part the batches have.
    held: Option<usize>,
}

impl<'a, S: Simd> Columns<'a, S> {
    #[inline(always)]
    pub(super) fn new(bundle: Bundle<'a>, transpose: Transpose<S>) -> Self {
        Self { bundle, transpose, batches: ArrayVec::new(), held: None }
    }

    /// Goes on to other blocks of the same shape.
    #[inline(always)]
    pub(super) fn start_bundle(&mut self, values: &'a [u8]) {
        self.bundle.values = values;
        self.held = None;
    }

    #[inline(always)]
    pub(super) fn block_width(&self) -> usize {
        self.bundle.block_width
    }

    /// How many parts the columns come in. Most blocks have one, which is then transposed only once.
    #[inline(always)]
    pub(super) fn parts(&self) -> usize {
        self.bundle.block_width.div_ceil(HELD)
    }

    #[inline(always)]
    pub(super) fn part(&mut self, simd: S, part: usize) -> &[[S::f32s; BATCH]] {
        if self.held != Some(part) {
            self.held = Some(part);
            (self.transpose)(simd, &self.bundle, part * HELD, &mut self.batches);
        }
        &self.batches
    }

    /// The largest magnitude of each block. It compares bits, so a NaN exceeds everything.
    #[inline(always)]
    pub(super) fn maxima(&mut self, simd: S) -> S::f32s {
        let mut maxima = splat(simd, 0);
        for part in 0..self.parts() {
            for batch in self.part(simd, part) {
                for column in batch {
                    maxima = maxima.max(column.bitcast::<Lanes<S>>() & F32_MAGNITUDE);
                }
            }
        }
        floats::<S>(maxima)
    }
}

#[inline(never)]
pub(super) fn transpose<S: Simd, W: Wide>(
    simd: S,
    bundle: &Bundle<'_>,
    first: usize,
    batches: &mut Batches<S>,
) {
    simd.vectorize(
        #[inline(always)]
        || transpose_batches::<S, W>(simd, bundle, first, batches),
    );
}

#[cfg_attr(not(unoptimised), inline(always))]
fn transpose_batches<S: Simd, W: Wide>(
    simd: S,
    bundle: &Bundle<'_>,
    first: usize,
    batches: &mut Batches<S>,
) {
    let Bundle { values, block_width, signed } = *bundle;
    let block_bytes = block_width * W::BYTES;
    let row_bytes = BATCH * W::BYTES;
    let rows_bytes = S::f32s::LEN * row_bytes;
    let is_whole = values.len() == S::f32s::LEN * block_bytes && block_width.is_multiple_of(BATCH);
    let kept_bits = if signed { -1 } else { F32_MAGNITUDE };
    let mut gathered;
    batches.clear();
    for start in (first..block_width.min(first + HELD)).step_by(BATCH) {
        // One row of each block, end to end.
        let offset = start * W::BYTES;
        let rows = if is_whole && block_width == BATCH {
            values
        } else {
            gathered = [0; MAX_LANES * BATCH * size_of::<f32>()];
            for (block, row) in values.chunks(block_bytes).zip(gathered.chunks_exact_mut(row_bytes))
            {
                match block.get(offset..).unwrap_or_default() {
                    rest if rest.len() >= row_bytes => row.copy_from_slice(&rest[..row_bytes]),
                    rest => row[..rest.len()].copy_from_slice(rest),
                }
            }
            &gathered[..]
        };
        if is_whole {
            isa::read_ahead(&values[start / BATCH * rows_bytes..][..rows_bytes]);
        }

        // Each round of unzipping moves one bit of a lane's index into the vector's index.
        let count = rows_bytes / S::u8s::LEN;
        let rows = &rows[..rows_bytes];
        let mut vectors = [splat(simd, 0); BATCH];
        for (index, vector) in vectors[..count].iter_mut().enumerate() {
            *vector = load(simd, rows, index);
        }
        for _ in 0..count.ilog2() {
            let before = vectors;
            for pair in 0..count / 2 {
                let [even, odd] = isa::unzip(simd, before[2 * pair], before[2 * pair + 1]);
                vectors[pair] = isa::order_unzipped(simd, even);
                vectors[pair + count / 2] = isa::order_unzipped(simd, odd);
            }
        }
        let mut batch = [S::f32s::splat(simd, 0.0); BATCH];
        for (index, column) in batch.iter_mut().enumerate() {
            let codes = match (W::BYTES, index % 2) {
                (2, 0) => vectors[index / 2] << 16,
                (2, _) => vectors[index / 2] & !0xFFFF,
                _ => vectors[index],
            };
            *column = floats::<S>(W::from_top(simd, codes & kept_bits));
        }
        batches.push(batch);
    }
}
