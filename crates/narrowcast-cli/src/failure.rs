use std::io::Write;

use crate::flags;
use crate::print::ERROR;

const FAILED: u8 = 1;
pub(crate) const USAGE: u8 = 2;
/// What shells report for a program that Ctrl-C ended.
pub(crate) const INTERRUPTED: u8 = 130;

/// Why the command ends with a status other than 0.
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { status: FAILED, message: message.to_string() }
    }

    pub(crate) fn usage(message: impl ToString) -> Self {
        Self { status: USAGE, message: message.to_string() }
    }

    pub(crate) fn interrupted() -> Self {
        Self { status: INTERRUPTED, message: "interrupted".into() }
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

impl From<narrowcast_checkpoint::Error> for Failure {
    fn from(error: narrowcast_checkpoint::Error) -> Self {
        let status = match () {
            () if error.is_usage() => USAGE,
            () if error.is_interrupted() => INTERRUPTED,
            () => FAILED,
        };
        Self { status, message: flags::spell(&error.to_string()) }
    }
}
