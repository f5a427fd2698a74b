//! Turns a verb's decision for each tensor into whole files.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;

use narrowcast::Element;
use serde::{Serialize, Serializer};

use super::contents::{Contents, Head, PlannedFile, outputs};
use super::destination::Destination;
use super::step::{CopyBytes, Step};
use super::{Action, Output, Plan, Report, TensorReport};
use crate::MAX_HEADER_BYTES;
use crate::dequantize::MODEL_TYPES;
use crate::error::{Error, Result};
use crate::json::JsonFile;
use crate::source::{Checkpoint, Container, Folder, Shard};
use crate::tensor::{Tensor, TensorInfo};

/// The decision for one source tensor.
pub(crate) struct Entry {
    report: TensorReport,
    step: Box<dyn Step>,
}

impl Entry {
    pub(crate) fn new(
        source: TensorInfo,
        action: Action,
        reason: &'static str,
        outputs: Vec<TensorInfo>,
        step: impl Step + 'static,
    ) -> Self {
        Self {
            report: TensorReport { source, action, reason, outputs, outcome: None },
            step: Box::new(step),
        }
    }

    pub(crate) fn copy(tensor: &Tensor, reason: &'static str) -> Self {
        let step = CopyBytes {
            file: tensor.file.clone(),
            range: tensor.offset..tensor.offset + tensor.bytes(),
        };
        Self::new(tensor.info.clone(), Action::Copy, reason, vec![tensor.info.clone()], step)
    }

    pub(crate) fn drop(tensor: &Tensor) -> Self {
        let nothing = CopyBytes { file: tensor.file.clone(), range: 0..0 };
        Self::new(
            tensor.info.clone(),
            Action::Drop,
            "serves the input's quantization",
            Vec::new(),
            nothing,
        )
    }
}

/// The entries, taken apart as they are made, so that they are never held twice.
pub(crate) struct Entries {
    reports: Vec<TensorReport>,
    steps: Vec<Box<dyn Step>>,
}

impl FromIterator<Entry> for Entries {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let (reports, steps) = entries.into_iter().map(|entry| (entry.report, entry.step)).unzip();
        Self { reports, steps }
    }
}

/// All that a verb decides.
pub(crate) struct Draft {
    /// Its config and metadata are written as the verb leaves them.
    pub checkpoint: Checkpoint,
    /// One for each tensor of the checkpoint, in order.
    pub entries: Entries,
    pub notes: Vec<String>,
}

impl Draft {
    /// Records in the config that the model's weights are now of type `element`.
    pub(crate) fn set_config_dtype(&mut self, element: Element) {
        // transformers fails to load a config that names any other type.
        let element = if element == Element::TF32 { Element::F32 } else { element };
        let loadable = MODEL_TYPES.contains(&element);
        let Container::Folder(folder) = &mut self.checkpoint.container else { return };
        let Some(config) = folder.config.as_mut().filter(|_| loadable) else { return };
        let is_part = |key: &str| key.ends_with("_config") && !key.contains("quantization");
        config.replace_strings(&["dtype", "torch_dtype"], is_part, &element.to_string());
    }

    pub(crate) fn finish(self, output: Output) -> Result<Plan> {
        let Self { checkpoint, entries: Entries { reports: tensors, steps }, mut notes } = self;
        let mut destination = Destination::new(&output, &checkpoint)?;
        let Checkpoint { path: input, container, shards } = checkpoint;
        let mut sources: Vec<_> = shards.iter().map(|shard| shard.file.clone()).collect();
        let input_bytes = sources.iter().map(|file| file.len).sum();

        let (mut files, mut end) = (Vec::new(), 0);
        for shard in shards {
            let range = end..end + shard.tensors.len();
            end = range.end;
            files.push(lay_out(&container, shard, &tensors, range)?);
        }
        let output_bytes = files.iter().map(|file| file.len).sum();
        let mut names = HashSet::new();
        if let Some(clash) = outputs(&tensors).find(|output| !names.insert(output.name())) {
            return Err(Error::in_tensor(
                &input,
                clash.name(),
                "the output would have two tensors of this name",
            ));
        }
        drop(names);

        let mut read_paths = vec![input.clone()];
        if let Container::Folder(folder) = container {
            let handled: HashSet<&Path> = (files.iter().map(|file| file.name.as_path()))
                .chain(folder.index.iter().chain(&folder.config).map(JsonFile::name))
                .collect();
            let side_files =
                folder.side_files(|name| handled.contains(name), destination.path(), &mut notes)?;

            let Folder { root, index, config, .. } = *folder;
            read_paths.push(root);
            let index = index.map(|mut index| {
                update_index(&mut index, &files, &tensors);
                (destination.index_name().map_or(index.name(), Path::new).to_owned(), index)
            });
            for (name, json) in
                index.into_iter().chain(config.map(|config| (config.name().into(), config)))
            {
                read_paths.push(json.path.clone());
                let text = json.into_text();
                files.push(PlannedFile {
                    name,
                    len: text.len() as u64,
                    contents: Contents::Text(text),
                });
            }
            for (name, file) in side_files {
                let contents = Contents::Copy(CopyBytes { range: 0..file.len, file: file.clone() });
                files.push(PlannedFile { name, len: file.len, contents });
                sources.push(file);
            }
        }

        read_paths.extend(sources.iter().map(|file| file.path.clone()));
        destination.check(&read_paths, files.iter().map(|file| file.name.clone()).collect())?;
        let report = Report {
            input,
            output: output.path,
            input_bytes,
            output_bytes,
            outcome: None,
            notes,
            tensors,
        };
        Ok(Plan { destination, sources, files, steps, report })
    }
}

/// Plans the file that takes the place of `shard`, whose tensors are this `range` of `tensors`.
fn lay_out(
    container: &Container,
    shard: Shard,
    tensors: &[TensorReport],
    range: Range<usize>,
) -> Result<PlannedFile> {
    let tensors = &tensors[range.clone()];
    let head = match *container {
        Container::Npy { fortran_order } => Head::npy(&tensors[0].outputs[0], fortran_order),
        _ => Head::Safetensors(shard.metadata),
    };
    let head_bytes = head.len(tensors);
    if head_bytes > MAX_HEADER_BYTES {
        let cause = format!("its new header would exceed the limit of {MAX_HEADER_BYTES} bytes");
        return Err(Error::in_file(&shard.file.path, cause).fix("Split it into shards."));
    }
    Ok(PlannedFile {
        name: shard.name,
        len: head_bytes + data_bytes(tensors),
        contents: Contents::Tensors(head, range),
    })
}

fn data_bytes(tensors: &[TensorReport]) -> u64 {
    outputs(tensors).map(TensorInfo::bytes).sum()
}

fn update_index(index: &mut JsonFile, shards: &[PlannedFile], tensors: &[TensorReport]) {
    struct WeightMap<'a>(Vec<(&'a str, &'a String)>);
    impl Serialize for WeightMap<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().copied())
        }
    }

    if index.has_object(&["metadata"]) {
        index.set(&["metadata", "total_size"], &data_bytes(tensors));
    } else {
        index.set(&["metadata"], &BTreeMap::from([("total_size", data_bytes(tensors))]));
    }
    let names: Vec<_> =
        shards.iter().map(|shard| shard.name.to_string_lossy().replace('\\', "/")).collect();
    let mut homes = Vec::new();
    for (shard, name) in shards.iter().zip(&names) {
        if let Contents::Tensors(_, range) = &shard.contents {
            homes.extend(outputs(&tensors[range.clone()]).map(|output| (output.name(), name)));
        }
    }
    homes.sort_unstable();
    index.set(&["weight_map"], &WeightMap(homes));
}
