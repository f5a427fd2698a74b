//! The hidden folder in which an output is made.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

const PREFIX: &str = ".narrowcast-";

/// Dropping it removes all that it holds.
pub(super) struct HiddenFolder(PathBuf);

impl HiddenFolder {
    pub(super) fn new_in(parent: &Path) -> io::Result<Self> {
        let folders = &mut fs::DirBuilder::new();
        // Nobody else may open a file before it has its group.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(folders, 0o700);
        // Unlike `tempdir_in`, this passes on the system's own error.
        let mut builder = tempfile::Builder::new();
        let made = builder
            .prefix(PREFIX)
            .disable_cleanup(true)
            .make_in(parent, |path| folders.create(path))?;
        Ok(Self(made.path().into()))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn move_to(&mut self, parent: &Path) -> io::Result<()> {
        let path = parent.join(self.0.file_name().unwrap_or_default());
        fs::rename(&self.0, &path)?;
        self.0 = path;
        Ok(())
    }
}

impl Drop for HiddenFolder {
    fn drop(&mut self) {
        // The job may have failed for lack of file descriptors, and this needs only one.
        let entries = WalkDir::new(&self.0).max_open(1).contents_first(true);
        for entry in entries.into_iter().flatten() {
            let _ = match entry.file_type().is_dir() {
                true => fs::remove_dir(entry.path()),
                false => fs::remove_file(entry.path()),
            };
        }
    }
}

/// Whether an entry of the output's folder is no part of it: a run's hidden folder, or what a new
/// file system starts with.
pub(super) fn is_housekeeping(name: &OsStr) -> bool {
    name == "lost+found" || name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}
