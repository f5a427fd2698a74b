//! Moves the items of a window: transposing, cropping and padding.

use std::ops::Range;

use super::split;
use crate::error::Result;
use crate::io::Window;

/// Fills `items` with a window of a stack of `height` × `width` matrices. `read` gives windows of
/// the stack of their transposes.
pub(super) fn read_transposed<T: Copy>(
    window: &Window,
    [height, width]: [u64; 2],
    mut items: &mut [T],
    mut read: impl FnMut(&Window) -> Result<Vec<T>>,
) -> Result<()> {
    for rows in split(window.rows.clone(), height) {
        let matrix = rows.start / height;
        let stored = Window {
            rows: matrix * width + window.columns.start..matrix * width + window.columns.end,
            columns: rows.start - matrix * height..rows.end - matrix * height,
        };
        let piece = items.split_off_mut(..stored.count()).expect("the items fill the window");
        transpose(&read(&stored)?, stored.width(), piece);
    }
    Ok(())
}

/// `from` has rows of `width` items, which become the columns of `to`.
fn transpose<T: Copy>(from: &[T], width: usize, to: &mut [T]) {
    // Rows a power of two apart compete for the same lines of the cache, so few are read at once.
    const BAND: usize = 8;
    let height = from.len() / width;
    let mut bands = from.chunks_exact(BAND * width);
    for (index, band) in bands.by_ref().enumerate() {
        let rows: [&[T]; BAND] = std::array::from_fn(|row| &band[row * width..][..width]);
        for (column, line) in (0..width).zip(to.chunks_exact_mut(height)) {
            line[index * BAND..][..BAND].copy_from_slice(&rows.map(|row| row[column]));
        }
    }
    for (row, items) in (height / BAND * BAND..).zip(bands.remainder().chunks_exact(width)) {
        to[row..].iter_mut().step_by(height).zip(items).for_each(|(to, from)| *to = *from);
    }
}

/// Keeps these columns of rows that are `width` bytes long. Any beyond the end are zeros.
pub(super) fn reframe(bytes: &mut Vec<u8>, width: usize, columns: Range<usize>) {
    if columns == (0..width) {
        return;
    }
    let mut framed = vec![0; bytes.len() / width * columns.len()];
    for (row, frame) in bytes.chunks_exact(width).zip(framed.chunks_exact_mut(columns.len())) {
        let kept = &row[columns.start..columns.end.min(width)];
        frame[..kept.len()].copy_from_slice(kept);
    }
    *bytes = framed;
}

/// The runs of consecutive positions that a window covers in a matrix of rows `width` long.
pub(super) fn runs(window: &Window, width: u64) -> impl Iterator<Item = Range<u64>> {
    let rows_at_once = if window.width() as u64 == width { window.height() } else { 1 };
    let length = (rows_at_once * window.width()) as u64;
    let starts = window.rows.clone().step_by(rows_at_once);
    starts
        .map(move |row| row * width + window.columns.start)
        .map(move |start| start..start + length)
}
