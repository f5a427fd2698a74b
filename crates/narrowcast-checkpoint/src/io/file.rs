//! Positioned reads. A mapped file that shrinks would kill the process.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use positioned_io::ReadAt;

use super::scratch;
use crate::error::{Error, Result};

/// A file as it was when the plan was made. It is opened only while it is read, because a
/// checkpoint can have more shards than a process can have open files.
#[derive(Debug)]
pub(crate) struct SourceFile {
    pub path: PathBuf,
    pub len: u64,
    modified: Option<SystemTime>,
}

impl SourceFile {
    pub(crate) fn new(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(|error| {
            let failure = Error::io("read", path)(error);
            match fs::read_link(path) {
                Ok(target) if failure.io_kind() == Some(io::ErrorKind::NotFound) => failure.fix(format_args!(
                    "It is a link to {}, which is missing. Download it again, or copy the model with `cp -L`.",
                    target.display()
                )),
                _ => failure,
            }
        })?;
        if !metadata.is_file() {
            return Err(Error::in_file(path, "it is not a regular file")
                .fix("Save it to disk first: a pipe or a device cannot be read out of order."));
        }
        Ok(Self { path: path.into(), len: metadata.len(), modified: metadata.modified().ok() })
    }

    pub(crate) fn open(&self) -> Result<OpenFile<'_>> {
        Ok(OpenFile { source: self, file: self.handle()? })
    }

    pub(crate) fn check_unchanged(&self) -> Result<()> {
        match Self::new(&self.path) {
            Ok(now) if (now.len, now.modified) == (self.len, self.modified) => Ok(()),
            _ => Err(self.changed()),
        }
    }

    fn handle(&self) -> Result<File> {
        File::open(&self.path).map_err(Error::io("read", &self.path))
    }

    fn read_at(&self, file: &File, offset: u64, buffer: &mut [u8]) -> Result<()> {
        file.read_exact_at(offset, buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => self.changed(),
            _ => Error::io("read", &self.path)(error),
        })
    }

    fn changed(&self) -> Error {
        Error::in_file(&self.path, "it changed while it was being read")
            .fix("Wait until nothing is writing to it, then try again.")
    }
}

pub(crate) struct OpenFile<'a> {
    source: &'a SourceFile,
    file: File,
}

impl OpenFile<'_> {
    pub(crate) fn read_vec(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.read_into(offset, &mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn read_into(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.source.read_at(&self.file, offset, bytes)
    }
}

/// One thread's buffer, and the files that it read last.
#[derive(Default)]
pub(crate) struct Reader {
    open: Vec<(Arc<SourceFile>, File)>,
    /// Aligned, so that codes can be used where they are read.
    buffer: Vec<u64>,
}

impl Reader {
    /// Enough for a weight and its scales in other shards.
    const OPEN_FILES: usize = 3;

    pub(crate) fn bytes(
        &mut self,
        source: &Arc<SourceFile>,
        range: Range<u64>,
    ) -> Result<&mut [u8]> {
        let index = match self.open.iter().position(|(open, _)| Arc::ptr_eq(open, source)) {
            Some(index) => index,
            None => {
                self.open.truncate(Self::OPEN_FILES - 1);
                self.open.insert(0, (source.clone(), source.handle()?));
                0
            }
        };
        let length = (range.end - range.start) as usize;
        let words = scratch(&mut self.buffer, length.div_ceil(size_of::<u64>()));
        let buffer = &mut bytemuck::cast_slice_mut(words)[..length];
        source.read_at(&self.open[index].1, range.start, buffer)?;
        Ok(buffer)
    }
}
