//! Reads parts of a tensor's data.

use std::ops::Range;

use super::Tensor;
use crate::error::Result;
use crate::io::{Reader, Window};

impl Reader {
    /// Replaces `bytes` by a window of a tensor's bytes, whose rows are `row_bytes` long.
    pub(crate) fn gather(
        &mut self,
        tensor: &Tensor,
        row_bytes: u64,
        window: &Window,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        // Reading over a short gap costs less than another system call.
        let gap = row_bytes - window.width() as u64;
        let rows_at_once = if gap <= 4096 { ((1 << 19) / row_bytes).max(1) } else { 1 };
        bytes.clear();
        for first in window.rows.clone().step_by(rows_at_once as usize) {
            let last = window.rows.end.min(first + rows_at_once) - 1;
            let [start, end] =
                [first * row_bytes + window.columns.start, last * row_bytes + window.columns.end];
            for row in self
                .bytes(&tensor.file, tensor.offset + start..tensor.offset + end)?
                .chunks(row_bytes as usize)
            {
                bytes.extend_from_slice(&row[..window.width()]);
            }
        }
        Ok(())
    }

    /// The little-endian codes of a range of elements that starts at a whole byte.
    pub(crate) fn elements(&mut self, tensor: &Tensor, range: Range<u64>) -> Result<&mut [u8]> {
        let [start, end] =
            [range.start, range.end].map(|index| tensor.offset + tensor.bytes_of(index));
        let bytes = self.bytes(&tensor.file, start..end)?;
        if tensor.big_endian {
            bytes.chunks_exact_mut(tensor.bytes_of(1) as usize).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }
}
