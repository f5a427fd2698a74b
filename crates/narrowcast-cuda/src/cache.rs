//! Compiled kernels, kept on disk between runs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use etcetera::BaseStrategy;
use tempfile::NamedTempFile;
use twox_hash::XxHash3_128;

use crate::error::Result;

/// `NARROWCAST_KERNEL_CACHE`, or else a folder in the user's cache. An empty variable means none.
pub(crate) fn folder() -> Option<PathBuf> {
    match env::var_os("NARROWCAST_KERNEL_CACHE") {
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("narrowcast/kernels")),
    }
}

/// Returns the image kept for `key`, which holds all that decides it, or else compiles and keeps one.
pub(crate) fn get_or_compile(
    folder: &Path,
    key: &str,
    compile: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let path = folder.join(format!("{:032x}", XxHash3_128::oneshot(key.as_bytes())));
    if let Some(image) = read(&path) {
        return Ok(image);
    }
    let image = compile()?;
    // A folder that cannot be written costs only time.
    let _ = write(folder, &path, &image);
    Ok(image)
}

/// The driver takes an image without its length, so a damaged one must never reach it.
fn checksum(image: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot(image).to_le_bytes()
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let file = fs::read(path).ok()?;
    let (image, sum) = file.split_last_chunk()?;
    (checksum(image) == *sum).then(|| image.to_vec())
}

fn write(folder: &Path, path: &Path, image: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(&[image, &checksum(image)].concat())?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(folder: &Path, key: &str, compiled: &str) -> String {
        String::from_utf8(get_or_compile(folder, key, || Ok(compiled.into())).unwrap()).unwrap()
    }

    #[test]
    fn an_image_is_kept_under_its_key_until_it_is_damaged() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("not/yet/there");
        assert_eq!(get(&folder, "a", "first"), "first");
        assert_eq!(get(&folder, "a", "second"), "first");

        let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        assert_eq!(get(&folder, "b", "other"), "other");
        for (kept_bytes, compiled) in [(0, "third"), (18, "fourth")] {
            fs::write(&file, &fs::read(&file).unwrap()[..kept_bytes]).unwrap();
            assert_eq!(get(&folder, "a", compiled), compiled);
            assert_eq!(get(&folder, "a", "unused"), compiled);
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_no_error() {
        let file = NamedTempFile::new().unwrap();
        assert_eq!(get(file.path(), "a", "first"), "first");
        assert_eq!(get(file.path(), "a", "second"), "second");
    }
}
