//! A model's folder: its weights, its config, and the files that go with them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::{Shard, SourceFile, index};
use crate::error::{Error, Result};
use crate::json::JsonFile;

pub(crate) const CONFIG: &str = "config.json";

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

pub(crate) struct Folder {
    pub root: PathBuf,
    /// Its file name and its text.
    pub index: Option<(PathBuf, JsonFile)>,
    pub config: Option<JsonFile>,
    /// Files that a copy must not have, because they would no longer be true.
    pub dropped: Vec<&'static str>,
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn lower_case_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

impl Folder {
    /// `path` is the folder, or an index in it.
    pub(super) fn open(path: &Path) -> Result<(Self, Vec<Shard>)> {
        let (root, weights) = if path.is_dir() {
            (path, find_weights(path)?)
        } else {
            let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
            (parent.unwrap_or(Path::new(".")), path.to_owned())
        };
        let name = PathBuf::from(weights.file_name().unwrap_or_default());
        let (index, shards) = if has_extension(&weights, "json") {
            let index = JsonFile::read(&weights)?;
            let shards = index::read_shards(root, &index)?;
            (Some((name, index)), shards)
        } else {
            (None, vec![Shard::read(&weights, name)?])
        };
        let mut folder = Self { root: root.into(), index, config: None, dropped: Vec::new() };
        folder.config = folder.read_json(CONFIG)?;
        Ok((folder, shards))
    }

    /// A JSON file of the folder, if it is there.
    pub(crate) fn read_json(&self, name: &str) -> Result<Option<JsonFile>> {
        let path = self.root.join(name);
        path.symlink_metadata().is_ok().then(|| JsonFile::read(&path)).transpose()
    }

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
                || self.dropped.iter().any(|dropped| name == Path::new(dropped))
            {
                continue;
            } else if holds_weights(&name) {
                weights.push(name);
            } else if entry.file_type().is_file() {
                files.push((name, Arc::new(SourceFile::new(entry.path())?)));
            } else {
                odd.push(name);
            }
        }
        for (what, names) in [
            ("other weights", weights),
            ("hidden folders", hidden),
            ("broken links and special files", odd),
        ] {
            if !names.is_empty() {
                notes.push(format!("{what} are left behind: {}", list(&names)));
            }
        }
        Ok(files)
    }
}

fn holds_weights(path: &Path) -> bool {
    let name = lower_case_name(path);
    let stem =
        name.split_once(".index.").map_or(name.trim_end_matches(".data"), |(weights, _)| weights);
    WEIGHT_EXTENSIONS.iter().any(|extension| has_extension(Path::new(stem), extension))
}

fn list(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 6;
    let names: Vec<_> = paths.iter().take(SHOWN).map(|path| path.to_string_lossy()).collect();
    let more = if paths.len() > SHOWN {
        format!(" and {} more", paths.len() - SHOWN)
    } else {
        String::new()
    };
    names.join(", ") + &more
}

/// The file or index that a loader would pick: the standard names first, then an only one.
fn find_weights(root: &Path) -> Result<PathBuf> {
    let entries = fs::read_dir(root)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name().into())).collect());
    let mut names: Vec<PathBuf> = entries.map_err(Error::io("read", root))?;
    names.sort();
    // macOS leaves a `._` twin beside each file that it copies to a foreign disk.
    names.retain(|name| !lower_case_name(name).starts_with('.'));
    let tests: [fn(&str) -> bool; 4] = [
        |name| name == "model.safetensors",
        |name| name == "model.safetensors.index.json",
        |name| name.ends_with(".safetensors.index.json"),
        |name| name.ends_with(".safetensors"),
    ];
    for test in tests {
        let found: Vec<_> =
            names.iter().filter(|name| test(&lower_case_name(name))).cloned().collect();
        let is_one_of_several = |name: &PathBuf| {
            lower_case_name(name).split_once("-of-").is_some_and(|(_, total)| {
                total
                    .split('.')
                    .next()
                    .and_then(|total| total.parse::<u32>().ok())
                    .is_some_and(|total| total > 1)
            })
        };
        match &found[..] {
            [] => {}
            _ if found.iter().any(is_one_of_several) => {
                let cause = format!("it has shards ({}) but no index", list(&found));
                return Err(
                    Error::in_file(root, cause).fix("Download model.safetensors.index.json too.")
                );
            }
            [only] => return Ok(root.join(only)),
            _ => {
                let cause = format!("it holds several models: {}", list(&found));
                return Err(Error::in_file(root, cause).fix("Name one of those files instead."));
            }
        }
    }
    names.retain(|name| holds_weights(name));
    Err(if names.is_empty() {
        Error::in_file(root, "it holds no safetensors file")
            .fix("Name the folder that holds the model's weights.")
    } else {
        Error::in_file(root, format_args!("it holds no safetensors file, only {}", list(&names)))
            .fix("Use the model's safetensors release, or save it as safetensors in Python.")
    })
}
