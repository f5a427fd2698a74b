//! Where a checkpoint keeps its quantization configs.

use std::cmp::Reverse;
use std::collections::HashSet;

use narrowcast::Element;
use serde_json::Value;

use super::compressed_tensors::is_own;
use super::neighbours::could_hold_codes;
use super::{Layout, Mlx, comfyui, declared_layout, mlx};
use crate::container::{
    Checkpoint, Container, Folder, JsonFile, MISTRAL_FILE, MISTRAL_STEM, Member, Standing, Tensor,
};
use crate::error::Result;

/// The key of the quantization config: in `config.json`, or else in a file's metadata.
pub(crate) const CONFIG_KEY: &str = "quantization_config";

/// What compressed-tensors first called it.
const OLD_CONFIG_KEY: &str = "compression_config";

const MODELOPT_FILE: &str = "hf_quant_config.json";

/// Where other programs keep theirs. Only narrow weights show that these are meant so.
const OTHER_KEYS: [&str; 5] =
    ["quantization", CONFIG_KEY, "quant_config", "quantize_config", "quantization_args"];
const OTHER_FILES: [&str; 3] =
    ["quantization_config.json", "quant_config.json", "quantize_config.json"];

/// Most layouts are declared by one of these.
const METHOD_KEYS: [&str; 3] = ["quant_method", "quant_algo", "qformat_weight"];

/// What configs without a method say about weights.
const WEIGHT_KEYS: [&str; 16] = [
    "weight",
    "weights",
    "weight_bits",
    "weight_block_size",
    "weight_dtype",
    "weight_scale",
    "scale",
    "scales",
    "scale_fmt",
    "bits",
    "nbits",
    "num_bits",
    "w_bit",
    "group_size",
    "load_in_4bit",
    "load_in_8bit",
];

/// Whether the text of an object has one of `keys`, at any level.
fn has_key(text: &str, keys: &[&str]) -> bool {
    let is_followed_by_colon = |key: &&str| {
        text.split(&format!("\"{key}\"")).skip(1).any(|rest| rest.trim_start().starts_with(':'))
    };
    text.trim_start().starts_with('{') && keys.iter().any(is_followed_by_colon)
}

fn names_a_method(text: &str) -> bool {
    has_key(text, &METHOD_KEYS)
}

/// Such a name can also belong to a model's own quantizer, as in an audio codec.
fn is_about_weights(text: &str) -> bool {
    names_a_method(text)
        || has_key(text, &WEIGHT_KEYS)
        || text.trim_start().starts_with('{') && text.contains("fp8")
}

/// Codes are packed in words of 16 and 32 bits under any name, while indices mostly have 64.
fn could_be_quantized(tensor: &Tensor) -> bool {
    let has_words =
        matches!(tensor.dtype.element(), Some(Element::I16 | Element::U16 | Element::I32));
    tensor.shape.len() > 1 && (has_words || could_hold_codes(tensor))
}

/// Checks each of the checkpoint's configs, and returns the one that a loader would follow, or null.
/// `shown` is the layout that the names of its tensors show.
pub(super) fn find(
    checkpoint: &Checkpoint,
    shown: Option<&'static dyn Layout>,
    assume_unscaled: bool,
) -> Result<Value> {
    let mut search = Search { checkpoint, first: Value::Null, only: None };
    let has_codes =
        (shown.is_some() || !assume_unscaled) && checkpoint.tensors().any(could_be_quantized);
    let is_lone_file = checkpoint.folder().is_none();
    if is_lone_file {
        search.metadata(|key, _| key == CONFIG_KEY)?;
    }
    // A file of plain tensors, or with a config of its own, may be a converted copy.
    let applies = |&(_, standing): &(_, Standing)| match standing {
        Standing::Weights => true,
        Standing::Related => has_codes,
        Standing::Stranger => has_codes && shown.is_some(),
    };
    let place = checkpoint.place().filter(|_| search.first.is_null()).filter(applies);
    let Some((folder, standing)) = place else { return search.finish(has_codes) };
    search.only = shown.filter(|_| standing == Standing::Stranger);

    if has_codes && checkpoint.has_file_named(MISTRAL_STEM) {
        search.other_keys(folder.read_json(MISTRAL_FILE)?.as_ref())?;
    }
    if let Some(config) = &folder.config {
        if shown.is_some_and(|layout| layout.name() == Mlx.name()) {
            search.members(config, mlx_members(config))?;
        }
        let mut members = standard_members(config);
        members.retain(|member| has_codes || member.depth == 0);
        search.members(config, members)?;
    }
    if let Some(file) = folder.read_json(MODELOPT_FILE)? {
        search.take(file.tree(None)?)?;
    }
    if !is_lone_file {
        search.metadata(|key, _| key == CONFIG_KEY)?;
    }
    if has_codes && search.first.is_null() {
        search.other_keys(folder.config.as_ref())?;
        search.other_keys(folder.read_json(MISTRAL_FILE).ok().flatten().as_ref())?;
        other_files(folder).try_for_each(|(_, file)| search.take(file.tree(None)?))?;
    }
    search.finish(has_codes)
}

struct Search<'a> {
    checkpoint: &'a Checkpoint,
    first: Value,
    /// For a file that is not its folder's model: the layout that its tensors show. A config that
    /// declares another, or that narrowcast wrote, describes that model and not this file.
    only: Option<&'static dyn Layout>,
}

impl Search<'_> {
    fn take(&mut self, config: Value) -> Result<()> {
        if config.is_null()
            || config.as_object().is_some_and(|members| members.is_empty())
            || self.only.is_some_and(|layout| !layout.is_declared(&config) || is_own(&config))
        {
            return Ok(());
        }
        // narrowcast's own and MLX's describe every tensor, so any other is a leftover.
        if !is_own(&self.first) && !Mlx.is_declared(&self.first) {
            declared_layout(self.checkpoint, &config)?;
        }
        if self.first.is_null() {
            self.first = config;
        }
        Ok(())
    }

    fn members(&mut self, file: &JsonFile, mut members: Vec<Member>) -> Result<()> {
        // The outermost comes first. Where a key is repeated, the last counts, as in Python.
        members.sort_by_key(|member| {
            (member.depth, member.key, member.object, Reverse(member.position()))
        });
        members.dedup_by_key(|member| (member.key, member.object));
        members.iter().try_for_each(|member| self.take(file.tree(Some(member))?))
    }

    fn other_keys(&mut self, file: Option<&JsonFile>) -> Result<()> {
        file.map_or(Ok(()), |file| self.members(file, other_members(file)))
    }

    fn metadata(&mut self, is_config: fn(&str, &str) -> bool) -> Result<()> {
        let mut previous = None;
        for shard in &self.checkpoint.shards {
            for (key, text) in shard.metadata.iter().flatten() {
                if is_config(key, text) && previous.replace(text) != Some(text) {
                    self.take(JsonFile::parse(&shard.file.path, text.clone())?.tree(None)?)?;
                }
            }
        }
        Ok(())
    }

    fn finish(mut self, has_codes: bool) -> Result<Value> {
        if has_codes && self.first.is_null() {
            self.only = None;
            self.metadata(|key, text| OTHER_KEYS.contains(&key) && is_about_weights(text))?;
        }
        Ok(self.first)
    }
}

/// The configs of the model and of its parts. A part can have a codec whose config has such a key,
/// but that names no method.
fn standard_members(config: &JsonFile) -> Vec<Member> {
    let accept = |depth, text: &str| depth == 0 || names_a_method(text);
    config.search(&[CONFIG_KEY, OLD_CONFIG_KEY], |_| true, accept)
}

/// MLX's loaders follow these before any other.
fn mlx_members(config: &JsonFile) -> Vec<Member> {
    let accept = |_, text: &str| has_key(text, &["bits"]) && has_key(text, &["group_size"]);
    config.search(&[mlx::CONFIG_KEY, CONFIG_KEY], |_| true, accept)
}

fn other_members(file: &JsonFile) -> Vec<Member> {
    file.search(&OTHER_KEYS, |_| false, |_, text| is_about_weights(text))
}

fn other_files(folder: &Folder) -> impl Iterator<Item = (&'static str, JsonFile)> {
    let files =
        OTHER_FILES.into_iter().filter_map(|name| Some((name, folder.read_json(name).ok()??)));
    files.filter(|(_, file)| is_about_weights(file.text()))
}

/// Removes every record of the checkpoint's quantization from what will be written.
pub(crate) fn remove_quantization_config(checkpoint: &mut Checkpoint) {
    remove_config_but_for(checkpoint, &HashSet::new());
}

/// The same, apart from what the weights of these modules would be misread without.
pub(crate) fn remove_config_but_for(checkpoint: &mut Checkpoint, kept: &HashSet<String>) {
    remove_stale_config(checkpoint);
    for metadata in checkpoint.shards.iter_mut().filter_map(|shard| shard.metadata.as_mut()) {
        metadata.shift_remove(CONFIG_KEY);
        comfyui::retain_layers(metadata, kept);
    }
    let Container::Folder(folder) = &mut checkpoint.container else { return };
    folder.dropped = other_files(folder).map(|(name, _)| name).chain([MODELOPT_FILE]).collect();
    if let Some(config) = &mut folder.config {
        config.remove(&standard_members(config));
        config.remove(&mlx_members(config));
    }
    // Any other file of this name is copied as it is.
    if let Ok(Some(mut params)) = folder.read_json(MISTRAL_FILE) {
        let members = other_members(&params);
        params.remove(&members);
        folder.params = Some(params).filter(|_| !members.is_empty());
    }
}

/// Removes the configs that name a method from `config.json` and the metadata, for a checkpoint that
/// they do not describe. Returns whether there were any.
pub(crate) fn remove_stale_config(checkpoint: &mut Checkpoint) -> bool {
    let mut was_there = false;
    for metadata in checkpoint.shards.iter_mut().filter_map(|shard| shard.metadata.as_mut()) {
        let before = metadata.len();
        metadata.retain(|key, text| !(OTHER_KEYS.contains(&&**key) && names_a_method(text)));
        was_there |= metadata.len() < before;
    }
    if let Some(config) = checkpoint.config_mut() {
        let keys = [&OTHER_KEYS[..], &[OLD_CONFIG_KEY]].concat();
        let members = config.search(&keys, |_| true, |_, text| names_a_method(text));
        config.remove(&members);
        was_there |= !members.is_empty();
    }
    was_there
}
