use std::fmt::{self, Display};
use std::io::Write;

use narrowcast_checkpoint::Error;

use crate::flags;
use crate::print::ERROR;

const FAILED: u8 = 1;
pub(crate) const USAGE: u8 = 2;
/// What shells report for a program that Ctrl-C ended.
pub(crate) const INTERRUPTED: u8 = 130;

/// Why the command ends with a status other than 0. Its `Display` is the command's message.
#[derive(Debug)]
pub struct Failure {
    status: u8,
    message: String,
    job_error: Option<Box<Error>>,
}

impl Failure {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { status: FAILED, message: message.to_string(), job_error: None }
    }

    pub(crate) fn usage(message: impl ToString) -> Self {
        Self { status: USAGE, ..Self::new(message) }
    }

    pub(crate) fn interrupted() -> Self {
        Self { status: INTERRUPTED, ..Self::new("interrupted") }
    }

    /// clap's first paragraph. The others tell how to call the command from a shell.
    pub(crate) fn in_arguments(error: clap::Error) -> Self {
        let text = error.to_string();
        let fault = text.split("\n\n").next().unwrap_or_default();
        Self::usage(fault.trim_start_matches("error: ").trim_end())
    }

    /// The library's error, if that is what failed. It tells a missing file from a damaged one.
    pub fn job_error(&self) -> Option<&Error> {
        self.job_error.as_deref()
    }

    /// Prints the message, and returns the exit status.
    pub(crate) fn report(self) -> u8 {
        let _ = writeln!(
            anstream::stderr(),
            "{ERROR}error:{ERROR:#} {}",
            self.message.replace('\n', "\n       ")
        );
        self.status
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match () {
            () if error.is_usage() => USAGE,
            () if error.is_interrupted() => INTERRUPTED,
            () => FAILED,
        };
        Self { status, message: flags::spell(&error.to_string()), job_error: Some(error.into()) }
    }
}
