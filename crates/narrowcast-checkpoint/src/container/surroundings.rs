//! The configs that lie beside a file that is named directly. They say what its tensors mean.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::folder::{find_weights, folder_of, lower_case_name, names_in};
use super::{Folder, JsonFile, MISTRAL_FILE, MISTRAL_STEM, Text, has_extension};
use crate::error::Result;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// What libraries call a model's weights.
const STANDARD_STEMS: [&str; 4] =
    ["model", MISTRAL_STEM, "diffusion_pytorch_model", "adapter_model"];

/// What a file is to the model of its folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    /// All of its weights.
    Weights,
    /// A shard, a variant such as `model.fp16`, or any file where the folder has no one model.
    Related,
    /// The folder's weights are others, though it can be an addition to them, such as `model_mtp`.
    Stranger,
}

/// The folder that a lone file lies in. It is read, but no part of a copy.
pub(super) struct Surroundings {
    pub folder: Folder,
    pub standing: Standing,
    /// The file's name there.
    name: OsString,
}

impl Surroundings {
    /// A link can stand apart from the configs, and so can its last target, in a download cache.
    pub(super) fn of(path: &Path) -> Result<Option<Self>> {
        let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
        let mut nearest = None;
        for path in std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS) {
            match Self::beside(&path)? {
                Some(found) if found.describe_the_file() => return Ok(Some(found)),
                found => nearest = nearest.or(found),
            }
        }
        Ok(nearest)
    }

    pub(super) fn beside(path: &Path) -> Result<Option<Self>> {
        let root = folder_of(path);
        // A folder that cannot be listed can still have a file that can be read.
        let Ok(mut names) = names_in(root) else { return Ok(None) };
        if !names.iter().any(|name| has_extension(name, "json")) {
            return Ok(None);
        }
        let name = path.file_name().unwrap_or_default();
        let standing = match find_weights(root, &names) {
            Ok(chosen) if chosen.file_name() == Some(name) => Standing::Weights,
            Ok(chosen) if stem(path) != stem(&chosen) && other_shards(&chosen, name).is_none() => {
                if stem(path) == MISTRAL_STEM {
                    // Mistral publishes its own files beside those for transformers.
                    names.retain(|name| lower_case_name(name) == MISTRAL_FILE || is_index(name));
                    Standing::Related
                } else {
                    Standing::Stranger
                }
            }
            _ => Standing::Related,
        };
        match Folder::new(root, names, None) {
            // Any program can have a config.json, in any form.
            Err(_) if !has_standard_name(path) || standing == Standing::Stranger => Ok(None),
            folder => Ok(Some(Self { folder: folder?, standing, name: name.into() })),
        }
    }

    fn describe_the_file(&self) -> bool {
        let is_a_models = |config: &JsonFile| {
            ["\"model_type\"", "quant"].iter().any(|sign| config.text().contains(sign))
        };
        let is_telling = |name: &Path| {
            let lower_case = lower_case_name(name);
            let is_about_quantization = has_extension(name, "json") && lower_case.contains("quant");
            is_index(name) || lower_case == MISTRAL_FILE || is_about_quantization
        };
        self.standing != Standing::Stranger
            && (self.folder.config.as_ref().is_some_and(is_a_models)
                || self.folder.names().any(is_telling))
    }

    pub(super) fn names_in_other_shards(&self) -> Vec<String> {
        let mut paths = self.folder.names().map(|name| self.folder.root.join(name));
        paths.find_map(|path| other_shards(&path, &self.name)).unwrap_or_default()
    }
}

fn is_index(path: &Path) -> bool {
    let name = lower_case_name(path);
    name.contains(".safetensors.index.") && has_extension(path, "json")
}

/// The tensors outside `shard`, if `index` is an index that lists it.
fn other_shards(index: &Path, shard: &OsStr) -> Option<Vec<String>> {
    let index = is_index(index).then(|| JsonFile::read(index))?.ok()?;
    let map: BTreeMap<Text<'_>, Text<'_>> = index.get(&["weight_map"]).ok()??;
    let is_it = |Text(name): &Text<'_>| shard == name.trim_start_matches("./");
    let others = map.iter().filter(|(_, name)| !is_it(name));
    map.values().any(is_it).then(|| others.map(|(Text(tensor), _)| tensor.to_string()).collect())
}

pub(super) fn has_standard_name(path: &Path) -> bool {
    STANDARD_STEMS.contains(&&*stem(path))
}

/// A file's name in lower case, without its extensions and its shard's number.
pub(super) fn stem(path: &Path) -> String {
    let name = lower_case_name(path);
    let name = name.split('.').next().unwrap_or_default();
    let unnumbered = |(start, _): (&str, _)| {
        start.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-').to_owned()
    };
    name.split_once("-of-").map_or_else(|| name.into(), unnumbered)
}
