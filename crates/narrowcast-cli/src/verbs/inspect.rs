use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use narrowcast_checkpoint::{Distribution, InspectedTensor, Inspection, RangeFit, ReadOptions};

use crate::failure::Failure;
use crate::job::control;
use crate::print::{Count, Printer, size};
use crate::reading::Reading;
use crate::signals::Signals;

const BAR_WIDTH: u64 = 50;
const MOST_BARS: i32 = 32;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A .safetensors or .gguf file, a model's folder, its index file, or a .npy file
    path: PathBuf,
    /// Read the values: draw their magnitudes, and show what each format's range would lose
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    reading: Reading,
    /// Use this many threads [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        let options = ReadOptions::new().assume_unscaled(self.reading.assume_unscaled);
        let inspection = if self.stats {
            signals.while_reading(control(self.threads, false), |control| {
                options.inspect_values(&self.path, control)
            })?
        } else {
            options.inspect(&self.path)?
        };
        inspection.notes.iter().for_each(|note| printer.note(note));
        if printer.json {
            printer.json(&inspection);
            return Ok(());
        }
        print_tensors(printer, &inspection);
        if let Some(distribution) =
            inspection.distribution.filter(|distribution| distribution.statistics.count > 0)
        {
            printer.line("");
            print_histogram(printer, &distribution);
            printer.line("");
            let share = |count| percent(count, distribution.statistics.count);
            let row =
                |fit: &RangeFit| [fit.name.into(), share(fit.clipped), share(fit.underflowed)];
            printer.table(
                ["Cast without scales to", ">Clipped", ">Flushed to zero"],
                distribution.formats.iter().map(row),
            );
        }
        Ok(())
    }
}

fn print_tensors(printer: &mut Printer, inspection: &Inspection) {
    let row = |InspectedTensor { info, scheme, statistics, .. }: &InspectedTensor| {
        let largest = statistics.map(|statistics| match statistics.non_finite {
            0 => format!("{:.3e}", statistics.largest_magnitude_f64),
            count => format!("{count} non-finite; {:.3e}", statistics.largest_magnitude_f64),
        });
        let [largest, scheme] =
            [largest, scheme.map(|scheme| scheme.to_string())].map(Option::unwrap_or_default);
        [
            info.name().into(),
            info.type_name().into(),
            format!("{:?}", info.shape()),
            size(info.bytes()),
            largest,
            scheme,
        ]
    };
    let largest = if inspection.distribution.is_some() { ">Largest" } else { "" };
    let scheme =
        if inspection.tensors.iter().any(|tensor| tensor.scheme.is_some()) { "Scheme" } else { "" };
    printer.table(
        ["Tensor", "Type", "Shape", ">Size", largest, scheme],
        inspection.tensors.iter().map(row),
    );

    let mut by_type: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for InspectedTensor { info, .. } in &inspection.tensors {
        let (tensors, bytes) = by_type.entry(info.type_name()).or_default();
        (*tensors, *bytes) = (*tensors + 1, *bytes + info.bytes());
    }
    printer.line("");
    printer.field("Layout", inspection.layout);
    printer.field(
        "Size",
        format_args!("{} in {}", size(inspection.bytes), Count(inspection.files as u64, "file")),
    );
    printer.field("Parameters", indicatif::HumanCount(inspection.parameters));
    for (index, (name, (tensors, bytes))) in by_type.into_iter().enumerate() {
        printer.field(
            if index == 0 { "Types" } else { "" },
            format_args!("{name}: {}, {}", Count(tensors, "tensor"), size(bytes)),
        );
    }
}

fn print_histogram(printer: &mut Printer, Distribution { statistics, binades, .. }: &Distribution) {
    let mut bars = vec![("zero".to_owned(), statistics.zeros)];
    if let (Some(lowest), Some(highest)) = (binades.first(), binades.last()) {
        let step = (highest.exponent - lowest.exponent) / MOST_BARS + 1;
        for start in (lowest.exponent..=highest.exponent).step_by(step as usize) {
            let inside =
                binades.iter().filter(|binade| (start..start + step).contains(&binade.exponent));
            bars.push((
                format!("2^{start} to 2^{}", start + step),
                inside.map(|binade| binade.count).sum(),
            ));
        }
    }
    if statistics.non_finite > 0 {
        bars.push(("Inf or NaN".into(), statistics.non_finite));
    }
    let tallest = bars.iter().map(|&(_, count)| count).max().unwrap_or(0).max(1);
    let row = |(label, count): &(String, u64)| {
        // In eighths of a character, and never so short as to vanish.
        let eighths =
            (u128::from(*count) * u128::from(8 * BAR_WIDTH)).div_ceil(tallest.into()) as usize;
        let bar = "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
        [label.clone(), percent(*count, statistics.count), bar]
    };
    printer.table([">Magnitude", ">Share", ""], bars.iter().map(row));
}

fn percent(count: u64, total: u64) -> String {
    match 100.0 * count as f64 / total as f64 {
        0.0 => "0".into(),
        ..0.005 => "<0.01%".into(),
        share => format!("{share:.2}%"),
    }
}
