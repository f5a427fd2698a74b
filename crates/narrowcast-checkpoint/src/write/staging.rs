//! Makes the output appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::destination::Destination;
use crate::error::{Error, Result};

/// A hidden folder on the destination's file system. Dropping it removes all that it holds.
pub(super) struct Staging<'a> {
    destination: &'a Destination,
    folder: TempDir,
}

impl<'a> Staging<'a> {
    pub(super) fn new(destination: &'a Destination) -> Result<Self> {
        let path = destination.path();
        let parent = path.ancestors().skip(1).find(|parent| parent.exists()).unwrap_or(path);
        let folder = tempfile::Builder::new().prefix(".narrowcast-").tempdir_in(parent);
        // The library's message names the random path, which means nothing to a user.
        let folder = folder.map_err(|error| {
            Error::io("write", &destination.shown_path(Path::new("")))(error.kind().into())
        })?;
        Ok(Self { destination, folder })
    }

    /// The output lies inside the private folder, so that it gets ordinary permissions.
    fn staged(&self) -> PathBuf {
        self.folder.path().join("new")
    }

    /// `name` is a path within the output folder, or empty for a lone file.
    pub(super) fn create(&self, name: &Path) -> io::Result<File> {
        let path: PathBuf = self.staged().components().chain(name.components()).collect();
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create_new(path)
    }

    pub(super) fn commit(self) -> Result<()> {
        let destination = self.destination;
        let entries = WalkDir::new(self.staged()).into_iter().flatten();
        entries
            .filter(|entry| entry.file_type().is_dir())
            .for_each(|folder| sync_folder(folder.path()));
        // Another run can finish while this one works, and even between the check and the move.
        for _attempt in 0..2 {
            match self.move_into_place(destination.must_replace()?) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty
                    ) => {}
                moved => {
                    return moved
                        .map_err(Error::io("write", &destination.shown_path(Path::new(""))));
                }
            }
        }
        Err(destination.already_exists())
    }

    fn move_into_place(&self, replaces: bool) -> io::Result<()> {
        let (staged, path) = (self.staged(), self.destination.path());
        let parent = path.parent().unwrap_or(path);
        fs::create_dir_all(parent)?;

        if replaces && !self.destination.is_folder {
            fs::rename(&staged, path)?;
        } else if let Some(result) = rename_atomically(&staged, path, replaces) {
            result?;
        } else if replaces {
            let old = self.folder.path().join("old");
            fs::rename(path, &old)?;
            fs::rename(&staged, path).inspect_err(|_| drop(fs::rename(&old, path)))?;
        } else if path.exists() {
            return Err(ErrorKind::AlreadyExists.into());
        } else {
            fs::rename(&staged, path)?;
        }
        sync_folder(parent);
        Ok(())
    }
}

/// Writes one file through a staging folder.
pub(crate) fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let destination = Destination::for_file(path)?;
    let staging = Staging::new(&destination)?;
    let written = staging
        .create(Path::new(""))
        .and_then(|mut file| write(&mut file).and_then(|()| file.sync_all()));
    written.map_err(Error::io("write", path))?;
    staging.commit()
}

/// Takes a file's space at once, where the system can. A full disk then shows before any work is
/// done, and writing costs the kernel less.
pub(super) fn reserve(file: &File, len: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Err(error @ (rustix::io::Errno::NOSPC | rustix::io::Errno::DQUOT)) =
        rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, len)
    {
        return Err(error.into());
    }
    let _ = (file, len);
    Ok(())
}

/// Makes a folder's entries durable, on the systems that allow it.
fn sync_folder(path: &Path) {
    let _ = File::open(path).and_then(|folder| folder.sync_all());
}

/// Swaps the two paths, or else renames without replacing. `None` if the system cannot.
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
fn rename_atomically(from: &Path, to: &Path, swap: bool) -> Option<io::Result<()>> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;
    let flags = if swap { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
    match renameat_with(CWD, from, CWD, to, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => None,
        result => Some(result.map_err(Into::into)),
    }
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
fn rename_atomically(_: &Path, _: &Path, _: bool) -> Option<io::Result<()>> {
    None
}
