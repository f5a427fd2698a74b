//! Which of a folder's other files go with a copy of its model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::folder::{list, lower_case_name};
use super::{Folder, SourceFile, has_extension};
use crate::error::{Error, Result};

/// A copy of these would still hold the old values, and a loader might prefer it.
const WEIGHT_EXTENSIONS: [&str; 19] = [
    "safetensors",
    "bin",
    "pt",
    "pth",
    "ckpt",
    "pkl",
    "npz",
    "gguf",
    "ggml",
    "onnx",
    "onnx_data",
    "h5",
    "keras",
    "msgpack",
    "ot",
    "pb",
    "tflite",
    "mlmodel",
    "mlpackage",
];

/// What browsers and download tools add to a file's name until it is whole.
const UNFINISHED_EXTENSIONS: [&str; 5] = ["part", "partial", "incomplete", "crdownload", "aria2"];

impl Folder {
    /// The files that a copy of the model takes along, by their paths within it, apart from those
    /// that `is_handled` accepts and the folder `output`. Adds a note on what stays behind.
    pub(crate) fn side_files(
        &self,
        is_handled: impl Fn(&Path) -> bool,
        output: &Path,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(PathBuf, Arc<SourceFile>)>> {
        let (mut files, mut weights, mut hidden, mut odd) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let within = |path: &Path| path.strip_prefix(&self.root).unwrap_or(path).to_owned();
        let mut walk = WalkDir::new(&self.root)
            .min_depth(1)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(&self.root).to_owned();
                    match error.into_io_error() {
                        Some(error) if path.exists() => {
                            return Err(Error::io("read", &path)(error));
                        }
                        _ => odd.push(within(&path)),
                    }
                    continue;
                }
            };
            let name = within(entry.path());
            if entry.file_type().is_dir() {
                if lower_case_name(&name).starts_with('.') {
                    hidden.push(name);
                } else if holds_weights(&name) {
                    weights.push(name);
                } else if !same_file::is_same_file(entry.path(), output).unwrap_or(false) {
                    continue;
                }
                walk.skip_current_dir();
            } else if is_handled(&name)
                || self.dropped.iter().any(|dropped| name.as_os_str().eq_ignore_ascii_case(dropped))
            {
                continue;
            } else if holds_weights(&name) {
                weights.push(name);
            } else if entry.file_type().is_file() && !is_unfinished(&name) {
                files.push((name, Arc::new(SourceFile::new(entry.path())?)));
            } else {
                odd.push(name);
            }
        }
        for (what, names) in [
            ("other weights", weights),
            ("hidden folders", hidden),
            ("unfinished downloads, broken links and special files", odd),
        ] {
            if !names.is_empty() {
                notes.push(format!("{what} are left behind: {}", list(&names)));
            }
        }
        Ok(files)
    }
}

pub(super) fn holds_weights(path: &Path) -> bool {
    let name = lower_case_name(path);
    let stem =
        name.split_once(".index.").map_or(name.trim_end_matches(".data"), |(weights, _)| weights);
    WEIGHT_EXTENSIONS.iter().any(|extension| has_extension(Path::new(stem), extension))
}

pub(super) fn is_unfinished(path: &Path) -> bool {
    UNFINISHED_EXTENSIONS.iter().any(|extension| has_extension(path, extension))
}
