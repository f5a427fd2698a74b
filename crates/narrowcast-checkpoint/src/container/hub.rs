//! A model's name on the Hugging Face Hub, given in place of a path.

use std::io::ErrorKind;
use std::path::Path;

use super::has_extension;
use super::side_files::holds_weights;
use crate::error::Error;

/// Adds the command that fetches the model, if `path` is missing and reads like `owner/model`.
pub(super) fn suggest_download(path: &Path, error: Error) -> Error {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let text = path.to_string_lossy();
    let is_hub_name =
        text.split_once('/').is_some_and(|(owner, model)| is_name(owner) && is_name(model));
    let names_a_file =
        holds_weights(path) || has_extension(path, "npy") || has_extension(path, "json");
    if error.io_kind() != Some(ErrorKind::NotFound) || !is_hub_name || names_a_file {
        return error;
    }
    error.further_fix(&format!(
        "If it is a model on the Hugging Face Hub, fetch it first: hf download {text} --local-dir {text}"
    ))
}
