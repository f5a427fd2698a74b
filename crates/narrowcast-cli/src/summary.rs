//! A job's plan and its result, for people.

use narrowcast_checkpoint::{Action, Outcome, Report, TensorInfo, TensorReport, printable};

use crate::print::{Count, Printer, decibels, size};

const WORST_SHOWN: usize = 5;

pub(crate) fn plan(printer: &mut Printer, report: &Report) {
    let row = |tensor: &TensorReport| {
        let source = &tensor.source;
        let describe = |output: &TensorInfo| match tensor.action {
            Action::Quantize | Action::Repack => {
                format!("{} {:?}", output.type_name(), output.shape())
            }
            _ => output.type_name().into(),
        };
        let becomes = &match tensor.action {
            Action::Copy => "unchanged".into(),
            Action::Drop => "dropped".into(),
            Action::Merge => "merged".into(),
            _ => tensor.outputs.iter().take(2).map(describe).collect::<Vec<_>>().join(" × "),
        };
        let shape = format!("{:?}", source.shape());
        [source.name(), &shape, source.type_name(), becomes, tensor.reason()].map(String::from)
    };
    printer.table(["Tensor", "Shape", "Type", "Becomes", "Reason"], report.tensors.iter().map(row));
    printer.line("");
    overview(printer, report, "Would write");
}

pub(crate) fn result(printer: &mut Printer, report: &Report, seconds: f64) {
    overview(printer, report, "Wrote");

    printer.field("Time", format_args!("{seconds:.2} s"));
    // `quantize` has a total even if it only carried codes over.
    let is_repacked = |tensor: &TensorReport| tensor.action == Action::Repack;
    let only_carried = report.tensors.iter().any(is_repacked)
        && report.tensors.iter().all(|tensor| tensor.outcome.is_none());
    if let Some(total) = report.outcome.filter(|_| !only_carried) {
        totals(printer, total);
    }
    worst_tensors(printer, report);
}

fn totals(printer: &mut Printer, total: Outcome) {
    let left_out = match total.accuracy.non_finite() {
        0 => String::new(),
        count => format!(
            ", apart from {} that became or stopped being infinite or NaN",
            Count(count, "value")
        ),
    };
    printer.field("SQNR", format_args!("{}{left_out}", decibels(total.accuracy.sqnr_db())));
    printer.field("Clipped", Count(total.clipped, "value"));
    printer.field("Fell to zero", Count(total.underflowed, "value"));
    if total.nans > 0 {
        printer.field("NaN in input", Count(total.nans, "value"));
    }
}

fn worst_tensors(printer: &mut Printer, report: &Report) {
    let measured = report
        .tensors
        .iter()
        .filter_map(|tensor| Some((tensor, tensor.outcome?.accuracy.sqnr_db())));
    let mut worst: Vec<_> = measured.filter(|&(_, sqnr)| sqnr < f64::INFINITY).collect();
    worst.sort_by(|a, b| a.1.total_cmp(&b.1));
    if report.tensors.len() > 1 {
        for (rank, (tensor, sqnr)) in worst.into_iter().take(WORST_SHOWN).enumerate() {
            let label = if rank == 0 { "Worst" } else { "" };
            printer.field(
                label,
                format_args!("{}  {}", decibels(sqnr), printable(tensor.source.name())),
            );
        }
    }
}

fn overview(printer: &mut Printer, report: &Report, verb: &str) {
    printer.field(verb, printable(&report.output.to_string_lossy()));
    let actions = [
        (Action::Cast, "converted"),
        (Action::Quantize, "quantized"),
        (Action::Repack, "repacked"),
        (Action::Dequantize, "dequantized"),
        (Action::Merge, "merged into others"),
        (Action::Copy, "unchanged"),
        (Action::Drop, "dropped"),
    ];
    let counts = actions.into_iter().filter_map(|(action, word)| {
        let count = report.tensors.iter().filter(|tensor| tensor.action == action).count();
        (count > 0 || action == Action::Copy).then(|| format!("{count} {word}"))
    });
    printer.field("Tensors", counts.collect::<Vec<_>>().join(", "));
    let share = 100.0 * report.output_bytes as f64 / report.input_bytes.max(1) as f64;
    printer.field(
        "Size",
        format_args!("{} → {} ({share:.0}%)", size(report.input_bytes), size(report.output_bytes)),
    );
}
