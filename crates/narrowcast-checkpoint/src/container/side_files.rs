//! Which of a folder's other files go with a copy of its model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use walkdir::WalkDir;

use super::folder::{list, lower_case_name, names_in};
use super::index::inside_folder;
use super::surroundings::{has_standard_name, stem};
use super::{Folder, MAX_HEADER_BYTES, MISTRAL_FILE, has_extension};
use crate::error::{Error, Result};
use crate::io::SourceFile;

/// A copy of these would still hold the old values, and a loader might prefer it.
pub(crate) const WEIGHT_EXTENSIONS: [&str; 19] = [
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
        let mut files = Vec::new();
        let [mut weights, mut models, mut hidden, mut odd] = [const { Vec::new() }; 4];
        // A loader that finds an adapter's config looks for the adapter.
        let leaves_an_adapter =
            self.names().any(|name| stem(name) == "adapter_model" && !is_handled(name));
        let modules = self.added_modules().unwrap_or_default();
        let is_in_added_module =
            |name: &Path| modules.iter().any(|module| name.starts_with(module));
        let is_other_weights = |name: &Path| {
            holds_weights(name) && !is_in_added_module(name)
                || leaves_an_adapter && name == Path::new("adapter_config.json")
        };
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
                    // `hf download` leaves its records in the folder that it fills, and nobody will miss them.
                    hidden.extend((name != Path::new(".cache")).then_some(name));
                } else if holds_weights(&name) {
                    weights.push(name);
                } else if same_file::is_same_file(entry.path(), output).unwrap_or(false) {
                    // The output replaces it.
                } else if !is_in_added_module(&name) && self.is_another_model(&name, &is_handled) {
                    models.push(name);
                } else {
                    continue;
                }
                walk.skip_current_dir();
            } else if is_handled(&name)
                || self.dropped.iter().any(|dropped| name.as_os_str().eq_ignore_ascii_case(dropped))
            {
                continue;
            } else if is_other_weights(&name) {
                weights.push(name);
            } else if entry.file_type().is_file() && !is_unfinished(&name) {
                files.push((name, Arc::new(SourceFile::new(entry.path())?)));
            } else {
                odd.push(name);
            }
        }
        for (what, names) in [
            ("other weights", weights),
            ("folders of other models", models),
            ("hidden folders", hidden),
            ("unfinished downloads, broken links and special files", odd),
        ] {
            if !names.is_empty() {
                notes.push(format!("{what} are left behind: {}", list(&names)));
            }
        }
        Ok(files)
    }

    /// Whether the subfolder `name` is a model of its own, as an earlier output is.
    fn is_another_model(&self, name: &Path, is_handled: impl Fn(&Path) -> bool) -> bool {
        let inside = names_in(&self.root.join(name)).unwrap_or_default();
        let has = |test: fn(&str) -> bool| inside.iter().any(|file| test(&lower_case_name(file)));
        let is_described = has(|file| {
            ["config.json", MISTRAL_FILE].contains(&file)
                || file.ends_with(".safetensors.index.json")
        });
        // An output's weights have the names of the input's.
        let is_its_weights = |file: &PathBuf| {
            has_extension(file, "safetensors")
                && (is_described || has_standard_name(file) || is_handled(file))
        };
        inside.iter().any(is_its_weights) && !inside.iter().any(|file| is_handled(&name.join(file)))
    }

    /// The folders, such as `2_Dense`, that sentence-transformers runs after the model.
    fn added_modules(&self) -> Option<Vec<PathBuf>> {
        #[derive(Deserialize)]
        struct Module {
            path: String,
        }
        let name = self.names().find(|name| lower_case_name(name) == "modules.json")?;
        let file = SourceFile::new(&self.root.join(name)).ok()?;
        let text = file.open().ok()?.read_vec(0, file.len.min(MAX_HEADER_BYTES) as usize).ok()?;
        let modules: Vec<Module> = serde_json::from_slice(&text).ok()?;
        Some(modules.iter().filter_map(|module| inside_folder(&module.path)).collect())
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
