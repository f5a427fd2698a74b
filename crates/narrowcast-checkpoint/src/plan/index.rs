//! The index of a sharded output.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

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

/// Writes the input's `index`, with the outputs of `tensors` in place of its own.
pub(super) fn write(
    index: &JsonFile,
    files: &[PlannedFile],
    tensors: &[TensorReport],
    file: impl Write,
) -> io::Result<()> {
    let names: Vec<_> =
        files.iter().map(|file| file.name.to_string_lossy().replace('\\', "/")).collect();
    let mut homes = Vec::new();
    for (shard, name) in files.iter().zip(&names) {
        if let Contents::Tensors(_, range) = &shard.contents {
            homes.extend(outputs(&tensors[range.clone()]).map(|output| (output.name(), name)));
        }
    }
    homes.sort_unstable();
    let mut file = BufWriter::new(file);
    index.write_with("weight_map", &WeightMap(homes), &mut file)?;
    file.flush()
}
