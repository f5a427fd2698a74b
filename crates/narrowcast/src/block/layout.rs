use core::ops::Range;

use super::{Block, Scheme};
use crate::Error;

/// A [`Scheme`] applied to a tensor of one shape: the sizes of its two buffers.
///
/// The elements are packed end to end, with no gap between rows. The scales are a row-major grid
/// with one entry for each block: its scale, and then its [`Offset`](crate::Offset) if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockLayout {
    scheme: Scheme,
    pub(super) rows: usize,
    pub(super) row_length: usize,
    /// The rows and the columns of a block: each at least 1, and no more than the tensor has.
    pub(super) block: [usize; 2],
    /// The rows and the columns of the grid of scales.
    pub(super) grid: [usize; 2],
}

/// Some blocks of a tensor, as a tensor of their own, and where they lie in its buffers.
pub(super) struct Piece {
    pub layout: BlockLayout,
    pub elements: Range<usize>,
    pub scales: Range<usize>,
}

impl Scheme {
    /// The layout of `count` elements in rows of `row_length`. Any leading dimensions count as rows.
    ///
    /// # Errors
    ///
    /// If the elements do not make whole rows, or would not fit in memory.
    #[inline(always)]
    pub fn layout(self, count: usize, row_length: usize) -> Result<BlockLayout, Error> {
        let rows = if count == row_length {
            count.min(1)
        } else {
            count.checked_div(row_length).unwrap_or(0)
        };
        if rows * row_length != count {
            return Err(Error::invalid("the number of values is not a multiple of the row length"));
        }
        if count > usize::MAX / (size_of::<f32>() << self.offset().is_some() as u32) {
            return Err(Error::invalid("the element count is too large for any buffer"));
        }
        // The usual case comes first, for short calls.
        if let Block::Group(width) = self.block()
            && width.is_power_of_two()
            && row_length & (width - 1) == 0
            && rows > 0
        {
            let grid = [rows, row_length >> width.trailing_zeros()];
            return Ok(BlockLayout { scheme: self, rows, row_length, block: [1, width], grid });
        }
        let (height, width) = match self.block() {
            Block::Group(length) => (1, length),
            Block::Row => (1, row_length),
            Block::Tensor => (rows, row_length),
            Block::Tile { rows, columns } => (rows, columns),
        };
        let block = [height.min(rows).max(1), width.min(row_length).max(1)];
        let grid = [rows.div_ceil(block[0]), row_length.div_ceil(block[1])];
        Ok(BlockLayout { scheme: self, rows, row_length, block, grid })
    }
}

impl BlockLayout {
    /// The scheme.
    #[inline]
    pub const fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// The number of elements.
    #[inline]
    pub const fn count(&self) -> usize {
        self.rows * self.row_length
    }

    /// The number of elements in a row.
    #[inline]
    pub const fn row_length(&self) -> usize {
        self.row_length
    }

    /// The length of the buffer of elements.
    #[inline]
    pub const fn element_bytes(&self) -> usize {
        let bits = self.scheme.codes.traits().bits;
        self.count() / 8 * bits + (self.count() % 8 * bits).div_ceil(8)
    }

    /// The rows and columns of the grid of scales.
    #[inline]
    pub const fn scale_shape(&self) -> [usize; 2] {
        self.grid
    }

    /// The length of the buffer of scales, which holds any offsets too.
    #[inline]
    pub const fn scale_bytes(&self) -> usize {
        self.blocks() * self.scheme.bytes_per_block()
    }

    #[inline]
    pub(super) const fn blocks(&self) -> usize {
        self.grid[0] * self.grid[1]
    }

    /// The piece that some whole rows make.
    #[inline(always)]
    pub(super) fn rows(&self, rows: Range<usize>) -> Result<Piece, Error> {
        if rows.start > rows.end || rows.end > self.rows {
            return Err(Error::invalid("the range is not within the tensor's rows"));
        }
        let [height, width] = self.block;
        let grid_rows = match height {
            1 => rows.clone(),
            _ if rows.is_empty() => 0..0,
            _ => rows.start / height..rows.end.div_ceil(height),
        };
        if grid_rows.len() > 1 && grid_rows.start * height != rows.start {
            return Err(Error::invalid("rows of several tiles must start at the top of one"));
        }
        let before = Self { rows: rows.start, ..*self };
        if !(before.count() % 8 * self.scheme.codes.traits().bits).is_multiple_of(8) {
            return Err(Error::invalid("the first row starts within a byte"));
        }
        let layout = Self {
            rows: rows.len(),
            block: [height.min(rows.len()).max(1), width],
            grid: [grid_rows.len(), self.grid[1]],
            ..*self
        };
        let first_scale = grid_rows.start * self.grid[1] * self.scheme.bytes_per_block();
        Ok(Piece {
            layout,
            elements: before.element_bytes()..before.element_bytes() + layout.element_bytes(),
            scales: first_scale..first_scale + layout.scale_bytes(),
        })
    }

    /// The piece that a range of elements makes, as one row. The blocks must be groups that fill the
    /// rows, and `range` must start at a block and at a whole byte.
    pub(super) fn piece(&self, range: Range<usize>) -> Piece {
        let row_of =
            |count| self.scheme.layout(count, count).expect("a piece is no larger than its tensor");
        let [before, layout] = [range.start, range.len()].map(row_of);
        Piece {
            layout,
            elements: before.element_bytes()..before.element_bytes() + layout.element_bytes(),
            scales: before.scale_bytes()..before.scale_bytes() + layout.scale_bytes(),
        }
    }

    #[inline]
    pub(super) fn check(&self, elements: &[u8], scales: &[u8]) -> Result<(), Error> {
        Error::check_length("buffer of elements", self.element_bytes(), elements.len())?;
        Error::check_length("buffer of scales", self.scale_bytes(), scales.len())
    }
}
