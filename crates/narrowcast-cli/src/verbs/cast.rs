use clap::builder::{PossibleValuesParser, TypedValueParser};
use narrowcast::{Element, Overflow, Rounding};
use narrowcast_checkpoint::{CastOptions, Plan};

use crate::failure::Failure;
use crate::job::{Job, Keep};
use crate::print::Printer;
use crate::signals::Signals;
use crate::type_name;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The type to convert to, in any system's spelling: bf16, float8_e4m3fn, torch.half ...
    #[arg(long, value_name = "TYPE", value_parser = type_name::element)]
    to: Element,
    /// The type of the codes that a .npy input holds
    #[arg(long, value_name = "TYPE", value_parser = type_name::element)]
    from: Option<Element>,
    /// The rounding mode
    #[arg(long, value_name = "MODE", default_value_t, value_parser = rounding())]
    round: Rounding,
    /// The seed of stochastic rounding [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// What becomes of a value that the type cannot hold [default: it stops the command]
    #[arg(long, value_name = "POLICY", value_parser = overflow())]
    overflow: Option<Overflow>,
    #[command(flatten)]
    kept: Keep,
    #[command(flatten)]
    job: Job,
}

pub(super) fn rounding() -> impl TypedValueParser<Value = Rounding> {
    PossibleValuesParser::new(Rounding::ALL.iter().map(|mode| mode.name()))
        .try_map(|name| name.parse())
}

pub(super) fn overflow() -> impl TypedValueParser<Value = Overflow> {
    PossibleValuesParser::new(Overflow::ALL.iter().map(|policy| policy.name()))
        .try_map(|name| name.parse())
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        if !self.job.quiet {
            type_name::note_if_misleading(printer, self.from.into_iter().chain([self.to]));
            if self.seed.is_some() && !matches!(self.round, Rounding::Stochastic { .. }) {
                printer.note("--seed has no effect without --round stochastic");
            }
        }
        let options = CastOptions::new(self.to)
            .source(self.from)
            .rounding(self.round.with_seed(self.seed.unwrap_or(0)))
            .overflow(self.overflow)
            .assume_unscaled(self.job.reading.assume_unscaled);
        let options = self.kept.keep.iter().fold(options, CastOptions::keep);
        self.job.run(printer, signals, |input, output| Plan::cast(input, output, &options))
    }
}
