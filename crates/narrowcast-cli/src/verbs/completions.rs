use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::Command;
use crate::failure::Failure;
use crate::print::Printer;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The shell
    shell: Shell,
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer) -> Result<(), Failure> {
        // Through memory, because the generator panics if its writer fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "narrowcast", &mut script);
        let script = String::from_utf8_lossy(&script);
        if printer.json {
            printer.json(&json!({ "shell": self.shell.to_string(), "script": script }));
        } else {
            printer.line(script.trim_end());
        }
        Ok(())
    }
}
