//! The `narrowcast` command, for bindings to other languages: [`run`] is the whole program, and
//! [`call`] is one verb inside another program. Rust programs should use `narrowcast-checkpoint`.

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
use std::io::BufWriter;
use std::iter;

use clap::Parser;
use narrowcast_checkpoint::Control;

pub use failure::Failure;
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
/// It installs signal handlers that outlast it, so that it can clean up when interrupted.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(error) => {
            // If the help or the error cannot be printed, there is nowhere to say so.
            let _ = error.print();
            return if error.use_stderr() { failure::USAGE } else { 0 };
        }
    };
    let mut out = BufWriter::new(anstream::stdout());
    let printer = Printer::new(command.json, &mut out, &print::note_on_stderr);
    match command.run(printer, &Signals::handle()) {
        Ok(()) => 0,
        Err(failure) => failure.report(),
    }
}

/// Runs a verb, and returns what it prints under `--json`. The first argument is the verb.
///
/// It installs no signal handler, and prints nothing but a progress bar on a terminal. A job that
/// reads values runs under the [`Control`] that `supervise` makes of the command's own: it can add a
/// stop flag, and a report of progress that replaces the bar. `note` hears each of the notes.
///
/// # Errors
///
/// Wherever the command's exit status would not be 0, and for `--help`.
///
/// ```
/// let json = narrowcast_cli::call(["info", "bf16"], |control| control, |_| ())?;
/// assert!(json.contains(r#""name": "bfloat16""#));
/// # Ok::<(), narrowcast_cli::Failure>(())
/// ```
pub fn call(
    arguments: impl IntoIterator<Item: Into<OsString>>,
    supervise: impl Fn(Control) -> Control,
    note: impl Fn(&str),
) -> Result<String, Failure> {
    let arguments = iter::once("narrowcast".into()).chain(arguments.into_iter().map(Into::into));
    let command =
        Command::try_parse_from::<_, OsString>(arguments).map_err(Failure::in_arguments)?;
    let mut json = Vec::new();
    command.run(Printer::new(true, &mut json, &note), &Signals::LeftTo(&supervise))?;
    String::from_utf8(json).map_err(Failure::new)
}

impl Command {
    fn run(self, mut printer: Printer, signals: &Signals) -> Result<(), Failure> {
        let outcome = self.verb.run(&mut printer, signals);
        printer.finish().and(outcome)
    }
}
