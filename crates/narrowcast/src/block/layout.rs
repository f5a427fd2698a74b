use core::iter;
use core::ops::Range;

use super::{Block, Scheme, TILE};
use crate::Error;

/// A [`Scheme`] applied to a tensor of one shape: the sizes of its two buffers.
///
/// The elements are packed end to end, with no gap between rows. The scales are a row-major grid
/// with one entry for each block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockLayout {
    scheme: Scheme,
    rows: usize,
    row_length: usize,
    /// The extent of a block, each at least 1.
    pub(super) block_rows: usize,
    pub(super) block_columns: usize,
}

/// Consecutive elements of one row and one block.
pub(super) struct Segment {
    pub block: usize,
    pub elements: Range<usize>,
}

/// Consecutive elements of consecutive blocks, which an express loop can take.
pub(super) struct Stretch {
    pub count: usize,
    /// The first block, and how many of its elements lie before the stretch.
    pub block: usize,
    pub skipped: usize,
    /// A block has 2^`shift` elements.
    pub shift: u32,
}

impl Scheme {
    /// The layout of `count` elements in rows of `row_length`. Any leading dimensions count as rows.
    ///
    /// # Errors
    ///
    /// If the elements do not make whole rows, or would not fit in memory.
    pub fn layout(self, count: usize, row_length: usize) -> Result<BlockLayout, Error> {
        if !count.is_multiple_of(row_length) {
            return Err(Error::invalid("the number of values is not a multiple of the row length"));
        }
        if count > usize::MAX / size_of::<f32>() {
            return Err(Error::invalid("the element count is too large for any buffer"));
        }
        let rows = count.checked_div(row_length).unwrap_or(0);
        let (block_rows, block_columns) = match self.block() {
            Block::Group(length) => (1, length),
            Block::Row => (1, row_length),
            Block::Tensor => (rows, row_length),
            Block::Tile { rows, columns } => (rows, columns),
        };
        let (block_rows, block_columns) =
            (block_rows.min(rows).max(1), block_columns.min(row_length).max(1));
        Ok(BlockLayout { scheme: self, rows, row_length, block_rows, block_columns })
    }
}

impl BlockLayout {
    /// The scheme.
    pub const fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// The number of elements.
    pub const fn count(&self) -> usize {
        self.rows * self.row_length
    }

    /// The number of elements in a row.
    pub const fn row_length(&self) -> usize {
        self.row_length
    }

    /// The length of the buffer of elements.
    pub const fn element_bytes(&self) -> usize {
        self.byte_of(self.count())
    }

    /// The rows and columns of the grid of scales.
    pub const fn scale_shape(&self) -> [usize; 2] {
        [self.rows.div_ceil(self.block_rows), self.row_length.div_ceil(self.block_columns)]
    }

    /// The length of the buffer of scales.
    pub const fn scale_bytes(&self) -> usize {
        self.blocks() * self.scheme.scale().bytes()
    }

    pub(super) const fn blocks(&self) -> usize {
        self.scale_shape()[0] * self.scale_shape()[1]
    }

    /// The bytes that the elements before `index` take.
    pub(super) const fn byte_of(&self, index: usize) -> usize {
        self.scheme.element().packed_bytes(index as u64).expect("elements are at most a byte")
            as usize
    }

    pub(super) fn check(&self, elements: &[u8], scales: &[u8]) -> Result<(), Error> {
        Error::check_length("buffer of elements", self.element_bytes(), elements.len())?;
        Error::check_length("buffer of scales", self.scale_bytes(), scales.len())
    }

    /// Whether every tile is whole blocks, which make one stretch.
    pub(super) fn is_regular(&self) -> bool {
        let length = self.block_columns;
        self.block_rows == 1
            && length.is_power_of_two()
            && (16..=TILE).contains(&length)
            && self.row_length.is_multiple_of(length)
    }

    /// The stretch that starts `range`, if this layout has stretches. Each starts at a multiple of 16.
    fn stretch(&self, range: Range<usize>) -> Option<Stretch> {
        /// Each row is a stretch of its own, which must be worth starting a loop for.
        const SHORTEST_ROW: usize = 64;
        let (length, across) = (self.block_columns, self.scale_shape()[1]);
        let (start, count, endless) = (range.start, range.len(), usize::BITS - 1);
        if self.is_regular() {
            let shift = length.ilog2();
            return Some(Stretch { count, block: start >> shift, skipped: start % length, shift });
        }
        if self.blocks() == 1 {
            return Some(Stretch { count, block: 0, skipped: 0, shift: endless });
        }
        let (row, column) = (start / self.row_length, start % self.row_length);
        let serves = across == 1 || length.is_power_of_two() && length >= 16;
        (serves && self.row_length >= SHORTEST_ROW && self.row_length.is_multiple_of(16)).then(
            || Stretch {
                count: count.min(self.row_length - column),
                block: row / self.block_rows * across + column / length,
                skipped: column % length,
                shift: if across == 1 { endless } else { length.ilog2() },
            },
        )
    }

    /// Covers `range`, which starts at a multiple of 16. `work` returns how many elements it did. Given
    /// a stretch, it may shorten that, and stop early. It then gets up to a tile without one, and must
    /// do all of it.
    pub(super) fn traverse(
        &self,
        Range { mut start, end }: Range<usize>,
        mut work: impl FnMut(Range<usize>, Option<&mut Stretch>) -> usize,
    ) {
        while start < end {
            let mut left = end - start;
            if let Some(mut stretch) = self.stretch(start..end) {
                let done = work(start..start + stretch.count, Some(&mut stretch));
                (start, left) = (start + done, stretch.count - done);
            }
            if left > 0 {
                start += work(start..start + left.min(TILE), None);
            }
        }
    }

    /// The elements of a block that is one row high.
    pub(super) fn elements_of(&self, block: usize) -> Range<usize> {
        let across = self.scale_shape()[1];
        let (row_start, left) =
            (block / across * self.row_length, block % across * self.block_columns);
        row_start + left..row_start + self.row_length.min(left + self.block_columns)
    }

    /// Splits a non-empty range of elements at the edges of rows and blocks.
    pub(super) fn segments(
        &self,
        Range { mut start, end }: Range<usize>,
    ) -> impl Iterator<Item = Segment> + use<> {
        let Self { row_length, block_rows, block_columns, .. } = *self;
        let across = self.scale_shape()[1];
        iter::from_fn(move || {
            (start < end).then(|| {
                let (row, column) = (start / row_length, start % row_length);
                let length = (block_columns - column % block_columns)
                    .min(row_length - column)
                    .min(end - start);
                start += length;
                Segment {
                    block: row / block_rows * across + column / block_columns,
                    elements: start - length..start,
                }
            })
        })
    }
}

/// Cuts a range into pieces of `length`, but for the last.
pub(super) fn pieces(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}
