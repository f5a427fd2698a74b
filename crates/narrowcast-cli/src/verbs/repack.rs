use narrowcast_checkpoint::{Engine, Plan, RepackOptions};

use super::quantize::engine;
use crate::failure::Failure;
use crate::job::Job;
use crate::print::Printer;
use crate::signals::Signals;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The engine that must load the result
    #[arg(long = "for", value_name = "ENGINE", ignore_case = true, value_parser = engine())]
    engine: Engine,
    #[command(flatten)]
    job: Job,
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        let options = RepackOptions::new(self.engine).unscaled(self.job.reading.unscaled);
        self.job.run(printer, signals, |input, output| Plan::repack(input, output, &options))
    }
}
