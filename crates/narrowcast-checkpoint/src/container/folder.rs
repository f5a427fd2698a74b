//! A model's folder: its weights and its config.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::side_files::{holds_weights, is_unfinished};
use super::{JsonFile, Shard, index};
use crate::error::{Error, Result};

pub(crate) struct Folder {
    pub root: PathBuf,
    /// What lies directly in it, in order.
    names: Vec<PathBuf>,
    pub index: Option<JsonFile>,
    pub config: Option<JsonFile>,
    /// Mistral's config, where a copy's must differ.
    pub params: Option<JsonFile>,
    /// Files that a copy must not have, because they would no longer be true.
    pub dropped: Vec<&'static str>,
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub(super) fn lower_case_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// What lies directly in a folder, in order.
pub(super) fn names_in(root: &Path) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(root)?.map(|entry| Ok(entry?.file_name().into()));
    let mut names = names.collect::<io::Result<Vec<PathBuf>>>()?;
    names.sort();
    Ok(names)
}

impl Folder {
    /// `path` is the folder, or an index in it.
    pub(super) fn open(path: &Path) -> Result<(Self, Vec<Shard>)> {
        let root = if path.is_dir() { path } else { folder_of(path) };
        let names = names_in(root).map_err(Error::io("read", root))?;

        let weights = if path.is_dir() { find_weights(root, &names)? } else { path.to_owned() };
        let (index, shards) = if has_extension(&weights, "json") {
            let index = JsonFile::read(&weights)?;
            let shards = index::read_shards(root, &index)?;
            (Some(index), shards)
        } else {
            (None, vec![Shard::read(&weights, weights.file_name().unwrap_or_default().into())?])
        };
        Ok((Self::new(root, names, index)?, shards))
    }

    pub(super) fn new(root: &Path, names: Vec<PathBuf>, index: Option<JsonFile>) -> Result<Self> {
        let mut folder = Self {
            root: root.into(),
            names,
            index,
            config: None,
            params: None,
            dropped: Vec::new(),
        };
        folder.config = folder.read_json("config.json")?;
        Ok(folder)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &Path> {
        self.names.iter().map(PathBuf::as_path)
    }

    /// Whether a file lies directly in it, in any letter case. `name` is in lower case.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.iter().any(|found| lower_case_name(found) == name)
    }

    /// A JSON file of the folder, if it is there in any letter case. `name` is in lower case.
    pub(crate) fn read_json(&self, name: &str) -> Result<Option<JsonFile>> {
        // Lower case sorts last, so the exact name wins.
        let found = self.names.iter().rfind(|found| lower_case_name(found) == name);
        found.map(|found| JsonFile::read(&self.root.join(found))).transpose()
    }
}

pub(super) fn list(paths: &[PathBuf]) -> String {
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
pub(super) fn find_weights(root: &Path, names: &[PathBuf]) -> Result<PathBuf> {
    // macOS leaves a `._` twin beside each file that it copies to a foreign disk.
    let names: Vec<_> =
        names.iter().filter(|name| !lower_case_name(name).starts_with('.')).cloned().collect();
    let tests: [fn(&str) -> bool; 6] = [
        |name| name == "model.safetensors",
        |name| name == "model.safetensors.index.json",
        |name| name == "diffusion_pytorch_model.safetensors",
        |name| name == "diffusion_pytorch_model.safetensors.index.json",
        |name| name.contains(".safetensors.index.") && name.ends_with(".json"),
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
    Err(explain_absence(root, &names))
}

fn explain_absence(root: &Path, names: &[PathBuf]) -> Error {
    let only = |test: fn(&Path) -> bool| {
        let found: Vec<_> = names.iter().filter(|name| test(name)).cloned().collect();
        (!found.is_empty()).then(|| format!(", only {}", list(&found)))
    };
    let (others, fix) = if let Some(unfinished) = only(is_unfinished) {
        (unfinished, "Let the download finish, or start it again.")
    } else if let Some(files) = only(|name| has_extension(name, "gguf")) {
        (files, "Name a GGUF file itself, not its folder.")
    } else if let Some(weights) = only(holds_weights) {
        (weights, "Use the model's safetensors release, or save it as safetensors in Python.")
    } else if root.join(super::pipeline::INDEX).is_file() {
        (String::new(), "This is a diffusers pipeline; name the folder of one of its components.")
    } else if root.join("snapshots").is_dir() {
        (String::new(), "This is a download cache; name one of the folders in its `snapshots`.")
    } else {
        (String::new(), "Name the folder that holds the model's weights.")
    };
    Error::in_file(root, format_args!("it holds no safetensors file{others}")).fix(fix)
}
