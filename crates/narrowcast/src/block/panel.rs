//! Cuts a tensor into panels: runs of neighbouring blocks, small enough to stay in the cache between
//! being measured and being encoded.

use core::ops::Range;

use super::BlockLayout;

/// The most blocks in a panel.
pub(super) const MAX_BLOCKS: usize = 256;

/// Blocks that lie side by side, so that their scales are consecutive.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    /// The index of the first element.
    pub start: usize,
    pub height: usize,
    pub width: usize,
    /// From one row to the next.
    pub stride: usize,
    /// From its first element to that of the next panel.
    pub ahead: usize,
    pub first_block: usize,
    pub blocks: usize,
    /// The last block may be narrower.
    pub block_width: usize,
}

impl Panel {
    /// The `index`th block alone.
    #[inline]
    pub(super) fn block(&self, index: usize) -> Self {
        let left = index * self.block_width;
        let width = self.block_width.min(self.width - left);
        Self {
            start: self.start + left,
            width,
            first_block: self.first_block + index,
            blocks: 1,
            ..*self
        }
    }

    /// The index of each row's first element.
    #[inline]
    pub(super) fn row_starts(&self) -> impl Iterator<Item = usize> + use<> {
        let Self { start, stride, .. } = *self;
        (0..self.height).map(move |row| start + row * stride)
    }

    /// Where its scales lie among the tensor's, if each has `bytes` bytes.
    #[inline]
    pub(super) fn scales(&self, bytes: usize) -> Range<usize> {
        self.first_block * bytes..(self.first_block + self.blocks) * bytes
    }
}

/// The panels of a tensor, in the order of their scales.
pub(super) struct Panels {
    rows: usize,
    row_length: usize,
    block_height: usize,
    block_width: usize,
    blocks_across: usize,
    blocks_per_panel: usize,
    /// Of the next panel, in elements.
    top: usize,
    /// Of the next panel, in blocks.
    left: usize,
    first_block: usize,
}

/// How many elements a panel should have.
#[derive(Clone, Copy)]
pub(super) struct PanelSize {
    /// The base-2 logarithm of that number, for a panel of one row.
    pub flat_log2: u32,
    /// The same for a taller panel.
    pub tall_log2: u32,
    /// A panel takes at least this many blocks, however many elements that makes.
    pub fewest_blocks: usize,
}

impl BlockLayout {
    #[inline]
    pub(super) fn panels(&self, size: PanelSize) -> Panels {
        let [mut rows, mut row_length] = [self.rows, self.row_length];
        let [mut block_height, mut block_width] = self.block;
        let mut blocks_across = self.grid[1];
        // Where the blocks lie end to end, rows mean nothing, and the tensor is one long row.
        if blocks_across == 1 || block_height == 1 && row_length.is_multiple_of(block_width) {
            block_width *= block_height;
            block_height = 1;
            row_length *= rows;
            rows = rows.min(1);
            blocks_across = self.blocks();
        }
        let elements: usize = 1 << if block_height == 1 { size.flat_log2 } else { size.tall_log2 };
        let blocks_per_panel = elements >> (block_height * block_width).ilog2();
        Panels {
            rows,
            row_length,
            block_height,
            block_width,
            blocks_across,
            blocks_per_panel: blocks_per_panel.max(size.fewest_blocks).min(MAX_BLOCKS),
            top: 0,
            left: 0,
            first_block: 0,
        }
    }
}

impl Iterator for Panels {
    type Item = Panel;

    #[inline]
    fn next(&mut self) -> Option<Panel> {
        if self.top >= self.rows {
            return None;
        }
        let blocks = self.blocks_per_panel.min(self.blocks_across - self.left);
        let column = self.left * self.block_width;
        let mut panel = Panel {
            start: self.top * self.row_length + column,
            ahead: 0,
            height: self.block_height.min(self.rows - self.top),
            width: (blocks * self.block_width).min(self.row_length - column),
            stride: self.row_length,
            first_block: self.first_block,
            blocks,
            block_width: self.block_width,
        };
        self.first_block += blocks;
        self.left += blocks;
        if self.left == self.blocks_across {
            self.left = 0;
            self.top += self.block_height;
        }
        panel.ahead = self.top * self.row_length + self.left * self.block_width - panel.start;
        Some(panel)
    }
}
