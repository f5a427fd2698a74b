//! Cuts a tensor, seen as a matrix, into rectangles of bounded size.

use std::ops::Range;

use super::CHUNK;

/// A rectangle of a matrix, or of its bytes.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub rows: Range<u64>,
    pub columns: Range<u64>,
}

impl Window {
    pub(crate) fn height(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }

    pub(crate) fn width(&self) -> usize {
        (self.columns.end - self.columns.start) as usize
    }

    pub(crate) fn count(&self) -> usize {
        self.height() * self.width()
    }

    /// Whether it has the matrix's first element.
    pub(crate) fn is_first(&self) -> bool {
        self.rows.start == 0 && self.columns.start == 0
    }

    /// The same rectangle in bytes, for elements of `bits` bits that start at a whole byte.
    pub(crate) fn in_bytes(&self, bits: u32) -> Self {
        let [start, end] = [self.columns.start, self.columns.end]
            .map(|column| (column * u64::from(bits)).div_ceil(8));
        Self { rows: self.rows.clone(), columns: start..end }
    }

    /// The blocks of this extent that it touches, as a window of their grid.
    pub(crate) fn in_blocks(&self, [rows, columns]: [u64; 2]) -> Self {
        let span = |range: &Range<u64>, extent| range.start / extent..range.end.div_ceil(extent);
        Self { rows: span(&self.rows, rows), columns: span(&self.columns, columns) }
    }

    /// The row and column in the matrix of this window's `index`th element.
    pub(crate) fn locate(&self, index: usize) -> [u64; 2] {
        [
            self.rows.start + (index / self.width()) as u64,
            self.columns.start + (index % self.width()) as u64,
        ]
    }
}

/// The windows that cover a matrix, numbered row by row.
#[derive(Clone, Copy)]
pub(crate) struct Windows {
    matrix: [u64; 2],
    size: [u64; 2],
}

impl Windows {
    /// Windows of whole `unit`s, and of whole rows where those fit a chunk. A unit fits a chunk.
    pub(crate) fn new(matrix: [u64; 2], unit: [u64; 2]) -> Self {
        Self::with_chunk(CHUNK, matrix, unit)
    }

    /// The same for a chunk of another number of elements.
    pub(crate) fn with_chunk(
        chunk: u64,
        matrix: [u64; 2],
        [unit_rows, unit_columns]: [u64; 2],
    ) -> Self {
        let columns = matrix[1].max(1);
        let size = match chunk / unit_rows / columns {
            0 => [unit_rows, chunk / unit_rows / unit_columns * unit_columns],
            units => [units * unit_rows, columns],
        };
        Self { matrix, size }
    }

    pub(crate) fn splits_rows(&self) -> bool {
        self.size[1] < self.matrix[1]
    }

    pub(crate) fn len(&self) -> u64 {
        self.matrix[0].div_ceil(self.size[0]) * self.across()
    }

    pub(crate) fn get(&self, index: u64) -> Window {
        let span = |axis: usize, at: u64| {
            at * self.size[axis]..self.matrix[axis].min((at + 1) * self.size[axis])
        };
        Window { rows: span(0, index / self.across()), columns: span(1, index % self.across()) }
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Window> {
        (0..self.len()).map(move |index| self.get(index))
    }

    fn across(&self) -> u64 {
        self.matrix[1].div_ceil(self.size[1])
    }
}
