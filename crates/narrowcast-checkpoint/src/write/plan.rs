use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use positioned_io::RandomAccessFile;

use super::destination::Destination;
use super::staging::{Staging, reserve};
use super::step::{Sink, Step};
use super::{Outcome, Report};
use crate::error::{Error, Result};
use crate::source::SourceFile;
use crate::workers::{Control, Crew};

/// A job worked out from the headers alone: what each tensor becomes, and where it goes.
/// Making one writes nothing.
pub struct Plan {
    pub(super) destination: Destination,
    pub(super) sources: Vec<Arc<SourceFile>>,
    pub(super) files: Vec<PlannedFile>,
    pub(super) report: Report,
}

pub(super) struct PlannedFile {
    /// Its path within the output folder; empty for a lone file.
    pub name: PathBuf,
    /// Its first bytes, after which the tasks fill in the rest.
    pub head: Vec<u8>,
    pub len: u64,
    pub tasks: Vec<Task>,
}

pub(super) struct Task {
    /// Which of the report's tensors gets the outcome, if there is one.
    pub tensor: Option<usize>,
    pub offsets: Box<[u64]>,
    pub step: Box<dyn Step>,
}

impl Plan {
    /// What executing the plan will do.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Writes the output under a temporary name, flushes it to disk, and renames it.
    ///
    /// # Errors
    ///
    /// If a value cannot be converted as asked, a file cannot be read or written, or `control`
    /// stops the job. Then nothing is left behind, and an existing output is unchanged.
    pub fn execute(self, control: &Control) -> Result<Report> {
        let Self { destination, sources, files, mut report } = self;
        let tasks = || files.iter().flat_map(|file| &file.tasks);
        for tensor in tasks().filter_map(|task| task.tensor) {
            report.tensors[tensor].outcome = Some(Outcome::default());
        }
        let mut crew = Crew::new(
            control,
            tasks().map(|task| task.step.survey_chunks() + task.step.chunks()).sum(),
        );
        let staging = Staging::new(&destination)?;

        let surveys =
            tasks().flat_map(|task| (0..task.step.survey_chunks()).map(move |chunk| (task, chunk)));
        crew.run(surveys, |worker, (task, chunk)| task.step.survey(chunk, worker), drop)?;

        for PlannedFile { name, head, len, tasks } in files {
            let path = destination.shown_path(&name);
            let failed = Error::io("write", &path);
            let mut file = staging.create(&name).map_err(failed)?;
            reserve(&file, len).map_err(failed)?;
            file.write_all(&head).map_err(failed)?;
            let shared = file.try_clone().and_then(RandomAccessFile::try_new).map_err(failed)?;
            crew.run(
                tasks
                    .iter()
                    .flat_map(|task| (0..task.step.chunks()).map(move |chunk| (task, chunk))),
                |worker, (task, chunk)| {
                    let sink = Sink { file: &shared, path: &path, offsets: &task.offsets };
                    Ok((task.tensor, task.step.run(chunk, worker, &sink)?))
                },
                |(tensor, outcome)| {
                    if let Some(sum) =
                        tensor.and_then(|tensor| report.tensors[tensor].outcome.as_mut())
                    {
                        *sum += outcome;
                    }
                },
            )?;
            file.sync_all().map_err(failed)?;
        }

        sources.iter().try_for_each(|source| source.check_unchanged())?;
        crew.check_stop()?;
        staging.commit()?;

        let mut total = Outcome::default();
        report
            .tensors
            .iter()
            .filter_map(|tensor| tensor.outcome)
            .for_each(|outcome| total += outcome);
        report.outcome = Some(total);
        Ok(report)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("report", &self.report).finish_non_exhaustive()
    }
}
