//! Decides whether the output may be written where it was asked for.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use same_file::Handle;
use walkdir::WalkDir;

use super::hidden::is_housekeeping;
use super::place::{ends_like_a_folder, promises_other_container, resolve, resolve_file};
use crate::container::{Checkpoint, Container, has_extension};
use crate::error::{Error, Result};

/// Where a job writes. It is of the same kind as the input: a file for a file, and a folder for
/// a folder. For an index it is a folder, or the index's path in one. For a split GGUF model, and
/// for [ComfyUI](crate::Engine::ComfyUi), it is one file.
#[derive(Clone, Debug)]
pub struct Output {
    pub(crate) path: PathBuf,
    force: bool,
}

impl Output {
    /// The place of one component of a pipeline.
    pub(crate) fn within(&self, name: &str) -> Self {
        Self { path: self.path.join(name), force: self.force }
    }

    /// A path where nothing exists yet, or an empty folder.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), force: false }
    }

    /// Allows replacing a file, or a folder that holds nothing but a model's files.
    #[must_use]
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }
}

pub(crate) struct Destination {
    /// As the user wrote it.
    shown: PathBuf,
    /// Absolute, with links resolved, unless it is itself a link in place of a file.
    path: PathBuf,
    pub is_folder: bool,
    force: bool,
    index_name: Option<OsString>,
    /// The files that a folder will get.
    names: HashSet<PathBuf>,
}

impl Destination {
    pub(crate) fn new(Output { path, force }: &Output, input: &Checkpoint) -> Result<Self> {
        let (kind, extension) = match input.container {
            Container::Safetensors => ("a .safetensors file", "safetensors"),
            Container::Npy { .. } => ("a .npy file", "npy"),
            Container::Gguf(_) => ("a .gguf file", "gguf"),
            Container::Folder(_) if input.path.is_dir() => ("a folder", ""),
            Container::Folder(_) => ("a folder or an index", "json"),
        };
        let is_folder = input.folder().is_some();
        let names_another_kind = promises_other_container(path, extension);
        if path.as_os_str().is_empty()
            || names_another_kind
            || !is_folder && ends_like_a_folder(path)
        {
            let is_joined =
                !is_folder && (input.path.is_dir() || has_extension(&input.path, "json"));
            let reason =
                if is_joined { "since the engine loads only one file" } else { "like the input" };
            return Err(Error::usage(format_args!(
                "'{}': the output must be {kind}, {reason}",
                path.display()
            )));
        }

        let index_name =
            path.file_name().filter(|_| has_extension(path, "json")).map(OsStr::to_owned);
        let shown = if index_name.is_some() { path.with_file_name(".") } else { path.clone() };
        let shown: PathBuf = shown.components().collect();
        let path = if is_folder { resolve(&shown) } else { resolve_file(&shown) };
        let path = path.map_err(Error::io("write", &shown))?;
        Ok(Self { shown, path, is_folder, force: *force, index_name, names: HashSet::new() })
    }

    /// A lone file that may replace another.
    pub(crate) fn for_file(shown: &Path) -> Result<Self> {
        let failed = Error::io("write", shown);
        if ends_like_a_folder(shown) || shown.is_dir() {
            // This fails, in the system's own words.
            File::options().append(true).create(true).open(shown).map_err(failed)?;
        }
        let path = resolve_file(shown).map_err(failed)?;
        let names = HashSet::new();
        let mut destination = Self {
            shown: shown.into(),
            path,
            is_folder: false,
            force: true,
            index_name: None,
            names,
        };
        destination.check(&[], HashSet::new())?;
        Ok(destination)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The name that the user gave the output's index.
    pub(crate) fn index_name(&self) -> Option<&OsStr> {
        self.index_name.as_deref()
    }

    /// For messages about the output's file `name`, which is empty for the output itself.
    pub(crate) fn shown_path(&self, name: &Path) -> PathBuf {
        self.shown.components().chain(name.components()).collect()
    }

    /// `sources` are all that the job reads, and `names` all that it writes.
    pub(crate) fn check(&mut self, sources: &[PathBuf], names: HashSet<PathBuf>) -> Result<()> {
        self.names = names;
        if self.path.is_file() || self.path.is_dir() {
            self.check_apart_from(sources)?;
        }
        self.must_replace().map(drop)
    }

    /// Whether something is there now. It is an error if that may not be replaced.
    pub(crate) fn must_replace(&self) -> Result<bool> {
        let Ok(entry) = fs::symlink_metadata(&self.path) else { return Ok(false) };
        let existing = fs::metadata(&self.path).unwrap_or(entry);
        if !existing.is_file() && !existing.is_dir() {
            return Err(self.refuse("it is neither a regular file nor a folder"));
        }
        if existing.is_dir() != self.is_folder {
            let (is, must) = if self.is_folder { ("file", "folder") } else { ("folder", "file") };
            return Err(self.refuse(&format!("it is a {is}, and the output must be a {must}")));
        }
        if !self.force && !self.is_empty_folder() {
            return Err(self.already_exists());
        }
        self.check_holds_only_a_model().map(|()| true)
    }

    pub(crate) fn is_empty_folder(&self) -> bool {
        fs::read_dir(&self.path).is_ok_and(|mut entries| {
            entries.all(|entry| entry.is_ok_and(|entry| is_housekeeping(&entry.file_name())))
        })
    }

    pub(crate) fn already_exists(&self) -> Error {
        Error::already_exists(&self.shown).fix("Add `force` to replace it, or choose another path.")
    }

    fn refuse(&self, cause: &str) -> Error {
        Error::in_file(&self.shown, cause).fix("Choose another path for the output.")
    }

    /// Compares identities, not paths, so that hard links and mounts count too.
    fn check_apart_from(&self, sources: &[PathBuf]) -> Result<()> {
        let output = Handle::from_path(&self.path).map_err(Error::io("read", &self.shown))?;
        let mut places = HashSet::new();
        for source in sources {
            // A link inside the output would vanish with it, wherever the link points.
            let absolute = std::path::absolute(source).map_err(Error::io("read", source))?;
            let holders = absolute.ancestors().take_while(|path| !path.ends_with(".."));
            for real in holders.filter_map(|path| path.canonicalize().ok()) {
                places.extend(real.ancestors().map(Path::to_owned));
            }
            places.extend(
                source.canonicalize().iter().flat_map(|real| real.ancestors()).map(Path::to_owned),
            );
        }
        if places.iter().any(|place| Handle::from_path(place).is_ok_and(|place| place == output)) {
            return Err(self.refuse("it is the input, or contains it"));
        }
        Ok(())
    }

    fn check_holds_only_a_model(&self) -> Result<()> {
        if !self.is_folder {
            return Ok(());
        }
        let (mut first, mut has_weights) = (None, false);
        let mut stranger = None;
        let entries = WalkDir::new(&self.path).min_depth(1).sort_by_file_name().into_iter();
        for entry in
            entries.filter_entry(|entry| entry.depth() > 1 || !is_housekeeping(entry.file_name()))
        {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error)
                    if error.path().and_then(Path::file_name).is_some_and(is_housekeeping) =>
                {
                    continue;
                }
                Err(error) => return Err(Error::io("read", &self.shown)(error.into())),
            };
            let name = entry.path().strip_prefix(&self.path).unwrap_or(entry.path()).to_owned();
            let expected = match entry.file_type().is_dir() {
                true => self.names.iter().any(|file| file.starts_with(&name)),
                false => self.names.contains(&name) || is_model_file(&name),
            };
            if !expected {
                stranger = Some(name);
                break;
            }
            has_weights |= has_extension(&name, "safetensors");
            first.get_or_insert(name);
        }
        // A README or a config.json alone does not make a model.
        match stranger.or(first.filter(|_| !has_weights)) {
            Some(name) => {
                let cause = format!(
                    "`force` replaces only a model's folder, and this holds '{}'",
                    name.display()
                );
                Err(Error::in_file(&self.shown, cause)
                    .fix("Remove the folder yourself, or choose another path."))
            }
            None => Ok(()),
        }
    }
}

/// Only the standard names count: anything else may be someone's work.
fn is_model_file(name: &Path) -> bool {
    const NAMES: [&str; 24] = [
        "model.safetensors",
        "model.safetensors.index.json",
        "pytorch_model.bin",
        "pytorch_model.bin.index.json",
        "config.json",
        "generation_config.json",
        "hf_quant_config.json",
        "preprocessor_config.json",
        "processor_config.json",
        "tokenizer.json",
        "tokenizer.model",
        "tokenizer_config.json",
        "spiece.model",
        "vocab.json",
        "vocab.txt",
        "merges.txt",
        "special_tokens_map.json",
        "added_tokens.json",
        "chat_template.jinja",
        "chat_template.json",
        "README.md",
        "LICENSE",
        "LICENSE.txt",
        ".gitattributes",
    ];
    let name = name.to_string_lossy();
    let shard_numbers = name
        .strip_prefix("model-")
        .and_then(|rest| rest.strip_suffix(".safetensors")?.split_once("-of-"));
    NAMES.contains(&&*name)
        || shard_numbers
            .is_some_and(|(index, total)| index.parse::<u32>().and(total.parse::<u32>()).is_ok())
}
