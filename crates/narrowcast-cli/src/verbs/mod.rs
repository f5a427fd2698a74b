//! One module for each verb: its arguments, and what it prints.

mod cast;
mod compare;
mod completions;
mod dequantize;
mod engine;
mod info;
mod inspect;
mod quantize;
mod repack;
mod show;
mod types;

use crate::failure::Failure;
use crate::print::Printer;
use crate::signals::Signals;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Convert every float tensor of a checkpoint, or a .npy array, to another type
    Cast(cast::Arguments),
    /// Quantize a model's linear layers, in a layout that an engine loads
    Quantize(quantize::Arguments),
    /// Write a quantized model's codes and scales in another engine's layout
    Repack(repack::Arguments),
    /// Decode a quantized checkpoint into plain weights
    Dequantize(dequantize::Arguments),
    /// List a checkpoint's tensors, and tell how it is quantized
    Inspect(inspect::Arguments),
    /// Measure the error between two checkpoints; either may be quantized
    Compare(compare::Arguments),
    /// List every number type
    Types,
    /// Describe a type: its bit layout, its limits, and its name in every system
    Info(info::Arguments),
    /// Show a number's bits, rounded value and error in each format, or decode a code
    Show(show::Arguments),
    /// Print a completion script for a shell
    Completions(completions::Arguments),
}

impl Verb {
    pub(crate) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        match self {
            Self::Cast(arguments) => arguments.run(printer, signals),
            Self::Quantize(arguments) => arguments.run(printer, signals),
            Self::Repack(arguments) => arguments.run(printer, signals),
            Self::Dequantize(arguments) => arguments.run(printer, signals),
            Self::Inspect(arguments) => arguments.run(printer, signals),
            Self::Compare(arguments) => arguments.run(printer, signals),
            Self::Types => {
                types::run(printer);
                Ok(())
            }
            Self::Info(arguments) => arguments.run(printer),
            Self::Show(arguments) => arguments.run(printer),
            Self::Completions(arguments) => arguments.run(printer),
        }
    }
}
