//! Who may use what is written: nobody who could not use its source, or what it replaces.

// Elsewhere, permissions come from the folder.
#![cfg_attr(not(unix), allow(unused))]

use std::fs::{self, DirBuilder, File};
use std::io;
use std::path::Path;

/// What a new file or folder takes its permissions from. The umask narrows them further.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    /// What it is made from, if that is on disk.
    pub source: Option<&'a Path>,
    /// Where it will be, and so what it replaces.
    pub place: &'a Path,
}

impl Origin<'_> {
    /// Only a copy can be executable.
    pub(super) fn create_file(self, path: &Path, is_copy: bool) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(
            &mut options,
            self.mode(0o600) & if is_copy { 0o777 } else { 0o666 },
        );
        let file = options.open(path)?;
        self.keep_owner(path);
        self.limit_group(path)?;
        Ok(file)
    }

    pub(super) fn create_folder(self, path: &Path) -> io::Result<()> {
        let builder = &mut DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, self.mode(0o700) | 0o700);
        builder.create(path)?;
        self.keep_owner(path);
        self.limit_group(path)
    }

    /// A source is often read-only for a cache's sake, so the `owner`'s bits do not follow it.
    #[cfg(unix)]
    fn mode(self, owner: u32) -> u32 {
        use std::os::unix::fs::MetadataExt;
        let mode_of =
            |path: &Path| fs::metadata(path).map_or(0o777, |metadata| metadata.mode() & 0o777);
        (self.source.map_or(0o777, mode_of) | owner) & mode_of(self.place)
    }

    /// The same mode under another owner or group would admit other people. Only root can give a
    /// file away, so this does what it can.
    fn keep_owner(self, path: &Path) {
        let Ok(old) = fs::symlink_metadata(self.place) else { return };
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, chown};
            let _ = chown(path, Some(old.uid()), Some(old.gid()))
                .or_else(|_| chown(path, None, Some(old.gid())));
        }
    }

    /// What the source or the old file allows to its group alone must not pass to another group.
    fn limit_group(self, path: &Path) -> io::Result<()> {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
            let old = fs::metadata(self.place).ok();
            let source = self.source.and_then(|source| fs::metadata(source).ok());
            for model in old.iter().chain(&source) {
                let new = fs::metadata(path)?;
                let excess = new.mode() & 0o070 & !(model.mode() << 3);
                let is_safe = excess == 0
                    || new.gid() == model.gid()
                    || old.is_none() && chown(path, None, Some(model.gid())).is_ok();
                if !is_safe {
                    // A file system without permissions refuses this, and has no groups to tell apart.
                    let _ = fs::set_permissions(
                        path,
                        PermissionsExt::from_mode(new.mode() & 0o7777 & !excess),
                    );
                }
            }
        }
        Ok(())
    }
}
