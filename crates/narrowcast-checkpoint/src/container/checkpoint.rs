//! Opens what a command reads: a file, or a model's folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use narrowcast::Element;
use serde::de::DeserializeOwned;

use surroundings::Standing;

use super::safetensors::{self, Metadata};
use super::surroundings::{self, Surroundings};
use super::{Folder, gguf, has_extension, hub, pipeline};
use super::{JsonFile, Tensor, npy};
use crate::error::{Error, Result};
use crate::io::SourceFile;

/// What Mistral calls a model's weights, and its config.
pub(crate) const MISTRAL_STEM: &str = "consolidated";
pub(crate) const MISTRAL_FILE: &str = "params.json";

/// One file of tensors.
pub(crate) struct Shard {
    /// Its path within the folder; empty for a lone file.
    pub name: PathBuf,
    pub file: Arc<SourceFile>,
    pub metadata: Option<Metadata>,
    pub tensors: Vec<Tensor>,
}

impl Shard {
    pub(super) fn read(path: &Path, name: PathBuf) -> Result<Self> {
        let file = Arc::new(SourceFile::new(path)?);
        let safetensors::Header { metadata, tensors } = safetensors::read_header(&file)?;
        Ok(Self { name, file, metadata, tensors })
    }
}

pub(crate) enum Container {
    Safetensors,
    Npy {
        fortran_order: bool,
    },
    Folder(Box<Folder>),
    /// One file, or the several that a model is split into.
    Gguf(Box<gguf::Metadata>),
}

/// The headers of a checkpoint.
pub(crate) struct Checkpoint {
    pub path: PathBuf,
    pub container: Container,
    pub shards: Vec<Shard>,
    /// Other files that a job on it reads, which the output must not replace.
    pub also_read: Vec<Arc<SourceFile>>,
    around: Option<Box<Surroundings>>,
}

impl Checkpoint {
    /// `codes` is the type of the codes in a `.npy` file.
    pub(crate) fn open(path: &Path, codes: Option<Element>) -> Result<Self> {
        let mut checkpoint = Self::open_as_stored(path, codes)?;
        if let Container::Safetensors = checkpoint.container {
            checkpoint.around = Surroundings::of(path)?.map(Box::new);
        }
        Ok(checkpoint)
    }

    /// Like [`open`](Self::open), for a caller that gives the tensors no meaning.
    pub(crate) fn open_as_stored(path: &Path, codes: Option<Element>) -> Result<Self> {
        let (container, shards) = match Kind::of(path)? {
            Kind::Folder => {
                let (folder, shards) = Folder::open(path)?;
                (Container::Folder(Box::new(folder)), shards)
            }
            Kind::Gguf => {
                let (metadata, shards) = gguf::read_model(path)?;
                (Container::Gguf(Box::new(metadata)), shards)
            }
            Kind::Npy => {
                let file = Arc::new(SourceFile::new(path)?);
                let npy::Array { tensor, fortran_order } = npy::read_header(&file, codes)?;
                let shard =
                    Shard { name: PathBuf::new(), file, metadata: None, tensors: vec![tensor] };
                (Container::Npy { fortran_order }, vec![shard])
            }
            Kind::Safetensors => (Container::Safetensors, vec![Shard::read(path, PathBuf::new())?]),
        };
        if codes.is_some() && !matches!(container, Container::Npy { .. }) {
            return Err(Error::usage(
                "`source` is for .npy files; a checkpoint records each tensor's type",
            ));
        }
        Ok(Self { path: path.into(), container, shards, also_read: Vec::new(), around: None })
    }

    /// For the verbs that write a layout of safetensors.
    pub(crate) fn open_model(path: &Path) -> Result<Self> {
        let checkpoint = Self::open_model_or_gguf(path)?;
        checkpoint.refuse_gguf(
            "Use `narrowcast quantize` with one of llama.cpp's names, such as `to` q4_k_m. For another engine, start from the model's safetensors release.",
        )?;
        Ok(checkpoint)
    }

    /// For the verbs that make no sense for a lone array.
    pub(crate) fn open_model_or_gguf(path: &Path) -> Result<Self> {
        if Kind::of(path)? == Kind::Npy {
            let cause = format!("{}: a .npy file has no place for scales", path.display());
            return Err(Error::usage(cause)
                .fix("Give a safetensors file or a model's folder, or use `narrowcast cast`."));
        }
        Self::open(path, None)
    }

    pub(crate) fn is_gguf(&self) -> bool {
        matches!(self.container, Container::Gguf(_))
    }

    pub(crate) fn refuse_npy(&self) -> Result<()> {
        match self.container {
            Container::Npy { .. } => {
                Err(Error::in_file(&self.path, "it is a .npy file, not safetensors"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn refuse_gguf(&self, fix: &str) -> Result<()> {
        if !self.is_gguf() {
            return Ok(());
        }
        let cause = "it is a GGUF file, which has only ggml's types and llama.cpp's names";
        Err(Error::in_file(&self.path, cause).fix(fix))
    }

    /// A diffusers pipeline as a checkpoint without tensors, and the names of its components.
    pub(crate) fn open_pipeline(path: &Path) -> Result<Option<(Self, Vec<String>)>> {
        Ok(pipeline::open(path)?.map(|(folder, components)| {
            let checkpoint = Self {
                path: path.into(),
                container: Container::Folder(Box::new(folder)),
                shards: Vec::new(),
                also_read: Vec::new(),
                around: None,
            };
            (checkpoint, components)
        }))
    }

    /// Has a folder's shards written as one file, with all their metadata and no side files.
    pub(crate) fn join_shards(&mut self) {
        if let Container::Folder(_) = self.container {
            let all = self.shards.iter_mut().filter_map(|shard| shard.metadata.take());
            let metadata: Metadata = all.flatten().collect();
            self.shards[0].metadata = Some(metadata).filter(|metadata| !metadata.is_empty());
            self.shards[0].name = PathBuf::new();
            self.container = Container::Safetensors;
        }
    }

    /// Gives a lone file the surroundings that a copy of it at `path` would have.
    pub(crate) fn imagine_at(&mut self, path: &Path) {
        if let Container::Safetensors = self.container {
            self.around = Surroundings::beside(path).ok().flatten().map(Box::new);
        }
    }

    pub(crate) fn config(&self) -> Option<&JsonFile> {
        let (folder, standing) = self.place()?;
        folder.config.as_ref().filter(|_| standing != Standing::Stranger)
    }

    /// The config that is written with a copy of the model. A lone file has none.
    pub(crate) fn config_mut(&mut self) -> Option<&mut JsonFile> {
        match &mut self.container {
            Container::Folder(folder) => folder.config.as_mut(),
            _ => None,
        }
    }

    /// The folder whose configs may describe the tensors, and what they are to its model.
    pub(crate) fn place(&self) -> Option<(&Folder, Standing)> {
        let around = self.around.as_ref().map(|around| (&around.folder, around.standing));
        self.folder().map(|folder| (folder, Standing::Weights)).or(around)
    }

    /// The rest of the model's tensors, if this is one shard of it.
    pub(crate) fn names_in_other_shards(&self) -> Vec<String> {
        self.around.as_ref().map(|around| around.names_in_other_shards()).unwrap_or_default()
    }

    /// Whether a file of tensors has this name, apart from its extensions and its shard's number.
    pub(crate) fn has_file_named(&self, stem: &str) -> bool {
        self.shards.iter().any(|shard| surroundings::stem(&shard.file.path) == stem)
    }

    /// A value of the config, if it is there and of that type.
    pub(crate) fn config_value<T: DeserializeOwned>(&self, keys: &[&str]) -> Option<T> {
        self.config()?.get(keys).ok()?
    }

    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.shards.iter().flat_map(|shard| &shard.tensors)
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        match &self.container {
            Container::Folder(folder) => Some(folder),
            _ => None,
        }
    }
}

#[derive(PartialEq)]
enum Kind {
    /// Or an index.
    Folder,
    Safetensors,
    Npy,
    Gguf,
}

impl Kind {
    /// A file in a download cache has no extension, and a safetensors file can be saved under any.
    /// So the first bytes decide, unless the name says `.json`, `.npy` or `.safetensors`.
    fn of(path: &Path) -> Result<Self> {
        if path.is_dir() || has_extension(path, "json") {
            return Ok(Self::Folder);
        }
        if has_extension(path, "npy") {
            return Ok(Self::Npy);
        }
        if has_extension(path, "safetensors") {
            return Ok(Self::Safetensors);
        }
        let file = SourceFile::new(path).map_err(|error| hub::suggest_download(path, error))?;
        let start = file.open()?.read_vec(0, file.len.min(9) as usize)?;
        let could_be_safetensors = start.get(8) == Some(&b'{');
        Ok(if start.starts_with(npy::MAGIC) {
            Self::Npy
        } else if start.starts_with(gguf::MAGIC)
            || has_extension(path, "gguf") && !could_be_safetensors
        {
            Self::Gguf
        } else {
            Self::Safetensors
        })
    }
}
