//! Reads a binary header from front to back, and checks each length before it acts on it.

use std::fmt::Display;

use super::DOWNLOAD_AGAIN;
use crate::error::{Error, Result};
use crate::io::{OpenFile, SourceFile};

const BUFFER_BYTES: u64 = 1 << 16;

/// A position in a file whose numbers are little-endian.
pub(super) struct Cursor<'a> {
    file: &'a SourceFile,
    opened: OpenFile<'a>,
    position: u64,
    /// The position that it may not pass, however long the file is.
    limit: u64,
    buffer: Vec<u8>,
    buffer_start: u64,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(file: &'a SourceFile, position: u64, limit: u64) -> Result<Self> {
        let opened = file.open()?;
        Ok(Self { file, opened, position, limit, buffer: Vec::new(), buffer_start: position })
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn damaged(&self, cause: impl Display) -> Error {
        Error::in_file(&self.file.path, cause).fix(DOWNLOAD_AGAIN)
    }

    /// Fails unless `count` items of `size` bytes could follow.
    pub(super) fn check_room(&self, count: u64, size: u64) -> Result<()> {
        let end = count.saturating_mul(size).saturating_add(self.position);
        if end > self.file.len {
            return Err(self.damaged(format_args!(
                "it is cut short: its header describes at least {end} bytes, and it has {}",
                self.file.len
            )));
        }
        if end > self.limit {
            return Err(self.damaged(format_args!(
                "its header claims at least {end} bytes, and the limit is {}",
                self.limit
            )));
        }
        Ok(())
    }

    /// Returns `count`, unless it is past the limit. `what` is that which it counts.
    pub(super) fn at_most(&self, count: u64, most: u64, what: &str) -> Result<u64> {
        if count > most {
            return Err(self.damaged(format_args!(
                "its header claims {count} {what}, and the limit is {most}"
            )));
        }
        Ok(count)
    }

    pub(super) fn skip(&mut self, count: u64, size: u64) -> Result<()> {
        self.check_room(count, size)?;
        self.position += count * size;
        Ok(())
    }

    /// The caller has held `length` against a limit.
    pub(super) fn bytes(&mut self, length: u64) -> Result<&[u8]> {
        let start = self.position;
        self.skip(length, 1)?;
        if self.position > self.buffer_start + self.buffer.len() as u64 {
            let wanted = length.max(BUFFER_BYTES).min(self.file.len - start);
            self.buffer.resize(wanted as usize, 0);
            self.opened.read_into(start, &mut self.buffer)?;
            self.buffer_start = start;
        }
        Ok(&self.buffer[(start - self.buffer_start) as usize..][..length as usize])
    }

    /// An unsigned integer of `size` bytes, which is at most 8.
    pub(super) fn integer(&mut self, size: u64) -> Result<u64> {
        Ok(self.bytes(size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        self.integer(4).map(|value| value as u32)
    }

    pub(super) fn u64(&mut self) -> Result<u64> {
        self.integer(8)
    }

    /// A tensor's name of `length` bytes.
    pub(super) fn name(&mut self, length: u64) -> Result<String> {
        /// ggml's own limit is 63, but programs that are built on it raise that.
        const MAX_NAME_BYTES: u64 = 256;
        let length = self.at_most(length, MAX_NAME_BYTES, "bytes in a tensor's name")?;
        let name = String::from_utf8(self.bytes(length)?.into());
        name.map_err(|_| self.damaged("a tensor's name is not UTF-8"))
    }
}
