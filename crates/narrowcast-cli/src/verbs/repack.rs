use narrowcast_checkpoint::{Plan, RepackOptions};

use super::engine::{self, For};
use crate::failure::Failure;
use crate::job::Job;
use crate::print::Printer;
use crate::signals::Signals;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The engine that must load the result
    #[arg(long = "for", value_name = "ENGINE", ignore_case = true, value_parser = engine::parser(false))]
    engine: For,
    #[command(flatten)]
    job: Job,
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        let For::Safetensors(engine) = self.engine else {
            return Err(Failure::usage(
                "repack does not write GGUF\nConvert the model's folder with llama.cpp's convert_hf_to_gguf.py. To change a GGUF file's types, use `narrowcast quantize`.",
            ));
        };
        let options = RepackOptions::new(engine).assume_unscaled(self.job.reading.assume_unscaled);
        self.job.run(printer, signals, |input, output| Plan::repack(input, output, &options))
    }
}
