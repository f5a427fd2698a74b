//! Makes the output appear whole or not at all.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::access::Origin;
use super::destination::Destination;
use super::hidden::{HiddenFolder, is_housekeeping};
use crate::container::has_extension;
use crate::error::{Error, Result};

/// An output in the making, on the destination's file system. Dropping it removes all that it holds.
pub(crate) struct Staging<'a> {
    destination: &'a Destination,
    folder: HiddenFolder,
    /// Whether it lies in the destination, which then stays and has its files exchanged.
    is_inside: bool,
}

impl<'a> Staging<'a> {
    /// `source` is the folder that an output folder is made from.
    pub(crate) fn new(destination: &'a Destination, source: Option<&Path>) -> Result<Self> {
        let shown = destination.shown_path(Path::new(""));
        let failed = Error::io("write", &shown);
        let path = destination.path();
        let parent = path.ancestors().skip(1).find(|parent| parent.exists()).unwrap_or(path);
        let mut is_inside = destination.is_folder && path.is_dir();
        let must_stay = is_inside && must_stay(destination);
        let mut folder =
            HiddenFolder::new_in(if is_inside { path } else { parent }).map_err(failed)?;
        // A swap of two folders is one step, so it is better where it can be had. What cannot leave
        // the destination shows a mount point, or a parent that is closed to us.
        if is_inside && !must_stay {
            is_inside = folder.move_to(parent).is_err();
        }
        let staging = Self { destination, folder, is_inside };
        if destination.is_folder {
            Origin { source, place: path }.create_folder(&staging.staged()).map_err(failed)?;
        }
        Ok(staging)
    }

    fn staged(&self) -> PathBuf {
        self.folder.path().join("new")
    }

    /// `name` is a path within the output folder, or empty for a lone file. `source` is the file
    /// that it is made from.
    pub(crate) fn create(
        &self,
        name: &Path,
        source: Option<&Path>,
        is_copy: bool,
    ) -> io::Result<File> {
        let within = |root: &Path, name: &Path| -> PathBuf {
            root.components().chain(name.components()).collect()
        };
        let staged = self.staged();
        for height in (1..name.components().count()).rev() {
            let folder = name.ancestors().nth(height).unwrap_or(name);
            let source = source.and_then(|source| source.ancestors().nth(height));
            let path = within(&staged, folder);
            if !path.is_dir() {
                Origin { source, place: &within(self.destination.path(), folder) }
                    .create_folder(&path)?;
            }
        }
        let origin = Origin { source, place: &within(self.destination.path(), name) };
        origin.create_file(&within(&staged, name), is_copy)
    }

    pub(crate) fn commit(self) -> Result<()> {
        let destination = self.destination;
        let shown = destination.shown_path(Path::new(""));
        let entries = WalkDir::new(self.staged()).into_iter().flatten();
        entries
            .filter(|entry| entry.file_type().is_dir())
            .for_each(|folder| sync_folder(folder.path()));
        // Runs that exchange a folder's files take turns, on the systems that can lock a folder.
        let turn = destination.is_folder.then(|| File::open(destination.path()).ok()).flatten();
        let _ = turn.as_ref().map(File::lock);
        // Another run can finish while this one works, and even between the check and the move.
        for _attempt in 0..2 {
            match self.move_into_place(destination.must_replace()?) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty
                    ) => {}
                moved => return moved.map_err(Error::io("write", &shown)),
            }
        }
        Err(destination.already_exists())
    }

    /// Moves the destination's files out and the new ones in, or else all back. The weights leave
    /// first and arrive last, so that a kill leaves nothing that passes for a model.
    fn exchange_files(&self) -> io::Result<()> {
        let path = self.destination.path();
        let staged = self.staged();
        let old = self.folder.path().join("old");
        fs::create_dir_all(&old)?;
        let leaving = in_order_of_arrival(path)?.into_iter().rev();
        let leaving = leaving.map(|name| [path.join(&name), old.join(&name)]);
        let arriving = in_order_of_arrival(&staged)?.into_iter();
        let arriving = arriving.map(|name| [staged.join(&name), path.join(&name)]);
        let moves: Vec<_> = leaving.chain(arriving).collect();
        for (done, [from, to]) in moves.iter().enumerate() {
            if let Err(error) = fs::rename(from, to) {
                moves[..done].iter().rev().for_each(|[from, to]| drop(fs::rename(to, from)));
                return Err(error);
            }
        }
        sync_folder(path);
        Ok(())
    }

    fn move_into_place(&self, replaces: bool) -> io::Result<()> {
        if self.is_inside || replaces && self.destination.is_folder && must_stay(self.destination) {
            return self.exchange_files();
        }
        let staged = self.staged();
        let path = self.destination.path();
        let parent = path.parent().unwrap_or(path);
        fs::create_dir_all(parent)?;

        if replaces && !self.destination.is_folder {
            fs::rename(&staged, path)?;
        } else if let Some(result) = rename_atomically(&staged, path, replaces) {
            match result {
                // An overlay file system cannot move a folder of its lower layer.
                Err(error) if replaces && error.kind() == ErrorKind::CrossesDevices => {
                    self.exchange_files()?
                }
                result => result?,
            }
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

/// Whether an existing folder must not be swapped for a new one: someone made it for this output,
/// or a shell or another run may be in it.
fn must_stay(destination: &Destination) -> bool {
    let path = destination.path();
    let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
    let is_in_use = entries.any(|entry| is_housekeeping(&entry.file_name()));
    drop(entries);
    is_in_use
        || destination.is_empty_folder()
        || Path::new(".").canonicalize().is_ok_and(|current| current == path)
}

/// A folder's own entries: first the side files, then the weights, then their index.
fn in_order_of_arrival(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !is_housekeeping(name));
    names.sort_by_key(|name| {
        (
            name.as_encoded_bytes().ends_with(b".index.json"),
            has_extension(Path::new(name), "safetensors"),
        )
    });
    Ok(names)
}

/// Writes one file through a staging folder.
pub(crate) fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let destination = Destination::for_file(path)?;
    let staging = Staging::new(&destination, None)?;
    let written = staging
        .create(Path::new(""), None, false)
        .and_then(|mut file| write(&mut file).and_then(|()| file.sync_all()));
    written.map_err(Error::io("write", path))?;
    staging.commit()
}

/// Takes a file's space at once, where the system can. A full disk then shows before any work is
/// done, and writing costs the kernel less.
pub(crate) fn reserve(file: &File, len: u64) -> io::Result<()> {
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
