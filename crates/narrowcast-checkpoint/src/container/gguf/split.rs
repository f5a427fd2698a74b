//! A model in several files, `NAME-00001-of-00003.gguf` and so on. The first has the metadata.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{MAX_TENSORS, Metadata, read_header};
use crate::container::{DOWNLOAD_AGAIN, Shard};
use crate::error::{Error, Result};
use crate::io::SourceFile;

/// From 0, although the files' names count from 1.
const INDEX_KEY: &str = "split.no";
const COUNT_KEY: &str = "split.count";
const TENSORS_KEY: &str = "split.tensors.count";

const SAME_DOWNLOAD: &str =
    "Put all the files of one download in one folder, under their own names.";

/// Reads the model that `path` is, or is any part of. Its metadata is that of a single file.
pub(in crate::container) fn read_model(path: &Path) -> Result<(Metadata, Vec<Shard>)> {
    let (metadata, shard) = read_part(path)?;
    let (mut metadata, shards) = match place_of(&metadata)? {
        [_, 0 | 1] => (metadata, vec![shard]),
        [index, count] => read_parts(path, index, count)?,
    };
    let mut names = HashSet::new();
    let mut tensors = shards.iter().flat_map(|shard| &shard.tensors);
    if let Some(twin) = tensors.find(|tensor| !names.insert(tensor.name())) {
        return Err(twin.error("the model lists it twice").fix(DOWNLOAD_AGAIN));
    }
    [INDEX_KEY, COUNT_KEY, TENSORS_KEY].into_iter().for_each(|key| metadata.remove(key));
    Ok((metadata, shards))
}

fn read_part(path: &Path) -> Result<(Metadata, Shard)> {
    let file = Arc::new(SourceFile::new(path)?);
    let (metadata, tensors) = read_header(&file)?;
    Ok((metadata, Shard { name: PathBuf::new(), file, metadata: None, tensors }))
}

/// The index of a file among the parts, and their count.
fn place_of(metadata: &Metadata) -> Result<[u64; 2]> {
    Ok([metadata.integer(INDEX_KEY)?.unwrap_or(0), metadata.integer(COUNT_KEY)?.unwrap_or(0)])
}

fn read_parts(path: &Path, own_index: u64, count: u64) -> Result<(Metadata, Vec<Shard>)> {
    let ending = |index: u64| format!("-{:05}-of-{count:05}.gguf", index.saturating_add(1));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(stem) = name.strip_suffix(&ending(own_index)).filter(|_| own_index < count) else {
        let cause = format!(
            "it is one of {count} files of a model, but its name does not end in '{}'",
            ending(own_index)
        );
        return Err(Error::in_file(path, cause).fix(SAME_DOWNLOAD));
    };
    let read = |index: u64| {
        let path = path.with_file_name(format!("{stem}{}", ending(index)));
        let (metadata, shard) = read_part(&path).map_err(|error| match error.io_kind() {
            Some(ErrorKind::NotFound) => error.fix(SAME_DOWNLOAD),
            _ => error,
        })?;
        if place_of(&metadata)? != [index, count] {
            let cause = format!("by its header, it is not file {} of {count}", index + 1);
            return Err(Error::in_file(&path, cause).fix(SAME_DOWNLOAD));
        }
        Ok((metadata, shard))
    };

    let (metadata, first) = read(0)?;
    let mut found = first.tensors.len() as u64;
    let mut shards = vec![first];
    for index in 1..count {
        let (_, shard) = read(index)?;
        found += shard.tensors.len() as u64;
        shards.push(shard);
        if found > MAX_TENSORS {
            let cause = format!("its files have more tensors than the limit of {MAX_TENSORS}");
            return Err(Error::in_file(path, cause).fix(DOWNLOAD_AGAIN));
        }
    }
    match metadata.integer(TENSORS_KEY)? {
        Some(expected) if expected != found => {
            let cause = format!("the model has {expected} tensors, but its files hold {found}");
            Err(Error::in_file(path, cause).fix(SAME_DOWNLOAD))
        }
        _ => Ok((metadata, shards)),
    }
}
