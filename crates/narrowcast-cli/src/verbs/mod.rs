//! One module for each verb: its arguments, and what it prints.

mod cast;
mod completions;

use crate::failure::Failure;
use crate::print::Printer;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Convert every float tensor of a checkpoint, or a .npy array, to another type
    Cast(cast::Arguments),
    /// Print a completion script for a shell
    Completions(completions::Arguments),
}

impl Verb {
    pub(crate) fn run(self, printer: &mut Printer) -> Result<(), Failure> {
        match self {
            Self::Cast(arguments) => arguments.run(printer),
            Self::Completions(arguments) => arguments.run(printer),
        }
    }
}
