//! The `narrowcast` command, as a function for the Python package. Its flags and output are
//! promised, and this function is not. Programs should use `narrowcast-checkpoint`.

#![deny(unsafe_code)]

mod code;
mod description;
mod failure;
mod flags;
mod job;
mod print;
mod reading;
mod signals;
mod summary;
mod type_name;
mod verbs;

use std::ffi::OsString;

use clap::Parser;

use print::Printer;
use signals::Signals;
use verbs::Verb;

/// Convert model checkpoints between the number formats of machine learning.
#[derive(Parser)]
#[command(name = "narrowcast", bin_name = "narrowcast", version, max_term_width = 100)]
struct Command {
    #[command(subcommand)]
    verb: Verb,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

/// Runs the command and returns its exit status. The first argument is the program's name.
///
/// It installs signal handlers, so that it can clean up when interrupted.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(error) => {
            // If the help or the error cannot be printed, there is nowhere to say so.
            let _ = error.print();
            return if error.use_stderr() { failure::USAGE } else { 0 };
        }
    };
    let mut printer = Printer::new(command.json);
    let signals = Signals::handle();
    let outcome = command.verb.run(&mut printer, &signals);
    match printer.finish().and(outcome) {
        Ok(()) => 0,
        Err(failure) => failure.report(),
    }
}
