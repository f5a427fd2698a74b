//! Turns a verb's decision for each tensor into whole files.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use super::contents::{Contents, Head, PlannedFile, outputs};
use super::sequence::Sequence;
use super::step::{CopyBytes, Step};
use super::{Action, Plan, Report, TensorReport, index};
use crate::container::{
    Checkpoint, Container, Folder, JsonFile, MAX_HEADER_BYTES, Shapes, Shard, Tensor, TensorInfo,
};
use crate::error::{Error, Result};

use crate::output::{Destination, Output};

/// The decision for one source tensor.
pub(crate) struct Entry {
    pub(super) report: TensorReport,
    pub(super) step: Box<dyn Step>,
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
        Self::absent(tensor, "serves the input's quantization")
    }

    pub(crate) fn absent(tensor: &Tensor, reason: &'static str) -> Self {
        let nothing = CopyBytes { file: tensor.file.clone(), range: 0..0 };
        Self::new(tensor.info.clone(), Action::Drop, reason, Vec::new(), nothing)
    }

    /// The entry of a tensor that is written among the outputs of another.
    pub(crate) fn merged(tensor: &Tensor, reason: &'static str) -> Self {
        let mut entry = Self::absent(tensor, reason);
        entry.report.action = Action::Merge;
        entry
    }

    /// The entry of a tensor that is written in these parts, under the action of the first.
    pub(crate) fn join(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut parts = parts.into_iter().peekable();
        let Self { mut report, step } = parts.next()?;
        if parts.peek().is_none() {
            return Some(Self { report, step });
        }
        let mut sequence = Sequence::default();
        sequence.push(step, 0);
        for part in parts {
            sequence.push(part.step, report.outputs.len());
            report.outputs.extend(part.report.outputs);
            // A repacked tensor has no outcome, so that action must not hide a part that has one.
            if report.action == Action::Repack {
                report.action = part.report.action;
            }
        }
        Some(Self { report, step: Box::new(sequence) })
    }
}

/// The entries, taken apart as they are made, so that they are never held twice.
pub(crate) struct Entries {
    reports: Vec<TensorReport>,
    steps: Vec<Box<dyn Step>>,
}

impl FromIterator<Entry> for Entries {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut shapes = Shapes::default();
        let take_apart = |Entry { mut report, step }| {
            report.outputs.iter_mut().for_each(|output| output.shape = shapes.share(&output.shape));
            (report, step)
        };
        let (reports, steps) = entries.into_iter().map(take_apart).unzip();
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
    pub(crate) fn finish(self, output: Output) -> Result<Plan> {
        self.finish_around(output, Vec::new())
    }

    /// Like [`finish`](Self::finish), for a folder with these subfolders, each under its own plan.
    pub(crate) fn finish_around(
        self,
        output: Output,
        components: Vec<(String, Plan)>,
    ) -> Result<Plan> {
        let Self { checkpoint, entries: Entries { reports: tensors, steps }, mut notes } = self;
        let destination = Destination::new(&output, &checkpoint)?;
        let source_folder = checkpoint.folder().map(|folder| folder.root.clone());
        let Checkpoint { path: input, container, shards, also_read, .. } = checkpoint;
        let mut sources: Vec<_> = shards.iter().map(|shard| shard.file.clone()).collect();
        let input_bytes = sources.iter().map(|file| file.len).sum();
        sources.extend(also_read);

        let (mut files, folder) = lay_out(container, shards, &tensors)?;
        let output_bytes = files.iter().map(|file| file.len).sum();
        check_names_differ(&input, &tensors)?;

        let mut read_paths = vec![input.clone()];
        if let Some(folder) = folder {
            let handled: HashSet<&Path> = (files.iter().map(|file| file.name.as_path()))
                .chain(
                    folder
                        .index
                        .iter()
                        .chain(&folder.config)
                        .chain(&folder.params)
                        .map(JsonFile::name),
                )
                .collect();
            let is_handled = |name: &Path| {
                handled.contains(name)
                    || components.iter().any(|(folder, _)| name.starts_with(folder))
            };
            let side_files = folder.side_files(is_handled, destination.path(), &mut notes)?;

            let Folder { root, index, config, params, .. } = *folder;
            read_paths.push(root);
            read_paths
                .extend(index.iter().chain(&config).chain(&params).map(|json| json.path.clone()));
            files.extend(index.map(|mut index| {
                index::set_total_size(&mut index, &tensors);
                let name = destination.index_name().map_or(index.name(), Path::new).into();
                PlannedFile {
                    name,
                    source: index.path.clone(),
                    len: 0,
                    contents: Contents::Index(index),
                }
            }));
            files.extend(config.into_iter().chain(params).map(|config| PlannedFile {
                name: config.name().into(),
                source: config.path.clone(),
                len: 0,
                contents: Contents::Config(config),
            }));
            for (name, file) in side_files {
                let contents = Contents::Copy(CopyBytes { range: 0..file.len, file: file.clone() });
                files.push(PlannedFile {
                    name,
                    source: file.path.clone(),
                    len: file.len,
                    contents,
                });
                sources.push(file);
            }
        }

        let report = Report {
            input,
            output: output.path,
            input_bytes,
            output_bytes,
            outcome: None,
            notes,
            tensors,
        };
        let mut plan =
            Plan { destination, source_folder, sources, files, steps, report, has_total: true };
        components.into_iter().for_each(|(name, component)| plan.absorb(&name, component));
        read_paths.extend(plan.sources.iter().map(|file| file.path.clone()));
        plan.destination
            .check(&read_paths, plan.files.iter().map(|file| file.name.clone()).collect())?;
        Ok(plan)
    }
}

fn check_names_differ(input: &Path, tensors: &[TensorReport]) -> Result<()> {
    let mut names: Vec<_> = outputs(tensors).map(TensorInfo::name).collect();
    names.sort_unstable();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => {
            Err(Error::in_tensor(input, pair[0], "the output would have two tensors of this name"))
        }
        None => Ok(()),
    }
}

/// Plans the files of tensors: one for each shard of a folder, which it hands back, or else only one.
fn lay_out(
    container: Container,
    mut shards: Vec<Shard>,
    tensors: &[TensorReport],
) -> Result<(Vec<PlannedFile>, Option<Box<Folder>>)> {
    let head = match container {
        Container::Safetensors => Head::Safetensors(shards[0].metadata.take()),
        Container::Npy { fortran_order } => Head::npy(&tensors[0].outputs[0], fortran_order),
        Container::Gguf(metadata) => Head::Gguf(metadata),
        Container::Folder(folder) => {
            let mut end = 0;
            let plan_shard = |mut shard: Shard| {
                let range = end..end + shard.tensors.len();
                end = range.end;
                plan_file(Head::Safetensors(shard.metadata.take()), shard, tensors, range)
            };
            return Ok((shards.into_iter().map(plan_shard).collect::<Result<_>>()?, Some(folder)));
        }
    };
    Ok((vec![plan_file(head, shards.swap_remove(0), tensors, 0..tensors.len())?], None))
}

/// Plans the file that takes the place of `shard`, and holds this `range` of `tensors`.
fn plan_file(
    head: Head,
    shard: Shard,
    tensors: &[TensorReport],
    range: Range<usize>,
) -> Result<PlannedFile> {
    let tensors = &tensors[range.clone()];
    let head_bytes = head.len(tensors);
    if head_bytes > MAX_HEADER_BYTES {
        let cause = format!("its new header would exceed the limit of {MAX_HEADER_BYTES} bytes");
        return Err(Error::in_file(&shard.file.path, cause).fix("Split it into shards."));
    }
    Ok(PlannedFile {
        name: shard.name,
        source: shard.file.path.clone(),
        len: head_bytes + head.rest_len(tensors),
        contents: Contents::Tensors(head, range),
    })
}
