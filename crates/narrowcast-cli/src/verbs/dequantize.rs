use narrowcast::Element;
use narrowcast_checkpoint::{DequantizeOptions, Plan};

use crate::failure::Failure;
use crate::job::{Job, Keep};
use crate::print::Printer;
use crate::signals::Signals;
use crate::type_name;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// bfloat16, float16, float32 or float64 [default: the config's dtype, else bfloat16]
    #[arg(long, value_name = "TYPE", value_parser = type_name::element)]
    to: Option<Element>,
    #[command(flatten)]
    kept: Keep,
    #[command(flatten)]
    job: Job,
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        let options =
            DequantizeOptions::new().to(self.to).assume_unscaled(self.job.reading.assume_unscaled);
        let options = self.kept.keep.iter().fold(options, DequantizeOptions::keep);
        self.job.run(printer, signals, |input, output| Plan::dequantize(input, output, &options))
    }
}
