//! The index of a sharded model: which shard holds each tensor.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::{JsonFile, Shard, Text};
use crate::error::{Error, Result};

/// Reads the header of each shard, and checks that the index agrees with them.
pub(super) fn read_shards(root: &Path, index: &JsonFile) -> Result<Vec<Shard>> {
    const SAME_REVISION: &str = "Download the index and the shards again, from one revision.";
    let weight_map: BTreeMap<Text<'_>, Text<'_>> =
        index.get(&["weight_map"])?.ok_or_else(|| {
            Error::in_file(&index.path, "it is not a safetensors index: it has no \"weight_map\"")
                .fix("Name the model's folder instead.")
        })?;
    let mut listed: BTreeMap<PathBuf, HashSet<&str>> = BTreeMap::new();
    for (Text(tensor), Text(shard)) in &weight_map {
        let name = inside_folder(shard).ok_or_else(|| {
            Error::in_tensor(
                &index.path,
                tensor,
                format_args!("its shard '{shard}' is not inside the model's folder"),
            )
            .fix("Move the shard into the folder, and mend the index.")
        })?;
        listed.entry(name).or_default().insert(tensor);
    }

    let read = |(name, mut expected): (PathBuf, HashSet<&str>)| {
        let path = root.join(&name);
        if path.symlink_metadata().is_err() {
            let cause = format!("this shard is missing, though {} lists it", index.path.display());
            return Err(Error::in_file(&path, cause).fix("Download the rest of the model."));
        }
        let shard = Shard::read(&path, name)?;
        if let Some(extra) = shard.tensors.iter().find(|tensor| !expected.remove(tensor.name())) {
            return Err(extra.error("the index does not list it in this shard").fix(SAME_REVISION));
        }
        match expected.iter().min() {
            Some(absent) => Err(Error::in_tensor(
                &path,
                absent,
                "the index lists it in this shard, which lacks it",
            )
            .fix(SAME_REVISION)),
            None => Ok(shard),
        }
    };
    listed.into_iter().map(read).collect()
}

/// The path in its plainest form, unless it could lead out of the folder on any system.
pub(super) fn inside_folder(name: &str) -> Option<PathBuf> {
    let parts = Path::new(name).components().filter(|part| *part != Component::CurDir);
    let plain = parts
        .map(|part| matches!(part, Component::Normal(_)).then_some(part))
        .collect::<Option<PathBuf>>()?;
    (!name.contains(['\\', ':', '\0']) && !plain.as_os_str().is_empty()).then_some(plain)
}
