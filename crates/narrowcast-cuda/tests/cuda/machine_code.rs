//! Looks for instructions in the assembly that a compiler prints.

use std::process::Command;

use crate::tools::succeed;

pub(crate) struct Assembly {
    text: String,
    command: String,
    /// What follows a function's name where it is defined, and what ends it.
    marks: [&'static str; 2],
}

impl Assembly {
    pub(crate) fn of(command: &mut Command, marks: [&'static str; 2]) -> Self {
        let text = String::from_utf8(succeed(command).stdout).unwrap();
        Self { text, command: format!("{command:?}"), marks }
    }

    /// Whether the function has an instruction whose name starts with one of these.
    fn has(&self, function: &str, names: &[&str]) -> bool {
        let [start, end] = self.marks;
        let (_, rest) = self.text.split_once(&format!("{function}{start}")).unwrap();
        let (body, _) = rest.split_once(end).unwrap();
        body.lines().any(|line| names.iter().any(|name| line.trim_start().starts_with(name)))
    }

    #[track_caller]
    pub(crate) fn assert(&self, function: &str, names: &[&str], wanted: bool) {
        let command = &self.command;
        assert!(self.has(function, names) == wanted, "{names:?} in {function}: {command}");
    }
}
