//! Turns a verb's decision for each tensor into whole files.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use narrowcast::Element;

use super::destination::Destination;
use super::plan::{PlannedFile, Task};
use super::step::{CopyBytes, Step};
use super::{Action, Output, Plan, Report, TensorReport};
use crate::dequantize::MODEL_TYPES;
use crate::error::{Error, Result};
use crate::json::JsonFile;
use crate::source::{Checkpoint, Container, Folder, Shard};
use crate::tensor::{Tensor, TensorInfo};
use crate::{MAX_HEADER_BYTES, npy, safetensors};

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

/// All that a verb decides.
pub(crate) struct Draft {
    /// Its config and metadata are written as the verb leaves them.
    pub checkpoint: Checkpoint,
    /// For each shard of the checkpoint.
    pub entries: Vec<Vec<Entry>>,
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
        let Self { checkpoint, entries, mut notes } = self;
        let mut destination = Destination::new(&output, &checkpoint)?;
        let Checkpoint { path: input, container, shards } = checkpoint;
        let mut sources: Vec<_> = shards.iter().map(|shard| shard.file.clone()).collect();
        let input_bytes = sources.iter().map(|file| file.len).sum();

        let mut files = Vec::new();
        let mut tensors = Vec::with_capacity(entries.iter().map(Vec::len).sum());
        for (shard, entries) in shards.into_iter().zip(entries) {
            files.push(lay_out(&container, shard, entries, &mut tensors)?);
        }
        let outputs = || tensors.iter().flat_map(|tensor: &TensorReport| &tensor.outputs);
        let data_bytes: u64 = outputs().map(TensorInfo::bytes).sum();
        let output_bytes = files.iter().map(|file| file.len).sum();
        let mut names = HashSet::new();
        if let Some(clash) = outputs().find(|output| !names.insert(output.name())) {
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
                update_index(&mut index, &files, &tensors, data_bytes);
                (destination.index_name().map_or(index.name(), Path::new).to_owned(), index)
            });
            for (name, json) in
                index.into_iter().chain(config.map(|config| (config.name().into(), config)))
            {
                read_paths.push(json.path.clone());
                let head: Vec<u8> = json.into_text().into();
                files.push(PlannedFile { name, len: head.len() as u64, head, tasks: Vec::new() });
            }
            for (name, file) in side_files {
                let step = Box::new(CopyBytes { range: 0..file.len, file: file.clone() });
                let tasks = vec![Task { tensor: None, offsets: [0].into(), step }];
                files.push(PlannedFile { name, head: Vec::new(), len: file.len, tasks });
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
        Ok(Plan { destination, sources, files, report })
    }
}

/// Plans one file of tensors, and appends their reports to `reports`.
fn lay_out(
    container: &Container,
    shard: Shard,
    entries: Vec<Entry>,
    reports: &mut Vec<TensorReport>,
) -> Result<PlannedFile> {
    let outputs: Vec<_> = entries.iter().flat_map(|entry| &entry.report.outputs).collect();
    let (head, offsets) = match (container, outputs.first().and_then(|array| array.dtype.element()))
    {
        (&Container::Npy { fortran_order }, Some(element)) => {
            let head = npy::write_header(element, outputs[0].shape(), fortran_order);
            let offset = head.len() as u64;
            (head, vec![offset])
        }
        _ => safetensors::write_header(shard.metadata.as_ref(), &outputs),
    };
    if head.len() as u64 > MAX_HEADER_BYTES {
        let cause = format!("its new header would exceed the limit of {MAX_HEADER_BYTES} bytes");
        return Err(Error::in_file(&shard.file.path, cause).fix("Split it into shards."));
    }
    let len = head.len() as u64 + outputs.iter().map(|output| output.bytes()).sum::<u64>();
    let mut offsets = offsets.into_iter();
    let task = |Entry { report, step }| {
        let offsets = offsets.by_ref().take(report.outputs.len()).collect();
        let tensor =
            (!matches!(report.action, Action::Copy | Action::Drop)).then_some(reports.len());
        reports.push(report);
        Task { tensor, offsets, step }
    };
    Ok(PlannedFile { name: shard.name, head, len, tasks: entries.into_iter().map(task).collect() })
}

/// `shards` have one task for each of `tensors`, in order.
fn update_index(
    index: &mut JsonFile,
    shards: &[PlannedFile],
    tensors: &[TensorReport],
    data_bytes: u64,
) {
    let names: Vec<_> =
        shards.iter().map(|shard| shard.name.to_string_lossy().replace('\\', "/")).collect();
    let homes =
        shards.iter().zip(&names).flat_map(|(shard, name)| shard.tasks.iter().map(move |_| name));
    let weight_map: BTreeMap<_, _> = (tensors.iter().zip(homes))
        .flat_map(|(tensor, home)| tensor.outputs.iter().map(move |output| (output.name(), home)))
        .collect();
    index.set(&["weight_map"], &weight_map);
    if index.has_object(&["metadata"]) {
        index.set(&["metadata", "total_size"], &data_bytes);
    } else {
        index.set(&["metadata"], &BTreeMap::from([("total_size", data_bytes)]));
    }
}
