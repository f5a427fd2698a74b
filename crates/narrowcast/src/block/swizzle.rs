//! The layout in which Blackwell's matrix instructions read one-byte scales.

use core::ops::Range;

use crate::Error;

const TILE_ROWS: usize = 128;
const TILE_COLUMNS: usize = 4;
/// A tile's rows are dealt out to this many lines.
const LINES: usize = 32;

/// The length of a grid of one-byte scales once it is [swizzled](swizzle), or `None` if that exceeds
/// `usize`. `shape` is the grid's rows and columns, as [`scale_shape`](crate::BlockLayout::scale_shape)
/// gives them.
pub const fn swizzled_bytes(shape: [usize; 2]) -> Option<usize> {
    let rows = shape[0].checked_next_multiple_of(TILE_ROWS);
    let columns = shape[1].checked_next_multiple_of(TILE_COLUMNS);
    match (rows, columns) {
        (Some(rows), Some(columns)) => rows.checked_mul(columns),
        _ => None,
    }
}

/// Lays a row-major grid of one-byte scales out as cuBLAS and `tcgen05.mma` take them.
///
/// The grid is padded with zeros to tiles of 128 rows and 4 columns, which follow one another in
/// row-major order. Within a tile, the scale of row `r` and column `c` is byte
/// `r % 32 * 16 + r / 32 * 4 + c`.
///
/// ```
/// use narrowcast::{Quantizer, Scheme, swizzle, swizzled_bytes};
///
/// let quantized = Quantizer::new(Scheme::MXFP8).quantize(&[256.0_f32; 40 * 64], 64)?;
/// let shape = quantized.layout().scale_shape();
/// let mut swizzled = vec![0; swizzled_bytes(shape).unwrap()];
/// swizzle(quantized.scales(), shape, &mut swizzled)?;
/// assert_eq!(swizzled.len(), 512);
/// // Rows 0, 32 and 64, of which the last is padding.
/// assert_eq!(swizzled[..12], [127, 127, 0, 0, 127, 127, 0, 0, 0, 0, 0, 0]);
/// # Ok::<(), narrowcast::Error>(())
/// ```
///
/// # Errors
///
/// Unless `scales` has one byte for each entry of `shape`, and `swizzled` has [`swizzled_bytes`].
pub fn swizzle(scales: &[u8], shape: [usize; 2], swizzled: &mut [u8]) -> Result<(), Error> {
    check(scales, shape, swizzled)?;
    swizzled.fill(0);
    for_each_run(shape, |run, start| swizzled[start..][..run.len()].copy_from_slice(&scales[run]));
    Ok(())
}

/// The inverse of [`swizzle`]. It ignores the padding.
///
/// # Errors
///
/// As for [`swizzle`].
pub fn unswizzle(swizzled: &[u8], shape: [usize; 2], scales: &mut [u8]) -> Result<(), Error> {
    check(scales, shape, swizzled)?;
    for_each_run(shape, |run, start| {
        let source = &swizzled[start..][..run.len()];
        scales[run].copy_from_slice(source);
    });
    Ok(())
}

fn check(scales: &[u8], shape: [usize; 2], swizzled: &[u8]) -> Result<(), Error> {
    let length =
        swizzled_bytes(shape).ok_or(Error::invalid("the shape is too large for any buffer"))?;
    Error::check_length("buffer of scales", shape[0] * shape[1], scales.len())?;
    Error::check_length("buffer of swizzled scales", length, swizzled.len())
}

/// Calls `copy` on each run of the grid that stays together, with the place where it goes.
#[inline(always)]
fn for_each_run([rows, columns]: [usize; 2], mut copy: impl FnMut(Range<usize>, usize)) {
    const TILE: usize = TILE_ROWS * TILE_COLUMNS;
    let whole_tiles = columns / TILE_COLUMNS;
    for row in 0..if columns == 0 { 0 } else { rows } {
        let within = row % LINES * (TILE / LINES) + row % TILE_ROWS / LINES * TILE_COLUMNS;
        let place = row / TILE_ROWS * columns.div_ceil(TILE_COLUMNS) * TILE + within;
        // Apart from the last run, each has a constant length, and is one load and one store.
        for tile in 0..whole_tiles {
            let start = row * columns + tile * TILE_COLUMNS;
            copy(start..start + TILE_COLUMNS, place + tile * TILE);
        }
        if !columns.is_multiple_of(TILE_COLUMNS) {
            let start = row * columns + whole_tiles * TILE_COLUMNS;
            copy(start..(row + 1) * columns, place + whole_tiles * TILE);
        }
    }
}
