use std::num::NonZeroUsize;
use std::path::PathBuf;

use narrowcast_checkpoint::{Comparison, ReadOptions, TensorComparison};

use crate::failure::Failure;
use crate::job::control;
use crate::print::{Count, Printer, decibels};
use crate::reading::Reading;
use crate::signals::Signals;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The original, which counts as the signal
    #[arg(value_name = "A")]
    original: PathBuf,
    /// The checkpoint to hold against it
    #[arg(value_name = "B")]
    other: PathBuf,
    /// Fail unless the total SQNR is at least this, and both have the same tensors
    #[arg(long, value_name = "DB", allow_negative_numbers = true, value_parser = threshold)]
    min_sqnr: Option<f64>,
    #[command(flatten)]
    reading: Reading,
    /// Use this many threads [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

fn threshold(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|decibels: &f64| !decibels.is_nan())
        .ok_or("it is not a number of decibels")
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        let options = ReadOptions::new().assume_unscaled(self.reading.assume_unscaled);
        let comparison = signals.while_reading(control(self.threads, false), |control| {
            options.compare(&self.original, &self.other, control)
        })?;
        let mut unmatched = 0;
        for (path, names) in [
            (&self.original, &comparison.only_in_original),
            (&self.other, &comparison.only_in_other),
        ] {
            if let Some(first) = names.first() {
                unmatched += names.len() as u64;
                printer.note(&format!(
                    "only {} has {}, such as '{first}'",
                    path.display(),
                    Count(names.len() as u64, "tensor")
                ));
            }
        }
        if printer.json {
            printer.json(&comparison);
        } else {
            print_comparison(printer, &comparison);
        }

        let (sqnr, non_finite) = (comparison.accuracy.sqnr_db(), comparison.accuracy.non_finite());
        let fault = match self.min_sqnr {
            Some(least) if sqnr < least => {
                format!("the SQNR is {}, below {least} dB", decibels(sqnr))
            }
            Some(_) if non_finite > 0 => {
                format!("the two differ in {} that are infinite or NaN", Count(non_finite, "value"))
            }
            Some(_) if unmatched > 0 => {
                format!("{} could not be compared", Count(unmatched, "tensor"))
            }
            _ => return Ok(()),
        };
        Err(Failure::new(fault))
    }
}

fn print_comparison(printer: &mut Printer, comparison: &Comparison) {
    let row = |tensor: &TensorComparison| {
        let accuracy = tensor.accuracy;
        let sqnr = match accuracy.non_finite() {
            0 => decibels(accuracy.sqnr_db()),
            count => format!("{count} non-finite differ; {}", decibels(accuracy.sqnr_db())),
        };
        let max_error = if accuracy.max_error() == 0.0 {
            "0".into()
        } else {
            format!("{:.2e}", accuracy.max_error())
        };
        [tensor.name.clone(), format!("{:?}", tensor.shape), sqnr, max_error]
    };
    printer
        .table(["Tensor", "Shape", ">SQNR", ">Largest error"], comparison.tensors.iter().map(row));
    printer.line("");
    let differing = comparison.tensors.iter().filter(|tensor| !tensor.accuracy.is_exact()).count();
    printer.field(
        "Tensors",
        format_args!("{differing} differ, {} equal", comparison.tensors.len() - differing),
    );
    let scope = if differing > 0 { ", over those that differ" } else { "" };
    printer.field("SQNR", format_args!("{}{scope}", decibels(comparison.accuracy.sqnr_db())));
    if comparison.accuracy.non_finite() > 0 {
        printer.field(
            "Left out",
            format_args!(
                "{} that differ and are infinite or NaN",
                Count(comparison.accuracy.non_finite(), "value")
            ),
        );
    }
}
