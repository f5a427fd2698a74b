//! What the path of an output names.

use std::io;
use std::path::{Component, Path, PathBuf, is_separator};

use crate::container::{WEIGHT_EXTENSIONS, has_extension};

/// Besides those of weights.
const OTHER_EXTENSIONS: [&str; 8] = ["npy", "json", "zip", "tar", "gz", "zst", "hdf5", "engine"];

/// Whether the extension of `path` is that of a container, and is not `allowed`.
pub(super) fn promises_other_container(path: &Path, allowed: &str) -> bool {
    let mut known = WEIGHT_EXTENSIONS.into_iter().chain(OTHER_EXTENSIONS);
    known.any(|extension| extension != allowed && has_extension(path, extension))
}

/// Whether no file could have this path, as with `new/` and `new/.`.
pub(super) fn ends_like_a_folder(path: &Path) -> bool {
    matches!(path.to_string_lossy().rsplit(is_separator).next(), Some("" | "." | ".."))
}

/// Like [`resolve`], but a link at the end is not followed: its target can be a cache's blob, which
/// other models share. The system's own links, such as `/dev/stdout`, are not for replacing.
pub(super) fn resolve_file(path: &Path) -> io::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    let (Some(parent), Some(name)) = (absolute.parent(), absolute.file_name()) else {
        return resolve(path);
    };
    let parent = resolve(parent)?;
    let is_the_systems = parent == Path::new("/dev")
        || parent == Path::new("/dev/fd")
        || parent.starts_with("/proc");
    let link = parent.join(name);
    if link.is_symlink() && !is_the_systems { Ok(link) } else { resolve(path) }
}

/// Like `canonicalize`, for a path whose last parts need not exist.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
        match resolved.canonicalize() {
            Ok(real) => resolved = real,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) if resolved.has_root() => return Err(error),
            // A Windows drive prefix is no path until its root follows.
            Err(_) => {}
        }
    }
    Ok(resolved)
}
