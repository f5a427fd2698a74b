//! The folder of a diffusers pipeline, each of whose components is a model of its own.

use std::path::{Path, PathBuf};

use super::Folder;
use super::folder::names_in;
use super::side_files::{holds_weights, is_unfinished};
use crate::error::{Error, Result};

pub(super) const INDEX: &str = "model_index.json";

/// The folder, and the names of its components that have weights. `None` if it is no pipeline.
pub(super) fn open(root: &Path) -> Result<Option<(Folder, Vec<String>)>> {
    if !root.join(INDEX).is_file() {
        return Ok(None);
    }
    let names = names_in(root).map_err(Error::io("read", root))?;
    let folder = Folder::new(root, names, None)?;
    let Some(index) = folder.read_json(INDEX)? else { return Ok(None) };
    let has_weights = |name: &&str| {
        let is_weights = |file: &PathBuf| holds_weights(file) || is_unfinished(file);
        names_in(&root.join(name)).is_ok_and(|files| files.iter().any(is_weights))
    };
    // The index gives each component a library and a class.
    let is_listed = |name: &&str| matches!(index.get::<[String; 2]>(&[name]), Ok(Some(_)));
    let components = folder.names().filter_map(Path::to_str).filter(is_listed).filter(has_weights);
    let components: Vec<_> = components.map(String::from).collect();
    Ok((!components.is_empty()).then_some((folder, components)))
}
