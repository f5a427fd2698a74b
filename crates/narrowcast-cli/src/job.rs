//! What the writing verbs share: their flags, the progress bar and the summary.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use narrowcast_checkpoint::{Control, Error, Output, Plan, Report};
use serde::Serialize;

use crate::failure::Failure;
use crate::print::Printer;
use crate::reading::Reading;
use crate::signals::Signals;
use crate::{flags, summary};

#[derive(clap::Args)]
pub(crate) struct Job {
    /// A .safetensors or .gguf file, a model's folder, its index file, or (for cast) a .npy file
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the result, which is of the same kind (for comfyui, one file)
    #[arg(value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
    /// Use this many threads [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print the plan, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
    /// Print no progress bar, notes or summary
    #[arg(long, short)]
    pub quiet: bool,
}

#[derive(clap::Args)]
pub(crate) struct Keep {
    /// Leave the tensors whose whole name matches as they are, as in '*norm*' or '*.o_proj.weight': the name includes .weight (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub keep: Vec<String>,
}

#[derive(Serialize)]
struct Json<'a> {
    dry_run: bool,
    seconds: f64,
    #[serde(flatten)]
    report: &'a Report,
}

impl Job {
    pub(crate) fn run(
        &self,
        printer: &mut Printer,
        signals: &Signals,
        plan: impl FnOnce(&PathBuf, Output) -> Result<Plan, Error>,
    ) -> Result<(), Failure> {
        let start = Instant::now();
        let plan = plan(&self.input, Output::new(&self.output).force(self.force))?;
        let notes: Vec<_> = plan.report().notes.iter().map(|note| flags::spell(note)).collect();
        if !self.quiet {
            notes.iter().for_each(|note| printer.note(note));
        }
        let mut report = if self.dry_run {
            plan.into_report()
        } else {
            plan.execute(&signals.defer_to(control(self.threads, self.quiet)))?
        };
        report.notes = notes;

        let seconds = start.elapsed().as_secs_f64();
        if printer.json {
            printer.json(&Json { dry_run: self.dry_run, seconds, report: &report });
        } else if self.dry_run {
            summary::plan(printer, &report);
        } else if !self.quiet {
            summary::result(printer, &report, seconds);
        }
        Ok(())
    }
}

/// The bar shows on a terminal only, and vanishes when the control is dropped.
pub(crate) fn control(threads: Option<NonZeroUsize>, quiet: bool) -> Control {
    let control = Control::new().threads(threads);
    if quiet {
        return control;
    }
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left")
        .expect("a valid template");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    control.progress(move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    })
}
