//! Fills a plan's files, and moves them into place.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use positioned_io::RandomAccessFile;

use super::contents::{Contents, PlannedFile};
use super::step::Step;
use super::{Action, Outcome, Report, TensorReport, index};
use crate::error::{Error, Result};
use crate::io::{Control, Crew, Sink, SourceFile};
use crate::output::{Destination, Staging, reserve};
use crate::values::Worker;

/// A job worked out from the headers alone: what each tensor becomes, and where it goes.
/// Making one writes nothing.
pub struct Plan {
    pub(super) destination: Destination,
    pub(super) source_folder: Option<PathBuf>,
    pub(super) sources: Vec<Arc<SourceFile>>,
    pub(super) files: Vec<PlannedFile>,
    /// One for each of the report's tensors.
    pub(super) steps: Vec<Box<dyn Step>>,
    pub(super) report: Report,
    /// Whether the report gets the sum of its tensors' outcomes.
    pub(super) has_total: bool,
}

impl Plan {
    /// What executing the plan will do.
    pub fn report(&self) -> &Report {
        &self.report
    }

    pub(crate) fn add_notes(&mut self, notes: Vec<String>) {
        self.report.notes.extend(notes);
    }

    pub(crate) fn without_total(self) -> Self {
        Self { has_total: false, ..self }
    }

    /// Like [`report`](Self::report), for a plan that will not be executed.
    pub fn into_report(self) -> Report {
        self.report
    }

    /// Writes the output under a temporary name, flushes it to disk, and renames it.
    ///
    /// # Errors
    ///
    /// If a value cannot be converted as asked, a file cannot be read or written, or `control`
    /// stops the job. Then nothing is left behind, and an existing output is unchanged.
    pub fn execute(self, control: &Control) -> Result<Report> {
        let Self { destination, source_folder, sources, files, steps, mut report, has_total } =
            self;
        let copies = files.iter().map(|file| match &file.contents {
            Contents::Copy(copy) => copy.chunks(),
            _ => 0,
        });
        let chunks = steps.iter().map(|step| step.survey_chunks() + step.chunks()).chain(copies);
        // The crew is dropped first, and so closes its files before the staging folder needs one.
        let staging = Staging::new(&destination, source_folder.as_deref())?;
        let mut crew = Crew::new(control, chunks.sum())?;

        let surveys =
            steps.iter().flat_map(|step| (0..step.survey_chunks()).map(move |chunk| (step, chunk)));
        crew.run(surveys, |worker, (step, chunk)| step.survey(chunk, worker), drop)?;

        for PlannedFile { name, source, len, contents } in &files {
            let path = destination.shown_path(name);
            let failed = Error::io("write", &path);
            let is_copy = matches!(contents, Contents::Copy(_));
            let mut file = staging.create(name, Some(source), is_copy).map_err(failed)?;
            reserve(&file, *len).map_err(failed)?;
            match contents {
                Contents::Config(config) => {
                    file.write_all(config.text().as_bytes()).map_err(failed)?
                }
                Contents::Index(index) => {
                    index::write(index, name, &files, &report.tensors, &file).map_err(failed)?
                }
                Contents::Copy(copy) => fill(&mut crew, &file, &path, &[(copy, &[0])], |_, _| {})?,
                Contents::Tensors(head, range) => {
                    let tensors = &mut report.tensors[range.clone()];
                    let offsets = head.write(tensors, &file, &path)?;
                    let tasks = prepare(&steps[range.clone()], tensors, &offsets);
                    fill(&mut crew, &file, &path, &tasks, |task, outcome| {
                        tensors[task].outcome.iter_mut().for_each(|sum| *sum += outcome);
                    })?;
                }
            }
            file.sync_all().map_err(failed)?;
        }

        sources.iter().try_for_each(|source| source.check_unchanged())?;
        crew.check_stop()?;
        drop(crew);
        staging.commit()?;

        let mut total = Outcome::default();
        report
            .tensors
            .iter()
            .filter_map(|tensor| tensor.outcome)
            .for_each(|outcome| total += outcome);
        report.outcome = has_total.then_some(total);
        Ok(report)
    }
}

/// A step, and where in its file each of its outputs starts.
type Task<'a> = (&'a dyn Step, &'a [u64]);

/// Gives each step its share of `offsets`, and each tensor that is converted an outcome to add to.
fn prepare<'a>(
    steps: &'a [Box<dyn Step>],
    tensors: &mut [TensorReport],
    mut offsets: &'a [u64],
) -> Vec<Task<'a>> {
    let task = |(step, tensor): (&'a dyn Step, &mut TensorReport)| {
        tensor.outcome =
            matches!(tensor.action, Action::Cast | Action::Quantize | Action::Dequantize)
                .then(Outcome::default);
        (step, offsets.split_off(..tensor.outputs.len()).expect("each output has an offset"))
    };
    steps.iter().map(Box::as_ref).zip(tensors).map(task).collect()
}

/// Runs the tasks of the file that is to be `path`. `collect` gets each outcome with its task's index.
fn fill(
    crew: &mut Crew<'_, Worker>,
    file: &File,
    path: &Path,
    tasks: &[Task<'_>],
    mut collect: impl FnMut(usize, Outcome) + Send,
) -> Result<()> {
    let file =
        &file.try_clone().and_then(RandomAccessFile::try_new).map_err(Error::io("write", path))?;
    crew.run(
        (0..tasks.len())
            .flat_map(|task| (0..tasks[task].0.chunks()).map(move |chunk| (task, chunk))),
        |worker, (task, chunk)| {
            let (step, offsets) = tasks[task];
            Ok((task, step.run(chunk, worker, &Sink { file, path, offsets })?))
        },
        |(task, outcome)| collect(task, outcome),
    )
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("report", &self.report).finish_non_exhaustive()
    }
}
