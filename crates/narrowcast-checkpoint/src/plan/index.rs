//! The index of a sharded output.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::{Serialize, Serializer};

use super::TensorReport;
use super::contents::{Contents, PlannedFile, data_bytes, outputs};
use crate::container::JsonFile;

struct WeightMap<'a>(Vec<(&'a str, &'a String)>);

impl Serialize for WeightMap<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

pub(super) fn set_total_size(index: &mut JsonFile, tensors: &[TensorReport]) {
    if index.has_object(&["metadata"]) {
        index.set(&["metadata", "total_size"], &data_bytes(tensors));
    } else {
        index.set(&["metadata"], &BTreeMap::from([("total_size", data_bytes(tensors))]));
    }
}

/// Writes the input's `index`, with the outputs of `tensors` in place of its own. `name` is its place
/// in the output.
pub(super) fn write(
    index: &JsonFile,
    name: &Path,
    files: &[PlannedFile],
    tensors: &[TensorReport],
    file: impl Write,
) -> io::Result<()> {
    let folder = name.parent().unwrap_or(name);
    let shards = files.iter().filter_map(|file| {
        let Contents::Tensors(_, range) = &file.contents else { return None };
        Some((file.name.strip_prefix(folder).ok()?.to_string_lossy().replace('\\', "/"), range))
    });
    let shards: Vec<_> = shards.collect();
    let mut homes = Vec::new();
    for (name, range) in &shards {
        homes.extend(outputs(&tensors[(*range).clone()]).map(|output| (output.name(), name)));
    }
    homes.sort_unstable();
    let mut file = BufWriter::new(file);
    index.write_with("weight_map", &WeightMap(homes), &mut file)?;
    file.flush()
}
